//! All inputs as one sequence of chunks in tick order.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use geomon::{Kind, Table, Tick};

use super::args::InputArgs;
use super::bytes::follow::Watch;
use super::bytes::live::Stopper;
use super::bytes::origin::{Origin, unreadable};
use super::clock::Clock;
use super::ledger::{Ledger, Summary};
use super::names::{printable, unknown};
use super::order::idle::IdleClock;
use super::order::merge::{Limit, Merge, UNLIMITED};
use super::order::rows::Rows;
use super::order::sort::Sorter;
use super::plan::Plan;
use super::position::{Position, RowKey};
use super::source::{Polled, Source};
use crate::failure::Failure;

/// A chunk with fewer rows is topped up, if that needs no waiting.
const ENOUGH_ROWS: usize = 2048;

pub(crate) struct Chunk {
    /// Never decreasing, across chunks too. Ties go in the order of the inputs, then of their lines.
    pub ticks: Vec<Tick>,
    /// Each row's input, by its place on the command line.
    pub inputs: Vec<u32>,
    /// The requested columns.
    pub table: Table,
    /// No later row has a tick below this.
    pub frontier: Tick,
    /// Known from the first row on.
    pub clock: Option<Clock>,
    /// This chunk did not wait for a silent input, or its frontier follows the wall clock.
    pub idle: bool,
    pub position: Position,
    /// Out of [`Reader::total_bytes`].
    pub bytes_read: u64,
    /// The latest tick read from each input.
    pub latest: Vec<Option<Tick>>,
}

pub(crate) struct Reader {
    plan: Arc<Plan>,
    sources: Vec<Source>,
    total_bytes: Option<u64>,
    ledger: Ledger,
    merge: Merge,
    sorter: Option<Sorter>,
    idle_clock: IdleClock,
    delivered: Option<RowKey>,
    frontier: Tick,
    clock: Option<Clock>,
    has_warned: bool,
    stopper: Stopper,
    /// Wakes the threads that follow files, for as long as it lives.
    watch: Watch,
}

/// Rows ready to go out, and the frontier after them.
struct Advance {
    rows: Rows,
    frontier: Tick,
    idle: bool,
}

impl Reader {
    /// Opens the inputs without waiting for live ones. A name may be requested twice, with different kinds.
    pub(crate) fn open(
        args: &InputArgs,
        columns: &[(String, Kind)],
        resume: Option<Position>,
    ) -> Result<Self, Failure> {
        Self::of_files(Plan::new(args, columns)?, resume)
    }

    pub(super) fn of_files(plan: Plan, resume: Option<Position>) -> Result<Self, Failure> {
        if plan.args.files.is_empty() {
            return Err(Failure::Invalid("there is no input: name a file, or - for standard input".into()));
        }
        let (mut inputs, mut total_bytes) = (Vec::new(), Some(0).filter(|_| !plan.args.follow));
        for path in &plan.args.files {
            let name =
                if path.as_os_str() == "-" { "standard input".into() } else { printable(&path.to_string_lossy()) };
            let (origin, size) = Origin::of(path).map_err(|error| unreadable(&name, &error))?;
            total_bytes = total_bytes.zip(size).map(|(total, size)| total + size);
            inputs.push((name, origin));
        }
        Self::new(plan, inputs, total_bytes, resume)
    }

    /// Reads `bytes` in place of the files that `args` names.
    pub(crate) fn embedded(
        name: &str,
        bytes: &'static [u8],
        args: &InputArgs,
        columns: &[(String, Kind)],
    ) -> Result<Self, Failure> {
        Self::new(
            Plan::new(args, columns)?,
            vec![(name.into(), Origin::Embedded(bytes))],
            Some(bytes.len() as u64),
            None,
        )
    }

    fn new(
        plan: Plan,
        inputs: Vec<(String, Origin)>,
        total_bytes: Option<u64>,
        resume: Option<Position>,
    ) -> Result<Self, Failure> {
        if let Some(saved) = resume.as_ref().map(|position| position.inputs.len()).filter(|&n| n != inputs.len()) {
            return Err(Failure::Invalid(format!("the checkpoint was made from {saved} inputs, not {}", inputs.len())));
        }
        let (plan, stopper, position) = (Arc::new(plan), Stopper::default(), resume.unwrap_or_default());
        let source = |(index, (name, origin))| Source::new(index, name, origin, &plan, &stopper);
        let mut sources: Vec<_> = inputs.into_iter().enumerate().map(source).collect();
        for (source, bookmark) in sources.iter_mut().zip(&position.inputs) {
            source.resume(bookmark, (position.delivered, position.frontier))?;
        }
        let mut reader = Self {
            sources,
            total_bytes,
            ledger: Ledger::open(&plan, position.tally)?,
            merge: Merge::default(),
            sorter: plan.args.sort.then(|| Sorter::new(plan.clone())),
            idle_clock: IdleClock::default(),
            delivered: position.delivered,
            frontier: position.frontier,
            clock: if plan.args.is_timed() { position.clock } else { Some(Clock::Rows) },
            has_warned: false,
            stopper,
            watch: Watch::default(),
            plan,
        };
        reader.sources.iter_mut().try_for_each(|source| source.start(&mut reader.watch, &mut reader.ledger))?;
        reader.check_names()?;
        Ok(reader)
    }

