//! Who tells whom. Everything here is a state machine, with no I/O, clock or timely.
//!
//! For each key of a monitor and bundle of its rules, a reporter in [`site`] speaks to a coordinator in [`coordinator`], whose
//! [`strategy`] decides when it may be silent. A [`sketch`] has its sites send synopses on a schedule. Both are run in
//! [`rounds`]. In a fleet a monitor's messages go by [`relay`], so that a silent site takes no part in rounds.

mod agenda;
mod coordinator;
mod groups;
mod job;
mod launch;
mod monitoring;
pub(crate) mod relay;
pub(crate) mod rounds;
mod run;
mod simulator;
mod site;
mod site_map;
pub(crate) mod sketch;
mod sorting;
mod strategy;
mod wire;

pub(crate) use coordinator::SpreadJob;
pub(crate) use groups::GroupJob;
pub(crate) use job::MonitorJob;
pub(crate) use launch::{council, outpost};
pub(crate) use run::Run;
pub(crate) use simulator::{Fed, Simulator};
pub(crate) use site::{SiteState, SiteTable};

#[cfg(test)]
mod tests;
