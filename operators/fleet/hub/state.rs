//! All that a hub is, and what its owner can do with it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::door::Door;
use super::event::{AgentStatus, HubOutput, HubStatus};
use super::pace::Pace;
use super::record::Record;
use super::roll::{Peer, Readiness, Roll, Standing};
use super::seats::Seats;
use crate::Tick;
use crate::dataflow::error::BuildError;
use crate::dataflow::monitor::Monitor;
use crate::fleet::error::FleetError;
use crate::fleet::message::Down;
use crate::fleet::recipe::Recipe;
use crate::job::{Amendment, Event, MonitorError, Strategy};
use crate::protocol::relay::Council;
use crate::snapshot::{Match, Resumption, encode};

#[derive(Clone)]
pub(super) struct Setup {
    pub(super) secret: Option<String>,
    pub(super) awaited_agents: Option<usize>,
    pub(super) peer_timeout: Duration,
    pub(super) forget_after: Duration,
    pub(super) most_agents: usize,
    pub(super) most_bytes: usize,
    pub(super) is_saving: bool,
}

/// The coordinating end of a [fleet](crate::fleet), as a state machine.
///
/// Tell it what happens on its connections, and then [`poll`](Self::poll) until that gives nothing. Poll again by its
/// [`deadline`](Self::deadline). Each `now` is the time since any fixed moment, and never falls.
///
/// Nothing that one agent does or fails to do ends the job.
pub struct Hub {
    pub(super) setup: Setup,
    pub(super) job: Job,
    pub(super) door: Door,
    pub(super) roll: Roll,
    pub(super) pace: Pace,
    pub(super) record: Record,
    /// `None` until every member is ready for a new one.
    pub(super) sitting: Option<Sitting>,
    /// How many times a member has been given a seat.
    pub(super) seatings: u32,
    /// The connected agents that are no members, and have spoken since they were last considered.
    pub(super) applicants: BTreeSet<Arc<str>>,
    /// The tick at which members last came or went, or the job changed, unless that was the fleet's start.
    pub(super) changed_at: Option<Tick>,
    pub(super) phase: Phase,
    pub(super) clock: Clock,
}

/// The latest job, which agents are sent.
pub(super) struct Job {
    pub(super) monitor: Monitor,
    pub(super) number: u32,
    recipe: Vec<u8>,
    notes: Vec<u8>,
    /// Until it is in force: the recorded rule that each of its own carries on. There is no council meanwhile.
    pub(super) pending: Option<Vec<Option<Match>>>,
}

/// A council with its members, who are all those on the roll.
pub(super) struct Sitting {
    pub(super) council: Box<dyn Council>,
    pub(super) began: Tick,
    pub(super) seats: Seats,
    /// Members have been asked to speak once they have scanned this far.
    pub(super) asked: Tick,
    /// What the last rehearsal found, and the tick up to which it looked. `None` if letters have come since.
    pub(super) foreseen: Option<(Option<Tick>, Tick)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Running,
    /// Every tick is answered, and it waits for the agents' last counts.
    Parting,
    Over,
}

/// The time since the hub was first called, and what is due when.
#[derive(Default)]
pub(super) struct Clock {
    start: Option<Duration>,
    pub(super) now: Duration,
    pub(super) next_review: Duration,
    pub(super) next_save: Duration,
    /// No rehearsal comes before this, and whether one is waiting for it.
    pub(super) next_rehearsal: Duration,
    pub(super) wants_rehearsal: bool,
    /// Something has happened since it last worked.
    pub(super) has_news: bool,
    /// Since when enough agents have been connected for the fleet to start.
    pub(super) quorate_since: Option<Duration>,
}

impl Clock {
    pub(super) fn set(&mut self, now: Duration) {
        self.now = self.now.max(now.saturating_sub(*self.start.get_or_insert(now)));
    }

    fn next_due(&self) -> Duration {
        if self.wants_rehearsal { self.next_review.min(self.next_rehearsal) } else { self.next_review }
    }
}

impl Job {
    fn new(monitor: &Monitor, notes: Vec<u8>, number: u32) -> Result<Self, FleetError> {
        if monitor.job.settings.strategy != Strategy::Auto || monitor.builder.verified {
            return Err(FleetError::settings("a fleet takes only the default strategy, and cannot be verified"));
        }
        let recipe = encode(&Recipe::of(&monitor.builder).map_err(BuildError::from)?);
        Ok(Self { monitor: monitor.clone(), number, recipe, notes, pending: None })
    }

    pub(super) fn message(&self, peer_timeout: Duration) -> Down {
        Down::Job {
            job: self.number,
            recipe: self.recipe.clone().into(),
            notes: self.notes.clone().into(),
            peer_timeout,
        }
    }
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub")
            .field("monitor", &self.job.monitor)
            .field("agents", &self.roll.len())
            .finish_non_exhaustive()
    }
}

