//! From a record's cells to a row of a table.

use std::borrow::Cow;

use geomon::{Column, Datum, Datums, Kind, Table, Tick};

use super::fault::{Doubt, Fault, Parsed};
use super::habits::Habits;
use super::nulls::{Nulls, is_null_among_values};
use super::number::{self, Points};
use super::sample::Sample;
use super::shown::{ColumnKey, Shown};
use super::text;
use super::time::{self, TimeReader};
use crate::input::clock::nanos_of;
use crate::input::mark::Mark;
use crate::input::names::alike;
use crate::input::request::Request;

/// A row in some format. Cells are asked for by their place in the request's names.
pub(in crate::input) trait Record {
    /// The cell without its quotes or padding; empty if it has no value.
    fn cell(&self, wanted: usize) -> Cow<'_, [u8]>;

    /// In a format with types of its own: the cell's column and row, if the column is of the requested kind already.
    /// For a time, that is [`Kind::Time`].
    #[inline]
    fn typed(&self, _wanted: usize) -> Option<(&Column, usize)> {
        None
    }

    /// A short cut for the commonest kind of number.
    #[inline]
    fn short_integer(&self, _wanted: usize) -> Option<f64> {
        None
    }

    /// Whether a cell that is a short integer is written like a code, as `007` is.
    #[inline]
    fn has_leading_zero(&self, _wanted: usize) -> bool {
        true
    }

    /// Whether the format itself says that the cell is a string.
    #[inline]
    fn is_string(&self, _wanted: usize) -> bool {
        false
    }
}

#[derive(Clone)]
pub(in crate::input) struct Converter {
    pub points: Points,
    times: TimeReader,
    nulls: Nulls,
    /// For each of the request's kinds.
    keys: Vec<ColumnKey>,
    /// The column that is read as times and is also that of `--time`.
    clock_column: Option<usize>,
    /// While looking ahead: for each of the request's kinds, the cells met while its type was unknown.
    samples: Option<Vec<Sample>>,
    joined: Vec<u8>,
}

/// A cell, and what reading it may need to know.
#[derive(Clone, Copy)]
struct Cell<'a> {
    bytes: &'a [u8],
    wanted: usize,
    is_string: bool,
    /// The time of its row, if that has one.
    tick: Option<Tick>,
}

impl Converter {
    pub(in crate::input) fn new(request: &Request) -> Self {
        let options = &request.options;
        let mut times = options.times.clone();
        times.lateness = options.lateness;
        let is_clock = |name: &str| matches!(&options.timing.columns[..], [time] if alike(time, name));
        Self {
            points: Points::Certain,
            times,
            nulls: Nulls::new(&options.null_words),
            keys: request.columns().map(|(name, kind)| ColumnKey::new(name, kind)).collect(),
            clock_column: request.columns().position(|(name, kind)| kind == Kind::Time && is_clock(name)),
            samples: None,
            joined: Vec::new(),
        }
    }

    /// From now on, a cell in a column of unknown type is counted, and read as NULL.
    pub(in crate::input) fn start_sampling(&mut self, request: &Request) {
        self.samples = Some(vec![Sample::new(request.options.decimal); self.keys.len()]);
    }

    pub(in crate::input) fn stop_sampling(&mut self) {
        self.samples = None;
    }

    /// Enters the types that the samples show. Returns false if there is no room for one.
    pub(in crate::input) fn conclude(&self, is_full: bool, habits: &mut Habits) -> bool {
        let mut samples = self.keys.iter().zip(self.samples.iter().flatten());
        samples.all(|(&key, sample)| sample.verdict(is_full).is_none_or(|shown| habits.columns.set(key, shown)))
    }

