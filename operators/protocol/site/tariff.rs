//! What a site's rows would cost to ship.
//!
//! Measuring a row takes longer than sliding a window over it. So only a site's first rows are all measured, and later
//! one stands for a block of them. Which one depends on its number alone.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::protocol::wire::{Arrival, RowFormat, RowSize};
use crate::window::{Log, prefetch};

/// So many rows are measured each time that a site's rows double, which keeps the total within about 1%.
const MEASURED_PER_DOUBLING: u64 = 128;
/// At this length measuring is lost in the time that rows take anyway.
const LONGEST_BLOCK: u64 = 128;
/// About as far back as a short window reaches.
const RECENT_MARKS: usize = 16;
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

    /// Fetches its latest marks.
    pub(super) fn prefetch(&self) {
        prefetch(&self.marks[self.marks.len().saturating_sub(RECENT_MARKS)..]);
    }

    /// The total of the rows before this one, which must not have been released.
    pub(super) fn before(&self, row: u64) -> RowSize {
        self.marks[..self.marks_before(row)].last().map_or(self.base, |&(_, total)| total)
    }

    /// How many marks lie before a row.
    fn marks_before(&self, row: u64) -> usize {
        match self.marks.last() {
            // Since the opening they are too regular to need a search, which would miss the cache at every step.
            Some(&(last, _)) if (self.opening..=last).contains(&row) => {
                let from_row_on = measured_before(last - self.opening) + 1 - measured_before(row - self.opening);
                self.marks.len().saturating_sub(from_row_on as usize)
            }
            Some(&(last, _)) if row > last => self.marks.len(),
            _ => self.marks.partition_point(|&(measured, _)| measured < row),
        }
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

/// How many rows are measured before one, which is counted from the row that opened.
#[inline]
fn measured_before(row: u64) -> u64 {
    let block = block_of(row);
    let doublings = (block.end - block.start).ilog2();
    let earlier_blocks = MEASURED_PER_DOUBLING * u64::from(doublings) + (block.start >> doublings);
    earlier_blocks + u64::from(measured_in(&block) < row)
}

/// How many rows are taken to have the size of one, which is counted from the row that opened.
#[inline]
pub(super) fn rows_measured_by(row: u64) -> u64 {
    let block = block_of(row);
    if measured_in(&block) == row { block.end - block.start } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marks_before_a_row_are_those_that_a_search_finds() {
        let opening = 1_000;
        let measured =
            |first: u64, rows: u64| (0..rows).filter(|&row| rows_measured_by(row) > 0).map(move |row| first + row);
        for released in [0, 100, 600, 900] {
            let rows = measured(0, opening).chain(measured(opening, 40_000)).skip(released);
            let marks: Vec<_> = rows.map(|row| (row, RowSize::default())).collect();
            let tariff = Tariff { marks, ..Tariff::after(None, opening) };
            for row in 0..42_000 {
                assert_eq!(tariff.marks_before(row), tariff.marks.partition_point(|&(measured, _)| measured < row));
            }
        }
    }
}
