//! The windows over all of a site's rows, with a tally for each key. They slide both ways, which is how a guess is undone.

use serde::{Deserialize, Serialize};

use super::keys::{Key, Keys};
use super::log::{Log, Mentioned, Size};
use super::tab::{Charge, Tab, runs_tabs};
use crate::Tick;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::tally::{Row, Step, Tally};
use crate::protocol::groups::wire::row_bits;
use crate::query::Lookback;
use crate::synopses::Window;
use crate::window::{Cursor, prefetch_one};

/// A distance back has to fit the bits that give its length.
const FURTHEST_BACK: u64 = (1 << 31) - 1;
/// About what a sum, and an item of a bag, take in a message.
const SUM_BITS: u64 = 24;
const ITEM_BITS: u64 = 72;

/// A place in the log, with what shipping all the rows before it takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) row: u64,
    pub(super) messages: u64,
    /// Each as a message, and all packed into one.
    pub(super) bytes: u64,
    pub(super) bits: u64,
    pub(super) text_bits: u64,
}

impl Mark {
    /// Passes a row forwards, for a sign of 1, or backwards.
    fn pass(&mut self, size: Size, sign: i64) {
        self.row = self.row.wrapping_add_signed(sign);
        self.messages = self.messages.wrapping_add_signed(sign * i64::from(size.is_message));
        self.bytes = self.bytes.wrapping_add_signed(sign * i64::from(size.bits.div_ceil(8)));
        self.bits = self.bits.wrapping_add_signed(sign * i64::from(size.bits));
        self.text_bits = self.text_bits.wrapping_add_signed(sign * i64::from(size.text_bits));
    }
}

/// The tallies are those of the rows in each cursor, on top of any totals that were loaded. The rows from `departed` up
/// to `arrived` have yet to enter or leave some window, or in a job that keeps no rows are all that there have been.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct KeyedWindow {
    pub(super) log: Log,
    pub(super) keys: Keys,
    pub(super) overall: Tally,
    /// How what it shows of that has changed since it was last told.
    pub(super) overall_drift: Tally,
    pub(super) departed: Mark,
    pub(super) arrived: Mark,
    /// One for each of the layout's lookbacks. That of a total only says how far rows have arrived.
    pub(super) cursors: Vec<Cursor>,
    /// The size of the texts of the keys that have rows in it. With totals: about that of all keys with their tallies.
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
    /// Some of the keys of the row in hand.
    slots: Vec<u32>,
    bytes: Vec<u8>,
}

