//! The default strategy. `docs/auto.md` gives the reasons.

mod budget;
mod policy;
mod proof;
mod reviews;
mod samples;

pub(super) use policy::Auto;
