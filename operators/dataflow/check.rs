//! Finds the rows that would end a job, so that a caller can leave them out.

use std::fmt;
use std::ops::Range;

use super::keying::Keying;
use super::monitor::Monitor;
use super::sketch::Sketch;
use crate::job::ROWS_AT_ONCE;
use crate::query::{Column, KeyProgram, Kind, Prepared};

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
    /// `of_job` is `None` if only the keys can be at fault. There is no check if nothing can.
    fn new(columns: &[(String, Kind)], keying: &Keying, of_job: Option<Box<FaultAmong>>) -> Option<Self> {
        let keying = keying.clone();
        let keys_can_fault = keying.program().is_some_and(KeyProgram::can_fault);
        if !keys_can_fault && of_job.is_none() {
            return None;
        }
        let fault_among = move |table: &[Column], rows: Range<usize>| {
            let program = keying.program().filter(|_| keys_can_fault);
            let of_keys = program.and_then(|program| program.fault_among(table, rows.clone()));
            of_keys.or_else(|| of_job.as_ref()?(table, rows))
        };
        Some(Self { kinds: columns.iter().map(|&(_, kind)| kind).collect(), fault_among: Box::new(fault_among) })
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
        RowCheck::new(self.columns(), &self.keying, self.job.plan.can_fault().then(|| Box::new(fault_among) as _))
    }
}

impl Sketch {
    /// As for a [monitor](Monitor::row_check).
    pub fn row_check(&self) -> Option<RowCheck> {
        let job = self.job.clone();
        let fault_among = move |table: &[Column], rows| job.fault_among(table, rows);
        RowCheck::new(self.columns(), &self.keying, self.job.can_fault().then(|| Box::new(fault_among) as _))
    }
}
