//! All inputs as one sequence of chunks in tick order.

mod reopening;
mod showing;
mod waiting;

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use geomon::{Table, Tick};

use super::clock::Clock;
use super::lineup::{InputSite, Lineup};
use super::names::printable;
use super::order::idle::IdleClock;
use super::order::merge::{Limit, Merge, UNLIMITED};
use super::order::rows::Rows;
use super::order::sort::Sorter;
use super::request::Request;
use super::roster::{Input, Roster};
use super::source::{Polled, Status};
use super::stopper::Stopper;
use super::tally::{Passed, Summary, Tally};
use crate::checkpoint::stored;
use crate::failure::Failure;
use crate::output::{Reminder, warn};
use crate::sync::lock;

/// A chunk with fewer rows is topped up, if that needs no waiting.
const ENOUGH_ROWS: usize = 2048;

pub(crate) struct Chunk {
    /// Never decreasing, across chunks too. Ties go in the order of the inputs, then of their lines.
    pub ticks: Vec<Tick>,
    /// Each row's input, by its place on the command line.
    pub inputs: Vec<u32>,
    /// The requested columns.
    pub table: Table,
    /// How many rows came before these, since the job's first start.
    pub rows_before: u64,
    /// The ticks that were passed without waiting for a silent input, or by the wall clock.
    pub assumed: Option<Range<Tick>>,
}

/// Each input's path and the tick of its first row, unless one is a pipe.
#[derive(Clone, Default)]
pub(crate) struct Origins(pub(super) Option<Vec<(PathBuf, Option<Tick>)>>);

/// Called before each wait, with the name of the input that holds back the rows of others, if one does.
type Onlooker = Arc<dyn Fn(&Reader, Option<&str>) + Send + Sync>;

pub(crate) struct Reader {
    request: Arc<Request>,
    roster: Roster,
    process: usize,
    inputs: Vec<Input>,
    sites: Arc<[InputSite]>,
    /// Inputs that the job once had.
    removed: Vec<stored::Input>,
    tally: Tally,
    merge: Merge,
    sorter: Option<Sorter>,
    idle_clock: IdleClock,
    frontier: Tick,
    clock: Option<Clock>,
    has_warned: bool,
    /// When it last delivered a row, or else when it started.
    heard: Instant,
    /// Of patterns and topics that have no open input.
    unmatched: Reminder,
    stopper: Stopper,
    onlooker: Option<Onlooker>,
}

/// Rows ready to go out, and the frontier after them.
struct Advance {
    rows: Rows,
    frontier: Tick,
    /// The first of the ticks that were assumed, if any were.
    assumed_from: Option<Tick>,
}

/// What the merge does next.
enum Step {
    /// Looks again, since some input has moved.
    Again,
    Deliver,
    /// Delivers no rows, and these ticks by the wall clock.
    PassTime(Range<Tick>),
    /// Goes on without an input.
    Skip(usize, Absence),
    /// Sleeps until an input has more, or for this long at most.
    Wait(Option<Duration>),
    End,
}

/// Why an open input holds nothing back for now.
#[derive(Clone, Copy)]
enum Absence {
    /// It has been silent for longer than `--idle-timeout`, since this time.
    Idle(Instant),
    /// It is read to its end, and later rows go to another file.
    Finished,
}

/// For each input. It is empty while none is absent.
type Absences = Vec<Option<Absence>>;

fn idle_since(absences: &Absences) -> Option<Instant> {
    let since = |absence: &Absence| if let Absence::Idle(since) = absence { Some(*since) } else { None };
    absences.iter().flatten().filter_map(since).max()
}

impl Reader {
    /// Starts the inputs, without waiting for live ones.
    pub(crate) fn start(lineup: Lineup) -> Result<Self, Failure> {
        let mut reader = Self::assemble(lineup)?;
        reader.start_inputs()?;
        Ok(reader)
    }

    fn assemble(lineup: Lineup) -> Result<Self, Failure> {
        let Lineup { request, roster, inputs, sites, saved, process } = lineup;
        let options = &request.options;
        Ok(Self {
            inputs,
            sites: sites.into(),
            tally: Tally::open(&request, &saved.tally)?,
            removed: saved.inputs,
            merge: Merge::default(),
            sorter: options.sort.then(|| Sorter::new(request.clone())),
            idle_clock: IdleClock::default(),
            frontier: saved.frontier,
            clock: if options.timing.is_timed() { saved.clock.map(Clock::from) } else { Some(Clock::Rows) },
            has_warned: false,
            heard: Instant::now(),
            unmatched: Reminder::default(),
            stopper: roster.shared.stopper.clone(),
            onlooker: None,
            roster,
            process,
            request,
        })
    }

