//! What a site's rows would cost to ship.
//!
//! Measuring a row takes longer than sliding a window over it. So only a site's first rows are all measured, and later
//! one stands for a block of them. Which one depends on its number alone.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::protocol::wire::{Arrival, RowFormat, RowSize};
use crate::window::Log;

/// So many rows are measured each time that a site's rows double, which keeps the total within about 1%.
const MEASURED_PER_DOUBLING: u64 = 128;
/// At this length measuring is lost in the time that rows take anyway.
const LONGEST_BLOCK: u64 = 128;
/// 2^64 over the golden ratio. Its multiples spread evenly, so no period in the data is measured at one phase only.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// Only differences between its totals mean anything. They leave out the tick of a row that opens, so they are the same
/// however the ticks were batched, and whether or not an idle site was forgotten.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tariff {
    /// The tick of the last row that it has passed.
    pub(super) last_row: Option<Tick>,
    /// The latest row that opened. Blocks are counted from it.
    opening: u64,
    /// The total before the first mark.
    base: RowSize,
    /// Each measured row, in order, with the total up to and including its block.
    marks: Vec<(u64, RowSize)>,
}

impl Tariff {
    /// One that has passed some rows, and will not be asked about those.
    pub(super) fn after(last_row: Option<Tick>, opening: u64) -> Self {
        Self { last_row, opening, ..Self::default() }
    }

    /// The total of the rows before this one, which must not have been released.
    pub(super) fn before(&self, row: u64) -> RowSize {
        self.marks[..self.marks_before(row)].last().map_or(self.base, |&(_, total)| total)
    }

    /// How many marks lie before a row. It is sought from the end, as it is mostly recent and the rest out of the cache.
    fn marks_before(&self, row: u64) -> usize {
        let mut end = self.marks.len();
        let mut stride = 1;
        while end >= stride && self.marks[end - stride].0 >= row {
            end -= stride;
            stride *= 2;
        }
        let start = (end + 1).saturating_sub(stride);
        start + self.marks[start..end].partition_point(|&(measured, _)| measured < row)
    }

    pub(super) fn of(&self, rows: Range<u64>) -> RowSize {
        if rows.is_empty() { RowSize::default() } else { self.before(rows.end) - self.before(rows.start) }
    }

    /// Passes over a site's rows of an epoch, and returns the bytes that shipping them would take.
    pub(super) fn extend(&mut self, format: &RowFormat, log: &Log, all: Range<u64>) -> u64 {
        let mut left_out = 0;
        let mut rows = all.clone();
        while !rows.is_empty() {
            let first = log.tick(rows.start);
            if format.opens(first, self.last_row) {
                let size = |previous| format.size(log, rows.start, Arrival { tick: first, previous }).bytes;
                left_out += size(self.last_row.filter(|_| rows.start > all.start)) - size(Some(first));
                self.opening = rows.start;
                self.last_row = Some(first);
            }
            // No later row can open before this tick.
            let lapse = format.opens_from(first);
            let may_open = log.tick(rows.end - 1) >= lapse;
            let end = if may_open { log.first_from(lapse, rows.start + 1..rows.end) } else { rows.end };
            self.measure(format, log, rows.start..end);
            self.last_row = Some(log.tick(end - 1));
            rows.start = end;
        }
        self.of(all).bytes + left_out
    }

    /// None of the rows but the first may open.
    fn measure(&mut self, format: &RowFormat, log: &Log, rows: Range<u64>) {
        let mut total = self.marks.last().map_or(self.base, |&(_, total)| total);
        let mut next = rows.start;
        while next < rows.end {
            let block = block_of(next - self.opening);
            let length = block.end - block.start;
            let row = self.opening + measured_in(&block);
            if rows.contains(&row) {
                let previous = if row == rows.start { self.last_row } else { Some(log.tick(row - 1)) };
                let size = format.size(log, row, Arrival { tick: log.tick(row), previous });
                total = total + RowSize { bytes: size.bytes * length, packed_bits: size.packed_bits * length };
                self.marks.push((row, total));
            }
            next = self.opening + block.end;
        }
    }

    /// Forgets the rows before this one, once they are half of all and so worth moving the rest for.
    pub(super) fn release(&mut self, row: u64) {
        let count = self.marks_before(row);
        if 2 * count >= self.marks.len() {
            self.base = self.before(row);
            self.marks.drain(..count);
        }
    }
}

/// The block that a row lies in, both counted from the row that opened. Its length is a power of two.
#[inline]
fn block_of(row: u64) -> Range<u64> {
    let length = 1 << (row / MEASURED_PER_DOUBLING).clamp(1, LONGEST_BLOCK).ilog2();
    let start = row & !(length - 1);
    start..start + length
}

#[inline]
fn measured_in(block: &Range<u64>) -> u64 {
    block.start + (((block.start.wrapping_mul(SPREAD) >> 32) * (block.end - block.start)) >> 32)
}

/// How many rows are taken to have the size of one, which is counted from the row that opened.
#[inline]
pub(super) fn rows_measured_by(row: u64) -> u64 {
    let block = block_of(row);
    if measured_in(&block) == row { block.end - block.start } else { 0 }
}
