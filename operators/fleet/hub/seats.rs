//! A council's members: how far each has scanned, and whose sites are whose.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Tick;
use crate::fleet::message::{Packet, Word};
use crate::job::{MonitorError, Name};
use crate::protocol::relay::{Council, Letter, Line};

/// What a letter takes to hold, besides its body.
const LETTER_BYTES: usize = size_of::<Letter>();

type Agents = BTreeSet<(Tick, Arc<str>)>;

/// `by_progress` has every seat, and `waiting` those that wait for something, each under its `scanned`.
#[derive(Default)]
pub(super) struct Seats {
    seats: BTreeMap<Arc<str>, Seat>,
    by_progress: Agents,
    waiting: Agents,
    /// Each site's agent, and its number there.
    owners: HashMap<u64, (Arc<str>, u32)>,
}

/// What a member needs of the hub before it can go on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wait {
    /// It has used its allowance of letters.
    ToResume,
    /// It holds many rows.
    ToLetGo,
}

struct Seat {
    /// Until the agent has confirmed it, what that says is of an earlier seating.
    unconfirmed: Option<u32>,
    /// The council has all its letters before this tick.
    scanned: Tick,
    waits: Option<Wait>,
    /// The lines that have been sent commands, until it has obeyed.
    commanded: Vec<Line>,
    /// Its sites' ids, by their numbers.
    sites: Vec<u64>,
    /// For each word with letters that may still be queued: their last tick and their size. `held` is the total.
    words: VecDeque<(Tick, usize)>,
    held: usize,
}

impl Seats {
    pub(super) fn add(&mut self, agent: &Arc<str>, seating: u32, tick: Tick) {
        let seat = Seat {
            unconfirmed: Some(seating),
            scanned: tick,
            waits: None,
            commanded: Vec::new(),
            sites: Vec::new(),
            words: VecDeque::new(),
            held: 0,
        };
        self.seats.insert(agent.clone(), seat);
        self.by_progress.insert((tick, agent.clone()));
    }

    pub(super) fn confirm(&mut self, agent: &str, seating: u32) {
        if let Some(seat) = self.seats.get_mut(agent) {
            seat.unconfirmed.take_if(|&mut expected| expected == seating);
        }
    }

    pub(super) fn is_seated(&self, agent: &str) -> bool {
        self.seats.get(agent).is_some_and(|seat| seat.unconfirmed.is_none())
    }

    pub(super) fn owner_of(&self, site: u64) -> Option<&Arc<str>> {
        self.owners.get(&site).map(|(agent, _)| agent)
    }

    /// The council has every letter before this tick.
    pub(super) fn scanned(&self) -> Tick {
        self.by_progress.first().map_or(Tick::MAX, |&(scanned, _)| scanned)
    }

    /// The members that have not scanned so far, the furthest behind first.
    pub(super) fn silent_before(&self, tick: Tick) -> impl Iterator<Item = &Arc<str>> {
        self.by_progress.iter().take_while(move |&&(scanned, _)| scanned < tick).map(|(_, agent)| agent)
    }

    /// The first tick at which a member waits.
    pub(super) fn first_wait(&self) -> Option<Tick> {
        self.waiting.first().map(|&(scanned, _)| scanned)
    }

    /// The members that wait at a tick or before it, and no longer count as waiting if `is_served` says so.
    pub(super) fn take_waiting(&mut self, tick: Tick, is_served: impl Fn(Wait) -> bool) -> Vec<(Arc<str>, Wait)> {
        let due = self.waiting.iter().take_while(|&&(scanned, _)| scanned <= tick);
        let wait_of = |(_, agent): &(Tick, Arc<str>)| Some((agent.clone(), self.seats.get(agent)?.waits?));
        let served: Vec<_> = due.filter_map(wait_of).filter(|&(_, wait)| is_served(wait)).collect();
        for (agent, _) in &served {
            self.place(agent, |scanned| scanned, None);
        }
        served
    }

