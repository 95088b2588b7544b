//! Where answers go. A new destination implements [`Sink`] in a file here, and gets a line in [`Sinks::open`].

mod http;
mod lines;
mod metrics;
mod news;
mod output;
mod report;
mod set;
mod stats;
mod stats_file;
mod webhook;

pub(crate) use metrics::Metrics;
use news::{News, Sink};
pub(crate) use set::{Sinks, Surroundings};
pub(crate) use stats::Stats;
