//! One window over all of a site's rows, with a tally for each key. It slides both ways, which is how a guess is undone.

use serde::{Deserialize, Serialize};

use super::keys::{Key, Keys};
use super::log::{Log, Mentioned, Size};
use crate::Tick;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::tally::{Row, Step, Tally};
use crate::protocol::groups::wire::row_bits;
use crate::synopses::Window;

/// A distance back has to fit the bits that give its length.
const FURTHEST_BACK: u64 = (1 << 31) - 1;
/// About what a sum, and an item of a bag, take in a message.
const SUM_BITS: u64 = 24;
const ITEM_BITS: u64 = 72;

/// A place in the log, with what shipping all the rows before it takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) row: u64,
    /// Each as a message, and all packed into one.
    pub(super) bytes: u64,
    pub(super) bits: u64,
    pub(super) text_bits: u64,
}

impl Mark {
    /// Passes a row forwards, for a sign of 1, or backwards.
    fn pass(&mut self, size: Size, sign: i64) {
        self.row = self.row.wrapping_add_signed(sign);
        self.bytes = self.bytes.wrapping_add_signed(sign * i64::from(size.bits.div_ceil(8)));
        self.bits = self.bits.wrapping_add_signed(sign * i64::from(size.bits));
        self.text_bits = self.text_bits.wrapping_add_signed(sign * i64::from(size.text_bits));
    }
}

/// The tallies are those of the rows from `departed` up to `arrived`, on top of any that were loaded.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct KeyedWindow {
    pub(super) log: Log,
    pub(super) keys: Keys,
    pub(super) overall: Tally,
    /// How what it shows of that has changed since it was last told.
    pub(super) overall_drift: Tally,
    pub(super) departed: Mark,
    pub(super) arrived: Mark,
    /// The size of the texts of the keys that have rows in it. With no window: about that of all keys with their tallies.
    pub(super) key_bits: u64,
    /// The keys whose tallies have changed, for the owner to take.
    touched: Vec<u32>,
    #[serde(skip)]
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    step: Step,
    mentions: Vec<Mentioned>,
    bytes: Vec<u8>,
}

impl KeyedWindow {
    pub(super) fn new(run: &GroupRun) -> Self {
        let layout = &run.layout;
        Self {
            log: Log::new(layout.values.len(), layout.items.len()),
            overall: Tally::zero(&layout.overall),
            overall_drift: Tally::zero(&layout.overall),
            ..Self::default()
        }
    }

    pub(super) fn rows(&self) -> u64 {
        self.arrived.row - self.departed.row
    }

    /// Adds a row to the log, ahead of the window. Returns the bytes that shipping it takes.
    pub(super) fn append(&mut self, run: &GroupRun, row: Row, slots: &[u32]) -> u64 {
        let number = self.log.held().end;
        let mut text_bits = 0u32;
        self.scratch.mentions.clear();
        for (mention, &slot) in (self.log.first_mention_of(number)..).zip(slots) {
            let earlier = self.keys[slot].last.replace((number, mention));
            let earlier = earlier.filter(|&(earlier, _)| earlier < number && self.stays_for(run, earlier, row.tick));
            let back = earlier.map(|(_, earlier)| mention - earlier).filter(|&back| back <= FURTHEST_BACK);
            if back.is_none() {
                text_bits = text_bits.saturating_add(self.keys[slot].text_bits);
            }
            self.scratch.mentions.push(Mentioned { slot, back: back.unwrap_or(0) as u32 });
        }
        let Scratch { mentions, bytes, .. } = &mut self.scratch;
        let backs = mentions.iter().map(|mentioned| mentioned.back);
        let bits = row_bits(&run.layout, row.tick - self.log.last_tick, row, backs, bytes) + u64::from(text_bits);
        self.log.push(row, mentions, Size { bits: bits.try_into().unwrap_or(u32::MAX), text_bits });
        bits.div_ceil(8)
    }

    /// Whether a row is still in the window once the next has come at a tick. With no window no row is kept for long.
    fn stays_for(&self, run: &GroupRun, row: u64, tick: Tick) -> bool {
        match run.window() {
            Window::Span(span) => self.log.tick(row).saturating_add(span) > tick,
            Window::Rows(size) => self.log.held().end - row < size,
            Window::All => false,
        }
    }

    /// With no window: starts a key's tally from what earlier rows added up to.
    pub(super) fn load(&mut self, slot: u32, tally: Tally) {
        self.keys[slot].tally = tally;
        self.key_bits += size_in_totals(&self.keys[slot]);
    }

