//! Ranges of numbers, and of values that may be NULL.

use std::ops::{Add, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

/// Covers the rounding of a few dozen operations, as a part of the sizes involved.
pub(crate) const ROUNDING: f64 = 64.0 * f64::EPSILON;

/// A closed range. Its arithmetic rounds to nearest: callers widen what they keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Interval {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl Interval {
    pub(crate) const ZERO: Self = Self::point(0.0);
    pub(crate) const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    pub(crate) const NOT_NEGATIVE: Self = Self::new(0.0, f64::INFINITY);

    pub(crate) const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    pub(crate) const fn point(value: f64) -> Self {
        Self::new(value, value)
    }

    pub(crate) fn around(centre: f64, radius: f64) -> Self {
        Self::new(centre - radius, centre + radius)
    }

    /// Everything, if either end is NaN.
    #[inline]
    pub(crate) fn between(a: f64, b: f64) -> Self {
        if a <= b {
            Self::new(a, b)
        } else if b < a {
            Self::new(b, a)
        } else {
            Self::ALL
        }
    }

    #[inline]
    pub(crate) fn hull(self, other: Self) -> Self {
        Self::new(least(self.low, other.low), greatest(self.high, other.high))
    }

    /// The part that lies in `other`, or all of it when they share nothing.
    #[inline]
    pub(crate) fn within(self, other: Self) -> Self {
        let shared = Self::new(greatest(self.low, other.low), least(self.high, other.high));
        if shared.low <= shared.high { shared } else { self }
    }

    pub(crate) fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    pub(crate) fn is_finite(self) -> bool {
        (self.high - self.low).is_finite()
    }

    pub(crate) fn width(self) -> f64 {
        self.high - self.low
    }

    #[inline]
    pub(crate) fn magnitude(self) -> f64 {
        greatest(-self.low, self.high)
    }

    #[inline]
    pub(crate) fn widened(self, by: f64) -> Self {
        Self::new(self.low - by, self.high + by)
    }

    /// Moves each end outward by its own rounding error, so that a zero stays a zero.
    #[inline]
    pub(crate) fn outward(self) -> Self {
        Self::new(self.low - ROUNDING * self.low.abs(), self.high + ROUNDING * self.high.abs())
    }

    /// From the first whole number in it to the last. Its ends are the wrong way round if it has none.
    #[inline(always)]
    pub(crate) fn whole_numbers(self) -> Self {
        Self::new(0.0 - floor(-self.low), floor(self.high))
    }

    #[inline]
    pub(crate) fn abs(self) -> Self {
        Self::new(greatest(greatest(0.0, self.low), -self.high), self.magnitude())
    }

    #[inline]
    pub(crate) fn square(self) -> Self {
        let size = self.abs();
        Self::new(size.low * size.low, size.high * size.high)
    }

    /// For a range that excludes zero.
    #[inline]
    pub(crate) fn reciprocal(self) -> Self {
        Self::between(1.0 / self.low, 1.0 / self.high)
    }
}

/// As `f64::floor` but for the sign of a zero. That takes a call unless the build is for newer processors only.
#[inline(always)]
pub(crate) fn floor(value: f64) -> f64 {
    // Doubles of this size have no fraction, so adding it and taking it away rounds.
    const ROUNDER: f64 = 3.0 * (1u64 << 51) as f64;
    let nearest = value + ROUNDER - ROUNDER;
    if value.abs() < ROUNDER / 4.0 { nearest - f64::from(nearest > value) } else { value.floor() }
}

// One instruction each, where `f64::min` and `f64::max` take three. Both return `a` if either is NaN.
#[inline(always)]
pub(crate) fn least(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}

#[inline(always)]
pub(crate) fn greatest(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

impl Add for Interval {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self::new(self.low + other.low, self.high + other.high)
    }
}

impl Add<f64> for Interval {
    type Output = Self;
    #[inline]
    fn add(self, shift: f64) -> Self {
        self + Self::point(shift)
    }
}

