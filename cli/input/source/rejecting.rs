//! Tells of a live input's bad rows as they come, since the job's summary may be months away.

use crate::input::intake::Numbering;
use crate::input::tally::Reject;
use crate::output::Reminder;
use crate::output::text::counted;

#[derive(Default)]
pub(super) struct Rejecting {
    rows: u64,
    reminder: Reminder,
}

impl Rejecting {
    pub(super) fn warn_of(&mut self, rejects: &[Reject], numbering: Numbering) {
        let Some(Reject { file, line, reason, .. }) = rejects.last() else { return };
        self.rows += rejects.len() as u64;
        let rows = counted(self.rows, "row");
        let noun = numbering.noun();
        self.reminder.warn(|| format!("{file}: rejected {rows} so far; the latest, on {noun} {line}: {reason}"));
    }
}
