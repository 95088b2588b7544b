//! What the workers and the coordinator tell each other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::protocol::label::Name;
use crate::{MonitorError, Tick};

/// The sites are to take in their rows before `until`, and to report at each tick that is due.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Round {
    pub(super) until: Tick,
    pub(super) due: Vec<Tick>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Open(Round),
    /// For worker 0: emit the coordinator's next events.
    Emit,
    /// Emit a snapshot, with the coordinator's state on worker 0.
    Save(Option<Vec<u8>>),
    Finish,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Notice {
    Arrival(Arrival),
    CheckIn(CheckIn),
    Failed(MonitorError),
}

/// All that a worker says of some batches, which is enough to fix the schedule.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Arrival {
    /// The least tick and the greatest, even of rows that the filter drops.
    pub(super) extent: Option<(Tick, Tick)>,
    pub(super) assumed: Vec<(Tick, Tick)>,
    pub(super) halts: bool,
}

/// Makes `extent` cover `other` too.
pub(super) fn widen(extent: &mut Option<(Tick, Tick)>, other: Option<(Tick, Tick)>) {
    *extent = extent.iter().copied().chain(other).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
}

/// A worker's reply to a round.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CheckIn {
    /// The rows that reached a window, and the tick of the latest row taken in.
    pub(super) rows: u64,
    pub(super) latest: Option<Tick>,
    pub(super) new_sites: Vec<Name>,
    pub(super) reports: Vec<Report>,
    /// What ended the round early, and the first tick that it leaves with no answer.
    pub(super) failure: Option<(Tick, MonitorError)>,
}

/// A site's message to the coordinator.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub(super) tick: Tick,
    /// Empty if the job has no keys.
    pub(super) key: Arc<str>,
    pub(super) site: u64,
    /// An encoded [`Summary`](super::summary::Summary).
    pub(super) summary: Vec<u8>,
}
