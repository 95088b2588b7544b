//! Every type of a version 1 snapshot, as postcard sees it. A map is a list of pairs, and a struct is a tuple.
//!
//! What is only there to be passed over has a name that starts with an underscore, or is an alias.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::job::SnapshotError;
use crate::snapshot::stored::{StoredLedger, StoredName};

/// Decodes a value that takes up all the bytes.
pub(super) fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, SnapshotError> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err(SnapshotError::Damaged),
    }
}

#[derive(Deserialize)]
pub(super) struct Name {
    pub(super) id: u64,
    text: String,
}

impl From<Name> for StoredName {
    fn from(Name { id, text }: Name) -> Self {
        Self { id, text }
    }
}

#[derive(Deserialize)]
pub(super) struct Cost {
    rows: u64,
    _sites: u64,
    messages: u64,
    payload_bytes: u64,
}

impl Cost {
    /// `is_held` says of a site whether some part must have it.
    pub(super) fn ledger(
        &self,
        sites: Vec<Name>,
        assumed: Vec<(u64, u64)>,
        is_held: impl Fn(u64) -> bool,
    ) -> StoredLedger {
        let with_presence = |site: Name| {
            let is_held = is_held(site.id);
            (site.into(), is_held)
        };
        let sites = sites.into_iter().map(with_presence).collect();
        StoredLedger {
            rows: self.rows,
            messages: self.messages,
            payload_bytes: self.payload_bytes,
            sites,
            assumed,
            ..StoredLedger::default()
        }
    }
}

/// Doubles that add up to a number.
pub(super) type Exact = Vec<f64>;
/// A lane, a name within it, and a count.
pub(super) type Cell = ((usize, u64), i64);
/// A synopsis in its own versioned encoding.
pub(super) type Encoded = Vec<u8>;

// A monitor's sites.

#[derive(Deserialize)]
pub(super) struct Resident {
    pub(super) site: Name,
    pub(super) key: Name,
    pub(super) log: Log,
    /// One for each rule.
    pub(super) roles: Vec<Role>,
    /// How many rows it has had.
    pub(super) unseen: u64,
    _needed: u64,
}

#[derive(Deserialize)]
pub(super) struct Log {
    pub(super) first: u64,
    pub(super) ticks: Vec<u64>,
    pub(super) terms: Vec<f64>,
    pub(super) width: usize,
    /// `slots` for each row: its items and then its weight, or nothing if it has no items.
    pub(super) items: Vec<u64>,
    pub(super) slots: usize,
    _is_whole: bool,
}

#[derive(Deserialize)]
pub(super) struct Role {
    pub(super) site: Site,
    /// In the order of the rule's feeds.
    pub(super) waves: Vec<Wave>,
}

#[derive(Deserialize)]
pub(super) enum Wave {
    Sum { _slot: usize, lane: usize, wave: Encoded, _told: i64 },
    Distinct { _slot: usize, lane: usize, wave: Encoded, _levels: Vec<(usize, bool)> },
}

#[derive(Deserialize)]
pub(super) struct Site {
    _mode: Mode,
    pub(super) window: Cursor,
    _base: Cursor,
    /// With no window, these two are all that it has yet to report.
    pub(super) carry: Vec<Exact>,
    _drift: (Vec<f64>, Vec<f64>, bool),
    pub(super) cells: CellDrift,
    _moments: Option<(Cursor, f64, Vec<f64>, Vec<f64>)>,
    _event: usize,
    _told: u64,
    pub(super) last_row: u64,
    _last_report: u64,
    _frontier: u64,
}

#[derive(Deserialize)]
pub(super) struct Cursor {
    _departed: u64,
    pub(super) arrived: u64,
}

#[derive(Deserialize)]
pub(super) struct CellDrift {
    pub(super) cells: Vec<Cell>,
    _blocks: Vec<(i128, i128, i64)>,
}

#[derive(Deserialize)]
enum Mode {
    Absent,
    Forwarding { _promised: u64 },
    Zoned { _zone: Zone, _share: f64 },
    Constrained { _state: Box<Synchronization>, _isotropy: Option<Isotropy>, _proven: Option<Ball> },
}

// Zones and proofs, none of which is kept.

type Zone = (Cylinder, CellZone, Ruler);
type Cylinder = (Vec<usize>, Metric, Vec<i32>, Limit);
type CellZone = (Vec<(Vec<(u64, Measure)>, Measure)>, Vec<Limit>);
type Ruler = (Vec<f64>, Vec<f64>, Vec<f64>, f64, Limit);
type Limit = (f32, f32);
type Measure = (i32, u8);
type Synchronization = (u64, bool, Vec<Exact>, Covariance, Ball, CellZone, Vec<(f64, Option<Span>)>);
type Covariance = (Vec<f32>, Vec<Vec<f32>>);
type Isotropy = (usize, Vec<usize>, Vec<Vec<f64>>, Vec<Vec<f64>>);
type Ball = (Vec<f64>, f64);
type Span = (Option<(f64, f64)>, bool);
type Change = (Vec<Exact>, Vec<Cell>);

#[derive(Deserialize)]
enum Metric {
    Diagonal { _grades: Vec<i32> },
    Triangular { _entries: Vec<f32> },
}

