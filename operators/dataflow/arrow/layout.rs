//! Which columns of a record batch say where and when each row arose.

use std::time::Duration;

use arrow_array::{Array, RecordBatch};

use super::cell::{Cell, Class, for_each_cell, texts};
use super::convert::column;
use super::error::ColumnError;
use super::reach::find;
use crate::Tick;
use crate::dataflow::monitor::Monitor;
use crate::job::{Batch, MonitorError};
use crate::query::Kind;

/// The columns that hold each row's site, and perhaps its time and key. A site or a key is its cell's text.
///
/// ```
/// use std::sync::Arc;
///
/// use geomon::dataflow::arrow::Layout;
/// use geomon::dataflow::arrow::arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
/// use geomon::{Monitor, Rule, State};
///
/// let records = RecordBatch::try_from_iter([
///     ("ms", Arc::new(Int64Array::from(vec![20, 900])) as ArrayRef),
///     ("host", Arc::new(StringArray::from(vec!["east", "west"]))),
///     ("t", Arc::new(Int64Array::from(vec![1, 2]))),
/// ])?;
/// let monitor = Monitor::builder().rule(Rule::parse("avg(ms) > 250")?).build()?;
/// let batch = Layout::new("host").time("t").batch(&monitor, &records, 0)?;
/// let (answers, _) = monitor.simulate(&[batch], 0)?;
/// assert_eq!(answers.iter().map(|a| (a.tick, a.state)).collect::<Vec<_>>(), [(1, State::Ok), (2, State::Firing)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Layout {
    site: String,
    time: Option<String>,
    key: Option<String>,
}

impl Layout {
    /// Rows have their sites in this column, no keys, and their batch's timestamp as their tick.
    pub fn new(site: impl Into<String>) -> Self {
        Self { site: site.into(), time: None, key: None }
    }

    /// The column of ticks. An integer is a tick. A timestamp or a date is the whole number of the monitor's
    /// [tick lengths](crate::MonitorBuilder::tick_length) since 1970.
    pub fn time(self, column: impl Into<String>) -> Self {
        Self { time: Some(column.into()), ..self }
    }

    /// The column of keys, as a [`keyed`](crate::MonitorBuilder::keyed) monitor needs.
    pub fn key(self, column: impl Into<String>) -> Self {
        Self { key: Some(column.into()), ..self }
    }

    /// The rows as `monitor` takes them. Each column that it reads is converted in one pass, and the others are not
    /// touched. An error names the column.
    pub fn batch(&self, monitor: &Monitor, records: &RecordBatch, timestamp: Tick) -> Result<Batch, MonitorError> {
        let labels = |name: &str| read(records, name, texts);
        let ticks = match &self.time {
            Some(name) => {
                let array = read(records, name, |array| Ok(array.slice(0, array.len())))?;
                ticks_in(&array, monitor.builder.tick_length).map_err(|problem| about(name, problem))?
            }
            None => vec![timestamp; records.num_rows()],
        };
        let table = monitor.columns().iter().map(|(name, kind)| read(records, name, |array| column(array, *kind)));
        let batch = Batch::new(ticks, labels(&self.site)?, table.collect::<Result<_, _>>()?);
        match &self.key {
            Some(name) => Ok(batch.keyed(labels(name)?)),
            None => Ok(batch),
        }
    }
}

fn read<T>(
    records: &RecordBatch,
    name: &str,
    convert: impl FnOnce(&dyn Array) -> Result<T, ColumnError>,
) -> Result<T, MonitorError> {
    find(records, name).and_then(|array| convert(&array)).map_err(|error| about(name, error))
}

fn about(name: &str, problem: impl std::fmt::Display) -> MonitorError {
    MonitorError::mismatch(format!("column {name:?}: {problem}"))
}

fn ticks_in(array: &dyn Array, tick_length: Option<Duration>) -> Result<Vec<Tick>, String> {
    let tick_nanos = tick_length.map(|length| length.as_nanos() as i128).filter(|&nanos| nanos > 0);
    if Class::of(array.data_type()) == Class::Times && tick_nanos.is_none() {
        return Err("it holds times, so the monitor needs a tick length".into());
    }
    let tick_of = |cell: Cell| match cell.time().zip(tick_nanos) {
        Some((nanos, tick_nanos)) => Tick::try_from(nanos.div_euclid(tick_nanos)).ok(),
        None => Tick::try_from(cell.whole()?).ok(),
    };
    let mut ticks = Vec::with_capacity(array.len());
    let mut first_bad = None;
    let mut visit = |cell: Cell| match tick_of(cell) {
        Some(tick) => ticks.push(tick),
        None => _ = first_bad.get_or_insert_with(|| cell.to_string()),
    };
    for_each_cell(array, Kind::Time, &mut visit).map_err(|error| error.to_string())?;
    match first_bad {
        Some(cell) => Err(format!("{cell:?} is neither an integer from 0 on nor a time from 1970 on")),
        None => Ok(ticks),
    }
}
