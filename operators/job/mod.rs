//! What callers name: settings, rows in batches, labels, and all that a running job says.

mod amendment;
mod batch;
mod error;
mod event;
mod label;
mod labels;
mod milestones;
mod range;
mod reference;
mod resource;
mod settings;
mod sketch_answer;
mod snapshot;
mod strategy;

pub use amendment::Amendment;
pub use batch::Batch;
pub(crate) use batch::{ROWS_AT_ONCE, ReadyRow, check_tick};
pub use error::{MonitorError, SnapshotError};
pub use event::{Answer, Cost, Event, RuleCost, State};
pub(crate) use label::Name;
pub use label::{IntoLabel, Label};
pub use labels::Labels;
pub(crate) use labels::RowLabel;
pub(crate) use milestones::Milestones;
pub use reference::Reference;
pub use resource::Resource;
pub(crate) use settings::{LINGER, Saving, Settings};
pub use sketch_answer::{Sampled, SketchAnswer, SketchValue};
pub use snapshot::Snapshot;
pub(crate) use snapshot::{strip_checksum, with_checksum};
pub use strategy::Strategy;