    fn start_inputs(&mut self) -> Result<(), Failure> {
        for input in &mut self.inputs {
            input.source.start(&mut self.tally)?;
        }
        self.check_names()
    }

    /// Refuses a name that no row of any file has, before any answer rests on it.
    fn check_names(&mut self) -> Result<(), Failure> {
        let mut fields = BTreeSet::new();
        for input in &mut self.inputs {
            if self.tally.seen.contains(&false) && !input.source.status().is_live {
                fields.extend(input.source.seek_names(&mut self.tally)?);
            }
        }
        match self.unseen_name(&fields) {
            Some(message) if !self.is_live() => Err(Failure::Invalid(message)),
            _ => Ok(()),
        }
    }

    fn unseen_name(&self, more_fields: &BTreeSet<String>) -> Option<String> {
        let name = &self.request.names[self.tally.seen.iter().position(|seen| !seen)?];
        let known = self.inputs.iter().filter_map(|input| input.source.fields_seen()).flatten();
        let fields: BTreeSet<_> = known.chain(more_fields).collect();
        let place = if let [only] = &self.inputs[..] { &only.name } else { "in all the inputs" };
        (!fields.is_empty()).then(|| format!("{place}: {}", self.request.options.unknown_column(name, fields)))
    }

    /// Blocks until there are rows or the frontier has moved. `None` at the end of all inputs, or after a stop.
    pub(crate) fn next(&mut self) -> Result<Option<Chunk>, Failure> {
        let advance = if self.sorter.is_some() { self.next_sorted() } else { self.next_merged() };
        match advance {
            Ok(Some(advance)) => {
                self.warn_of_unseen_name();
                Ok(Some(self.deliver(advance)))
            }
            _ if self.stopper.is_stopped() => Ok(None),
            Ok(None) => self.unseen_name(&BTreeSet::new()).map_or(Ok(None), |message| Err(Failure::Invalid(message))),
            Err(failure) => Err(failure),
        }
    }

    /// A live input may never end, and a rare field may yet come, so this cannot be an error.
    fn warn_of_unseen_name(&mut self) {
        if !self.has_warned
            && let Some(message) = self.unseen_name(&BTreeSet::new())
        {
            self.has_warned = true;
            warn(&format!("{message}\nIt is NULL until a row has it."));
        }
    }

    fn next_merged(&mut self) -> Result<Option<Advance>, Failure> {
        let mut rows = Rows::with_capacity(&self.request.kinds, 0);
        let mut absences = Absences::new();
        while !self.stopper.is_stopped() {
            self.keep_house()?;
            let limit = self.slowest(&absences);
            let is_idle = |input: usize| matches!(absences.get(input), Some(Some(Absence::Idle(_))));
            let unassuming =
                || self.slowest_of(|input| is_idle(input) || absences.get(input).is_none_or(Option::is_none));
            let skips_idle = idle_since(&absences).is_some() && limit != unassuming();
            self.merge.take(limit.unwrap_or(UNLIMITED), &mut rows);
            let frontier = self.frontier_after(&rows, limit);
            let has_news = !rows.is_empty() || frontier > self.frontier;
            let step = match limit {
                _ if rows.len() >= ENOUGH_ROWS || (skips_idle && has_news) => Step::Deliver,
                Some((_, slowest)) => self.read_more(slowest, frontier, has_news, &mut absences)?,
                None if skips_idle => self.follow_wall_clock(idle_since(&absences)),
                None if !rows.is_empty() => Step::Deliver,
                None if !absences.is_empty() => self.wait_for_newest(),
                None if self.roster.awaits_more() => self.wait_for_inputs(),
                None => Step::End,
            };
            match step {
                Step::Again => {}
                Step::Deliver => {
                    return Ok(Some(Advance { rows, frontier, assumed_from: skips_idle.then_some(self.frontier) }));
                }
                Step::PassTime(ticks) => {
                    return Ok(Some(Advance { rows, frontier: ticks.end, assumed_from: Some(ticks.start) }));
                }
                Step::Skip(input, absence) => {
                    absences.resize(self.inputs.len(), None);
                    absences[input] = Some(absence);
                }
                Step::Wait(_) if self.stopper.was_nudged() => {
                    return Ok(Some(Advance { rows, frontier, assumed_from: None }));
                }
                Step::Wait(at_most) => {
                    self.show_wait(limit.map(|(_, slowest)| slowest), &mut absences);
                    let pause = lock(&self.roster.shared.watch).pause();
                    self.stopper
                        .bell
                        .wait([at_most, self.roster.until_search(), Some(pause)].into_iter().flatten().min());
                    absences.clear();
                }
                Step::End => break,
            }
        }
        Ok(None)
    }

