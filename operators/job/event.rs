//! What a running monitor says.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::error::MonitorError;
use super::sketch_answer::SketchAnswer;
use super::snapshot::Snapshot;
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
///
/// Answers are ordered by tick, rule and key first, and can be hashed, so they can be a differential collection's data.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    /// Whether this tick was reached by assuming that a silent input had no rows, or in a fleet without some agents.
    pub partial: bool,
    /// The least and the greatest that the true value, of which `value` is the estimate, is proved to be at this tick.
    /// An end may be infinite. `None` if the value is undefined or no range is known.
    #[serde(default, with = "super::range")]
    pub range: Option<(f64, f64)>,
    /// In a [fleet](crate::fleet): the agents that have been lost and not yet forgotten. Their rows do not count.
    #[serde(default)]
    pub missing: Vec<Arc<str>>,
}

impl Answer {
    /// All its fields, with its numbers as integers in the same order.
    fn identity(&self) -> impl Ord + Hash {
        let ordered = |number: f64| {
            // Adding zero makes -0 the same as 0.
            let bits = (number + 0.0).to_bits() as i64;
            if bits < 0 { bits ^ i64::MAX } else { bits }
        };
        let Self { tick, rule, key, key_id, state, value, sites, partial, range, missing } = self;
        let range = range.map(|(low, high)| (ordered(low), ordered(high)));
        (tick, rule, key, key_id, state, value.map(ordered), sites, partial, range, missing)
    }
}

impl PartialEq for Answer {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Answer {}

impl PartialOrd for Answer {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Answer {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl Hash for Answer {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}

/// What a job has cost so far, as if every site were remote from the coordinator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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
    /// What [`Strategy::Central`](crate::Strategy::Central) would have sent for the same rows, in the same format.
    /// Unless the job is grouped, it is estimated from a sample of each site's rows.
    /// It is 0 where that is not measured: for a sketch, and for the baselines.
    #[serde(default)]
    pub shipping_bytes: u64,
    /// The part of `payload_bytes` that was sent before `shipping_bytes` was counted, and is to be left out when the
    /// two are compared. It is 0 unless the job goes back to a snapshot of release 0.1.0.
    #[serde(default)]
    pub uncompared_bytes: u64,
}

/// One rule's part of a job's [`Cost`].
///
/// The parts add up to no more than the whole. The rest served all rules at once, as shipped rows do, or served rules
/// that the job no longer has, or was sent before a snapshot of release 0.1.0.
///
/// ```
/// use geomon::Event;
///
/// fn dearest_rule(event: &Event) -> Option<usize> {
///     let Event::Progress { rules, .. } = event else { return None };
///     (0..rules.len()).max_by_key(|&rule| rules[rule].payload_bytes)
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RuleCost {
    /// The messages that were sent on this rule's account.
    pub messages: u64,
    /// The bytes that were.
    pub payload_bytes: u64,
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
    /// Every tick before `until` is answered, at this cost so far. `rules` has each rule's part of it, in order.
    #[non_exhaustive]
    Progress { until: Tick, cost: Cost, rules: Arc<[RuleCost]> },
    /// When tracing: the coordinator's estimate of a rule's value, in order among the answers. `range` is as
    /// [in an answer](Answer::range).
    #[non_exhaustive]
    Estimate { tick: Tick, rule: usize, key: Option<Arc<str>>, value: Option<f64>, range: Option<(f64, f64)> },
    /// When tracing: a message to or from a site.
    #[non_exhaustive]
    Message { tick: Tick, site: Arc<str> },
    /// When tracing: the monitor no longer holds anything for this key, from this tick at the latest.
    #[non_exhaustive]
    Forgotten { tick: Tick, rule: usize, key: Arc<str> },
    /// A key that was firing, and whose last answer is undefined, has nothing left to recover from. No answer says so,
    /// yet whoever keeps an alert open through gaps in the data should now close it. It may come again after a resume.
    ///
    /// If `is_gone`, the key has no row in the window; unless the job is grouped, it has had none for several windows.
    /// Otherwise it is of a grouped job, and its condition has turned from NULL to false.
    ///
    /// ```
    /// use geomon::{Event, State};
    ///
    /// fn key_to_close(event: &Event) -> Option<&str> {
    ///     match event {
    ///         Event::Answer(answer) if answer.state == State::Ok => answer.key.as_deref(),
    ///         Event::Released { key, .. } => Some(key),
    ///         _ => None,
    ///     }
    /// }
    /// ```
    #[non_exhaustive]
    Released { tick: Tick, rule: usize, key: Arc<str>, is_gone: bool },
    /// In a [fleet](crate::fleet): from this tick on, an agent's whole window counts, or none of its rows do. It comes
    /// before that tick's answers.
    #[non_exhaustive]
    Membership { tick: Tick, agent: Arc<str>, is_member: bool },
    /// This worker's state, if snapshots were asked for.
    Snapshot(Snapshot),
    /// The monitor has stopped on an error.
    Failed(MonitorError),
    /// The last event on this worker. The monitor takes no more rows.
    Finished,
}

#[cfg(feature = "abomonation")]
crate::synopses::plain_data::abomonate!(Cost {
    rows: u64,
    sites: u64,
    messages: u64,
    payload_bytes: u64,
    shipping_bytes: u64,
    uncompared_bytes: u64
});

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASED_ANSWER: &str =
        r#"{"tick":7,"rule":0,"key":null,"key_id":0,"state":"Firing","value":2.5,"sites":["a"],"partial":false}"#;

    #[test]
    fn the_json_of_the_first_release_still_deserializes() {
        let cost: Cost = serde_json::from_str(r#"{"rows":9,"sites":2,"messages":3,"payload_bytes":40}"#).unwrap();
        assert_eq!(cost, Cost { rows: 9, sites: 2, messages: 3, payload_bytes: 40, ..Cost::default() });
        let answer: Answer = serde_json::from_str(RELEASED_ANSWER).unwrap();
        assert_eq!((answer.value, answer.range), (Some(2.5), None));
    }

    #[test]
    fn an_answer_survives_a_round_trip_even_with_an_infinite_range() {
        let released: Answer = serde_json::from_str(RELEASED_ANSWER).unwrap();
        for range in [None, Some((2.0, 3.0)), Some((2.0, f64::INFINITY)), Some((f64::NEG_INFINITY, f64::INFINITY))] {
            let answer = Answer { range, ..released.clone() };
            assert_eq!(serde_json::from_str::<Answer>(&serde_json::to_string(&answer).unwrap()).unwrap(), answer);
            assert_eq!(bincode::deserialize::<Answer>(&bincode::serialize(&answer).unwrap()).unwrap(), answer);
        }
    }
}