    /// Appends the record's cells to the table, and gives its time if rows have times. A fault leaves the table uneven.
    #[inline(always)]
    pub(in crate::input) fn push(
        &mut self,
        request: &Request,
        record: &impl Record,
        mark: &mut Mark,
        table: &mut Table,
    ) -> Parsed<Option<Tick>> {
        let mut outcome =
            if request.options.timing.is_timed() { self.time(request, record, mark).map(Some) } else { Ok(None) };
        // Every cell is read even after a fault, since one may show what another left in doubt.
        for (wanted, column) in table.iter_mut().enumerate() {
            if let Some((cells, row)) = record.typed(wanted) {
                column.push_from(cells, row);
                continue;
            }
            if let Column::Number(numbers) = column
                && let Some(integer) = record.short_integer(wanted)
            {
                numbers.push(integer);
                continue;
            }
            if let Column::Datums(datums) = column
                && let Some(integer) = self.short_datum(request.kinds[wanted], record, wanted, &mark.habits)
            {
                datums.push(Datum::Number(integer));
                continue;
            }
            let bytes = record.cell(wanted);
            let read = if let Column::Datums(datums) = column {
                let tick = outcome.as_ref().ok().copied().flatten();
                let cell = Cell { bytes: &bytes, wanted, is_string: record.is_string(wanted), tick };
                let is_clock = self.clock_column == Some(wanted) && bytes == record.cell(request.kinds.len());
                self.datum(request, cell, is_clock, &mut mark.habits, datums)
            } else {
                self.cell(request, &bytes, request.kinds[wanted], &mut mark.habits, column)
            };
            if let Err(mut fault) = read {
                fault.column = Some(request.names[wanted].clone());
                outcome = outcome.and(Err(fault));
            }
        }
        self.nulls.blank_last_numbers(table);
        outcome
    }

    /// The short cut for a column of datums, where an integer is sure to be a number.
    #[inline(always)]
    fn short_datum(&self, kind: Kind, record: &impl Record, wanted: usize, habits: &Habits) -> Option<f64> {
        let integer = record.short_integer(wanted).filter(|&integer| !self.nulls.has_number(integer))?;
        let is_among_numbers = || matches!(habits.columns.get(self.keys[wanted]), Some(Shown::Numbers(_)));
        let is_number =
            kind == Kind::Exact || (kind == Kind::Any && is_among_numbers() && !record.has_leading_zero(wanted));
        is_number.then_some(integer)
    }

    /// Forgets the row after `mark`, which is not accepted.
    pub(in crate::input) fn retract(&mut self, mark: &mut Mark) {
        self.times.retract(mark);
    }

    fn cell(&self, request: &Request, cell: &[u8], kind: Kind, habits: &mut Habits, column: &mut Column) -> Parsed<()> {
        let cell = if self.nulls.has_cell(cell) { &[] } else { cell };
        match column {
            Column::Number(numbers) if cell.is_empty() => numbers.push(f64::NAN),
            Column::Number(flags) if kind == Kind::Flag => flags.push(number::flag(cell, self.points, habits)?),
            Column::Number(numbers) => numbers.push(number::number(cell, self.points, habits)?),
            Column::Text(texts) => texts.push(&text::composed(text::decode(cell, request, habits)?)),
            Column::List(lists) => text::push_list(&text::decode(cell, request, habits)?, lists)?,
            _ => return Err(Fault::about(cell, "is needed as a kind of value that files do not hold")),
        }
        Ok(())
    }

    /// `is_clock` says that the cell is the one that gave the row its time.
    fn datum(
        &mut self,
        request: &Request,
        cell: Cell,
        is_clock: bool,
        habits: &mut Habits,
        datums: &mut Datums,
    ) -> Parsed<()> {
        let value = match request.kinds[cell.wanted] {
            _ if self.nulls.has_cell(cell.bytes) => Some(Datum::Null),
            Kind::Any => self.evident(cell, habits)?,
            Kind::Time if is_clock => Some(cell.tick.map_or(Datum::Null, |tick| Datum::Time(nanos_of(tick)))),
            Kind::Time => Some(self.other_time(&request.names[cell.wanted], cell, habits)?),
            _ => match number::evident_integer(cell.bytes) {
                Some(integer) => Some(Datum::Number(integer)),
                None => Some(number::exact(cell.bytes, self.points, &mut habits.decimal)?),
            },
        };
        match value {
            Some(Datum::Number(number)) if self.nulls.has_number(number) => datums.push(Datum::Null),
            Some(value) => datums.push(value),
            None => datums.push(Datum::Text(&text::composed(text::decode(cell.bytes, request, habits)?))),
        }
        Ok(())
    }

