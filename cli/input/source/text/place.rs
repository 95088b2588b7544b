//! A text source's place: saving it, finding it again, and going on from another file's.

use std::io;
use std::sync::Arc;

use super::TextSource;
use crate::checkpoint::text_position::TextPosition;
use crate::failure::Failure;
use crate::input::bytes::buffer::{Buffer, Supply};
use crate::input::bytes::origin::Origin;
use crate::input::bytes::trail::Trail;
use crate::input::format::Format;
use crate::input::format::split::Text;
use crate::input::intake::Intake;
use crate::input::mark::Mark;
use crate::input::request::Request;
use crate::input::source::handout::Handout;

impl TextSource {
    pub(in crate::input::source) fn saved(&self) -> TextPosition {
        let replay_from = self.replay_from();
        let handovers = self.handovers.iter().filter(|mark| mark.offset > replay_from.offset);
        TextPosition {
            replay_from: replay_from.into(),
            read_to: self.read_to.into(),
            fingerprint: self.fingerprint,
            last_delivered: self.handout.last_row,
            frontier: self.handout.frontier,
            handovers: handovers.map(|&mark| mark.into()).collect(),
            is_bare: !self.has_rows,
            borrowed_start: self.start.clone().filter(|_| self.is_borrowing).map(Into::into),
        }
    }

    pub(super) fn replay_from(&self) -> Mark {
        self.handout.first_start().unwrap_or(self.intake.mark)
    }

    /// Goes back to a position, unless the text up to there is another.
    pub(in crate::input::source) fn restore(&mut self, position: &TextPosition) -> Result<bool, Failure> {
        let read_to = Mark::from(position.read_to.clone());
        if !self.origin.can_reread() {
            self.read_to = Mark { offset: 0, lines: 0, ..read_to };
            self.intake.mark = self.read_to;
            return Ok(true);
        }
        let trail = self.trail_of(&self.origin, read_to.offset).map_err(|error| self.unreadable(&error))?;
        if trail.fingerprint() != position.fingerprint {
            return Ok(false);
        }
        if let Some(start) = &position.borrowed_start {
            self.inherit(start);
            self.is_borrowing = true;
            self.format = self.former.clone().filter(|_| position.replay_from.offset > 0);
        } else if position.replay_from.offset > 0 {
            self.buffer = self.read_aside(0)?;
            self.sniff_now()?;
            self.buffer = Buffer::new(Supply::Closed, 0);
        }
        self.intake.mark = position.replay_from.clone().into();
        self.read_to = read_to;
        self.trail = trail;
        self.fingerprint = position.fingerprint;
        self.handout = Handout::resumed(position.last_delivered, position.frontier);
        self.handovers = position.handovers.iter().cloned().map(Into::into).collect();
        self.has_rows = position.has_rows();
        Ok(true)
    }

    /// How much text a replay would cover.
    pub(super) fn undelivered_bytes(&self) -> usize {
        (self.intake.mark.offset - self.replay_from().offset) as usize
    }

    /// Replays the text that a pipe's buffer has kept, for other columns. A failure changes nothing.
    pub(super) fn replay_for(&mut self, request: &Arc<Request>) -> Result<(), Failure> {
        let from = self.replay_from();
        let mut intake = Intake::new(request.clone(), self.intake.name.clone(), Mark::first(request.options.decimal));
        let mut format = None;
        if let Some(start) = self.start_text() {
            intake.begin(0);
            let sniffed = Format::sniff(Text { bytes: start, at_end: true }, &mut intake);
            format = sniffed.map_err(|obstacle| obstacle.failure)?;
        }
        self.buffer.rewind(self.undelivered_bytes());
        self.handout.forget_batches();
        // A replay from the very start meets the header again.
        self.format = format.filter(|_| from.offset > 0);
        intake.mark = from;
        self.intake = intake;
        Ok(())
    }

    fn trail_of(&self, origin: &Origin, offset: u64) -> io::Result<Trail> {
        self.opener.aside().trail(origin, offset)
    }

    /// Whether `origin` starts with the text that has been read.
    pub(in crate::input::source) fn is_read_in(&self, origin: &Origin) -> bool {
        self.trail_of(origin, self.read_to.offset).is_ok_and(|trail| trail.fingerprint() == self.fingerprint)
    }

    /// Goes on in a copy.
    pub(in crate::input::source) fn move_to(&mut self, origin: Origin) {
        self.origin = origin;
        self.buffer = Buffer::new(Supply::Closed, 0);
        self.is_open = false;
        self.closes_at = None;
    }

    /// Numbers and orders its next rows as if they came after `mark`, which may be in another file.
    pub(in crate::input::source) fn take_over(&mut self, mark: Mark) {
        let mark = Mark { offset: self.read_to.offset, lines: self.read_to.lines, ..mark };
        if self.is_replaying() || mark == self.read_to {
            return;
        }
        self.intake.mark = mark;
        self.read_to = mark;
        let replay_from = self.replay_from().offset;
        self.handovers.retain(|earlier| earlier.offset > replay_from && earlier.offset != mark.offset);
        if replay_from < mark.offset {
            self.handovers.push(mark);
        }
    }

    /// The next place at which a replay must stop, and the mark to go on with there.
    pub(super) fn end_of_stretch(&self, offset: u64) -> Mark {
        self.handovers.iter().copied().find(|mark| mark.offset > offset).unwrap_or(self.read_to)
    }

    pub(in crate::input::source) fn is_replaying(&self) -> bool {
        self.intake.mark.offset < self.read_to.offset
    }

    pub(in crate::input::source) fn mark(&self) -> Mark {
        self.intake.mark
    }

    /// Whether a record of this very file has been read.
    pub(in crate::input::source) fn has_rows(&self) -> bool {
        self.has_rows
    }

    pub(in crate::input::source) fn is_delivered(&self) -> bool {
        self.handout.first_start().is_none() && !self.is_replaying()
    }

    /// The first bytes that were read.
    pub(in crate::input::source) fn head(&self) -> &[u8] {
        self.trail.first_bytes()
    }
}
