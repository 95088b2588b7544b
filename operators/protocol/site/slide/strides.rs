//! Far from a zone's edge: one test for the box around a long stretch of the drift's path.

use super::course::{Course, Position};
use crate::geometry::{Term, greatest, least};
use crate::protocol::site::drift::{Drift, MARGIN};
use crate::window::{Rows, SumArray};

/// A shorter stride would not pay for its test, and a longer one wastes too much when it fails.
pub(super) const SHORTEST_STRIDE: usize = 48;
pub(super) const LONGEST_STRIDE: usize = 256;
/// How many ticks are tested one by one once the shortest stride has failed.
pub(super) const SINGLE_STEPS: usize = 96;
/// In a thin slab strides keep failing, so that number doubles with each failure in a row, up to so many times.
pub(super) const MOST_SETBACKS: u32 = 3;

/// Takes strides until even the shortest fails. Returns false if it came to the course's end first.
#[inline(always)]
pub(super) fn stride<A: SumArray>(rough: &A, drift: &mut Drift, course: &Course, at: &mut Position) -> bool {
    // Separate arrays stay in registers, where the fields of one struct would not.
    let [mut end, mut low, mut high, mut mass, mut errors] = [(); 5].map(|()| rough.clone());
    let width = rough.as_ref().len();
    loop {
        let length = drift.pace.stride.max(SHORTEST_STRIDE);
        let start = &drift.values[..width];
        let mut to = *at;
        let mut path = Path { end: &mut end, low: &mut low, high: &mut high, mass: &mut mass };
        path.walk(start, course, &mut to, length);
        let changes = to.changes_since(at);
        if changes == 0 {
            return false;
        }

        for (j, &first) in start.iter().enumerate() {
            let size = path.size(j, first);
            errors.as_mut()[j] = drift.errors[j] + course.rounding(rough.as_ref()[j], changes as f64, size);
        }

        // The box becomes its centre and its half-widths.
        let centre = low.as_mut();
        let spread = high.as_mut();
        for j in 0..width {
            let low = centre[j];
            let high = spread[j];
            centre[j] = 0.5 * (low + high);
            spread[j] = 0.5 * (high - low) + errors.as_ref()[j] + MARGIN * (low.abs() + high.abs());
        }

        if course.ruler.holds(centre, spread, course.share) {
            drift.values.copy_from_slice(end.as_ref());
            drift.errors.copy_from_slice(errors.as_ref());
            drift.pace.stride = LONGEST_STRIDE.min(length + length / 2);
            drift.pace.setbacks = 0;
            *at = to;
        } else if length >= 2 * SHORTEST_STRIDE {
            drift.pace.stride = length / 4;
        } else {
            drift.pace.single_steps = SINGLE_STEPS << drift.pace.setbacks.min(MOST_SETBACKS);
            drift.pace.setbacks = drift.pace.setbacks.saturating_add(1);
            return true;
        }
    }
}

/// Where the drift ends, the box that holds it at the end of each tick, and the total size of what was added.
pub(super) struct Path<'a, A> {
    pub(super) end: &'a mut A,
    pub(super) low: &'a mut A,
    pub(super) high: &'a mut A,
    pub(super) mass: &'a mut A,
}

