//! The hub of a fleet's members, from one cold start to the next.

use std::sync::Arc;

use super::letter::{Letter, Line};
use super::queues::Queues;
use crate::Tick;
use crate::job::{Event, MonitorError, Name};
use crate::protocol::rounds::{Hub, HubPast, Ledger, Protocol};
use crate::snapshot::{Header, Match, Past, StoredHub, StoredLedger};

/// How a protocol's tasks are done over queues of letters.
pub(in crate::protocol) trait Relayed: Protocol {
    /// The commands of a task. It drops the letters that the task lets stand.
    fn commands(task: &Self::Task, queues: &mut Queues) -> Vec<Letter>;

    /// The tick before which the task asks for every letter, in an epoch that ends at `until`.
    fn horizon(task: &Self::Task, until: Tick) -> Tick;

    /// The letters before `reached`. That is after every command, but may be short of the horizon.
    fn reply(hub: &mut Self::Hub, task: &Self::Task, reached: Tick, queues: &mut Queues) -> Self::Reply;
}

/// What a council goes on from.
#[derive(Clone, Copy)]
pub(crate) struct Heritage<'a> {
    pub(crate) past: &'a Past,
    pub(crate) stored: &'a StoredHub,
    /// For each rule, the saved one that it carries on.
    pub(crate) matches: &'a [Option<Match>],
}

pub(crate) enum Step {
    /// It is between two epochs, and can answer no further tick.
    Idle,
    /// An epoch is under way, and needs every letter before this tick.
    Waits(Tick),
    /// Each of these lines must obey, and its later letters be voided, before the epoch goes on.
    Commands(Vec<Letter>),
    /// An epoch has ended with these.
    Answered(Vec<Event>),
}

/// The council is of no more use.
pub(crate) struct Fault {
    pub(crate) error: MonitorError,
    /// Whose message it was reading.
    pub(crate) site: Option<u64>,
}

pub(crate) struct Rehearsal {
    /// The first tick that would have an answer or a command.
    pub(crate) eventful: Option<Tick>,
    /// About the size of the state that was copied to find out.
    pub(crate) bytes: usize,
}

pub(crate) trait Council {
    /// Every tick before this is answered.
    fn now(&self) -> Tick;

    fn is_between_epochs(&self) -> bool;

    fn enrol(&mut self, site: Name) -> Result<(), MonitorError>;

    fn post(&mut self, letter: Letter);

    /// Drops what a line said on the guess that it would get no command.
    fn void(&mut self, line: Line);

    /// Goes on as far as it can, given every letter before `scanned`. It opens no epoch that ends after `limit`.
    fn advance(&mut self, scanned: Tick, limit: Tick) -> Result<Step, Fault>;

    /// Between two epochs: finds out what would happen if no more letters came, in epochs with these ends.
    fn rehearse(&mut self, ends: &[Tick]) -> Rehearsal;

    /// Between two epochs: what a cold start needs, if each site brings the whole of its totals.
    fn save(&mut self) -> (Header, StoredHub);

    /// What it has cost so far.
    fn ledger(&self) -> StoredLedger;
}

/// The council of one protocol.
pub(in crate::protocol) struct Session<P: Relayed> {
    job: Arc<P>,
    hub: P::Hub,
    ledger: Ledger,
    queues: Queues,
    /// That of the epoch which is under way.
    round: Option<Round<P::Task>>,
}

struct Round<Task> {
    task: Task,
    /// The end of its epoch.
    until: Tick,
    /// It gets somewhere once the letters before this tick have come. To wait for all that the task asks for would have
    /// far more sent, which the next command may waste.
    needs: Tick,
}

impl<P: Relayed> Session<P> {
    /// `earliest` is the tick of the fleet's first row, or where its input began.
    pub(in crate::protocol) fn new(
        job: Arc<P>,
        heritage: Option<Heritage>,
        earliest: Option<Tick>,
    ) -> Result<Self, MonitorError> {
        let mut ledger = Ledger::new(job.stamp().rules.len());
        if let Some(Heritage { past, stored, matches }) = heritage {
            ledger = Ledger::restore(&stored.ledger, &past.header, matches, |_| true)?;
        }
        if let Some(tick) = earliest {
            ledger.begin_at(tick);
        }
        let hub_past = heritage.map(|Heritage { past, stored, matches }| HubPast { past, stored, matches, sites: &[] });
        Ok(Self { hub: job.hub(1, hub_past)?, job, ledger, queues: Queues::default(), round: None })
    }

