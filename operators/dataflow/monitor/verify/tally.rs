//! The totals of one scope of a grouped rule: one key's rows, or all rows.

use std::collections::BTreeMap;

use super::counter::{Quantity, add_digits};
use crate::geometry::{Exact, Model, Totals};

/// The coordinates and cells of the other scope stay zero. No digit is zero.
pub(super) struct Tally {
    pub(super) rows: i128,
    pub(super) held: i128,
    totals: Totals,
    /// The sums again, by coordinate and power, in a form that can be compared.
    digits: BTreeMap<(usize, i32), i128>,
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
        Self { rows: 0, held: 0, totals: Totals::new(model), digits: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, model: &Model, quantity: Quantity, amount: i128) {
        match quantity {
            Quantity::Rows => self.rows += amount,
            Quantity::Held => self.held += amount,
            Quantity::Cell(cell) => self.totals.add_to_cell(model, cell, amount as i64),
            Quantity::Digit { coordinate, power } => {
                add_digits(&mut self.totals.sums[coordinate], power, amount);
                let place = (coordinate, power);
                let total = self.digits.remove(&place).unwrap_or(0) + amount;
                self.digits.extend((total != 0).then_some((place, total)));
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