    fn place(&mut self, agent: &Arc<str>, scanned: impl FnOnce(Tick) -> Tick, waits: Option<Wait>) {
        let Some(seat) = self.seats.get_mut(agent) else { return };
        let before = (seat.scanned, agent.clone());
        self.by_progress.remove(&before);
        self.waiting.remove(&before);
        (seat.scanned, seat.waits) = (scanned(seat.scanned), waits);
        self.by_progress.insert((seat.scanned, agent.clone()));
        self.waiting.extend(waits.map(|_| (seat.scanned, agent.clone())));
    }

    /// Gives a seated member's sites ids that no other agent can have.
    pub(super) fn enrol(
        &mut self,
        council: &mut dyn Council,
        agent: &Arc<str>,
        sites: Vec<Name>,
    ) -> Result<(), MonitorError> {
        let Some(seat) = self.seats.get_mut(agent) else { return Ok(()) };
        for Name { id, text } in sites {
            let id = xxh3_64_with_seed(agent.as_bytes(), id);
            if self.owners.insert(id, (agent.clone(), seat.sites.len() as u32)).is_some() {
                return Err(MonitorError::Damaged);
            }
            seat.sites.push(id);
            council.enrol(Name { id, text })?;
        }
        Ok(())
    }

    /// Queues a seated member's letters. Returns how many bytes of its letters the council then holds, at the most.
    pub(super) fn hear(
        &mut self,
        council: &mut dyn Council,
        agent: &Arc<str>,
        word: Word,
    ) -> Result<usize, MonitorError> {
        let Some(seat) = self.seats.get_mut(agent) else { return Ok(0) };
        if word.has_obeyed {
            for line in seat.commanded.drain(..) {
                council.void(line);
            }
        }
        seat.post(council, word.packets)?;
        let held = seat.held;
        // Until it has obeyed, what it says of its progress rests on a guess that has failed.
        if seat.commanded.is_empty() {
            let scanned = word.stopped_at.unwrap_or(word.frontier).tick();
            if scanned < seat.scanned {
                return Err(MonitorError::Damaged);
            }
            let waits = word.stopped_at.map(|_| Wait::ToResume).or(word.is_full.then_some(Wait::ToLetGo));
            self.place(agent, |_| scanned, waits);
        }
        Ok(held)
    }

    /// Each agent's part of some commands. Those then count as having scanned no further.
    pub(super) fn address(&mut self, commands: Vec<Letter>) -> BTreeMap<Arc<str>, Vec<Packet>> {
        let mut orders = BTreeMap::<_, Vec<_>>::new();
        for command in commands {
            let Some((agent, number)) = self.owners.get(&command.line.site).cloned() else { continue };
            self.place(&agent, |scanned| scanned.min(command.tick), None);
            if let Some(seat) = self.seats.get_mut(&agent) {
                seat.commanded.push(command.line);
            }
            Packet::add(orders.entry(agent).or_default(), number, command);
        }
        orders
    }
}

impl Seat {
    fn post(&mut self, council: &mut dyn Council, packets: Vec<Packet>) -> Result<(), MonitorError> {
        while let Some((_, bytes)) = self.words.pop_front_if(|&mut (last, _)| last < council.now()) {
            self.held -= bytes;
        }
        let (mut last, mut bytes) = (0, 0);
        for packet in packets {
            let &site = self.sites.get(packet.site as usize).ok_or(MonitorError::Damaged)?;
            for letter in packet.into_letters(site) {
                if letter.tick < self.scanned {
                    return Err(MonitorError::Damaged);
                }
                last = letter.tick.max(last);
                bytes += LETTER_BYTES + letter.body.len() + letter.key_text.as_ref().map_or(0, |text| text.len());
                council.post(letter);
            }
        }
        self.words.extend((bytes > 0).then_some((last, bytes)));
        self.held += bytes;
        Ok(())
    }
}
