//! Format version 1: postcard, in which a field or a variant is told by its place. So nothing here may ever change.
//!
//! These mirror the types that release 0.1.0 ran on, the library's among them. Only `Snapshot` is the real one, since
//! the library reads its own old form.

use std::collections::BTreeMap;

use geomon::{Snapshot, Tick};
use serde::Deserialize;

/// A rule's name and a key.
pub(super) type Series = (String, Option<String>);
/// A state and an estimate.
pub(super) type Standing = (Option<String>, Option<f64>);

#[derive(Deserialize)]
pub(super) struct Saved {
    /// Each flag and its value, or "not set".
    pub settings: Vec<(String, String)>,
    pub snapshots: Vec<Snapshot>,
    pub backlog: Vec<Batch>,
    pub progress: Progress,
    pub output_length: u64,
    pub metrics: BTreeMap<Series, Standing>,
}

#[derive(Deserialize)]
pub(super) struct Batch {
    pub ticks: Vec<Tick>,
    pub sites: Labels,
    pub keys: Option<Labels>,
    pub table: Vec<Column>,
    _weights: Vec<i64>,
    pub assumed: Option<(Tick, Tick)>,
    _halts: bool,
}

#[derive(Deserialize)]
pub(super) enum Labels {
    Numbers(Vec<u64>),
    Texts(Texts),
    /// With each site's id and name.
    Coded {
        codes: Vec<u32>,
        names: Vec<(u64, String)>,
    },
}

#[derive(Deserialize)]
pub(super) enum Column {
    Number(Vec<f64>),
    Text(Texts),
    /// Each row's end among the items.
    List {
        items: Texts,
        ends: Vec<usize>,
    },
}

#[derive(Deserialize)]
pub(super) struct Texts {
    pub joined: String,
    pub ends: Vec<usize>,
}

#[derive(Deserialize)]
pub(super) struct Progress {
    /// `None` before the first chunk.
    pub position: Option<Position>,
    _rows: u64,
    _frontier: Tick,
    pub clock: Option<Clock>,
}

#[derive(Deserialize)]
pub(super) struct Position {
    pub inputs: Vec<Input>,
    /// The tick, input and number of the last row delivered. Rows were delivered in that order.
    pub delivered: Option<(Tick, u32, u64)>,
    pub frontier: Tick,
    pub clock: Option<Clock>,
    pub tally: Tally,
}

#[derive(Deserialize)]
pub(super) struct Input {
    pub replay_from: Mark,
    pub read_to: Mark,
    pub fingerprint: u64,
}

#[derive(Deserialize)]
pub(super) struct Mark {
    pub offset: u64,
    pub lines: u64,
    pub rows: u64,
    pub latest: Option<Tick>,
    pub clock: Option<Clock>,
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
    pub windows_1252: bool,
    pub total_is_data: bool,
    pub summary_lines: u8,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum Clock {
    Rows,
    Number { unit_nanos: u64 },
    DateTime,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum Decimal {
    Point,
    Comma,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Deserialize)]
pub(super) struct Tally {
    pub rows: u64,
    pub rejected: u64,
    pub rejects_bytes: u64,
    /// For each column that was read.
    pub nulls: Vec<u64>,
    /// For each column that was read, and then each column of the time.
    pub seen: Vec<bool>,
    pub passed: Vec<(Passed, u64)>,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum Passed {
    Title,
    Blank,
    Comment,
    Header,
    Units,
    Summary,
    Total,
}
