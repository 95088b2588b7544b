//! Worker 0's end of the rounds: from the input's frontier and the followers' notices, it decides when the hub opens an
//! epoch, and when the job saves and finishes.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::greeting::{self, Begun};
use super::ledger::Ledger;
use super::message::{Hello, Mailbox, Notice, Order};
use super::roles::{Hub, Protocol};
use crate::Tick;
use crate::job::{Event, MonitorError, Saving};
use crate::snapshot::{Header, Resumption, StoredHub, encode};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    /// Until every worker has said hello.
    Greeting,
    Running,
    /// The input has ended or the job is halting. The ticks that are surely complete are answered, and then saved.
    /// That leaves out the last row's, in case more rows of that tick come after a restart.
    Closing,
    /// What remains is answered.
    Last,
    Finishing,
    Finished,
}

pub(crate) struct Driver<P: Protocol> {
    job: Arc<P>,
    workers: usize,
    phase: Phase,
    /// Until the greeting ends: what worker 0 resumes from, and each worker's hello so far.
    resumption: Option<Arc<Resumption>>,
    hellos: Vec<(usize, Hello)>,
    /// From when the greeting ends.
    hub: Option<P::Hub>,
    ledger: Ledger,
    /// How many workers have yet to check in, if a round is under way.
    awaited: Option<usize>,
    saving: Saving,
    saves: Saves,
    is_halting: bool,
    /// The first error, until it is emitted.
    failure: Option<MonitorError>,
    /// Each with its worker.
    orders: Vec<(usize, Order<P::Task>)>,
}

/// What decides when the next snapshot is due.
#[derive(Default)]
struct Saves {
    is_requested: bool,
    /// The tick of this run's last snapshot, and the rows before it.
    tick: Option<Tick>,
    rows: u64,
}

impl<P: Protocol> Driver<P> {
    pub(crate) fn new(job: Arc<P>, resumption: Option<Arc<Resumption>>, workers: usize, saving: Saving) -> Self {
        Self {
            job,
            workers,
            phase: Phase::Greeting,
            resumption,
            hellos: Vec::new(),
            hub: None,
            ledger: Ledger::default(),
            awaited: None,
            saving,
            saves: Saves { is_requested: saving.at_start, ..Saves::default() },
            is_halting: false,
            failure: None,
            orders: Vec::new(),
        }
    }