    /// Takes up the inputs that have appeared, and reopens `--rejects` if that was asked.
    fn keep_house(&mut self) -> Result<(), Failure> {
        if self.stopper.must_reopen() {
            self.tally = Tally::open(&self.request, &self.tally.stored(&self.request))?;
        }
        for mut input in self.roster.search(&self.inputs)? {
            input.source.start(&mut self.tally)?;
            let site = InputSite::beside(&self.sites, &input.name, self.process);
            self.sites = self.sites.iter().cloned().chain([site]).collect();
            self.inputs.push(input);
        }
        Ok(())
    }

    /// Reads from the input that holds the others back. `has_news` says that there is something to deliver already.
    fn read_more(
        &mut self,
        input: usize,
        frontier: Tick,
        has_news: bool,
        absences: &mut Absences,
    ) -> Result<Step, Failure> {
        match self.poll(input, frontier) {
            Ok(Polled::Rows(rows)) => {
                let first_tick = &mut self.inputs[input].first_tick;
                if first_tick.is_none() && !rows.is_empty() {
                    *first_tick = rows.ticks.first().copied();
                    // It may turn out to run beside an input that it was taken to succeed.
                    absences.clear();
                }
                self.merge.push(input, rows);
                Ok(Step::Again)
            }
            Ok(Polled::Ended) => Ok(Step::Again),
            // A failure stays with its source, to be raised once the rows before it are out.
            Ok(Polled::Waiting) | Err(_) if has_news => Ok(Step::Deliver),
            Ok(Polled::Waiting) => Ok(self.wait_for(input, absences)),
            Err(failure) => Err(failure),
        }
    }

    /// An input's next rows, less those from before it joined the job.
    fn poll(&mut self, index: usize, frontier: Tick) -> Result<Polled, Failure> {
        let input = &mut self.inputs[index];
        let is_catching_up = frontier <= input.counts_from;
        let late_before = if is_catching_up { 0 } else { frontier };
        let mut polled = input.source.poll(late_before, &mut self.tally);
        if input.reconsider(&self.roster.shared, &mut self.tally)? {
            polled = input.source.poll(late_before, &mut self.tally);
        }
        let mut polled = polled?;
        let Input { counts_from, has_ended, .. } = input;
        *has_ended = matches!(polled, Polled::Ended);
        if let Polled::Rows(rows) = &mut polled {
            if *counts_from > 0 && rows.ticks.iter().any(|tick| tick < counts_from) {
                let all = rows.len();
                *rows = rows.filter(&self.request.kinds, |(tick, _)| tick >= *counts_from);
                self.tally.pass(Passed::Early, (all - rows.len()) as u64);
            }
            rows.inputs = vec![index as u32; rows.len()];
        }
        Ok(polled)
    }

    /// The open input that holds the others back, absent ones aside.
    fn slowest(&self, absences: &Absences) -> Option<Limit> {
        self.slowest_of(|input| absences.get(input).is_none_or(Option::is_none))
    }

    fn slowest_of(&self, counts: impl Fn(usize) -> bool) -> Option<Limit> {
        let open = self.inputs.iter().enumerate().filter(|(index, input)| !input.has_ended && counts(*index));
        open.map(|(index, input)| (input.source.floor().max(self.frontier), index)).min()
    }

    /// Once all inputs have ended, time stops at the last row's.
    fn frontier_after(&self, rows: &Rows, limit: Option<Limit>) -> Tick {
        let last = || rows.ticks.last().map(|last| last + u64::from(!self.request.options.timing.is_timed()));
        let next = limit.map(|limit| limit.0).into_iter().chain(self.merge.next_tick()).min();
        next.or_else(last).unwrap_or(0).max(self.frontier)
    }

