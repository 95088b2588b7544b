//! A host's keys whose rows are only forwarded.
//!
//! Under `auto` a key ships its rows until it has saved the price of a zone, and most keys never do. So their rows wait
//! together in one log, and an epoch's are sorted by key and encoded, with no window to slide and nothing to undo.

use std::ops::Range;

use foldhash::HashMap;

use super::forwarder::Forwarder;
use crate::Tick;
use crate::job::{LINGER, Label, MonitorError, Name};
use crate::protocol::agenda::Agenda;
use crate::protocol::rounds::Census;
use crate::protocol::run::Run;
use crate::protocol::sorting::sort_by_index;
use crate::protocol::wire::{Scan, Sender, Topic};
use crate::window::{Log, prefetch_one};

/// A key with so many rows waiting is better off with reporters, which stop at their allowance. So no more than these
/// are sent in vain, when it gets its first zone.
const BUSY_ROWS: u32 = 256;
/// Sorted by key, rows are all over the log, and so are fetched this far ahead.
const ROWS_AHEAD: usize = 16;
/// About what a row takes among a key's reports, with its share of their framing.
const ROW_BYTES: usize = 12;

/// A key keeps its *slot*, which is its index in `keys`, while it has forwarders or waiting rows.
pub(super) struct Forwarding {
    keys: Vec<Key>,
    slots: HashMap<u64, u32>,
    /// By slot, and apart from the keys since every row counts itself here.
    waiting_rows: Vec<u32>,
    vacant: Vec<u32>,
    /// Every site so far, with its alias, and the index of each.
    sites: Vec<Name>,
    aliases: Vec<u32>,
    site_indexes: HashMap<u64, u32>,
    /// The rows from `unseen` on are in no epoch yet. They are in order of tick, up to `sorted`.
    waiting: Log,
    unseen: u64,
    sorted: u64,
    /// One for each row that `waiting` holds.
    addresses: Vec<Address>,
    /// The slots of the keys that are to have reporters from the next epoch on.
    leaving: Vec<u32>,
    /// Each key's slot, by a tick no later than that at which one of its sites can be forgotten.
    lapses: Agenda<u32>,
}

#[derive(Default)]
struct Key {
    name: Name,
    /// By the index of their site, in order.
    forwarders: Vec<(u32, Forwarder)>,
    is_leaving: bool,
}

/// Whose a waiting row is: the slot of its key, and the index of its site.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Address {
    slot: u32,
    site: u32,
}

/// A forwarder, with its site and key.
pub(super) type Named<'a> = ([Name; 2], &'a Forwarder);

impl Forwarding {
    /// `None` unless a new site of the run would ship each row just as it comes, and its rows would be all its state.
    pub(super) fn of(run: &Run) -> Option<Self> {
        let job = &*run.job;
        let [timing] = &run.timings[..] else { return None };
        let has_whole_sums = timing.gap_through.is_none() && timing.skips_through.is_none();
        let keeps_only_rows = !job.plan.is_summed
            && job.plan.counters.is_empty()
            && run.blank_waves(0).is_ok_and(|waves| waves.is_empty());
        // A job that is traced takes the plain path throughout.
        let is_wanted = job.settings.keyed && !job.settings.traced;
        (is_wanted && job.conduct.falls_back && has_whole_sums && keeps_only_rows).then(|| Self {
            keys: Vec::new(),
            slots: HashMap::default(),
            waiting_rows: Vec::new(),
            vacant: Vec::new(),
            sites: Vec::new(),
            aliases: Vec::new(),
            site_indexes: HashMap::default(),
            waiting: Log::new(&job.plan, 0),
            unseen: 0,
            sorted: 0,
            addresses: Vec::new(),
            leaving: Vec::new(),
            lapses: Agenda::default(),
        })
    }

    #[inline]
    pub(super) fn slot(&self, key: u64) -> Option<u32> {
        self.slots.get(&key).copied()
    }

