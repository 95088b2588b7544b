//! Text in a file, a pipe or the binary itself, in any of the formats, as a source.

mod edges;
mod place;
mod view;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use geomon::Tick;

use self::view::View;
use super::handout::Handout;
use super::rejecting::Rejecting;
use super::shared::Shared;
use super::{Polled, Proof, Source, Status};
use crate::checkpoint::stored;
use crate::checkpoint::text_position::TextPosition;
use crate::failure::Failure;
use crate::input::bytes::buffer::{Buffer, Supply};
use crate::input::bytes::live::Feed;
use crate::input::bytes::origin::{Opener, Origin, unreadable};
use crate::input::bytes::trail::Trail;
use crate::input::format::Format;
use crate::input::format::split::Text;
use crate::input::intake::{Flow, Intake, Obstacle};
use crate::input::mark::Mark;
use crate::input::order::rows::{RowKey, Rows};
use crate::input::request::Request;
use crate::input::screen;
use crate::input::stopper::Stopper;
use crate::input::tally::Tally;
use crate::input::values::habits::Habits;

/// How long, and how far, a pipe is read ahead for a row that settles an ambiguity.
const PIPE_PATIENCE: Duration = Duration::from_secs(1);
const PIPE_LOOKAHEAD: usize = 16 << 20;
/// Room for the title rows and look-ahead that may be pending with a row of the greatest length.
const LINE_SLACK: usize = 1 << 20;

/// Reading runs ahead of delivery. On resuming, the stretch between the two is replayed: it is read again, but not
/// counted again. `intake.mark` is behind `read_to` just during a replay.
pub(super) struct TextSource {
    origin: Origin,
    stored_bytes: Option<u64>,
    opener: Opener,
    stopper: Stopper,
    buffer: Buffer,
    is_open: bool,
    format: Option<Format>,
    /// The format of the file that this one replaced, in case it has no header of its own.
    former: Option<Format>,
    /// The text that gave `format`, or until then `former`.
    start: Option<Vec<u8>>,
    /// Whether `format` is `former`.
    is_borrowing: bool,
    /// The offset up to which the text is read as if it ended there.
    closes_at: Option<u64>,
    /// In order, the places before `read_to` at which the mark was taken over from another file.
    handovers: Vec<Mark>,
    has_rows: bool,
    rejecting: Rejecting,
    intake: Intake,
    /// After every row that the tally knows of.
    read_to: Mark,
    trail: Trail,
    fingerprint: u64,
    handout: Handout,
    batch_rows: usize,
    /// Raised once the rows before it have been handed out.
    failure: Option<Failure>,
    has_ended: bool,
}

impl Source for TextSource {
    fn resume(&mut self, position: &[u8], proof: Proof) -> Result<bool, Failure> {
        let Ok(position) = stored::decode::<TextPosition>(position) else { return Ok(false) };
        match proof {
            Proof::Name => self.restore(&position),
            Proof::Content if self.origin.can_reread() && position.has_rows() => self.restore(&position),
            _ => Ok(false),
        }
    }

    fn start(&mut self, tally: &mut Tally) -> Result<(), Failure> {
        if !self.is_open {
            self.open()?;
        }
        if !self.is_live()
            && self.format.is_none()
            && let Some(before_header) = self.sniff_now()?
        {
            self.account(before_header, tally)?;
        }
        tally.see(&self.intake.seen);
        Ok(())
    }

    fn poll(&mut self, frontier: Tick, tally: &mut Tally) -> Result<Polled, Failure> {
        loop {
            if let Some(failure) = &self.failure {
                return Err(failure.clone());
            }
            if !self.is_open && !self.open()? {
                return Ok(Polled::Waiting);
            }
            let before = self.intake.mark;
            let flow = self.read_pending(frontier);
            if self.intake.used() > 0 {
                // An obstacle is met again at the start of the next batch.
                match self.account(before, tally) {
                    Ok(rows) => return Ok(Polled::Rows(rows)),
                    Err(failure) => self.failure = Some(failure),
                }
            } else if let Err(obstacle) = flow {
                self.failure = self.settle(*obstacle).err();
            } else if !self.buffer.at_end {
                match self.fill() {
                    // An earlier run may have read a last line that has no line end.
                    Ok(false) if self.is_replaying() && self.close() => {}
                    Ok(false) => return Ok(Polled::Waiting),
                    filled => self.failure = filled.err(),
                }
            } else if !(self.may_grow() && self.close()) {
                self.has_ended = true;
                return Ok(Polled::Ended);
            }
        }
    }

    fn floor(&self) -> Tick {
        self.intake.floor()
    }

    fn note_delivered(&mut self, last_row: Option<RowKey>, frontier: Tick) {
        self.handout.note_delivered(last_row, frontier);
    }

    fn position(&self) -> Vec<u8> {
        stored::encode(&self.saved())
    }

