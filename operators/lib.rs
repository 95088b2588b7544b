#![doc = include_str!("front_page.md")]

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
pub use nalgebra;
pub use timely;

pub use dataflow::builder::MonitorBuilder;
pub use dataflow::check::{BadRow, RowCheck};
pub use dataflow::error::BuildError;
pub use dataflow::monitor::{Firing, Monitor, MonitorCollection, MonitorStream};
pub use dataflow::resume::Resume;
pub use dataflow::row::{Fields, IntoRow, Row, Value, Values};
pub use dataflow::time::Ticked;
pub use geometry::Tolerance;
pub use job::{
    Amendment, Answer, Batch, Cost, Event, IntoLabel, Label, Labels, MonitorError, Reference, Resource, RuleCost,
    Snapshot, SnapshotError, State, Strategy,
};
pub use query::{Column, Datum, Datums, Expr, Kind, Lists, Place, QueryError, Rule, Table, Texts};
pub use synopses::Window;

/// The operators, and the types that most programs name: `use geomon::prelude::*`.
///
/// Its traits serve [any timestamp](Ticked), tuples as labels and halts. [`MonitorStream`], [`MonitorCollection`] and
/// [`SketchStream`](dataflow::sketch::SketchStream) have the same methods for `u64` alone, so do not import those too.
pub mod prelude {
    pub use crate::dataflow::monitor::{Monitoring, MonitoringUpdates};
    pub use crate::dataflow::sketch::stream::Sketching;
    #[doc(no_inline)]
    pub use crate::dataflow::sketch::{OwnSynopsis, Question};
    #[doc(no_inline)]
    pub use crate::{
        Answer, Event, Expr, IntoLabel, Label, Monitor, Resume, Row, Rule, Snapshot, State, Ticked, Tolerance, Value,
        Window,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

/// A point in event time, in a unit of the caller's choice. Timely's timestamp is a lower bound on it.
pub type Tick = u64;
