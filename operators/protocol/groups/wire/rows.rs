//! Rows on the wire: one at a time as they arrive, or many at once when a site starts to ship them.

use std::sync::Arc;

use super::parts::{read_signed, read_tally, write_signed, write_tally};
use super::text::{read_text, write_text};
use crate::protocol::groups::layout::Layout;
use crate::protocol::groups::tally::{Row, Tally};
use crate::protocol::wire::{Reader, Writer, read_exact, write_exact};

/// How many bits give the length of a distance back.
const LENGTH_BITS: u32 = 5;

/// One of a row's keys.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::protocol::groups) enum Mention {
    /// The key that was mentioned so many mentions ago, from 1, by a row that is still in the window.
    Back(u32),
    Text(Arc<str>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::protocol::groups) struct ShippedRow {
    pub(in crate::protocol::groups) weight: i64,
    pub(in crate::protocol::groups) values: Vec<f64>,
    pub(in crate::protocol::groups) items: Vec<u64>,
    pub(in crate::protocol::groups) keys: Vec<Mention>,
}

/// What a site sends while it is shipping its rows.
#[derive(Debug, PartialEq)]
pub(in crate::protocol::groups) enum Shipment {
    Row(ShippedRow),
    /// Under the strategy that ships from the start: the window that a snapshot had.
    Transfer(Transfer),
}

/// What the hub lacks of a site's window.
#[derive(Debug, Default, PartialEq)]
pub(in crate::protocol::groups) struct Transfer {
    /// These rows follow those that the hub has. Otherwise they replace them.
    pub(in crate::protocol::groups) continues: bool,
    /// Each after the ticks since the one before it, or for the first since 0.
    pub(in crate::protocol::groups) rows: Vec<(u64, ShippedRow)>,
    /// Where they replace them, in a job with totals: those as they stand.
    pub(in crate::protocol::groups) totals: Option<Totals>,
}

#[derive(Debug, PartialEq)]
pub(in crate::protocol::groups) struct Totals {
    pub(in crate::protocol::groups) overall: Tally,
    pub(in crate::protocol::groups) keys: Vec<(Arc<str>, Tally)>,
}

/// All of a row but its tick and keys. The weight 0, which no row has, stands for a transfer.
fn write_fields(out: &mut Writer, layout: &Layout, row: Row, keys: usize) {
    if out.flag(row.weight != 1) {
        write_signed(out, row.weight);
    }
    for (kept, &value) in layout.values.iter().zip(row.values) {
        if kept.is_count {
            out.flag(value != 0.0);
        } else {
            write_exact(out, &value.into());
        }
    }
    for item in row.items {
        // The greatest number stands for no item, and so becomes the shortest code.
        out.wide(item.wrapping_add(1));
    }
    if out.flag(keys != 1) {
        out.wide(keys as u64);
    }
}

/// The size of a row that follows another by `gap`, less the texts of its keys. `backs` has each key's distance back, or 0.
pub(in crate::protocol::groups) fn row_bits(
    layout: &Layout,
    gap: u64,
    row: Row,
    backs: impl ExactSizeIterator<Item = u32>,
    scratch: &mut Vec<u8>,
) -> u64 {
    scratch.clear();
    let mut out = Writer::new(scratch);
    out.round(gap);
    write_fields(&mut out, layout, row, backs.len());
    out.written() + backs.map(|back| u64::from(LENGTH_BITS + back.max(1).ilog2())).sum::<u64>()
}

impl ShippedRow {
    fn write(&self, out: &mut Writer, layout: &Layout) {
        let row = Row { tick: 0, weight: self.weight, values: &self.values, items: &self.items };
        write_fields(out, layout, row, self.keys.len());
        for mention in &self.keys {
            match mention {
                Mention::Back(back) => {
                    out.bits((back.ilog2() + 1).into(), LENGTH_BITS);
                    out.bits((*back).into(), back.ilog2());
                }
                Mention::Text(text) => {
                    out.bits(0, LENGTH_BITS);
                    write_text(out, text);
                }
            }
        }
    }

    /// What follows the weight.
    fn read(from: &mut Reader, layout: &Layout, weight: i64) -> Option<Self> {
        let mut row = Self { weight, ..Self::default() };
        for kept in &layout.values {
            row.values.push(if kept.is_count { from.flag()?.into() } else { read_exact(from)?.value() });
        }
        for _ in &layout.items {
            row.items.push(from.wide()?.wrapping_sub(1));
        }
        let keys = if from.flag()? { from.wide()? } else { 1 };
        for _ in 0..keys {
            row.keys.push(match (from.bits(LENGTH_BITS)? as u32).checked_sub(1) {
                Some(length) => Mention::Back(1 << length | from.bits(length)? as u32),
                None => Mention::Text(read_text(from)?),
            });
        }
        Some(row)
    }
}

fn read_weight(from: &mut Reader) -> Option<i64> {
    if from.flag()? { read_signed(from).filter(|&weight| i32::try_from(weight).is_ok()) } else { Some(1) }
}

impl Shipment {
    pub(in crate::protocol::groups) fn encode(&self, layout: &Layout, gap: u64, bytes: &mut Vec<u8>) {
        let out = &mut Writer::new(bytes);
        out.round(gap);
        match self {
            Self::Row(row) => row.write(out, layout),
            Self::Transfer(transfer) => {
                out.flag(true);
                write_signed(out, 0);
                transfer.write(out, layout);
            }
        }
    }

    /// Reads the first of some shipments, and moves past it.
    pub(in crate::protocol::groups) fn decode(layout: &Layout, bytes: &mut &[u8]) -> Option<Self> {
        let from = &mut Reader::new(bytes);
        from.round()?;
        let shipment = match read_weight(from)? {
            0 => Self::Transfer(Transfer::read(from, layout)?),
            weight => Self::Row(ShippedRow::read(from, layout, weight)?),
        };
        *bytes = from.rest();
        Some(shipment)
    }
}

impl Transfer {
    pub(super) fn write(&self, out: &mut Writer, layout: &Layout) {
        out.flag(self.continues);
        out.small(self.rows.len() as u64);
        for (gap, row) in &self.rows {
            out.round(*gap);
            row.write(out, layout);
        }
        if let Some(totals) = out.optional(self.totals.as_ref()) {
            write_tally(out, &layout.overall, &totals.overall);
            out.small(totals.keys.len() as u64);
            for (text, tally) in &totals.keys {
                write_text(out, text);
                write_tally(out, &layout.own, tally);
            }
        }
    }

    pub(super) fn read(from: &mut Reader, layout: &Layout) -> Option<Self> {
        let mut transfer = Self { continues: from.flag()?, ..Self::default() };
        for _ in 0..from.length()? {
            let gap = from.round()?;
            let weight = read_weight(from)?;
            transfer.rows.push((gap, ShippedRow::read(from, layout, weight)?));
        }
        if from.flag()? {
            let mut totals = Totals { overall: read_tally(from, &layout.overall)?, keys: Vec::new() };
            for _ in 0..from.length()? {
                totals.keys.push((read_text(from)?, read_tally(from, &layout.own)?));
            }
            transfer.totals = Some(totals);
        }
        Some(transfer)
    }
}
