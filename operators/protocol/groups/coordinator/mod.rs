//! The coordinator's side of a grouped job.
//!
//! The [`GroupHub`] on worker 0 hands the sites' messages to one coordinator in order of tick, and keeps a stand-in for
//! each site that ships its rows. The coordinator answers a tick only once it has proved every key's answers.

mod alarm;
mod board;
mod churn;
mod design;
mod estimate;
mod examiner;
mod followed;
mod grant;
mod habits;
mod hub;
mod ladder;
mod line;
mod orders;
mod remedies;
mod settle;
mod sitting;
mod store;
mod stride;
mod tracing;

pub(crate) use hub::GroupHub;
