//! Sums of doubles without rounding.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use super::expansion::{Expansion, two_sum};

/// A real number. Sums and products are exact while nothing overflows, so what is added and later subtracted leaves no
/// residue.
///
/// It is `high + low`, unrounded, for as long as two doubles can hold it. From then on it is `long`, and they are zero.
#[derive(Clone, Debug, Default)]
pub(crate) struct Exact {
    high: f64,
    low: f64,
    long: Option<Box<Expansion>>,
}

impl Exact {
    /// A little below the largest `i64`, at which a cast would saturate.
    pub(crate) const LARGEST_INTEGER: f64 = 9e18;
    /// Each part takes 53 bits or more of the 2,098 that doubles span.
    pub(crate) const MAX_PARTS: usize = 42;

    #[inline]
    pub(crate) fn is_zero(&self) -> bool {
        self.value() == 0.0
    }

    /// Becomes a double, which is quicker than to be replaced by one.
    #[inline(always)]
    pub(crate) fn set(&mut self, value: f64) {
        self.high = value;
        self.low = 0.0;
        if self.long.is_some() {
            self.long = None;
        }
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, value: f64) {
        let (high, lost) = two_sum(self.high, value);
        let (low, spilled) = two_sum(self.low, lost);
        if spilled == 0.0 && self.long.is_none() {
            self.high = high;
            self.low = low;
        } else {
            self.add_at_length(value);
        }
    }

    #[inline(never)]
    fn add_at_length(&mut self, value: f64) {
        if let Some(long) = &mut self.long {
            return long.add(value);
        }
        let mut long = Expansion::default();
        for part in [self.low, self.high, value] {
            long.add(part);
        }
        *self = match *long.parts() {
            [] => Self::default(),
            [only] => only.into(),
            [low, high] => Self { high, low, long: None },
            _ => Self { long: Some(Box::new(long)), ..Self::default() },
        };
    }

    /// Visits some doubles that add up to it, none of them zero.
    #[inline(always)]
    fn for_each_piece(&self, mut visit: impl FnMut(f64)) {
        let pair = [self.low, self.high];
        let pieces = self.long.as_ref().map_or(&pair[..], |long| long.parts());
        for &piece in pieces.iter().filter(|&&piece| piece != 0.0) {
            visit(piece);
        }
    }

    pub(crate) fn add_product(&mut self, a: f64, b: f64) {
        let product = a * b;
        self.add(product);
        self.add(a.mul_add(b, -product));
    }

    /// Adds `sign * other`, for a sign of 1 or -1.
    #[inline]
    pub(crate) fn add_signed(&mut self, other: &Self, sign: f64) {
        if other.low == 0.0 && other.long.is_none() {
            self.add(sign * other.high);
        } else {
            other.for_each_piece(|piece| self.add(sign * piece));
        }
    }

    /// `a * b - c * d`, rounded once.
    pub(crate) fn determinant(a: &Self, b: &Self, c: &Self, d: &Self) -> f64 {
        let mut total = Self::default();
        for (left, right, sign) in [(a, b, 1.0), (c, d, -1.0)] {
            left.for_each_piece(|x| right.for_each_piece(|y| total.add_product(sign * x, y)));
        }
        total.value()
    }

    /// The quotient, exact whenever a double can hold it: the mean of equal values is that value.
    pub(crate) fn divided_by(&self, divisor: f64) -> f64 {
        let rough = self.value() / divisor;
        if self.fits_a_double() || !rough.is_finite() {
            return rough;
        }
        let mut rest = self.clone();
        rest.add_product(-rough, divisor);
        rough + rest.value() / divisor
    }

    /// The nearest double, which does not depend on the order of the additions.
    #[inline(always)]
    pub(crate) fn value(&self) -> f64 {
        self.long.as_ref().map_or(self.high + self.low, |long| long.rounded())
    }

    #[inline]
    pub(crate) fn fits_a_double(&self) -> bool {
        self.low == 0.0 && self.long.is_none() || self.parts().len() <= 1
    }

