//! Rows on their way to the hub, under the strategy that ships them.

use super::state::SiteState;
use super::table::SiteTable;
use crate::Tick;
use crate::job::{MonitorError, Name};
use crate::protocol::agenda::Agenda;
use crate::protocol::wire::{Arrival, RowFormat, Shipment};

/// It keeps nothing of a site but the tick of its last row, and that only while the next may be counted from it.
#[derive(Default)]
pub(super) struct Shipper {
    /// Each key, by the next tick at which one of its sites has a row or can be forgotten.
    agenda: Agenda<u64>,
}

impl Shipper {
    /// Encodes the rows before `until`, and lets go of them.
    pub(super) fn ship(&mut self, table: &mut SiteTable, until: Tick) -> Vec<Shipment> {
        table.sort_touched(|state| self.agenda.bring_forward(state.key.id, state.next_row()));
        table.until = until;
        let mut shipments = Vec::new();
        let mut shipped = 0;
        while let Some(key) = self.agenda.pop_before(until) {
            let mut wake = Tick::MAX;
            table.retain(key, |run, state| {
                let format = &run.job.format;
                let rows = state.take_rows(until);
                if !rows.is_empty() {
                    shipped += rows.end - rows.start;
                    shipments.push(pack(format, state, rows));
                }
                let lapse = state.tariff.last_row.map_or(0, |last| format.opens_from(last));
                let due = if state.next_row() < Tick::MAX { state.next_row() } else { lapse };
                if due >= until {
                    wake = wake.min(due);
                }
                due >= until
            });
            self.agenda.set(key, wake);
        }
        table.census.count_rows(shipped);
        table.census.count_shipping(shipments.iter().map(|shipment| shipment.rows.len() as u64).sum());
        shipments
    }
}

impl SiteTable {
    /// Takes in a site's shipped rows, and calls `received` with each one's tick.
    pub(in crate::protocol) fn receive(
        &mut self,
        shipment: &Shipment,
        site: &Name,
        mut received: impl FnMut(Tick),
    ) -> Result<(), MonitorError> {
        let job = self.run.job.clone();
        let key = Some(&shipment.key).filter(|_| job.settings.keyed);
        let floor = self.until;
        let place = self.place(key, site)?;
        let mut bytes = &shipment.rows[..];
        let mut previous = shipment.previous;
        while !bytes.is_empty() {
            let arrival = job.format.decode(Some(previous), &mut bytes, self.log_for_row(place));
            previous = arrival.filter(|arrival| arrival.tick >= floor).ok_or(MonitorError::Damaged)?.tick;
            received(previous);
        }
        Ok(())
    }
}

/// Encodes the first rows of a site's log, and lets go of them.
fn pack(format: &RowFormat, state: &mut SiteState, rows: std::ops::Range<u64>) -> Shipment {
    let SiteState { log, tariff, .. } = state;
    let previous = tariff.last_row.unwrap_or(0);
    let mut bytes = Vec::new();
    for row in rows.clone() {
        let tick = log.tick(row);
        let previous = tariff.last_row.replace(tick);
        let arrival = if row == rows.start { format.first_arrival(tick, previous) } else { Arrival { tick, previous } };
        format.encode(log, row, arrival, &mut bytes);
    }
    log.release(rows.end);
    Shipment { key: state.key.clone(), site: state.site.id, previous, rows: bytes }
}
