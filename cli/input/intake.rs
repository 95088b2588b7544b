//! Takes the records that a format finds, and makes each a row, a reject or a failure.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use geomon::{Table, Tick};

use super::clock::{Clock, SECOND};
use super::mark::{Jump, Mark};
use super::names::quoted;
use super::options::OnBadRow;
use super::order::idle::wall_tick;
use super::order::rows::Rows;
use super::request::{MAX_ROWS, Request};
use super::tally::{Passed, Reject};
use super::values::{Converter, Doubt, Fault, Record};
use super::verdicts::Verdicts;
use crate::failure::Failure;

/// This many rows in a run, beyond `--max-jump` and near each other, are an outage and not a wrong clock.
const ROWS_THAT_MOVE_TIME: u8 = 20;

/// The text of a record, with its line end.
#[derive(Clone, Copy)]
pub(super) struct Raw<'a> {
    pub bytes: &'a [u8],
    pub lines: u64,
}

/// Why reading cannot go past the current record.
pub(super) struct Obstacle {
    pub failure: Failure,
    /// What later rows could tell that would make the record readable.
    pub doubt: Option<Doubt>,
}

impl Obstacle {
    pub(super) fn adding(mut self: Box<Self>, advice: &str) -> Box<Self> {
        self.failure = Failure::Invalid(format!("{}\n{advice}", self.failure));
        self
    }
}

pub(super) type Flow<T = ()> = Result<T, Box<Obstacle>>;

/// What a stretch of input came to.
#[derive(Clone, Default)]
pub(super) struct Harvest {
    pub rows: Rows,
    pub rejects: Vec<Reject>,
    pub passed: BTreeMap<Passed, u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Read,
    /// Over rows that an earlier run has accounted for, up to this offset.
    Replay(u64),
    /// Looking ahead, only to learn how the input is written.
    Survey,
}

/// How a message says which record it is about.
#[derive(Clone, Copy)]
pub(super) enum Numbering {
    Lines,
    Rows,
    #[cfg(feature = "kafka")]
    Offsets,
}

impl Numbering {
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Lines => "line",
            Self::Rows => "row",
            #[cfg(feature = "kafka")]
            Self::Offsets => "offset",
        }
    }

    /// Of the record after a mark.
    fn number(self, mark: &Mark) -> u64 {
        match self {
            Self::Lines | Self::Rows => mark.lines + 1,
            #[cfg(feature = "kafka")]
            Self::Offsets => mark.offset,
        }
    }
}

#[derive(Clone)]
pub(super) struct Intake {
    pub request: Arc<Request>,
    pub name: String,
    pub numbering: Numbering,
    pub mark: Mark,
    mode: Mode,
    /// No row may be earlier, since the reader has promised so.
    pub frontier: Tick,
    /// No row may be later, by `--max-ahead`.
    horizon: Tick,
    pub converter: Converter,
    /// For each name in the request, whether this input has had it.
    pub seen: Vec<bool>,
    pub harvest: Harvest,
    start: u64,
    /// The most rows and rejects in a harvest.
    room: usize,
    /// While a stretch is read again because the job cannot compute from some row of it.
    verdicts: Option<Verdicts>,
    /// A longer row is examined. It is 0 while there are verdicts, so that they cost other rows no test of their own.
    unexamined_bytes: usize,
}

impl Intake {
    pub(super) fn new(request: Arc<Request>, name: String, mark: Mark) -> Self {
        let converter = Converter::new(&request);
        let seen = vec![false; request.names.len()];
        Self {
            name,
            numbering: Numbering::Lines,
            mark,
            mode: Mode::Read,
            frontier: 0,
            horizon: Tick::MAX,
            converter,
            seen,
            harvest: Harvest::default(),
            start: 0,
            room: MAX_ROWS,
            verdicts: None,
            unexamined_bytes: request.options.line_limit,
            request,
        }
    }

    /// A copy for looking ahead.
    pub(super) fn scout(&self) -> Self {
        let mut scout = Self { mode: Mode::Survey, ..self.clone() };
        scout.judge_by(None);
        scout.converter.start_sampling(&self.request);
        scout
    }

    /// A scout that stops after so many more rows of this stretch.
    pub(super) fn scout_for(&self, rows: usize) -> Self {
        let harvest = Harvest { rows: Rows::with_capacity(&self.request.kinds, 0), ..Harvest::default() };
        Self { harvest, room: rows, ..self.scout() }
    }

    /// While there are verdicts, a row from which the job cannot compute is a bad row.
    pub(super) fn judge_by(&mut self, verdicts: Option<Verdicts>) {
        self.unexamined_bytes = if verdicts.is_some() { 0 } else { self.request.options.line_limit };
        self.verdicts = verdicts;
    }

    /// The next records are new, and those before `frontier` are late.
    pub(super) fn read_from(&mut self, frontier: Tick, is_live: bool) {
        // The wall clock's tick is rounded down to a second.
        let limit =
            |ahead: Duration| wall_tick(Duration::ZERO).saturating_add(ahead.as_nanos() as u64).saturating_add(SECOND);
        self.mode = Mode::Read;
        self.frontier = frontier;
        self.horizon = self.request.options.max_ahead.filter(|_| is_live).map_or(Tick::MAX, limit);
    }

