//! How a hub gets its ticks answered, and asks its members no more than it must.
//!
//! The council can answer only what every member has scanned, and a silent one says that just with its heartbeat. So
//! when letters come, a copy of the council *rehearses* them. Only if that gives an answer or a command are the members
//! asked how far they have got.

use std::time::Duration;

use super::roll::Peer;
use super::seats::Wait;
use super::state::{Hub, Phase, Sitting};
use crate::Tick;
use crate::fleet::message::{At, Down, heartbeat};
use crate::job::{Event, MonitorError};
use crate::protocol::relay::{Fault, Letter, Rehearsal, Step};

/// After a rehearsal the next waits for some time for each byte that it copied, so that they take a small part of the
/// hub's time.
const PAUSE_FOR_A_BYTE: Duration = Duration::from_nanos(100);
const LEAST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

impl Hub {
    /// Does all that it can. An error is one that no agent can be blamed for.
    pub(super) fn work(&mut self) -> Result<(), MonitorError> {
        if self.clock.now >= self.clock.next_review {
            self.review();
        }
        self.clock.wants_rehearsal = false;
        while self.phase == Phase::Running {
            if self.sitting.is_none() {
                self.convene()?;
            }
            if !self.take_step()? {
                break;
            }
        }
        if self.phase == Phase::Parting && self.roll.values().all(|peer| peer.session.is_none()) {
            self.end();
        }
        Ok(())
    }

    /// Returns whether there may be another to take.
    fn take_step(&mut self) -> Result<bool, MonitorError> {
        let limit = self.limit();
        let Some(Sitting { council, seats, .. }) = &mut self.sitting else { return Ok(false) };
        match council.advance(seats.scanned(), limit) {
            Ok(Step::Commands(commands)) => self.send(commands),
            Ok(Step::Answered(events)) => self.take_events(events),
            Ok(Step::Waits(horizon)) => {
                self.serve_waiting(horizon - 1, |wait| wait == Wait::ToResume);
                return Ok(false);
            }
            Ok(Step::Idle) => return Ok(self.recess(limit)),
            Err(Fault { error, site }) => {
                let agent = site.and_then(|site| seats.owner_of(site)).cloned().ok_or_else(|| error.clone())?;
                self.expel(&agent, &error.to_string());
            }
        }
        Ok(true)
    }

    /// The first tick that is not to be answered yet, however far the members have scanned.
    fn limit(&self) -> Tick {
        if self.roll.values().any(|peer| peer.is_member() && peer.session.is_some() && !peer.has_ended()) {
            return self.pace.last_believable();
        }
        // As in any job, the last tick is the last row's. But a change has its answer, and an applicant its chance.
        let last_row = |peer: &Peer| peer.session.as_ref().filter(|_| peer.is_member())?.ended?;
        let last_change = self.changed_at.map(|tick| self.job.monitor.job.settings.tick_from(tick));
        let last = self.roll.values().filter_map(last_row).chain(last_change).max();
        let floors = self.roll.values().filter_map(Peer::floor).filter(|&floor| floor <= self.pace.last_believable());
        floors.chain(last.map(|tick| tick.saturating_add(1))).max().unwrap_or(0).min(Tick::MAX - 1)
    }

    fn say_to(&mut self, agent: &str, message: Down) {
        if let Some(session) = self.roll.get(agent).and_then(|peer| peer.session.as_ref()) {
            self.door.say(session.link, message);
        }
    }

    fn send(&mut self, commands: Vec<Letter>) {
        let Some(sitting) = &mut self.sitting else { return };
        sitting.foreseen = None;
        for (agent, packets) in sitting.seats.address(commands) {
            self.say_to(&agent, Down::Orders(packets));
        }
    }

