//! A place in a text input, under the rules of [`stored`](super::stored).

use geomon::Tick;
use minicbor::{Decode, Encode};

use super::stored::Clock;

#[derive(Default, Encode, Decode)]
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
#[derive(Default, Encode, Decode)]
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
