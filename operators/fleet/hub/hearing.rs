//! What a hub does with its connections, and with what agents say on them.

use std::sync::Arc;
use std::time::Duration;

use super::door::Visit;
use super::event::{HubEvent, Link};
use super::roll::{Peer, Readiness, Session, Standing};
use super::state::{Hub, Phase};
use crate::fleet::message::{At, Down, Grounds, LONGEST_NAME, LONGEST_NOTES, OLDEST_VERSION, Up, VERSION, Word};
use crate::fleet::wire::{Wire, describe};
use crate::job::MonitorError;
use crate::snapshot::encode;

/// The most that a visitor can make the hub hold before it has given its name.
const LONGEST_HELLO: usize = 512;
/// There may be so many more connections than agents, for those that have yet to give a name.
const SPARE_VISITS: usize = 1024;

impl Hub {
    /// Notes a new connection.
    pub fn connect(&mut self, link: Link, now: Duration) {
        self.disconnect(link, now);
        let has_room = self.door.visits.len() < self.setup.most_agents.saturating_add(SPARE_VISITS);
        match Wire::new(self.setup.secret.as_deref(), false) {
            Ok(wire) if has_room && self.phase != Phase::Over => {
                self.door.visits.insert(link, Visit { wire, opened_at: self.clock.now, claim: None, bytes: 0 });
            }
            _ => drop(self.door.close(link)),
        }
    }

    /// Notes that a connection is lost. Its agent stays a member until the peer timeout has passed.
    pub fn disconnect(&mut self, link: Link, now: Duration) {
        self.clock.set(now);
        self.clock.has_news = true;
        if let Some(visit) = self.door.visits.remove(&link) {
            self.see_off(link, visit);
        }
    }

    /// Takes the next bytes of a connection, cut anywhere.
    pub fn receive(&mut self, link: Link, bytes: &[u8], now: Duration) {
        self.clock.set(now);
        self.clock.has_news = true;
        self.door.count_received(link, bytes.len());
        let agent = self.agent_at(link);
        let Some(visit) = self.door.visits.get_mut(&link) else { return };
        match visit.wire.receive(bytes, if agent.is_some() { self.setup.most_bytes } else { LONGEST_HELLO }) {
            Ok(messages) => {
                // A large message is a sign of life long before it is whole.
                if let Some(peer) = agent.and_then(|agent| self.roll.get_mut(&agent)) {
                    peer.last_heard = self.clock.now;
                }
                for message in messages {
                    self.take_in(link, message);
                }
            }
            Err(refusal) => {
                self.door.notify(agent.as_ref(), describe(&refusal));
                self.close(link);
            }
        }
    }

    /// The agent whose present connection this is.
    fn agent_at(&self, link: Link) -> Option<Arc<str>> {
        let (name, _) = self.door.visits.get(&link)?.claim.as_ref()?;
        (self.roll.get(name)?.session.as_ref()?.link == link).then(|| name.clone())
    }

    fn take_in(&mut self, link: Link, message: Up) {
        let is_nameless = self.door.visits.get(&link).is_some_and(|visit| visit.claim.is_none());
        match (self.agent_at(link), message) {
            (Some(agent), message) => {
                if let Err(problem) = self.hear(&agent, message) {
                    self.expel(&agent, &problem);
                }
            }
            (None, Up::Hello { version, name, instance }) if is_nameless => {
                self.greet(link, version, name.into(), instance)
            }
            (None, _) if self.door.visits.contains_key(&link) => self.close(link),
            (None, _) => {}
        }
    }

    fn greet(&mut self, link: Link, version: u16, name: Arc<str>, instance: u64) {
        if !(1..=LONGEST_NAME).contains(&name.len()) {
            return self.close(link);
        }
        if let Some(grounds) = self.grounds_against(&name, version) {
            return self.refuse(link, &name, grounds);
        }
        if let Some(visit) = self.door.visits.get_mut(&link) {
            visit.claim = Some((name.clone(), instance));
        }
        let Some(holder) = self.roll.get_mut(&name).and_then(|peer| peer.session.as_mut()) else {
            return self.welcome(link);
        };
        // The name goes to the newcomer unless its holder still answers, and at once if they are one process.
        let (held_link, is_the_same) = (holder.link, holder.instance == instance);
        if let Some(earlier_rival) = holder.rival.replace(link) {
            self.close(earlier_rival);
        }
        if is_the_same { self.close(held_link) } else { self.door.say(held_link, Down::Ping) }
    }

    fn grounds_against(&self, name: &str, version: u16) -> Option<Grounds> {
        let for_now = |problem: &str| Some(Grounds::ForNow(problem.to_owned()));
        match self.roll.get(name) {
            _ if !(OLDEST_VERSION..=VERSION).contains(&version) => Some(Grounds::Version(OLDEST_VERSION, VERSION)),
            Some(peer) if self.clock.now < peer.barred_until => {
                for_now("the agent was dropped for a fault a moment ago")
            }
            None if self.roll.len() >= self.setup.most_agents => for_now("the hub has as many agents as its limit"),
            _ => None,
        }
    }

