//! Which rows of a stretch the job cannot compute from.

use std::collections::BTreeMap;

use geomon::{Column, Kind};

use super::options::RowCheck;
use super::order::rows::Rows;

#[derive(Clone)]
pub(super) struct Verdicts {
    check: RowCheck,
    /// The numbers of the rows that were checked, rising.
    checked: Vec<u64>,
    /// The reasons, by row number.
    faults: BTreeMap<u64, String>,
}

impl Verdicts {
    /// `None` if all the rows are good.
    pub(super) fn on(rows: &Rows, check: &RowCheck) -> Option<Self> {
        let numbered = |(row, reason): (usize, String)| (rows.numbers[row], reason);
        let faults: BTreeMap<_, _> = check(&rows.table).into_iter().map(numbered).collect();
        (!faults.is_empty()).then(|| Self { check: check.clone(), checked: rows.numbers.clone(), faults })
    }

    /// The fault of the row with this number, whose cells follow those of `rows` in their table.
    pub(super) fn fault(&self, number: u64, kinds: &[Kind], rows: &Rows) -> Option<String> {
        if self.checked.binary_search(&number).is_ok() {
            return self.faults.get(&number).cloned();
        }
        // It was out of order, or out of reach, only because of a row that has turned out bad.
        let mut alone: Vec<_> = kinds.iter().map(|&kind| Column::new(kind)).collect();
        for (to, from) in alone.iter_mut().zip(&rows.table) {
            to.push_from(from, rows.len());
        }
        (self.check)(&alone).pop().map(|(_, reason)| reason)
    }
}
