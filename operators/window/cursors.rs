//! Several windows over one log.

use std::ops::{Index, IndexMut, Range};

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::log::{Cursor, Log};
use crate::Tick;
use crate::geometry::{Cell, Exact, Sums};
use crate::query::{Lookback, RulePlan};
use crate::synopses::Window;

/// Where each of a job's lookbacks is. The first has no lag, so every row up to now has arrived in it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursors(SmallVec<[Cursor; 2]>);

/// How some rules' cursors move.
#[derive(Clone, Debug)]
pub(crate) struct Windows {
    /// One for each of the job's. Where the rules slide none it is a total, which holds on to no row.
    lookbacks: Vec<Lookback>,
    /// Totals count only the rows after this tick.
    skips_through: Option<Tick>,
    /// If the rules use just one lookback, and it has no lag: its place.
    sole: Option<usize>,
}

impl Cursors {
    /// How many rows have come.
    #[inline]
    pub(crate) fn arrived(&self) -> u64 {
        self.0[0].arrived
    }

    /// Each is empty, just where its own window starts.
    pub(crate) fn emptied(&self) -> Self {
        Self(self.0.iter().map(|cursor| Cursor::empty_at(cursor.departed)).collect())
    }

    /// The first row that any of them holds or has yet to reach.
    pub(crate) fn first_held(&self) -> u64 {
        self.0.iter().map(|cursor| cursor.departed).fold(u64::MAX, u64::min)
    }

    /// Has those that hold on to no row follow the [sole](Windows::sole) one, which was moved by itself.
    #[inline]
    pub(crate) fn follow(&mut self, sole: usize) {
        let arrived = self.0[sole].arrived;
        for cursor in &mut self.0 {
            cursor.arrived = arrived;
        }
    }

    /// The rows that a rule's lookbacks have gained by some later cursors, with the sign 1, and lost, with -1.
    #[inline]
    pub(crate) fn moves(&self, later: &Self, rule: &RulePlan, mut visit: impl FnMut(usize, Range<u64>, f64)) {
        for &lookback in &rule.used {
            for (rows, sign) in self[lookback].until(later[lookback]) {
                if !rows.is_empty() {
                    visit(lookback, rows, sign);
                }
            }
        }
    }

    /// Adds how a rule's sums change on the way to some later cursors, without rounding.
    #[inline]
    pub(crate) fn add_change(&self, later: &Self, log: &Log, rule: &RulePlan, sums: &mut [Exact]) {
        let [only] = rule.used[..] else { return self.add_change_of_each(later, log, rule, sums) };
        for (rows, sign) in self[only].until(later[only]) {
            log.add_up(rule, rows, sign, sums);
        }
    }

    /// The same for a rule whose sums are over different lookbacks.
    fn add_change_of_each(&self, later: &Self, log: &Log, rule: &RulePlan, sums: &mut [Exact]) {
        self.moves(later, rule, |lookback, rows, sign| {
            let mut all: Sums = smallvec![Exact::default(); sums.len()];
            log.add_up(rule, rows, sign, &mut all);
            for coordinate in (0..sums.len()).filter(|&coordinate| rule.term_lookbacks[coordinate] == lookback) {
                sums[coordinate].add_signed(&all[coordinate], 1.0);
            }
        });
    }

    /// Visits the steps that a rule's cells take on that way, but for those of waves.
    #[inline]
    pub(crate) fn cell_steps(&self, later: &Self, log: &Log, rule: &RulePlan, mut visit: impl FnMut(Cell, i64)) {
        for (feed, &lookback) in rule.feeds.iter().zip(&rule.feed_lookbacks).filter(|(feed, _)| feed.is_linear()) {
            for (rows, sign) in self[lookback].until(later[lookback]) {
                log.cells(feed, rows, sign, &mut visit);
            }
        }
    }
}

/// A small vector's own copy goes item by item.
impl Clone for Cursors {
    #[inline]
    fn clone(&self) -> Self {
        match self.0[..] {
            [only] => Self(SmallVec::from_buf_and_len([only; 2], 1)),
            _ => Self(SmallVec::from_slice(&self.0)),
        }
    }
}

impl Index<usize> for Cursors {
    type Output = Cursor;

    #[inline]
    fn index(&self, lookback: usize) -> &Cursor {
        &self.0[lookback]
    }
}

impl IndexMut<usize> for Cursors {
    #[inline]
    fn index_mut(&mut self, lookback: usize) -> &mut Cursor {
        &mut self.0[lookback]
    }
}

