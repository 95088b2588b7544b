//! Sums of doubles without rounding.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A real number held as doubles that do not overlap, smallest first (Shewchuk's expansions).
///
/// Sums and products are exact while nothing overflows, so what is added and later subtracted leaves no residue.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Exact(SmallVec<[f64; 2]>);

/// The rounded sum and what rounding lost.
#[inline(always)]
pub(crate) fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

impl Exact {
    /// A little below the largest `i64`, at which a cast would saturate.
    pub(crate) const LARGEST_INTEGER: f64 = 9e18;

    #[inline]
    pub(crate) fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, value: f64) {
        match self.0.as_mut_slice() {
            _ if value == 0.0 => {}
            [] => self.0 = SmallVec::from_buf_and_len([value, 0.0], 1),
            [only] if let (sum, 0.0) = two_sum(value, *only) => {
                *only = sum;
                if sum == 0.0 {
                    self.0.pop();
                }
            }
            _ => self.grow(value),
        }
    }

    #[inline(never)]
    fn grow(&mut self, mut carry: f64) {
        let parts = self.0.as_mut_slice();
        let mut kept = 0;
        for index in 0..parts.len() {
            let (sum, lost) = two_sum(carry, parts[index]);
            carry = sum;
            if lost != 0.0 {
                parts[kept] = lost;
                kept += 1;
            }
        }
        self.0.truncate(kept);
        if carry != 0.0 {
            self.0.push(carry);
        }
    }

    pub(crate) fn add_product(&mut self, a: f64, b: f64) {
        let product = a * b;
        self.add(a.mul_add(b, -product));
        self.add(product);
    }

    /// Adds `sign * other`, for a sign of 1 or -1.
    #[inline]
    pub(crate) fn add_signed(&mut self, other: &Self, sign: f64) {
        for &part in &other.0 {
            self.add(sign * part);
        }
    }

    /// `a * b - c * d`, rounded once.
    pub(crate) fn determinant(a: &Self, b: &Self, c: &Self, d: &Self) -> f64 {
        let mut total = Self::default();
        for (left, right, sign) in [(a, b, 1.0), (c, d, -1.0)] {
            for &x in &left.0 {
                for &y in &right.0 {
                    total.add_product(sign * x, y);
                }
            }
        }
        total.value()
    }

    /// The quotient, exact whenever a double can hold it: the mean of equal values is that value.
    pub(crate) fn divided_by(&self, divisor: f64) -> f64 {
        let rough = self.value() / divisor;
        if self.0.len() <= 1 || !rough.is_finite() {
            return rough;
        }
        let mut rest = self.clone();
        rest.add_product(-rough, divisor);
        rough + rest.value() / divisor
    }

    /// The nearest double, which does not depend on the order of the additions.
    #[inline(always)]
    pub(crate) fn value(&self) -> f64 {
        match self.0[..] {
            [] => 0.0,
            [only] => only,
            _ => self.rounded(),
        }
    }

    fn rounded(&self) -> f64 {
        let mut parts = self.0.iter().rev();
        let mut total = parts.next().copied().unwrap_or(0.0);
        while let Some(&part) = parts.next() {
            let (sum, lost) = two_sum(total, part);
            total = sum;
            if lost != 0.0 {
                // What looked like a tie is none if smaller parts lean the same way.
                let leans = parts.next().is_some_and(|&next| (next < 0.0) == (lost < 0.0));
                let rounded_away = total + 2.0 * lost;
                return if leans && rounded_away - total == 2.0 * lost { rounded_away } else { total };
            }
        }
        total
    }

    #[inline]
    pub(crate) fn fits_a_double(&self) -> bool {
        self.0.len() <= 1 || self.parts().len() == 1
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
        match self.0[..] {
            [] | [_] => return SmallVec::from_slice(&self.0),
            [low, high] => {
                let (sum, lost) = two_sum(high, low);
                return SmallVec::from_buf_and_len([sum, lost], 1 + usize::from(lost != 0.0));
            }
            _ => {}
        }
        let mut rest = self.clone();
        let mut parts = SmallVec::new();
        while !rest.is_zero() && parts.len() < Self::MAX_PARTS {
            let part = rest.value();
            rest.add(-part);
            parts.push(part);
        }
        parts
    }

    /// Each part takes 53 bits or more of the 2,098 that doubles span.
    pub(crate) const MAX_PARTS: usize = 42;
}

/// A small vector's own copy goes item by item.
impl Clone for Exact {
    #[inline]
    fn clone(&self) -> Self {
        match self.0[..] {
            [] => Self::default(),
            [only] => Self(SmallVec::from_buf_and_len([only, 0.0], 1)),
            _ => Self(SmallVec::from_slice(&self.0)),
        }
    }
}

impl From<f64> for Exact {
    #[inline]
    fn from(value: f64) -> Self {
        Self(SmallVec::from_buf_and_len([value, 0.0], usize::from(value != 0.0)))
    }
}

impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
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
