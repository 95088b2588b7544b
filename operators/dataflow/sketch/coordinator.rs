//! Decides when a round opens, and when the job saves and finishes, with no I/O or timely.

use std::collections::VecDeque;
use std::sync::Arc;

use super::config::Job;
use super::ledger::Ledger;
use super::round::{CheckIn, Notice, Order, Round, widen};
use crate::{Event, MonitorError, Tick};

/// A round has at most this many ticks due, and fewer if their reports would take more than about this many bytes.
const MOST_DUE: usize = 4096;
const ROUND_BYTES: usize = 4 << 20;

/// The steps that follow a halt or the end of the input.
#[derive(Clone, Copy, PartialEq)]
enum Closing {
    NotYet,
    /// The last tick is left out of the final snapshot, in case more of its rows come after a restart.
    Save,
    Last,
    Finish,
    Finished,
}

pub(super) struct Coordinator {
    job: Arc<Job>,
    workers: usize,
    ledger: Ledger,
    saved_rows: u64,
    /// The round under way, and the replies to it so far.
    round: Option<Round>,
    check_ins: Vec<(usize, CheckIn)>,
    due_at_once: usize,
    halting: bool,
    closing: Closing,
    failure: Option<MonitorError>,
    /// What to send, each to its worker.
    pub(super) orders: Vec<(usize, Order)>,
}

impl Coordinator {
    pub(super) fn new(job: Arc<Job>, workers: usize) -> Self {
        let (round, check_ins, failure, orders) = Default::default();
        let (ledger, closing) = (Ledger::new(job.recipe), Closing::NotYet);
        Self {
            job,
            workers,
            ledger,
            saved_rows: 0,
            round,
            check_ins,
            due_at_once: 1,
            halting: false,
            closing,
            failure,
            orders,
        }
    }

    pub(super) fn restore(&mut self, saved: Option<&[u8]>) {
        let ledger = saved.and_then(|bytes| postcard::from_bytes::<Ledger>(bytes).ok());
        match ledger.filter(|ledger| ledger.recipe == self.job.recipe) {
            Some(ledger) => (self.saved_rows, self.ledger) = (ledger.cost.rows, ledger),
            None => self.failure = Some(MonitorError::Damaged),
        }
    }

    /// The first tick whose rows have not been taken in, until it has finished.
    pub(super) fn unanswered(&self) -> Option<Tick> {
        (self.closing != Closing::Finished).then_some(self.ledger.now)
    }

    pub(super) fn handle(&mut self, worker: usize, notice: Notice) {
        match notice {
            Notice::Arrival(arrival) => {
                widen(&mut self.ledger.extent, arrival.extent);
                self.ledger.assumed.extend(arrival.assumed);
                self.halting |= arrival.halts;
            }
            Notice::CheckIn(check_in) => self.check_ins.push((worker, check_in)),
            Notice::Failed(error) => _ = self.failure.get_or_insert(error),
        }
    }

    /// Does what can be done, given that every arrival of rows before `frontier`, or every one, has been handled.
    /// `said` gets the events for each order to emit some.
    pub(super) fn poll(&mut self, frontier: Option<Tick>, said: &mut VecDeque<Vec<Event>>) {
        let mut events = Vec::new();
        if let Some(round) = self.round.take_if(|_| self.check_ins.len() == self.workers && self.failure.is_none()) {
            self.failure = self.conclude(&round, &mut events).err();
        }
        if let Some(error) = self.failure.take() {
            events.push(Event::Failed(error));
            (self.round, self.closing) = (None, Closing::Finish);
        }
        if !events.is_empty() {
            said.push_back(events);
            self.orders.push((0, Order::Emit));
        }
        while self.round.is_none() && self.step(frontier) {}
    }