impl Windows {
    /// There is at least one rule.
    pub(crate) fn new(rules: &[&RulePlan], skips_through: Option<Tick>) -> Self {
        let is_used = |place: &usize| rules.iter().any(|rule| rule.used.contains(place));
        let slid = |(place, &lookback): (usize, &Lookback)| match lookback.window {
            _ if rules.iter().any(|rule| rule.slides(place)) => lookback,
            // A wave slides its own window, but whether that is whole depends on the rows that have reached it.
            Window::Rows(_) if is_used(&place) => Lookback { window: Window::All, ..lookback },
            _ => Lookback::TOTAL,
        };
        let all = &rules[0].lookbacks;
        let used: Vec<usize> = (0..all.len()).filter(is_used).collect();
        let sole = if let [only] = used[..] { Some(only).filter(|&only| all[only].lag == 0) } else { None };
        Self { lookbacks: all.iter().enumerate().map(slid).collect(), skips_through, sole }
    }

    /// The place and the window of the one lookback that the rules use, if that is all and it has no lag.
    #[inline]
    pub(crate) fn sole(&self) -> Option<(usize, Window)> {
        self.sole.map(|place| (place, self.lookbacks[place].window))
    }

    /// The same window, if the job has no other lookback and skips no rows.
    pub(crate) fn only(&self) -> Option<Window> {
        self.sole().map(|(_, window)| window).filter(|_| self.lookbacks.len() == 1 && self.skips_through.is_none())
    }

    pub(crate) fn is_total(&self, lookback: usize) -> bool {
        self.lookbacks[lookback].is_total()
    }

    /// Cursors that have yet to reach a row.
    pub(crate) fn empty_at(&self, row: u64) -> Cursors {
        Cursors(smallvec![Cursor::empty_at(row); self.lookbacks.len()])
    }

    /// The cursors at the end of a tick, on a log that still has the rows in them.
    pub(crate) fn at(&self, log: &Log, tick: Tick) -> Cursors {
        let mut cursors = self.empty_at(log.held().start);
        self.advance(log, &mut cursors, tick);
        self.let_go_of_totals(&mut cursors);
        cursors
    }

    /// Applies every change up to and including a tick.
    #[inline]
    pub(crate) fn advance(&self, log: &Log, cursors: &mut Cursors, tick: Tick) {
        for (cursor, lookback) in cursors.0.iter_mut().zip(&self.lookbacks) {
            let Some(then) = tick.checked_sub(lookback.lag) else { continue };
            *cursor = log.window_at(*cursor, lookback.window, then);
            if let Some(through) = self.skips_through.filter(|_| lookback.is_total()) {
                cursor.departed = log.first_from(through.saturating_add(1), cursor.departed..cursor.arrived);
            }
        }
    }

    /// The next tick at which a row that has come enters or leaves a window.
    #[inline]
    pub(crate) fn next_move(&self, log: &Log, cursors: &Cursors) -> Tick {
        let mut next = Tick::MAX;
        for (&cursor, lookback) in cursors.0.iter().zip(&self.lookbacks) {
            let entry = if cursor.arrived < cursors.arrived() { log.tick(cursor.arrived) } else { Tick::MAX };
            next = next.min(log.next_departure(cursor, lookback.window).min(entry).saturating_add(lookback.lag));
        }
        next
    }

    /// The rows that have come, from the first that has yet to enter or leave some window.
    #[inline]
    pub(crate) fn live(&self, cursors: &Cursors) -> Cursor {
        let first_of = |(cursor, lookback): (&Cursor, &Lookback)| match lookback.window {
            Window::All => cursor.arrived,
            Window::Rows(_) | Window::Span(_) => cursor.departed,
        };
        let departed = cursors.0.iter().zip(&self.lookbacks).map(first_of).fold(u64::MAX, u64::min);
        Cursor { departed, arrived: cursors.arrived() }
    }

    /// Nothing ever leaves a total, so once its rows are added up it may as well start after them.
    #[inline]
    pub(crate) fn let_go_of_totals(&self, cursors: &mut Cursors) {
        for (cursor, _) in cursors.0.iter_mut().zip(&self.lookbacks).filter(|(_, lookback)| lookback.is_total()) {
            cursor.departed = cursor.arrived;
        }
    }

    /// How far to move a `base`, from which the change to `now` is to be added up, so that it holds on to few rows.
    /// One that has wholly left its window takes one sum, however many more windows pass.
    pub(crate) fn caught_up(&self, base: &Cursors, now: &Cursors) -> Cursors {
        let moved = |place: usize| match self.lookbacks[place].window {
            Window::All => now[place],
            _ if base[place].arrived <= now[place].departed => Cursor::empty_at(now[place].departed),
            _ => base[place],
        };
        Cursors((0..self.lookbacks.len()).map(moved).collect())
    }
}