    fn status(&self) -> Status {
        Status {
            is_live: self.is_live(),
            clock: self.read_to.habits.clock,
            latest: self.read_to.latest,
            bytes_read: self.opener.bytes_read.load(Ordering::Relaxed),
            total_bytes: self.stored_bytes.filter(|_| !self.is_live()),
        }
    }

    fn can_reread(&self) -> bool {
        self.origin.can_reread()
    }

    fn retarget(&mut self, request: &Arc<Request>) -> Result<(), Failure> {
        self.replay_for(request)
    }

    fn silent_since(&self) -> Option<Instant> {
        self.buffer.silent_since()
    }

    fn seek_names(&mut self, tally: &mut Tally) -> Result<BTreeSet<String>, Failure> {
        let all_seen = |ahead: &Intake| ahead.seen.iter().zip(&tally.seen).all(|(here, ever)| *here || *ever);
        let Some((format, ahead)) = self.survey(all_seen)? else { return Ok(BTreeSet::new()) };
        tally.see(&ahead.seen);
        Ok(format.fields_seen().cloned().unwrap_or_default())
    }

    fn fields_seen(&self) -> Option<&BTreeSet<String>> {
        self.format.as_ref()?.fields_seen()
    }

    fn remark(&self) -> Option<&'static str> {
        if self.has_ended && self.format.is_none() && self.former.is_none() {
            Some("is empty")
        } else if self.has_ended && self.may_grow() && self.has_loose_end() {
            Some("ends in an unfinished line, which is left for the next run")
        } else if self.read_to.habits.windows_1252 {
            Some("is not UTF-8, and was read as Windows-1252; --encoding sets another")
        } else {
            None
        }
    }
}

impl TextSource {
    /// `stored_bytes` is the size before unpacking, if there is one.
    pub(super) fn new(name: &str, origin: Origin, stored_bytes: Option<u64>, shared: &Shared) -> Self {
        let options = &shared.request.options;
        let mark = Mark::first(shared.request.options.decimal);
        Self {
            origin,
            stored_bytes,
            opener: Opener { encoding: options.encoding, ..Opener::default() },
            stopper: shared.stopper.clone(),
            buffer: Buffer::new(Supply::Closed, 0),
            format: None,
            is_open: false,
            former: None,
            start: None,
            is_borrowing: false,
            closes_at: None,
            handovers: Vec::new(),
            has_rows: false,
            rejecting: Rejecting::default(),
            intake: Intake::new(shared.request.clone(), name.to_owned(), mark),
            read_to: mark,
            trail: Trail::default(),
            fingerprint: Trail::default().fingerprint(),
            handout: Handout::default(),
            batch_rows: 0,
            failure: None,
            has_ended: false,
        }
    }

    /// Starts on the bytes from the present mark. Returns false if a followed file has too few to tell what it is.
    fn open(&mut self) -> Result<bool, Failure> {
        let opener = self.opener.clone();
        let offset = self.intake.mark.offset;
        let supply = match self.origin.clone() {
            origin if !self.is_live() => opener.open(&origin, offset).map(Supply::Direct),
            Origin::Held(file) => {
                let stream = opener.follow(&file, offset);
                // From here on the stream itself notices a truncation.
                if self.read_to.offset > 0 && !self.is_read_in(&self.origin) {
                    file.note_cut();
                }
                stream.map(Supply::Direct)
            }
            pipe => Feed::start(&self.stopper, move || opener.open(&pipe, 0)).map(Supply::Live),
        };
        match supply {
            Ok(supply) => self.buffer = Buffer::new(supply, self.intake.request.block_bytes),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(false),
            Err(error) => return Err(self.unreadable(&error)),
        }
        self.is_open = true;
        Ok(true)
    }

    /// Blocks until the format is known, and gives the mark before the header; `None` for an empty input.
    fn sniff_now(&mut self) -> Result<Option<Mark>, Failure> {
        let before = self.intake.mark;
        while self.format.is_none() && !self.buffer.at_end {
            self.fill()?;
            self.intake.begin(0);
            self.sniff(View { length: self.buffer.pending().len(), at_end: self.buffer.at_end })
                .map_err(|obstacle| obstacle.failure)?;
        }
        Ok(self.format.is_some().then_some(before))
    }

    /// Gives `intake` the complete records in the buffer, up to a batch of them.
    fn read_pending(&mut self, frontier: Tick) -> Flow {
        let view = self.view();
        if self.is_replaying() {
            let stretch = self.end_of_stretch(self.intake.mark.offset);
            self.intake.replay_to(stretch.offset, self.read_to.latest, self.is_live());
        } else {
            self.intake.read_from(frontier, self.is_live());
        }
        self.intake.begin(self.batch_rows.min(self.buffer.pending().len() / 2));
        if self.pass_rest_of_line(view) {
            return Ok(());
        }
        if self.format.is_none() {
            self.sniff(view)?;
        }
        match &mut self.format {
            Some(format) => {
                let text = view.of(self.buffer.pending());
                screen::read(format, &mut self.intake, |format, intake| format.read(text, intake))
            }
            None => Ok(()),
        }
    }

