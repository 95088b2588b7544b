//! Rows in columns, with their ticks, sites and keys.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::error::MonitorError;
use super::label::Label;
use super::labels::{Labels, RowLabel, pick};
use crate::Tick;
use crate::query::{KeyProgram, Kind, Plan, Prepared, RowFault, Table, Texts};

/// How many rows' intermediate results fit in the processor's nearest caches.
pub(crate) const ROWS_AT_ONCE: usize = 512;

/// Rows in columns, which is the fastest way to feed a monitor any expression.
///
/// The table holds the monitor's [`columns`](crate::Monitor::columns), in order. A site's rows may come in any order
/// of tick; those of one tick count in the order given.
///
/// ```
/// use geomon::{Batch, Column, Monitor, Rule, State};
///
/// let monitor = Monitor::builder().rule(Rule::parse("var_pop(x) > 8")?).build()?;
/// let rows = Batch::new(vec![1, 2, 3], vec![7, 7, 8], vec![Column::Number(vec![0.0, 0.0, 10.0])]);
/// let (answers, _) = monitor.simulate(&[rows], 0)?;
/// assert_eq!(answers.iter().map(|a| (a.tick, a.state)).collect::<Vec<_>>(), [(1, State::Ok), (3, State::Firing)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    ticks: Vec<Tick>,
    pub(crate) sites: Labels,
    pub(crate) keys: Option<Labels>,
    pub(crate) table: Table,
    /// How many copies of each row to add, or to retract. Empty for one of each.
    pub(crate) weights: Vec<i64>,
    pub(crate) assumed: Option<(Tick, Tick)>,
    pub(crate) halts: bool,
    /// Why the caller's records could not be made into rows. Such a batch has none, and stops the job that takes it.
    #[serde(default)]
    refusal: Option<Box<MonitorError>>,
}

/// One row, ready for a window.
pub(crate) struct ReadyRow<'a> {
    /// Its place in its batch.
    pub(crate) row: usize,
    pub(crate) tick: Tick,
    pub(crate) site: RowLabel<'a>,
    pub(crate) terms: &'a [f64],
    pub(crate) items: &'a [u64],
    pub(crate) weight: i64,
}

impl Batch {
    /// Rows with these ticks, sites and columns.
    pub fn new(ticks: Vec<Tick>, sites: impl Into<Labels>, table: Table) -> Self {
        let sites = sites.into();
        Self { ticks, sites, keys: None, table, weights: Vec::new(), assumed: None, halts: false, refusal: None }
    }

    /// Carries an error to the monitor, which is the only operator that can report one.
    pub(crate) fn refused(error: MonitorError) -> Self {
        Self { refusal: Some(Box::new(error)), ..Self::new(Vec::new(), Vec::new(), Vec::new()) }
    }

    /// Gives each row a key, as a [`keyed`](crate::MonitorBuilder::keyed) monitor needs. To a
    /// [`grouped`](crate::MonitorBuilder::grouped) one, the empty text is NULL.
    #[must_use]
    pub fn keyed(self, keys: impl Into<Labels>) -> Self {
        Self { keys: Some(keys.into()), ..self }
    }

    /// Says that these ticks were passed on the assumption that a silent input has no rows in them.
    /// Their answers are marked [`partial`](crate::Answer::partial).
    #[must_use]
    pub fn assuming(self, ticks: Range<Tick>) -> Self {
        Self { assumed: Some((ticks.start, ticks.end)), ..self }
    }

    /// No rows, but a request that the whole job answer the ticks that are complete, give a snapshot, and finish.
    /// Closing the input instead would answer the last ticks as if they had all their rows.
    pub fn halt() -> Self {
        Self { halts: true, ..Self::new(Vec::new(), Vec::new(), Vec::new()) }
    }

    /// The rows' ticks.
    pub fn ticks(&self) -> &[Tick] {
        &self.ticks
    }

