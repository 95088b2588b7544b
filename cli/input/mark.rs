//! Places in an input.

use geomon::Tick;

use super::values::habits::{Decimal, Habits};
use crate::checkpoint::text_mark as stored;

/// A place between two records, with all that is needed to read on from it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Mark {
    /// In the text, after unpacking and transcoding; or else the number of the next record.
    pub offset: u64,
    pub lines: u64,
    pub rows: u64,
    pub latest: Option<Tick>,
    pub habits: Habits,
    pub jump: Option<Jump>,
}

impl Mark {
    /// Before any record, with the decimal mark if a flag gives it.
    pub(super) fn first(decimal: Option<Decimal>) -> Self {
        Self { habits: Habits { decimal, ..Habits::default() }, ..Self::default() }
    }
}

/// The rows in a run that are beyond `--max-jump` and agree on a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Jump {
    /// That of the last of them.
    pub tick: Tick,
    pub agreeing: u8,
    /// The run goes on only if the mark has this many rows, so an accepted row ends it.
    pub next_row: u64,
}

impl From<Mark> for stored::Mark {
    fn from(Mark { offset, lines, rows, latest, habits, jump }: Mark) -> Self {
        let jump = jump.map(|Jump { tick, agreeing, next_row }| stored::Jump { tick, agreeing, next_row });
        Self { offset, lines, rows, latest, habits: habits.into(), jump }
    }
}

impl From<stored::Mark> for Mark {
    fn from(stored::Mark { offset, lines, rows, latest, habits, jump }: stored::Mark) -> Self {
        let jump = jump.map(|stored::Jump { tick, agreeing, next_row }| Jump { tick, agreeing, next_row });
        Self { offset, lines, rows, latest, habits: habits.into(), jump }
    }
}
