//! A member's sites, and how far they run ahead of the hub.

use foldhash::HashMap;

use crate::Tick;
use crate::fleet::message::Packet;
use crate::job::{MonitorError, Name};
use crate::protocol::relay::{Letter, Outpost};

/// A command wastes the letters that were sent ahead of it, and each stop takes two frames. So the letters between two
/// stops are doubled by a stop and halved by a command, within these bounds.
const LEAST_ALLOWANCE: u32 = 3;
const MOST_ALLOWANCE: u32 = 1 << 12;

pub(super) struct Seat {
    pub(super) outpost: Box<dyn Outpost>,
    /// Each site's id by its number, and the reverse.
    ids: Vec<u64>,
    numbers: HashMap<u64, u32>,
    admitted: Tick,
    stands: Tick,
    /// Its sites cannot go back past a command, so only a later tick than this can be let stand.
    commanded_through: Option<Tick>,
    allowance: u32,
    /// How many more letters it may send before it stops. It is renewed whenever it catches up with its input.
    credit: u32,
    /// For the owner to take and send, in this order.
    pub(super) new_sites: Vec<Name>,
    pub(super) packets: Vec<Packet>,
    pub(super) has_obeyed: bool,
}

impl Seat {
    pub(super) fn new(outpost: Box<dyn Outpost>, tick: Tick) -> Self {
        Self {
            outpost,
            ids: Vec::new(),
            numbers: HashMap::default(),
            admitted: tick,
            stands: tick,
            commanded_through: None,
            allowance: LEAST_ALLOWANCE,
            credit: LEAST_ALLOWANCE,
            new_sites: Vec::new(),
            packets: Vec::new(),
            has_obeyed: false,
        }
    }

    /// Runs towards the frontier for as long as it has credit. Returns where it stopped, if that is short.
    pub(super) fn scan(&mut self, frontier: Tick) -> Result<Option<Tick>, MonitorError> {
        if frontier > self.admitted {
            self.outpost.admit(frontier)?;
            self.admitted = frontier;
        }
        for site in self.outpost.census().take_news().sites {
            self.numbers.insert(site.id, self.ids.len() as u32);
            self.ids.push(site.id);
            self.new_sites.push(site);
        }
        while self.credit > 0
            && let Some(letter) = self.outpost.next_letter()
        {
            self.credit -= 1;
            self.post(letter);
        }
        let stopped_at = Some(self.outpost.scanned()).filter(|&scanned| scanned < frontier);
        if stopped_at.is_none() {
            self.credit = self.allowance;
        }
        Ok(stopped_at)
    }

    fn post(&mut self, letter: Letter) {
        Packet::add(&mut self.packets, self.numbers[&letter.line.site], letter);
    }

    pub(super) fn resume(&mut self) {
        self.allowance = (2 * self.allowance).min(MOST_ALLOWANCE);
        self.credit = self.allowance;
    }

    pub(super) fn obey(&mut self, orders: Vec<Packet>) -> Result<(), MonitorError> {
        debug_assert!(self.packets.is_empty(), "the hub would take them for replies");
        for packet in orders {
            let &site = self.ids.get(packet.site as usize).ok_or(MonitorError::Damaged)?;
            for command in packet.into_letters(site) {
                if !(self.stands..self.admitted).contains(&command.tick) {
                    return Err(MonitorError::Damaged);
                }
                self.commanded_through = self.commanded_through.max(Some(command.tick));
                if let Some(reply) = self.outpost.obey(&command)? {
                    self.post(reply);
                }
            }
        }
        self.allowance = (self.allowance / 2).max(LEAST_ALLOWANCE);
        self.credit = self.allowance;
        self.has_obeyed = true;
        Ok(())
    }

    pub(super) fn stand(&mut self, tick: Tick) -> Result<(), MonitorError> {
        if tick <= self.stands || Some(tick) <= self.commanded_through {
            return Ok(());
        }
        if tick > self.outpost.scanned() {
            return Err(MonitorError::Damaged);
        }
        self.stands = tick;
        self.outpost.stand(tick)
    }
}
