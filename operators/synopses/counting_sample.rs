//! Gibbons and Matias's counting samples.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::accuracy::cells;
use super::encoding::{Tag, decode, encode, serde_through_bytes, well_formed};
use super::{Accuracy, Estimate, Item, Merge, Random, Synopsis, SynopsisError};

/// The factor by which the threshold rises.
const GROWTH: f64 = 1.25;
/// The share of the threshold that makes up for the rows of an item before it entered the sample.
const CORRECTION: f64 = 0.418;

/// Finds the most frequent items in bounded memory.
///
/// An item enters with probability `1 / threshold` and is counted exactly from then on. When the sample overflows,
/// the threshold rises and counts are thinned as if it had always been that high. Counts are exact until the first
/// overflow. The error is relative to the number of rows.
///
/// ```
/// use geomon::synopses::{Accuracy, CountingSample};
///
/// let mut pages = CountingSample::new(Accuracy::default())?;
/// for visit in 0..30_000 {
///     pages.update_text(&if visit % 3 == 0 { "/".to_owned() } else { format!("/{visit}") }, 1)?;
/// }
/// let top = &pages.top(1)[0];
/// assert!(top.text == "/" && top.count.contains(10_000.0));
/// # Ok::<(), geomon::synopses::SynopsisError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct CountingSample {
    sampler: Sampler,
    counts: HashMap<Item, (u64, Box<str>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sampler {
    accuracy: Accuracy,
    capacity: usize,
    rows: u64,
    threshold: f64,
    /// The thresholds of the samples merged into this one, each of which missed rows of its own.
    merged_thresholds: f64,
    /// How many more rows of absent items are passed over before one enters.
    skip: u64,
    random: Random,
}

impl Sampler {
    /// The number of failures before a success of probability `1 / threshold`.
    fn draw_misses(&mut self) -> u64 {
        if self.threshold == 1.0 {
            return 0;
        }
        (libm::log(self.random.unit()) / libm::log1p(-1.0 / self.threshold)) as u64
    }

    /// A bound on the mean number of an item's rows that went uncounted.
    fn slack(&self) -> f64 {
        self.merged_thresholds + if self.threshold > 1.0 { self.threshold } else { 0.0 }
    }
}

/// How many times their mean the uncounted rows can be: a tail bound for a sum of exponentials, independent or not.
fn tail(accuracy: Accuracy) -> f64 {
    1.0 - libm::log(accuracy.risk())
}

/// An entry of a hot list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HotItem {
    /// The item.
    pub item: Item,
    /// Its text, if it came through [`CountingSample::update_text`]; otherwise empty.
    pub text: String,
    /// Its frequency. The lower bound is certain.
    pub count: Estimate,
}

impl CountingSample {
    /// An empty sample.
    pub fn new(accuracy: Accuracy) -> Result<Self, SynopsisError> {
        // The threshold stays near GROWTH * rows / capacity at most, once at the sites and once in their merger.
        Self::with_capacity(accuracy, cells(2.0 * GROWTH * tail(accuracy) / accuracy.error())?)
    }

    /// An empty sample of at most `capacity` items, whose error follows from that and the confidence.
    pub fn with_capacity(accuracy: Accuracy, capacity: usize) -> Result<Self, SynopsisError> {
        let (capacity, random) = (cells(capacity as f64)?, Random::new(accuracy.seed()));
        let sampler = Sampler { accuracy, capacity, rows: 0, threshold: 1.0, merged_thresholds: 0.0, skip: 0, random };
        Ok(Self { sampler, counts: HashMap::default() })
    }

    /// Adds `weight` rows of an item.
    #[inline]
    pub fn update(&mut self, item: impl Into<Item>, weight: u64) -> Result<(), SynopsisError> {
        self.count_rows(weight).map(|()| self.offer(item.into(), "", weight))
    }

    /// Adds `weight` rows of an item, and keeps its text for as long as it is in the sample.
    #[inline]
    pub fn update_text(&mut self, text: &str, weight: u64) -> Result<(), SynopsisError> {
        self.count_rows(weight).map(|()| self.offer(text.into(), text, weight))
    }

    /// No count exceeds the number of rows, so this is the only check for overflow.
    #[inline]
    fn count_rows(&mut self, rows: u64) -> Result<(), SynopsisError> {
        let Some(rows) = self.sampler.rows.checked_add(rows) else { return Err(SynopsisError::Overflow) };
        self.sampler.rows = rows;
        Ok(())
    }

