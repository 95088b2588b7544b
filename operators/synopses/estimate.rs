//! An answer with its bounds.

use serde::{Deserialize, Serialize};

/// An answer, and a range that holds the exact one with the synopsis's confidence.
///
/// Estimates add, bound by bound, which is how the [`Wave`](super::Wave)s of several sites combine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The best guess.
    pub value: f64,
    /// The lower bound.
    pub low: f64,
    /// The upper bound: infinite if the synopsis is too small to give one.
    pub high: f64,
}

impl Estimate {
    /// An answer with no error.
    pub fn exact(value: f64) -> Self {
        Self { value, low: value, high: value }
    }

    /// Whether `exact` lies within the bounds.
    pub fn contains(&self, exact: f64) -> bool {
        self.low <= exact && exact <= self.high
    }

    pub(super) fn midpoint(low: f64, high: f64) -> Self {
        Self { value: (low + high) / 2.0, low, high }
    }

    /// The bounds of a `value` that is within `error` of the exact answer, relative to that answer.
    pub(super) fn relative(value: f64, error: f64) -> Self {
        let high = if error < 1.0 { value / (1.0 - error) } else { f64::INFINITY };
        Self { value, low: value / (1.0 + error), high }
    }

    /// The same for a count known to be `at_least` so much. Rounding outward covers a collision in a small set.
    pub(super) fn count(value: f64, error: f64, at_least: f64) -> Self {
        let Self { value, low, high } = Self::relative(value.round().max(at_least), error);
        Self { value, low: low.floor().max(at_least), high: high.ceil() }
    }
}

impl std::ops::Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, low: self.low + other.low, high: self.high + other.high }
    }
}

impl std::iter::Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(estimates: I) -> Self {
        estimates.fold(Self::default(), |total, estimate| total + estimate)
    }
}

/// The middle value, or the mean of the middle two, of at least one value. Sorts them.
pub(crate) fn median(values: &mut [f64]) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

#[cfg(feature = "abomonation")]
crate::synopses::plain_data::abomonate!(Estimate { value: f64, low: f64, high: f64 });
