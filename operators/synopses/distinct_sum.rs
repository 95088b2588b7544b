//! The duplicate-insensitive sum.

use super::encoding::{Tag, serde_through_bytes};
use super::item::{Random, bucket};
use super::likelihood::share;
use super::{Accuracy, Estimate, FlajoletMartin, Fuse, Item, Synopsis, SynopsisError};

/// A bit that expects this many units stays unset with a probability below 1e-8, so it is set without drawing them.
const CERTAIN_HITS: f64 = 20.0;

/// Sums the values of distinct `(id, value)` readings, however often each arrives.
///
/// A reading of value `v` counts as `v` items in a [`FlajoletMartin`] synopsis. Only those that can still set a bit
/// are drawn, so a large value does not take long. The error is relative to the answer.
///
/// ```
/// use geomon::synopses::{Accuracy, DistinctSum};
///
/// let mut bytes = DistinctSum::new(Accuracy::default())?;
/// for (flow, size) in [("a", 4_000_000), ("b", 1_000_000), ("a", 4_000_000)] {
///     bytes.update(flow, size);
/// }
/// assert!(bytes.estimate().contains(5e6));
/// # Ok::<(), geomon::synopses::SynopsisError>(())
/// ```
#[derive(Clone, Debug)]
pub struct DistinctSum {
    units: FlajoletMartin,
    /// At least this many low bits are set in every bitmap. It saves work and changes no result.
    full_levels: u64,
    draws_since_check: usize,
}

impl DistinctSum {
    /// An empty synopsis.
    pub fn new(accuracy: Accuracy) -> Result<Self, SynopsisError> {
        FlajoletMartin::new(accuracy).map(Self::over)
    }

    fn over(units: FlajoletMartin) -> Self {
        Self { units, full_levels: 0, draws_since_check: 0 }
    }

    /// Adds a reading, unless the same id has come with the same value before.
    pub fn update(&mut self, id: impl Into<Item>, value: u64) {
        let bitmaps = self.units.bitmaps.len();
        let is_certain = |&level: &usize| value as f64 * share(level) >= CERTAIN_HITS * bitmaps as f64;
        let certain_levels = (0..63).take_while(is_certain).count() as u32;
        if u64::from(certain_levels) > self.full_levels {
            self.units.bitmaps.iter_mut().for_each(|bits| *bits |= (1 << certain_levels) - 1);
            self.full_levels = certain_levels.into();
        }

        // The units are uniform points in (0, 1), drawn in rising order, and so from the highest bit down.
        let mut random = Random::new(id.into().and(value).seeded(self.units.accuracy.seed()));
        let mut hazard = 0.0;
        for remaining in (1..=value).rev() {
            hazard -= libm::log(random.unit()) / remaining as f64;
            let point = -libm::expm1(-hazard);
            let level = ((point / share(63)) as u64 | 1).leading_zeros();
            if u64::from(level) < self.full_levels {
                break;
            }
            self.units.bitmaps[bucket(random.bits(), bitmaps)] |= 1 << level;
            self.draws_since_check += 1;
        }
        if self.draws_since_check >= bitmaps {
            (self.full_levels, self.draws_since_check) = (self.units.full_levels().into(), 0);
        }
    }

    /// The sum of the distinct readings' values.
    pub fn estimate(&self) -> Estimate {
        self.units.estimate()
    }
}

impl PartialEq for DistinctSum {
    fn eq(&self, other: &Self) -> bool {
        self.units == other.units
    }
}

impl Fuse for DistinctSum {
    type Reading = (Item, u64);
    type Answer = Estimate;

    fn generate(&self, &(id, value): &(Item, u64)) -> Self {
        let mut one = Self::over(self.units.emptied());
        one.update(id, value);
        one
    }

    fn fuse(&mut self, other: &Self) -> Result<(), SynopsisError> {
        self.units.fuse(&other.units)
    }

    fn evaluate(&self) -> Estimate {
        self.estimate()
    }
}

impl Synopsis for DistinctSum {
    fn size(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.units.bitmaps[..])
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.units.encode_as(Tag::DistinctSum)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, SynopsisError> {
        FlajoletMartin::decode_as(Tag::DistinctSum, bytes).map(Self::over)
    }
}
serde_through_bytes!(DistinctSum);

#[cfg(feature = "abomonation")]
crate::synopses::plain_data::abomonate!(DistinctSum {
    units: FlajoletMartin,
    full_levels: u64,
    draws_since_check: usize
});