    /// The first tick that may yet be answered, until it has finished.
    pub(crate) fn unanswered(&self) -> Option<Tick> {
        (self.phase != Phase::Finished).then(|| self.ledger.now())
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Has the job save between two epochs, as soon as it has answered anything since it last did.
    pub(crate) fn request_save(&mut self) {
        self.saves.is_requested = true;
    }

    pub(crate) fn hear(&mut self, worker: usize, notice: Notice<P::Reply>) {
        if self.failure.is_none() && self.phase != Phase::Finished {
            self.failure = self.take_in(worker, notice).err();
        }
    }

    fn take_in(&mut self, worker: usize, notice: Notice<P::Reply>) -> Result<(), MonitorError> {
        match notice {
            Notice::Hello(hello) => {
                greeting::check_job(&*self.job, &hello)?;
                self.hellos.push((worker, hello));
            }
            Notice::CheckIn(news, reply) => {
                let (hub, awaited) = self.hub.as_mut().zip(self.awaited.as_mut()).ok_or(MonitorError::Damaged)?;
                *awaited = awaited.saturating_sub(1);
                self.ledger.hear(worker, news, self.job.settings())?;
                hub.hear(&mut self.ledger, worker, reply)?;
            }
            Notice::Failed(error) => return Err(error),
            Notice::Halt => self.is_halting = true,
        }
        Ok(())
    }

    /// The orders to send now, each with its worker. `frontier` is the least tick that any worker may yet get a row for.
    pub(crate) fn poll(&mut self, frontier: Option<Tick>, mailbox: &mut Mailbox) -> Vec<(usize, Order<P::Task>)> {
        let outcome = self.failure.take().map_or_else(|| self.advance(frontier, mailbox), Err);
        if let Err(error) = outcome {
            self.ledger.events.push(Event::Failed(error));
            self.emit(mailbox);
            self.finish();
        }
        std::mem::take(&mut self.orders)
    }

    /// Goes on until it has to wait for the workers or for the input.
    fn advance(&mut self, frontier: Option<Tick>, mailbox: &mut Mailbox) -> Result<(), MonitorError> {
        if self.phase == Phase::Greeting && self.hellos.len() == self.workers {
            self.begin()?;
        }
        if self.awaited == Some(0) {
            self.conclude(mailbox)?;
        }
        while self.awaited.is_none() && self.step(frontier, mailbox) {}
        Ok(())
    }

    fn begin(&mut self) -> Result<(), MonitorError> {
        self.hellos.sort_by_key(|&(worker, _)| worker);
        let hellos: Vec<Hello> = self.hellos.drain(..).map(|(_, hello)| hello).collect();
        let Begun { hub, ledger, starts } = greeting::begin(&self.job, self.resumption.take().as_deref(), &hellos)?;
        self.saves.rows = ledger.cost().rows;
        self.hub = Some(hub);
        self.ledger = ledger;
        self.phase = Phase::Running;
        self.orders.extend(starts.into_iter().map(Order::Start).enumerate());
        // An empty epoch has every worker confirm its start, and its sites, before anything is saved.
        if self.saving.at_start {
            self.open(self.ledger.now());
        }
        Ok(())
    }

    fn conclude(&mut self, mailbox: &mut Mailbox) -> Result<(), MonitorError> {
        self.awaited = None;
        let Some(hub) = &mut self.hub else { return Ok(()) };
        match hub.conclude(&mut self.ledger)? {
            Some(until) => {
                self.ledger.end_epoch(until);
                self.emit(mailbox);
            }
            None => self.start_round(),
        }
        Ok(())
    }

    /// Takes the next step between two epochs. Returns whether there was one to take.
    fn step(&mut self, frontier: Option<Tick>, mailbox: &mut Mailbox) -> bool {
        let now = self.ledger.now();
        match self.phase {
            Phase::Greeting | Phase::Finished => return false,
            Phase::Running if self.is_save_due() => _ = self.save(mailbox),
            Phase::Running => {
                match frontier {
                    Some(frontier) if frontier > now => self.open(frontier),
                    Some(_) if !self.is_halting => return false,
                    _ => {
                        // An empty epoch learns the last row's tick, and reports the cost so far.
                        self.phase = Phase::Closing;
                        self.open(now);
                    }
                }
            }
            Phase::Closing => self.close(frontier, mailbox),
            Phase::Last => {
                self.phase = Phase::Finishing;
                if self.hub.as_mut().is_some_and(|hub| hub.open_last(&self.ledger, self.is_halting)) {
                    self.start_round();
                }
            }
            Phase::Finishing => self.finish(),
        }
        true
    }

    fn close(&mut self, frontier: Option<Tick>, mailbox: &mut Mailbox) {
        let last_row = self.ledger.latest().filter(|_| !self.is_halting);
        match frontier.or(last_row).filter(|&complete| complete > self.ledger.now()) {
            Some(_) if self.is_save_due() => _ = self.save(mailbox),
            Some(complete) => self.open(complete),
            None => {
                if !self.saving.is_on() || self.save(mailbox) {
                    self.phase = Phase::Last;
                }
            }
        }
    }

    fn open(&mut self, until: Tick) {
        if let Some(hub) = &mut self.hub {
            hub.open(&self.ledger, until);
            self.start_round();
        }
    }

    fn start_round(&mut self) {
        let Some(hub) = &self.hub else { return };
        let involved = (0..self.workers).filter(|&worker| hub.involves(worker));
        self.awaited = Some(involved.clone().count());
        for worker in involved {
            self.orders.push((worker, Order::Work(hub.task(&self.ledger, worker))));
        }
    }

    fn emit(&mut self, mailbox: &mut Mailbox) {
        mailbox.events.push_back(std::mem::take(&mut self.ledger.events));
        self.orders.push((0, Order::Emit));
    }

    fn is_save_due(&self) -> bool {
        let new_rows = self.ledger.cost().rows - self.saves.rows;
        let has_enough_rows = self.saving.every_rows.is_some_and(|every| new_rows >= every.max(1));
        let has_answered = self.saves.tick != Some(self.ledger.now());
        has_enough_rows || (self.saves.is_requested && has_answered)
    }

    /// Returns false if a round has to come first, after which it is to be called again.
    fn save(&mut self, mailbox: &mut Mailbox) -> bool {
        let hub = self.hub.as_mut().expect("nothing is saved before the greeting has ended");
        if hub.gather(&self.ledger) {
            self.start_round();
            return false;
        }
        let cost = self.ledger.cost();
        let header = Header {
            tick: self.ledger.now(),
            parts: Some(self.workers),
            history: xxh3_64(&encode(&[cost.rows, cost.messages, cost.payload_bytes])),
            has_rows: cost.rows > 0,
            job: self.job.stamp().clone(),
            series: hub.series().to_vec(),
            cache_stamp: Some(self.job.stamp().cache_stamp()),
            origin: self.ledger.stored_origin(),
            retained: hub.retained(),
        };
        mailbox.hubs.push_back(StoredHub { ledger: self.ledger.store(), ..hub.save() });
        self.saves = Saves { is_requested: false, tick: Some(header.tick), rows: cost.rows };
        let header = encode(&header);
        self.orders.extend((0..self.workers).map(|worker| (worker, Order::Save(header.clone().into()))));
        true
    }

    fn finish(&mut self) {
        self.phase = Phase::Finished;
        self.awaited = None;
        self.orders.extend((0..self.workers).map(|worker| (worker, Order::Finish)));
    }
}
