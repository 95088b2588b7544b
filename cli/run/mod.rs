//! Runs a job in this process: one thread reads, the workers run the dataflow, and the first of them has the sinks.
//!
//! `launch` starts the workers. They agree on a checkpoint to `resume` from and hear process 0's `opening`, and
//! `process` then starts the `feeder`. Each `worker` takes its `portion` of the rows through an `inlet`,
//! and hands its snapshots to the `saver`. The two ends of a `fleet` have loops of their own.

mod control;
mod delivering;
mod feeder;
mod fleet;
mod gauges;
mod inlet;
mod launch;
mod notes;
mod opening;
mod portion;
mod process;
mod reading;
mod resume;
mod saver;
mod stride;
mod summary;
mod worker;

pub(crate) use fleet::{launch_agent, launch_hub};
pub(crate) use launch::launch;
pub(crate) use reading::{tell_of_reading, tell_of_reference};
