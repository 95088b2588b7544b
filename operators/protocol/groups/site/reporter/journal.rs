//! How a site takes back what it did on a guess, or lets it stand.

use super::state::{Site, Undo};
use crate::Tick;
use crate::protocol::groups::job::GroupRun;

impl Site {
    pub(super) fn remember(&mut self, tick: Tick) -> &mut Undo {
        self.journal.push_mut(Undo { tick, standing: self.standing, links: Vec::new(), overall_drift: None })
    }

    /// Undoes all that it did after a tick. What it did before then stands.
    pub(in crate::protocol::groups::site) fn rewind(&mut self, run: &GroupRun, tick: Tick) {
        while let Some(undo) = self.journal.pop_if(|undo| undo.tick > tick) {
            self.window.slide_back_to(run, undo.tick);
            self.standing = undo.standing;
            if let Some(drift) = undo.overall_drift {
                self.window.overall_drift = drift;
            }
            for (slot, link) in undo.links.into_iter().rev() {
                if let Some(undone) = self.window.keys[slot].link.take() {
                    self.handles.release(undone.handle);
                }
                if let Some(link) = &link {
                    self.handles.set(link.handle, slot);
                }
                self.window.keys[slot].link = link;
            }
        }
        self.window.slide_back_to(run, tick);
        self.journal.clear();
    }

    /// Lets all that it has done stand, and lets go of the rows and keys that it no longer needs.
    pub(in crate::protocol::groups) fn commit(&mut self, run: &GroupRun) {
        self.journal.clear();
        let first_needed = match (run.horizon().keeps_rows, self.standing.account.shipped) {
            (false, Some(shipped)) if !self.is_stand_in => shipped.row.min(self.window.first_sampled()),
            (false, _) => self.window.first_sampled(),
            (true, _) => self.window.departed.row,
        };
        self.window.release(first_needed);
        for slot in self.unlinked.drain(..) {
            self.window.keys.free_if_idle(slot);
        }
    }
}
