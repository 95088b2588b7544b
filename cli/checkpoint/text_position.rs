//! The position of a text source, under the rules of [`stored`](super::stored).
//!
//! The reader of version 1 writes it too.

use geomon::Tick;
use minicbor::bytes::ByteVec;
use minicbor::{Decode, Encode};

use super::text_mark::Mark;

#[derive(Default, Encode, Decode)]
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
    /// Between the two marks, where reading came back from another file, and with what.
    #[n(5)]
    pub handovers: Vec<Mark>,
    /// The rows that the marks count were all in other files.
    #[n(6)]
    pub is_bare: bool,
    /// The start of the file whose header this one goes by.
    #[n(7)]
    pub borrowed_start: Option<ByteVec>,
}

impl TextPosition {
    /// Whether the fingerprint covers a row, and so tells one file from another.
    pub(crate) fn has_rows(&self) -> bool {
        !self.is_bare && self.read_to.rows > 0 && self.read_to.offset > 0
    }
}

/// The position of a name that several files may have had. Its numbers are none of [`TextPosition`]'s.
#[derive(Encode, Decode)]
#[cbor(map)]
pub(crate) struct LogPosition {
    /// Oldest first.
    #[n(16)]
    pub parts: Vec<PartPosition>,
    /// After the latest row of any part.
    #[n(17)]
    pub latest: Mark,
    #[n(18)]
    pub archive: Option<Archive>,
    /// The start of the latest file that showed its format.
    #[n(19)]
    pub start: Option<ByteVec>,
}

impl From<TextPosition> for LogPosition {
    fn from(text: TextPosition) -> Self {
        let latest = text.read_to.clone();
        Self { parts: vec![PartPosition { text, id: None, head: None }], latest, archive: None, start: None }
    }
}

#[derive(Encode, Decode)]
#[cbor(map)]
pub(crate) struct PartPosition {
    #[n(0)]
    pub text: TextPosition,
    /// The device and the inode.
    #[n(1)]
    pub id: Option<(u64, u64)>,
    /// The first bytes that were read.
    #[n(2)]
    pub head: Option<ByteVec>,
}

/// The rotated files that are not to be read.
#[derive(Clone, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Archive {
    /// All that were last written before this, in nanoseconds since 1970.
    #[n(0)]
    pub before: i64,
    #[n(1)]
    pub prints: Vec<Print>,
}

/// A file, by its inode and the hash of its first `length` bytes.
#[derive(Clone, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Print {
    #[n(0)]
    pub id: (u64, u64),
    #[n(1)]
    pub length: usize,
    #[n(2)]
    pub hash: u64,
    #[n(3)]
    pub modified: i64,
}