    /// The next tick at which a row comes or goes, as far as the log has them.
    #[inline]
    pub(super) fn next_tick(&self, run: &GroupRun) -> Tick {
        self.log.tick(self.arrived.row).min(self.next_expiry(run))
    }

    #[inline]
    fn next_expiry(&self, run: &GroupRun) -> Tick {
        match run.window() {
            Window::Span(span) if self.rows() > 0 => self.log.tick(self.departed.row).saturating_add(span),
            _ => Tick::MAX,
        }
    }

    /// Applies every change up to and including a tick.
    pub(super) fn slide_to(&mut self, run: &GroupRun, tick: Tick) {
        while self.log.tick(self.arrived.row) <= tick {
            self.apply(run, self.arrived.row, 1);
            self.arrived.pass(self.log.size(self.arrived.row), 1);
        }
        while self.next_expiry(run) <= tick || matches!(run.window(), Window::Rows(size) if self.rows() > size) {
            self.apply(run, self.departed.row, -1);
            self.departed.pass(self.log.size(self.departed.row), 1);
        }
    }

    /// Undoes every change after a tick. The log must still hold the window of that tick.
    pub(super) fn slide_back_to(&mut self, run: &GroupRun, tick: Tick) {
        let first = self.log.held().start;
        let mut end = self.arrived.row;
        while end > first && self.log.tick(end - 1) > tick {
            end -= 1;
        }
        let had_not_left = |window: &Self, row: u64| match run.window() {
            Window::Span(span) => window.log.tick(row).saturating_add(span) > tick,
            Window::Rows(size) => row.saturating_add(size) >= end,
            Window::All => false,
        };
        while self.departed.row > first && had_not_left(self, self.departed.row - 1) {
            self.departed.pass(self.log.size(self.departed.row - 1), -1);
            self.apply(run, self.departed.row, 1);
        }
        while self.arrived.row > end {
            self.arrived.pass(self.log.size(self.arrived.row - 1), -1);
            self.apply(run, self.arrived.row, -1);
        }
        self.drain_touched(|_, _| {});
    }

    /// Adds `sign` times a row to the tallies and the drifts.
    fn apply(&mut self, run: &GroupRun, number: u64, sign: i64) {
        let layout = &run.layout;
        let row = self.log.row(number);
        let step = &mut self.scratch.step;
        if !layout.overall.is_unused() {
            step.set(&layout.overall, row, sign);
            self.overall.take(&layout.overall, step, Some(&mut self.overall_drift));
        }
        step.set(&layout.own, row, sign);
        let size = if run.window() == Window::All { size_in_totals } else { size_of_text };
        for &Mentioned { slot, .. } in self.log.mentions(number) {
            let key = &mut self.keys[slot];
            self.key_bits -= size(key);
            key.tally.take(&layout.own, step, key.link.as_mut().map(|link| &mut link.drift));
            key.rows = key.rows.wrapping_add_signed(sign);
            self.key_bits += size(key);
            if !std::mem::replace(&mut key.is_touched, true) {
                self.touched.push(slot);
            }
        }
    }

    /// Lists a key to be checked although its tally has not changed.
    pub(super) fn touch(&mut self, slot: u32) {
        if !std::mem::replace(&mut self.keys[slot].is_touched, true) {
            self.touched.push(slot);
        }
    }

    #[inline]
    pub(super) fn drain_touched(&mut self, mut visit: impl FnMut(u32, &Key)) {
        for slot in self.touched.drain(..) {
            self.keys[slot].is_touched = false;
            visit(slot, &self.keys[slot]);
        }
    }

    /// Lets go of the rows before `end`, and of the keys that only they had.
    pub(super) fn release(&mut self, end: u64) {
        for row in self.log.held().start..end {
            for &Mentioned { slot, .. } in self.log.mentions(row) {
                if self.keys[slot].last.take_if(|&mut (last, _)| last == row).is_some() {
                    self.keys.free_if_idle(slot);
                }
            }
        }
        self.log.release(end.max(self.log.held().start));
    }
}

#[inline]
fn size_of_text(key: &Key) -> u64 {
    if key.rows > 0 { key.text_bits.into() } else { 0 }
}

fn size_in_totals(key: &Key) -> u64 {
    let sums = key.tally.sums.len() as u64;
    let items = key.tally.size() as u64 - sums;
    if key.tally.is_zero() { 0 } else { u64::from(key.text_bits) + SUM_BITS * sums + ITEM_BITS * items }
}