    #[inline]
    fn offer(&mut self, item: Item, text: &str, weight: u64) {
        if let Some((count, _)) = self.counts.get_mut(&item) {
            *count += weight;
        } else if weight <= self.sampler.skip {
            self.sampler.skip -= weight;
        } else {
            self.admit(item, text, weight - self.sampler.skip);
        }
    }

    #[cold]
    fn admit(&mut self, item: Item, text: &str, count: u64) {
        self.counts.insert(item, (count, text.into()));
        while self.counts.len() > self.sampler.capacity {
            self.raise_threshold();
        }
        self.sampler.skip = self.sampler.draw_misses();
    }

    fn raise_threshold(&mut self) {
        self.sampler.threshold *= GROWTH;
        let round = self.sampler.random.bits();
        self.counts.retain(|item, (count, _)| {
            // Each item has its own coins, so the order of the map does not matter.
            let mut coins = Sampler { random: Random::new(item.seeded(round)), ..self.sampler };
            if coins.random.unit() > 1.0 / GROWTH {
                *count = (*count - 1).saturating_sub(coins.draw_misses());
            }
            *count > 0
        });
    }

    /// The frequency of an item: its count plus 0.418 of the threshold, or 0 if it is not in the sample.
    pub fn estimate(&self, item: impl Into<Item>) -> Estimate {
        let low = self.counts.get(&item.into()).map_or(0.0, |&(count, _)| count as f64);
        let high = (low + tail(self.sampler.accuracy) * self.sampler.slack()).min(self.sampler.rows as f64);
        let value = if low > 0.0 { (low + CORRECTION * self.sampler.slack()).min(high) } else { 0.0 };
        Estimate { value, low, high }
    }

    /// Up to `k` items, the most frequent first.
    pub fn top(&self, k: usize) -> Vec<HotItem> {
        let mut ranked = self.sorted();
        ranked.sort_by_key(|&(_, count, text)| (std::cmp::Reverse(count), text));
        let hot = |(item, _, text): (Item, u64, &str)| HotItem { item, text: text.into(), count: self.estimate(item) };
        ranked.into_iter().take(k).map(hot).collect()
    }

    /// The most items that it holds.
    pub fn capacity(&self) -> usize {
        self.sampler.capacity
    }

    /// The reciprocal of the probability with which a row of an absent item enters.
    pub fn threshold(&self) -> f64 {
        self.sampler.threshold
    }

    fn sorted(&self) -> Vec<(Item, u64, &str)> {
        let mut entries: Vec<_> = self.counts.iter().map(|(&item, (count, text))| (item, *count, &**text)).collect();
        entries.sort_unstable();
        entries
    }
}

impl Merge for CountingSample {
    /// Takes the rows that `other` counted as more of its own stream. Merge many into an empty sample.
    fn merge(&mut self, other: &Self) -> Result<(), SynopsisError> {
        self.sampler.accuracy.agree(self.capacity(), &other.sampler.accuracy, other.capacity())?;
        self.count_rows(other.sampler.rows)?;
        self.sampler.merged_thresholds += other.sampler.slack();
        other.sorted().into_iter().for_each(|(item, count, text)| self.offer(item, text, count));
        Ok(())
    }
}

impl Synopsis for CountingSample {
    fn size(&self) -> usize {
        let entry = size_of::<(Item, u64, Box<str>)>();
        size_of::<Self>() + self.counts.values().map(|(_, text)| entry + text.len()).sum::<usize>()
    }

    fn to_bytes(&self) -> Vec<u8> {
        encode(Tag::CountingSample, &(&self.sampler, self.sorted()))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, SynopsisError> {
        let (sampler, entries): (Sampler, Vec<(Item, u64, Box<str>)>) = decode(Tag::CountingSample, bytes)?;
        well_formed(entries.len() <= cells(sampler.capacity as f64)?, "it holds more than its capacity")?;
        let thresholds_fit = sampler.threshold >= 1.0 && sampler.merged_thresholds >= 0.0;
        well_formed(thresholds_fit && sampler.slack().is_finite(), "its threshold is out of range")?;
        let uncounted =
            entries.iter().try_fold(sampler.rows, |rows, entry| rows.checked_sub(entry.1).filter(|_| entry.1 > 0));
        well_formed(uncounted.is_some(), "its counts do not fit its number of rows")?;
        Ok(Self { sampler, counts: entries.into_iter().map(|(item, count, text)| (item, (count, text))).collect() })
    }
}
serde_through_bytes!(CountingSample);

#[cfg(feature = "abomonation")]
crate::synopses::plain_data::abomonate!(HotItem { item: Item, text: String, count: Estimate });
