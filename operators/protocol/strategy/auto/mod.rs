//! The default strategy. `docs/auto.md` gives the reasons.

mod budget;
mod policy;
mod proof;
mod reviews;
mod samples;
mod zoning;

pub(crate) use budget::{BYTES_PERCENT, ROWS_WORTH_A_VECTOR};
pub(super) use policy::Auto;