    /// Returns whether there was anything to do.
    fn step(&mut self, frontier: Option<Tick>) -> bool {
        let (now, last) = (self.ledger.now, self.ledger.extent.map(|(_, last)| last));
        let saves = self.job.settings.snapshot_every;
        match self.closing {
            Closing::NotYet => {
                if saves.is_some_and(|every| self.ledger.cost.rows - self.saved_rows >= every.max(1)) {
                    self.save();
                }
                let complete = frontier.or(last.filter(|_| !self.halting)).unwrap_or(now);
                if complete > now {
                    self.open_scheduled(complete);
                } else if self.halting || frontier.is_none() {
                    // A round with no rows reports the cost so far, and the sites of a resumed job.
                    self.closing = Closing::Save;
                    self.open(Round { until: now, due: Vec::new() });
                }
                return self.round.is_some();
            }
            Closing::Save => {
                self.save();
                self.closing = Closing::Last;
            }
            Closing::Last => {
                self.closing = Closing::Finish;
                let tick = if self.halting { self.ledger.latest } else { last };
                let until = tick.map_or(now, |tick| now.max(tick + 1));
                match self.job.recipe.step {
                    Some(_) => self.open_scheduled(until),
                    None => {
                        self.open(Round { until, due: Vec::from_iter(tick.filter(|_| tick >= self.job.settings.from)) })
                    }
                }
            }
            Closing::Finish => {
                self.closing = Closing::Finished;
                self.orders.extend((0..self.workers).map(|worker| (worker, Order::Finish)));
            }
            Closing::Finished => return false,
        }
        true
    }

    /// Opens a round towards `until`, before which every row has arrived. It stops short if too many ticks are due.
    fn open_scheduled(&mut self, until: Tick) {
        let start = self.job.settings.from.or(self.ledger.extent.map(|(first, _)| first));
        let Some((start, step)) = start.zip(self.job.recipe.step) else {
            return self.open(Round { until, due: Vec::new() });
        };
        let first = self.ledger.now.saturating_sub(start).div_ceil(step).saturating_mul(step).saturating_add(start);
        let mut ticks =
            std::iter::successors(Some(first), |tick| tick.checked_add(step)).take_while(|&tick| tick < until);
        let due = ticks.by_ref().take(self.due_at_once).collect();
        self.open(Round { until: ticks.next().unwrap_or(until), due });
    }

    fn open(&mut self, round: Round) {
        self.orders.extend((0..self.workers).map(|worker| (worker, Order::Open(round.clone()))));
        self.round = Some(round);
    }

    /// Nothing here depends on which worker a site is on, or on the order in which the workers replied.
    fn conclude(&mut self, round: &Round, events: &mut Vec<Event>) -> Result<(), MonitorError> {
        let (mut reports, mut failures) = (Vec::new(), Vec::new());
        for (worker, check_in) in std::mem::take(&mut self.check_ins) {
            check_in.new_sites.into_iter().try_for_each(|site| self.ledger.enrol(&self.job, site, worker))?;
            self.ledger.cost.rows += check_in.rows;
            self.ledger.latest = self.ledger.latest.max(check_in.latest);
            reports.extend(check_in.reports);
            failures.extend(check_in.failure);
        }
        reports.sort_unstable_by(|a, b| (a.tick, &a.key, a.site).cmp(&(b.tick, &b.key, b.site)));
        let failure = failures.into_iter().min_by_key(|(tick, error)| (*tick, error.to_string()));
        let mut unused = &reports[..];
        for &tick in round.due.iter().filter(|&&tick| failure.as_ref().is_none_or(|(failed, _)| tick < *failed)) {
            let (own, later) = unused.split_at(unused.partition_point(|report| report.tick <= tick));
            self.ledger.answer(&self.job, tick, own, events)?;
            unused = later;
        }
        failure.map_or(Ok(()), |(_, error)| Err(error))?;
        if !round.due.is_empty() {
            let bytes: usize = reports.iter().map(|report| size_of_val(report) + report.summary.len()).sum();
            let fitting = ROUND_BYTES / (bytes / round.due.len()).max(1);
            self.due_at_once = fitting.min(2 * self.due_at_once).clamp(1, MOST_DUE);
        }
        self.ledger.now = round.until;
        self.ledger.assumed.retain(|&(_, until)| until > round.until);
        events.push(Event::Progress { until: round.until, cost: self.ledger.cost });
        Ok(())
    }

    fn save(&mut self) {
        if self.job.settings.snapshot_every.is_some() {
            let mut ledger = postcard::to_stdvec(&self.ledger).ok();
            self.saved_rows = self.ledger.cost.rows;
            self.orders.extend((0..self.workers).map(|worker| (worker, Order::Save(ledger.take()))));
        }
    }
}