    fn refuse(&mut self, link: Link, name: &Arc<str>, grounds: Grounds) {
        let reason = match &grounds {
            Grounds::Version(..) => "it speaks another version of the protocol",
            Grounds::NameInUse => "another agent has that name",
            Grounds::ForNow(problem) => problem,
        };
        self.door.notify(Some(name), format!("was turned away, as {reason}"));
        self.door.say(link, Down::Refused(grounds));
        self.close(link);
    }

    /// Makes a visit the connection of the agent that it has named, which has no other.
    fn welcome(&mut self, link: Link) {
        let Some((name, instance)) = self.door.visits.get(&link).and_then(|visit| visit.claim.clone()) else { return };
        let now = self.clock.now;
        if self.roll.get(&name).is_some_and(Peer::is_member) {
            // What it said last may be lost, and with that what the council knows of it.
            self.adjourn();
        }
        let peer = self.roll.entry(name).or_insert_with(|| Peer::new(Standing::Outsider, now));
        peer.last_heard = now;
        peer.session = Some(Session::new(link, instance, now));
        self.door.say(link, self.job.message(self.setup.peer_timeout));
        if self.phase == Phase::Parting {
            self.door.say(link, Down::Finish);
        } else if self.job.pending.is_none() {
            self.door.say(link, Down::Terms(encode(&self.record.header).into()));
        }
    }

    pub(super) fn close(&mut self, link: Link) {
        if let Some(visit) = self.door.close(link) {
            self.see_off(link, visit);
        }
    }

    fn see_off(&mut self, link: Link, visit: Visit) {
        let Some(peer) = visit.claim.and_then(|(name, _)| self.roll.get_mut(&name)) else { return };
        peer.bytes += visit.bytes;
        if let Some(rival) = peer.session.take_if(|session| session.link == link).and_then(|session| session.rival) {
            self.welcome(rival);
        }
    }

    fn hear(&mut self, agent: &Arc<str>, message: Up) -> Result<(), String> {
        let Some(session) = self.roll.get_mut(agent).and_then(|peer| peer.session.as_mut()) else { return Ok(()) };
        let seated = self.sitting.as_mut().filter(|sitting| sitting.seats.is_seated(agent));
        match message {
            Up::Beat(frontier) => {
                self.hear_word(
                    agent,
                    Word { has_obeyed: false, packets: Vec::new(), stopped_at: None, frontier, is_full: false },
                )?;
            }
            Up::Word(word) => self.hear_word(agent, word)?,
            Up::Prepared { job, .. } | Up::Ready { job, .. } if job != self.job.number => {}
            Up::Prepared { lacks_through, .. } if session.readiness == Readiness::Unprepared => {
                session.readiness = Readiness::Prepared { lacks_through };
            }
            Up::Ready { floor, .. } if self.job.pending.is_none() => session.readiness = Readiness::Ready { floor },
            Up::Began(tick) => {
                session.began = Some(tick);
                if tick > self.pace.last_believable() {
                    self.door.notify(
                        Some(agent),
                        "has times that are ahead of the hub's clock, so its rows do not count yet",
                    );
                }
            }
            Up::Ended(latest) => session.ended = Some(latest),
            Up::Seated(seating) => self.sitting.iter_mut().for_each(|sitting| sitting.seats.confirm(agent, seating)),
            Up::Sites(sites) => {
                seated
                    .map(|it| it.seats.enrol(&mut *it.council, agent, sites))
                    .transpose()
                    .map_err(|it| it.to_string())?;
            }
            Up::Counts(counts) => self.record.counts.add(counts),
            Up::Notes(notes) if notes.len() <= LONGEST_NOTES => {
                self.door.emit(HubEvent::Notes { agent: agent.clone(), notes: notes.into_vec() });
            }
            Up::Pong => {
                if let Some(rival) = session.rival.take().filter(|rival| self.door.visits.contains_key(rival)) {
                    self.refuse(rival, agent, Grounds::NameInUse);
                }
            }
            Up::Bye => {
                let link = session.link;
                self.close(link);
            }
            Up::Hello { .. } | Up::Prepared { .. } | Up::Ready { .. } | Up::Notes(_) => {
                return Err(MonitorError::Damaged.to_string());
            }
        }
        Ok(())
    }

    fn hear_word(&mut self, agent: &Arc<str>, word: Word) -> Result<(), String> {
        let Some(peer) = self.roll.get_mut(agent) else { return Ok(()) };
        let is_member = peer.is_member();
        let Some(session) = &mut peer.session else { return Ok(()) };
        session.frontier = session.frontier.max(At::tick(word.frontier));
        session.is_full = word.is_full;
        if !is_member {
            self.applicants.insert(agent.clone());
            return Ok(());
        }
        self.pace.note(session.reached().unwrap_or(0));
        let Some(sitting) = self.sitting.as_mut().filter(|sitting| sitting.seats.is_seated(agent)) else {
            return Ok(());
        };
        if !word.packets.is_empty() {
            sitting.foreseen = None;
        }
        let held = sitting.seats.hear(&mut *sitting.council, agent, word).map_err(|error| error.to_string())?;
        let most = self.setup.most_bytes;
        if held > most { Err(format!("its messages take more than the limit of {most} bytes")) } else { Ok(()) }
    }
}
