//! How a site ships its rows, once reporting would cost more.

use super::state::{Mode, Site};
use crate::Tick;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::wire::{Message, Shipment};

/// With no window, a site keeps so many rows that it has not shipped before it leaves their place to its tallies.
const UNSHIPPED_ROWS_KEPT: u64 = 1 << 12;

impl Site {
    /// Starts to ship its rows, with those of its window that the hub lacks.
    pub(super) fn surrender(&mut self, run: &GroupRun, tick: Tick, outbox: &mut Vec<u8>) {
        self.remember(tick);
        let start = outbox.len();
        let transfer = self.window.transfer(run, self.standing.account.continuation(&self.window));
        let gap = tick - self.standing.clock;
        if run.ships_rows() {
            Shipment::Transfer(transfer).encode(&run.layout, gap, outbox);
        } else {
            Message::Surrender(transfer).encode(&run.layout, gap, self.handles.bound(), outbox);
        }
        self.standing.mode = Mode::Shipping;
        self.note_shipped(tick, outbox.len() - start);
    }

    pub(super) fn ship(&mut self, run: &GroupRun, tick: Tick, outbox: &mut Vec<u8>) {
        let rows = self.standing.account.shipped.map_or(0, |shipped| shipped.row)..self.window.arrived.row;
        if rows.is_empty() {
            return;
        }
        self.remember(tick);
        let start = outbox.len();
        let mut gap = tick - self.standing.clock;
        for row in rows {
            Shipment::Row(self.window.shipped_row(row, 0)).encode(&run.layout, std::mem::take(&mut gap), outbox);
        }
        self.note_shipped(tick, outbox.len() - start);
    }

    fn note_shipped(&mut self, tick: Tick, bytes: usize) {
        self.standing.clock = tick;
        self.standing.account.spend(bytes);
        self.standing.account.shipped = Some(self.window.arrived);
    }

    /// With no window, rows are kept only for a transfer, until the site could pay to send all its tallies instead.
    pub(super) fn give_up_unshipped_rows(&mut self, run: &GroupRun, tick: Tick) {
        let mut without = self.standing.account;
        let Some(shipped) = without.shipped.take() else { return };
        if self.window.arrived.row - shipped.row > UNSHIPPED_ROWS_KEPT && without.covers(run.horizon(), &self.window, 0)
        {
            self.remember(tick);
            self.standing.account = without;
        }
    }
}
