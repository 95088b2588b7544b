//! All that an agent is, and what its owner can do with it.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::backlog::{Backlog, Rows, has_columns_of};
use super::event::{AgentEvent, AgentOutput};
use super::keeper::Keeper;
use super::seat::Seat;
use crate::Tick;
use crate::dataflow::monitor::Monitor;
use crate::fleet::error::FleetError;
use crate::fleet::message::{Counts, DEFAULT_PEER_TIMEOUT, LONGEST_NOTES, Up, VERSION, heartbeat};
use crate::fleet::wire::Wire;
use crate::job::{MonitorError, Resource, Snapshot, check_tick};
use crate::query::Kind;
use crate::snapshot::Header;

/// The wait before dialling again doubles from the first to this part of the hub's timeout, so that a hub which has
/// started again has its members back before it drops them.
const FIRST_BACK_OFF: Duration = Duration::from_millis(50);
const BACK_OFFS_IN_A_TIMEOUT: u32 = 6;
/// The hub's heartbeats are half as frequent as an agent's, so it is given up only after so many of its timeouts.
const TIMEOUTS_FOR_THE_HUB: u32 = 2;

#[derive(Clone)]
pub(super) struct Setup {
    pub(super) name: String,
    pub(super) instance: u64,
    pub(super) secret: Option<String>,
    pub(super) limits: Vec<(Resource, usize)>,
    pub(super) most_held_rows: usize,
}

/// One host's end of a [fleet](crate::fleet), as a state machine.
///
/// Give it rows and what happens on its connection, and then [`poll`](Self::poll) until that gives nothing. Poll again
/// by its [`deadline`](Self::deadline). Each `now` is the time since any fixed moment, and never falls.
pub struct Agent {
    pub(super) setup: Setup,
    pub(super) contact: Contact,
    /// The attempts to dial since it last was a member.
    pub(super) attempts: u32,
    pub(super) peer_timeout: Duration,
    pub(super) job: Option<Job>,
    pub(super) keeper: Keeper,
    /// Every row from the keeper's tick on.
    pub(super) backlog: Backlog,
    pub(super) input: Input,
    pub(super) notes: Option<Vec<u8>>,
    /// What the hub has yet to be told.
    pub(super) counts: Counts,
    /// Once the hub has ended the job: its state before the last rows were counted.
    pub(super) last_snapshot: Option<Snapshot>,
    pub(super) outputs: VecDeque<AgentOutput>,
}

pub(super) enum Contact {
    Waiting {
        until: Duration,
    },
    Dialling,
    Connected(Box<Connection>),
    /// It has failed or finished.
    Over,
}

pub(super) struct Job {
    /// As it was sent.
    pub(super) recipe: Vec<u8>,
    pub(super) notes: Vec<u8>,
    pub(super) monitor: Monitor,
}

#[derive(Default)]
pub(super) struct Input {
    /// Every row before this has been fed. It is the last tick of all once the input has ended.
    pub(super) frontier: Tick,
    /// The least and the greatest tick of the rows that it has been fed.
    pub(super) extent: Option<(Tick, Tick)>,
    /// Those of the last batch.
    pub(super) columns: Option<Arc<[(String, Kind)]>>,
}

/// What lasts only as long as one connection.
pub(super) struct Connection {
    pub(super) wire: Wire,
    pub(super) last_heard: Duration,
    pub(super) last_spoke: Duration,
    /// The hub's number for the job, and how far the agent is with it.
    pub(super) job: u32,
    pub(super) stage: Stage,
    /// The job's terms, until the agent has taken them up.
    pub(super) terms: Option<Header>,
    /// The hub will ask about no earlier tick.
    pub(super) stands: Tick,
    /// An order to join, until the input has reached its tick.
    pub(super) start: Option<Start>,
    pub(super) seat: Option<Seat>,
    /// It is to speak once it has got this far.
    pub(super) asked: Option<Tick>,
    /// It is to speak at once.
    pub(super) asked_for_a_word: bool,
    pub(super) told: Told,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Jobless,
    /// It is not fed the job's columns yet.
    Unprepared,
    Prepared,
    Ready,
    /// It has said goodbye, and waits for the hub to hang up.
    Parting,
}

#[derive(Clone, Copy)]
pub(super) struct Start {
    pub(super) seating: u32,
    pub(super) tick: Tick,
    pub(super) hub_began: Tick,
}

