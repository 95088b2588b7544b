//! One call of a synopsis, compiled: how a row becomes its arguments.

use super::error::{QueryError, with_stack};
use super::expr::Expr;
use super::feed::Slot;
use super::program::{Program, Register, Registers};
use super::rows::{RowCompiler, Type};
use super::table::{Kind, Table};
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

#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) columns: Vec<(String, Kind)>,
    program: Program,
    slots: Vec<Slot>,
    keep: Option<Register>,
}

impl Call {
    pub(crate) fn new(syntax: CallSyntax) -> Result<Self, QueryError> {
        let exprs = syntax.args.iter().chain(syntax.own_filter).chain(syntax.job_filter);
        with_stack(exprs.map(|expr| expr.0.depth).max().unwrap_or(0), || {
            // As for a rule, a first pass finds which columns are numbers.
            let numbers =
                Self::compile(syntax, Vec::new())?.columns.into_iter().filter(|column| column.1 == Kind::Number);
            Self::compile(syntax, numbers.map(|column| column.0).collect())
        })
    }

    fn compile(syntax: CallSyntax, numeric: Vec<String>) -> Result<Self, QueryError> {
        let mut rows = RowCompiler::default();
        rows.numeric = numeric;
        let mut slots = rows.slots(syntax.name, syntax.args, syntax.own_filter)?;
        for (slot, arg) in slots.iter_mut().zip(syntax.args).filter(|_| syntax.separate) {
            let read_as = if slot.is_text { Type::Text } else { Type::Number };
            slot.gate = rows.gate(&[(arg, read_as)], syntax.own_filter)?;
        }
        let keep = syntax.job_filter.map(|filter| rows.gate(&[], Some(filter))).transpose()?;
        Ok(Self { columns: rows.columns, program: rows.program, slots, keep })
    }

    /// Evaluates the call on some rows of a table of its columns.
    pub(crate) fn evaluate<'a>(&'a self, table: &'a Table, rows: std::ops::Range<usize>) -> Evaluated<'a> {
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
        self.slot(argument).filter(|slot| !slot.is_text).map(|slot| self.registers.numbers(slot.register)[self.row])
    }

    #[inline]
    pub(crate) fn text(self, argument: usize) -> Option<&'a str> {
        self.slot(argument).filter(|slot| slot.is_text).map(|slot| self.registers.text(slot.register, self.row))
    }

    /// For an argument that is hashed, just as a rule hashes it.
    #[inline]
    pub(crate) fn item(self, argument: usize) -> Option<Item> {
        self.slot(argument)?.item(self.registers, self.row).ok().map(Item::from_hash)
    }
}