    /// The rows for which `keep(tick, site)` holds, where a site is its [`Label::id`].
    /// A batch whose columns differ in length is returned whole, for the monitor to refuse.
    #[must_use]
    pub fn filter(&self, mut keep: impl FnMut(Tick, u64) -> bool) -> Self {
        if !self.is_even() {
            return self.clone();
        }
        let mut rows = vec![0; self.ticks.len()];
        let mut kept = 0;
        // Every row is written and only some are counted, so there is no branch to mispredict.
        for (row, &tick) in self.ticks.iter().enumerate() {
            rows[kept] = row;
            kept += usize::from(keep(tick, self.sites.get(row).id()));
        }
        self.pick(&rows[..kept])
    }

    /// Some of its rows, which must exist in every column.
    pub(crate) fn pick(&self, rows: &[usize]) -> Self {
        self.pick_with_keys(rows, self.keys.as_ref().map(|keys| keys.pick(rows)))
    }

    fn pick_with_keys(&self, rows: &[usize], keys: Option<Labels>) -> Self {
        Self {
            ticks: pick(&self.ticks, rows),
            sites: self.sites.pick(rows),
            keys,
            table: self.table.iter().map(|column| column.pick(rows)).collect(),
            weights: if self.weights.is_empty() { Vec::new() } else { pick(&self.weights, rows) },
            refusal: self.refusal.clone(),
            ..*self
        }
    }

    fn is_even(&self) -> bool {
        let rows = self.ticks.len();
        self.table.iter().all(|column| column.rows() == rows)
            && self.keys.iter().chain([&self.sites]).all(|labels| labels.covers(rows))
    }

    /// Fails unless its rows have just these columns.
    pub(crate) fn check_columns(&self, columns: &[(String, Kind)]) -> Result<(), MonitorError> {
        if let Some(error) = &self.refusal {
            return Err(MonitorError::clone(error));
        }
        if self.ticks.is_empty() {
            return Ok(());
        }
        if self.table.len() != columns.len() {
            return Err(MonitorError::mismatch(format!("it needs just these columns: {columns:?}")));
        }
        if let Some((_, (name, kind))) = self.table.iter().zip(columns).find(|(column, (_, kind))| !column.holds(*kind))
        {
            return Err(MonitorError::mismatch(format!("column {name:?} has to hold {}", kind.plural())));
        }
        if !self.is_even() {
            return Err(MonitorError::mismatch(format!("it needs columns of equal length: {columns:?}")));
        }
        Ok(())
    }

    /// The places of its rows, a few at a time.
    fn chunks(&self) -> impl Iterator<Item = Range<usize>> {
        let rows = self.ticks.len();
        (0..rows).step_by(ROWS_AT_ONCE).map(move |start| start..rows.min(start + ROWS_AT_ONCE))
    }

    /// Computes the rows' terms and items, a few rows at a time.
    #[inline(always)]
    pub(crate) fn for_each_chunk(
        &self,
        plan: &Plan,
        mut visit: impl FnMut(Range<usize>, &Prepared) -> Result<(), MonitorError>,
    ) -> Result<(), MonitorError> {
        self.check_columns(&plan.columns)?;
        let mut registers = plan.registers(&self.table);
        let mut prepared = Prepared::default();
        for rows in self.chunks() {
            if let Err((index, fault)) = plan.prepare(&mut registers, rows.clone(), &mut prepared) {
                return Err(self.blame(rows.start + index, fault));
            }
            visit(rows, &prepared)?;
        }
        Ok(())
    }

    /// Visits the rows that pass the job's filter.
    pub(crate) fn for_each(&self, plan: &Plan, mut visit: impl FnMut(ReadyRow)) -> Result<(), MonitorError> {
        let (width, slots) = plan.widths();
        self.for_each_chunk(plan, |rows, prepared| {
            for (index, row) in rows.enumerate().filter(|&(index, _)| prepared.keeps(index)) {
                visit(ReadyRow {
                    row,
                    tick: self.ticks[row],
                    site: self.sites.get(row),
                    terms: &prepared.terms[index * width..][..width],
                    items: &prepared.items[index * slots..][..slots],
                    weight: self.weights.get(row).copied().unwrap_or(1),
                });
            }
            Ok(())
        })
    }

    #[cold]
    fn blame(&self, row: usize, fault: RowFault) -> MonitorError {
        MonitorError::bad_row(self.ticks[row], self.sites.get(row), fault)
    }
}

