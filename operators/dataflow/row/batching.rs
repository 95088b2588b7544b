//! From rows to a batch.

use std::collections::HashMap;

use super::arrangement::{Arrangement, push, push_field};
use super::record::{IntoRow, Row};
use super::value::{Value, Values};
use crate::Tick;
use crate::job::{Batch, Label, Labels, MonitorError, Name};
use crate::query::{Column, Table};

/// Gives each label of a column a code, so that its text is made once.
#[derive(Default)]
struct Coder {
    codes: Vec<u32>,
    names: Vec<Name>,
    known: HashMap<u64, u32, foldhash::fast::RandomState>,
}

impl Coder {
    #[inline]
    fn push(&mut self, label: &impl Label) {
        self.codes.push(*self.known.entry(label.id()).or_insert_with(|| {
            self.names.push(Name::of(label));
            self.names.len() as u32 - 1
        }));
    }

    fn finish(self) -> Labels {
        Labels::coded(self.codes, &self.names)
    }
}

/// The ticks, sites and keys of some rows.
#[derive(Default)]
pub(in crate::dataflow) struct Labelled {
    ticks: Vec<Tick>,
    sites: Coder,
    keys: Coder,
}

impl Labelled {
    /// Gives back the row's cells.
    #[inline(always)]
    pub(in crate::dataflow) fn push<S: Label, V, K: Label>(&mut self, row: Row<S, V, K>, timestamp: Tick) -> V {
        self.ticks.push(row.tick_or(timestamp));
        self.sites.push(&row.site);
        if let Some(key) = &row.key {
            self.keys.push(key);
        }
        row.values
    }

    pub(in crate::dataflow) fn with(self, table: Table) -> Batch {
        if !self.keys.codes.is_empty() && self.keys.codes.len() < self.ticks.len() {
            return Batch::refused(MonitorError::mismatch("some rows have a key, and some have none"));
        }
        let batch = Batch::new(self.ticks, self.sites.finish(), table);
        if self.keys.codes.is_empty() { batch } else { batch.keyed(self.keys.finish()) }
    }
}

/// The rows among what a closure has made of some records. `halts` is set if one of them asks for that.
#[inline(always)]
pub(in crate::dataflow) fn noting_halt<R: IntoRow>(
    made: impl Iterator<Item = R>,
    halts: &mut bool,
) -> impl Iterator<Item = Row<R::Site, R::Cells, R::Key>> {
    // Rows after a halt may still be of ticks that will be answered, so they count.
    made.filter_map(|made| {
        let row = made.into_row();
        *halts |= row.is_none();
        row
    })
}

/// If a row does not fit, it is a batch that the monitor refuses.
pub(in crate::dataflow) fn batch<S: Label, V: Values, K: Label>(
    arrangement: &Arrangement,
    rows: impl Iterator<Item = Row<S, V, K>>,
    timestamp: Tick,
) -> Batch {
    let mut table: Table = arrangement.columns.iter().map(|&(_, kind)| Column::new(kind)).collect();
    let mut labelled = Labelled::default();
    for row in rows {
        if let Err(problem) = push_row(&mut table, &labelled.push(row, timestamp), arrangement) {
            return Batch::refused(MonitorError::mismatch(problem));
        }
    }
    labelled.with(table)
}

#[inline(always)]
fn push_row(table: &mut [Column], cells: &impl Values, arrangement: &Arrangement) -> Result<(), String> {
    let Arrangement { columns, places, cell_names } = arrangement;
    let numbers = cells.numbers();
    let mixed = cells.mixed();
    if cells.named().is_none() && cell_names.as_ref().map(Vec::len) != Some(numbers.len() + mixed.len()) {
        return Err(wrong_length(numbers.len() + mixed.len(), arrangement));
    }
    for ((column, (name, kind)), &place) in table.iter_mut().zip(columns).zip(places) {
        let pushed = match (cells.named(), numbers.get(place)) {
            (Some(record), _) => push_field(column, record, name, *kind, cell_names.is_none()),
            (None, Some(&number)) => push(column, &Value::Number(number), *kind),
            (None, None) => push(column, &mixed[place], *kind),
        };
        pushed.map_err(|problem| format!("column {name:?}: {problem}"))?;
    }
    Ok(())
}

#[cold]
fn wrong_length(cells: usize, arrangement: &Arrangement) -> String {
    match &arrangement.cell_names {
        Some(names) => format!("a row needs one cell for each of the columns {names:?}, but has {cells}"),
        None => "the columns were declared by a struct, so rows must be made by Row::of".to_owned(),
    }
}
