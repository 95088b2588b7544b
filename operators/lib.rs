#![doc = include_str!("../README.md")]

pub mod dataflow;
mod geometry;
mod net;
mod protocol;
mod query;
pub mod synopses;
#[cfg(test)]
mod testing;

pub use differential_dataflow;
pub use timely;

pub use dataflow::monitor::{
    BuildError, Firing, Monitor, MonitorBuilder, MonitorCollection, MonitorStream, Row, Value, Values,
};
pub use geometry::Tolerance;
pub use protocol::batch::{Batch, Labels};
pub use protocol::event::{Answer, Cost, Event, MonitorError, Snapshot, State};
pub use protocol::job::{Resource, Strategy};
pub use protocol::label::Label;
pub use query::{Column, Expr, Kind, Lists, Place, QueryError, Rule, Table, Texts};
pub use synopses::Window;

/// A point in event time, in a unit of the caller's choice. Timely's timestamp is a lower bound on it.
pub type Tick = u64;
