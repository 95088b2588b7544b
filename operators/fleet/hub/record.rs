//! A hub's state at the last tick that stands, and the events that may not go out before that has been stored.

use std::sync::Arc;
use std::time::Duration;

use super::door::Door;
use super::roll::{Peer, Roll, Standing};
use crate::Tick;
use crate::dataflow::monitor::Monitor;
use crate::fleet::error::FleetError;
use crate::fleet::message::Counts;
use crate::job::{Answer, Cost, Event, RuleCost};
use crate::protocol::council;
use crate::protocol::relay::Council;
use crate::snapshot::{
    Header, Match, Part, StoredAnswer, StoredEvent, StoredFleet, StoredHub, StoredLedger, StoredName,
};

pub(super) struct Record {
    /// Its tick is the first that does not stand.
    pub(super) header: Header,
    /// Its ledger lists no sites, as each council enrols its own.
    pub(super) hub: StoredHub,
    /// The tick at which the first members' input began, once there have been any.
    pub(super) began: Option<Tick>,
    pub(super) counts: Counts,
    sites: u64,
    /// In order. They are all of ticks that stand, or of the council's that do not yet.
    pub(super) unpublished: Vec<Event>,
}

impl Record {
    /// That of the snapshot that a monitor was resumed from, or of a new job. It puts the agents on the roll, counts
    /// the bytes so far at the door, and gives out what was undelivered.
    pub(super) fn open(
        monitor: &Monitor,
        forget_after: Duration,
        roll: &mut Roll,
        door: &mut Door,
    ) -> Result<Self, FleetError> {
        let resumption = monitor.resumption.as_deref();
        let (header, mut hub) = match resumption.and_then(|it| it.header().map(|header| (header, it.hub()))) {
            Some((header, Some(hub))) if hub.fleet.is_some() => (header.clone(), hub.clone()),
            Some(_) => return Err(FleetError::settings("the snapshot is not that of a fleet's hub")),
            None => council(&monitor.job, None, None)?.save(),
        };
        let fleet = hub.fleet.take().unwrap_or_default();
        for name in &fleet.members {
            roll.insert(name.as_str().into(), Peer::new(Standing::Member, Duration::ZERO));
        }
        for (name, millis) in &fleet.missing {
            let until = forget_after.saturating_sub(Duration::from_millis(*millis));
            roll.insert(name.as_str().into(), Peer::new(Standing::Missing { until }, Duration::ZERO));
        }
        door.bytes = fleet.socket_bytes;
        let matches = resumption.map_or(&[][..], |resumption| &resumption.matches);
        for event in fleet.undelivered.into_iter().filter_map(|event| load_event(event, matches)) {
            door.emit_of_job(event);
        }
        let (windowed_rows, shipping_bytes) = (hub.ledger.rows, hub.ledger.shipping_bytes.unwrap_or(0));
        let counts = Counts { rows: fleet.rows, rejected_rows: fleet.rejected_rows, windowed_rows, shipping_bytes };
        Ok(Self { header, hub, began: fleet.began, counts, sites: 0, unpublished: Vec::new() })
    }

    pub(super) fn stands(&self) -> Tick {
        self.header.tick
    }

    /// Lets all that a council has answered stand. It must be between two epochs.
    pub(super) fn take_from(&mut self, council: &mut dyn Council) {
        (self.header, self.hub) = council.save();
        self.take_cost_from(council);
    }

    pub(super) fn take_cost_from(&mut self, council: &dyn Council) {
        self.hub.ledger = council.ledger();
        self.sites = std::mem::take(&mut self.hub.ledger.sites).len() as u64;
    }

    /// Gives out its events and its progress. With `fleet` they come between two snapshots, of which the first has them.
    pub(super) fn publish(&mut self, fleet: Option<StoredFleet>, door: &mut Door) {
        self.hub.ledger.rows = self.counts.windowed_rows;
        self.hub.ledger.shipping_bytes = Some(self.counts.shipping_bytes);
        let events = std::mem::take(&mut self.unpublished);
        let undelivered: Vec<StoredEvent> = events.iter().filter_map(store_event).collect();
        let has_lines = !undelivered.is_empty();
        if let Some(fleet) = &fleet {
            door.emit_of_job(self.snapshot(StoredFleet { undelivered, ..fleet.clone() }));
        }
        for event in events.into_iter().chain([self.progress()]) {
            door.emit_of_job(event);
        }
        if let Some(fleet) = fleet.filter(|_| has_lines) {
            door.emit_of_job(self.snapshot(fleet));
        }
    }

