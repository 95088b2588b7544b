//! What a running monitor says.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::job::Resource;
use super::sketch_answer::SketchAnswer;
use crate::Tick;

/// The state of an alert.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum State {
    /// The condition is false, or has not yet held for long enough.
    Ok,
    /// The condition is true, or was and has not cleared.
    Firing,
    /// The condition is NULL, as over an empty window.
    Undefined,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ok => "ok",
            Self::Firing => "firing",
            Self::Undefined => "undefined",
        })
    }
}

/// A rule's answer for a key, which stands from its tick until the next one.
///
/// For a condition, the state is what a central evaluation of all rows gives at each of those ticks, and the value is
/// an estimate. For a tracked value, the value is within the tolerance at each of them, and the state is never firing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// The tick from which it holds.
    pub tick: Tick,
    /// The rule's place among the monitor's, from 0.
    pub rule: usize,
    /// The key, if the monitor has keys.
    pub key: Option<Arc<str>>,
    pub(crate) key_id: u64,
    /// The state.
    pub state: State,
    /// The tracked value, or the first value that the condition tests. `None` just when the state is undefined.
    pub value: Option<f64>,
    /// For a condition: up to three sites whose reports moved the value most since the last answer, foremost first.
    pub sites: Vec<Arc<str>>,
    /// Whether this tick was reached by assuming that a silent input had no rows.
    pub partial: bool,
}

/// What a job has cost so far, as if every site were remote from the coordinator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// Rows that reached a window.
    pub rows: u64,
    /// Sites seen.
    pub sites: u64,
    /// Transfers between one site and the coordinator, either way. A broadcast to k sites is k.
    pub messages: u64,
    /// Their size in the wire format.
    pub payload_bytes: u64,
}

/// Why a monitor stopped. Its earlier answers stand, and it gives no more.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum MonitorError {
    /// A row came with a tick before the timestamp that it was sent at, or with the last tick of all.
    #[error("a row has tick {tick}, but was sent at timestamp {timestamp}")]
    BadTick { tick: Tick, timestamp: Tick },
    /// A row has a value that its aggregate cannot take.
    #[error("site {site:?}: {problem}")]
    BadRow { tick: Tick, site: String, problem: String },
    /// Rows do not have the columns, or the keys, that the monitor needs.
    #[error("the rows do not fit the monitor: {problem}")]
    Mismatch { problem: String },
    /// Rows of one site were fed to two workers.
    #[error("the site {site:?} has rows in two places; all of a site's rows must go to one worker of one process")]
    SplitSite { site: String },
    /// The job outgrew a limit.
    #[error("the job needs more than the limit of {limit} {resource}")]
    Limit { resource: Resource, limit: usize },
    /// A message or snapshot did not decode, or belongs to another monitor.
    #[error("a message or snapshot is damaged, or belongs to another job")]
    Damaged,
    /// A central computation gave another answer.
    #[error("rule {rule}{}: {difference}", key.as_ref().map(|key| format!(", key {key:?}")).unwrap_or_default())]
    Disproved { tick: Tick, rule: usize, key: Option<String>, difference: String },
}

/// One worker's part of a monitor's state, with every tick before [`Self::tick`] answered.
///
/// The parts that all workers give for one tick, and the rows from that tick on, are all that is needed to resume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub(crate) version: u32,
    pub(crate) tick: Tick,
    /// For each site and key: the site, and its state.
    pub(crate) sites: Vec<(u64, Vec<u8>)>,
    pub(crate) coordinator: Option<Vec<u8>>,
}

impl Snapshot {
    /// The layout of everything inside a snapshot.
    pub(crate) const VERSION: u32 = 1;

    /// The first tick that it does not cover.
    pub fn tick(&self) -> Tick {
        self.tick
    }
}

/// Everything that a monitor or a sketch emits. Snapshots and the end come from every worker, and the rest from worker 0.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// A change of answer. Answers come in order of tick, rule and key.
    Answer(Answer),
    /// A sketch's answer. They come in order of tick and key.
    Sketch(SketchAnswer),
    /// Every tick before `until` is answered, at this cost so far.
    #[non_exhaustive]
    Progress { until: Tick, cost: Cost },
    /// When tracing: the coordinator's estimate of a rule's value, in order among the answers.
    #[non_exhaustive]
    Estimate { tick: Tick, rule: usize, key: Option<Arc<str>>, value: Option<f64> },
    /// When tracing: a message to or from a site.
    #[non_exhaustive]
    Message { tick: Tick, site: Arc<str> },
    /// When tracing: the monitor no longer holds anything for this key.
    #[non_exhaustive]
    Forgotten { rule: usize, key: Arc<str> },
    /// This worker's state, if snapshots were asked for.
    Snapshot(Snapshot),
    /// The monitor has stopped on an error.
    Failed(MonitorError),
    /// The last event on this worker. The monitor takes no more rows.
    Finished,
}

#[cfg(feature = "abomonation")]
crate::synopses::plain_data::abomonate!(Cost { rows: u64, sites: u64, messages: u64, payload_bytes: u64 });
