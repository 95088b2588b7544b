//! Text in a file, a pipe or the binary itself, in any of the formats, as a source.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use geomon::Tick;

use super::{Polled, Proof, Source, Status};
use crate::checkpoint::stored;
use crate::checkpoint::text_position::TextPosition;
use crate::failure::Failure;
use crate::input::bytes::buffer::{Buffer, Supply};
use crate::input::bytes::follow::Watch;
use crate::input::bytes::live::Feed;
use crate::input::bytes::origin::{Opener, Origin, unreadable};
use crate::input::bytes::trail::Trail;
use crate::input::format::Format;
use crate::input::format::split::Text;
use crate::input::intake::{Flow, Intake, Mode, Obstacle};
use crate::input::mark::Mark;
use crate::input::order::rows::{RowKey, Rows};
use crate::input::request::Request;
use crate::input::screen;
use crate::input::stopper::Stopper;
use crate::input::tally::Tally;
use crate::input::values::habits::Habits;
use crate::sync::lock;

/// How long, and how far, a pipe is read ahead for a row that settles an ambiguity.
const PIPE_PATIENCE: Duration = Duration::from_secs(1);
const PIPE_LOOKAHEAD: usize = 16 << 20;
/// Room for the title rows and look-ahead that may be pending with a row of the greatest length.
const LINE_SLACK: usize = 1 << 20;

/// What the text sources of one reader share.
pub(super) struct Shared {
    pub request: Arc<Request>,
    pub stopper: Stopper,
    /// Wakes the threads that follow files, for as long as it lives.
    pub watch: Arc<Mutex<Watch>>,
}

/// Reading runs ahead of delivery. On resuming, the stretch between the two is replayed: it is read again, but not
/// counted again. `intake.mark` is behind `read_to` just during a replay.
pub(super) struct TextSource {
    origin: Origin,
    stored_bytes: Option<u64>,
    opener: Opener,
    stopper: Stopper,
    watch: Arc<Mutex<Watch>>,
    buffer: Buffer,
    format: Option<Format>,
    /// The format of the file that this one replaced, in case it has no header of its own.
    former: Option<Format>,
    intake: Intake,
    /// After every row that the tally knows of.
    read_to: Mark,
    trail: Trail,
    fingerprint: u64,
    /// The start and the last row of each batch that is not wholly delivered.
    undelivered: VecDeque<(Mark, RowKey)>,
    delivered: Delivered,
    batch_rows: usize,
    /// Raised once the rows before it have been handed out.
    failure: Option<Failure>,
    has_ended: bool,
}

/// What a replay must not deliver again.
#[derive(Clone, Copy, Default)]
struct Delivered {
    last_row: Option<RowKey>,
    frontier: Tick,
}

impl Delivered {
    fn covers(self, row: RowKey) -> bool {
        Some(row) <= self.last_row || row.0 < self.frontier
    }
}

impl Source for TextSource {
    fn resume(&mut self, position: &[u8], proof: Proof) -> Result<bool, Failure> {
        let Ok(position) = stored::decode::<TextPosition>(position) else { return Ok(false) };
        let read_to = Mark::from(position.read_to);
        let has_evidence = self.origin.can_reread() && read_to.rows > 0 && read_to.offset > 0;
        if proof == Proof::Content && !has_evidence {
            return Ok(false);
        }
        if !self.origin.can_reread() {
            self.read_to = Mark { offset: 0, lines: 0, ..read_to };
            self.intake.mark = self.read_to;
            return Ok(true);
        }
        let trail = Trail::at(&self.opener.aside(), &self.origin, read_to.offset);
        let trail = trail.map_err(|error| self.unreadable(&error))?;
        if trail.fingerprint() != position.fingerprint {
            return Ok(false);
        }
        if position.replay_from.offset > 0 {
            self.buffer = self.read_aside(0)?;
            self.sniff_now()?;
        }
        self.intake.mark = position.replay_from.into();
        self.read_to = read_to;
        self.trail = trail;
        self.fingerprint = position.fingerprint;
        self.delivered = Delivered { last_row: position.last_delivered, frontier: position.frontier };
        Ok(true)
    }