    /// Refuses a name that no row of any file has, before any answer rests on it.
    fn check_names(&mut self) -> Result<(), Failure> {
        let mut fields = BTreeSet::new();
        for source in self.sources.iter_mut().filter(|source| !source.is_live()) {
            if self.ledger.tally.seen.contains(&false) {
                fields.extend(source.seek_names(&mut self.ledger)?);
            }
        }
        self.unseen_name(&fields).filter(|_| !self.is_live()).map_or(Ok(()), |message| Err(Failure::Invalid(message)))
    }

    fn unseen_name(&self, more_fields: &BTreeSet<String>) -> Option<String> {
        let name = &self.plan.names[self.ledger.tally.seen.iter().position(|seen| !seen)?];
        let fields: BTreeSet<_> = self.sources.iter().flat_map(Source::fields_seen).chain(more_fields).collect();
        let place = if let [only] = &self.sources[..] { only.name() } else { "in all the inputs" };
        (!fields.is_empty()).then(|| format!("{place}: {}", unknown(name, fields)))
    }

    /// Blocks until there are rows or the frontier has moved. `None` at the end of all inputs, or after a stop.
    pub(crate) fn next(&mut self) -> Result<Option<Chunk>, Failure> {
        let advance = if self.sorter.is_some() { self.next_sorted() } else { self.next_merged() };
        if self.stopper.is_stopped() && advance.is_err() {
            return Ok(None);
        }
        let Some(advance) = advance? else {
            let unseen = self.unseen_name(&BTreeSet::new()).filter(|_| !self.stopper.is_stopped());
            return unseen.map_or(Ok(None), |message| Err(Failure::Invalid(message)));
        };
        // A live input may never end, and a rare field may yet come, so this cannot be an error.
        if !self.has_warned
            && let Some(message) = self.unseen_name(&BTreeSet::new())
        {
            self.has_warned = true;
            _ = writeln!(io::stderr(), "warning: {message}\nIt is NULL until a row has it.");
        }
        Ok(Some(self.deliver(advance)))
    }

    fn next_merged(&mut self) -> Result<Option<Advance>, Failure> {
        let mut rows = Rows::with_capacity(&self.plan.kinds, 0);
        // The inputs found silent for longer than --idle-timeout, and since when they count as idle.
        let mut idle: Vec<Option<Instant>> = Vec::new();
        while !self.stopper.is_stopped() {
            let limit = self.slowest(&idle);
            let skips_idle = limit != self.slowest(&[]);
            self.merge.take(limit.unwrap_or(UNLIMITED), &mut rows);
            let frontier = self.frontier_after(&rows, limit);
            let has_news = !rows.is_empty() || frontier > self.frontier;
            let patience = match limit {
                _ if rows.len() >= ENOUGH_ROWS || (skips_idle && has_news) => None,
                Some((_, lane)) => match self.sources[lane].poll(frontier, &mut self.ledger) {
                    Ok(Polled::Rows(batch)) => {
                        self.merge.push(lane, batch);
                        continue;
                    }
                    Ok(Polled::Ended) => continue,
                    // A failure stays with its source, to be raised once the rows before it are out.
                    Ok(Polled::Waiting) | Err(_) if has_news => None,
                    Err(failure) => return Err(failure),
                    Ok(Polled::Waiting) => match self.idle_from(lane) {
                        Some(from) if from <= Instant::now() => {
                            idle.resize(self.sources.len(), None);
                            idle[lane] = Some(from);
                            continue;
                        }
                        from => Some(from.map(|from| from.saturating_duration_since(Instant::now()))),
                    },
                },
                None if !skips_idle && rows.is_empty() => return Ok(None),
                None if !skips_idle => None,
                None => match self.wall_clock(&idle) {
                    Some((frontier, _)) if frontier > self.frontier => {
                        return Ok(Some(Advance { rows, frontier, idle: true }));
                    }
                    reading => Some(reading.map(|(_, until_next)| until_next)),
                },
            };
            let Some(patience) = patience else { return Ok(Some(Advance { rows, frontier, idle: skips_idle })) };
            self.stopper.bell.wait(patience);
            idle.clear();
        }
        Ok(None)
    }

