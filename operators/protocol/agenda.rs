//! Who has work next, so that an epoch costs nothing for those who have none.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;

use foldhash::HashMap;

use crate::Tick;

/// The heap has every entry of `ticks`, and stale ones that are no longer there, but its first is never stale. None is
/// due at the last tick of all, which stands for never.
pub(super) struct Agenda<T> {
    heap: BinaryHeap<Reverse<(Tick, T)>>,
    ticks: HashMap<T, Tick>,
}

impl<T: Ord> Default for Agenda<T> {
    fn default() -> Self {
        Self { heap: BinaryHeap::new(), ticks: HashMap::default() }
    }
}

impl<T: Copy + Hash + Ord> Agenda<T> {
    /// Makes an entry due at a tick, in place of any other.
    #[inline]
    pub(super) fn set(&mut self, entry: T, tick: Tick) {
        if tick < Tick::MAX || !self.ticks.is_empty() {
            self.replace(entry, tick);
        }
    }

    fn replace(&mut self, entry: T, tick: Tick) {
        let previous = if tick < Tick::MAX { self.ticks.insert(entry, tick) } else { self.ticks.remove(&entry) };
        if previous.unwrap_or(Tick::MAX) == tick {
            return;
        }
        if tick < Tick::MAX {
            self.heap.push(Reverse((tick, entry)));
        }
        if self.heap.len() > 2 * self.ticks.len() + 1 {
            self.heap = self.ticks.iter().map(|(&entry, &tick)| Reverse((tick, entry))).collect();
        } else if previous.is_some() {
            self.drop_stale();
        }
    }

    fn drop_stale(&mut self) {
        while self.heap.peek().is_some_and(|Reverse((tick, entry))| self.ticks.get(entry) != Some(tick)) {
            self.heap.pop();
        }
    }

    /// Makes an entry due at a tick, unless it is due sooner.
    pub(super) fn bring_forward(&mut self, entry: T, tick: Tick) {
        if tick < self.ticks.get(&entry).copied().unwrap_or(Tick::MAX) {
            self.set(entry, tick);
        }
    }

    /// When the first entry is due, or the last tick of all.
    #[inline]
    pub(super) fn next_tick(&self) -> Tick {
        self.heap.peek().map_or(Tick::MAX, |&Reverse((tick, _))| tick)
    }

    /// Removes the first entry, if it is due before `until`.
    #[inline]
    pub(super) fn pop_before(&mut self, until: Tick) -> Option<T> {
        if self.next_tick() >= until {
            return None;
        }
        let Reverse((_, entry)) = self.heap.pop()?;
        self.ticks.remove(&entry);
        self.drop_stale();
        Some(entry)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::RngExt;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn it_gives_what_a_search_of_all_entries_does() {
        for mut rng in seeded(50) {
            let mut agenda = Agenda::default();
            let mut plain = BTreeMap::new();
            for _ in 0..500 {
                let entry = rng.random_range(0..12u8);
                let tick = if rng.random_bool(0.2) { Tick::MAX } else { rng.random_range(0..20) };
                agenda.set(entry, tick);
                plain.insert(entry, tick);
                let (first_tick, first) = plain.iter().map(|(&entry, &tick)| (tick, entry)).min().unwrap();
                assert_eq!(agenda.next_tick(), first_tick);
                let until = rng.random_range(0..6);
                assert_eq!(agenda.pop_before(until), (first_tick < until).then_some(first));
                plain.retain(|&entry, _| entry != first || first_tick >= until);
            }
        }
    }
}
