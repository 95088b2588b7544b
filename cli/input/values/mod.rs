//! From the text of cells to numbers, times, strings and lists.

pub(super) mod calendar;
pub(super) mod number;
pub(super) mod text;
pub(super) mod time;

use std::borrow::Cow;

use geomon::{Column, Kind, Table, Tick};

use self::number::Points;
use self::time::TimeReader;
use super::names::quoted;
use super::plan::Plan;
use super::position::Habits;

/// A row in some format. Cells are asked for by their place in the plan's names.
pub(super) trait Record {
    /// The cell without its quotes or padding; empty if it has no value.
    fn cell(&self, wanted: usize) -> Cow<'_, [u8]>;

    /// A short cut for the commonest kind of number.
    #[inline]
    fn short_integer(&self, _wanted: usize) -> Option<f64> {
        None
    }
}

/// What is wrong with a row.
#[derive(Debug)]
pub(super) struct Fault {
    pub column: Option<String>,
    pub reason: String,
    pub advice: Option<&'static str>,
    pub question: Option<Question>,
}

/// An ambiguity that other rows of the input may settle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Question {
    Decimal,
    DateOrder,
}

impl Question {
    /// Copies the answer, if `from` has one.
    pub(super) fn settle(self, from: &Habits, to: &mut Habits) -> bool {
        match self {
            Self::Decimal => from.decimal.map(|mark| to.decimal = Some(mark)).is_some(),
            Self::DateOrder => from.date_order.map(|order| to.date_order = Some(order)).is_some(),
        }
    }
}

pub(super) type Parsed<T> = Result<T, Box<Fault>>;

impl Fault {
    #[cold]
    pub(super) fn new(reason: String) -> Box<Self> {
        Box::new(Self { column: None, reason, advice: None, question: None })
    }

    #[cold]
    fn about(cell: &[u8], problem: &str) -> Box<Self> {
        Self::new(format!("{} {problem}", quoted(cell)))
    }

    pub(super) fn advise(mut self: Box<Self>, advice: &'static str) -> Box<Self> {
        self.advice = Some(advice);
        self
    }

    fn ask(mut self: Box<Self>, question: Question) -> Box<Self> {
        self.question = Some(question);
        self
    }
}

#[derive(Clone)]
pub(super) struct Converter {
    pub points: Points,
    /// What separates the items of a list, if the format says.
    pub list_separator: Option<char>,
    times: TimeReader,
    joined: Vec<u8>,
}

impl Converter {
    pub(super) fn new(plan: &Plan) -> Self {
        Self { points: Points::Certain, list_separator: None, times: plan.times.clone(), joined: Vec::new() }
    }

    /// Appends the record's cells to the table, and gives its time if rows have times. A fault leaves the table uneven.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        plan: &Plan,
        record: &impl Record,
        habits: &mut Habits,
        table: &mut Table,
    ) -> Parsed<Option<Tick>> {
        let mut outcome = if plan.args.is_timed() { self.time(plan, record, habits).map(Some) } else { Ok(None) };
        // Every cell is read even after a fault, since one may show what another left in doubt.
        for (wanted, column) in table.iter_mut().enumerate() {
            if let Column::Number(numbers) = column
                && let Some(integer) = record.short_integer(wanted)
            {
                numbers.push(integer);
            } else if let Err(mut fault) = self.cell(plan, &record.cell(wanted), plan.kinds[wanted], habits, column) {
                fault.column = Some(plan.names[wanted].clone());
                outcome = outcome.and(Err(fault));
            }
        }
        outcome
    }

    fn cell(&self, plan: &Plan, cell: &[u8], kind: Kind, habits: &mut Habits, column: &mut Column) -> Parsed<()> {
        match column {
            Column::Number(flags) if kind == Kind::Flag => flags.push(number::flag(cell, self.points, habits)?),
            Column::Number(numbers) => numbers.push(number::number(cell, self.points, habits)?),
            Column::Text(texts) => texts.push(&text::composed(text::decode(cell, plan, habits)?)),
            Column::List(lists) => text::push_list(&text::decode(cell, plan, habits)?, self.list_separator, lists)?,
            _ => return Err(Fault::about(cell, "is needed as a kind of value that files do not hold")),
        }
        Ok(())
    }

    fn time(&mut self, plan: &Plan, record: &impl Record, habits: &mut Habits) -> Parsed<Tick> {
        let first = plan.kinds.len();
        let tick = if plan.args.time.len() == 1 {
            self.times.read(&record.cell(first), self.points, habits)
        } else {
            self.join(record, first..plan.names.len()).and_then(|()| self.times.date_time(&self.joined, habits))
        };
        tick.map_err(|mut fault| {
            fault.column = Some(plan.args.time.join(","));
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