/// Keys.
impl Batch {
    /// The same rows with the keys that a program computes, and without the columns that only it reads.
    pub(crate) fn with_keys_of(&self, program: &KeyProgram) -> Result<Self, MonitorError> {
        self.check_columns(&program.columns)?;
        if self.keys.is_some() {
            return Err(MonitorError::mismatch("the job computes their keys, so they cannot bring their own"));
        }
        let keys = program.keys(&self.table, self.chunks());
        let keys = keys.map_err(|(row, problem)| self.blame(row, RowFault::Computed(problem)))?;
        Ok(Self {
            ticks: self.ticks.clone(),
            sites: self.sites.clone(),
            keys: Some(Labels::sets(keys)),
            table: self.table[..program.job_columns].to_vec(),
            weights: self.weights.clone(),
            refusal: None,
            ..*self
        })
    }

    /// Whether a row can have several keys, or none while others have one.
    pub(crate) fn has_key_sets(&self) -> bool {
        self.keys.as_ref().and_then(Labels::as_sets).is_some()
    }

    /// For a batch that has no sets of keys.
    #[inline(always)]
    pub(crate) fn key(&self, row: usize) -> Option<RowLabel<'_>> {
        debug_assert!(!self.has_key_sets());
        self.keys.as_ref().map(|keys| keys.get(row))
    }

    /// The keys of the windows that a row enters in a job that is not grouped, with `None` for the one window of a job
    /// that has no keys. There the empty text is a key like any other.
    #[inline]
    pub(crate) fn window_keys(&self, row: usize) -> impl Iterator<Item = Option<RowLabel<'_>>> {
        let sets = self.keys.as_ref().and_then(Labels::as_sets);
        let only = sets.is_none().then(|| self.key(row));
        let each = sets.into_iter().flat_map(move |sets| sets.get(row));
        only.into_iter().chain(each.map(|key| Some(RowLabel::Text(key))))
    }

    /// Visits a row's distinct keys in a grouped job, always in the same order. A NULL key is none.
    #[inline]
    pub(crate) fn for_each_key(&self, row: usize, mut visit: impl FnMut(RowLabel<'_>)) {
        for key in self.window_keys(row).flatten().filter(|key| !key.is_null()) {
            visit(key);
        }
    }

    /// Appends the texts of the same keys. An empty one may be among them, and is none.
    pub(crate) fn copy_keys(&self, row: usize, texts: &mut Texts) {
        match self.keys.as_ref().and_then(Labels::as_sets) {
            Some(sets) => sets.copy_row(row, texts),
            None => self.for_each_key(row, |key| match key {
                RowLabel::Number(number) => texts.push(itoa::Buffer::new().format(number)),
                RowLabel::Text(text) => texts.push(text),
                RowLabel::Named(name) => texts.push(&name.text),
            }),
        }
    }

    /// For a batch with sets of keys: visits a copy of each row for each of its keys, in order. They come a few at a
    /// time, since all of them may be far larger than the batch.
    pub(crate) fn for_each_spread(
        &self,
        mut visit: impl FnMut(&Self) -> Result<(), MonitorError>,
    ) -> Result<(), MonitorError> {
        let Some(sets) = self.keys.as_ref().and_then(Labels::as_sets) else { return visit(self) };
        let mut copies = (0..self.ticks.len()).flat_map(|row| sets.get(row).map(move |key| (row, key)));
        loop {
            let (rows, keys): (Vec<usize>, Vec<&str>) = copies.by_ref().take(ROWS_AT_ONCE).unzip();
            if rows.is_empty() {
                return Ok(());
            }
            let keys = Texts::from_iter(keys).into();
            visit(&Self { assumed: None, ..self.pick_with_keys(&rows, Some(keys)) })?;
        }
    }
}

/// Fails unless a row may have this tick at this timestamp. The last tick of all stands for never.
#[inline(always)]
pub(crate) fn check_tick(tick: Tick, timestamp: Tick) -> Result<Tick, MonitorError> {
    if (timestamp..Tick::MAX - 1).contains(&tick) { Ok(tick) } else { Err(MonitorError::BadTick { tick, timestamp }) }
}