/// What the hub has been told on a connection.
#[derive(Default)]
pub(super) struct Told {
    pub(super) notes: bool,
    pub(super) beginning: bool,
    pub(super) end: bool,
    /// Since the hub last let more ticks stand.
    pub(super) fullness: bool,
    pub(super) counted_at: Duration,
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("name", &self.setup.name).finish_non_exhaustive()
    }
}

/// Rows.
impl Agent {
    pub(super) fn new(setup: Setup, keeper: Keeper) -> Self {
        Self {
            setup,
            contact: Contact::Waiting { until: Duration::ZERO },
            attempts: 0,
            peer_timeout: DEFAULT_PEER_TIMEOUT,
            job: None,
            input: Input { frontier: keeper.tick, ..Input::default() },
            keeper,
            backlog: Backlog::default(),
            notes: None,
            counts: Counts::default(),
            last_snapshot: None,
            outputs: VecDeque::new(),
        }
    }

    /// Takes some rows, in any order. Fails, and takes none, if one is before the tick that it has advanced to or if
    /// the batch does not have the columns that it names.
    ///
    /// It joins only once the last rows have every column of the job. A batch with no rows will do.
    pub fn feed(&mut self, rows: Rows) -> Result<(), MonitorError> {
        rows.batch.check_columns(&rows.columns)?;
        let ticks = rows.batch.ticks();
        if let Some((&first, &last)) = ticks.iter().min().zip(ticks.iter().max()) {
            check_tick(first, self.input.frontier)?;
            check_tick(last, self.input.frontier)?;
            let (earliest, latest) = self.input.extent.unwrap_or((first, last));
            self.input.extent = Some((earliest.min(first), latest.max(last)));
            self.pass_on(&rows);
        }
        self.input.columns = Some(rows.columns.clone());
        self.backlog.push(rows);
        Ok(())
    }

    fn pass_on(&mut self, rows: &Rows) {
        let (Contact::Connected(connection), Some(Job { monitor, .. })) = (&mut self.contact, &self.job) else {
            return;
        };
        if matches!(connection.stage, Stage::Prepared | Stage::Ready) && !has_columns_of(&rows.columns, monitor) {
            // A new connection settles what that leaves of its windows.
            let now = connection.last_heard;
            return self.hang_up("the rows no longer have the job's columns".to_owned(), now);
        }
        if let Some(seat) = &mut connection.seat
            && let Err(error) = rows.fit(monitor, drop).and_then(|batch| seat.outpost.enter(&batch))
        {
            self.end(AgentEvent::Failed(error.into()));
        }
    }

    /// Promises that every row before a tick has been fed. A host with no rows can do that by its own clock.
    pub fn advance_to(&mut self, tick: Tick) {
        self.input.frontier = self.input.frontier.max(tick.min(Tick::MAX - 1));
    }

    /// Promises that every row has been fed. The agent goes on, since its window still counts.
    pub fn end_input(&mut self) {
        self.input.frontier = Tick::MAX;
    }

    /// False while it holds [as many rows as it should](super::AgentBuilder::most_held_rows). It takes more even so.
    pub fn wants_rows(&self) -> bool {
        let is_unprepared = matches!(&self.contact, Contact::Connected(it) if it.stage == Stage::Unprepared);
        // The rows of one tick can only be let go together.
        self.backlog.rows() < self.setup.most_held_rows || self.input.frontier <= self.keeper.tick || is_unprepared
    }

    /// Sets what the hub's owner [is given](crate::fleet::HubEvent::Notes), ahead of all that later rows lead to.
    /// Only the first 1,024 bytes are sent.
    pub fn set_notes(&mut self, mut notes: Vec<u8>) {
        notes.truncate(LONGEST_NOTES);
        self.notes = Some(notes);
        if let Contact::Connected(connection) = &mut self.contact {
            connection.told.notes = false;
        }
    }

    /// Adds rows that the owner could not read to [the hub's count](crate::fleet::HubStatus::rejected_rows).
    pub fn count_rejected(&mut self, rows: u64) {
        self.counts.rejected_rows = self.counts.rejected_rows.saturating_add(rows);
    }

    /// The tick of its snapshot, which never falls.
    pub fn kept_until(&self) -> Tick {
        self.last_snapshot.as_ref().map_or(self.keeper.tick, Snapshot::tick)
    }

    /// Its windows as they were before the snapshot's tick, to [resume](super::AgentBuilder::resume) from. Every later
    /// release opens that. `None` until it has had a job.
    pub fn snapshot(&mut self) -> Option<Snapshot> {
        self.last_snapshot.clone().or_else(|| self.keeper.snapshot())
    }
}

