//! Gibbons and Tirthapura's deterministic wave.

use std::collections::VecDeque;

use super::accuracy::cells;
use super::chain::{Chain, Link};
use super::encoding::{Tag, decode, encode, serde_through_bytes, well_formed};
use super::{Accuracy, Clock, Estimate, Synopsis, SynopsisError, Window};
use crate::Tick;

/// Counts ones, or sums whole numbers, over a sliding window, always within the error of the exact answer.
///
/// A row is kept at level `j` if it takes the running total past a multiple of `2^j` and of no higher power, and
/// each level keeps its latest `1 / (2 error) + 1` rows. Levels appear as needed, so values need no stated bound.
/// An update does a constant amount of work. The confidence and the seed play no part.
///
/// ```
/// use geomon::synopses::{Accuracy, Wave, Window};
///
/// let mut failures = Wave::new(Accuracy::default(), Window::Span(10_000))?;
/// for tick in 0..100_000 {
///     failures.update(tick, u64::from(tick % 4 == 0))?;
/// }
/// assert!(failures.estimate().contains(2_500.0));
/// assert!(failures.estimate_last(400)?.contains(100.0));
/// # Ok::<(), geomon::synopses::SynopsisError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Wave {
    accuracy: Accuracy,
    level_capacity: usize,
    clock: Clock,
    total: u64,
    /// The running total at the latest entry that was dropped from outside the window.
    expired_total: u64,
    entries: Chain<Entry>,
    levels: Vec<VecDeque<Link>>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    position: u64,
    /// The running total without and with this row.
    before: u64,
    after: u64,
}

impl Entry {
    /// The stream's first entry has a level to itself, so that a window that reaches back to it is exact.
    #[inline]
    fn level(&self) -> usize {
        if self.before == 0 { 0 } else { (self.before ^ self.after).ilog2() as usize + 1 }
    }
}

impl Wave {
    /// An empty wave over `window`.
    pub fn new(accuracy: Accuracy, window: Window) -> Result<Self, SynopsisError> {
        Ok(Self {
            accuracy,
            // A gap left by level j is under 2^(j+1), and the level's k newer entries span (k - 1) 2^(j+1).
            level_capacity: cells(0.5 / accuracy.error())? + 1,
            clock: Clock::new(window)?,
            total: 0,
            expired_total: 0,
            entries: Chain::default(),
            levels: Vec::new(),
        })
    }

    /// Adds a row: 1 or 0 for a count. A row of 0 still takes its place in a window of rows.
    #[inline]
    pub fn update(&mut self, tick: Tick, value: u64) -> Result<(), SynopsisError> {
        let Some(after) = self.total.checked_add(value) else { return Err(SynopsisError::Overflow) };
        let position = self.clock.count_row(tick)?;
        // Dropping two for each one added bounds the work after a pause; answers pass over the rest.
        if self.drop_expired_entry() {
            self.drop_expired_entry();
        }
        if value > 0 {
            self.keep(Entry { position, before: self.total, after });
            self.total = after;
        }
        Ok(())
    }

    #[inline]
    fn keep(&mut self, entry: Entry) {
        if self.levels.len() <= entry.level() {
            self.levels.resize_with(entry.level() + 1, VecDeque::new);
        }
        let level = &mut self.levels[entry.level()];
        if level.len() == self.level_capacity
            && let Some(oldest) = level.pop_front()
        {
            let evicted = self.entries.remove(oldest);
            if self.clock.has_expired(evicted.position) {
                self.expired_total = self.expired_total.max(evicted.after);
            }
        }
        level.push_back(self.entries.push(entry));
    }

    #[inline]
    fn drop_expired_entry(&mut self) -> bool {
        let Some((link, entry)) = self.entries.oldest().filter(|(_, entry)| self.clock.has_expired(entry.position))
        else {
            return false;
        };
        self.entries.remove(link);
        self.levels[entry.level()].pop_front();
        self.expired_total = self.expired_total.max(entry.after);
        true
    }

    /// Lets time pass until `tick`, with no row. An earlier tick changes nothing.
    pub fn advance(&mut self, tick: Tick) {
        self.clock.advance(tick);
        while self.drop_expired_entry() {}
    }

    /// The sum over the window, at the latest tick given. The bounds are certain.
    pub fn estimate(&self) -> Estimate {
        self.sum_after(|position| self.clock.has_expired(position))
    }

    /// The sum over a shorter window: so many rows if the wave's window is in rows, and otherwise so many ticks.
    pub fn estimate_last(&self, length: u64) -> Result<Estimate, SynopsisError> {
        let fits = !matches!(self.clock.window(), Window::Rows(kept) | Window::Span(kept) if length > kept);
        SynopsisError::require(fits, "the length asked for", "within the wave's window", length as f64)?;
        Ok(self.sum_after(|position| self.clock.age(position) >= length))
    }

