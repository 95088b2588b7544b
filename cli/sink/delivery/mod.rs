//! `--webhook`: posts lines or alerts, in order and until they are taken, without ever holding up the job.
//!
//! The `sink` has `alerts` tell starts and ends from the answers, and leaves posts in the `outbox`. The `courier`'s thread
//! gives each its `form`, and takes it to the `receiver`. The courier outlives the sink, so that a job that fails still
//! delivers.

mod alerts;
mod courier;
mod form;
mod outbox;
mod pacing;
mod receiver;
mod sink;
#[cfg(test)]
mod tests;

pub(crate) use courier::{Courier, Haste};
pub(super) use outbox::Tally;
pub(super) use sink::DeliverySink;
