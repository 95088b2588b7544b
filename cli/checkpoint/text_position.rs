//! The position of a text source, under the rules of [`stored`](super::stored).
//!
//! Any other source keeps such a type to itself. This one is here because the reader of version 1 has to write it.

use geomon::Tick;
use minicbor::{Decode, Encode};

use super::text_mark::Mark;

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
