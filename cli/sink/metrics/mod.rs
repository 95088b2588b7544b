//! `--metrics`: the job's state in Prometheus's text format, its health, and a hub's status page.

mod health;
mod page;
mod readings;
mod server;
mod sink;
mod status;
#[cfg(test)]
mod tests;

pub(crate) use health::{Stage, Wait};
pub(crate) use server::Metrics;
pub(super) use sink::MetricsSink;
