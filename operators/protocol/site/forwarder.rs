//! A site and key that has only ever shipped its rows. It keeps nothing but the bytes that it has sent.
//!
//! It says just what a [`Reporter`] would, and can become one at any tick.

use super::reporter::Reporter;
use super::state::{BundleState, SiteState, Turn};
use super::tariff::{Tariff, rows_measured_by};
use crate::Tick;
use crate::job::Name;
use crate::protocol::run::Run;
use crate::protocol::wire::Arrival;
use crate::window::Log;

/// A shorter history is not worth trimming.
const LEAST_TRIMMED_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct Forwarder {
    /// Before the last epoch in which it had rows, and after that.
    before: Progress,
    now: Progress,
    /// Its latest rows, encoded: all those since `before`, and those that were in some window then. The first is dated.
    history: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    rows: u64,
    /// The tick of the last of them, and the number of the latest that opened.
    last_row: Tick,
    opening: u64,
}

/// What a forwarder has sent in an epoch.
pub(super) struct Forwarded {
    /// The coordinator may not know the site.
    pub(super) joins: bool,
    /// The size of the rows as a [`Tariff`] estimates it.
    pub(super) shipping_bytes: u64,
}

impl Progress {
    fn last_row(self) -> Option<Tick> {
        (self.rows > 0).then_some(self.last_row)
    }
}

impl Forwarder {
    pub(super) fn last_row(&self) -> Tick {
        self.now.last_row
    }

    /// Ships some of a log's rows, which are all that it has in a new epoch, and sets `encoded` to them.
    #[inline]
    pub(super) fn forward(
        &mut self,
        run: &Run,
        log: &Log,
        rows: impl Iterator<Item = u64>,
        encoded: &mut Vec<u8>,
    ) -> Forwarded {
        if 2 * self.history.len() > self.history.capacity().max(2 * LEAST_TRIMMED_BYTES) {
            self.trim(run);
        }
        let format = &run.job.format;
        encoded.clear();
        let mut joins = false;
        let mut shipping_bytes = 0;
        self.before = self.now;
        for row in rows {
            let tick = log.tick(row);
            let opens = format.opens(tick, self.now.last_row());
            let is_dated = opens && self.now.rows == self.before.rows;
            let previous = self.now.last_row().filter(|_| !is_dated);
            let length = encoded.len();
            format.encode(log, row, Arrival { tick, previous }, encoded);

            let opening = if opens { self.now.rows } else { self.now.opening };
            shipping_bytes += rows_measured_by(self.now.rows - opening) * (encoded.len() - length) as u64;
            joins |= opens;
            self.now = Progress { rows: self.now.rows + 1, last_row: tick, opening };
        }
        if self.history.capacity() - self.history.len() < encoded.len() {
            // Growing is slow, and a site that has had rows twice will have more.
            self.history.reserve(encoded.len() + 3 * self.history.len());
        }
        self.history.extend_from_slice(encoded);
        Forwarded { joins, shipping_bytes }
    }

    /// Lets go of the rows that have left every window. They all stand.
    #[cold]
    fn trim(&mut self, run: &Run) {
        let log = self.rows(run);
        let window = run.timings[0].windows.at(&log, self.now.last_row);
        self.history.clear();
        let mut previous = None;
        // The next row may count its tick from the last.
        for row in window.first_held().min(self.now.rows - 1)..self.now.rows {
            let tick = log.tick(row);
            run.job.format.encode(&log, row, Arrival { tick, previous: previous.replace(tick) }, &mut self.history);
        }
        // The next trim then waits for as many new bytes as it will have to read again.
        self.history.reserve(3 * self.history.len());
    }

    fn rows(&self, run: &Run) -> Log {
        let mut log = Log::new(&run.job.plan, 0);
        let mut rest = &self.history[..];
        let mut previous = None;
        while let Some(arrival) = run.job.format.decode(previous, &mut rest, &mut log) {
            previous = Some(arrival.tick);
        }
        debug_assert!(rest.is_empty());
        log.renumber(self.now.rows);
        log
    }

    /// The state of a site that has taken the same rows into its epochs, and has applied those before `tick`. That is
    /// either after the last of them, or the start of the last epoch.
    pub(super) fn to_state(
        &self,
        run: &Run,
        [site, key]: [Name; 2],
        blanks: Vec<BundleState>,
        tick: Tick,
    ) -> SiteState {
        let applied = if self.now.last_row < tick { self.now } else { self.before };
        let mut state = SiteState::new(run, site, key, self.rows(run), blanks);
        state.tariff = Tariff::after(applied.last_row(), applied.opening);
        state.tariff.extend(&run.job.format, &state.log, applied.rows..self.now.rows);
        if let Some(last_row) = applied.last_row() {
            let Turn { reporter, at, .. } = state.turn(run, 0);
            *reporter = Reporter::shipping(&at, last_row);
        }
        state
    }
}
