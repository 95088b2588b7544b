//! Numbers as the names of cells: each rounded to a point of a grid, whose name is short where numbers are common.
//!
//! Snapshots hold these names, so they can never change.

use crate::geometry::arithmetic::interval::Interval;

/// The bits of a double's fraction.
const FRACTION_BITS: u32 = 52;
/// Whole multiples below this size have names below twice it. Any other number is named by its bits.
const SHORT: f64 = (1u64 << 31) as f64;
/// Set in the names of numbers too near to zero for their bits to be told from a short name. No number has these bits.
const TINY: u64 = 0x7ff8 << 48;
/// A grid any finer would save nothing.
const MOST_BITS: u32 = 30;
const FINEST_POWER: i32 = -900;

/// Rounding to it never swaps two numbers, so a quantile of the rounded numbers is the rounded quantile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Grid {
    Exact,
    /// The multiples of two to this power.
    Even(i32),
    /// The numbers with so many bits after their leading one.
    Geometric(u32),
}

impl Grid {
    /// The coarsest that moves no number by more than this.
    pub(crate) fn within(error: f64) -> Self {
        let power = libm::ilogb(2.0 * error);
        if error > 0.0 && power >= FINEST_POWER { Self::Even(power.min(-FINEST_POWER)) } else { Self::Exact }
    }

    /// The coarsest that moves no number by more than this share of its size, which is below a half.
    pub(crate) fn within_share(share: f64) -> Self {
        let bits = libm::ilogb(2.0 * share).unsigned_abs();
        if share > 0.0 && bits <= MOST_BITS { Self::Geometric(bits) } else { Self::Exact }
    }

    /// The most that a number is from its point, which is `point`.
    pub(crate) fn error_at(self, point: f64) -> f64 {
        match self {
            Self::Exact => 0.0,
            Self::Even(power) => libm::scalbn(0.5, power),
            Self::Geometric(bits) => libm::scalbn(point.abs() / 2.0, -(bits as i32)),
        }
    }

    /// A range with all the points that this one has, and its ends on points if it has any.
    pub(crate) fn tighten(self, range: Interval) -> Interval {
        let nearest = |number: f64| self.number(self.name(number));
        // A little more than the error is over half of the way to the next point, and short of the one after.
        let next = |point: f64, direction: f64| nearest(point + direction * 1.01 * self.error_at(point));
        let (low, high) = (nearest(range.low), nearest(range.high));
        let low = if low < range.low { next(low, 1.0).max(range.low) } else { low };
        let high = if high > range.high { next(high, -1.0).min(range.high) } else { high };
        if low <= high { Interval::new(low, high) } else { range }
    }

    /// The name of the point that is nearest to a finite number.
    #[inline]
    pub(crate) fn name(self, number: f64) -> u64 {
        match self {
            Self::Exact => name_of_multiple(number, number),
            Self::Even(power) => {
                let multiple = libm::scalbn(number, -power).round();
                let point = libm::scalbn(multiple, power);
                name_of_multiple(if point.is_finite() { point } else { number }, multiple)
            }
            Self::Geometric(_) if number == 0.0 => 0,
            Self::Geometric(_) if !(2.0 * number).is_normal() || !number.is_normal() => name_by_bits(number, 1 << 48),
            Self::Geometric(bits) => {
                let dropped = FRACTION_BITS - bits;
                let place = (number.abs().to_bits() + (1 << (dropped - 1))) >> dropped;
                let from_one = place as i64 - (1f64.to_bits() >> dropped) as i64;
                1 + (fold_sign(from_one) << 1 | u64::from(number < 0.0))
            }
        }
    }