impl Hub {
    pub(super) fn new(setup: Setup, monitor: &Monitor, notes: Vec<u8>) -> Result<Self, FleetError> {
        let mut job = Job::new(monitor, notes, 0)?;
        let (mut roll, mut door) = (Roll::new(), Door::default());
        let record = Record::open(monitor, setup.forget_after, &mut roll, &mut door)?;
        if record.header.job != monitor.job.stamp {
            job.pending = monitor.resumption.as_ref().map(|resumption| resumption.matches.clone());
        }
        Ok(Self {
            pace: Pace::new(setup.peer_timeout, monitor.builder.tick_length),
            setup,
            job,
            door,
            roll,
            record,
            sitting: None,
            seatings: 0,
            applicants: BTreeSet::new(),
            changed_at: None,
            phase: Phase::Running,
            clock: Clock::default(),
        })
    }

    /// The next thing that its owner has to do.
    pub fn poll(&mut self, now: Duration) -> Option<HubOutput> {
        self.clock.set(now);
        let is_due = self.clock.has_news || self.clock.now >= self.clock.next_due();
        if self.door.outputs.is_empty() && is_due && self.phase != Phase::Over {
            self.clock.has_news = false;
            if let Err(error) = self.work() {
                self.fail(error);
            }
            self.door.flush();
        }
        self.door.outputs.pop_front()
    }

    /// When to poll again even if nothing happens.
    pub fn deadline(&self) -> Option<Duration> {
        (self.phase != Phase::Over).then(|| self.clock.start.unwrap_or_default() + self.clock.next_due())
    }

    /// Tells it the tick that it is by its own clock, for a monitor whose ticks have a length. It then takes an agent
    /// that is further ahead than the peer timeout to have a wrong clock, and answers no such tick while input goes on.
    pub fn set_present(&mut self, tick: Tick) {
        self.pace.present = Some(tick);
    }

    /// The tick that it is so long after 1970 began, if ticks have a length.
    pub(in crate::fleet) fn tick_at(&self, since_1970: Duration) -> Option<Tick> {
        let builder = &self.job.monitor.builder;
        builder.tick_length.map(|_| builder.epoch.saturating_add(self.pace.ticks_in(since_1970)))
    }

    /// Replaces the job by one with other rules, as when a monitor is [resumed](crate::Resume::allow_changes), and says
    /// what differs. It is in force from [`HubEvent::Changed`](super::HubEvent::Changed) on. An error changes nothing.
    pub fn change(&mut self, monitor: &Monitor, notes: Vec<u8>) -> Result<Vec<Amendment>, FleetError> {
        if self.phase != Phase::Running {
            return Err(FleetError::settings("the job has ended"));
        }
        let job = Job::new(monitor, notes, self.job.number.wrapping_add(1).max(1))?;
        let matches = Resumption::compare(&self.record.header.job, &monitor.job.stamp, true)?;
        let amendments = monitor.amendments_to(&self.record.header, &matches, None)?;
        self.adjourn();
        self.job = Job { pending: Some(matches), ..job };
        for session in self.roll.values_mut().filter_map(|peer| peer.session.as_mut()) {
            session.readiness = Readiness::Unprepared;
            session.briefed_at = self.clock.now;
            self.door.say(session.link, self.job.message(self.setup.peer_timeout));
        }
        self.clock.has_news = true;
        Ok(amendments)
    }

    /// Ends the hub at the ticks that are answered. Its agents wait for another to take its place.
    pub fn halt(&mut self) {
        if self.phase != Phase::Over {
            self.adjourn();
            self.end();
        }
    }

    fn fail(&mut self, error: MonitorError) {
        self.sitting = None;
        self.record.unpublished.retain(|event| matches!(event, Event::Membership { .. }));
        self.door.emit_of_job(Event::Failed(error));
        self.end();
    }

    pub(super) fn end(&mut self) {
        self.save();
        while let Some((&link, _)) = self.door.visits.first_key_value() {
            self.close(link);
        }
        self.door.emit_of_job(Event::Finished);
        self.phase = Phase::Over;
    }

    /// The first tick that has not been answered, though it may be again.
    pub(super) fn answered_until(&self) -> Tick {
        self.sitting.as_ref().map_or(self.record.stands(), |sitting| sitting.council.now())
    }

    /// How the fleet stands, as of the last call that gave it the time.
    pub fn status(&self) -> HubStatus {
        let status = |(name, peer): (&Arc<str>, &Peer)| {
            let visit = peer.session.as_ref().and_then(|session| self.door.visits.get(&session.link));
            let frontier = peer.session.as_ref().and_then(|session| session.reached());
            AgentStatus {
                name: name.clone(),
                is_member: peer.is_member(),
                is_missing: peer.is_missing(),
                is_connected: visit.is_some(),
                frontier,
                lag: frontier.map(|frontier| self.pace.lead.saturating_sub(frontier)),
                silent_for: self.clock.now - peer.last_heard,
                bytes: peer.bytes + visit.map_or(0, |visit| visit.bytes),
            }
        };
        let is_known = |(_, peer): &(_, &Peer)| peer.standing != Standing::Outsider || peer.session.is_some();
        HubStatus {
            answered_until: self.answered_until(),
            rows: self.record.counts.rows,
            rejected_rows: self.record.counts.rejected_rows,
            socket_bytes: self.door.bytes,
            agents: self.roll.iter().filter(is_known).map(status).collect(),
        }
    }
}