impl<A: SumArray> Path<'_, A> {
    /// A bound on every partial sum of a coordinate from its start, and on every product's own rounding.
    #[inline(always)]
    pub(super) fn size(&self, j: usize, start: f64) -> f64 {
        start.abs() + self.low.as_ref()[j].abs() + self.high.as_ref()[j].abs() + self.mass.as_ref()[j]
    }

    /// Takes whole ticks, until about `length` rows have come or gone.
    #[inline(always)]
    pub(super) fn walk(&mut self, start: &[f64], course: &Course, at: &mut Position, length: usize) {
        self.mass.as_mut().fill(0.0);
        if (at.arrived - at.departed) as u64 == course.most_rows() {
            return self.swap_rows(start, course, at, length);
        }
        self.end.as_mut().copy_from_slice(start);
        self.low.as_mut().fill(f64::INFINITY);
        self.high.as_mut().fill(f64::NEG_INFINITY);
        let goal = at.departed + at.arrived + length;
        while at.departed + at.arrived < goal
            && course.next_tick(
                at,
                start.len(),
                #[inline(always)]
                |terms, sign| {
                    self.end.update(terms, |sum, term| sum + sign * term);
                    self.mass.update(terms, |mass, term| mass + term.abs());
                },
            )
        {
            self.low.update(self.end.as_ref(), least);
            self.high.update(self.end.as_ref(), greatest);
        }
    }

    /// In a full window of rows, one leaves for each that arrives, so ticks matter only at the stride's end.
    #[inline(always)]
    fn swap_rows(&mut self, start: &[f64], course: &Course, at: &mut Position, length: usize) {
        let ticks = &course.log.ticks()[at.arrived..];
        let mut count = length.min(ticks.len());
        if ticks[..count].last().is_some_and(|&last| last >= course.until) {
            count = ticks[..count].partition_point(|&tick| tick < course.until);
        }
        let Some(&tick) = ticks[..count].last() else { return };
        count += ticks[count..].iter().take_while(|&&next| next == tick).count();

        let width = start.len();
        let new = course.log.rows_at(at.arrived..at.arrived + count, course.offset);
        let old = course.log.rows_at(at.departed..at.departed + count, course.offset);
        let mut results = [self.end.as_mut(), self.low.as_mut(), self.high.as_mut()];
        // Groups of columns that make up no whole vector overlap instead, and then give the same results twice.
        match width {
            1 => swap_columns::<1, 1>([0], new, old, start, &mut results),
            2 => swap_columns::<1, 2>([0, 1], new, old, start, &mut results),
            3 => swap_columns::<1, 3>([0, 1, 2], new, old, start, &mut results),
            4 => swap_columns::<4, 1>([0], new, old, start, &mut results),
            9..=12 => swap_columns::<4, 3>([0, 4, width - 4], new, old, start, &mut results),
            _ => {
                for first in (0..width).step_by(8) {
                    let firsts = [first, first + 4].map(|first| first.min(width - 4));
                    swap_columns::<4, 2>(firsts, new, old, start, &mut results);
                }
            }
        }
        // Only a product has been rounded before it is added.
        if !course.log.is_whole && course.terms.iter().any(|term| matches!(term, Term::Product { .. })) {
            for terms in new.columns(0, width).chain(old.columns(0, width)) {
                self.mass.update(terms, |mass, term| mass + term.abs());
            }
        }
        *at = Position { departed: at.departed + count, arrived: at.arrived + count, tick: Some(tick) };
    }
}

/// Takes groups of `N` columns, each from one of `firsts` on, in one pass so that their additions overlap.
/// `results` are the ends, the lows and the highs.
#[inline(always)]
fn swap_columns<const N: usize, const GROUPS: usize>(
    firsts: [usize; GROUPS],
    new: Rows,
    old: Rows,
    start: &[f64],
    results: &mut [&mut [f64]; 3],
) {
    let group_of = |row: &[f64], first: usize| -> [f64; N] { std::array::from_fn(|j| row[first..][..N][j]) };
    let starts = firsts.map(|first| group_of(start, first));
    let mut sums = starts;
    let mut low = [[f64::INFINITY; N]; GROUPS];
    let mut high = [[f64::NEG_INFINITY; N]; GROUPS];
    for (new, old) in new.columns(0, start.len()).zip(old.columns(0, start.len())) {
        for group in 0..GROUPS {
            let (new, old) = (group_of(new, firsts[group]), group_of(old, firsts[group]));
            for j in 0..N {
                sums[group][j] += new[j] - old[j];
                if N == 1 {
                    high[group][j] = greatest(high[group][j], (sums[group][j] - starts[group][j]).abs());
                } else {
                    low[group][j] = least(low[group][j], sums[group][j]);
                    high[group][j] = greatest(high[group][j], sums[group][j]);
                }
            }
        }
    }
    // Through memory, or later uses of single columns keep the loop above from using whole vectors.
    let [sums, mut low, mut high] = std::hint::black_box([sums, low, high]);
    for (group, first) in firsts.into_iter().enumerate() {
        // A lone column gets a wider range, as its least and greatest would be packed into one slow vector.
        if N == 1 {
            let reach = high[group][0];
            low[group][0] = starts[group][0] - reach;
            high[group][0] = starts[group][0] + reach;
        }
        for (all, own) in results.iter_mut().zip([sums[group], low[group], high[group]]) {
            all[first..][..N].copy_from_slice(&own);
        }
    }
}
