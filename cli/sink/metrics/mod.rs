//! `--metrics`: the job's state in Prometheus's text format.

mod page;
mod readings;
mod server;
mod sink;
#[cfg(test)]
mod tests;

pub(crate) use server::Metrics;
pub(super) use sink::MetricsSink;
