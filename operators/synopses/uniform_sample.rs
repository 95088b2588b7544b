//! The duplicate-insensitive uniform sample.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::accuracy::cells;
use super::encoding::{Tag, decode, encode, serde_through_bytes, well_formed};
use super::{Accuracy, Estimate, Fuse, Item, Synopsis, SynopsisError};

/// A uniform sample, without replacement, of readings with distinct ids: those whose ids hash highest.
///
/// An id must always come with the same value. The error is absolute, on the [share](Self::estimate) of readings
/// that meet a condition.
///
/// ```
/// use geomon::synopses::{Accuracy, UniformSample};
///
/// let mut sample = UniformSample::new(Accuracy::default())?;
/// (0..100_000).for_each(|sensor| sample.update(sensor, sensor % 4));
/// assert!(sample.estimate(|&value| value == 0).contains(0.25));
/// # Ok::<(), geomon::synopses::SynopsisError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct UniformSample<V> {
    accuracy: Accuracy,
    capacity: usize,
    by_priority: BTreeMap<u64, V>,
}

impl<V> UniformSample<V> {
    /// An empty sample, large enough by Hoeffding's bound.
    pub fn new(accuracy: Accuracy) -> Result<Self, SynopsisError> {
        Self::with_capacity(accuracy, cells(Self::spread(accuracy) / (accuracy.error() * accuracy.error()))?)
    }

    /// An empty sample of `capacity` readings, whose error follows from that and the confidence.
    pub fn with_capacity(accuracy: Accuracy, capacity: usize) -> Result<Self, SynopsisError> {
        Ok(Self { accuracy, capacity: cells(capacity as f64)?, by_priority: BTreeMap::new() })
    }

    /// The size of a sample times the square of its error.
    fn spread(accuracy: Accuracy) -> f64 {
        libm::log(2.0 / accuracy.risk()) / 2.0
    }

    /// Offers a reading.
    pub fn update(&mut self, id: impl Into<Item>, value: V) {
        self.update_with(id.into(), || value);
    }

    /// Offers a reading whose value is made only if it enters the sample.
    pub(crate) fn update_with(&mut self, id: Item, value: impl FnOnce() -> V) {
        self.offer(id.seeded(self.accuracy.seed()), value);
    }

    fn offer(&mut self, priority: u64, value: impl FnOnce() -> V) {
        let is_full = self.by_priority.len() == self.capacity;
        if is_full && self.by_priority.first_key_value().is_some_and(|(&lowest, _)| priority <= lowest) {
            return;
        }
        self.by_priority.entry(priority).or_insert_with(value);
        if self.by_priority.len() > self.capacity {
            self.by_priority.pop_first();
        }
    }

    /// The sampled values, in random order.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &V> {
        self.by_priority.values().rev()
    }

    /// The share of all readings that meet `condition`: exact until the sample fills, and 0 with no readings.
    pub fn estimate(&self, condition: impl Fn(&V) -> bool) -> Estimate {
        let sampled = self.by_priority.len();
        let value = self.values().filter(|value| condition(value)).count() as f64 / sampled.max(1) as f64;
        let error = if sampled < self.capacity { 0.0 } else { (Self::spread(self.accuracy) / sampled as f64).sqrt() };
        Estimate { value, low: (value - error).max(0.0), high: (value + error).min(1.0) }
    }
}

impl<V: Clone + PartialEq> Fuse for UniformSample<V> {
    type Reading = (Item, V);
    type Answer = Vec<V>;

    fn generate(&self, (id, value): &(Item, V)) -> Self {
        let mut one = Self { by_priority: BTreeMap::new(), ..*self };
        one.update(*id, value.clone());
        one
    }

    fn fuse(&mut self, other: &Self) -> Result<(), SynopsisError> {
        self.accuracy.agree(self.capacity, &other.accuracy, other.capacity)?;
        other.by_priority.iter().for_each(|(&priority, value)| self.offer(priority, || value.clone()));
        Ok(())
    }

    fn evaluate(&self) -> Vec<V> {
        self.values().cloned().collect()
    }
}

impl<V: Clone + Serialize + DeserializeOwned> Synopsis for UniformSample<V> {
    /// Leaves out whatever the values own on the heap.
    fn size(&self) -> usize {
        size_of::<Self>() + self.by_priority.len() * size_of::<(u64, V)>()
    }

    fn to_bytes(&self) -> Vec<u8> {
        encode(Tag::UniformSample, &(self.accuracy, self.capacity, &self.by_priority))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, SynopsisError> {
        let (accuracy, capacity, by_priority): (_, _, BTreeMap<u64, V>) = decode(Tag::UniformSample, bytes)?;
        well_formed(by_priority.len() <= capacity, "it holds more than its capacity")?;
        Ok(Self { by_priority, ..Self::with_capacity(accuracy, capacity)? })
    }
}
serde_through_bytes!(UniformSample<V>);