    fn fill(&mut self) -> Result<bool, Failure> {
        if self.buffer.pending().len() > self.intake.request.options.line_limit + LINE_SLACK {
            return Err(self.intake.too_long().failure);
        }
        self.buffer.fill(Duration::ZERO).map_err(|error| self.unreadable(&error))
    }

    /// Consumes what `intake` has read since `before`, and enters it in the tally unless it is a replay.
    fn account(&mut self, before: Mark, tally: &mut Tally) -> Result<Rows, Failure> {
        let harvest = std::mem::take(&mut self.intake.harvest);
        let mut rows = harvest.rows;
        // A little over the last batch, so that the next seldom has to grow.
        self.batch_rows = rows.len() + rows.len() / 16;
        tally.see(&self.intake.seen);
        if before.offset < self.read_to.offset {
            rows = self.handout.remaining(&rows, &self.intake.request);
            let end = self.end_of_stretch(before.offset);
            if self.intake.mark.offset >= end.offset {
                self.intake.mark = Mark { offset: self.intake.mark.offset, ..end };
            }
        } else {
            self.has_rows |= self.intake.mark.rows > before.rows;
            tally.enter(&harvest.rejects, harvest.passed)?;
            if self.is_live() {
                self.rejecting.warn_of(&harvest.rejects, self.intake.numbering);
            }
        }
        self.consume(before);
        let rows = self.handout.offer(before, rows, &self.intake.request);
        if self.intake.request.options.may_change_columns && !self.origin.can_reread() {
            self.buffer.keep(self.undelivered_bytes());
        }
        Ok(rows)
    }

    /// Drops the bytes read since `before`, and adds those that no replay has had to the fingerprint.
    fn consume(&mut self, before: Mark) {
        let used = self.intake.used();
        if self.intake.mark.offset > self.read_to.offset {
            let known = (self.read_to.offset - before.offset) as usize;
            self.trail.extend(&self.buffer.pending()[known..used]);
            self.read_to = self.intake.mark;
            self.fingerprint = self.trail.fingerprint();
        }
        self.buffer.consume(used);
    }

    /// Gets past an obstacle if later rows settle its doubt.
    fn settle(&mut self, obstacle: Obstacle) -> Result<(), Failure> {
        let Some(doubt) = obstacle.doubt else { return Err(obstacle.failure) };
        let learned = self.survey(|ahead| doubt.settle(&ahead.mark.habits, &mut Habits::default()))?;
        let is_settled = learned.is_some_and(|ahead| doubt.settle(&ahead.1.mark.habits, &mut self.intake.mark.habits));
        if is_settled { Ok(()) } else { Err(obstacle.failure) }
    }

    /// Reads ahead, delivering nothing, until `is_done` or as far as it can.
    fn survey(&mut self, is_done: impl Fn(&Intake) -> bool) -> Result<Option<(Format, Intake)>, Failure> {
        let Some(mut format) = self.format.clone() else { return Ok(None) };
        let mut intake = self.intake.scout();
        let mut aside = self.origin.can_reread().then(|| self.read_aside(intake.mark.offset)).transpose()?;
        let is_aside = aside.is_some();
        let buffer = aside.as_mut().unwrap_or(&mut self.buffer);
        let limit = intake.request.options.line_limit.max(PIPE_LOOKAHEAD);
        let deadline = Instant::now() + PIPE_PATIENCE;
        let mut kept = 0;
        while !is_done(&intake) && !self.stopper.is_stopped() {
            intake.begin(0);
            if format.read(text(buffer).from(kept), &mut intake).is_err() {
                break;
            }
            match intake.used() {
                0 if buffer.at_end || buffer.pending().len() > limit => break,
                0 => match buffer.fill(deadline.saturating_duration_since(Instant::now())) {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(error) => return Err(unreadable(&intake.name, &error)),
                },
                used if is_aside => buffer.consume(used),
                used => kept += used,
            }
        }
        Ok(Some((format, intake)))
    }

    fn read_aside(&self, offset: u64) -> Result<Buffer, Failure> {
        let stream = self.opener.aside().open(&self.origin, offset).map_err(|error| self.unreadable(&error))?;
        Ok(Buffer::new(Supply::Direct(stream), self.intake.request.block_bytes))
    }

    fn unreadable(&self, error: &io::Error) -> Failure {
        unreadable(&self.intake.name, error)
    }

    fn is_live(&self) -> bool {
        !self.origin.can_reread() || (self.intake.request.options.follow && self.may_grow())
    }

    /// Whether this run or a later one may find more after the present end.
    fn may_grow(&self) -> bool {
        matches!(self.origin, Origin::Held(_))
    }
}

fn text(buffer: &Buffer) -> Text<'_> {
    Text { bytes: buffer.pending(), at_end: buffer.at_end }
}
