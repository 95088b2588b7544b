//! Who has work next, so that an epoch costs nothing for those who have none.

use std::collections::BTreeSet;
use std::hash::Hash;

use foldhash::HashMap;

use crate::Tick;

/// The two hold the same entries, and none is due at the last tick of all, which stands for never.
pub(super) struct Agenda<T> {
    by_tick: BTreeSet<(Tick, T)>,
    ticks: HashMap<T, Tick>,
}

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Self { by_tick: BTreeSet::new(), ticks: HashMap::default() }
    }
}

impl<T: Copy + Hash + Ord> Agenda<T> {
    /// Makes an entry due at a tick, in place of any other.
    pub(super) fn set(&mut self, entry: T, tick: Tick) {
        let previous = if tick < Tick::MAX { self.ticks.insert(entry, tick) } else { self.ticks.remove(&entry) };
        if let Some(previous) = previous {
            self.by_tick.remove(&(previous, entry));
        }
        if tick < Tick::MAX {
            self.by_tick.insert((tick, entry));
        }
        debug_assert_eq!(self.by_tick.len(), self.ticks.len());
    }

    /// Makes an entry due at a tick, unless it is due sooner.
    pub(super) fn bring_forward(&mut self, entry: T, tick: Tick) {
        if tick < self.ticks.get(&entry).copied().unwrap_or(Tick::MAX) {
            self.set(entry, tick);
        }
    }

    /// When the first entry is due, or the last tick of all.
    pub(super) fn next_tick(&self) -> Tick {
        self.by_tick.first().map_or(Tick::MAX, |&(tick, _)| tick)
    }

    /// Removes the first entry, if it is due before `until`.
    pub(super) fn pop_before(&mut self, until: Tick) -> Option<T> {
        self.by_tick.first().filter(|&&(tick, _)| tick < until)?;
        let (_, entry) = self.by_tick.pop_first()?;
        self.ticks.remove(&entry);
        Some(entry)
    }
}