    fn sum_after(&self, is_outside: impl Fn(u64) -> bool) -> Estimate {
        let mut outside = self.expired_total;
        for entry in self.entries.iter() {
            if !is_outside(entry.position) {
                return Estimate::midpoint((self.total - entry.before) as f64, (self.total - outside) as f64);
            }
            outside = outside.max(entry.after);
        }
        Estimate::exact(0.0)
    }

    /// The sum over the window, with each row multiplied by `weight(age)`, within the same relative error.
    ///
    /// Ages count from 0, in the window's unit. The weights must be finite and never negative or rising. Such a
    /// sum is a positive combination of the sums over all shorter windows, which this takes in one pass.
    pub fn estimate_decayed(&self, weight: impl Fn(u64) -> f64) -> Result<Estimate, SynopsisError> {
        let (mut low, mut high) = (0.0, 0.0);
        let (mut older_total, mut older_weight) = (self.expired_total, 0.0);
        for entry in self.entries.iter() {
            if !self.clock.has_expired(entry.position) {
                let weight = weight(self.clock.age(entry.position));
                let is_valid = weight.is_finite() && weight >= older_weight;
                SynopsisError::require(is_valid, "a weight", "finite, and not negative or rising with age", weight)?;
                // The rows that were not kept lie somewhere between this entry and the one before it.
                let (value, gap) = ((entry.after - entry.before) as f64, (entry.before - older_total) as f64);
                low += value * weight + gap * older_weight;
                high += (value + gap) * weight;
                older_weight = weight;
            }
            older_total = older_total.max(entry.after);
        }
        Ok(Estimate::midpoint(low, high))
    }

    /// The number of rows kept.
    pub fn entries(&self) -> usize {
        self.entries.len()
    }

    /// The next tick at which [`Self::estimate`] can change with no new row.
    pub(crate) fn next_change(&self) -> Option<Tick> {
        self.clock.expiry(self.entries.iter().find(|entry| !self.clock.has_expired(entry.position))?.position)
    }
}

/// A number as a [`Wave`] or a [`DistinctSum`](super::DistinctSum) takes it.
pub(crate) fn whole_number(number: f64) -> Result<u64, SynopsisError> {
    let is_whole = (0.0..u64::MAX as f64).contains(&number) && number as u64 as f64 == number;
    let expected = "a whole number from 0 to 2^64 - 1 (scale and floor it, or use an exact sum)";
    SynopsisError::require(is_whole, "a value in an approximate sum", expected, number).map(|()| number as u64)
}

impl Synopsis for Wave {
    fn size(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.levels[..]) + self.entries.size() + self.entries() * size_of::<Link>()
    }

    /// Each entry is its steps from the one before: in position, in the total not kept, and its value.
    fn to_bytes(&self) -> Vec<u8> {
        let mut last = (0, 0);
        let step = |entry: Entry| {
            let (position, total) = std::mem::replace(&mut last, (entry.position, entry.after));
            [entry.position - position, entry.before - total, entry.after - entry.before]
        };
        let steps: Vec<_> = self.entries.iter().map(step).collect();
        encode(Tag::Wave, &(self.accuracy, self.clock, self.expired_total, steps))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, SynopsisError> {
        let (accuracy, clock, expired_total, steps): (_, Clock, _, Vec<[u64; 3]>) = decode(Tag::Wave, bytes)?;
        let mut wave = Self { clock, expired_total, ..Self::new(accuracy, clock.window())? };
        let add = |a: u64, b| a.checked_add(b).ok_or(SynopsisError::Overflow);
        let mut position = 0;
        for &[wait, gap, value] in &steps {
            position = add(position, wait)?;
            let before = add(wave.total, gap)?;
            let is_placed = position <= clock.position() && (before >= expired_total || clock.has_expired(position));
            well_formed(value > 0 && is_placed, "an entry is out of place")?;
            wave.total = add(before, value)?;
            wave.keep(Entry { position, before, after: wave.total });
        }
        well_formed(wave.entries() == steps.len(), "a level holds more than its capacity")?;
        wave.total = wave.total.max(expired_total);
        Ok(wave)
    }
}
serde_through_bytes!(Wave);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_changes_just_at_the_announced_ticks() {
        let mut wave = Wave::new(Accuracy::new(0.2, 0.5).unwrap(), Window::Span(500)).unwrap();
        (0..300).for_each(|row| wave.update(3 * row, row % 7).unwrap());
        for tick in 898..1_500 {
            let (before, next) = (wave.estimate(), wave.next_change());
            wave.advance(tick);
            assert_eq!(wave.estimate() != before, next == Some(tick), "at {tick}");
        }
        assert_eq!((wave.next_change(), wave.estimate()), (None, Estimate::exact(0.0)));
    }
}
