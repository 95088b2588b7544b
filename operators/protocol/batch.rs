//! Rows in columns, with their ticks, sites and keys, and how they enter a host.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::event::MonitorError;
use super::host::Host;
use super::job::Job;
use super::label::{Label, Name};
use super::lanes::{Lanes, with_lanes};
use crate::Tick;
use crate::query::{Column, Kind, LARGEST, Prepared, RowFault, Table, Texts};

/// How many rows' intermediate results fit in the processor's nearest caches.
pub(crate) const ROWS_AT_ONCE: usize = 512;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Naming {
    Numbers(Vec<u64>),
    Texts(Texts),
    Coded { codes: Vec<u32>, names: Vec<Name> },
}

/// A column of sites or keys: from a `Vec<u64>`, from [`Texts`], or as codes into a list of labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labels(Naming);

impl From<Vec<u64>> for Labels {
    fn from(numbers: Vec<u64>) -> Self {
        Self(Naming::Numbers(numbers))
    }
}

impl From<Texts> for Labels {
    fn from(texts: Texts) -> Self {
        Self(Naming::Texts(texts))
    }
}

/// One row's site or key.
#[derive(Clone, Copy)]
pub(crate) enum Entry<'a> {
    Number(u64),
    Text(&'a str),
    Named(&'a Name),
}

impl Label for Entry<'_> {
    #[inline(always)]
    fn id(&self) -> u64 {
        match *self {
            Self::Number(number) => number,
            Self::Text(text) => text.id(),
            Self::Named(name) => name.id,
        }
    }
}

impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Named(name) => name.fmt(f),
        }
    }
}

impl Labels {
    /// Each row has the label at its code.
    pub fn coded(codes: Vec<u32>, labels: &[impl Label]) -> Self {
        Self(Naming::Coded { codes, names: labels.iter().map(Name::of).collect() })
    }

    fn covers(&self, rows: usize) -> bool {
        match &self.0 {
            Naming::Numbers(numbers) => numbers.len() == rows,
            Naming::Texts(texts) => texts.iter().len() == rows,
            Naming::Coded { codes, names } => {
                codes.len() == rows && codes.iter().all(|&code| (code as usize) < names.len())
            }
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, row: usize) -> Entry<'_> {
        match &self.0 {
            Naming::Numbers(numbers) => Entry::Number(numbers[row]),
            Naming::Texts(texts) => Entry::Text(texts.get(row)),
            Naming::Coded { codes, names } => Entry::Named(&names[codes[row] as usize]),
        }
    }

    fn pick(&self, rows: &[usize]) -> Self {
        Self(match &self.0 {
            Naming::Numbers(numbers) => Naming::Numbers(pick(numbers, rows)),
            Naming::Texts(texts) => Naming::Texts(rows.iter().map(|&row| texts.get(row)).collect()),
            Naming::Coded { codes, names } => Naming::Coded { codes: pick(codes, rows), names: names.clone() },
        })
    }
}

fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}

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
}

/// One row, ready for a window.
pub(crate) struct ReadyRow<'a> {
    pub(crate) tick: Tick,
    pub(crate) site: Entry<'a>,
    pub(crate) key: Option<Entry<'a>>,
    pub(crate) terms: &'a [f64],
    pub(crate) items: &'a [u64],
    pub(crate) weight: i64,
}

impl Batch {
    /// Rows with these ticks, sites and columns.
    pub fn new(ticks: Vec<Tick>, sites: impl Into<Labels>, table: Table) -> Self {
        Self { ticks, sites: sites.into(), keys: None, table, weights: Vec::new(), assumed: None, halts: false }
    }

