//! What the metrics can see of the inputs, also while the reader waits.

use std::time::Duration;

use super::{Absences, Onlooker, Reader};
use crate::input::pulse::{Pulse, pulse_of};

/// After this much silence of the input that it waits for, a reader looks whether the others have rows.
const LOOK_AROUND_AFTER: Duration = Duration::from_secs(1);

impl Reader {
    pub(crate) fn show_waits_to(&mut self, onlooker: Onlooker) {
        self.onlooker = Some(onlooker);
    }

    pub(crate) fn pulses(&self) -> impl Iterator<Item = Pulse<'_>> {
        self.inputs.iter().map(pulse_of)
    }

    /// `awaited` is the input that is furthest behind.
    pub(super) fn show_wait(&mut self, awaited: Option<usize>, absences: &mut Absences) {
        let Some(onlooker) = self.onlooker.clone() else { return };
        let holder = awaited.filter(|&awaited| self.holds_back_rows(awaited, absences));
        onlooker(self, holder.map(|input| self.inputs[input].name.as_str()));
    }

    /// Only the input that is furthest behind is ever read, so the others may have to be looked at first.
    fn holds_back_rows(&mut self, awaited: usize, absences: &mut Absences) -> bool {
        let source = &self.inputs[awaited].source;
        let reached = source.floor().max(self.frontier);
        if source.silent_since().is_none_or(|since| since.elapsed() < LOOK_AROUND_AFTER) {
            return false;
        }
        for other in (0..self.inputs.len()).filter(|&other| other != awaited) {
            let is_ahead = |reader: &Self| reader.inputs[other].source.floor() > reached;
            if !is_ahead(self) && !self.inputs[other].has_ended && absences.get(other).is_none_or(Option::is_none) {
                // A failure stays with its source, until that input's turn comes.
                self.read_more(other, self.frontier, true, absences).ok();
            }
            if is_ahead(self) {
                return true;
            }
        }
        false
    }
}
