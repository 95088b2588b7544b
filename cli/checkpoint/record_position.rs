//! The position of a source of numbered records, under the rules of [`stored`](super::stored).

use geomon::Tick;
use minicbor::{Decode, Encode};

use super::text_mark::Mark;

/// Its numbers are none of a text's or a log's. A mark's offset is the number of the next record.
#[derive(Encode, Decode)]
#[cbor(map)]
pub(crate) struct RecordPosition {
    /// Before every row that has yet to be delivered.
    #[n(32)]
    pub replay_from: Mark,
    /// After every row that the tally knows of.
    #[n(33)]
    pub read_to: Mark,
    /// What tells the input from others. `None` if reading has not begun.
    #[n(34)]
    pub stamp: Option<u64>,
    /// The tick and number of the last row that was delivered.
    #[n(35)]
    pub last_delivered: Option<(Tick, u64)>,
    /// Every row before this tick was delivered, or never will be.
    #[n(36)]
    pub frontier: Tick,
}
