//! A site's rows for one key, which all rules share, and the windows that slide over them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lanes::{Rows, prefetch, prefetch_beyond};
use super::summation;
use crate::Tick;
use crate::geometry::{Cell, Exact};
use crate::query::{Plan, RulePlan};
use crate::synopses::Window;

/// Rows are numbered from the site's first, and the log holds those from `first` on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Log {
    pub(super) first: u64,
    pub(super) ticks: Vec<Tick>,
    /// `width` for each row.
    pub(super) terms: Vec<f64>,
    pub(super) width: usize,
    /// `slots` for each row: its items, then how many copies of the row it stands for.
    items: Vec<u64>,
    slots: usize,
    /// Every value has been a small integer, so products and short sums are exact.
    pub(super) is_whole: bool,
}

/// The rows in a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub(super) departed: u64,
    pub(super) arrived: u64,
}

impl Cursor {
    /// The rows that a later window has gained, and those that it has lost.
    pub(super) fn until(self, later: Self) -> [(Range<u64>, f64); 2] {
        [
            (self.arrived.max(later.departed)..later.arrived, 1.0),
            (self.departed..later.departed.min(self.arrived), -1.0),
        ]
    }
}

impl Log {
    pub(super) fn new(plan: &Plan) -> Self {
        let (width, items) = plan.widths();
        Self {
            first: 0,
            ticks: Vec::new(),
            terms: Vec::new(),
            width,
            items: Vec::new(),
            slots: items + usize::from(items > 0),
            // Rows that come one by one are not looked at for this.
            is_whole: !plan.is_plain,
        }
    }

    /// Whether a decoded log has the plan's shape.
    pub(super) fn fits(&self, plan: &Plan) -> bool {
        let (new, rows) = (Self::new(plan), self.ticks.len());
        (self.width, self.slots, self.terms.len(), self.items.len())
            == (new.width, new.slots, rows * new.width, rows * new.slots)
    }

    /// `terms` are already multiplied by `weight`.
    #[inline(always)]
    pub(crate) fn push(&mut self, tick: Tick, terms: &[f64], items: &[u64], weight: i64) {
        self.ticks.push(tick);
        self.terms.extend_from_slice(terms);
        self.prefetch_room();
        if !items.is_empty() {
            self.items.extend_from_slice(items);
            self.items.push(weight as u64);
        }
    }

    /// Adds a row whose terms are 1 and then its values.
    #[inline(always)]
    pub(crate) fn push_plain(&mut self, tick: Tick, values: &[f64]) {
        if !self.has_room(1 + values.len()) {
            self.ticks.reserve(1);
            self.terms.reserve(1 + values.len());
        }
        let (rows, length) = (self.ticks.len(), self.terms.len());
        let (slot, room) =
            (&mut self.ticks.spare_capacity_mut()[0], &mut self.terms.spare_capacity_mut()[..1 + values.len()]);
        slot.write(tick);
        room[0].write(1.0);
        room[1..].write_copy_of_slice(values);
        // SAFETY: just so many elements after the old lengths have been written. `push` would check for room again.
        unsafe {
            self.ticks.set_len(rows + 1);
            self.terms.set_len(length + 1 + values.len());
        }
        self.prefetch_room();
    }

    #[inline(always)]
    fn prefetch_room(&self) {
        prefetch_beyond(&self.ticks);
        prefetch_beyond(&self.terms);
    }

    /// Whether a row of so many terms can be added with no allocation.
    #[inline(always)]
    pub(crate) fn has_room(&self, terms: usize) -> bool {
        self.ticks.len() != self.ticks.capacity() && self.terms.capacity() - self.terms.len() >= terms
    }

    pub(super) fn end(&self) -> u64 {
        self.first + self.ticks.len() as u64
    }

    #[inline]
    fn place(&self, row: u64) -> usize {
        (row - self.first) as usize
    }

    /// Where a window starts and ends among the rows that the log holds.
    #[inline]
    pub(super) fn places(&self, window: Cursor) -> (usize, usize) {
        (self.place(window.departed), self.place(window.arrived))
    }

    #[inline]
    pub(super) fn cursor(&self, (start, end): (usize, usize)) -> Cursor {
        Cursor { departed: self.first + start as u64, arrived: self.first + end as u64 }
    }

