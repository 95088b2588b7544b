//! Finds the rows that would end a job, so that a caller can leave them out.

use std::fmt;
use std::ops::Range;

use super::monitor::Monitor;
use super::sketch::Sketch;
use crate::job::ROWS_AT_ONCE;
use crate::query::{Column, Kind, Prepared};

/// Finds the rows from which a job cannot compute: a sum of `exp(400)`, a negative amount in `approx_sum`, a failed
/// cast. Fed to the job, such a row ends it with [`MonitorError::BadRow`](crate::MonitorError::BadRow).
///
/// ```
/// use geomon::{Column, Monitor, Rule};
///
/// let monitor = Monitor::builder().rule(Rule::parse("avg(exp(x)) > 2")?).build()?;
/// let check = monitor.row_check().expect("the rule computes from its cells");
/// let bad_rows = check.bad_rows(&[Column::Number(vec![1.0, 400.0, 2.0])]);
/// assert_eq!(bad_rows.iter().map(|bad| bad.row).collect::<Vec<_>>(), [1]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct RowCheck {
    kinds: Vec<Kind>,
    fault_among: Box<FaultAmong>,
}

/// What is wrong with one of some rows of a table, if anything is.
type FaultAmong = dyn Fn(&[Column], Range<usize>) -> Option<String> + Send + Sync;

/// A row that a [`RowCheck`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadRow {
    /// Its place in the table, from 0.
    pub row: usize,
    /// What is wrong with it.
    pub problem: String,
}

impl fmt::Debug for RowCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowCheck").finish_non_exhaustive()
    }
}

impl RowCheck {
    fn new(columns: &[(String, Kind)], fault_among: Box<FaultAmong>) -> Self {
        Self { kinds: columns.iter().map(|&(_, kind)| kind).collect(), fault_among }
    }

    /// The bad rows, in order, of a table that starts with the job's columns. One that lacks those has none, since the
    /// job refuses it whole.
    pub fn bad_rows(&self, table: &[Column]) -> Vec<BadRow> {
        let fits = table.len() >= self.kinds.len() && table.iter().zip(&self.kinds).all(|(it, &kind)| it.holds(kind));
        let rows = table.iter().map(Column::rows).min().filter(|_| fits).unwrap_or(0);
        let mut bad_rows = Vec::new();
        for start in (0..rows).step_by(ROWS_AT_ONCE) {
            self.search(table, start..rows.min(start + ROWS_AT_ONCE), &mut bad_rows);
        }
        bad_rows
    }

    /// Bad rows are rare, so they are found by halving.
    fn search(&self, table: &[Column], rows: Range<usize>, found: &mut Vec<BadRow>) {
        let Some(problem) = (self.fault_among)(table, rows.clone()) else { return };
        if rows.len() == 1 {
            found.push(BadRow { row: rows.start, problem });
            return;
        }
        let middle = rows.start.midpoint(rows.end);
        self.search(table, rows.start..middle, found);
        self.search(table, middle..rows.end, found);
    }
}

impl Monitor {
    /// `None` if every row will do whose numbers are at most 10¹⁴⁰ in size. [`RowCheck`] has an example.
    pub fn row_check(&self) -> Option<RowCheck> {
        let job = self.job.clone();
        let fault_among = move |table: &[Column], rows| {
            let prepared = job.plan.prepare(&mut job.plan.registers(table), rows, &mut Prepared::default());
            prepared.err().map(|(_, fault)| fault.to_string())
        };
        self.job.plan.can_fault().then(|| RowCheck::new(self.columns(), Box::new(fault_among)))
    }
}

impl Sketch {
    /// As for a [monitor](Monitor::row_check).
    pub fn row_check(&self) -> Option<RowCheck> {
        let job = self.job.clone();
        let fault_among = move |table: &[Column], rows| job.fault_among(table, rows);
        self.job.can_fault().then(|| RowCheck::new(self.columns(), Box::new(fault_among)))
    }
}
