//! A site's rows for one key, which all rules share, and the windows that slide over them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::simd::{Rows, prefetch, prefetch_at, prefetch_room};
use super::summation;
use crate::Tick;
use crate::geometry::{Cell, Exact, Term};
use crate::query::{Feed, Plan, RulePlan};
use crate::synopses::Window;

/// How many rows a window's ends have typically moved since its change was last added up exactly.
const RECENT_ROWS: usize = 12;
/// A log that has grown to the first of these many rows gets room for the second at once. Each copy on the way would be
/// to fresh pages, which are slow, and room that is never used costs nothing.
const LEAP: Range<usize> = 2_048..32_768;

/// Rows are numbered from the site's first, and the log holds those from `first` on. A row's *place* is its index
/// among those held.
///
/// `terms` has `width` numbers for each tick in `ticks`, and `items` has `slots`. Rows are in order of tick, except
/// those that were pushed since the last [`Self::sort_from`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Log {
    first: u64,
    ticks: Vec<Tick>,
    terms: Vec<f64>,
    width: usize,
    /// For each row: its items, then how many copies of the row it stands for. Nothing if the job has no items.
    items: Vec<u64>,
    slots: usize,
    /// Every value has been a small integer, so products and short sums are exact.
    pub(crate) is_whole: bool,
    /// Its rows are those of [panes](super::Pane), so a term is a part of a sum, and no weight multiplies it.
    is_summed: bool,
}

/// The rows in a window: those numbered from `departed` up to but not including `arrived`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub(crate) departed: u64,
    pub(crate) arrived: u64,
}

impl Cursor {
    pub(crate) fn empty_at(row: u64) -> Self {
        Self { departed: row, arrived: row }
    }

    /// The rows that a later window has gained, with the sign 1, and those that it has lost, with -1.
    pub(crate) fn until(self, later: Self) -> [(Range<u64>, f64); 2] {
        let gained = self.arrived.max(later.departed)..later.arrived;
        let lost = self.departed..later.departed.min(self.arrived);
        [(gained, 1.0), (lost, -1.0)]
    }
}

impl Log {
    /// An empty log, whose next row will have the number `first`.
    pub(crate) fn new(plan: &Plan, first: u64) -> Self {
        let (width, items) = plan.widths();
        Self {
            first,
            ticks: Vec::new(),
            terms: Vec::new(),
            width,
            items: Vec::new(),
            slots: items + usize::from(items > 0),
            // Rows that come one by one are not looked at for this.
            is_whole: !plan.is_plain && !plan.is_summed,
            is_summed: plan.is_summed,
        }
    }

    /// An empty log for rows as they come, even in a job that has a step.
    pub(crate) fn of_arrivals(plan: &Plan) -> Self {
        Self { is_summed: false, ..Self::new(plan, 0) }
    }

    #[inline]
    pub(crate) fn is_summed(&self) -> bool {
        self.is_summed
    }

    /// `terms` are already multiplied by `weight`.
    #[inline(always)]
    pub(crate) fn push(&mut self, tick: Tick, terms: &[f64], items: &[u64], weight: i64) {
        self.push_sums(tick, terms);
        if !items.is_empty() {
            self.push_items(items, weight);
        }
    }

    /// The first half of [`Self::push`], which is all of it in a job with no items.
    #[inline(always)]
    pub(crate) fn push_sums(&mut self, tick: Tick, terms: &[f64]) {
        debug_assert_eq!(terms.len(), self.width);
        self.ticks.push(tick);
        self.push_terms(terms);
        prefetch_room(self.ticks.spare_capacity_mut());
        prefetch_room(self.terms.spare_capacity_mut());
    }

    #[inline]
    pub(crate) fn push_items(&mut self, items: &[u64], weight: i64) {
        self.items.extend_from_slice(items);
        self.items.push(weight as u64);
    }

    #[inline(always)]
    fn push_terms(&mut self, terms: &[f64]) {
        match *terms {
            // The commonest row has one value, and a copy of a known length takes no call.
            [count, value] => self.terms.extend_from_slice(&[count, value]),
            _ => self.terms.extend_from_slice(terms),
        }
    }

    /// Adds a copy of a row of another log of the same plan, at a tick.
    #[inline]
    pub(crate) fn push_from(&mut self, other: &Self, row: u64, tick: Tick) {
        self.is_whole &= other.is_whole;
        self.ticks.push(tick);
        self.push_terms(other.terms(row));
        if self.slots > 0 {
            self.items.extend_from_slice(other.items(row));
        }
    }