impl Neg for Interval {
    type Output = Self;
    #[inline]
    fn neg(self) -> Self {
        Self::new(-self.high, -self.low)
    }
}

impl Sub for Interval {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul<f64> for Interval {
    type Output = Self;
    #[inline]
    fn mul(self, factor: f64) -> Self {
        Self::between(self.low * factor, self.high * factor)
    }
}

impl Mul for Interval {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        (self * other.low).hull(self * other.high)
    }
}

/// Everything that a value can be over a region. A condition is a value of 0 or 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    /// Where it lies when it is not NULL; `None` if it is NULL throughout.
    pub(crate) range: Option<Interval>,
    pub(crate) may_be_null: bool,
}

impl Span {
    pub(crate) const NULL: Self = Self { range: None, may_be_null: true };
    pub(crate) const ANY: Self = Self { range: Some(Interval::ALL), may_be_null: true };

    pub(crate) fn defined(range: Interval) -> Self {
        Self { range: Some(range), may_be_null: false }
    }

    /// One value, with NaN for NULL.
    pub(crate) fn exactly(value: f64) -> Self {
        if value.is_nan() { Self::NULL } else { Self::defined(Interval::point(value)) }
    }

    pub(crate) fn truth(may_be_false: bool, may_be_true: bool, may_be_null: bool) -> Self {
        let range = Interval::new(f64::from(!may_be_false), f64::from(may_be_true));
        Self { range: (may_be_false || may_be_true).then_some(range), may_be_null }
    }

    pub(crate) fn may_be_true(self) -> bool {
        self.range.is_some_and(|range| range.high > 0.0)
    }

    pub(crate) fn may_be_false(self) -> bool {
        self.range.is_some_and(|range| range.low < 1.0)
    }

    /// SQL's three-valued AND, of conditions that may vary independently.
    pub(crate) fn and(self, other: Self) -> Self {
        let leaves_null = |x: Self, y: Self| x.may_be_null && (y.may_be_null || y.may_be_true());
        let may_be_false = self.may_be_false() || other.may_be_false();
        let may_be_true = self.may_be_true() && other.may_be_true();
        Self::truth(may_be_false, may_be_true, leaves_null(self, other) || leaves_null(other, self))
    }

    /// SQL's `NOT`.
    pub(crate) fn denied(self) -> Self {
        Self::truth(self.may_be_true(), self.may_be_false(), self.may_be_null)
    }

    /// SQL's `IS NULL`.
    pub(crate) fn null_test(self) -> Self {
        Self::truth(self.range.is_some(), self.may_be_null, false)
    }

    /// The one value that it takes, with NaN for NULL.
    pub(crate) fn only(self) -> Option<f64> {
        match self.range {
            None => Some(f64::NAN),
            Some(range) => (!self.may_be_null && range.low == range.high).then_some(range.low),
        }
    }

    pub(crate) fn hull(self, other: Self) -> Self {
        let range = match (self.range, other.range) {
            (Some(a), Some(b)) => Some(a.hull(b)),
            (a, b) => a.or(b),
        };
        Self { range, may_be_null: self.may_be_null || other.may_be_null }
    }

    pub(crate) fn is_within(self, other: Self) -> bool {
        let fits = |range: Interval| other.range.is_some_and(|o| o.low <= range.low && range.high <= o.high);
        self.range.is_none_or(fits) && (other.may_be_null || !self.may_be_null)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::floor;
    use crate::testing::seeded;

    #[test]
    fn the_quick_floor_is_the_standard_one() {
        for mut rng in seeded(2_000) {
            let whole = (rng.random_range(-1.0..1.0) * 2f64.powi(rng.random_range(0..60))).round();
            for value in [whole, whole.next_up(), whole.next_down(), whole + 0.5, whole + rng.random::<f64>()] {
                assert_eq!(floor(value), value.floor(), "of {value}");
            }
        }
        assert_eq!([f64::NEG_INFINITY, f64::INFINITY].map(floor), [f64::NEG_INFINITY, f64::INFINITY]);
        assert!(floor(f64::NAN).is_nan());
    }
}
