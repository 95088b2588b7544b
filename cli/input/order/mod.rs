//! Putting rows in tick order.

pub(super) mod idle;
pub(super) mod merge;
pub(super) mod rows;
pub(super) mod sort;