    /// The number, if it is whole and a single double holds it.
    #[inline]
    pub(crate) fn to_integer(&self) -> Option<i64> {
        let value = self.value();
        (value.abs() < Self::LARGEST_INTEGER && value as i64 as f64 == value && self.fits_a_double())
            .then_some(value as i64)
    }

    /// The fewest doubles that add up to this number, largest first: the same for equal numbers.
    pub(crate) fn parts(&self) -> SmallVec<[f64; 2]> {
        let Some(long) = &self.long else {
            let (sum, lost) = if self.low == 0.0 { (self.high, 0.0) } else { two_sum(self.high, self.low) };
            return SmallVec::from_buf_and_len([sum, lost], usize::from(sum != 0.0) + usize::from(lost != 0.0));
        };
        let mut rest = Expansion::clone(long);
        let mut parts = SmallVec::new();
        while !rest.parts().is_empty() && parts.len() < Self::MAX_PARTS {
            let part = rest.rounded();
            rest.add(-part);
            parts.push(part);
        }
        parts
    }
}

impl From<f64> for Exact {
    #[inline]
    fn from(value: f64) -> Self {
        Self { high: value, ..Self::default() }
    }
}

impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
    }
}

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parts().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut sum = Self::default();
        for part in SmallVec::<[f64; 2]>::deserialize(deserializer)? {
            sum.add(part);
        }
        Ok(sum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use rand::{RngExt, seq::SliceRandom};

    #[test]
    fn sums_match_wide_integers_in_any_order() {
        for mut rng in seeded(300) {
            let mut terms: Vec<i128> = (0..40)
                .map(|_| i128::from(rng.random_range(-999_999..999_999i64)) << rng.random_range(0..90))
                .collect();
            let sum = |terms: &[i128]| {
                let mut total = Exact::default();
                for &term in terms {
                    total.add(term as f64);
                }
                total
            };
            let first = sum(&terms);
            let truth = terms.iter().sum::<i128>();
            terms.shuffle(&mut rng);
            assert_eq!(first.value(), truth as f64);
            assert_eq!(first.parts(), sum(&terms).parts());
            assert_eq!(first.parts().iter().map(|&part| part as i128).sum::<i128>(), truth);
        }
    }

    #[test]
    fn a_pair_of_doubles_gives_what_an_expansion_does_as_terms_come_and_go() {
        let mut pairs = 0;
        for mut rng in seeded(300) {
            let octaves = [1, 30, 300][rng.random_range(0..3)];
            let terms: Vec<f64> =
                (0..30).map(|_| rng.random_range(-1.0..1.0) * 2f64.powi(rng.random_range(0..octaves))).collect();
            let mut quick = Exact::default();
            let mut plain = Expansion::default();
            for term in terms.iter().copied().chain(terms.iter().map(|term| -term)) {
                quick.add(term);
                plain.add(term);
                let long = Exact { long: Some(Box::new(plain.clone())), ..Exact::default() };
                assert_eq!((quick.value(), quick.parts()), (plain.rounded(), long.parts()));
                assert_eq!(quick.fits_a_double(), long.parts().len() <= 1);
                pairs += usize::from(quick.low != 0.0);
            }
            assert!(quick.is_zero());
        }
        assert!(pairs > 1_000, "only {pairs} sums took two doubles");
    }

    #[test]
    fn a_tie_is_broken_by_the_smallest_part() {
        let mut total = Exact::from(2f64.powi(53));
        total.add(1.0);
        total.add(2f64.powi(-60));
        assert_eq!(total.value(), 2f64.powi(53) + 2.0);
    }

    #[test]
    fn the_mean_of_equal_values_is_that_value() {
        let mut total = Exact::default();
        for count in 1..2000 {
            total.add(0.1);
            assert_eq!(total.divided_by(f64::from(count)), 0.1);
        }
    }
}