    #[inline]
    pub(super) fn rows(&self, places: Range<usize>, offset: usize) -> Rows<'_> {
        Rows { numbers: &self.terms[places.start * self.width..places.end * self.width], pitch: self.width, offset }
    }

    /// Fetches the rows around both ends of a window, from about where its change was last added up.
    pub(super) fn prefetch(&self, window: Cursor) {
        let (departed, arrived) = self.places(window);
        let behind = if self.is_whole { 0 } else { departed.min(12) };
        let entering = &self.terms[(arrived - behind) * self.width..];
        prefetch(&self.ticks[arrived..]);
        prefetch(entering);
        prefetch(&self.terms[(departed - behind) * self.width..][..entering.len()]);
    }

    /// The last tick of all, past the last row.
    #[inline]
    pub(super) fn tick(&self, row: u64) -> Tick {
        self.ticks.get(self.place(row)).copied().unwrap_or(Tick::MAX)
    }

    /// The first row at `tick` or later, among some rows.
    pub(super) fn row_at(&self, tick: Tick, rows: Range<u64>) -> u64 {
        let ticks = &self.ticks[self.place(rows.start)..self.place(rows.end)];
        rows.start + ticks.partition_point(|&earlier| earlier < tick) as u64
    }

    #[inline]
    pub(super) fn terms(&self, row: u64) -> &[f64] {
        &self.terms[self.place(row) * self.width..][..self.width]
    }

    /// The row's items, then its weight. Nothing if the job has no items.
    #[inline]
    pub(super) fn items(&self, row: u64) -> &[u64] {
        &self.items[self.place(row) * self.slots..][..self.slots]
    }

    /// Puts the rows from `row` on in order of tick, keeping the order of equals.
    pub(super) fn sort_from(&mut self, row: u64) {
        let start = self.place(row);
        if self.ticks[start..].is_sorted() {
            return;
        }
        let mut order: Vec<usize> = (start..self.ticks.len()).collect();
        order.sort_by_key(|&row| self.ticks[row]);
        fn arrange<T: Copy>(values: &mut Vec<T>, width: usize, start: usize, order: &[usize]) {
            let tail = values.split_off(start * width);
            order.iter().for_each(|row| values.extend_from_slice(&tail[(row - start) * width..][..width]));
        }
        arrange(&mut self.ticks, 1, start, &order);
        arrange(&mut self.terms, self.width, start, &order);
        arrange(&mut self.items, self.slots, start, &order);
    }

    /// Drops the rows before `row`, once there are enough of them to be worth moving the rest.
    pub(super) fn release(&mut self, row: u64) {
        let count = self.place(row);
        if 3 * count >= 2 * self.ticks.len() {
            self.ticks.drain(..count);
            self.terms.drain(..count * self.width);
            self.items.drain(..count * self.slots);
            self.first = row;
        }
    }

    pub(super) fn slice(&self, rows: Range<u64>) -> Self {
        let (start, end) = (self.place(rows.start), self.place(rows.end));
        let (terms, items) =
            (&self.terms[start * self.width..end * self.width], &self.items[start * self.slots..end * self.slots]);
        Self {
            first: rows.start,
            ticks: self.ticks[start..end].to_vec(),
            terms: terms.to_vec(),
            items: items.to_vec(),
            ..*self
        }
    }

    /// Adds some rows' terms to `sums` without rounding.
    pub(super) fn add_up(&self, rule: &RulePlan, rows: Range<u64>, sign: f64, sums: &mut [Exact]) {
        if !rows.is_empty() && !sums.is_empty() {
            let rows = self.rows(self.place(rows.start)..self.place(rows.end), rule.offset);
            summation::add_up(rows, &rule.model.terms, self.is_whole, sign, sums);
        }
    }

    /// Visits the cells that some rows add to, with the step in each.
    #[inline]
    pub(super) fn cells(&self, rule: &RulePlan, rows: Range<u64>, sign: f64, mut visit: impl FnMut(Cell, i64)) {
        for feed in rule.feeds.iter().filter(|feed| feed.is_linear()) {
            for items in rows.clone().map(|row| self.items(row)) {
                let weight = sign as i64 * items[self.slots - 1] as i64;
                feed.cells(items, |cell, step| visit(cell, step * weight));
            }
        }
    }

    /// The next tick at which a row leaves a time window.
    #[inline]
    pub(super) fn next_departure(&self, cursor: Cursor, window: Window) -> Tick {
        match window {
            Window::Span(span) if cursor.departed < cursor.arrived => self.tick(cursor.departed).saturating_add(span),
            _ => Tick::MAX,
        }
    }

    /// The window after every change at `tick`.
    #[inline]
    pub(super) fn slide(&self, mut cursor: Cursor, window: Window, tick: Tick) -> Cursor {
        while self.tick(cursor.arrived) <= tick {
            cursor.arrived += 1;
        }
        if let Window::Rows(size) = window {
            cursor.departed = cursor.arrived.saturating_sub(size).max(cursor.departed);
        }
        while self.next_departure(cursor, window) <= tick {
            cursor.departed += 1;
        }
        cursor
    }
}