    /// Adds a row whose terms are 1 and then its values.
    #[inline(always)]
    pub(crate) fn push_plain(&mut self, tick: Tick, values: &[f64]) {
        self.push_parts(tick, &[1.0], values);
    }

    /// As [`Self::push_sums`], for terms in two parts. It is the quicker where their lengths are known at compile time.
    #[inline(always)]
    pub(crate) fn push_parts(&mut self, tick: Tick, first: &[f64], rest: &[f64]) {
        let width = first.len() + rest.len();
        debug_assert_eq!(width, self.width);
        if !self.has_room(width) {
            self.make_room();
        }
        let rows = self.ticks.len();
        let numbers = self.terms.len();
        let tick_room = self.ticks.spare_capacity_mut();
        let term_room = self.terms.spare_capacity_mut();
        prefetch_room(tick_room);
        prefetch_room(term_room);
        tick_room[0].write(tick);
        term_room[..first.len()].write_copy_of_slice(first);
        term_room[first.len()..width].write_copy_of_slice(rest);
        // SAFETY: just so many elements after the old lengths have been written. `push` would check for room again.
        unsafe {
            self.ticks.set_len(rows + 1);
            self.terms.set_len(numbers + width);
        }
    }

    #[cold]
    fn make_room(&mut self) {
        let held = self.ticks.len();
        let rows = if LEAP.contains(&held) { LEAP.end - held } else { 1 };
        self.ticks.reserve(rows);
        self.terms.reserve(rows * self.width);
    }

    /// Whether a row of so many terms can be added with no allocation.
    #[inline(always)]
    pub(crate) fn has_room(&self, terms: usize) -> bool {
        self.ticks.len() != self.ticks.capacity() && self.terms.capacity() - self.terms.len() >= terms
    }

    /// Numbers its rows anew, so that the next will have the number `end`.
    pub(crate) fn renumber(&mut self, end: u64) {
        self.first = end - self.ticks.len() as u64;
    }

    /// The numbers of the rows that it holds.
    pub(crate) fn held(&self) -> Range<u64> {
        self.first..self.first + self.ticks.len() as u64
    }

    /// The tick of each place.
    #[inline(always)]
    pub(crate) fn ticks(&self) -> &[Tick] {
        &self.ticks
    }

    #[inline]
    pub(crate) fn place(&self, row: u64) -> usize {
        debug_assert!(row >= self.first, "the row has been released");
        (row - self.first) as usize
    }

    #[inline]
    pub(crate) fn row_at_place(&self, place: usize) -> u64 {
        self.first + place as u64
    }

    /// So many terms of the row at a place, from `offset` on.
    #[inline(always)]
    pub(crate) fn terms_at(&self, place: usize, offset: usize, count: usize) -> &[f64] {
        &self.terms[place * self.width + offset..][..count]
    }