    /// Answers go out at once, and the rest of an epoch's events when its ticks stand.
    fn take_events(&mut self, events: Vec<Event>) {
        let mut missing = None;
        for mut event in events.into_iter().filter(|event| !matches!(event, Event::Progress { .. })) {
            if let Event::Answer(answer) = &mut event {
                let lost = self.roll.iter().filter(|(_, peer)| peer.is_missing()).map(|(name, _)| name.clone());
                answer.missing = Vec::clone(missing.get_or_insert_with(|| lost.collect()));
                answer.partial = !answer.missing.is_empty();
            }
            self.record.unpublished.push(event);
        }
        if missing.is_some() {
            self.save();
        }
    }

    /// Lets the members go on that wait at a tick or before it.
    fn serve_waiting(&mut self, tick: Tick, is_served: impl Fn(Wait) -> bool) {
        let Some(sitting) = &mut self.sitting else { return };
        let served = sitting.seats.take_waiting(tick, is_served);
        if served.iter().any(|&(_, wait)| wait == Wait::ToLetGo) {
            self.save_if_ahead();
        }
        for (agent, wait) in served {
            match wait {
                Wait::ToResume => self.say_to(&agent, Down::Resume),
                Wait::ToLetGo => self.tell_if_more_stands(&agent),
            }
        }
    }

    /// Does what can only be done between two epochs. Returns whether the council may now get further.
    fn recess(&mut self, limit: Tick) -> bool {
        let now = self.answered_until();
        if self.admit_applicants() {
            return true;
        }
        let have_all_ended =
            || self.roll.values().all(|peer| peer.has_ended() || (peer.session.is_none() && peer.is_outsider()));
        if self.setup.awaited_agents.is_some() && now >= limit && have_all_ended() {
            self.part();
            return false;
        }
        self.serve_waiting(now, |_| true);
        if let Some(through) = self.wanted(limit) {
            self.ask(through);
        }
        false
    }

    /// The tick before which the members' silence is worth asking about.
    fn wanted(&mut self, limit: Tick) -> Option<Tick> {
        let eventful = self.foresee(limit);
        let Sitting { council, seats, began, .. } = self.sitting.as_ref()?;
        let unanswered_change = self.changed_at.max(Some(*began)).filter(|&tick| tick >= council.now());
        let after = eventful.into_iter().chain(unanswered_change).map(|tick| tick.saturating_add(1));
        after.chain(seats.first_wait()).min()
    }

    /// The first tick that would have an answer or a command if no more letters came, as far as that is known.
    fn foresee(&mut self, limit: Tick) -> Option<Tick> {
        let Sitting { council, foreseen, .. } = self.sitting.as_mut()?;
        // It looks beyond the foremost member, for what only the passing of time brings before the next heartbeats.
        let beat = self.pace.ticks_in(heartbeat(self.setup.peer_timeout));
        let past_letters = self.pace.lead.saturating_add(1);
        let ends = [0, 1, 2].map(|beats| past_letters.saturating_add(beat.saturating_mul(beats)).min(limit));
        match *foreseen {
            Some((Some(tick), _)) if tick >= council.now() => return Some(tick),
            Some((None, until)) if until >= ends[1] => return None,
            _ if self.clock.now < self.clock.next_rehearsal => {
                self.clock.wants_rehearsal = true;
                return None;
            }
            _ => {}
        }
        let Rehearsal { eventful, bytes } = council.rehearse(&[ends[0], ends[2]]);
        *foreseen = Some((eventful, ends[2]));
        let pause = PAUSE_FOR_A_BYTE.saturating_mul(bytes.try_into().unwrap_or(u32::MAX));
        self.clock.next_rehearsal = self.clock.now + pause.clamp(LEAST_PAUSE, LONGEST_PAUSE);
        eventful
    }

    /// Has each member speak once it has scanned the ticks before one, unless they are to speak sooner.
    fn ask(&mut self, through: Tick) {
        let Some(Sitting { seats, asked, .. }) = &mut self.sitting else { return };
        if (seats.scanned().saturating_add(1)..=through).contains(asked) {
            return;
        }
        *asked = through;
        for agent in seats.silent_before(through).cloned().collect::<Vec<_>>() {
            self.say_to(&agent, Down::Poll(At::new(through)));
        }
    }
}