/// The connection.
impl Agent {
    /// Notes that the connection which it asked for is open.
    pub fn connect(&mut self, now: Duration) {
        if !matches!(self.contact, Contact::Dialling) {
            return;
        }
        let mut wire = match Wire::new(self.setup.secret.as_deref(), true) {
            Ok(wire) => wire,
            Err(error) => return self.hang_up(error.to_string(), now),
        };
        wire.say(Up::Hello { version: VERSION, name: self.setup.name.clone(), instance: self.setup.instance });
        self.contact = Contact::Connected(Box::new(Connection {
            wire,
            last_heard: now,
            last_spoke: now,
            job: 0,
            stage: Stage::Jobless,
            terms: None,
            stands: 0,
            start: None,
            seat: None,
            asked: None,
            asked_for_a_word: false,
            told: Told::default(),
        }));
    }

    /// Notes that the connection is lost, or could not be opened.
    pub fn disconnect(&mut self, problem: impl fmt::Display, now: Duration) {
        match &self.contact {
            Contact::Connected(connection) if connection.stage == Stage::Parting => self.end(AgentEvent::Finished),
            Contact::Connected(_) | Contact::Dialling => {
                self.outputs.push_back(AgentOutput::Event(AgentEvent::Disconnected { problem: problem.to_string() }));
                self.contact = Contact::Waiting { until: now + self.back_off() };
            }
            Contact::Waiting { .. } | Contact::Over => {}
        }
    }

    /// From half to all of a wait that doubles, so that a fleet's agents do not all dial at once.
    fn back_off(&mut self) -> Duration {
        let longest = self.peer_timeout / BACK_OFFS_IN_A_TIMEOUT;
        let wait = FIRST_BACK_OFF.saturating_mul(2u32.saturating_pow(self.attempts)).min(longest);
        let chance = xxh3_64_with_seed(&self.attempts.to_le_bytes(), self.setup.instance) as f64 / u64::MAX as f64;
        self.attempts = self.attempts.saturating_add(1);
        wait.mul_f64(chance.midpoint(1.0))
    }

    pub(super) fn hang_up(&mut self, problem: String, now: Duration) {
        self.outputs.push_back(AgentOutput::Close);
        self.disconnect(problem, now);
    }

    pub(super) fn end(&mut self, last: AgentEvent) {
        if !matches!(std::mem::replace(&mut self.contact, Contact::Over), Contact::Over) {
            self.outputs.extend([AgentOutput::Close, AgentOutput::Event(last)]);
        }
    }

    pub(super) fn fail_on(&mut self, outcome: Result<(), FleetError>) {
        if let Err(error) = outcome {
            self.end(AgentEvent::Failed(error));
        }
    }

    /// Hangs up for good. The hub takes it for lost, unless it is back within the timeout.
    pub fn halt(&mut self) {
        self.end(AgentEvent::Finished);
    }

    /// The next thing that its owner has to do.
    pub fn poll(&mut self, now: Duration) -> Option<AgentOutput> {
        match &self.contact {
            _ if !self.outputs.is_empty() => {}
            &Contact::Waiting { until } if until <= now => {
                self.contact = Contact::Dialling;
                self.outputs.push_back(AgentOutput::Dial);
            }
            Contact::Connected(connection) if now >= self.gives_up_at(connection) => {
                self.hang_up("the hub has fallen silent".to_owned(), now);
            }
            _ => {
                let outcome = self.work(now);
                self.fail_on(outcome);
            }
        }
        self.outputs.pop_front()
    }

    fn gives_up_at(&self, connection: &Connection) -> Duration {
        connection.last_heard.saturating_add(self.peer_timeout.saturating_mul(TIMEOUTS_FOR_THE_HUB))
    }

    /// When to poll again even if nothing happens.
    pub fn deadline(&self) -> Option<Duration> {
        match &self.contact {
            &Contact::Waiting { until } => Some(until),
            Contact::Connected(connection) if matches!(connection.stage, Stage::Jobless | Stage::Parting) => {
                Some(self.gives_up_at(connection))
            }
            Contact::Connected(connection) => Some(
                self.gives_up_at(connection).min(connection.last_spoke.saturating_add(heartbeat(self.peer_timeout))),
            ),
            Contact::Dialling | Contact::Over => None,
        }
    }
}
