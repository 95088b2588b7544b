//! Where reading stands. Checkpoints store these types with postcard, so a change to their fields, or to the order of
//! an enum's variants, needs a new checkpoint version.

use std::collections::BTreeMap;

use geomon::Tick;
use serde::{Deserialize, Serialize};

use super::clock::Clock;
use super::values::calendar::DateOrder;
use super::values::number::Decimal;

/// A row's place in the merged order: its tick, its input, and its number there.
pub(super) type RowKey = (Tick, u32, u64);

/// Opening a reader with this yields exactly the rows after the chunk that carried it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(super) inputs: Vec<Bookmark>,
    pub(super) delivered: Option<RowKey>,
    pub(super) frontier: Tick,
    pub(super) clock: Option<Clock>,
    pub(super) tally: Tally,
}

/// Reading runs ahead of delivery. The stretch between the two is read again on resuming, but not counted again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Bookmark {
    /// Before every row that has yet to be delivered.
    pub replay_from: Mark,
    /// After every row that the tally knows of.
    pub read_to: Mark,
    /// Of the input's first bytes, and of those just before `read_to`.
    pub fingerprint: u64,
}

/// A place between two records, with all that is needed to read on from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    /// In the text, after unpacking and transcoding.
    pub offset: u64,
    pub lines: u64,
    pub rows: u64,
    pub latest: Option<Tick>,
    pub habits: Habits,
}

/// What an input has shown of how it is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Habits {
    pub clock: Option<Clock>,
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
    pub windows_1252: bool,
    /// "Total" has been the label of an ordinary row.
    pub total_is_data: bool,
    /// Lines still to come of nfdump's summary.
    pub summary_lines: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tally {
    pub rows: u64,
    pub rejected: u64,
    pub rejects_bytes: u64,
    /// For each requested column.
    pub nulls: Vec<u64>,
    /// For each name in the plan, whether any input has had it.
    pub seen: Vec<bool>,
    pub passed: BTreeMap<Passed, u64>,
}

/// Something that is not data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Passed {
    Title,
    Blank,
    Comment,
    Header,
    Units,
    Summary,
    Total,
}
