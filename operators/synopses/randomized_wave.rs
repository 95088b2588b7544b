//! Gibbons and Tirthapura's randomized wave.

use foldhash::HashMap;

use super::chain::{Chain, Link};
use super::encoding::{Tag, decode, encode, serde_through_bytes, well_formed};
use super::{Accuracy, Clock, DistinctSample, Estimate, Item, Synopsis, SynopsisError, Window};
use crate::Tick;

/// Counts distinct items, or the ones in a positionwise union, over the sliding windows of several streams.
///
/// Level `j` keeps the latest items that a shared hash selects with probability `2^-j`. To combine sites, fuse
/// their [samples](Self::sample). The result depends only on the set of items in the union of the windows, and is
/// exact while that set fits in a level. The error is relative to the answer.
///
/// ```
/// use geomon::synopses::{Accuracy, Fuse, RandomizedWave, Window};
///
/// let mut east = RandomizedWave::new(Accuracy::default(), Window::Span(100))?;
/// let mut west = east.clone();
/// for tick in 0..1_000 {
///     east.update(tick, tick)?;
///     west.update(tick, tick + 50)?;
/// }
/// let mut union = east.sample();
/// union.fuse(&west.sample())?;
/// assert_eq!(union.estimate().value, 150.0);
/// # Ok::<(), geomon::synopses::SynopsisError>(())
/// ```
#[derive(Clone, Debug)]
pub struct RandomizedWave {
    clock: Clock,
    /// Holds the items if there is no window, since a full level then stays full. Otherwise it stays empty.
    unwindowed: DistinctSample,
    levels: Vec<Level>,
    /// No kept item has an earlier position, so most rows need not look at the levels for expiry.
    earliest: u64,
}

/// Up to one more item than the capacity, each at its latest position: the extra one shows that the level is full.
#[derive(Clone, Debug, Default)]
struct Level {
    by_age: Chain<(Item, u64)>,
    links: HashMap<Item, Link>,
}

impl Level {
    /// Whether the item is new here.
    #[inline]
    fn touch(&mut self, item: Item, position: u64) -> bool {
        let earlier = self.links.insert(item, self.by_age.push((item, position)));
        earlier.map(|link| self.by_age.remove(link)).is_none()
    }

    #[inline]
    fn pop_oldest_if(&mut self, leaves: impl FnOnce(u64) -> bool) -> Option<Item> {
        let (link, (item, _)) = self.by_age.oldest().filter(|&(_, (_, position))| leaves(position))?;
        self.by_age.remove(link);
        self.links.remove(&item);
        Some(item)
    }
}

impl RandomizedWave {
    /// Levels are numbered below this.
    pub(crate) const LEVELS: usize = 64;

    /// An empty wave over `window`.
    pub fn new(accuracy: Accuracy, window: Window) -> Result<Self, SynopsisError> {
        Self::over(DistinctSample::new(accuracy)?, Clock::new(window)?)
    }

    /// An empty wave with `capacity` items a level, whose error follows from that and the confidence.
    pub fn with_capacity(accuracy: Accuracy, window: Window, capacity: usize) -> Result<Self, SynopsisError> {
        Self::over(DistinctSample::with_capacity(accuracy, capacity)?, Clock::new(window)?)
    }

    fn over(unwindowed: DistinctSample, clock: Clock) -> Result<Self, SynopsisError> {
        Ok(Self { clock: clock.checked()?, unwindowed, levels: Vec::new(), earliest: 0 })
    }

    /// Adds a row.
    #[inline]
    pub fn update(&mut self, tick: Tick, item: impl Into<Item>) -> Result<(), SynopsisError> {
        self.update_with(tick, Some(item.into()), |_, _, _| {})
    }

    /// Adds a row with no item, which still takes its place in a window of rows.
    pub fn skip(&mut self, tick: Tick) -> Result<(), SynopsisError> {
        self.update_with(tick, None, |_, _, _| {})
    }

    /// Adds a bit, so that fused samples count the positions at which any stream has a one.
    ///
    /// A bit's position is its number in this stream if the window is in rows, and otherwise its tick.
    pub fn update_bit(&mut self, tick: Tick, is_one: bool) -> Result<(), SynopsisError> {
        let mut after = self.clock;
        let position = after.count_row(tick)?;
        self.update_with(tick, is_one.then(|| position.into()), |_, _, _| {})
    }

    /// Lets time pass until `tick`, with no row. An earlier tick changes nothing.
    pub fn advance(&mut self, tick: Tick) {
        self.advance_with(tick, |_, _, _| {});
    }

    /// Adds a row, and calls `changed(level, item, added)` for each item that enters or leaves a level.
    ///
    /// With no window nothing leaves: a level reports its first `capacity + 1` items, and is full from then on.
    #[inline]
    pub(crate) fn update_with(
        &mut self,
        tick: Tick,
        item: Option<Item>,
        mut changed: impl FnMut(usize, Item, bool),
    ) -> Result<(), SynopsisError> {
        let position = self.clock.count_row(tick)?;
        self.advance_with(tick, &mut changed);
        let Some(item) = item else { return Ok(()) };
        let (top, capacity) = (self.unwindowed.level_of(item), self.capacity());
        if self.clock.window() == Window::All {
            let lowest = self.unwindowed.level;
            if self.unwindowed.insert(item) {
                (lowest..=top).for_each(|level| changed(level, item, true));
            }
            return Ok(());
        }
        if self.levels.len() <= top {
            self.levels.resize_with(top + 1, Level::default);
        }
        for (index, level) in self.levels[..=top].iter_mut().enumerate() {
            if level.touch(item, position) {
                let overflows = level.by_age.len() > capacity + 1;
                level.pop_oldest_if(|_| overflows).into_iter().for_each(|oldest| changed(index, oldest, false));
                changed(index, item, true);
            }
        }
        Ok(())
    }