    /// The cell as what its column has shown itself to hold; `None` for a word.
    #[inline]
    fn evident(&mut self, cell: Cell, habits: &mut Habits) -> Parsed<Option<Datum<'static>>> {
        let key = self.keys[cell.wanted];
        let known = habits.columns.get(key);
        let mut shown = match known {
            Some(Shown::Words) => return Ok(None),
            Some(shown) => shown,
            None => return self.untyped(cell).map(Some),
        };
        let value = match &mut shown {
            // The string "1.10" is not "1.1". It is still read as a number where it meets one.
            Shown::Numbers(_) if cell.is_string && number::is_plain(cell.bytes) => None,
            Shown::Numbers(decimal) => match number::evident_integer(cell.bytes) {
                Some(integer) => return Ok(Some(Datum::Number(integer))),
                None => number::evident(cell.bytes, self.points, decimal).ok().flatten(),
            },
            Shown::Times(order) => self.times.evident(cell.bytes, order, cell.tick.map(nanos_of)).map(Datum::Time),
            Shown::Words => None,
        };
        if known != Some(shown) {
            habits.columns.set(key, shown);
        }
        Ok(value.or_else(|| is_null_among_values(cell.bytes).then_some(Datum::Null)))
    }

    #[cold]
    fn untyped(&mut self, cell: Cell) -> Parsed<Datum<'static>> {
        let Some(samples) = &mut self.samples else {
            return Err(Fault::about(cell.bytes, "is in a column whose type is not known yet").ask(Doubt::Type));
        };
        samples[cell.wanted].add(cell.bytes, self.points, &self.times.spelling);
        Ok(Datum::Null)
    }

    fn other_time(&mut self, name: &str, cell: Cell, habits: &mut Habits) -> Parsed<Datum<'static>> {
        if is_null_among_values(cell.bytes) {
            return Ok(Datum::Null);
        }
        let key = self.keys[cell.wanted];
        let known = habits.columns.get(key);
        let near = cell.tick.map(nanos_of);
        let mut shown = known;
        let mut read = self.times.other(cell.bytes, name, self.points, &mut shown, near);
        let is_in_doubt = |read: &Parsed<i128>| read.as_ref().is_err_and(|fault| fault.doubt.is_some());
        if is_in_doubt(&read) && habits.date_order.is_some() {
            // Until it shows an order of its own, a column has that of the rows' times.
            shown = Some(Shown::Times(habits.date_order));
            read = self.times.other(cell.bytes, name, self.points, &mut shown, near);
        }
        if is_in_doubt(&read) {
            return read.map(Datum::Time).map_err(|fault| fault.ask(Doubt::DateOrderOf(key)));
        }
        if let Some(shown) = shown.filter(|_| shown != known) {
            habits.columns.set(key, shown);
        }
        read.map(Datum::Time)
    }

    #[inline]
    pub(in crate::input) fn time(&mut self, request: &Request, record: &impl Record, mark: &mut Mark) -> Parsed<Tick> {
        let first = request.kinds.len();
        let tick = if let Some((Column::Datums(times), row)) = record.typed(first) {
            time::of_datum(times.get(row), mark)
        } else if request.options.timing.columns.len() == 1 {
            self.times.read(&record.cell(first), self.points, mark)
        } else {
            self.join(record, first..request.names.len()).and_then(|()| self.times.date_time(&self.joined, mark))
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