    /// What a snapshot has of the fleet itself.
    pub(super) fn fleet(&self, roll: &Roll, socket_bytes: u64, forget_after: Duration, now: Duration) -> StoredFleet {
        let missing = |(name, peer): (&Arc<str>, &Peer)| {
            let Standing::Missing { until } = peer.standing else { return None };
            Some((name.to_string(), forget_after.saturating_sub(until.saturating_sub(now)).as_millis() as u64))
        };
        StoredFleet {
            began: self.began,
            members: roll.iter().filter(|(_, peer)| peer.is_member()).map(|(name, _)| name.to_string()).collect(),
            missing: roll.iter().filter_map(missing).collect(),
            undelivered: Vec::new(),
            rows: self.counts.rows,
            rejected_rows: self.counts.rejected_rows,
            socket_bytes,
        }
    }

    fn snapshot(&self, fleet: StoredFleet) -> Event {
        let hub = Some(StoredHub { fleet: Some(fleet), ..self.hub.clone() });
        let header = self.header.clone();
        Event::Snapshot(
            Part { header, index: Some(0), roster: Vec::new(), sites: Vec::new(), hub, whole_from: None }.seal(),
        )
    }

    fn progress(&self) -> Event {
        let StoredLedger { rows, messages, payload_bytes, ref rules, .. } = self.hub.ledger;
        let shipping_bytes = self.counts.shipping_bytes;
        let cost = Cost { rows, sites: self.sites, messages, payload_bytes, shipping_bytes, uncompared_bytes: 0 };
        let rules = rules.iter().flatten().map(|&(messages, payload_bytes)| RuleCost { messages, payload_bytes });
        Event::Progress { until: self.stands(), cost, rules: rules.collect() }
    }
}

/// `None` for an event that can be done without.
fn store_event(event: &Event) -> Option<StoredEvent> {
    let texts = |names: &[Arc<str>]| names.iter().map(ToString::to_string).collect();
    match *event {
        Event::Membership { tick, ref agent, is_member } => {
            Some(StoredEvent::Membership { tick, agent: agent.to_string(), is_member })
        }
        Event::Released { tick, rule, ref key, is_gone } => {
            Some(StoredEvent::Released { tick, rule, key: key.to_string(), is_gone })
        }
        Event::Answer(Answer { tick, rule, ref key, key_id, state, value, ref sites, range, ref missing, .. }) => {
            let key = key.as_ref().map(|text| StoredName { id: key_id, text: text.to_string() });
            let (sites, missing) = (texts(sites), texts(missing));
            Some(StoredEvent::Answer(StoredAnswer {
                tick,
                rule,
                key,
                state: state.into(),
                value,
                range,
                sites,
                missing,
            }))
        }
        _ => None,
    }
}

/// `None` for an event of a rule that the job no longer has.
fn load_event(event: StoredEvent, matches: &[Option<Match>]) -> Option<Event> {
    let names = |texts: Vec<String>| texts.into_iter().map(Arc::from).collect();
    let place_of = |rule: usize| matches.iter().position(|found| found.is_some_and(|found| found.saved == rule));
    Some(match event {
        StoredEvent::Released { tick, rule, key, is_gone } => {
            Event::Released { tick, rule: place_of(rule)?, key: key.into(), is_gone }
        }
        StoredEvent::Membership { tick, agent, is_member } => {
            Event::Membership { tick, agent: agent.into(), is_member }
        }
        StoredEvent::Answer(StoredAnswer { tick, rule, key, state, value, range, sites, missing }) => {
            Event::Answer(Answer {
                tick,
                rule: place_of(rule)?,
                key_id: key.as_ref().map_or(0, |key| key.id),
                key: key.map(|key| key.text.into()),
                state: state.into(),
                value,
                sites: names(sites),
                partial: !missing.is_empty(),
                range,
                missing: names(missing),
            })
        }
    })
}
