//! The position of a text source, under the rules of [`stored`](super::stored).
//!
//! Any other source keeps such a type to itself. This one is here because the reader of version 1 has to write it.

use geomon::Tick;
use minicbor::{Decode, Encode};

use super::stored::Clock;

#[derive(Encode, Decode)]
#[cbor(map)]
pub(crate) struct TextPosition {
    /// Before every row that has yet to be delivered.
    #[n(0)]
    pub replay_from: Mark,
    /// After every row that the tally knows of.
    #[n(1)]
    pub read_to: Mark,
    /// Of the input's first bytes, and of those just before `read_to`.
    #[n(2)]
    pub fingerprint: u64,
    /// The tick and number of the last row that was delivered.
    #[n(3)]
    pub last_delivered: Option<(Tick, u64)>,
    /// Every row before this tick was delivered, or never will be.
    #[n(4)]
    pub frontier: Tick,
}

#[derive(Encode, Decode)]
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
}

/// `None` is what the input has not shown yet.
#[derive(Encode, Decode)]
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
}
