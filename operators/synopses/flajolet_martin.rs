//! Flajolet and Martin's distinct count, with stochastic averaging.

use super::accuracy::{cells, deviations};
use super::encoding::{Tag, decode, encode, serde_through_bytes, well_formed};
use super::item::{bucket, level};
use super::likelihood::{items_per_bucket, share};
use super::{Accuracy, Estimate, Fuse, Item, Synopsis, SynopsisError};

/// The relative standard error times the root of the number of bitmaps: 0.65 in the limit, and a margin.
const SPREAD: f64 = 0.7;

/// Counts distinct items. Each sets one bit in one of many bitmaps, bit `j` with probability `2^-(j + 1)`.
///
/// The error is relative to the answer. It is also the duplicate-insensitive count: give it each reading's id.
///
/// ```
/// use geomon::synopses::{Accuracy, FlajoletMartin};
///
/// let mut seen = FlajoletMartin::new(Accuracy::default())?;
/// [3, 1, 4, 1, 5, 9, 2, 6, 5, 4].into_iter().for_each(|value| seen.update(value));
/// assert!(seen.estimate().contains(7.0));
/// # Ok::<(), geomon::synopses::SynopsisError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct FlajoletMartin {
    pub(super) accuracy: Accuracy,
    pub(super) bitmaps: Vec<u64>,
}

impl FlajoletMartin {
    /// An empty synopsis.
    pub fn new(accuracy: Accuracy) -> Result<Self, SynopsisError> {
        Ok(Self { accuracy, bitmaps: vec![0; Self::bitmaps_for(accuracy)?] })
    }

    fn bitmaps_for(accuracy: Accuracy) -> Result<usize, SynopsisError> {
        let root = SPREAD * deviations(accuracy.risk()) / libm::log1p(accuracy.error());
        cells((root * root).max(8.0))
    }

    /// Adds an item.
    #[inline]
    pub fn update(&mut self, item: impl Into<Item>) {
        let hash = item.into().seeded(self.accuracy.seed());
        let bitmap = bucket(hash, self.bitmaps.len());
        self.bitmaps[bitmap] |= 1 << level(hash);
    }

    /// The number of distinct items that makes these bitmaps likeliest.
    pub fn estimate(&self) -> Estimate {
        let mut set = [0_u32; 64];
        for mut bits in self.bitmaps.iter().copied() {
            while bits != 0 {
                set[bits.trailing_zeros() as usize] += 1;
                bits &= bits - 1;
            }
        }
        let bitmaps = self.bitmaps.len() as f64;
        let unset = set.iter().enumerate().map(|(level, &set)| (bitmaps - f64::from(set)) * share(level)).sum();
        let bits_set = set.iter().copied().map(f64::from).sum();
        Estimate::count(bitmaps * items_per_bucket(&set, unset), self.accuracy.error(), bits_set)
    }

    /// The 1983 estimate, `2^j / 0.77351` for each bitmap, where `j` is the mean position of the lowest zero.
    ///
    /// It is far too high until there are about ten items for each bitmap; prefer [`Self::estimate`].
    pub fn lowest_zero_estimate(&self) -> f64 {
        let bitmaps = self.bitmaps.len() as f64;
        let positions: f64 = self.bitmaps.iter().map(|bits| f64::from(bits.trailing_ones())).sum();
        bitmaps * libm::exp2(positions / bitmaps) / 0.77351
    }

    pub(super) fn emptied(&self) -> Self {
        Self { accuracy: self.accuracy, bitmaps: vec![0; self.bitmaps.len()] }
    }

    /// The number of low bits that are set in every bitmap.
    pub(super) fn full_levels(&self) -> u32 {
        self.bitmaps.iter().fold(u64::MAX, |all, bits| all & bits).trailing_ones()
    }

    /// Leaves out the bits that all bitmaps share, so that the size does not grow with the count.
    pub(super) fn encode_as(&self, tag: Tag) -> Vec<u8> {
        let full = self.full_levels().min(63);
        encode(tag, &(self.accuracy, full, self.bitmaps.iter().map(|bits| bits >> full).collect::<Vec<_>>()))
    }

    pub(super) fn decode_as(tag: Tag, bytes: &[u8]) -> Result<Self, SynopsisError> {
        let (accuracy, full, rest): (Accuracy, u32, Vec<u64>) = decode(tag, bytes)?;
        well_formed(full < 64 && rest.len() == Self::bitmaps_for(accuracy)?, "its bitmaps do not fit its accuracy")?;
        Ok(Self { accuracy, bitmaps: rest.iter().map(|bits| bits << full | ((1 << full) - 1)).collect() })
    }
}

impl Fuse for FlajoletMartin {
    type Reading = Item;
    type Answer = Estimate;

    fn generate(&self, item: &Item) -> Self {
        let mut one = self.emptied();
        one.update(*item);
        one
    }

    fn fuse(&mut self, other: &Self) -> Result<(), SynopsisError> {
        self.accuracy.agree(self.bitmaps.len(), &other.accuracy, other.bitmaps.len())?;
        self.bitmaps.iter_mut().zip(&other.bitmaps).for_each(|(ours, theirs)| *ours |= theirs);
        Ok(())
    }

    fn evaluate(&self) -> Estimate {
        self.estimate()
    }
}

impl Synopsis for FlajoletMartin {
    fn size(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.bitmaps[..])
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.encode_as(Tag::FlajoletMartin)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, SynopsisError> {
        Self::decode_as(Tag::FlajoletMartin, bytes)
    }
}
serde_through_bytes!(FlajoletMartin);

#[cfg(feature = "abomonation")]
crate::synopses::plain_data::abomonate!(FlajoletMartin { accuracy: Accuracy, bitmaps: Vec<u64> });
