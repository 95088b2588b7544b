//! Who comes and goes, and when a council starts and ends.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::event::{HubEvent, Link};
use super::roll::{Peer, Readiness, Session, Standing};
use super::seats::Seats;
use super::state::{Hub, Phase, Sitting};
use crate::Tick;
use crate::fleet::message::{At, Down, Grounds, heartbeat};
use crate::job::{Event, MonitorError};
use crate::protocol::council;
use crate::protocol::relay::{Council, Heritage};
use crate::snapshot::{Match, Past, encode};

/// How often in a timeout every agent is looked at.
const REVIEWS_IN_A_TIMEOUT: u32 = 8;
/// How long a visitor has to give its name.
const LONGEST_GREETING: Duration = Duration::from_secs(10);

/// Starting and ending councils.
impl Hub {
    fn members(&self) -> impl Iterator<Item = (&Arc<str>, &Peer)> {
        self.roll.iter().filter(|(_, peer)| peer.is_member())
    }

    /// Lets what the council has answered stand, if it is between two epochs, and gives out all that waited for that.
    pub(super) fn save(&mut self) {
        match &mut self.sitting {
            Some(Sitting { council, .. }) if council.is_between_epochs() => self.record.take_from(&mut **council),
            // Its events are of the job in force, and its snapshots of the one that the owner has.
            None if self.job.pending.is_none() => {}
            _ => return,
        }
        let (now, setup) = (self.clock.now, &self.setup);
        let fleet = setup.is_saving.then(|| self.record.fleet(&self.roll, self.door.bytes, setup.forget_after, now));
        self.record.publish(fleet, &mut self.door);
        self.clock.next_save = now + heartbeat(setup.peer_timeout);
    }

    pub(super) fn save_if_ahead(&mut self) {
        if self.answered_until() > self.record.stands() {
            self.save();
        }
    }

    /// Ends the council. If it is amid an epoch, the ticks since the record's are left to the next: none had an answer.
    pub(super) fn adjourn(&mut self) {
        if self.sitting.is_some() {
            self.save();
        }
        self.abandon_council();
    }

    pub(super) fn abandon_council(&mut self) {
        if let Some(Sitting { council, .. }) = self.sitting.take() {
            self.record.take_cost_from(&*council);
            self.record.unpublished.clear();
            self.clock.wants_rehearsal = false;
        }
    }

