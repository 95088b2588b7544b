//! One call of a synopsis, compiled: how a row becomes its arguments.

use super::datum::Datum;
use super::error::{Place, QueryError, with_stack};
use super::expr::Expr;
use super::functions::table::aggregate_forms;
use super::rows::compiler::{Inputs, RowCompiler};
use super::rows::faults::Uses;
use super::rows::registers::Registers;
use super::rows::slot::Slot;
use super::rows::step::{Program, Register};
use super::table::{Column, Kind};
use super::typing::Typing;
use crate::synopses::Item;

/// What is to be compiled.
#[derive(Clone, Copy)]
pub(crate) struct CallSyntax<'a> {
    pub(crate) name: &'a str,
    pub(crate) args: &'a [Expr],
    /// The call's own `FILTER`. A row that fails it keeps its place in a window of rows.
    pub(crate) own_filter: Option<&'a Expr>,
    pub(crate) job_filter: Option<&'a Expr>,
    /// Whether an argument counts even where another is NULL.
    pub(crate) separate: bool,
}

impl CallSyntax<'_> {
    fn slots(&self, rows: &mut RowCompiler) -> Result<Vec<Slot>, QueryError> {
        let found = aggregate_forms(self.name).find_map(|aggregate| Some((aggregate, aggregate.coding()?)));
        let Some((aggregate, coding)) = found else {
            return Err(QueryError::Invalid {
                problem: format!("{} is not a synopsis", self.name),
                place: Place::default(),
            });
        };
        let inputs = aggregate.inputs(rows, self.args, self.own_filter);
        let mut slots = rows.slots(&inputs, coding)?;
        if self.separate {
            for (slot, &arg) in slots.iter_mut().zip(&inputs.args) {
                slot.gate = rows.gate(&Inputs { args: vec![arg], filter: self.own_filter })?;
            }
        }
        Ok(slots)
    }
}

#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) columns: Vec<(String, Kind)>,
    program: Program,
    slots: Vec<Slot>,
    keep: Option<Register>,
}

impl Call {
    pub(crate) fn new(syntax: CallSyntax, typing: &Typing) -> Result<Self, QueryError> {
        let exprs = syntax.args.iter().chain(syntax.own_filter).chain(syntax.job_filter);
        let depth = exprs.map(Expr::depth).max().unwrap_or(0);
        let compile = |rows: &mut RowCompiler| Ok((syntax.slots(rows)?, rows.job_gate(syntax.job_filter)?));
        let (rows, (slots, keep)) = with_stack(depth, || RowCompiler::run(typing, compile))?;
        Ok(Self { columns: rows.columns, program: rows.program, slots, keep })
    }

    /// One with no arguments, which keeps every row.
    pub(crate) fn of_nothing(typing: &Typing) -> Result<Self, QueryError> {
        let (rows, ()) = RowCompiler::run(typing, |_| Ok(()))?;
        Ok(Self { columns: rows.columns, program: rows.program, slots: Vec::new(), keep: None })
    }

    /// Whether [`Evaluated::first_fault`] can find any.
    pub(crate) fn can_fault(&self) -> bool {
        self.program.can_fault()
    }

    /// Evaluates the call on some rows of a table of its columns.
    pub(crate) fn evaluate<'a>(&'a self, table: &'a [Column], rows: std::ops::Range<usize>) -> Evaluated<'a> {
        let mut registers = Registers::new(&self.program, table);
        registers.run(rows);
        Evaluated { call: self, registers }
    }
}

pub(crate) struct Evaluated<'a> {
    call: &'a Call,
    registers: Registers<'a>,
}

impl Evaluated<'_> {
    /// The first row for whose cells a function or a comparison has no meaning, and why.
    pub(crate) fn first_fault(&self) -> Option<(usize, &str)> {
        self.registers.first_fault(Uses { keep: self.call.keep, terms: std::iter::empty(), slots: &self.call.slots })
    }

    /// A row, counted from the first evaluated, unless the job's filter drops it.
    #[inline]
    pub(crate) fn row(&self, row: usize) -> Option<Arguments<'_>> {
        let Self { call, registers } = self;
        let is_kept = call.keep.is_none_or(|keep| registers.numbers(keep)[row] != 0.0);
        is_kept.then_some(Arguments { slots: &call.slots, registers, row })
    }
}

/// One row's arguments. Each is `None` where the call skips the row, or has no such argument of that type.
#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    slots: &'a [Slot],
    registers: &'a Registers<'a>,
    row: usize,
}

impl<'a> Arguments<'a> {
    #[inline]
    fn slot(self, argument: usize) -> Option<&'a Slot> {
        self.slots.get(argument).filter(|slot| self.registers.numbers(slot.gate)[self.row] == 1.0)
    }

    #[inline]
    pub(crate) fn number(self, argument: usize) -> Option<f64> {
        self.slot(argument).filter(|slot| !slot.is_datum).map(|slot| self.registers.numbers(slot.register)[self.row])
    }

    #[inline]
    pub(crate) fn text(self, argument: usize) -> Option<&'a str> {
        let datum = self.registers.datum(self.slot(argument)?.register, self.row);
        if let Datum::Text(text) = datum { Some(text) } else { None }
    }

    /// For an argument that is hashed, just as a rule hashes it.
    #[inline]
    pub(crate) fn item(self, argument: usize) -> Option<Item> {
        self.slot(argument)?.item(self.registers, self.row).ok().map(Item::from_hash)
    }
}
