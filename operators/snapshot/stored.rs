//! The types of version 2, in CBOR with numbered fields.
//!
//! A number, once released, keeps its meaning for ever. A new field takes a new number and is an `Option`, so older
//! snapshots still open and there is no new version.

use minicbor::bytes::ByteVec;
use minicbor::{Decode, Encode};

use super::stamp::JobStamp;
use crate::Tick;
use crate::job::{Name, State};

/// What one worker saves.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Part {
    #[n(0)]
    pub(crate) header: Header,
    /// Which of the header's parts this is. Version 1 did not say.
    #[n(1)]
    pub(crate) index: Option<usize>,
    /// The id of every site that the worker has hosted, whether or not it still holds anything for it.
    #[n(2)]
    pub(crate) roster: Vec<u64>,
    #[n(3)]
    pub(crate) sites: Vec<StoredSite>,
    /// In worker 0's part.
    #[n(4)]
    pub(crate) hub: Option<StoredHub>,
    /// If it is an agent's, whose sites have the whole of their totals: the tick from which their windows are whole.
    #[n(5)]
    pub(crate) whole_from: Option<Tick>,
}

/// What all the parts of one snapshot have in common.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Header {
    /// The first tick that is not covered.
    #[n(0)]
    pub(crate) tick: Tick,
    #[n(1)]
    pub(crate) parts: Option<usize>,
    /// A hash of the cost so far. Runs that differ in it have split their sums differently among the parts.
    #[n(2)]
    pub(crate) history: u64,
    /// Whether any row has reached a window.
    #[n(3)]
    pub(crate) has_rows: bool,
    #[n(4)]
    pub(crate) job: JobStamp,
    /// What each site's and each key's contents are, in order.
    #[n(5)]
    pub(crate) series: Vec<Series>,
    /// The [stamp](JobStamp::cache_stamp) of the build and job that wrote the caches, if there are any.
    #[n(6)]
    pub(crate) cache_stamp: Option<u64>,
    /// The tick of the job's first row. One that has rows and no origin began before that was recorded.
    #[n(7)]
    pub(crate) origin: Option<Tick>,
    /// The windows whose rows the sites have. If it is absent, that is the job's own.
    #[n(8)]
    pub(crate) retained: Option<Vec<Retained>>,
}

/// A window as it stood `lag` ticks before. It has a number of rows, a span, or neither.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Retained {
    #[n(0)]
    pub(crate) rows: Option<u64>,
    #[n(1)]
    pub(crate) span: Option<u64>,
    #[n(2)]
    pub(crate) lag: u64,
    /// If a change of rules added it: the rows up to and including this tick may be gone.
    #[n(3)]
    pub(crate) lacks_through: Option<Tick>,
}

/// Something that is kept of the rows: a term, an item, some cells or a wave.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub(crate) struct Series {
    /// Equal names mean equal values on every row.
    #[n(0)]
    pub(crate) name: String,
    /// If a change of rules added it: the rows up to and including this tick are not in it.
    #[n(1)]
    pub(crate) lacks_through: Option<Tick>,
}

