//! The rows that the hub may yet ask about, as they were fed, so that a changed job can read them too.

use std::borrow::Cow;
use std::sync::Arc;

use crate::Tick;
use crate::dataflow::monitor::Monitor;
use crate::job::{Batch, MonitorError};
use crate::query::{Column, Kind};

/// A batch, with the names and kinds of its columns.
///
/// The agent picks those that its job reads. So a program that feeds all that it has need never look at the job.
///
/// ```
/// use geomon::fleet::{Agent, Rows};
/// use geomon::{Batch, Column, Kind};
///
/// let columns = [("load".to_owned(), Kind::Number)].into();
/// let rows = Rows::new(columns, Batch::new(vec![7], vec![0], vec![Column::Number(vec![0.5])]));
/// Agent::builder("web1").build()?.feed(rows)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rows {
    pub(super) columns: Arc<[(String, Kind)]>,
    pub(super) batch: Batch,
}

impl Rows {
    /// What the batch [assumes](Batch::assuming) is left out: an agent vouches for all the ticks that it advances past.
    pub fn new(columns: Arc<[(String, Kind)]>, mut batch: Batch) -> Self {
        batch.assumed = None;
        Self { columns, batch }
    }

    fn last_tick(&self) -> Option<Tick> {
        self.batch.ticks().iter().copied().max()
    }

    fn filter(&self, keep: impl Fn(Tick) -> bool) -> Self {
        Self { columns: self.columns.clone(), batch: self.batch.filter(|tick, _| keep(tick)) }
    }

    /// The batch as a monitor's sites take it: with its columns, NULL where one is lacking, and with its keys. The rows
    /// that it cannot compute from go to `reject` instead.
    pub(super) fn fit(
        &self,
        monitor: &Monitor,
        mut reject: impl FnMut(MonitorError),
    ) -> Result<Cow<'_, Batch>, MonitorError> {
        let mut batch = Cow::Borrowed(&self.batch);
        if *self.columns != *monitor.columns() && !batch.ticks().is_empty() {
            batch.to_mut().table = monitor.columns().iter().map(|wanted| self.column(wanted)).collect();
        }
        let bad_rows = monitor.row_check().map(|check| check.bad_rows(&batch.table)).unwrap_or_default();
        if !bad_rows.is_empty() {
            let is_good = |row: &usize| bad_rows.binary_search_by_key(row, |bad| bad.row).is_err();
            let good_rows: Vec<usize> = (0..batch.ticks().len()).filter(is_good).collect();
            for bad in bad_rows {
                reject(MonitorError::bad_row(batch.ticks()[bad.row], batch.sites.get(bad.row), bad.problem));
            }
            batch = Cow::Owned(batch.pick(&good_rows));
        }
        Ok(match monitor.keying.apply(&batch)? {
            Cow::Owned(keyed) => Cow::Owned(keyed),
            Cow::Borrowed(_) => batch,
        })
    }

    fn column(&self, wanted: &(String, Kind)) -> Column {
        if let Some(place) = self.columns.iter().position(|column| column == wanted) {
            return self.batch.table[place].clone();
        }
        let (mut nulls, nothing) = (Column::new(wanted.1), Column::new(wanted.1));
        for row in 0..self.batch.ticks().len() {
            nulls.push_from(&nothing, row);
        }
        nulls
    }
}

pub(super) fn has_columns_of(columns: &[(String, Kind)], monitor: &Monitor) -> bool {
    monitor.columns().iter().all(|wanted| columns.contains(wanted))
}

/// No batch is empty, and `rows` counts all of theirs.
#[derive(Default)]
pub(super) struct Backlog {
    batches: Vec<Rows>,
    rows: usize,
}

impl Backlog {
    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Rows> {
        self.batches.iter()
    }

    pub(super) fn push(&mut self, rows: Rows) {
        if !rows.batch.ticks().is_empty() {
            self.rows += rows.batch.ticks().len();
            self.batches.push(rows);
        }
    }

    /// The last tick of any row that lacks one of a monitor's columns.
    pub(super) fn lacks_through(&self, monitor: &Monitor) -> Option<Tick> {
        self.iter().filter(|rows| !has_columns_of(&rows.columns, monitor)).filter_map(Rows::last_tick).max()
    }

    pub(super) fn take_before(&mut self, until: Tick) -> Vec<Rows> {
        let mut taken = Vec::new();
        for rows in std::mem::take(self).batches {
            match rows.batch.ticks().iter().filter(|&&tick| tick < until).count() {
                0 => self.push(rows),
                all if all == rows.batch.ticks().len() => taken.push(rows),
                _ => {
                    taken.push(rows.filter(|tick| tick < until));
                    self.push(rows.filter(|tick| tick >= until));
                }
            }
        }
        taken
    }
}
