//! A log, as the reader sees it.

use std::collections::BTreeSet;
use std::time::Instant;

use geomon::Tick;

use super::parts::Log;
use crate::checkpoint::stored;
use crate::failure::Failure;
use crate::input::order::rows::RowKey;
use crate::input::source::{Polled, Proof, Source, Status};
use crate::input::tally::Tally;
use crate::sync::lock;

impl Source for Log {
    fn resume(&mut self, position: &[u8], proof: Proof) -> Result<bool, Failure> {
        self.restore(position, proof)
    }

    fn start(&mut self, tally: &mut Tally) -> Result<(), Failure> {
        if self.follows() {
            let mut watch = lock(&self.shared.watch);
            watch.listen(&self.path, &self.shared.stopper.bell);
            if self.path.is_symlink() {
                watch.listen(&self.home(), &self.shared.stopper.bell);
            }
        }
        if !self.is_resumed {
            let named = self.named()?.filter(|_| !self.shared.claims.has_moved_to(&self.path));
            if let Some(file) = named {
                self.adopt(self.part(file));
            }
            if self.follows() {
                self.take_census();
            } else if let Some(part) = self.parts.first() {
                self.archive.before = part.file.modified().saturating_add(1);
            }
        } else if self.follows() || self.named()?.is_some_and(|file| !self.holds(&file)) {
            self.catch_up()?;
        }
        // Later parts may need an earlier one's header, so they start when their turn comes.
        let Some(first) = self.parts.first_mut() else { return Ok(()) };
        if let Some(start) = &self.start {
            first.text.inherit(start);
        }
        first.text.take_over(self.latest);
        first.text.start(tally)?;
        if !first.text.is_replaying() {
            self.latest = first.text.mark();
        }
        Ok(())
    }

    fn poll(&mut self, frontier: Tick, tally: &mut Tally) -> Result<Polled, Failure> {
        if !self.follows() {
            return self.read(frontier, tally);
        }
        loop {
            if self.may_have_rotated() {
                self.catch_up()?;
            }
            let polled = self.read(frontier, tally)?;
            let has_cut_part = self.parts.iter().any(|part| !part.is_spent && part.file.is_cut());
            if !matches!(polled, Polled::Waiting) {
                return Ok(polled);
            } else if !has_cut_part {
                self.tidy();
                return Ok(polled);
            }
        }
    }

    fn floor(&self) -> Tick {
        let mark = self.replaying().map_or(self.latest, |index| self.parts[index].text.mark());
        let options = &self.shared.request.options;
        match mark.latest {
            None => 0,
            Some(latest) if options.timing.is_timed() => latest.saturating_sub(options.lateness),
            Some(latest) => latest + 1,
        }
    }

    fn note_delivered(&mut self, last_row: Option<RowKey>, frontier: Tick) {
        for part in &mut self.parts {
            part.text.note_delivered(last_row, frontier);
        }
    }

    fn position(&self) -> Vec<u8> {
        stored::encode(&self.saved())
    }

    fn status(&self) -> Status {
        let parts = self.parts.iter().map(|part| part.text.status());
        Status {
            is_live: self.follows(),
            clock: self.latest.habits.clock,
            latest: self.latest.latest,
            bytes_read: parts.clone().map(|part| part.bytes_read).sum(),
            total_bytes: (!self.follows()).then(|| parts.filter_map(|part| part.total_bytes).sum()),
        }
    }

    fn silent_since(&self) -> Option<Instant> {
        self.follows().then_some(self.heard)
    }

    fn note_superseded(&mut self) {
        self.is_superseded = true;
    }

    fn is_absent(&self) -> bool {
        self.parts.is_empty()
    }

    fn seek_names(&mut self, tally: &mut Tally) -> Result<BTreeSet<String>, Failure> {
        self.parts.first_mut().map_or_else(|| Ok(BTreeSet::new()), |part| part.text.seek_names(tally))
    }

    fn fields_seen(&self) -> Option<&BTreeSet<String>> {
        self.parts.iter().rev().find_map(|part| part.text.fields_seen())
    }

    fn remark(&self) -> Option<&'static str> {
        self.parts.last()?.text.remark()
    }
}
