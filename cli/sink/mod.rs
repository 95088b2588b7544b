//! Where answers go. A new destination implements [`Sink`](news::Sink) in a file here, and gets a line in [`Sinks::open`].

mod board;
mod chronicle;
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
mod webhook;

pub(crate) use metrics::Metrics;
pub(crate) use set::{Sinks, Surroundings};
pub(crate) use stats::Stats;