    fn start(&mut self, tally: &mut Tally) -> Result<(), Failure> {
        let supply = self.supply().map_err(|error| self.unreadable(&error))?;
        self.buffer = Buffer::new(supply, self.intake.request.block_bytes);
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
                    Ok(false) => return Ok(Polled::Waiting),
                    filled => self.failure = filled.err(),
                }
            } else if self.buffer.next_file() {
                self.restart();
            } else {
                self.has_ended = true;
                return Ok(Polled::Ended);
            }
        }
    }

    fn floor(&self) -> Tick {
        self.intake.floor()
    }

    fn note_delivered(&mut self, last_row: Option<RowKey>, frontier: Tick) {
        self.delivered.last_row = self.delivered.last_row.max(last_row);
        self.delivered.frontier = self.delivered.frontier.max(frontier);
        while self.undelivered.pop_front_if(|batch| self.delivered.covers(batch.1)).is_some() {}
    }

    fn position(&self) -> Vec<u8> {
        let replay_from = self.undelivered.front().map_or(self.intake.mark, |batch| batch.0);
        stored::encode(&TextPosition {
            replay_from: replay_from.into(),
            read_to: self.read_to.into(),
            fingerprint: self.fingerprint,
            last_delivered: self.delivered.last_row,
            frontier: self.delivered.frontier,
        })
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
        let mark = Mark { habits: Habits { decimal: options.decimal, ..Habits::default() }, ..Mark::default() };
        Self {
            origin,
            stored_bytes,
            opener: Opener { encoding: options.encoding, ..Opener::default() },
            stopper: shared.stopper.clone(),
            watch: shared.watch.clone(),
            buffer: Buffer::new(Supply::Closed, 0),
            format: None,
            former: None,
            intake: Intake::new(shared.request.clone(), name.to_owned(), mark),
            read_to: mark,
            trail: Trail::default(),
            fingerprint: Trail::default().fingerprint(),
            undelivered: VecDeque::new(),
            delivered: Delivered::default(),
            batch_rows: 0,
            failure: None,
            has_ended: false,
        }
    }

    /// The bytes from the present mark on.
    fn supply(&self) -> io::Result<Supply> {
        let opener = self.opener.clone();
        let offset = self.intake.mark.offset;
        match self.origin.clone() {
            origin if !self.is_live() => opener.open(&origin, offset).map(Supply::Direct),
            Origin::File(path) => lock(&self.watch).follow(&path, offset, opener, &self.stopper).map(Supply::Live),
            pipe => Feed::start(&self.stopper, false, move || opener.open(&pipe, 0)).map(Supply::Live),
        }
    }

    /// Blocks until the format is known, and gives the mark before the header; `None` for an empty input.
    fn sniff_now(&mut self) -> Result<Option<Mark>, Failure> {
        let before = self.intake.mark;
        while self.format.is_none() && !self.buffer.at_end {
            self.fill()?;
            self.intake.begin(0);
            self.sniff().map_err(|obstacle| obstacle.failure)?;
        }
        Ok(self.format.is_some().then_some(before))
    }

    fn sniff(&mut self) -> Flow {
        let sniffed = match &self.former {
            Some(former) if !former.has_header() => Ok(None),
            _ => Format::sniff(text(&self.buffer), &mut self.intake),
        };
        self.format = match (sniffed, &self.former) {
            (Ok(None) | Err(_), Some(former)) if !former.has_header() || self.starts_with_row(former) => {
                Some(former.clone())
            }
            (sniffed, _) => sniffed?,
        };
        Ok(())
    }

    /// Whether a file that replaced another goes straight on with a row like the other's.
    fn starts_with_row(&self, former: &Format) -> bool {
        let mut trial = self.intake.scout();
        trial.begin(0);
        _ = former.clone().read(text(&self.buffer), &mut trial);
        trial.harvest.rows.numbers.first() == Some(&(self.intake.mark.rows + 1))
    }

    /// Gives `intake` the complete records in the buffer, up to a batch of them.
    fn read_pending(&mut self, frontier: Tick) -> Flow {
        let replays = self.intake.mark.offset < self.read_to.offset;
        self.intake.mode = if replays { Mode::Replay(self.read_to.offset) } else { Mode::Read };
        self.intake.frontier = if replays { 0 } else { frontier };
        self.intake.begin(self.batch_rows.min(self.buffer.pending().len() / 2));
        if self.format.is_none() {
            self.sniff()?;
        }
        match &mut self.format {
            Some(format) => screen::read(format, text(&self.buffer), &mut self.intake),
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
            rows = rows.filter(&self.intake.request.kinds, |row| !self.delivered.covers(row));
            if self.intake.mark.offset == self.read_to.offset {
                self.intake.mark = self.read_to;
            }
        } else {
            tally.reject(&harvest.rejects)?;
            for (what, count) in harvest.passed {
                tally.pass(what, count);
            }
        }
        self.consume(before);
        let request = &self.intake.request;
        if request.options.lateness > 0 && !request.options.sort {
            rows = rows.sorted(&request.kinds);
        }
        self.note_undelivered(before, &rows);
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

    fn note_undelivered(&mut self, start: Mark, rows: &Rows) {
        let is_unsorted = self.intake.request.options.sort;
        let last = if is_unsorted { (0..rows.len()).map(|row| rows.key(row)).max() } else { rows.last_key() };
        // A batch that ends before an earlier one is delivered before it too, so its start is never needed.
        if let Some(last) = last.filter(|&last| self.undelivered.back().is_none_or(|earlier| earlier.1 < last)) {
            self.undelivered.push_back((start, last));
        }
    }

    /// Goes on in the file that replaced a followed one. Rows keep counting, and time must keep rising.
    fn restart(&mut self) {
        self.former = self.format.take().or(self.former.take());
        self.intake.mark = Mark { offset: 0, lines: 0, ..self.intake.mark };
        self.read_to = self.intake.mark;
        self.trail = Trail::default();
        self.fingerprint = self.trail.fingerprint();
        for (start, _) in &mut self.undelivered {
            *start = self.intake.mark;
        }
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
        !self.origin.can_reread() || (self.intake.request.options.follow && matches!(self.origin, Origin::File(_)))
    }
}

fn text(buffer: &Buffer) -> Text<'_> {
    Text { bytes: buffer.pending(), at_end: buffer.at_end }
}
