//! Runs the real binary, as a user would. Signals and `/dev/full` make these tests Unix's.
#![cfg(unix)]

mod cells;
mod changing;
mod cluster;
mod commands;
mod costs;
mod delivery;
mod docs;
mod errors;
mod fixture;
mod fleet;
mod following;
mod groups;
mod harness;
#[cfg(feature = "kafka")]
mod kafka;
mod keys;
mod live;
mod logs;
mod percentiles;
mod readings;
mod reference;
mod released;
mod resuming;
mod serving;
mod synthetic_requests;
mod watch;
mod windows;
