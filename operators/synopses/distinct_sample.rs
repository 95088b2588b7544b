//! One level of a randomized wave: all that is needed when nothing expires, and all that a site sends.

use foldhash::HashSet;

use super::accuracy::{cells, deviations};
use super::encoding::{Tag, decode, encode, serde_through_bytes, well_formed};
use super::item::level;
use super::{Accuracy, Estimate, Fuse, Item, Synopsis, SynopsisError};

/// The relative variance times the capacity: 2, since the level used may be only half full, and a margin.
const VARIANCE: f64 = 2.2;
/// With this capacity or more, the top level cannot overflow.
const MIN_CAPACITY: usize = 8;

/// Counts distinct items by keeping those whose hash selects them with probability `2^-j`, for the least `j` at
/// which they fit.
///
/// It depends on the set of items alone, and is exact while that set fits. The error is relative to the answer.
///
/// ```
/// use geomon::synopses::{Accuracy, DistinctSample};
///
/// let mut seen = DistinctSample::new(Accuracy::default())?;
/// (0..5_000).for_each(|row| seen.update(row % 1_234));
/// assert_eq!(seen.estimate().value, 1_234.0);
/// # Ok::<(), geomon::synopses::SynopsisError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct DistinctSample {
    accuracy: Accuracy,
    pub(super) capacity: usize,
    /// Every level below this one has more than `capacity` items.
    pub(super) level: usize,
    pub(super) items: HashSet<Item>,
}

impl DistinctSample {
    /// An empty sample.
    pub fn new(accuracy: Accuracy) -> Result<Self, SynopsisError> {
        let root = deviations(accuracy.risk()) / accuracy.error();
        Self::with_capacity(accuracy, cells((VARIANCE * root * root).max(MIN_CAPACITY as f64))?)
    }

    /// An empty sample of at most `capacity` items, whose error follows from that and the confidence.
    pub fn with_capacity(accuracy: Accuracy, capacity: usize) -> Result<Self, SynopsisError> {
        SynopsisError::require(capacity >= MIN_CAPACITY, "the capacity", "at least 8", capacity as f64)?;
        Ok(Self { accuracy, capacity: cells(capacity as f64)?, level: 0, items: HashSet::default() })
    }

    /// Adds an item.
    #[inline]
    pub fn update(&mut self, item: impl Into<Item>) {
        self.insert(item.into());
    }

    /// Whether the item is new and was selected at the level that the sample had.
    #[inline]
    pub(super) fn insert(&mut self, item: Item) -> bool {
        let entered = self.level_of(item) >= self.level && self.items.insert(item);
        while self.items.len() > self.capacity {
            self.rise_to(self.level + 1);
        }
        entered
    }

    /// The highest level that selects `item`.
    #[inline]
    pub(super) fn level_of(&self, item: Item) -> usize {
        level(item.seeded(self.accuracy.seed()))
    }

    fn rise_to(&mut self, lowest: usize) {
        self.level = lowest;
        self.items.retain(|item| level(item.seeded(self.accuracy.seed())) >= lowest);
    }

    /// The number of distinct items.
    pub fn estimate(&self) -> Estimate {
        let kept = self.items.len() as f64;
        if self.level == 0 {
            return Estimate::exact(kept);
        }
        let error = deviations(self.accuracy.risk()) * (VARIANCE / self.capacity as f64).sqrt();
        Estimate::count(kept * (1_u64 << self.level) as f64, error, kept)
    }

    pub(super) fn with_items(&self, level: usize, items: impl IntoIterator<Item = Item>) -> Self {
        Self { level, items: items.into_iter().collect(), ..*self }
    }
}

impl Fuse for DistinctSample {
    type Reading = Item;
    type Answer = Estimate;

    fn generate(&self, item: &Item) -> Self {
        self.with_items(0, [*item])
    }

    fn fuse(&mut self, other: &Self) -> Result<(), SynopsisError> {
        self.accuracy.agree(self.capacity, &other.accuracy, other.capacity)?;
        if other.level > self.level {
            self.rise_to(other.level);
        }
        other.items.iter().for_each(|&item| self.update(item));
        Ok(())
    }

    fn evaluate(&self) -> Estimate {
        self.estimate()
    }
}

impl Synopsis for DistinctSample {
    fn size(&self) -> usize {
        size_of::<Self>() + self.items.len() * size_of::<Item>()
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut items: Vec<Item> = self.items.iter().copied().collect();
        items.sort_unstable();
        encode(Tag::DistinctSample, &(self.accuracy, self.capacity, self.level, items))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, SynopsisError> {
        let (accuracy, capacity, level, items): (_, _, _, Vec<Item>) = decode(Tag::DistinctSample, bytes)?;
        let sample = Self::with_capacity(accuracy, capacity)?.with_items(level, items);
        well_formed(level < 64 && sample.items.len() <= capacity, "its level or its size is out of range")?;
        well_formed(sample.items.iter().all(|&item| sample.level_of(item) >= level), "an item is below its level")?;
        Ok(sample)
    }
}
serde_through_bytes!(DistinctSample);
