//! The totals of one scope of a grouped rule: one key's rows, or all rows.

use std::collections::BTreeMap;

use super::counter::{Quantity, add_digits};
use crate::geometry::{Exact, Model, Totals};
use crate::synopses::{Item, RandomizedWave};

/// The coordinates and cells of the other scope stay zero. No entry of a map is zero.
pub(super) struct Tally {
    pub(super) rows: i128,
    totals: Totals,
    /// The sums again, by coordinate and power, in a form that can be compared.
    digits: BTreeMap<(usize, i32), i128>,
    /// By its count's first lane, how many rows have each item.
    items: BTreeMap<(usize, u64), i128>,
}

/// All that a rule's function reads of a tally.
pub(super) struct Reading {
    pub(super) sums: Vec<Exact>,
    pub(super) statistics: Vec<f64>,
}

/// Two tallies with one signature have the same reading.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    digits: Vec<((usize, i32), i128)>,
    statistics: Vec<u64>,
}

impl Tally {
    pub(super) fn new(model: &Model) -> Self {
        Self { rows: 0, totals: Totals::new(model), digits: BTreeMap::new(), items: BTreeMap::new() }
    }

    /// `sampler` gives the levels of a distinct count's items, if the job has one.
    pub(super) fn add(&mut self, model: &Model, sampler: Option<&RandomizedWave>, quantity: Quantity, amount: i128) {
        match quantity {
            Quantity::Rows => self.rows += amount,
            Quantity::Cell(cell) => self.totals.add_to_cell(model, cell, amount as i64),
            Quantity::Digit { coordinate, power } => {
                add_digits(&mut self.totals.sums[coordinate], power, amount);
                add_to_entry(&mut self.digits, (coordinate, power), amount);
            }
            Quantity::Item { lane, item } => {
                let appearances = add_to_entry(&mut self.items, (lane, item), amount);
                let Some(sampler) = sampler.filter(|_| appearances != 0) else { return };
                for level in 0..=sampler.level_of(Item::from_hash(item)) {
                    self.totals.add_to_cell(model, (lane + level, item), appearances);
                }
            }
        }
    }

    pub(super) fn reading(&self, model: &Model) -> Reading {
        Reading { sums: self.totals.sums.clone(), statistics: self.statistics(model).collect() }
    }

    pub(super) fn signature(&self, model: &Model) -> Signature {
        Signature {
            digits: self.digits.iter().map(|(&place, &amount)| (place, amount)).collect(),
            statistics: self.statistics(model).map(f64::to_bits).collect(),
        }
    }

    fn statistics(&self, model: &Model) -> impl Iterator<Item = f64> {
        (0..model.statistics.len()).map(move |index| self.totals.statistic(model, index))
    }
}

/// Returns 1 if that makes the entry, -1 if it removes it, and otherwise 0.
fn add_to_entry<K: Ord>(counts: &mut BTreeMap<K, i128>, key: K, amount: i128) -> i64 {
    let before = counts.remove(&key).unwrap_or(0);
    let after = before + amount;
    if after != 0 {
        counts.insert(key, after);
    }
    i64::from(after != 0) - i64::from(before != 0)
}
