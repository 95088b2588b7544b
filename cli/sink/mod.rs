//! Where answers go. A new destination implements [`Sink`](news::Sink) in a file here, and gets a line in [`Sinks::open`].

mod board;
mod chronicle;
mod delivery;
mod http;
mod lines;
mod metrics;
mod news;
mod output;
mod report;
mod set;
mod stats;
mod stats_file;
mod verdict;

pub(crate) use delivery::{Courier, Haste};
pub(crate) use metrics::{Metrics, Stage, Wait};
pub(crate) use set::{Sinks, Surroundings};
pub(crate) use stats::Stats;