/// One series at one site, or at the hub.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Content {
    /// For a window: each row's term.
    #[n(0)]
    Terms(#[n(0)] Vec<f64>),
    /// For a window: each row's item. For a sketch: items that it has yet to count.
    #[n(1)]
    Items(#[n(0)] Vec<u64>),
    /// For a total: doubles that add up exactly to a share of a term's total.
    #[n(2)]
    Sum(#[n(0)] Vec<f64>),
    /// For a total: a share of some cells' totals.
    #[n(3)]
    Cells(#[n(0)] Vec<StoredCell>),
    /// A synopsis in its own versioned encoding.
    #[n(4)]
    Synopsis(#[n(0)] ByteVec),
    /// The items that a sketch will have to delete, each after its position in the window.
    #[n(5)]
    Positioned(#[n(0)] Vec<(u64, u64)>),
    /// For a total of a grouped job: how often each item, or pair of items, has occurred.
    #[n(6)]
    Bag(#[n(0)] Vec<([u64; 2], i64)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(crate) struct StoredCell {
    /// Counted from the first of its series.
    #[n(0)]
    pub(crate) lane: usize,
    #[n(1)]
    pub(crate) name: u64,
    #[n(2)]
    pub(crate) count: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct StoredName {
    #[n(0)]
    pub(crate) id: u64,
    #[n(1)]
    pub(crate) text: String,
}

/// What one site holds for one key.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct StoredSite {
    #[n(0)]
    pub(crate) site: StoredName,
    #[n(1)]
    pub(crate) key: StoredName,
    /// How many rows it has had.
    #[n(2)]
    pub(crate) rows: u64,
    #[n(3)]
    pub(crate) last_row: Tick,
    /// The ticks of its latest rows: all that are in the window, and perhaps some that have left.
    #[n(4)]
    pub(crate) ticks: Vec<Tick>,
    /// Of a total, a site's sums and cells are only what it has yet to report.
    #[n(5)]
    pub(crate) contents: Vec<Content>,
    #[n(6)]
    pub(crate) gaps: Vec<Gap>,
    #[n(7)]
    pub(crate) cache: Option<ByteVec>,
    /// In a grouped job, where a site is stored once for all its keys.
    #[n(10)]
    pub(crate) groups: Option<StoredGroups>,
    /// In a job with a step, whose rows are those of panes: how often each one's items count.
    #[n(11)]
    pub(crate) weights: Option<Vec<i64>>,
    /// In such a job: the sums of the rows whose step has not ended.
    #[n(12)]
    pub(crate) panes: Option<Vec<StoredPane>>,
    #[n(13)]
    pub(crate) readings: Option<Vec<StoredReading>>,
}

/// A term or an item is known here by the hash of its name.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct StoredPane {
    #[n(0)]
    pub(crate) tick: Tick,
    /// In a grouped job, unless the pane is that of all rows.
    #[n(1)]
    pub(crate) key: Option<String>,
    /// Each term, with doubles that add up exactly to its sum.
    #[n(2)]
    pub(crate) sums: Vec<(u64, Vec<f64>)>,
    #[n(3)]
    pub(crate) groups: Vec<StoredTuples>,
}

/// Some items that rows have together, and how many rows have had each tuple of them.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct StoredTuples {
    #[n(0)]
    pub(crate) items: Vec<u64>,
    #[n(1)]
    pub(crate) counts: Vec<(Vec<u64>, i64)>,
}

/// The last reading of a counter, which is known by the hash of its term's name.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(crate) struct StoredReading {
    #[n(0)]
    pub(crate) counter: u64,
    /// In a grouped job, the id of its key.
    #[n(1)]
    pub(crate) key: u64,
    #[n(2)]
    pub(crate) tick: Tick,
    #[n(3)]
    pub(crate) value: f64,
}

/// A grouped site's keys. The totals among the site's own contents are its overall ones.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct StoredGroups {
    #[n(0)]
    pub(crate) keys: Vec<String>,
    /// For each row, the places of its keys among those.
    #[n(1)]
    pub(crate) mentions: Vec<Vec<u32>>,
    /// In a job with totals: each key's rows so far, and its contents.
    #[n(2)]
    pub(crate) tallies: Vec<(i64, Vec<Content>)>,
    /// The same number for all keys and for none.
    #[n(3)]
    pub(crate) rows: i64,
}

/// A site's window of rows still has some that lack a series: the site had so many rows up to that series' tick.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Gap {
    #[n(0)]
    pub(crate) through: Tick,
    #[n(1)]
    pub(crate) rows: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct StoredHub {
    #[n(0)]
    pub(crate) ledger: StoredLedger,
    #[n(1)]
    pub(crate) keys: Vec<StoredKey>,
    /// Each key's id and rule whose last answer was that of empty windows: the recent ones, and the older.
    #[n(2)]
    pub(crate) forgotten: [Vec<(u64, usize)>; 2],
    /// The sites' windows, under a strategy that ships their rows.
    #[n(3)]
    pub(crate) sites: Vec<StoredSite>,
    /// For a sketch: the ticks of its first row and of its last.
    #[n(4)]
    pub(crate) extent: Option<(Tick, Tick)>,
    /// In a grouped job, where the coordinator is one for all keys.
    #[n(10)]
    pub(crate) cache: Option<ByteVec>,
    /// If it is a fleet's, whose windows are all at the agents.
    #[n(11)]
    pub(crate) fleet: Option<StoredFleet>,
    /// Those of `forgotten` whose alerts had fired and not recovered.
    #[n(12)]
    pub(crate) latched: Option<Vec<(u64, usize)>>,
}

impl StoredHub {
    pub(crate) fn caches(&mut self) -> impl Iterator<Item = &mut Option<ByteVec>> {
        let alarms = self.keys.iter_mut().flat_map(|key| &mut key.alarms);
        alarms.map(|alarm| &mut alarm.cache).chain([&mut self.cache])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct StoredFleet {
    /// The tick at which its first members' input began, once it has had any.
    #[n(0)]
    pub(crate) began: Option<Tick>,
    #[n(1)]
    pub(crate) members: Vec<String>,
    /// Each with the milliseconds that it has been missing for.
    #[n(2)]
    pub(crate) missing: Vec<(String, u64)>,
    /// What was to be given out once this was stored, in order.
    #[n(3)]
    pub(crate) undelivered: Vec<StoredEvent>,
    #[n(4)]
    pub(crate) rows: u64,
    #[n(5)]
    pub(crate) rejected_rows: u64,
    #[n(6)]
    pub(crate) socket_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum StoredEvent {
    #[n(0)]
    Answer(#[n(0)] StoredAnswer),
    #[n(1)]
    Membership {
        #[n(0)]
        tick: Tick,
        #[n(1)]
        agent: String,
        #[n(2)]
        is_member: bool,
    },
    #[n(2)]
    Released {
        #[n(0)]
        tick: Tick,
        #[n(1)]
        rule: usize,
        #[n(2)]
        key: String,
        #[n(3)]
        is_gone: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct StoredAnswer {
    #[n(0)]
    pub(crate) tick: Tick,
    #[n(1)]
    pub(crate) rule: usize,
    #[n(2)]
    pub(crate) key: Option<StoredName>,
    #[n(3)]
    pub(crate) state: StoredState,
    #[n(4)]
    pub(crate) value: Option<f64>,
    #[n(5)]
    pub(crate) range: Option<(f64, f64)>,
    #[n(6)]
    pub(crate) sites: Vec<String>,
    #[n(7)]
    pub(crate) missing: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct StoredLedger {
    #[n(0)]
    pub(crate) rows: u64,
    #[n(1)]
    pub(crate) messages: u64,
    #[n(2)]
    pub(crate) payload_bytes: u64,
    /// Every site so far, and whether it is known to be on some part's roster.
    #[n(3)]
    pub(crate) sites: Vec<(StoredName, bool)>,
    /// Ranges of ticks that a silent input was assumed to have passed.
    #[n(4)]
    pub(crate) assumed: Vec<(Tick, Tick)>,
    #[n(5)]
    pub(crate) shipping_bytes: Option<u64>,
    /// The part of `payload_bytes` from before `shipping_bytes` was counted. If it is absent, that is all of it.
    #[n(6)]
    pub(crate) uncompared_bytes: Option<u64>,
    /// Each rule's part of the messages and of the bytes, in the header's order.
    #[n(7)]
    pub(crate) rules: Option<Vec<(u64, u64)>>,
}

/// What the hub holds for one key.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct StoredKey {
    #[n(0)]
    pub(crate) key: StoredName,
    #[n(1)]
    pub(crate) alarms: Vec<StoredAlarm>,
    /// In a job with totals: all that the sites have reported of those, which belongs to none of them any more. Otherwise empty.
    #[n(2)]
    pub(crate) base: Vec<Content>,
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct StoredAlarm {
    /// The rule's place in the header.
    #[n(0)]
    pub(crate) rule: usize,
    /// It has fired and not recovered.
    #[n(1)]
    pub(crate) latched: bool,
    /// The tick since which the condition has held, while it has not yet fired.
    #[n(2)]
    pub(crate) since: Option<Tick>,
    /// The state and the value of the last answer.
    #[n(3)]
    pub(crate) shown: Option<StoredState>,
    #[n(4)]
    pub(crate) reading: f64,
    #[n(5)]
    pub(crate) cache: Option<ByteVec>,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
#[cbor(index_only)]
pub(crate) enum StoredState {
    #[n(0)]
    Ok,
    #[n(1)]
    Firing,
    #[n(2)]
    Undefined,
}

impl From<State> for StoredState {
    fn from(state: State) -> Self {
        match state {
            State::Ok => Self::Ok,
            State::Firing => Self::Firing,
            State::Undefined => Self::Undefined,
        }
    }
}

impl From<StoredState> for State {
    fn from(state: StoredState) -> Self {
        match state {
            StoredState::Ok => Self::Ok,
            StoredState::Firing => Self::Firing,
            StoredState::Undefined => Self::Undefined,
        }
    }
}

impl From<&Name> for StoredName {
    fn from(name: &Name) -> Self {
        Self { id: name.id, text: name.text.to_string() }
    }
}

impl From<&StoredName> for Name {
    fn from(name: &StoredName) -> Self {
        Self { id: name.id, text: name.text.as_str().into() }
    }
}
