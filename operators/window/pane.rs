//! In a job with a step, a site keeps one pane of sums and counts for each step, in place of that step's rows.
//!
//! A pane that is complete becomes a few rows of the log, all at its step's tick. So whatever slides, ships or stores
//! rows does the same with panes.

use std::cmp::Reverse;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::geometry::{Exact, Term};
use crate::job::Settings;
use crate::query::{ItemGroup, NO_ITEM, Plan};
use crate::synopses::{Item, RandomizedWave, Window};

/// How one job's rows are folded into panes.
#[derive(Debug)]
pub(crate) struct Folding {
    terms: Vec<Term>,
    groups: Vec<ItemGroup>,
    slots: usize,
    /// Where a pane may leave out the items that no distinct count can come to depend on.
    sampler: Option<RandomizedWave>,
}

/// One item for each slot of a group.
type Tuple = SmallVec<[u64; 2]>;

/// The exact total of some rows.
#[derive(Clone, Debug)]
pub(crate) struct Pane {
    /// One for each of a row's terms.
    pub(crate) sums: Vec<Exact>,
    /// For each of the plan's groups of items, how many rows have had each tuple.
    pub(crate) counts: Vec<HashMap<Tuple, i64>>,
}

impl Folding {
    pub(crate) fn new(plan: &Plan, settings: &Settings) -> Self {
        // A grouped job stores its items, of which a later rule might need all.
        let sampler = RandomizedWave::new(settings.accuracy, Window::All).ok().filter(|_| !settings.grouped);
        Self { terms: plan.row_terms(), groups: plan.item_groups.clone(), slots: plan.widths().1, sampler }
    }

    pub(crate) fn empty_pane(&self) -> Pane {
        Pane { sums: vec![Exact::default(); self.terms.len()], counts: vec![HashMap::default(); self.groups.len()] }
    }

    #[inline]
    pub(crate) fn add(&self, pane: &mut Pane, terms: &[f64], items: &[u64]) {
        Term::add_row(&self.terms, terms, &mut pane.sums);
        for (group, counts) in self.groups.iter().zip(&mut pane.counts) {
            if items[group.slots[0]] != NO_ITEM {
                *counts.entry(group.slots.iter().map(|&slot| items[slot]).collect()).or_insert(0) += 1;
                self.trim(group, counts, 2);
            }
        }
    }

    /// A level of a distinct count is not read once it has one item too many. So that many of the highest items are all
    /// that a pane needs. It is cut down to those once it has more than `slack` times as many.
    fn trim(&self, group: &ItemGroup, counts: &mut HashMap<Tuple, i64>, slack: usize) {
        let Some(sampler) = self.sampler.as_ref().filter(|_| group.is_only_distinct) else { return };
        let needed = sampler.capacity() + 1;
        if counts.len() > slack * needed {
            let mut all: Vec<(Tuple, i64)> = counts.drain().collect();
            all.sort_by_cached_key(|(tuple, _)| (Reverse(sampler.level_of(Item::from_hash(tuple[0]))), tuple[0]));
            counts.extend(all.into_iter().take(needed));
        }
    }

    /// Visits a pane as the terms, items and weights of some rows. There is at least one, and none has both terms and
    /// items. The first has the leading part of each sum, and others follow only if some sum does not fit a double.
    pub(crate) fn rows_of(&self, pane: Pane, mut visit: impl FnMut(&[f64], &[u64], i64)) {
        let no_items = vec![NO_ITEM; self.slots];
        let parts: Vec<_> = pane.sums.iter().map(Exact::parts).collect();
        for layer in 0..parts.iter().map(|parts| parts.len()).fold(1, usize::max) {
            let part_of = |parts: &SmallVec<[f64; 2]>| parts.get(layer).copied().unwrap_or(0.0);
            visit(&parts.iter().map(part_of).collect::<Vec<_>>(), &no_items, 1);
        }

        let no_terms = vec![0.0; self.terms.len()];
        for (group, mut counts) in self.groups.iter().zip(pane.counts) {
            self.trim(group, &mut counts, 1);
            let mut counts: Vec<(Tuple, i64)> = counts.into_iter().collect();
            counts.sort_unstable();
            let mut items = no_items.clone();
            for (tuple, mut count) in counts {
                for (&slot, item) in group.slots.iter().zip(tuple) {
                    items[slot] = item;
                }
                while count > 0 {
                    // A weight has 32 bits.
                    let weight = count.min(i32::MAX.into());
                    visit(&no_terms, &items, weight);
                    count -= weight;
                }
            }
        }
    }
}