    /// The records up to `offset` have been read before, and had no tick after `latest`. What was refused then must be
    /// refused again, although the clock has moved on.
    pub(super) fn replay_to(&mut self, offset: u64, latest: Option<Tick>, is_live: bool) {
        self.mode = Mode::Replay(offset);
        self.frontier = 0;
        self.horizon = self.request.options.max_ahead.filter(|_| is_live).map_or(Tick::MAX, |_| latest.unwrap_or(0));
    }

    /// Starts on a new stretch of bytes, with room for `rows`.
    pub(super) fn begin(&mut self, rows: usize) {
        self.start = self.mark.offset;
        self.harvest = Harvest { rows: Rows::with_capacity(&self.request.kinds, rows), ..Harvest::default() };
    }

    /// How many bytes of the stretch are dealt with.
    #[inline]
    pub(super) fn used(&self) -> usize {
        (self.mark.offset - self.start) as usize
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.harvest.rows.len() + self.harvest.rejects.len() >= self.room
            || matches!(self.mode, Mode::Replay(end) if self.mark.offset >= end)
    }

    #[inline]
    pub(super) fn advance(&mut self, raw: Raw) {
        self.mark.offset += raw.bytes.len() as u64;
        self.mark.lines += raw.lines;
    }

    pub(super) fn pass(&mut self, what: Passed, raw: Raw) {
        *self.harvest.passed.entry(what).or_default() += 1;
        self.advance(raw);
    }

    #[inline(always)]
    pub(super) fn accept(&mut self, record: &impl Record, raw: Raw) -> Flow {
        let table = &mut self.harvest.rows.table;
        let tick = match self.converter.push(&self.request, record, &mut self.mark, table) {
            Ok(None) if self.mark.rows + 1 >= self.frontier => self.mark.rows + 1,
            Ok(None) => return self.reject(self.disorder(self.mark.rows + 1), raw),
            Ok(Some(tick)) if self.is_in_order(tick) || self.ends_outage(tick) => tick,
            Ok(Some(tick)) => return self.reject(self.disorder(tick), raw),
            Err(fault) => return self.reject(fault, raw),
        };
        if raw.bytes.len() > self.unexamined_bytes
            && let Some(fault) = self.examine(raw.bytes.len())?
        {
            return self.reject(fault, raw);
        }
        self.mark.rows += 1;
        self.mark.latest = Some(self.mark.latest.map_or(tick, |latest| latest.max(tick)));
        self.harvest.rows.ticks.push(tick);
        self.harvest.rows.numbers.push(self.mark.rows);
        self.advance(raw);
        Ok(())
    }

    /// A short cut for a whole stretch whose cells are in `table` already, and whose records each count as one offset
    /// and one line. It takes all of them, or none and returns false, which leaves them to [`Self::accept`].
    pub(super) fn accept_all<R: Record>(
        &mut self,
        records: impl ExactSizeIterator<Item = R>,
        table: impl FnOnce() -> Table,
    ) -> bool {
        let count = records.len() as u64;
        if self.mode != Mode::Read || self.verdicts.is_some() || self.used() > 0 || count == 0 {
            return false;
        }
        let before = self.mark;
        let Some(ticks) = self.ticks_in_order(records) else {
            self.mark = before;
            return false;
        };
        let numbers = (before.rows + 1..=before.rows + count).collect();
        self.harvest.rows = Rows { ticks, inputs: Vec::new(), numbers, table: table() };
        self.mark.offset += count;
        self.mark.lines += count;
        true
    }

    /// Counts the records as rows, unless one has no time or is out of order.
    fn ticks_in_order<R: Record>(&mut self, records: impl ExactSizeIterator<Item = R>) -> Option<Vec<Tick>> {
        if !self.request.options.timing.is_timed() {
            let first = self.mark.rows + 1;
            self.mark.rows += records.len() as u64;
            self.mark.latest = self.mark.latest.max(Some(self.mark.rows));
            return (first >= self.frontier).then(|| (first..self.mark.rows + 1).collect());
        }
        let mut ticks = Vec::with_capacity(records.len());
        for record in records {
            let tick = self.converter.time(&self.request, &record, &mut self.mark).ok();
            let tick = tick.filter(|&tick| self.is_in_order(tick))?;
            self.mark.rows += 1;
            self.mark.latest = self.mark.latest.max(Some(tick));
            ticks.push(tick);
        }
        Some(ticks)
    }

    /// What is wrong with the row whose cells are the table's last, if anything.
    #[cold]
    fn examine(&mut self, bytes: usize) -> Flow<Option<Box<Fault>>> {
        if bytes > self.request.options.line_limit {
            self.drop_row();
            return Err(self.too_long());
        }
        let number = self.mark.rows + 1;
        let fault =
            self.verdicts.as_ref().and_then(|verdicts| verdicts.fault(number, &self.request.kinds, &self.harvest.rows));
        Ok(fault.map(Fault::new))
    }