    /// Gives each row a key, as a [`keyed`](crate::MonitorBuilder::keyed) monitor needs.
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
        let (mut rows, mut kept) = (vec![0; self.ticks.len()], 0);
        // With no branch to mispredict.
        for (row, &tick) in self.ticks.iter().enumerate() {
            rows[kept] = row;
            kept += usize::from(keep(tick, self.sites.get(row).id()));
        }
        self.pick(&rows[..kept])
    }

    /// Some of its rows, which must exist in every column.
    pub(crate) fn pick(&self, rows: &[usize]) -> Self {
        Self {
            ticks: pick(&self.ticks, rows),
            sites: self.sites.pick(rows),
            keys: self.keys.as_ref().map(|keys| keys.pick(rows)),
            table: self.table.iter().map(|column| column.pick(rows)).collect(),
            weights: if self.weights.is_empty() { Vec::new() } else { pick(&self.weights, rows) },
            ..*self
        }
    }

    fn is_even(&self) -> bool {
        let rows = self.ticks.len();
        self.table.iter().all(|column| column.rows() == rows)
            && self.keys.iter().chain([&self.sites]).all(|labels| labels.covers(rows))
    }

    pub(crate) fn check_columns(&self, columns: &[(String, Kind)]) -> Result<(), MonitorError> {
        let same_kind = |(column, (_, kind)): (&Column, _)| {
            std::mem::discriminant(column) == std::mem::discriminant(&Column::new(kind))
        };
        let fits = self.table.len() == columns.len() && self.table.iter().zip(columns.iter().cloned()).all(same_kind);
        if !(self.ticks.is_empty() || fits && self.is_even()) {
            return Err(MonitorError::Mismatch { problem: format!("it needs columns of equal length: {columns:?}") });
        }
        Ok(())
    }

    /// Computes the rows' terms and items, a few at a time.
    #[inline(always)]
    fn for_each_chunk(
        &self,
        job: &Job,
        mut visit: impl FnMut(Range<usize>, &Prepared) -> Result<(), MonitorError>,
    ) -> Result<(), MonitorError> {
        let (plan, rows) = (&job.plan, self.ticks.len());
        self.check_columns(&plan.columns)?;
        let (mut registers, mut prepared) = (plan.registers(&self.table), Prepared::default());
        for start in (0..rows).step_by(ROWS_AT_ONCE) {
            let end = rows.min(start + ROWS_AT_ONCE);
            plan.prepare(&mut registers, start..end, &mut prepared)
                .map_err(|(row, fault)| bad_row(self.ticks[start + row], &self.sites.get(start + row), fault))?;
            visit(start..end, &prepared)?;
        }
        Ok(())
    }

    /// Visits the rows that pass the job's filter.
    pub(crate) fn for_each(
        &self,
        job: &Job,
        mut visit: impl FnMut(ReadyRow) -> Result<(), MonitorError>,
    ) -> Result<(), MonitorError> {
        let (width, slots) = job.plan.widths();
        self.for_each_chunk(job, |rows, prepared| {
            rows.enumerate().filter(|&(index, _)| prepared.keeps(index)).try_for_each(|(index, row)| {
                visit(ReadyRow {
                    tick: self.ticks[row],
                    site: self.sites.get(row),
                    key: self.keys.as_ref().map(|keys| keys.get(row)),
                    terms: &prepared.terms[index * width..][..width],
                    items: &prepared.items[index * slots..][..slots],
                    weight: self.weights.get(row).copied().unwrap_or(1),
                })
            })
        })
    }

    /// Adds the rows to their sites' logs. None may lie before `timestamp`.
    pub(crate) fn enter(&self, job: &Job, host: &mut Host, timestamp: Tick) -> Result<(), MonitorError> {
        if let Some(&last) = self.ticks.iter().max() {
            check_tick(self.ticks.iter().copied().min().unwrap_or(last), timestamp.max(host.until()))?;
            host.reach(check_tick(last, timestamp)?);
        }
        if let Some((from, until)) = self.assumed {
            host.assume(from, until);
        }
        let mut places = Vec::new();
        self.for_each_chunk(job, |rows, prepared| {
            self.find_places(host, rows.clone(), prepared, &mut places)?;
            let (width, slots) = job.plan.widths();
            if self.weights.is_empty() {
                with_lanes!(width, append(host, &places, &self.ticks[rows], prepared, slots));
                return Ok(());
            }
            for (index, (row, place)) in rows.zip(&places).enumerate() {
                let Some(log) = place.map(|place| host.log_at(place)) else { continue };
                let (tick, copies) = (self.ticks[row], self.weights[row]);
                if i32::try_from(copies).is_err() {
                    let problem = "a row's multiplicity is above the limit of 2^31".into();
                    return Err(MonitorError::BadRow { tick, site: self.sites.get(row).to_string(), problem });
                }
                log.is_whole &= prepared.is_whole && copies.abs() <= 1;
                // Only a power of two multiplies exactly.
                let bits = (0..=copies.abs().max(1).ilog2()).filter(|bit| copies.abs() >> bit & 1 == 1);
                for weight in bits.map(|bit| copies.signum() << bit) {
                    let terms = prepared.terms[index * width..][..width].iter().map(|term| term * weight as f64);
                    let terms: SmallVec<[f64; 16]> = terms.collect();
                    log.push(tick, &terms, &prepared.items[index * slots..][..slots], weight);
                }
            }
            Ok(())
        })
    }

    /// The host's place for each of some rows, or `None` for one that the filter drops.
    fn find_places(
        &self,
        host: &mut Host,
        rows: Range<usize>,
        prepared: &Prepared,
        places: &mut Vec<Option<usize>>,
    ) -> Result<(), MonitorError> {
        places.clear();
        places.resize(rows.len(), None);
        let kept = rows.zip(places).enumerate().filter(|&(index, _)| prepared.keeps(index)).map(|(_, row)| row);
        match (&self.sites.0, &self.keys) {
            (Naming::Numbers(sites), None) => {
                for (row, place) in kept {
                    *place = Some(host.place(None::<&u64>, &sites[row])?);
                }
            }
            (_, keys) => {
                for (row, place) in kept {
                    let key = keys.as_ref().map(|keys| keys.get(row));
                    *place = Some(host.place(key.as_ref(), &self.sites.get(row))?);
                }
            }
        }
        Ok(())
    }
}

/// With a width known at compile time, a row is copied without a call.
#[inline(always)]
fn append(lanes: impl Lanes, host: &mut Host, places: &[Option<usize>], ticks: &[Tick], rows: &Prepared, slots: usize) {
    let width = lanes.as_ref().len();
    for (index, (place, &tick)) in places.iter().zip(ticks).enumerate() {
        let Some(log) = place.map(|place| host.log_at(place)) else { continue };
        log.is_whole &= rows.is_whole;
        log.push(tick, &rows.terms[index * width..][..width], &rows.items[index * slots..][..slots], 1);
    }
}

/// The last tick of all stands for never.
#[inline(always)]
pub(crate) fn check_tick(tick: Tick, timestamp: Tick) -> Result<Tick, MonitorError> {
    if (timestamp..Tick::MAX - 1).contains(&tick) { Ok(tick) } else { Err(MonitorError::BadTick { tick, timestamp }) }
}

#[cold]
pub(crate) fn bad_row(tick: Tick, site: &dyn Label, fault: RowFault) -> MonitorError {
    let problem = match fault {
        RowFault::TooLarge(value) if value.is_nan() => format!("a product is above the limit of {LARGEST:e}"),
        RowFault::TooLarge(value) => format!("the value {value:e} is above the limit of {LARGEST:e} in size"),
        RowFault::Synopsis(error) => error.to_string(),
    };
    MonitorError::BadRow { tick, site: site.to_string(), problem }
}