    /// The rows at some places, for the rule whose terms start at `offset`.
    #[inline]
    pub(crate) fn rows_at(&self, places: Range<usize>, offset: usize) -> Rows<'_> {
        Rows { numbers: &self.terms[places.start * self.width..places.end * self.width], pitch: self.width, offset }
    }

    /// Fetches the rows around both ends of a window, from about where its change was last added up.
    pub(crate) fn prefetch(&self, window: Cursor) {
        let departed = self.place(window.departed);
        let arrived = self.place(window.arrived);
        // The drift of whole numbers is exact as it is, so they are never added up again.
        let behind = if self.is_whole { 0 } else { departed.min(RECENT_ROWS) };
        let entering = &self.terms[(arrived - behind) * self.width..];
        prefetch(&self.ticks[arrived..]);
        prefetch(entering);
        prefetch(&self.terms[(departed - behind) * self.width..][..entering.len()]);
    }

    /// Fetches one row, or the room for the next to come.
    #[inline(always)]
    pub(crate) fn prefetch_row(&self, row: u64) {
        let place = self.place(row);
        prefetch_at(&self.ticks, place * size_of::<Tick>());
        prefetch_at(&self.terms, place * self.width * size_of::<f64>());
    }

    /// A row's tick, or the last tick of all for a row that has yet to come.
    #[inline]
    pub(crate) fn tick(&self, row: u64) -> Tick {
        self.ticks.get(self.place(row)).copied().unwrap_or(Tick::MAX)
    }

    /// The first of some rows that is at `tick` or later.
    pub(crate) fn first_from(&self, tick: Tick, rows: Range<u64>) -> u64 {
        let ticks = &self.ticks[self.place(rows.start)..self.place(rows.end)];
        rows.start + ticks.partition_point(|&earlier| earlier < tick) as u64
    }

    #[inline]
    pub(crate) fn terms(&self, row: u64) -> &[f64] {
        self.terms_at(self.place(row), 0, self.width)
    }

    pub(crate) fn terms_mut(&mut self, row: u64) -> &mut [f64] {
        let place = self.place(row);
        &mut self.terms[place * self.width..][..self.width]
    }

    /// How many different ticks some rows have.
    pub(crate) fn ticks_among(&self, rows: Range<u64>) -> u64 {
        self.ticks[self.place(rows.start)..self.place(rows.end)].chunk_by(Tick::eq).count() as u64
    }

    /// The row's items, then its weight. Nothing if the job has no items.
    #[inline]
    pub(crate) fn items(&self, row: u64) -> &[u64] {
        &self.items[self.place(row) * self.slots..][..self.slots]
    }

    /// Puts the rows from `row` on in order of tick, keeping the order of equals. If any has moved, it returns the place
    /// that each of them had.
    pub(crate) fn sort_from(&mut self, row: u64) -> Option<Vec<usize>> {
        let start = self.place(row);
        if self.ticks[start..].is_sorted() {
            return None;
        }
        let mut order: Vec<usize> = (start..self.ticks.len()).collect();
        order.sort_by_key(|&place| self.ticks[place]);
        arrange(&mut self.ticks, 1, start, &order);
        arrange(&mut self.terms, self.width, start, &order);
        arrange(&mut self.items, self.slots, start, &order);
        Some(order)
    }

    /// Drops the rows before `row`, once they are two thirds of all and so worth moving the rest for.
    #[inline(always)]
    pub(crate) fn release(&mut self, row: u64) {
        let count = self.place(row);
        if count > 0 && 3 * count >= 2 * self.ticks.len() {
            self.drop_first(count);
        }
    }

    fn drop_first(&mut self, count: usize) {
        self.ticks.drain(..count);
        self.terms.drain(..count * self.width);
        self.items.drain(..count * self.slots);
        self.first += count as u64;
    }

    /// Adds `sign` times some rows' terms to `sums`, without rounding.
    #[inline(always)]
    pub(crate) fn add_up(&self, rule: &RulePlan, rows: Range<u64>, sign: f64, sums: &mut [Exact]) {
        let is_unrounded =
            || self.is_whole || !rule.model.terms.iter().any(|term| matches!(term, Term::Product { .. }));
        if rows.start + 1 == rows.end && is_unrounded() {
            for (sum, term) in sums.iter_mut().zip(&self.terms(rows.start)[rule.offset..]) {
                sum.add(sign * term);
            }
        } else if !rows.is_empty() && !sums.is_empty() {
            self.add_up_many(rule, rows, sign, sums);
        }
    }

    fn add_up_many(&self, rule: &RulePlan, rows: Range<u64>, sign: f64, sums: &mut [Exact]) {
        let rows = self.rows_at(self.place(rows.start)..self.place(rows.end), rule.offset);
        // A pane has each product in full already.
        let terms = if self.is_summed { &vec![Term::Value; sums.len()] } else { &rule.model.terms };
        summation::add_up(rows, terms, self.is_whole, sign, sums);
    }

    /// Visits the cells that some rows add to, with `sign` times the step in each.
    #[inline]
    pub(crate) fn cells(&self, feed: &Feed, rows: Range<u64>, sign: f64, mut visit: impl FnMut(Cell, i64)) {
        for row in rows {
            let items = self.items(row);
            let weight = sign as i64 * items[self.slots - 1] as i64;
            feed.cells(items, |cell, step| visit(cell, step * weight));
        }
    }

    /// The next tick at which a row leaves a time window.
    #[inline]
    pub(crate) fn next_departure(&self, cursor: Cursor, window: Window) -> Tick {
        match window {
            Window::Span(span) if cursor.departed < cursor.arrived => self.tick(cursor.departed).saturating_add(span),
            _ => Tick::MAX,
        }
    }

    /// The window after every change up to and including `tick`.
    #[inline]
    pub(crate) fn window_at(&self, mut cursor: Cursor, window: Window, tick: Tick) -> Cursor {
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

/// Rearranges the rows from the place `start` on, each of `width` values, into the order of the places given.
fn arrange<T: Copy>(values: &mut Vec<T>, width: usize, start: usize, order: &[usize]) {
    let tail = values.split_off(start * width);
    for place in order {
        values.extend_from_slice(&tail[(place - start) * width..][..width]);
    }
}
