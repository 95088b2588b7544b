//! The flags that several commands share, and how they become a [`Job`](crate::job::Job).
//!
//! Only this folder and `commands` know of clap.

mod agent;
mod by;
mod choices;
mod cluster;
mod hub;
mod input;
pub(crate) mod jobfile;
mod kafka;
mod misplaced;
mod monitored;
mod output;
mod query;
mod rules;
mod run;
mod time;
mod webhook;

pub(crate) use agent::AgentArgs;
pub(crate) use choices::{strategy, strategy_parser};
pub(crate) use cluster::ClusterArgs;
pub(crate) use hub::HubArgs;
#[cfg(test)]
pub(crate) use input::{InputArgs, InputFlags};
pub(crate) use monitored::MonitoredArgs;
pub(crate) use output::{OutputArgs, check_destinations};
pub(crate) use query::QueryArgs;
pub(crate) use rules::{AlertArgs, TrackedArgs};
pub(crate) use run::{MonitorArgs, RunArgs};
