//! One input, read a batch of rows at a time.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use geomon::Tick;

use super::bytes::buffer::{Buffer, Supply};
use super::bytes::follow::Watch;
use super::bytes::live::{Feed, Stopper};
use super::bytes::origin::{Opener, Origin, unreadable};
use super::bytes::trail::Trail;
use super::format::Format;
use super::format::split::Text;
use super::intake::{Flow, Halt, Intake, Mode};
use super::ledger::Ledger;
use super::order::rows::Rows;
use super::plan::Plan;
use super::position::{Bookmark, Habits, Mark, RowKey};
use crate::failure::Failure;

/// How long, and how far, a pipe is read ahead for a row that settles an ambiguity.
const PIPE_PATIENCE: Duration = Duration::from_secs(1);
const PIPE_LOOKAHEAD: usize = 16 << 20;

pub(super) enum Polled {
    /// In tick order; perhaps none, if all were passed over.
    Rows(Rows),
    Waiting,
    Ended,
}

pub(super) struct Source {
    index: u32,
    origin: Origin,
    opener: Opener,
    stopper: Stopper,
    buffer: Buffer,
    format: Option<Format>,
    /// The format of the file that this one replaced, in case it has no header of its own.
    former: Option<Format>,
    intake: Intake,
    /// Where the account stands; ahead of `intake` during a replay.
    read_to: Mark,
    trail: Trail,
    fingerprint: u64,
    /// The start and the last row of each batch that is not wholly delivered.
    undelivered: VecDeque<(Mark, RowKey)>,
    /// What a replay must not deliver again: rows up to this one, and any before this tick.
    delivered_before: (Option<RowKey>, Tick),
    batch_rows: usize,
    /// Raised once the rows before it have been handed out.
    failure: Option<Failure>,
    pub has_ended: bool,
}

impl Source {
    pub(super) fn new(index: usize, name: String, origin: Origin, plan: &Arc<Plan>, stopper: &Stopper) -> Self {
        let mark = Mark { habits: Habits { decimal: plan.args.decimal, ..Habits::default() }, ..Mark::default() };
        Self {
            index: index as u32,
            origin,
            opener: Opener { encoding: plan.encoding, ..Opener::default() },
            stopper: stopper.clone(),
            buffer: Buffer::new(Supply::Closed, 0),
            format: None,
            former: None,
            intake: Intake::new(plan.clone(), name, mark),
            read_to: mark,
            trail: Trail::default(),
            fingerprint: Trail::default().fingerprint(),
            undelivered: VecDeque::new(),
            delivered_before: (None, 0),
            batch_rows: 0,
            failure: None,
            has_ended: false,
        }
    }

    /// Goes back to a bookmark, before `start`.
    pub(super) fn resume(&mut self, bookmark: &Bookmark, delivered: (Option<RowKey>, Tick)) -> Result<(), Failure> {
        if !self.origin.can_reread() {
            self.intake.mark = Mark { offset: 0, lines: 0, ..bookmark.read_to };
            self.read_to = self.intake.mark;
            return Ok(());
        }
        let trail = Trail::at(&self.opener.aside(), &self.origin, bookmark.read_to.offset);
        self.trail = trail.map_err(|error| self.unreadable(&error))?;
        if self.trail.fingerprint() != bookmark.fingerprint {
            return Err(Failure::Invalid(format!(
                "{} is not the file that the checkpoint was made from: it has been replaced, edited or cut short",
                self.name()
            )));
        }
        if bookmark.replay_from.offset > 0 {
            self.buffer = self.read_aside(0)?;
            self.sniff_now()?;
        }
        (self.intake.mark, self.read_to) = (bookmark.replay_from, bookmark.read_to);
        (self.fingerprint, self.delivered_before) = (bookmark.fingerprint, delivered);
        Ok(())
    }

    /// Starts reading. Unless the input is live, its header is checked at once.
    pub(super) fn start(&mut self, watch: &mut Watch, ledger: &mut Ledger) -> Result<(), Failure> {
        let (origin, opener, offset) = (self.origin.clone(), self.opener.clone(), self.intake.mark.offset);
        let supply = match &self.origin {
            Origin::File(path) if self.is_live() => watch.follow(path, offset, opener, &self.stopper).map(Supply::Live),
            _ if self.is_live() => Feed::start(&self.stopper, false, move || opener.open(&origin, 0)).map(Supply::Live),
            _ => opener.open(&origin, offset).map(Supply::Direct),
        };
        self.buffer = Buffer::new(supply.map_err(|error| self.unreadable(&error))?, self.intake.plan.block_bytes);
        if !self.is_live() && self.format.is_none() {
            self.sniff_now()?.into_iter().try_for_each(|before| self.account(before, ledger).map(drop))?;
        }
        Ok(())
    }