#[derive(Deserialize)]
enum Goal {
    Decide { _node: usize },
    Track { _node: usize, _tolerance: Tolerance },
    Keep { _node: usize, _span: Span },
}

#[derive(Deserialize)]
enum Tolerance {
    Absolute { _error: f64 },
    Relative { _share: f64 },
}

#[derive(Deserialize)]
enum Policy {
    Auto { _state: Box<Auto> },
    Paper { _kept: Option<(Goal, Span)> },
    Central,
}

#[derive(Deserialize)]
struct Auto {
    _zone: Option<Zone>,
    _proof: Option<(Goal, Span, f64, Vec<Exact>, CellDrift)>,
    _spare_and_daring: [f64; 2],
    _traffic: (Vec<f64>, Vec<f64>, u64),
    _samples: Vec<(u64, Change, f64)>,
    _sampled: usize,
    _credit: (f64, usize, f64, Option<u64>),
    _reviews: [f64; 5],
    _broadcasts: (u64, u8),
}

// A monitor's hub.

#[derive(Deserialize)]
pub(super) struct Hub {
    pub(super) now: u64,
    _latest: Option<u64>,
    pub(super) cost: Cost,
    /// By key and rule, in that order.
    pub(super) coordinators: Vec<((u64, usize), Coordinator)>,
    pub(super) names: Vec<Name>,
    pub(super) forgotten: [Vec<(u64, usize)>; 2],
    pub(super) assumed: Vec<(u64, u64)>,
    /// The sites, under the strategy that ships their rows.
    pub(super) replica: Option<Replica>,
}

#[derive(Deserialize)]
pub(super) struct Replica {
    _version: u32,
    _tick: u64,
    pub(super) sites: Vec<(u64, Vec<u8>)>,
    _coordinator: Option<Vec<u8>>,
}

#[derive(Deserialize)]
pub(super) struct Coordinator {
    pub(super) key: String,
    pub(super) totals: Totals,
    pub(super) members: Vec<(u64, Member)>,
    _expiries: Vec<(u64, u64, Change)>,
    pub(super) alarm: Alarm,
    _policy: Policy,
    _last_heard: u64,
    _next_lapse: u64,
}

#[derive(Deserialize)]
pub(super) struct Totals {
    pub(super) sums: Vec<Exact>,
    pub(super) lanes: Vec<Vec<(u64, i64)>>,
    _blocks: Vec<(Exact, i64)>,
}

#[derive(Deserialize)]
pub(super) struct Member {
    pub(super) last_heard: u64,
    pub(super) share: Option<u16>,
    _moved: Vec<f64>,
    _reports: f64,
    _history: f64,
}

#[derive(Deserialize)]
pub(super) struct Alarm {
    pub(super) latched: bool,
    pub(super) since: Option<u64>,
    pub(super) shown: Option<State>,
    pub(super) reading: f64,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum State {
    Ok,
    Firing,
    Undefined,
}

// A sketch.

/// A hash, least significant byte first.
pub(super) type Item = [u8; 8];

#[derive(Deserialize)]
pub(super) struct SketchSite {
    pub(super) name: Name,
    pub(super) key: Name,
    pub(super) kept: Kept,
    pub(super) rows: u64,
    /// Four time windows after its last row.
    pub(super) dormant_from: u64,
}

#[derive(Deserialize)]
pub(super) enum Kept {
    Wave(Encoded),
    Exponential(Encoded),
    Randomized(Encoded),
    FlajoletMartin(Encoded),
    HighestBit(Encoded),
    DistinctSum(Encoded),
    Ams { _clock: (Window, u64, u64), left: AmsSide, right: Option<AmsSide> },
    HotList(Encoded),
    Sample(Encoded),
}

#[derive(Deserialize)]
pub(super) struct AmsSide {
    pub(super) sketch: Encoded,
    /// Each item after its position.
    pub(super) window: Vec<(u64, Item)>,
    /// Items that the sketch has yet to count, and to delete.
    pub(super) arrived: Vec<Item>,
    pub(super) expired: Vec<Item>,
}

#[derive(Deserialize)]
pub(super) struct SketchHub {
    pub(super) recipe: Recipe,
    pub(super) now: u64,
    /// Of all the rows that had arrived, some of them beyond `now`.
    pub(super) extent: Option<(u64, u64)>,
    /// The tick of the last row before `now`.
    pub(super) latest: Option<u64>,
    pub(super) assumed: Vec<(u64, u64)>,
    pub(super) cost: Cost,
    pub(super) sites: Vec<Name>,
}

#[derive(Deserialize)]
pub(super) struct Recipe {
    pub(super) function: Function,
    /// The error, the confidence and the seed.
    pub(super) accuracy: (f64, f64, u64),
    pub(super) shape: Option<(usize, usize)>,
    pub(super) window: Window,
    pub(super) decay: Option<Decay>,
    pub(super) step: Option<u64>,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum Function {
    Count,
    Sum,
    CountDistinct,
    FlajoletMartin,
    HighestBit,
    CountUnion,
    SelfJoin,
    Join,
    Distance,
    CountOnce,
    SumOnce,
    TopK(usize),
    Sample(usize),
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum Window {
    All,
    Rows(u64),
    Span(u64),
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum Decay {
    Exponential { half_life: f64 },
    Polynomial { exponent: f64, scale: f64 },
}