    /// The open input that holds the others back, idle ones aside.
    fn slowest(&self, idle: &[Option<Instant>]) -> Option<Limit> {
        let counts =
            |(lane, source): &(usize, &Source)| !source.has_ended && idle.get(*lane).is_none_or(Option::is_none);
        let open = self.sources.iter().enumerate().filter(counts);
        open.map(|(lane, source)| (source.floor().max(self.frontier), lane)).min()
    }

    /// Once all inputs have ended, time stops at the last row's.
    fn frontier_after(&self, rows: &Rows, limit: Option<Limit>) -> Tick {
        let last = || rows.ticks.last().map(|last| last + u64::from(!self.plan.args.is_timed()));
        let next = limit.map(|limit| limit.0).into_iter().chain(self.merge.next_tick()).min();
        next.or_else(last).unwrap_or(0).max(self.frontier)
    }

    fn idle_from(&self, lane: usize) -> Option<Instant> {
        self.sources[lane].silent_since()?.checked_add(self.plan.args.idle_timeout?)
    }

    /// The time while every open input is idle, and how long until it moves. Before any row there is none.
    fn wall_clock(&mut self, idle: &[Option<Instant>]) -> Option<(Tick, Duration)> {
        let since = idle.iter().flatten().max().filter(|_| self.delivered.is_some())?;
        Some(self.idle_clock.read(*since, self.frontier, Instant::now()))
    }

    fn next_sorted(&mut self) -> Result<Option<Advance>, Failure> {
        let Some(sorter) = &mut self.sorter else { return Ok(None) };
        let no_room = |error| {
            let folder = printable(&std::env::temp_dir().to_string_lossy());
            Failure::Io(format!("--sort cannot use a file in {folder}: {error}\nTMPDIR names another folder."))
        };
        while !self.stopper.is_stopped() {
            let Some(source) = self.sources.iter_mut().find(|source| !source.has_ended) else {
                let rows = sorter.next().map_err(no_room)?;
                return Ok(rows.ticks.last().copied().map(|frontier| Advance { rows, frontier, idle: false }));
            };
            match source.poll(self.frontier, &mut self.ledger)? {
                Polled::Rows(rows) => sorter.push(&rows).map_err(no_room)?,
                Polled::Waiting => self.stopper.bell.wait(None),
                Polled::Ended => {}
            }
        }
        Ok(None)
    }

    fn deliver(&mut self, Advance { rows, frontier, idle }: Advance) -> Chunk {
        self.ledger.deliver(&rows);
        (self.delivered, self.frontier) = (self.delivered.max(rows.last_key()), frontier);
        let first = rows.inputs.first().map(|&input| &self.sources[input as usize]);
        self.clock = self.clock.or_else(|| first?.read_to().habits.clock);
        let position = Position {
            inputs: self.sources.iter_mut().map(|source| source.bookmark(self.delivered)).collect(),
            delivered: self.delivered,
            frontier,
            clock: self.clock,
            tally: self.ledger.tally.clone(),
        };
        Chunk {
            ticks: rows.ticks,
            inputs: rows.inputs,
            table: rows.table,
            frontier,
            clock: self.clock.or_else(|| self.sources.iter().find_map(|source| source.read_to().habits.clock)),
            idle,
            position,
            bytes_read: self.sources.iter().map(Source::bytes_read).sum(),
            latest: self.sources.iter().map(|source| source.read_to().latest).collect(),
        }
    }

    pub(crate) fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Printable, in the order of the command line.
    pub(crate) fn input_names(&self) -> Vec<String> {
        self.sources.iter().map(|source| source.name().to_owned()).collect()
    }

    /// Whether any input is a pipe or is followed.
    pub(crate) fn is_live(&self) -> bool {
        self.sources.iter().any(Source::is_live)
    }

    /// The size of the inputs as stored, unless one is live.
    pub(crate) fn total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }

    pub(crate) fn summary(&self) -> Summary {
        let mut summary = self.ledger.summary(&self.plan);
        for source in &self.sources {
            summary.notes.extend(source.remark().map(|remark| format!("{} {remark}", source.name())));
        }
        summary
    }
}

impl Drop for Reader {
    /// Lets the threads that follow files end.
    fn drop(&mut self) {
        self.stopper.stop();
    }
}