    /// Takes on a key that is about to have a row, and returns its slot.
    pub(super) fn admit(&mut self, name: Name) -> u32 {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.keys.push(Key::default());
            self.waiting_rows.push(0);
            self.keys.len() as u32 - 1
        });
        self.slots.insert(name.id, slot);
        self.keys[slot as usize].name = name;
        slot
    }

    /// The address of a key at a site, which is enrolled if it is new.
    #[inline]
    pub(super) fn address(
        &mut self,
        slot: u32,
        site: &(impl Label + ?Sized),
        (run, census): (&Run, &mut Census),
    ) -> Result<Address, MonitorError> {
        if let Some(&site) = self.site_indexes.get(&site.id()) {
            return Ok(Address { slot, site });
        }
        let name = Name::of(site);
        let site = self.sites.len() as u32;
        self.aliases.push(census.enrol(&name, &run.job.settings)?);
        self.site_indexes.insert(name.id, site);
        self.sites.push(name);
        Ok(Address { slot, site })
    }

    /// The log to which just one row for an address must then be added.
    #[inline]
    pub(super) fn log_for_row(&mut self, address: Address) -> &mut Log {
        self.addresses.push(address);
        let rows = &mut self.waiting_rows[address.slot as usize];
        *rows += 1;
        if *rows == BUSY_ROWS {
            self.mark_leaving(address.slot);
        }
        &mut self.waiting
    }

    /// Has a key's waiting rows go to its reporters, before the next epoch.
    pub(super) fn mark_leaving(&mut self, slot: u32) {
        if !std::mem::replace(&mut self.keys[slot as usize].is_leaving, true) {
            self.leaving.push(slot);
        }
    }

    /// Puts the waiting rows in order. Returns the slots of the keys that cannot be forwarded in the next epoch.
    pub(super) fn sort(&mut self, run: &Run, census: &mut Census) -> Vec<u32> {
        let held = self.waiting.held();
        if self.sorted < held.end {
            // The new rows must follow the last of those that were sorted and still wait.
            let first_compared = self.sorted.saturating_sub(1).max(self.unseen);
            let is_in_order = self.waiting.ticks()[self.waiting.place(first_compared)..].is_sorted();
            if !is_in_order && let Some(order) = self.waiting.sort_from(self.unseen) {
                let moved: Vec<Address> = order.into_iter().map(|place| self.addresses[place]).collect();
                self.addresses[self.waiting.place(self.unseen)..].copy_from_slice(&moved);
            }
            self.sorted = held.end;
            census.begin(self.waiting.tick(self.unseen));
            census.reach(self.waiting.tick(held.end - 1));
            // A site keeps its rows to itself until the first tick that is answered.
            for row in self.unseen..self.waiting.first_from(run.timings[0].start, self.unseen..held.end) {
                self.mark_leaving(self.addresses[self.waiting.place(row)].slot);
            }
        }
        self.leaving.clone()
    }

    /// Removes a key's forwarders, and visits each.
    pub(super) fn take_forwarders(&mut self, slot: u32, mut visit: impl FnMut(Named)) {
        let key = &mut self.keys[slot as usize];
        for (site, forwarder) in std::mem::take(&mut key.forwarders) {
            visit(([self.sites[site as usize].clone(), key.name.clone()], &forwarder));
        }
    }

    /// Lets go of the keys that are leaving, which have no forwarders. Visits each of their rows, with its site and key.
    pub(super) fn hand_on(
        &mut self,
        run: &Run,
        mut visit: impl FnMut([&Name; 2], &Log, u64) -> Result<(), MonitorError>,
    ) -> Result<(), MonitorError> {
        if self.leaving.iter().any(|&slot| self.waiting_rows[slot as usize] > 0) {
            let all = std::mem::replace(&mut self.waiting, Log::new(&run.job.plan, 0));
            let addresses = std::mem::take(&mut self.addresses);
            for row in std::mem::take(&mut self.unseen)..all.held().end {
                let address = addresses[all.place(row)];
                let key = &self.keys[address.slot as usize];
                if key.is_leaving {
                    visit([&self.sites[address.site as usize], &key.name], &all, row)?;
                } else {
                    self.waiting.push_from(&all, row, all.tick(row));
                    self.addresses.push(address);
                }
            }
            self.sorted = self.waiting.held().end;
        }
        for slot in std::mem::take(&mut self.leaving) {
            self.vacate(slot);
        }
        Ok(())
    }

    fn vacate(&mut self, slot: u32) {
        let key = std::mem::take(&mut self.keys[slot as usize]);
        debug_assert!(key.forwarders.is_empty());
        self.slots.remove(&key.name.id);
        self.waiting_rows[slot as usize] = 0;
        self.lapses.set(slot, Tick::MAX);
        self.vacant.push(slot);
    }

    /// Forgets the sites that would go on as new ones do, once the ticks before `until` stand.
    pub(super) fn forget(&mut self, run: &Run, until: Tick) {
        while let Some(slot) = self.lapses.pop_before(until.saturating_add(1)) {
            let key = &mut self.keys[slot as usize];
            key.forwarders.retain(|(_, forwarder)| lapse_of(run, forwarder) > until);
            match key.forwarders.iter().map(|(_, forwarder)| lapse_of(run, forwarder)).min() {
                Some(lapse) => self.lapses.set(slot, lapse),
                None if self.waiting_rows[slot as usize] == 0 && !key.is_leaving => self.vacate(slot),
                None => {}
            }
        }
    }

    /// Ships the rows before `until`, which have been sorted, and adds a scan for each of their keys.
    pub(super) fn forward(&mut self, run: &Run, census: &mut Census, until: Tick, scans: &mut Vec<Scan>) {
        let rows = self.unseen..self.waiting.first_from(until, self.unseen..self.sorted);
        let order = self.by_address(rows.clone());
        let mut encoded = Vec::new();
        let mut done = 0;
        for own in order.chunk_by(|(a, _), (b, _)| a.slot == b.slot) {
            done += own.len();
            self.prefetch(&order[done..], own.len());
            scans.push(self.forward_key(run, census, own, &mut encoded));
        }
        census.count_rows(rows.end - rows.start);

        self.unseen = rows.end;
        self.waiting.release(rows.end);
        self.addresses.drain(..self.addresses.len() - self.waiting.ticks().len());
    }

    /// Some waiting rows, in order of key, then of site, and then as they are.
    fn by_address(&self, rows: Range<u64>) -> Vec<(Address, u64)> {
        let mut order: Vec<(Address, u64)> = rows.map(|row| (self.addresses[self.waiting.place(row)], row)).collect();
        sort_by_index(&mut order, self.keys.len(), |(address, _)| address.slot);
        for own in order.chunk_by_mut(|(a, _), (b, _)| a.slot == b.slot) {
            own.sort_by_key(|&(address, _)| address.site);
        }
        order
    }

    /// Fetches so many more of the rows that are to be forwarded next, and the forwarders of the first.
    fn prefetch(&self, next: &[(Address, u64)], rows: usize) {
        for &(_, row) in next.iter().skip(ROWS_AHEAD).take(rows) {
            self.waiting.prefetch_row(row);
        }
        if let Some((address, _)) = next.first() {
            self.keys[address.slot as usize].forwarders.iter().take(rows).for_each(prefetch_one);
        }
    }

    /// The rows are of one key, in order of site and then of tick.
    fn forward_key(&mut self, run: &Run, census: &mut Census, rows: &[(Address, u64)], encoded: &mut Vec<u8>) -> Scan {
        let slot = rows[0].0.slot;
        let key = &mut self.keys[slot as usize];
        let mut scan = Scan::new(Topic { key: key.name.id, bundle: 0 });
        scan.reports.reserve(ROW_BYTES * rows.len());
        self.waiting_rows[slot as usize] -= rows.len() as u32;
        for own in rows.chunk_by(|(a, _), (b, _)| a == b) {
            let site = own[0].0.site;
            let place = key.forwarders.binary_search_by_key(&site, |&(known, _)| known).unwrap_or_else(|place| {
                key.forwarders.reserve_exact(1 + key.forwarders.len() / 4);
                key.forwarders.insert(place, (site, Forwarder::default()));
                place
            });
            let forwarder = &mut key.forwarders[place].1;
            let sent = forwarder.forward(run, &self.waiting, own.iter().map(|&(_, row)| row), encoded);
            scan.reports.push(Sender::Alias(self.aliases[site as usize]), encoded);
            census.count_shipping(sent.shipping_bytes);
            if sent.joins {
                scan.key.get_or_insert_with(|| key.name.text.clone());
                self.lapses.bring_forward(slot, lapse_of(run, forwarder));
            }
        }
        scan
    }

    /// In no order.
    pub(super) fn forwarders(&self) -> impl Iterator<Item = Named<'_>> {
        self.keys.iter().flat_map(|key| {
            let names = |site: u32| [self.sites[site as usize].clone(), key.name.clone()];
            key.forwarders.iter().map(move |(site, forwarder)| (names(*site), forwarder))
        })
    }
}

/// The tick from which a forwarder can be forgotten, if it gets no more rows.
fn lapse_of(run: &Run, forwarder: &Forwarder) -> Tick {
    run.job.settings.spans_after(forwarder.last_row(), LINGER + 1)
}
