//! Rows on their way to the hub, under the strategy that ships them.

use super::state::SiteState;
use super::table::SiteTable;
use crate::Tick;
use crate::job::{MonitorError, Name};
use crate::protocol::wire::{Shipment, decode_row, encode_row};

impl SiteTable {
    /// Encodes the rows before `until`, and lets go of them and of the sites that have had none since last time.
    pub(super) fn ship(&mut self, until: Tick) -> Vec<Shipment> {
        self.sort_touched(|_| {});
        self.until = until;
        let mut keys: Vec<u64> = self.groups.keys().copied().collect();
        keys.sort_unstable();
        let mut shipments = Vec::new();
        let mut shipped = 0;
        for key in keys {
            self.retain(key, |_, state| {
                let has_rows = state.next_row() < Tick::MAX;
                let rows = state.take_rows(until);
                if !rows.is_empty() {
                    shipped += rows.end - rows.start;
                    shipments.push(pack(state, rows));
                }
                has_rows
            });
        }
        self.census.count_rows(shipped);
        shipments
    }

    /// Takes in a site's shipped rows, and calls `received` with each one's tick.
    pub(in crate::protocol) fn receive(
        &mut self,
        shipment: &Shipment,
        site: &Name,
        mut received: impl FnMut(Tick),
    ) -> Result<(), MonitorError> {
        let (width, slots) = self.run.job.plan.widths();
        let key = Some(&shipment.key).filter(|_| self.run.job.settings.keyed);
        let floor = self.until;
        let place = self.place(key, site)?;
        let log = self.log_at(place);
        log.is_whole = false;

        let mut terms = vec![0.0; width];
        // A row that has items ends with its weight.
        let mut items = vec![0; slots + usize::from(slots > 0)];
        let mut bytes = &shipment.rows[..];
        let mut tick: Tick = 0;
        while !bytes.is_empty() {
            let gap = decode_row(&mut terms, &mut items, &mut bytes).ok_or(MonitorError::Damaged)?;
            tick = tick.checked_add(gap).filter(|&tick| tick >= floor).ok_or(MonitorError::Damaged)?;
            log.push(tick, &terms, &items[..slots], items.last().map_or(1, |&weight| weight as i64));
            received(tick);
        }
        Ok(())
    }
}

/// Encodes the first rows of a site's log, and lets go of them.
fn pack(state: &mut SiteState, rows: std::ops::Range<u64>) -> Shipment {
    let log = &mut state.log;
    let mut bytes = Vec::new();
    let mut previous = 0;
    for row in rows.clone() {
        encode_row(log.tick(row) - previous, log.terms(row), log.items(row), &mut bytes);
        previous = log.tick(row);
    }
    log.release(rows.end);
    Shipment { key: state.key.clone(), site: state.site.id, rows: bytes }
}
