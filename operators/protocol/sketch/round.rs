//! What a sketch's hub and hosts say to each other in a round.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::job::MonitorError;

/// The sites are to take in their rows before `until`, and to send a digest at each tick that is due.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Round {
    pub(super) until: Tick,
    /// In order.
    pub(super) due: Vec<Tick>,
}

/// A host's reply to a round. Its ticks count even the rows that the filter drops.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Returns {
    /// The least tick of the rows that have arrived since its last reply, which may fix the schedule.
    pub(super) first_arrived: Option<Tick>,
    /// The tick of the last row that it took in.
    pub(super) last_taken: Option<Tick>,
    pub(super) digests: Vec<Digest>,
    pub(super) failure: Option<Failure>,
}

/// A site's message to the hub.
#[derive(Serialize, Deserialize)]
pub(super) struct Digest {
    pub(super) tick: Tick,
    /// Empty if the job has no keys.
    pub(super) key: Arc<str>,
    pub(super) site: u64,
    /// The encoded summary of the site's synopsis.
    pub(super) summary: Vec<u8>,
}

/// What ended a round early.
#[derive(Serialize, Deserialize)]
pub(super) struct Failure {
    /// The first tick that it leaves with no answer.
    pub(super) tick: Tick,
    pub(super) error: MonitorError,
}