    fn next_sorted(&mut self) -> Result<Option<Advance>, Failure> {
        self.keep_house()?;
        while let Some(input) = self.inputs.iter().position(|input| !input.has_ended) {
            if self.stopper.is_stopped() {
                return Ok(None);
            }
            match (self.poll(input, self.frontier)?, &mut self.sorter) {
                (Polled::Rows(rows), Some(sorter)) => sorter.push(&rows).map_err(no_room_to_sort)?,
                (Polled::Waiting, _) => self.stopper.bell.wait(None),
                _ => {}
            }
        }
        let Some(sorter) = self.sorter.as_mut().filter(|_| !self.stopper.is_stopped()) else { return Ok(None) };
        let rows = sorter.next().map_err(no_room_to_sort)?;
        Ok(rows.ticks.last().copied().map(|frontier| Advance { rows, frontier, assumed_from: None }))
    }

    fn deliver(&mut self, Advance { rows, frontier, assumed_from }: Advance) -> Chunk {
        debug_assert!(frontier >= self.frontier && rows.ticks.iter().all(|&tick| tick >= self.frontier));
        let rows_before = self.tally.rows;
        let assumed = assumed_from.map(|from| from..frontier);
        self.frontier = frontier;
        self.tally.deliver(&rows);
        if !rows.is_empty() {
            self.heard = Instant::now();
        }
        let last_rows = rows.last_of_each(self.inputs.len());
        for (input, last_row) in self.inputs.iter_mut().zip(last_rows) {
            input.source.note_delivered(last_row, frontier);
        }
        if self.clock.is_none() {
            let first = rows.inputs.first().map(|&input| self.inputs[input as usize].source.status());
            let shown = first.into_iter().chain(self.statuses()).find_map(|status| status.clock);
            self.clock = shown;
        }
        Chunk { ticks: rows.ticks, inputs: rows.inputs, table: rows.table, rows_before, assumed }
    }

    /// Resuming from this yields exactly the rows after the last chunk.
    pub(crate) fn position(&self) -> stored::Reading {
        let entry = |(input, site): (&Input, &InputSite)| stored::Input {
            name: Some(input.name.clone()),
            site: Some(site.id),
            position: input.source.position(),
            counts_from: input.counts_from,
            is_removed: false,
            found_at: input.finder.map(|_| input.path.as_os_str().as_bytes().to_vec().into()),
            first_tick: input.first_tick,
        };
        let present = self.inputs.iter().zip(self.sites.iter()).map(entry);
        stored::Reading {
            inputs: present.chain(self.removed.iter().cloned()).collect(),
            frontier: self.frontier,
            clock: self.clock.map(Into::into),
            tally: self.tally.stored(&self.request),
        }
    }

    /// No later row has a tick below this.
    pub(crate) fn frontier(&self) -> Tick {
        self.frontier
    }

    /// Known from the first row on.
    pub(crate) fn clock(&self) -> Option<Clock> {
        self.clock
    }

    pub(crate) fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// One for each input.
    pub(super) fn sites(&self) -> &Arc<[InputSite]> {
        &self.sites
    }

    pub(crate) fn origins(&self) -> Origins {
        let origin = |input: &Input| input.source.can_reread().then(|| (input.path.clone(), input.first_tick));
        Origins(self.inputs.iter().map(origin).collect())
    }

    /// Whether any input is a pipe or is followed.
    pub(crate) fn is_live(&self) -> bool {
        self.roster.awaits_more() || self.statuses().any(|status| status.is_live)
    }

    /// Out of [`Self::total_bytes`].
    pub(crate) fn bytes_read(&self) -> u64 {
        self.statuses().map(|status| status.bytes_read).sum()
    }

    /// The size of the inputs as stored, unless one is live.
    pub(crate) fn total_bytes(&self) -> Option<u64> {
        self.statuses().map(|status| status.total_bytes).sum::<Option<u64>>().filter(|_| !self.is_live())
    }

    fn statuses(&self) -> impl Iterator<Item = Status> {
        self.inputs.iter().map(|input| input.source.status())
    }

    pub(crate) fn summary(&self) -> Summary {
        let mut summary = self.tally.summary(&self.request);
        for input in &self.inputs {
            summary.notes.extend(input.source.remark().map(|remark| format!("{} {remark}", input.name)));
        }
        summary
    }
}

impl Drop for Reader {
    /// Lets the threads that read pipes end.
    fn drop(&mut self) {
        self.stopper.stop();
    }
}

fn no_room_to_sort(error: io::Error) -> Failure {
    let folder = printable(&std::env::temp_dir().to_string_lossy());
    Failure::Io(format!("--sort cannot use a file in {folder}: {error}\nTMPDIR names another folder."))
}