    /// The point of this name.
    #[inline]
    pub(crate) fn number(self, name: u64) -> f64 {
        match self {
            Self::Exact if name < 1 << 32 => unfold_sign(name) as f64,
            Self::Even(power) if name < 1 << 32 => libm::scalbn(unfold_sign(name) as f64, power),
            Self::Geometric(bits) if (1..1 << 48).contains(&name) => {
                let from_one = unfold_sign((name - 1) >> 1) << (FRACTION_BITS - bits);
                let size = f64::from_bits(1f64.to_bits().wrapping_add_signed(from_one));
                if name.is_multiple_of(2) { -size } else { size }
            }
            _ => f64::from_bits(if name >> 48 == TINY >> 48 { name & !TINY } else { name }),
        }
    }
}

/// `point` is so many times the grid's unit.
fn name_of_multiple(point: f64, multiple: f64) -> u64 {
    let is_short = multiple.fract() == 0.0 && multiple.abs() < SHORT;
    if is_short { fold_sign(multiple as i64) } else { name_by_bits(point, 1 << 32) }
}

/// The names below `taken` are in other use.
fn name_by_bits(number: f64, taken: u64) -> u64 {
    if number.to_bits() < taken { number.to_bits() | TINY } else { number.to_bits() }
}

fn fold_sign(whole: i64) -> u64 {
    whole.unsigned_abs() * 2 - u64::from(whole < 0)
}

fn unfold_sign(folded: u64) -> i64 {
    let size = folded.div_ceil(2) as i64;
    if folded.is_multiple_of(2) { size } else { -size }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_point_is_within_the_error_and_rounding_keeps_the_order() {
        for mut rng in seeded(200) {
            let error = [0.0, 1e-300, 1e-12, 0.003, 0.2][rng.random_range(0..5)];
            let mut numbers = vec![0.0, -0.0, 5e-324, -5e-324, 1e-310, f64::MAX, f64::MIN, SHORT, -SHORT, 1.0];
            numbers.extend((0..50).map(|_| rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-20..20))));
            numbers.extend((0..20).map(|_| f64::from(rng.random_range(-300..300))));
            numbers.sort_by(f64::total_cmp);
            for (grid, is_relative) in [(Grid::within(error), false), (Grid::within_share(error), true)] {
                let points: Vec<f64> = numbers.iter().map(|&number| grid.number(grid.name(number))).collect();
                assert!(points.is_sorted(), "{grid:?}");
                for (number, point) in numbers.iter().zip(points) {
                    let allowed = if is_relative { error * number.abs() } else { error };
                    assert!(
                        (point - number).abs() <= allowed.min(grid.error_at(point)),
                        "{grid:?}: {number} is {point}"
                    );
                }
            }
        }
    }

    #[test]
    fn a_tightened_range_runs_from_its_first_point_to_its_last() {
        for mut rng in seeded(300) {
            let grid = [Grid::Even(-1), Grid::Even(3), Grid::Geometric(2), Grid::Geometric(5)][rng.random_range(0..4)];
            let sign = if rng.random() { 1.0 } else { -1.0 };
            let ends = [0; 2].map(|_| sign * f64::from(rng.random_range(8..800)) / 8.0);
            let range = Interval::new(ends[0].min(ends[1]), ends[0].max(ends[1]));
            let points = (1..4000).map(|part| grid.number(grid.name(sign * f64::from(part) / 32.0)));
            let inside = points.filter(|&point| range.contains(point)).map(Interval::point).reduce(Interval::hull);
            assert_eq!(grid.tighten(range), inside.unwrap_or(range), "{grid:?}");
        }
    }

    #[test]
    fn names_are_as_snapshots_hold_them() {
        let names = |grid: Grid| [0.0, 1.0, -3.0, 100.0].map(|number| grid.name(number));
        assert_eq!(names(Grid::Exact), [0, 2, 5, 200]);
        assert_eq!(names(Grid::Even(1)), [0, 2, 3, 100]);
        assert_eq!(names(Grid::Geometric(2)), [0, 1, 26, 105]);
        assert_eq!(Grid::Exact.name(0.5), 0.5f64.to_bits());
    }
}