impl KeyedWindow {
    pub(super) fn new(run: &GroupRun) -> Self {
        let layout = &run.layout;
        Self {
            log: Log::new(layout.values.len(), layout.items.len()),
            overall: Tally::zero(&layout.overall),
            overall_drift: Tally::zero(&layout.overall),
            cursors: vec![Cursor::default(); layout.lookbacks.len()],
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
        for &slot in slots {
            prefetch_one(self.keys.tab(slot));
        }
        for (mention, &slot) in (self.log.first_mention_of(number)..).zip(slots) {
            let earlier = self.keys.tab(slot).last.replace((number, mention));
            let earlier = earlier.filter(|&(earlier, _)| earlier < number && self.stays_for(run, earlier, row.tick));
            let back = earlier.map(|(_, earlier)| mention - earlier).filter(|&back| back <= FURTHEST_BACK);
            if back.is_none() {
                text_bits = text_bits.saturating_add(self.keys.tab(slot).text_bits);
            }
            self.scratch.mentions.push(Mentioned { slot, back: back.unwrap_or(0) as u32 });
        }
        let Scratch { mentions, bytes, .. } = &mut self.scratch;
        let backs = mentions.iter().map(|mentioned| mentioned.back);
        let bits = row_bits(&run.layout, row.tick - self.log.last_tick, row, backs, bytes) + u64::from(text_bits);
        let is_message = !run.plan().is_summed || number == 0 || row.tick > self.log.last_tick;
        self.log.push(row, mentions, Size { bits: bits.try_into().unwrap_or(u32::MAX), text_bits, is_message });
        bits.div_ceil(8)
    }

    /// Whether a row is still needed once the next has come at a tick.
    fn stays_for(&self, run: &GroupRun, row: u64, tick: Tick) -> bool {
        run.layout.lookbacks.iter().any(|lookback| match lookback.window {
            Window::Rows(size) => self.log.held().end - row < size,
            _ => self.log.tick(row).saturating_add(lookback.reach().unwrap_or(lookback.lag)) > tick,
        })
    }

    /// Starts a key's tally from the totals of earlier rows.
    pub(super) fn load(&mut self, slot: u32, tally: Tally) {
        self.keys[slot].tally = tally;
        self.key_bits += size_in_totals(&self.keys, slot);
    }

    /// Takes the loaded totals to have all that they should at a tick, whichever of those rows the log has too.
    pub(super) fn skip_totals_to(&mut self, run: &GroupRun, tick: Tick) {
        for (cursor, lookback) in self.cursors.iter_mut().zip(&run.layout.lookbacks) {
            while lookback.is_total() && self.log.tick(cursor.arrived).saturating_add(lookback.lag) <= tick {
                cursor.arrived += 1;
            }
        }
    }

    /// The next tick at which a row comes or goes, as far as the log has them.
    #[inline]
    pub(super) fn next_tick(&self, run: &GroupRun) -> Tick {
        let next_move = |(&cursor, &lookback): (&Cursor, &Lookback)| {
            self.log.tick(cursor.arrived).saturating_add(lookback.lag).min(self.next_expiry(cursor, lookback))
        };
        self.cursors.iter().zip(&run.layout.lookbacks).map(next_move).fold(Tick::MAX, Tick::min)
    }

    #[inline]
    fn next_expiry(&self, cursor: Cursor, lookback: Lookback) -> Tick {
        match lookback.reach() {
            Some(reach) if cursor.departed < cursor.arrived => self.log.tick(cursor.departed).saturating_add(reach),
            _ => Tick::MAX,
        }
    }

    /// Applies every change up to and including a tick.
    pub(super) fn slide_to(&mut self, run: &GroupRun, tick: Tick) {
        while self.log.tick(self.arrived.row) <= tick {
            self.arrived.pass(self.log.size(self.arrived.row), 1);
        }
        for (place, &lookback) in run.layout.lookbacks.iter().enumerate() {
            let mut cursor = self.cursors[place];
            while self.log.tick(cursor.arrived).saturating_add(lookback.lag) <= tick {
                self.apply(run, lookback, cursor.arrived, 1);
                cursor.arrived += 1;
            }
            let is_overfull =
                |it: Cursor| matches!(lookback.window, Window::Rows(size) if it.arrived - it.departed > size);
            while self.next_expiry(cursor, lookback) <= tick || is_overfull(cursor) {
                self.apply(run, lookback, cursor.departed, -1);
                cursor.departed += 1;
            }
            self.cursors[place] = cursor;
        }
        let first_live = self.first_live(run);
        while self.departed.row < first_live {
            self.departed.pass(self.log.size(self.departed.row), 1);
        }
    }

    /// Undoes every change after a tick. The log must still hold the windows of that tick.
    pub(super) fn slide_back_to(&mut self, run: &GroupRun, tick: Tick) {
        for (place, &lookback) in run.layout.lookbacks.iter().enumerate() {
            self.cursors[place] = self.take_back(run, self.cursors[place], lookback, tick);
        }
        while self.arrived.row > self.log.held().start && self.log.tick(self.arrived.row - 1) > tick {
            self.arrived.pass(self.log.size(self.arrived.row - 1), -1);
        }
        let first_live = self.first_live(run);
        while self.departed.row > first_live {
            self.departed.pass(self.log.size(self.departed.row - 1), -1);
        }
        self.drain_touched(|_, _| {});
    }

    /// The same for one lookback. Returns where its cursor then is.
    fn take_back(&mut self, run: &GroupRun, mut cursor: Cursor, lookback: Lookback, tick: Tick) -> Cursor {
        let first = self.log.held().start;
        let mut end = cursor.arrived;
        while end > first && self.log.tick(end - 1).saturating_add(lookback.lag) > tick {
            end -= 1;
        }
        let had_not_left = |window: &Self, row: u64| match lookback.window {
            Window::Rows(size) => row.saturating_add(size) >= end,
            _ => lookback.reach().is_some_and(|reach| window.log.tick(row).saturating_add(reach) > tick),
        };
        while cursor.departed > first && had_not_left(self, cursor.departed - 1) {
            cursor.departed -= 1;
            self.apply(run, lookback, cursor.departed, 1);
        }
        while cursor.arrived > end {
            cursor.arrived -= 1;
            self.apply(run, lookback, cursor.arrived, -1);
        }
        cursor
    }

    /// Where `departed` belongs.
    #[inline]
    fn first_live(&self, run: &GroupRun) -> u64 {
        let first_of = |(cursor, lookback): (&Cursor, &Lookback)| {
            if lookback.is_total() { cursor.arrived } else { cursor.departed }
        };
        let firsts = self.cursors.iter().zip(&run.layout.lookbacks).map(first_of);
        firsts.min().filter(|_| run.horizon().keeps_rows).unwrap_or(0)
    }

    /// Adds `sign` times a row to one lookback's part of the tallies and the drifts.
    fn apply(&mut self, run: &GroupRun, lookback: Lookback, number: u64, sign: i64) {
        let layout = &run.layout;
        let row = self.log.row(number);
        let step = &mut self.scratch.step;
        // A step has a pane for each key, and one with no key for all its rows.
        let is_one_keys = run.plan().is_summed && !self.log.mentions(number).is_empty();
        if !layout.overall.is_unused() && !is_one_keys {
            step.set(&layout.overall, row, sign, |over| over == lookback);
            self.overall.take(&layout.overall, step, Some(&mut self.overall_drift));
        }
        step.set(&layout.own, row, sign, |over| over == lookback);
        let has_totals = run.horizon().has_totals;
        let charge = if runs_tabs(run) { Charge::of(&layout.own, step) } else { None };
        let mentions = self.log.mentions(number);
        for mentioned in mentions {
            prefetch_one(self.keys.tab(mentioned.slot));
        }
        let refused = &mut self.scratch.slots;
        refused.clear();
        for &Mentioned { slot, .. } in mentions {
            let tab = self.keys.tab(slot);
            let text_before = size_of_text(tab);
            tab.rows = tab.rows.wrapping_add_signed(sign as i32);
            if !has_totals {
                self.key_bits = self.key_bits + size_of_text(tab) - text_before;
            }
            if !charge.is_some_and(|charge| tab.take(charge)) {
                refused.push(slot);
            }
        }

        if refused.len() > 1 {
            self.keys.prefetch(refused.iter().copied());
        }
        let size = |keys: &Keys, slot: u32| if has_totals { size_in_totals(keys, slot) } else { 0 };
        for &slot in &*refused {
            if !std::mem::replace(&mut self.keys.tab(slot).is_touched, true) {
                self.touched.push(slot);
            }
            self.key_bits -= size(&self.keys, slot);
            let Key { tally, link, .. } = &mut self.keys[slot];
            tally.take(&layout.own, step, link.as_mut().map(|link| &mut link.drift));
            self.key_bits += size(&self.keys, slot);
        }
    }

    /// Lists a key to be checked although its tally has not changed, as its fence may have.
    pub(super) fn touch(&mut self, slot: u32) {
        let tab = self.keys.tab(slot);
        tab.close();
        if !std::mem::replace(&mut tab.is_touched, true) {
            self.touched.push(slot);
        }
    }

    #[inline]
    pub(super) fn drain_touched(&mut self, mut visit: impl FnMut(u32, &mut Keys)) {
        for slot in self.touched.drain(..) {
            self.keys.tab(slot).is_touched = false;
            visit(slot, &mut self.keys);
        }
    }

    /// Lets go of the rows before `end`, and of the keys that only they had.
    pub(super) fn release(&mut self, end: u64) {
        for row in self.log.held().start..end {
            let gone = &mut self.scratch.slots;
            gone.clear();
            for &Mentioned { slot, .. } in self.log.mentions(row) {
                if self.keys.tab(slot).last.take_if(|&mut (last, _)| last == row).is_some() {
                    gone.push(slot);
                }
            }
            self.keys.prefetch(gone.iter().copied());
            for &slot in &*gone {
                self.keys.free_if_idle(slot);
            }
        }
        self.log.release(end.max(self.log.held().start));
    }
}

#[inline]
fn size_of_text(tab: &Tab) -> u64 {
    if tab.rows > 0 { tab.text_bits.into() } else { 0 }
}

fn size_in_totals(keys: &Keys, slot: u32) -> u64 {
    let tally = &keys[slot].tally;
    let sums = tally.sums.len() as u64;
    let items = tally.size() as u64 - sums;
    let text_bits = u64::from(keys.tabs[slot as usize].text_bits);
    if tally.is_zero() { 0 } else { text_bits + SUM_BITS * sums + ITEM_BITS * items }
}
