//! Stores what a site holds that is in no window yet: its open panes, and its counters' last readings.
//!
//! They say for themselves what they are. What a later job needs and does not find is as if every row had skipped it.

use xxhash_rust::xxh3::xxh3_64;

use super::encoding::require;
use super::holdings::{LARGEST_CELL, load_sum};
use super::stored::{StoredPane, StoredReading, StoredTuples};
use crate::Tick;
use crate::job::SnapshotError;
use crate::query::{LARGEST, NO_ITEM, Plan};
use crate::window::{Counters, Folding, Pane, Reading};

fn hash(name: &str) -> u64 {
    xxh3_64(name.as_bytes())
}

impl StoredPane {
    pub(crate) fn new(plan: &Plan, tick: Tick, key: Option<String>, pane: &Pane) -> Self {
        let sums = plan.term_names().iter().zip(&pane.sums).map(|(name, sum)| (hash(name), sum.parts().to_vec()));
        let mut groups = Vec::new();
        for (group, counts) in plan.item_groups.iter().zip(&pane.counts) {
            let mut counts: Vec<_> = counts.iter().map(|(tuple, &count)| (tuple.to_vec(), count)).collect();
            counts.sort_unstable();
            let items = group.slots.iter().map(|&slot| hash(&plan.item_names()[slot])).collect();
            groups.push(StoredTuples { items, counts });
        }
        Self { tick, key, sums: sums.collect(), groups }
    }

    pub(crate) fn load(&self, plan: &Plan, folding: &Folding) -> Result<Pane, SnapshotError> {
        let mut pane = folding.empty_pane();
        for (sum, name) in pane.sums.iter_mut().zip(plan.term_names()) {
            let wanted = hash(name);
            if let Some((_, parts)) = self.sums.iter().find(|&&(known, _)| known == wanted) {
                *sum = load_sum(parts)?;
            }
        }
        for (group, counts) in plan.item_groups.iter().zip(&mut pane.counts) {
            let wanted: Vec<u64> = group.slots.iter().map(|&slot| hash(&plan.item_names()[slot])).collect();
            let has_any = |stored: &&StoredTuples| stored.items.iter().any(|item| wanted.contains(item));
            let Some(stored) = self.groups.iter().find(has_any) else { continue };
            for (tuple, count) in &stored.counts {
                require(tuple.len() == stored.items.len() && (1..LARGEST_CELL as i64).contains(count))?;
                let item_of =
                    |name| stored.items.iter().position(|known| known == name).map_or(NO_ITEM, |at| tuple[at]);
                *counts.entry(wanted.iter().map(item_of).collect()).or_insert(0) += count;
            }
        }
        Ok(pane)
    }
}

/// The readings that may yet count from a tick on. `None` if there are none.
pub(crate) fn store_readings(plan: &Plan, counters: &Counters, from: Tick) -> Option<Vec<StoredReading>> {
    let mut stored = Vec::new();
    for (&(key, index), &reading) in &counters.latest {
        let counter = &plan.counters[index];
        if reading.counts_at(counter, from) {
            stored.push(StoredReading { counter: hash(&counter.name), key, tick: reading.tick, value: reading.value });
        }
    }
    stored.sort_unstable_by_key(|reading| (reading.key, reading.counter));
    (!stored.is_empty()).then_some(stored)
}

pub(crate) fn load_readings(plan: &Plan, stored: Option<&[StoredReading]>) -> Result<Counters, SnapshotError> {
    let names: Vec<u64> = plan.counters.iter().map(|counter| hash(&counter.name)).collect();
    let mut counters = Counters::default();
    for &StoredReading { counter, key, tick, value } in stored.unwrap_or_default() {
        require(value.abs() <= LARGEST)?;
        if let Some(index) = names.iter().position(|&name| name == counter) {
            counters.latest.insert((key, index), Reading { tick, value });
        }
    }
    Ok(counters)
}