    /// Lets time pass, and calls `changed(level, item, false)` for each item that leaves a level.
    #[inline]
    pub(crate) fn advance_with(&mut self, tick: Tick, mut changed: impl FnMut(usize, Item, bool)) {
        self.clock.advance(tick);
        if self.clock.has_expired(self.earliest) {
            for (index, level) in self.levels.iter_mut().enumerate() {
                while let Some(item) = level.pop_oldest_if(|position| self.clock.has_expired(position)) {
                    changed(index, item, false);
                }
            }
            self.earliest = self.oldest_position().unwrap_or(self.clock.position());
        }
    }

    fn oldest_position(&self) -> Option<u64> {
        self.levels.iter().filter_map(|level| level.by_age.oldest()).map(|(_, (_, position))| position).min()
    }

    /// The next tick at which an item leaves a level with no new row.
    pub(crate) fn next_expiry(&self) -> Option<Tick> {
        self.clock.expiry(self.oldest_position()?)
    }

    /// Visits each level's items, as [`Self::update_with`] has reported them, except on the levels that are abandoned.
    pub(crate) fn visit_levels(&self, mut visit: impl FnMut(usize, Item)) {
        for &item in &self.unwindowed.items {
            for level in self.unwindowed.level..=self.unwindowed.level_of(item) {
                visit(level, item);
            }
        }
        for (index, level) in self.levels.iter().enumerate() {
            for (item, _) in level.by_age.iter() {
                visit(index, item);
            }
        }
    }

    /// With no window: how many of the lowest levels are full for good, and so no longer kept.
    pub(crate) fn abandoned_levels(&self) -> usize {
        self.unwindowed.level
    }

    /// The highest level that holds an item. All those below it do too.
    pub(crate) fn level_of(&self, item: Item) -> usize {
        self.unwindowed.level_of(item)
    }

    /// The most items that a level may have and still be used for an answer.
    pub(crate) fn capacity(&self) -> usize {
        self.unwindowed.capacity
    }

    /// The lowest level that covers the whole window, at the latest tick given.
    pub fn sample(&self) -> DistinctSample {
        if self.clock.window() == Window::All {
            return self.unwindowed.clone();
        }
        let lowest = self.levels.iter().take_while(|level| level.by_age.len() > self.capacity()).count();
        self.unwindowed.with_items(lowest, self.levels.get(lowest).iter().flat_map(|level| level.links.keys().copied()))
    }

    /// The number of distinct items in this stream's window.
    pub fn estimate(&self) -> Estimate {
        self.sample().estimate()
    }

    /// The number of items kept, over all levels.
    pub fn entries(&self) -> usize {
        self.unwindowed.items.len() + self.levels.iter().map(|level| level.by_age.len()).sum::<usize>()
    }
}

impl Synopsis for RandomizedWave {
    fn size(&self) -> usize {
        let level_size = |level: &Level| level.by_age.size() + level.links.len() * size_of::<(Item, Link)>();
        self.unwindowed.size() + size_of_val(&self.levels[..]) + self.levels.iter().map(level_size).sum::<usize>()
    }

    fn to_bytes(&self) -> Vec<u8> {
        let aged = |level: &Level| level.by_age.iter().map(|(item, at)| (item, self.clock.age(at))).collect();
        let levels: Vec<Vec<_>> = self.levels.iter().map(aged).collect();
        encode(Tag::RandomizedWave, &(&self.unwindowed, self.clock, levels))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, SynopsisError> {
        let (unwindowed, clock, levels): (_, Clock, Vec<Vec<(Item, u64)>>) = decode(Tag::RandomizedWave, bytes)?;
        let mut wave = Self::over(unwindowed, clock)?;
        well_formed(levels.len() <= Self::LEVELS, "it has too many levels")?;
        for (index, items) in levels.into_iter().enumerate() {
            well_formed(items.len() <= wave.capacity() + 1, "a level holds more than its capacity")?;
            well_formed(items.is_sorted_by(|older, newer| older.1 >= newer.1), "a level is out of order")?;
            let mut level = Level::default();
            for (item, age) in items {
                let is_placed = wave.unwindowed.level_of(item) >= index && age <= clock.position();
                well_formed(is_placed && level.touch(item, clock.position() - age), "an item is out of place")?;
            }
            wave.levels.push(level);
        }
        Ok(wave)
    }
}
serde_through_bytes!(RandomizedWave);

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::synopses::Random;

    #[test]
    fn the_reported_changes_are_enough_to_give_the_estimate() {
        for window in [Window::All, Window::Rows(150), Window::Span(300)] {
            let mut wave = RandomizedWave::with_capacity(Accuracy::default(), window, 16).unwrap();
            let mut mirror = vec![BTreeSet::new(); RandomizedWave::LEVELS];
            let mut random = Random::new(5);
            for tick in 0..3_000 {
                let (next_expiry, mut changes) = (wave.next_expiry(), 0);
                wave.advance_with(tick, |level, item, added| {
                    assert!(!added && mirror[level].remove(&item));
                    changes += 1;
                });
                assert_eq!(changes > 0, next_expiry == Some(tick));
                if tick % 1_000 < 600 {
                    let item = (tick % 9 != 0).then(|| Item::from(random.bits() % 400));
                    let apply = |level: usize, item, added| {
                        assert!(if added { mirror[level].insert(item) } else { mirror[level].remove(&item) });
                    };
                    wave.update_with(tick, item, apply).unwrap();
                }
                let lowest = mirror.iter().position(|items| items.len() <= wave.capacity()).unwrap();
                assert_eq!(wave.estimate().value, (mirror[lowest].len() << lowest) as f64);
            }
        }
    }
}
