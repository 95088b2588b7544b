//! Where one input's rows come from. A new kind of input implements [`Source`] in a file here, and `open` picks it.
//! One whose records have numbers, as in `columnar` and `kafka`, needs only to be a `records::Store`.
//!
//! Merging, `--sort`, `--idle-timeout`, sites, keys and checkpoints are the reader's, so every source has them.

mod columnar;
mod handout;
pub(super) mod kafka;
mod log;
pub(super) mod open;
mod records;
mod rejecting;
pub(super) mod shared;
mod text;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use geomon::Tick;

use super::clock::Clock;
use super::order::rows::{RowKey, Rows};
use super::request::Request;
use super::tally::Tally;
use crate::failure::Failure;

/// One input, read a batch of rows at a time.
pub(super) trait Source: Send {
    /// Before `start`: goes back to a position, so as to give exactly the rows that had not been delivered then.
    /// Returns false, and stays as it was, if the position is of another input or another kind of source.
    fn resume(&mut self, position: &[u8], proof: Proof) -> Result<bool, Failure>;

    /// Starts reading, without waiting for a live input. What can be checked at once, such as a header, is.
    fn start(&mut self, tally: &mut Tally) -> Result<(), Failure>;

    /// Reads the next batch. Rows before `frontier` are late. Whatever is not a row is entered in `tally`.
    ///
    /// It never blocks on a live input, but rings the stopper's bell once there is more. A failure is given only after
    /// the rows before it, and then again at each call.
    fn poll(&mut self, frontier: Tick, tally: &mut Tally) -> Result<Polled, Failure>;

    /// The least tick that a later batch may have.
    fn floor(&self) -> Tick;

    /// Hears that the reader has handed out its rows up to `last_row`, and all before `frontier`.
    fn note_delivered(&mut self, last_row: Option<RowKey>, frontier: Tick);

    /// What a checkpoint keeps for `resume`. Only the source knows what the bytes mean, and it must read them for ever.
    fn position(&self) -> Vec<u8>;

    fn status(&self) -> Status;

    /// Whether another source could go on from its position without losing a row.
    fn can_reread(&self) -> bool {
        true
    }

    /// For one that cannot be read again: goes back to its first undelivered row, and reads on as `request` asks.
    fn retarget(&mut self, _request: &Arc<Request>) -> Result<(), Failure> {
        Ok(())
    }

    /// Since when a live input has had nothing to give.
    fn silent_since(&self) -> Option<Instant> {
        None
    }

    /// Hears that a later input has taken this one's place, so that what it has is all that it will have.
    fn note_superseded(&mut self) {}

    /// Whether what it names does not exist yet.
    fn is_absent(&self) -> bool {
        false
    }

    /// If rows do not declare their fields: looks ahead for the names that `tally` has not seen, and lists the fields.
    fn seek_names(&mut self, _tally: &mut Tally) -> Result<BTreeSet<String>, Failure> {
        Ok(BTreeSet::new())
    }

    /// If rows do not declare their fields: those met so far.
    fn fields_seen(&self) -> Option<&BTreeSet<String>> {
        None
    }

    /// What the summary should say of this input, after its name.
    fn remark(&self) -> Option<&'static str> {
        None
    }
}

/// What it takes for a source to accept a position as its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Proof {
    /// Its name or place says so, and nothing that it can check says otherwise.
    Name,
    /// It finds the very rows that had been read.
    Content,
    /// Its name says so, although what had been read is gone. Only a followed file carries on after that.
    NameAlone,
}

pub(super) enum Polled {
    /// In tick order, unless `--sort` is given; perhaps none, if all were passed over.
    Rows(Rows),
    Waiting,
    Ended,
}

/// How far a source has got.
#[derive(Clone, Copy)]
pub(super) struct Status {
    /// Whether it may have to wait for rows.
    pub is_live: bool,
    /// Known from the first row on, if rows have times.
    pub clock: Option<Clock>,
    pub latest: Option<Tick>,
    pub bytes_read: u64,
    /// Its size as stored, unless it is live.
    pub total_bytes: Option<u64>,
}
