//! Places in a text input.

use geomon::Tick;

use super::values::habits::Habits;
use crate::checkpoint::text_mark as stored;

/// A place between two records, with all that is needed to read on from it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Mark {
    /// In the text, after unpacking and transcoding.
    pub offset: u64,
    pub lines: u64,
    pub rows: u64,
    pub latest: Option<Tick>,
    pub habits: Habits,
}

impl From<Mark> for stored::Mark {
    fn from(Mark { offset, lines, rows, latest, habits }: Mark) -> Self {
        Self { offset, lines, rows, latest, habits: habits.into() }
    }
}

impl From<stored::Mark> for Mark {
    fn from(stored::Mark { offset, lines, rows, latest, habits }: stored::Mark) -> Self {
        Self { offset, lines, rows, latest, habits: habits.into() }
    }
}