    /// Blocks until the format is known, and gives the mark before the header; `None` for an empty input.
    fn sniff_now(&mut self) -> Result<Option<Mark>, Failure> {
        let before = self.intake.mark;
        while self.format.is_none() && !self.buffer.at_end {
            self.fill()?;
            self.intake.begin(0);
            self.sniff().map_err(|halt| halt.failure)?;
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

    /// Reads the next batch without blocking on a live input. Rows before `frontier` are late.
    pub(super) fn poll(&mut self, frontier: Tick, ledger: &mut Ledger) -> Result<Polled, Failure> {
        loop {
            if let Some(failure) = &self.failure {
                return Err(failure.clone());
            }
            let before = self.intake.mark;
            let replays = before.offset < self.read_to.offset;
            self.intake.mode = if replays { Mode::Replay(self.read_to.offset) } else { Mode::Read };
            self.intake.frontier = if replays { 0 } else { frontier };
            self.intake.begin(self.batch_rows.min(self.buffer.pending().len() / 2));
            let flow = match &mut self.format {
                Some(format) => format.read(text(&self.buffer), &mut self.intake),
                None => self.sniff().and_then(|()| match &mut self.format {
                    Some(format) => format.read(text(&self.buffer), &mut self.intake),
                    None => Ok(()),
                }),
            };
            if self.intake.used() > 0 {
                // A halt is met again at the start of the next batch.
                let rows = self.account(before, ledger).inspect_err(|failure| self.failure = Some(failure.clone()));
                return rows.map(Polled::Rows);
            } else if let Err(halt) = flow {
                self.failure = self.settle(*halt).err();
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

    fn fill(&mut self) -> Result<bool, Failure> {
        // The slack is for the title rows and look-ahead that may be pending with a row.
        if self.buffer.pending().len() > self.intake.plan.args.line_limit() + (1 << 20) {
            return Err(self.intake.too_long().failure);
        }
        self.buffer.fill(Duration::ZERO).map_err(|error| self.unreadable(&error))
    }

    /// Consumes what `intake` has read since `before`, and enters it in the ledger unless it is a replay.
    fn account(&mut self, before: Mark, ledger: &mut Ledger) -> Result<Rows, Failure> {
        let (used, harvest) = (self.intake.used(), std::mem::take(&mut self.intake.harvest));
        let (mut rows, kinds) = (harvest.rows, &self.intake.plan.kinds);
        rows.inputs = vec![self.index; rows.len()];
        self.batch_rows = rows.len() + rows.len() / 16;
        ledger.see(&self.intake.seen);
        if before.offset < self.read_to.offset {
            let (last, frontier) = self.delivered_before;
            let is_due = |&row: &usize| Some(rows.key(row)) > last && rows.ticks[row] >= frontier;
            rows = rows.pick(kinds, &(0..rows.len()).filter(is_due).collect::<Vec<_>>());
            if self.intake.mark.offset == self.read_to.offset {
                self.intake.mark = self.read_to;
            }
        } else {
            ledger.reject(&harvest.rejects)?;
            harvest.passed.into_iter().for_each(|(what, count)| ledger.pass(what, count));
        }
        if self.intake.mark.offset > self.read_to.offset {
            let known = (self.read_to.offset - before.offset) as usize;
            self.trail.extend(&self.buffer.pending()[known..used]);
            (self.read_to, self.fingerprint) = (self.intake.mark, self.trail.fingerprint());
        }
        self.buffer.consume(used);
        if self.intake.plan.lateness > 0 && !self.intake.plan.args.sort {
            rows = rows.sorted(kinds);
        }
        let last =
            if self.intake.plan.args.sort { (0..rows.len()).map(|row| rows.key(row)).max() } else { rows.last_key() };
        // A batch that ends before an earlier one is delivered before it too, so its start is never needed.
        if let Some(last) = last.filter(|&last| self.undelivered.back().is_none_or(|earlier| earlier.1 < last)) {
            self.undelivered.push_back((before, last));
        }
        Ok(rows)
    }

    /// Goes on in the file that replaced a followed one. Rows keep counting, and time must keep rising.
    fn restart(&mut self) {
        self.former = self.format.take().or(self.former.take());
        self.intake.mark = Mark { offset: 0, lines: 0, ..self.intake.mark };
        (self.read_to, self.trail) = (self.intake.mark, Trail::default());
        self.fingerprint = self.trail.fingerprint();
        self.undelivered.iter_mut().for_each(|batch| batch.0 = self.intake.mark);
    }

    /// Gets past a halt if later rows answer its question.
    fn settle(&mut self, halt: Halt) -> Result<(), Failure> {
        let Some(question) = halt.question else { return Err(halt.failure) };
        let learned = self.survey(|ahead| question.settle(&ahead.mark.habits, &mut Habits::default()))?;
        let is_settled =
            learned.is_some_and(|ahead| question.settle(&ahead.1.mark.habits, &mut self.intake.mark.habits));
        if is_settled { Ok(()) } else { Err(halt.failure) }
    }

    /// Reads ahead, delivering nothing, until `is_done` or as far as it can.
    fn survey(&mut self, is_done: impl Fn(&Intake) -> bool) -> Result<Option<(Format, Intake)>, Failure> {
        let Some(mut format) = self.format.clone() else { return Ok(None) };
        let mut intake = self.intake.scout();
        let mut aside = self.origin.can_reread().then(|| self.read_aside(intake.mark.offset)).transpose()?;
        let (is_aside, limit) = (aside.is_some(), intake.plan.args.line_limit().max(PIPE_LOOKAHEAD));
        let (buffer, deadline) = (aside.as_mut().unwrap_or(&mut self.buffer), Instant::now() + PIPE_PATIENCE);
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

    /// Looks through a file whose rows do not declare their fields, for the names that no input has had yet.
    pub(super) fn seek_names(&mut self, ledger: &mut Ledger) -> Result<BTreeSet<String>, Failure> {
        let all_seen = |ahead: &Intake| ahead.seen.iter().zip(&ledger.tally.seen).all(|(here, ever)| *here || *ever);
        let Some((format, ahead)) = self.survey(all_seen)? else { return Ok(BTreeSet::new()) };
        ledger.see(&ahead.seen);
        Ok(format.fields_seen().cloned().unwrap_or_default())
    }

    fn read_aside(&self, offset: u64) -> Result<Buffer, Failure> {
        let stream = self.opener.aside().open(&self.origin, offset).map_err(|error| self.unreadable(&error))?;
        Ok(Buffer::new(Supply::Direct(stream), self.intake.plan.block_bytes))
    }

    fn unreadable(&self, error: &io::Error) -> Failure {
        unreadable(self.name(), error)
    }

    pub(super) fn bookmark(&mut self, delivered: Option<RowKey>) -> Bookmark {
        while self.undelivered.pop_front_if(|batch| Some(batch.1) <= delivered).is_some() {}
        let replay_from = self.undelivered.front().map_or(self.intake.mark, |batch| batch.0);
        Bookmark { replay_from, read_to: self.read_to, fingerprint: self.fingerprint }
    }

    pub(super) fn name(&self) -> &str {
        &self.intake.name
    }

    pub(super) fn is_live(&self) -> bool {
        !self.origin.can_reread() || (self.intake.plan.args.follow && matches!(self.origin, Origin::File(_)))
    }

    pub(super) fn floor(&self) -> Tick {
        self.intake.floor()
    }

    pub(super) fn read_to(&self) -> &Mark {
        &self.read_to
    }

    pub(super) fn fields_seen(&self) -> impl Iterator<Item = &String> {
        self.format.iter().filter_map(Format::fields_seen).flatten()
    }

    /// What the summary should say of this input, after its name.
    pub(super) fn remark(&self) -> Option<&'static str> {
        if self.has_ended && self.format.is_none() && self.former.is_none() {
            return Some("is empty");
        }
        self.read_to
            .habits
            .windows_1252
            .then_some("is not UTF-8, and was read as Windows-1252; --encoding sets another")
    }

    pub(super) fn silent_since(&self) -> Option<Instant> {
        self.buffer.silent_since()
    }

    pub(super) fn bytes_read(&self) -> u64 {
        self.opener.bytes_read.load(Ordering::Relaxed)
    }
}

fn text(buffer: &Buffer) -> Text<'_> {
    Text { bytes: buffer.pending(), at_end: buffer.at_end }
}