    fn header(&self) -> Header {
        Header {
            tick: self.ledger.now(),
            parts: Some(1),
            history: 0,
            has_rows: self.ledger.stored_origin().is_some(),
            job: self.job.stamp().clone(),
            series: self.hub.series().to_vec(),
            cache_stamp: None,
            origin: self.ledger.stored_origin(),
            retained: self.hub.retained(),
        }
    }

    fn step(&mut self, scanned: Tick, limit: Tick) -> Result<Step, MonitorError> {
        let end = scanned.min(limit);
        if self.round.is_none() && end > self.ledger.now() {
            self.hub.open(&self.ledger, end);
            self.round = Some(Round { task: self.hub.task(&self.ledger, 0), until: end, needs: end });
        }
        while let Some(Round { task, until, needs }) = &mut self.round {
            let horizon = P::horizon(task, *until);
            if scanned < horizon.min(*needs) {
                return Ok(Step::Waits(horizon.min(*needs)));
            }
            let reached = horizon.min(scanned);
            let reply = P::reply(&mut self.hub, task, reached, &mut self.queues);
            self.hub.hear(&mut self.ledger, 0, reply)?;
            if let Some(ended) = self.hub.conclude(&mut self.ledger)? {
                self.round = None;
                self.queues.drop_before(.., ended);
                self.ledger.end_epoch(ended);
                return Ok(Step::Answered(std::mem::take(&mut self.ledger.events)));
            }
            *task = self.hub.task(&self.ledger, 0);
            let commands = P::commands(task, &mut self.queues);
            *needs = commands.iter().map(|command| command.tick).max().unwrap_or(reached).saturating_add(1);
            if !commands.is_empty() {
                return Ok(Step::Commands(commands));
            }
        }
        Ok(Step::Idle)
    }

    /// One that goes on just as this one would, from its saved state.
    fn copy(&self, stored: &StoredHub) -> Result<Self, MonitorError> {
        let stamp = self.job.stamp();
        let header = Header { cache_stamp: Some(stamp.cache_stamp()), ..self.header() };
        let past = Past::new(&header, self.job.settings(), None);
        let heritage = Heritage { past: &past, stored, matches: &Match::each_with_itself(stamp) };
        let copy = Self::new(self.job.clone(), Some(heritage), self.ledger.origin())?;
        Ok(Self { queues: self.queues.clone(), ..copy })
    }

    fn first_eventful(mut self, ends: &[Tick]) -> Result<Option<Tick>, MonitorError> {
        let answered_at = |event: &Event| if let Event::Answer(answer) = event { Some(answer.tick) } else { None };
        for &end in ends {
            let first = match self.step(Tick::MAX, end)? {
                Step::Commands(commands) => commands.iter().map(|command| command.tick).min(),
                Step::Answered(events) => events.iter().find_map(answered_at),
                Step::Idle | Step::Waits(_) => None,
            };
            if first.is_some() {
                return Ok(first);
            }
        }
        Ok(None)
    }
}

impl<P: Relayed> Council for Session<P> {
    fn now(&self) -> Tick {
        self.ledger.now()
    }

    fn is_between_epochs(&self) -> bool {
        self.round.is_none()
    }

    fn enrol(&mut self, site: Name) -> Result<(), MonitorError> {
        self.ledger.enrol(0, site, self.job.settings())
    }

    fn post(&mut self, letter: Letter) {
        self.queues.post(letter);
    }

    fn void(&mut self, line: Line) {
        self.queues.void(line);
    }

    fn advance(&mut self, scanned: Tick, limit: Tick) -> Result<Step, Fault> {
        self.step(scanned, limit).map_err(|error| Fault { error, site: self.ledger.speaker })
    }

    fn rehearse(&mut self, ends: &[Tick]) -> Rehearsal {
        debug_assert!(self.is_between_epochs());
        let mut stored = self.hub.save();
        let outcome = self.copy(&stored).and_then(|copy| copy.first_eventful(ends));
        // A fault is for the real run to find, and soon.
        let eventful = outcome.unwrap_or(ends.first().map(|end| end.saturating_sub(1)));
        Rehearsal { eventful, bytes: stored.caches().flatten().map(|cache| cache.len()).sum() }
    }

    fn save(&mut self) -> (Header, StoredHub) {
        debug_assert!(self.is_between_epochs());
        let mut stored = self.hub.save();
        for cache in stored.caches() {
            *cache = None;
        }
        for key in &mut stored.keys {
            key.base.clear();
        }
        (self.header(), stored)
    }

    fn ledger(&self) -> StoredLedger {
        self.ledger.store()
    }
}
