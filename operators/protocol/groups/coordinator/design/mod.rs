//! Searches for fences that sites will seldom leave. They affect only cost, since whatever is sent is then proved anew.

mod allowance;
mod grant;
mod search;

pub(super) use allowance::{design_allowance, misses};
pub(super) use grant::{any_row, design_grant, rate_of_reports, unit_of};
