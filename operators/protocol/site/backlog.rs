//! The rows that a site has not shipped: what they have saved, and what it would take to go back to shipping.
//!
//! No row is shipped twice. So a row that is still needed holds back the price of sending it late, and only the rest
//! of what it saved goes to the coordinator's account. The way back is then always paid for.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::context::Context;
use crate::Tick;
use crate::protocol::strategy::BYTES_PERCENT;
use crate::protocol::wire::{CREDIT_UNIT, Handover};
use crate::window::{Cursor, Waves};

/// Working out credit takes longer than the rest of a report. So it may wait for one row in so many of those that have
/// had theirs, and for so many rows at the most.
const CREDITED_ROWS_FOR_ONE_THAT_WAITS: u64 = 16;
const MOST_WAITING_ROWS: u64 = 128;

/// The `window` that its methods take has the rows that have yet to enter or leave any of the bundle's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Backlog {
    /// The first row that the coordinator has not had, and may need.
    shipped: u64,
    /// The rows from there on are all held, and are all that the coordinator lacks to work out the site's vector.
    is_complete: bool,
    /// The rows that have had their credit, the tariff's total after them, and the reserve then.
    credited: Range<u64>,
    credited_bytes: u64,
    reserved: u64,
    /// In hundredths of a byte: what was too little to pass on.
    remainder: i64,
}

impl Backlog {
    /// That of a site with no rows.
    pub(super) fn new() -> Self {
        Self { shipped: 0, is_complete: true, credited: 0..0, credited_bytes: 0, reserved: 0, remainder: 0 }
    }

    /// That of a site whose coordinator has had, or has no need of, the rows before this one.
    pub(super) fn starting_at(at: &Context, row: u64) -> Self {
        Self { shipped: row, credited: row..row, credited_bytes: at.tariff.before(row).bytes, ..Self::new() }
    }

    /// Starts the count of credit anew at a row, with the same rows outstanding.
    pub(super) fn restart_credit(&mut self, at: &Context, row: u64) {
        *self = Self { shipped: self.shipped, is_complete: self.is_complete, ..Self::starting_at(at, row) };
    }

    /// Notes that the site's vector holds more than its rows can show.
    pub(super) fn lose_history(&mut self) {
        self.is_complete = false;
    }

    /// Keeps the rows that fed its waves only for as long as they are cheaper to send than the waves.
    pub(super) fn follow(&mut self, at: &Context, window: Cursor, tick: Tick) {
        if self.keeps_history(at) {
            let history = packed_bytes(at, self.shipped..window.arrived);
            let instead = packed_bytes(at, self.in_window(window)) + wave_bytes(at, tick);
            self.is_complete = at.conduct.falls_back && history <= instead;
        }
    }

    fn keeps_history(&self, at: &Context) -> bool {
        self.is_complete && at.has_waves()
    }

    /// The first row that it may yet read, besides those of the window.
    pub(super) fn first_needed(&self, has_waves: bool) -> u64 {
        if self.is_complete && has_waves { self.shipped } else { u64::MAX }
    }

    /// Its rows that have yet to leave the window.
    fn in_window(&self, window: Cursor) -> Range<u64> {
        self.shipped.max(window.departed)..window.arrived
    }

    /// The rows that a handover would have.
    fn owed(&self, at: &Context, window: Cursor) -> Range<u64> {
        if self.keeps_history(at) { self.shipped..window.arrived } else { self.in_window(window) }
    }

    /// For a site that joins: some rows that give all of its vector, if it has such. `untold` is its first new row.
    pub(super) fn telling_rows(&self, at: &Context, window: Cursor, untold: u64) -> Option<Range<u64>> {
        let rows = if self.is_complete && self.shipped == untold {
            self.shipped..window.arrived
        } else if at.has_waves() || at.settings.horizon.has_totals {
            return None;
        } else {
            self.in_window(window)
        };
        (!rows.is_empty()).then_some(rows)
    }

    /// Whether all that the coordinator lacks came at this tick.
    pub(super) fn is_all_at(&self, at: &Context, tick: Tick) -> bool {
        self.is_complete && self.shipped >= at.log.held().start && at.log.tick(self.shipped) == tick
    }

    /// Whether enough rows have come to work out their credit. A row earns more than it adds to the reserve, so to wait
    /// only leaves the account short. Waves may grow by more.
    pub(super) fn is_credit_due(&self, at: &Context, window: Cursor) -> bool {
        let may_wait = (self.credited.end - self.credited.start) / CREDITED_ROWS_FOR_ONE_THAT_WAITS;
        at.has_waves() || window.arrived - self.credited.end >= may_wait.min(MOST_WAITING_ROWS)
    }

    /// The credit since it was last taken, in the units that a report has.
    pub(super) fn take_credit(&mut self, at: &Context, window: Cursor, tick: Tick) -> i64 {
        let bytes = at.tariff.before(window.arrived).bytes;
        let waves = if self.is_complete { 0 } else { wave_bytes(at, tick) };
        let reserve = packed_bytes(at, self.owed(at, window)) + waves;
        self.remainder += BYTES_PERCENT * (bytes - self.credited_bytes) as i64;
        self.remainder -= 100 * (reserve as i64 - self.reserved as i64);
        self.credited.end = window.arrived;
        self.credited_bytes = bytes;
        self.reserved = reserve;

        let credit = self.remainder.div_euclid(100 * CREDIT_UNIT);
        self.remainder = self.remainder.rem_euclid(100 * CREDIT_UNIT);
        credit
    }

    /// Gives up all that it owes at a tick, which frees its reserve.
    pub(super) fn hand_over(&mut self, at: &Context, window: Cursor, tick: Tick) -> Handover {
        let mut rows = at.format.empty_log();
        for row in self.owed(at, window) {
            rows.push_from(at.log, row, at.log.tick(row));
        }
        let waves = if self.is_complete { Vec::new() } else { waves_at(at, window, tick) };
        self.shipped = window.arrived;
        self.is_complete = true;
        Handover { rows, waves }
    }
}

fn packed_bytes(at: &Context, rows: Range<u64>) -> u64 {
    at.tariff.of(rows).packed_bits.div_ceil(8)
}

fn wave_bytes(at: &Context, tick: Tick) -> u64 {
    at.waves.iter().map(|waves| waves.size_at(tick)).sum()
}

/// The encoded waves at the end of a tick. They have been run to the end of the epoch, so a copy from its start is
/// run up to that tick.
fn waves_at(at: &Context, window: Cursor, tick: Tick) -> Vec<Vec<u8>> {
    let Some(earlier) = at.earlier_waves else { return at.waves.iter().flat_map(Waves::encode_all).collect() };
    let mut encoded = Vec::new();
    for mut waves in earlier.waves.iter().cloned() {
        let outcome = waves.run(at.log, earlier.first_row..window.arrived, at.timing.skips_through, tick + 1);
        debug_assert!(outcome.is_ok(), "they have had these rows before");
        encoded.extend(waves.encode_all());
    }
    encoded
}
