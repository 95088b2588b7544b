#![doc = include_str!("../README.md")]

mod baselines;
pub mod dataflow;
pub mod fleet;
mod geometry;
mod job;
mod net;
mod protocol;
mod query;
mod snapshot;
pub mod synopses;
#[cfg(test)]
mod testing;
mod window;

pub use differential_dataflow;
pub use timely;

pub use dataflow::builder::MonitorBuilder;
pub use dataflow::check::{BadRow, RowCheck};
pub use dataflow::error::BuildError;
pub use dataflow::monitor::{Firing, Monitor, MonitorCollection, MonitorStream};
pub use dataflow::resume::Resume;
pub use dataflow::row::{Row, Value, Values};
pub use geometry::Tolerance;
pub use job::{
    Amendment, Answer, Batch, Cost, Event, Label, Labels, MonitorError, Reference, Resource, RuleCost, Snapshot,
    SnapshotError, State, Strategy,
};
pub use query::{Column, Datum, Datums, Expr, Kind, Lists, Place, QueryError, Rule, Table, Texts};
pub use synopses::Window;

/// A point in event time, in a unit of the caller's choice. Timely's timestamp is a lower bound on it.
pub type Tick = u64;
