//! Moving along a course's rows tick by tick, and bounding what that loses to rounding.

use crate::Tick;
use crate::geometry::{ABREAST, Ruler, Term};
use crate::protocol::site::drift::{Drift, roughness};
use crate::synopses::Window;
use crate::window::{Cursor, Log, SumArray};

/// Whole numbers add exactly while every partial sum is below this, which is about half of 2^53.
const EXACT_BELOW: f64 = 4e15;

/// Where to slide, and in which share of which zone.
pub(in crate::protocol::site) struct Course<'a> {
    pub(in crate::protocol::site) log: &'a Log,
    pub(in crate::protocol::site) terms: &'a [Term],
    pub(in crate::protocol::site) offset: usize,
    pub(in crate::protocol::site) window: Window,
    pub(in crate::protocol::site) until: Tick,
    pub(in crate::protocol::site) ruler: &'a Ruler,
    pub(in crate::protocol::site) share: f64,
}

/// A window's first and last place in the log, and the last tick that was applied.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub(super) departed: usize,
    pub(super) arrived: usize,
    pub(super) tick: Option<Tick>,
}

impl Position {
    /// How many rows have come or gone since an earlier position.
    #[inline(always)]
    pub(super) fn changes_since(&self, earlier: &Self) -> usize {
        (self.departed + self.arrived) - (earlier.departed + earlier.arrived)
    }
}

impl Course<'_> {
    /// Sets each of an array to the [`roughness`] of its term.
    #[inline(always)]
    pub(super) fn roughness<A: SumArray>(&self, mut array: A) -> A {
        for (rough, term) in array.as_mut().iter_mut().zip(self.terms) {
            *rough = roughness(term);
        }
        array
    }

    #[inline(always)]
    pub(super) fn position_of(&self, window: Cursor) -> Position {
        Position { departed: self.log.place(window.departed), arrived: self.log.place(window.arrived), tick: None }
    }

    #[inline(always)]
    pub(super) fn cursor_at(&self, at: Position) -> Cursor {
        Cursor { departed: self.log.row_at_place(at.departed), arrived: self.log.row_at_place(at.arrived) }
    }

    /// Applies the next tick, if it is on the course, by visiting the rows that arrive and leave with their signs.
    #[inline(always)]
    pub(super) fn next_tick(&self, at: &mut Position, width: usize, mut visit: impl FnMut(&[f64], f64)) -> bool {
        let ticks = self.log.ticks();
        let expiry = |at: &Position| match self.window {
            Window::Span(span) if at.departed < at.arrived => ticks[at.departed].saturating_add(span),
            _ => Tick::MAX,
        };
        let tick = ticks.get(at.arrived).copied().unwrap_or(Tick::MAX).min(expiry(at));
        if tick >= self.until {
            return false;
        }
        while ticks.get(at.arrived) == Some(&tick) {
            visit(self.log.terms_at(at.arrived, self.offset, width), 1.0);
            at.arrived += 1;
        }
        while (at.arrived - at.departed) as u64 > self.most_rows() || expiry(at) == tick {
            visit(self.log.terms_at(at.departed, self.offset, width), -1.0);
            at.departed += 1;
        }
        at.tick = Some(tick);
        true
    }

    /// Whether, so many rows on from a full window of rows, each of the next ticks on the course has just one.
    #[inline(always)]
    pub(super) fn swaps_abreast(&self, at: &Position, rows: usize) -> bool {
        let Some(ticks) = self.log.ticks()[at.arrived + rows..].first_chunk::<{ ABREAST + 1 }>() else { return false };
        let are_distinct = (0..ABREAST).fold(true, |all, turn| all & (ticks[turn] != ticks[turn + 1]));
        (at.arrived - at.departed) as u64 == self.most_rows() && are_distinct && ticks[ABREAST - 1] < self.until
    }

    /// A drift's errors once so many more rows have come or gone, with no partial sum above `sizes`.
    #[inline(always)]
    pub(super) fn errors_after<A: SumArray>(&self, rough: &A, drift: &Drift, changes: usize, sizes: &A) -> A {
        let mut errors = rough.load(&drift.errors);
        for ((error, &roughness), &size) in errors.as_mut().iter_mut().zip(rough.as_ref()).zip(sizes.as_ref()) {
            *error += self.rounding(roughness, changes as f64 + 1.0, size);
        }
        errors
    }

    /// How much so many additions can lose, if no partial sum is above `size`.
    #[inline(always)]
    pub(super) fn rounding(&self, roughness: f64, additions: f64, size: f64) -> f64 {
        if self.log.is_whole && size < EXACT_BELOW { 0.0 } else { roughness * additions * size }
    }

    #[inline(always)]
    pub(super) fn most_rows(&self) -> u64 {
        if let Window::Rows(size) = self.window { size } else { u64::MAX }
    }
}
