//! Exact alerts on non-linear statistics of distributed streams.

pub mod dataflow;
mod query;
pub mod synopses;

pub use differential_dataflow;
pub use timely;

pub use query::table::{Column, Kind, Lists, Table, Texts};

/// A point in event time, in a unit of the caller's choice. Timely's timestamp is a lower bound on it.
pub type Tick = u64;
