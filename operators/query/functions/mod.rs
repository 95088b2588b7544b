//! What each function's name means.
//!
//! To add one, give it an entry in `table`. If the entry needs more than a line, it names a function in one of the
//! other files here.

pub(super) mod angles;
mod association;
pub(super) mod cells;
pub(super) mod contrast;
pub(super) mod definition;
mod lengths;
pub(super) mod matrices;
pub(super) mod moments;
pub(super) mod quantile;
pub(super) mod rewrites;
pub(super) mod rounding;
pub(super) mod table;
