//! The flags that several commands share, and how they become a [`Job`](crate::job::Job).
//!
//! Only this folder and `commands` know of clap.

mod by;
mod choices;
mod cluster;
mod input;
pub(crate) mod jobfile;
mod monitored;
mod output;
mod query;
mod run;

pub(crate) use choices::{strategy, strategy_parser};
pub(crate) use cluster::ClusterArgs;
#[cfg(test)]
pub(crate) use input::InputArgs;
pub(crate) use monitored::MonitoredArgs;
pub(crate) use output::{OutputArgs, check_destinations};
pub(crate) use query::QueryArgs;
pub(crate) use run::{MonitorArgs, RunArgs};
