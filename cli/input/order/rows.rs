//! Rows in columns, each with its place in the order.

use std::ops::Range;

use geomon::{Column, Datum, Kind, Table, Tick};

/// A row's place in the order of its own input: its tick, and its number there.
pub(in crate::input) type RowKey = (Tick, u64);

#[derive(Clone, Debug, Default)]
pub(in crate::input) struct Rows {
    pub ticks: Vec<Tick>,
    /// Each row's input. A source leaves this empty, for the reader to fill.
    pub inputs: Vec<u32>,
    /// Each row's number in its input.
    pub numbers: Vec<u64>,
    pub table: Table,
}

impl Rows {
    pub(in crate::input) fn with_capacity(kinds: &[Kind], rows: usize) -> Self {
        let mut table: Table = kinds.iter().map(|&kind| Column::new(kind)).collect();
        for column in &mut table {
            if let Column::Number(numbers) = column {
                numbers.reserve_exact(rows);
            }
        }
        Self { ticks: Vec::with_capacity(rows), inputs: Vec::new(), numbers: Vec::with_capacity(rows), table }
    }

    #[inline]
    pub(in crate::input) fn len(&self) -> usize {
        self.ticks.len()
    }

    pub(in crate::input) fn is_empty(&self) -> bool {
        self.ticks.is_empty()
    }

    pub(in crate::input) fn key(&self, row: usize) -> RowKey {
        (self.ticks[row], self.numbers[row])
    }

    pub(in crate::input) fn last_key(&self) -> Option<RowKey> {
        self.len().checked_sub(1).map(|row| self.key(row))
    }

    /// The last row here of each of so many inputs.
    pub(in crate::input) fn last_of_each(&self, inputs: usize) -> Vec<Option<RowKey>> {
        let mut last_rows = vec![None; inputs];
        let mut found = 0;
        for (row, &input) in self.inputs.iter().enumerate().rev() {
            if last_rows[input as usize].is_none() {
                last_rows[input as usize] = Some(self.key(row));
                found += 1;
            }
            if found == inputs {
                break;
            }
        }
        last_rows
    }

    /// Roughly the memory that the rows take.
    pub(super) fn bytes(&self) -> usize {
        let size = |datum: Datum| size_of::<Datum>() + if let Datum::Text(text) = datum { text.len() } else { 0 };
        let contents = |column: &Column| match column {
            Column::Text(texts) => texts.iter().map(str::len).sum(),
            Column::List(lists) => (0..self.len()).flat_map(|row| lists.get(row)).map(|item| item.len() + 8).sum(),
            Column::Datums(datums) => datums.iter().map(size).sum(),
            _ => 0,
        };
        self.len() * (20 + 8 * self.table.len()) + self.table.iter().map(contents).sum::<usize>()
    }

    #[inline]
    pub(super) fn extend(&mut self, other: &Self, rows: Range<usize>) {
        self.gather(other, rows);
    }

    #[inline]
    fn gather(&mut self, other: &Self, rows: impl Iterator<Item = usize> + Clone) {
        self.ticks.extend(rows.clone().map(|row| other.ticks[row]));
        if !other.inputs.is_empty() {
            self.inputs.extend(rows.clone().map(|row| other.inputs[row]));
        }
        self.numbers.extend(rows.clone().map(|row| other.numbers[row]));
        for (to, from) in self.table.iter_mut().zip(&other.table) {
            for row in rows.clone() {
                to.push_from(from, row);
            }
        }
    }

    pub(in crate::input) fn pick(&self, kinds: &[Kind], rows: &[usize]) -> Self {
        let mut picked = Self::with_capacity(kinds, rows.len());
        picked.gather(self, rows.iter().copied());
        picked
    }

    /// The rows that `is_kept` picks by their keys.
    pub(in crate::input) fn filter(&self, kinds: &[Kind], is_kept: impl Fn(RowKey) -> bool) -> Self {
        let kept: Vec<usize> = (0..self.len()).filter(|&row| is_kept(self.key(row))).collect();
        self.pick(kinds, &kept)
    }

    /// The rows' places in tick order. Equal ticks stay as they are.
    pub(super) fn order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.len()).collect();
        order.sort_by_key(|&row| self.ticks[row]);
        order
    }

    pub(in crate::input) fn sorted(self, kinds: &[Kind]) -> Self {
        if self.ticks.is_sorted() { self } else { self.pick(kinds, &self.order()) }
    }
}
