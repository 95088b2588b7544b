//! From a record's cells to a row of a table.

use std::borrow::Cow;

use geomon::{Column, Kind, Table, Tick};

use super::fault::{Fault, Parsed};
use super::habits::Habits;
use super::number::{self, Points};
use super::text;
use super::time::TimeReader;
use crate::input::request::Request;

/// A row in some format. Cells are asked for by their place in the request's names.
pub(in crate::input) trait Record {
    /// The cell without its quotes or padding; empty if it has no value.
    fn cell(&self, wanted: usize) -> Cow<'_, [u8]>;

    /// A short cut for the commonest kind of number.
    #[inline]
    fn short_integer(&self, _wanted: usize) -> Option<f64> {
        None
    }
}

#[derive(Clone)]
pub(in crate::input) struct Converter {
    pub points: Points,
    /// What separates the items of a list, if the format says.
    pub list_separator: Option<char>,
    times: TimeReader,
    joined: Vec<u8>,
}

impl Converter {
    pub(in crate::input) fn new(request: &Request) -> Self {
        Self { points: Points::Certain, list_separator: None, times: request.options.times.clone(), joined: Vec::new() }
    }

    /// Appends the record's cells to the table, and gives its time if rows have times. A fault leaves the table uneven.
    #[inline(always)]
    pub(in crate::input) fn push(
        &mut self,
        request: &Request,
        record: &impl Record,
        habits: &mut Habits,
        table: &mut Table,
    ) -> Parsed<Option<Tick>> {
        let mut outcome =
            if request.options.timing.is_timed() { self.time(request, record, habits).map(Some) } else { Ok(None) };
        // Every cell is read even after a fault, since one may show what another left in doubt.
        for (wanted, column) in table.iter_mut().enumerate() {
            if let Column::Number(numbers) = column
                && let Some(integer) = record.short_integer(wanted)
            {
                numbers.push(integer);
            } else if let Err(mut fault) =
                self.cell(request, &record.cell(wanted), request.kinds[wanted], habits, column)
            {
                fault.column = Some(request.names[wanted].clone());
                outcome = outcome.and(Err(fault));
            }
        }
        outcome
    }

    fn cell(&self, request: &Request, cell: &[u8], kind: Kind, habits: &mut Habits, column: &mut Column) -> Parsed<()> {
        match column {
            Column::Number(flags) if kind == Kind::Flag => flags.push(number::flag(cell, self.points, habits)?),
            Column::Number(numbers) => numbers.push(number::number(cell, self.points, habits)?),
            Column::Text(texts) => texts.push(&text::composed(text::decode(cell, request, habits)?)),
            Column::List(lists) => text::push_list(&text::decode(cell, request, habits)?, self.list_separator, lists)?,
            _ => return Err(Fault::about(cell, "is needed as a kind of value that files do not hold")),
        }
        Ok(())
    }

    fn time(&mut self, request: &Request, record: &impl Record, habits: &mut Habits) -> Parsed<Tick> {
        let first = request.kinds.len();
        let tick = if request.options.timing.columns.len() == 1 {
            self.times.read(&record.cell(first), self.points, habits)
        } else {
            self.join(record, first..request.names.len()).and_then(|()| self.times.date_time(&self.joined, habits))
        };
        tick.map_err(|mut fault| {
            fault.column = Some(request.options.timing.columns.join(","));
            fault
        })
    }

    fn join(&mut self, record: &impl Record, parts: std::ops::Range<usize>) -> Parsed<()> {
        self.joined.clear();
        for wanted in parts {
            let part = record.cell(wanted);
            if part.is_empty() {
                return Err(Fault::new("a part of the time is missing".into()));
            }
            self.joined.extend_from_slice(&part);
            self.joined.push(b' ');
        }
        self.joined.pop();
        Ok(())
    }
}