    /// Starts a council, if everything is ready for one.
    pub(super) fn convene(&mut self) -> Result<(), MonitorError> {
        self.enact_job()?;
        if self.job.pending.is_some() {
            return Ok(());
        }
        self.found();
        let stands = self.record.stands();
        let is_unable = |peer: &Peer| peer.floor().is_some_and(|floor| floor > stands);
        for agent in
            self.members().filter(|(_, peer)| is_unable(peer)).map(|(name, _)| name.clone()).collect::<Vec<_>>()
        {
            self.drop_member(&agent, "no longer has the rows that are still to be answered");
        }
        if !self.record.unpublished.is_empty() {
            self.save();
        }
        if self.record.began.is_none() || self.members().any(|(_, peer)| peer.floor().is_none()) {
            return Ok(());
        }
        let council = self.start_council(&Match::each_with_itself(&self.job.monitor.job.stamp), None)?;
        self.sitting = Some(Sitting { council, began: stands, seats: Seats::default(), asked: 0, foreseen: None });
        for agent in self.members().map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.seat(&agent);
        }
        Ok(())
    }

    fn start_council(
        &self,
        matches: &[Option<Match>],
        lacks_through: Option<Tick>,
    ) -> Result<Box<dyn Council>, MonitorError> {
        let job = &self.job.monitor.job;
        let past = Past::new(&self.record.header, &job.settings, lacks_through);
        council(job, Some(Heritage { past: &past, stored: &self.record.hub, matches }), self.record.began)
    }

    /// Puts a new job in force, once every member has said which of its rows lack that job's columns.
    fn enact_job(&mut self) -> Result<(), MonitorError> {
        let Some(matches) = &self.job.pending else { return Ok(()) };
        let lack_of = |(_, peer): (_, &Peer)| match peer.session.as_ref()?.readiness {
            Readiness::Prepared { lacks_through } => Some(lacks_through),
            _ => None,
        };
        let Some(lacks) = self.members().map(lack_of).collect::<Option<Vec<_>>>() else { return Ok(()) };
        // An agent with a wrong clock must not put the new rules off for years.
        let lacks_through = lacks.into_iter().flatten().filter(|&tick| tick <= self.pace.last_believable()).max();
        let mut council = self.start_council(matches, lacks_through)?;
        self.record.take_from(&mut *council);
        self.job.pending = None;
        self.changed_at = self.record.began.map(|_| self.record.stands());
        if self.job.number > 0 {
            self.door.emit(HubEvent::Changed);
        }
        self.save();
        let terms = encode(&self.record.header);
        for session in self.roll.values_mut().filter_map(|peer| peer.session.as_mut()) {
            session.briefed_at = self.clock.now;
            self.door.say(session.link, Down::Terms(terms.clone().into()));
        }
        Ok(())
    }

    /// Chooses the first members and the first tick, once enough agents have said where their input begins.
    fn found(&mut self) {
        if self.record.began.is_some() {
            return;
        }
        let sessions: Vec<&Session> = self.roll.values().filter_map(|peer| peer.session.as_ref()).collect();
        if sessions.len() < self.setup.awaited_agents.unwrap_or(1) {
            self.clock.quorate_since = None;
            return;
        }
        let has_waited =
            self.clock.now - *self.clock.quorate_since.get_or_insert(self.clock.now) >= self.setup.peer_timeout;
        // One that has forgotten rows must not put the start off to a tick that its input may never reach.
        let is_settled = |session: &&Session| {
            let has_begun = session.began.is_some() || session.ended.is_some();
            has_begun && matches!(session.readiness, Readiness::Ready { floor } if floor <= session.frontier)
        };
        if self.setup.awaited_agents.is_some() && !has_waited && !sessions.iter().all(is_settled) {
            return;
        }
        let have_all_ended = sessions.iter().all(|session| session.ended.is_some());
        let founders: Vec<&Session> = sessions.into_iter().filter(is_settled).collect();
        let is_believable = |tick: &Tick| have_all_ended || *tick <= self.pace.last_believable();
        let Some(began) = founders.iter().filter_map(|session| session.began).filter(is_believable).min() else {
            if have_all_ended && self.setup.awaited_agents.is_some() {
                self.part();
            }
            return;
        };

        let links: BTreeSet<Link> = founders.iter().map(|session| session.link).collect();
        let is_founder = |peer: &Peer| peer.session.as_ref().is_some_and(|session| links.contains(&session.link));
        let floor =
            self.roll.values().filter(|peer| is_founder(peer)).filter_map(Peer::floor).filter(is_believable).max();
        let tick = began.min(self.job.monitor.job.settings.from.unwrap_or(began)).max(floor.unwrap_or(0));
        let is_able = |peer: &Peer| is_founder(peer) && peer.floor() <= Some(tick);
        let agents: Vec<Arc<str>> =
            self.roll.iter().filter(|(_, peer)| is_able(peer)).map(|(name, _)| name.clone()).collect();
        self.record.header.tick = tick;
        self.record.began = Some(began.max(tick));
        for agent in agents {
            self.set_standing(&agent, Standing::Member);
        }
        self.changed_at = None;
    }

    fn seat(&mut self, agent: &Arc<str>) {
        let session = self.roll.get_mut(agent).and_then(|peer| peer.session.as_mut());
        let Some((sitting, session)) = self.sitting.as_mut().zip(session) else { return };
        let tick = self.record.stands();
        self.seatings = self.seatings.wrapping_add(1);
        sitting.seats.add(agent, self.seatings, tick);
        sitting.asked = 0;
        session.told = (tick, self.clock.now);
        session.mark = None;
        self.door.say(session.link, Down::Start { seating: self.seatings, tick, hub_began: sitting.began });
    }

    /// Has every agent send its last counts.
    pub(super) fn part(&mut self) {
        self.adjourn();
        self.phase = Phase::Parting;
        for session in self.roll.values().filter_map(|peer| peer.session.as_ref()) {
            self.door.say(session.link, Down::Finish);
        }
    }
}

/// Coming and going.
impl Hub {
    fn set_standing(&mut self, agent: &Arc<str>, standing: Standing) {
        let Some(peer) = self.roll.get_mut(agent) else { return };
        peer.standing = standing;
        let tick = self.answered_until();
        self.changed_at = Some(tick);
        self.record.unpublished.push(Event::Membership {
            tick,
            agent: agent.clone(),
            is_member: standing == Standing::Member,
        });
    }

    /// Between two epochs: seats the applicants that have caught up, and lets the others go on. Returns whether any joined.
    pub(super) fn admit_applicants(&mut self) -> bool {
        let now = self.answered_until();
        let bar = self.pace.bar_for_joining().unwrap_or(now);
        let mut admitted = Vec::new();
        let mut full = Vec::new();
        for agent in std::mem::take(&mut self.applicants) {
            let Some(peer) = self.roll.get_mut(&agent).filter(|peer| !peer.is_member()) else { continue };
            let (Some(floor), Some(session)) = (peer.floor(), &mut peer.session) else { continue };
            // One that can read no further until more stands has caught up as far as it can.
            let needed = if session.is_full { bar.min(now + 1) } else { bar }.max(peer.owes_frontier).max(1);
            if session.frontier >= needed && floor <= now {
                admitted.push(agent);
            } else if session.is_full {
                full.push(agent);
            } else if session.frontier < needed && session.frontier >= session.asked {
                session.asked = needed;
                self.door.say(session.link, Down::Poll(At::new(needed)));
            }
        }
        for agent in &admitted {
            self.set_standing(agent, Standing::Member);
        }
        if !admitted.is_empty() {
            self.save();
        } else if !full.is_empty() {
            self.save_if_ahead();
        }
        for agent in &admitted {
            self.seat(agent);
        }
        for agent in &full {
            self.tell_if_more_stands(agent);
        }
        !admitted.is_empty()
    }

