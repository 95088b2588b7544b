//! Counts and sums in which old rows weigh less.

use serde::{Deserialize, Serialize};

use super::encoding::{Tag, decode, encode, serde_through_bytes, well_formed};
use super::{Estimate, Merge, Synopsis, SynopsisError};
use crate::Tick;

/// How a row's weight falls from 1 with its age in ticks.
///
/// For any other function, see [`Wave::estimate_decayed`](super::Wave::estimate_decayed).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Decay {
    /// `2^(-age / half_life)`.
    Exponential {
        /// The ticks in which a weight halves.
        half_life: f64,
    },
    /// `(1 + age / scale)^-exponent`.
    Polynomial {
        /// How steeply the weight falls.
        exponent: f64,
        /// The ticks in one unit of age.
        scale: f64,
    },
}

impl Decay {
    /// The weight of a row of this age.
    pub fn weight(&self, age: u64) -> f64 {
        match *self {
            Self::Exponential { half_life } => libm::exp2(-(age as f64) / half_life),
            Self::Polynomial { exponent, scale } => libm::pow(1.0 + age as f64 / scale, -exponent),
        }
    }

    pub(crate) fn check(&self) -> Result<(), SynopsisError> {
        let positive = |name, x: f64| SynopsisError::require(x > 0.0 && x.is_finite(), name, "above 0 and finite", x);
        match *self {
            Self::Exponential { half_life } => positive("a half-life", half_life),
            Self::Polynomial { exponent, scale } => {
                positive("a decay's exponent", exponent).and(positive("a decay's scale", scale))
            }
        }
    }
}

/// A count or sum under exponential decay, in one number. It is exact but for rounding, so it takes no accuracy.
///
/// ```
/// use geomon::synopses::ExponentialSum;
///
/// let mut load = ExponentialSum::new(60.0)?;
/// load.update(0, 8.0)?;
/// load.advance(120);
/// assert_eq!(load.estimate().value, 2.0);
/// # Ok::<(), geomon::synopses::SynopsisError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ExponentialSum {
    half_life: f64,
    /// The sum as of `updated`. Reading does not touch it, so rounding does not depend on how often it is read.
    sum: f64,
    updated: Tick,
    now: Tick,
}

impl ExponentialSum {
    /// An empty sum whose weights halve every `half_life` ticks.
    pub fn new(half_life: f64) -> Result<Self, SynopsisError> {
        Decay::Exponential { half_life }.check()?;
        Ok(Self { half_life, sum: 0.0, updated: 0, now: 0 })
    }

    /// Adds a row: 1 for a count. Rows may come in any order.
    #[inline]
    pub fn update(&mut self, tick: Tick, value: f64) -> Result<(), SynopsisError> {
        SynopsisError::require(value.is_finite(), "a value in a decayed sum", "finite", value)?;
        let updated = self.updated.max(tick);
        let sum = self.aged(self.sum, updated - self.updated) + self.aged(value, updated - tick);
        if !sum.is_finite() {
            return Err(SynopsisError::Overflow);
        }
        (self.sum, self.updated, self.now) = (sum, updated, self.now.max(tick));
        Ok(())
    }

    /// Lets time pass until `tick`, with no row. An earlier tick changes nothing.
    pub fn advance(&mut self, tick: Tick) {
        self.now = self.now.max(tick);
    }

    /// The decayed sum at the latest tick given.
    pub fn estimate(&self) -> Estimate {
        Estimate::exact(self.aged(self.sum, self.now - self.updated))
    }

    #[inline]
    fn aged(&self, value: f64, age: u64) -> f64 {
        if age == 0 { value } else { value * Decay::Exponential { half_life: self.half_life }.weight(age) }
    }
}

impl Merge for ExponentialSum {
    fn merge(&mut self, other: &Self) -> Result<(), SynopsisError> {
        if self.half_life != other.half_life {
            let describe = |sum: &Self| format!("half-life {}", sum.half_life);
            return Err(SynopsisError::ShapeMismatch(describe(self), describe(other)));
        }
        self.update(other.updated, other.sum)?;
        self.advance(other.now);
        Ok(())
    }
}

impl Synopsis for ExponentialSum {
    fn size(&self) -> usize {
        size_of::<Self>()
    }

    fn to_bytes(&self) -> Vec<u8> {
        encode(Tag::ExponentialSum, &(self.half_life, self.sum, self.updated, self.now))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, SynopsisError> {
        let (half_life, sum, updated, now): (_, f64, _, _) = decode(Tag::ExponentialSum, bytes)?;
        well_formed(sum.is_finite() && updated <= now, "its sum or its ticks are out of range")?;
        Ok(Self { sum, updated, now, ..Self::new(half_life)? })
    }
}
serde_through_bytes!(ExponentialSum);

#[cfg(feature = "abomonation")]
crate::synopses::plain_data::abomonate!(ExponentialSum { half_life: f64, sum: f64, updated: Tick, now: Tick });
