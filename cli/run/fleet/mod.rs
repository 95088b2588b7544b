//! Runs one end of a fleet, on one worker.
//!
//! The `hub` has the sinks. It keeps a `journal`, and takes a changed job file through `reload`. An `agent` gets its
//! rows from a `supply`, which reads as the hub's job has it, and keeps a `ledger` of those that a checkpoint needs.

mod agent;
mod hub;
mod journal;
mod ledger;
mod notices;
mod reload;
mod setup;
mod supply;
mod vitals;

pub(crate) use agent::launch_agent;
pub(crate) use hub::launch_hub;