    pub(super) fn tell_if_more_stands(&mut self, agent: &str) {
        let stands = self.record.stands();
        if let Some(session) =
            self.roll.get_mut(agent).and_then(|peer| peer.session.as_mut()).filter(|it| it.told.0 < stands)
        {
            session.told = (stands, self.clock.now);
            self.door.say(session.link, Down::Stands(At::new(stands)));
        }
    }

    /// From the record's tick on, none of its rows count.
    fn drop_member(&mut self, agent: &Arc<str>, problem: &str) {
        self.door.notify(Some(agent), problem);
        if !self.roll.get(agent).is_some_and(Peer::is_member) {
            return;
        }
        self.adjourn();
        self.set_standing(agent, Standing::Missing { until: self.clock.now.saturating_add(self.setup.forget_after) });
        if let Some(Peer { session: Some(session), owes_frontier, .. }) = self.roll.get_mut(agent) {
            *owes_frontier = session.frontier.saturating_add(1);
            self.door.say(session.link, Down::Stop);
        }
    }

    /// Drops an agent whose messages cannot be used, and keeps it out for a while so that the rest can get on.
    pub(super) fn expel(&mut self, agent: &Arc<str>, problem: &str) {
        // The council may have taken in a part of them.
        if self.roll.get(agent).is_some_and(Peer::is_member) {
            self.abandon_council();
        }
        self.drop_member(agent, &format!("was dropped: {problem}"));
        let Some(peer) = self.roll.get_mut(agent) else { return };
        peer.barred_until = self.clock.now + self.setup.peer_timeout;
        peer.owes_frontier = 0;
        if let Some(link) = peer.session.as_ref().map(|session| session.link) {
            self.door.say(link, Down::Refused(Grounds::ForNow(problem.to_owned())));
            self.close(link);
        }
    }
}

/// What only the passing of time shows.
impl Hub {
    pub(super) fn review(&mut self) {
        let (now, timeout) = (self.clock.now, self.setup.peer_timeout);
        // A hub that has been held up itself cannot tell who was silent.
        let was_held_up = now > self.clock.next_review + heartbeat(timeout);
        self.clock.next_review = now + timeout / REVIEWS_IN_A_TIMEOUT;
        for peer in self.roll.values_mut().filter(|_| was_held_up) {
            peer.last_heard = now;
            if let Some(session) = &mut peer.session {
                (session.briefed_at, session.mark) = (now, None);
            }
        }
        let overdue =
            self.door.visits.iter().filter(|(_, it)| it.claim.is_none() && now - it.opened_at > LONGEST_GREETING);
        for link in overdue.map(|(&link, _)| link).collect::<Vec<_>>() {
            self.close(link);
        }
        // Each heartbeat has the latest tick, as one that is before a member's last command is of no use to it.
        let is_owed_a_heartbeat = |session: &Session| now - session.told.1 >= 2 * heartbeat(timeout);
        if now >= self.clock.next_save
            || self.roll.values().filter_map(|peer| peer.session.as_ref()).any(is_owed_a_heartbeat)
        {
            self.save_if_ahead();
        }
        let stands = self.record.stands();
        for session in
            self.roll.values_mut().filter_map(|peer| peer.session.as_mut()).filter(|it| is_owed_a_heartbeat(it))
        {
            session.told = (stands, now);
            self.door.say(session.link, Down::Stands(At::new(stands)));
        }
        let reached = self.members().filter_map(|(_, peer)| peer.session.as_ref()?.reached()).collect();
        self.pace.review(reached, now);
        for agent in self.roll.keys().cloned().collect::<Vec<_>>() {
            self.review_agent(&agent);
        }
        self.roll
            .retain(|_, peer| peer.standing != Standing::Outsider || peer.session.is_some() || now < peer.barred_until);
    }

    fn review_agent(&mut self, agent: &Arc<str>) {
        let (now, timeout, stands) = (self.clock.now, self.setup.peer_timeout, self.record.stands());
        let Some(peer) = self.roll.get_mut(agent) else { return };
        if matches!(peer.standing, Standing::Missing { until } if until <= now) {
            peer.standing = Standing::Outsider;
        }
        let is_member = peer.is_member() && self.phase == Phase::Running;
        if now - peer.last_heard >= timeout {
            let link = peer.session.as_ref().map(|session| session.link);
            if is_member {
                self.drop_member(agent, "has fallen silent");
            }
            return link.into_iter().for_each(|link| self.close(link));
        }
        let Some(session) = &mut peer.session else { return };
        if !is_member {
            self.applicants.insert(agent.clone());
            return;
        }
        let is_awaited = match session.readiness {
            Readiness::Unprepared => true,
            Readiness::Prepared { .. } => self.job.pending.is_none(),
            Readiness::Ready { .. } => false,
        };
        // One that is full is waiting for the hub.
        if session.is_full && session.frontier >= stands {
            session.mark = None;
        }
        if is_awaited && now - session.briefed_at >= timeout {
            self.drop_member(agent, "has not taken up the job");
        } else if self.pace.holds_back(&mut session.mark, session.frontier, stands, now) {
            self.drop_member(agent, "holds the others back");
        }
    }
}
