//! How a site makes itself known to its coordinator.

use std::ops::Range;

use super::state::{Mode, Reporter};
use crate::Tick;
use crate::geometry::Change;
use crate::protocol::site::context::{Context, Outbox};
use crate::protocol::strategy::ROWS_WORTH_A_VECTOR;
use crate::protocol::wire::{CREDIT_UNIT, Presence, Report, Section, Sections};

impl Reporter {
    /// Makes itself known, once it has rows and they may be answered for.
    pub(super) fn join(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        if !self.has_untold_rows() {
            return;
        }
        if tick < at.timing.start || self.has_gap(at) {
            return self.wait(at, tick, outbox);
        }
        // While other sites wait, no zone can come to end the reports of every change.
        let has_waited = self.gap.take().is_some();
        self.mode = Mode::Reporting;
        let is_new = self.backlog.is_all_at(at, tick);
        let must_ship = is_new || has_waited || at.log.is_summed();
        if at.conduct.falls_back && (must_ship || !self.can_pay_for_its_vector(at, tick)) {
            return self.join_by_shipping(at, tick, outbox);
        }
        let sections = self.vector.take_all(at, None);
        self.send(at, Report { tick, presence: Presence::Joins, sections, ..Report::default() }, outbox);
    }

    fn wait(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        if !at.has_waves() {
            self.backlog.lose_history();
        }
        if tick >= at.timing.start && matches!(self.mode, Mode::Absent) {
            self.mode = Mode::Waiting;
            let zero = Section { change: Change::zero(&at.parts[0].plan.model), ..Section::default() };
            let sections = Sections::from([zero]);
            self.post(at, &Report { tick, presence: Presence::Waits, sections, ..Report::default() }, outbox);
        }
    }

    /// Whether a window of rows has any that are missing from the sums.
    fn has_gap(&self, at: &Context) -> bool {
        let Some(missing) = self.gap else { return false };
        let mut windows = at.timing.row_windows.iter();
        windows.any(|&(lookback, size)| self.vector.window[lookback].arrived.saturating_sub(missing) < size)
    }

    /// Whether the rows that it has had before joining have saved enough to send their total in their place.
    fn can_pay_for_its_vector(&self, at: &Context, tick: Tick) -> bool {
        // With no keys, each site's loan covers the messages.
        if at.settings.keyed && self.arrived() - self.told < ROWS_WORTH_A_VECTOR {
            return false;
        }
        let sections = self.vector.clone().take_all(at, None);
        let mut bytes = Vec::new();
        let report = Report { tick, presence: Presence::Joins, sections, ..Report::default() };
        report.encode(at.parts, at.format, 0, &mut bytes);
        self.backlog.clone().take_credit(at, self.live(at), tick) * CREDIT_UNIT >= bytes.len() as i64
    }

    fn join_by_shipping(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        // Rows that have their own ticks are taken to be sent at those, or else at the bundle's first.
        let is_on_time = |rows: &Range<u64>| {
            !at.settings.horizon.is_timed || at.log.tick(rows.start).max(at.timing.hub_start) == tick
        };
        let Some(rows) = self.backlog.telling_rows(at, self.live(at), self.told).filter(is_on_time) else {
            return self.hand_over(at, tick, Presence::Joins, outbox);
        };
        self.mode = Mode::Shipping;
        self.vector.discard(at);
        // The coordinator takes a long gap for a join, just as it does a whole tick.
        let has_paused = at.format.opens(at.log.tick(rows.start), Some(self.last_sent));
        let previous = (has_paused && self.has_spoken_in_epoch).then_some(self.last_sent);
        self.ship(at, rows, tick, previous, outbox);
    }
}