    /// Takes back whatever was read of the current row.
    fn drop_row(&mut self) {
        let rows = self.harvest.rows.len();
        for column in &mut self.harvest.rows.table {
            column.truncate(rows);
        }
        self.converter.retract(&mut self.mark);
    }

    /// The least tick that a later row may have, as far as this input's own rows go.
    #[inline]
    pub(super) fn floor(&self) -> Tick {
        match self.mark.latest {
            None => 0,
            Some(latest) if self.request.options.timing.is_timed() => {
                latest.saturating_sub(self.request.options.lateness)
            }
            Some(latest) => latest + 1,
        }
    }

    #[inline]
    fn is_in_order(&self, tick: Tick) -> bool {
        let near = |latest: Tick| tick.saturating_sub(latest.max(self.frontier)) <= self.request.options.max_jump;
        tick >= self.floor().max(self.frontier) && tick <= self.horizon && self.mark.latest.is_none_or(near)
    }

    /// Counts a row that is out of order, if it is a jump, and says whether enough of those agree.
    #[cold]
    fn ends_outage(&mut self, tick: Tick) -> bool {
        if tick < self.floor().max(self.frontier) || tick > self.horizon {
            return false;
        }
        let next_row = self.mark.rows;
        let agrees = |run: &Jump| run.next_row == next_row && run.tick.abs_diff(tick) <= self.request.options.max_jump;
        let agreeing = self.mark.jump.filter(agrees).map_or(1, |run| run.agreeing.saturating_add(1));
        self.mark.jump = Some(Jump { tick, agreeing, next_row });
        agreeing >= ROWS_THAT_MOVE_TIME
    }

    #[cold]
    fn disorder(&self, tick: Tick) -> Box<Fault> {
        let show = |tick| self.mark.habits.clock.unwrap_or(Clock::Rows).text(tick);
        let time = show(tick);
        let latest = show(self.mark.latest.unwrap_or(0));
        if tick < self.floor() {
            Fault::new(format!("the row is late: its time, {time}, is before {latest}, which came earlier"))
                .advise("--lateness D accepts rows up to D out of order, and --sort accepts any order.")
        } else if tick < self.frontier {
            let frontier = show(self.frontier);
            Fault::new(format!("the row is late: its tick is {time}, and the job has moved on to {frontier}"))
                .advise("A job moves on without an input after --idle-timeout, or resumes from where it was.")
        } else if tick > self.horizon {
            Fault::new(format!("its time, {time}, is ahead of this host's clock by more than --max-ahead"))
                .advise("If all times are, --time-zone may be wrong.")
        } else {
            Fault::new(format!("the time jumps from {latest} to {time}, which is more than --max-jump"))
        }
    }

    #[cold]
    #[expect(clippy::boxed_local, reason = "faults come boxed, to keep the results of the hot path small")]
    pub(super) fn reject(&mut self, fault: Box<Fault>, raw: Raw) -> Flow {
        self.drop_row();
        if raw.bytes.len() > self.request.options.line_limit {
            return Err(self.too_long());
        }
        let column = fault.column.as_ref().map(|name| format!("column {}: ", quoted(name)));
        let reason = column.unwrap_or_default() + &fault.reason;
        let may_skip = self.request.options.on_bad_row == OnBadRow::Skip || self.mode != Mode::Read;
        if !may_skip || (fault.doubt.is_some() && self.mode != Mode::Survey) {
            let skip = fault.doubt.is_none().then_some("--on-bad-row skip counts such rows and carries on.");
            let lines: Vec<_> = [Some(reason.as_str()), fault.advice, skip].into_iter().flatten().collect();
            return Err(Box::new(Obstacle { doubt: fault.doubt, ..*self.obstacle(&lines.join("\n")) }));
        }
        let text = String::from_utf8_lossy(raw.bytes).trim_end_matches(['\r', '\n']).to_owned();
        let line = self.numbering.number(&self.mark);
        self.harvest.rejects.push(Reject { file: self.name.clone(), line, reason, text });
        if let Some(run) = self.mark.jump.as_mut().filter(|run| run.next_row == self.mark.rows) {
            run.next_row += 1;
        }
        self.mark.rows += 1;
        self.advance(raw);
        Ok(())
    }

    /// A failure at the current record.
    pub(super) fn obstacle(&self, reason: &str) -> Box<Obstacle> {
        let number = self.numbering.number(&self.mark);
        let failure = Failure::Invalid(format!("{}, {} {number}: {reason}", self.name, self.numbering.noun()));
        Box::new(Obstacle { failure, doubt: None })
    }

    #[cold]
    pub(super) fn too_long(&self) -> Box<Obstacle> {
        let limit = self.request.options.line_limit;
        self.obstacle(&format!(
            "the row is longer than the limit of {limit} bytes, or opens a quote that never closes\n\
             --max-line-bytes raises the limit."
        ))
    }
}
