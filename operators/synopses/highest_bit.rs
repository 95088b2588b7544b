//! Alon, Matias and Szegedy's variant of the distinct count.

use super::accuracy::{cells, deviations, median_depth};
use super::encoding::{Tag, decode, encode, serde_through_bytes, well_formed};
use super::item::{Random, bucket, level};
use super::likelihood::{items_per_bucket, share};
use super::{Accuracy, Estimate, Fuse, Item, Synopsis, SynopsisError, median};

/// How often one estimator may miss; the median does the rest.
const ESTIMATOR_MISS: f64 = 0.1;
/// The relative standard error times the root of the number of registers: 1.04 in the limit, and a margin.
const SPREAD: f64 = 1.1;

/// Counts distinct items from the highest bit that any has set, as the median of independent estimators.
///
/// Each estimator has a pairwise independent hash and averages over its own registers, since one highest bit is
/// right only within a factor of five. The error is relative to the answer.
///
/// ```
/// use geomon::synopses::{Accuracy, HighestBit};
///
/// let mut seen = HighestBit::new(Accuracy::default())?;
/// (0..50_000).for_each(|row| seen.update(row % 20_000));
/// assert!(seen.estimate().contains(20_000.0));
/// # Ok::<(), geomon::synopses::SynopsisError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct HighestBit {
    accuracy: Accuracy,
    /// Each estimator's multiplier and offset.
    hashes: Vec<[u128; 2]>,
    width: usize,
    /// One more than the highest bit set, estimator by estimator.
    registers: Vec<u8>,
}

impl HighestBit {
    /// An empty synopsis.
    pub fn new(accuracy: Accuracy) -> Result<Self, SynopsisError> {
        let depth = median_depth(ESTIMATOR_MISS, accuracy.risk());
        let root = SPREAD * deviations(ESTIMATOR_MISS) / libm::log1p(accuracy.error());
        let width = cells((root * root).max(16.0))?;
        let registers = vec![0; cells((depth * width) as f64)?];
        let mut random = Random::new(accuracy.seed());
        let mut wide = || u128::from(random.bits()) << 64 | u128::from(random.bits());
        Ok(Self { accuracy, hashes: (0..depth).map(|_| [wide(), wide()]).collect(), width, registers })
    }

    /// Adds an item.
    #[inline]
    pub fn update(&mut self, item: impl Into<Item>) {
        let item = u128::from(item.into().to_hash());
        for (row, [multiplier, offset]) in self.hashes.iter().enumerate() {
            let hash = (multiplier.wrapping_mul(item).wrapping_add(*offset) >> 64) as u64;
            let register = &mut self.registers[row * self.width + bucket(hash, self.width)];
            *register = (*register).max(level(hash) as u8 + 1);
        }
    }

    /// The number of distinct items.
    pub fn estimate(&self) -> Estimate {
        let mut at_least = 0;
        let estimator = |registers: &[u8]| {
            let (mut set, mut unset) = ([0; 64], 0.0);
            for highest in registers.iter().map(|&register| usize::from(register).checked_sub(1)) {
                // The levels above the highest bit are empty, and their shares add up to its own.
                unset += highest.map_or(1.0, share);
                highest.into_iter().for_each(|level| set[level] += 1);
            }
            at_least = at_least.max(set.iter().sum());
            self.width as f64 * items_per_bucket(&set, unset)
        };
        let value = median(&mut self.registers.chunks(self.width).map(estimator).collect::<Vec<_>>());
        Estimate::count(value, self.accuracy.error(), f64::from(at_least))
    }
}

impl Fuse for HighestBit {
    type Reading = Item;
    type Answer = Estimate;

    fn generate(&self, item: &Item) -> Self {
        let mut one = self.clone();
        one.registers.fill(0);
        one.update(*item);
        one
    }

    fn fuse(&mut self, other: &Self) -> Result<(), SynopsisError> {
        self.accuracy.agree(self.registers.len(), &other.accuracy, other.registers.len())?;
        self.registers.iter_mut().zip(&other.registers).for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
        Ok(())
    }

    fn evaluate(&self) -> Estimate {
        self.estimate()
    }
}

impl Synopsis for HighestBit {
    fn size(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.hashes[..]) + self.registers.len()
    }

    fn to_bytes(&self) -> Vec<u8> {
        encode(Tag::HighestBit, &(self.accuracy, &self.registers))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, SynopsisError> {
        let (accuracy, registers): (Accuracy, Vec<u8>) = decode(Tag::HighestBit, bytes)?;
        let empty = Self::new(accuracy)?;
        well_formed(registers.len() == empty.registers.len(), "its registers do not fit its accuracy")?;
        well_formed(registers.iter().all(|&register| register <= 64), "a register is out of range")?;
        Ok(Self { registers, ..empty })
    }
}
serde_through_bytes!(HighestBit);
