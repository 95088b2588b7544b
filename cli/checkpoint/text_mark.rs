//! A place in a text input, under the rules of [`stored`](super::stored).

use std::collections::BTreeMap;

use geomon::Tick;
use minicbor::{Decode, Encode};

use super::stored::Clock;

#[derive(Clone, Default, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Mark {
    /// In the text, after unpacking and transcoding.
    #[n(0)]
    pub offset: u64,
    #[n(1)]
    pub lines: u64,
    #[n(2)]
    pub rows: u64,
    #[n(3)]
    pub latest: Option<Tick>,
    #[n(4)]
    pub habits: Habits,
    #[n(5)]
    pub jump: Option<Jump>,
}

/// The rows in a run that are beyond `--max-jump` and agree on a time.
#[derive(Clone, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Jump {
    #[n(0)]
    pub tick: Tick,
    #[n(1)]
    pub agreeing: u8,
    #[n(2)]
    pub next_row: u64,
}

/// `None` is what the input has not shown yet.
#[derive(Clone, Default, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Habits {
    #[n(0)]
    pub clock: Option<Clock>,
    #[n(1)]
    pub has_decimal_comma: Option<bool>,
    #[n(2)]
    pub has_day_first: Option<bool>,
    #[n(3)]
    pub windows_1252: bool,
    #[n(4)]
    pub total_is_data: bool,
    #[n(5)]
    pub summary_lines: u8,
    #[n(6)]
    pub season: Option<Season>,
    #[n(7)]
    pub stride: Option<Stride>,
    #[cbor(n(8), default)]
    pub columns: ShownColumns,
}

/// The last date that named no year.
#[derive(Clone, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Season {
    #[n(0)]
    pub year: i16,
    /// 31 times the month, plus the day.
    #[n(1)]
    pub day: i16,
}

/// The last local time, in nanoseconds since 1970, and how the times came to it.
#[derive(Clone, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Stride {
    #[n(0)]
    pub time: i64,
    #[n(1)]
    pub since_row: u64,
    #[n(2)]
    pub step: i64,
    #[n(3)]
    pub rows_before: u64,
    #[n(4)]
    pub turned_at: Option<u64>,
}

/// By the low half of the XXH3 of a column's name, with seed 1 if it is read as times and 0 otherwise.
pub(crate) type ShownColumns = BTreeMap<u32, Shown>;

#[derive(Clone, Encode, Decode)]
pub(crate) enum Shown {
    #[n(0)]
    Words,
    #[n(1)]
    Numbers {
        #[n(0)]
        has_decimal_comma: Option<bool>,
    },
    #[n(2)]
    Times {
        #[n(0)]
        has_day_first: Option<bool>,
    },
}
