//! Between a site's window and its rows as they are shipped.

use std::ops::Range;

use super::window::{KeyedWindow, Mark};
use crate::Tick;
use crate::job::Label;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::tally::Row;
use crate::protocol::groups::wire::{Mention, ShippedRow, Totals, Transfer};

impl KeyedWindow {
    /// A row for a hub that has the mentions from `first_known` on.
    pub(super) fn shipped_row(&self, number: u64, first_known: u64) -> ShippedRow {
        let row = self.log.row(number);
        let mut keys = Vec::new();
        for (mention, mentioned) in (self.log.first_mention_of(number)..).zip(self.log.mentions(number)) {
            let is_known = mentioned.back > 0 && mention - u64::from(mentioned.back) >= first_known;
            let text = || Mention::Text(self.keys[mentioned.slot].name.text.clone());
            keys.push(if is_known { Mention::Back(mentioned.back) } else { text() });
        }
        ShippedRow { weight: row.weight, values: row.values.to_vec(), items: row.items.to_vec(), keys }
    }

    /// All that a hub lacks of it, which has the rows before `continuation` or else none.
    pub(super) fn transfer(&self, run: &GroupRun, continuation: Option<Mark>) -> Transfer {
        if let Some(shipped) = continuation {
            return Transfer {
                continues: true,
                rows: self.shipped_rows(shipped.row..self.arrived.row, 0),
                totals: None,
            };
        }
        let mut transfer = Transfer::default();
        if run.horizon().has_totals {
            let keys = self.keys.tallied().into_iter().map(|slot| &self.keys[slot]);
            let keys = keys.map(|key| (key.name.text.clone(), key.tally.totals(&run.layout.own)));
            let keys = keys.filter(|(_, totals)| !totals.is_zero()).collect();
            transfer.totals = Some(Totals { overall: self.overall.totals(&run.layout.overall), keys });
        }
        if run.horizon().keeps_rows {
            let first_known = self.log.first_mention_of(self.departed.row);
            transfer.rows = self.shipped_rows(self.departed.row..self.arrived.row, first_known);
        }
        transfer
    }

    fn shipped_rows(&self, rows: Range<u64>, first_known: u64) -> Vec<(u64, ShippedRow)> {
        let mut shipped = Vec::new();
        let mut previous = 0;
        for row in rows {
            shipped.push((self.log.tick(row) - previous, self.shipped_row(row, first_known)));
            previous = self.log.tick(row);
        }
        shipped
    }

    /// Adds a shipped row to the log. `None` if it is impossible.
    pub(super) fn receive(&mut self, run: &GroupRun, tick: Tick, row: &ShippedRow) -> Option<()> {
        let mut slots = Vec::with_capacity(row.keys.len());
        for (mention, key) in (self.log.first_mention_of(self.log.held().end)..).zip(&row.keys) {
            slots.push(match key {
                Mention::Back(back) => self.log.mention(mention.checked_sub((*back).into())?)?.slot,
                Mention::Text(text) => self.keys.slot_of(&run.layout.own, text.id(), text),
            });
        }
        let row = Row { tick, weight: row.weight, values: &row.values, items: &row.items };
        (tick >= self.log.last_tick).then(|| _ = self.append(run, row, &slots))
    }

    /// Takes what was sent at the tick `now`. `None` if it is impossible.
    pub(super) fn receive_transfer(&mut self, run: &GroupRun, now: Tick, transfer: Transfer) -> Option<()> {
        let mut tick: Tick = 0;
        for (gap, row) in &transfer.rows {
            tick = tick.checked_add(*gap)?;
            self.receive(run, tick, row)?;
        }
        if let Some(totals) = transfer.totals {
            self.overall = totals.overall;
            for (text, tally) in totals.keys {
                let slot = self.keys.slot_of(&run.layout.own, text.id(), &text);
                self.load(slot, tally);
            }
            self.skip_totals_to(run, now);
        }
        Some(())
    }
}
