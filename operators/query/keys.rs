//! A job's key expressions, compiled: how a row becomes its keys.

use std::ops::Range;

use foldhash::HashMap;

use super::datum::Datum;
use super::error::{QueryError, with_stack};
use super::expr::{Expr, Op};
use super::kernel::Type;
use super::rows::compiler::RowCompiler;
use super::rows::faults::Uses;
use super::rows::registers::Registers;
use super::rows::step::{Program, Register};
use super::table::{Column, Kind, Lists};
use super::typing::Typing;
use crate::synopses::Item;

/// What stands between the parts of a key.
const SEPARATOR: &str = ", ";

/// What is to be compiled.
#[derive(Clone, Copy)]
pub(crate) struct KeySyntax<'a> {
    pub(crate) parts: &'a [Expr],
    pub(crate) job_filter: Option<&'a Expr>,
    /// The columns that the rest of the job reads.
    pub(crate) job_columns: &'a [(String, Kind)],
    /// Whether a row with a NULL part has no key. Otherwise that part is the empty text.
    pub(crate) drops_nulls: bool,
}

/// A key is the texts of `before`, then one item of `list` if there is a list, and then the texts of `after`.
#[derive(Debug)]
pub(crate) struct KeyProgram {
    /// The job's, and then those that only the keys read.
    pub(crate) columns: Vec<(String, Kind)>,
    /// How many of those are the job's.
    pub(crate) job_columns: usize,
    program: Program,
    parts: Parts,
    /// The gate of the job's filter, where it could excuse a fault.
    keep: Option<Register>,
    drops_nulls: bool,
}

/// `after` is empty unless there is a list.
#[derive(Debug, Default)]
struct Parts {
    before: Vec<Register>,
    list: Option<Register>,
    after: Vec<Register>,
}

impl Parts {
    fn compile(exprs: &[Expr], rows: &mut RowCompiler) -> Result<Self, QueryError> {
        let mut parts = Self::default();
        for expr in exprs {
            let register = match (&expr.0.op, parts.list) {
                (Op::Unnest, Some(_)) => return Err(expr.invalid("a key can have only one unnest")),
                (Op::Unnest, None) => *parts.list.insert(rows.compile(&expr.0.args[0], Type::List)?),
                (_, None) => *parts.before.push_mut(compile_text(expr, rows)?),
                (_, Some(_)) => *parts.after.push_mut(compile_text(expr, rows)?),
            };
            if !rows.program.reads_a_column(register) {
                return Err(expr.invalid("this reads no column, so it cannot tell one key from another"));
            }
        }
        Ok(parts)
    }

    fn registers(&self) -> impl Iterator<Item = Register> + Clone {
        self.before.iter().chain(&self.list).chain(&self.after).copied()
    }
}

fn compile_text(expr: &Expr, rows: &mut RowCompiler) -> Result<Register, QueryError> {
    if rows.types.infer(expr) == Some(Type::List) {
        return Err(expr.invalid("this is a list; unnest(...) around it makes a key of each item"));
    }
    rows.spelled(expr)
}

impl KeyProgram {
    pub(crate) fn new(syntax: KeySyntax, typing: &Typing) -> Result<Self, QueryError> {
        let KeySyntax { parts, job_filter, job_columns, drops_nulls } = syntax;
        let depth = parts.iter().chain(job_filter).map(Expr::depth).max().unwrap_or(0);
        let compile = |rows: &mut RowCompiler| {
            rows.columns = job_columns.to_vec();
            let parts = Parts::compile(parts, rows)?;
            let filter = job_filter.filter(|_| rows.program.can_fault());
            Ok((parts, rows.job_gate(filter)?))
        };
        let (rows, (parts, keep)) = with_stack(depth, || RowCompiler::run(typing, compile))?;
        let RowCompiler { columns, program, .. } = rows;
        Ok(Self { columns, job_columns: job_columns.len(), program, parts, keep, drops_nulls })
    }

    /// Whether [`Self::fault_among`] can find any.
    pub(crate) fn can_fault(&self) -> bool {
        self.program.can_fault()
    }

    /// What is wrong with one of some rows whose keys cannot be computed, if there is any.
    pub(crate) fn fault_among(&self, table: &[Column], rows: Range<usize>) -> Option<String> {
        let mut registers = Registers::new(&self.program, table);
        registers.run(rows);
        self.first_fault(&registers).map(|(_, problem)| problem)
    }

    fn first_fault(&self, registers: &Registers) -> Option<(usize, String)> {
        let (row, problem) =
            registers.first_fault(Uses { keep: self.keep, terms: self.parts.registers(), slots: &[] })?;
        Some((row, problem.to_owned()))
    }

    /// Each row's distinct keys, in the order of their items. The chunks are the table's rows, in order, and a fault
    /// comes with its row.
    pub(crate) fn keys(
        &self,
        table: &[Column],
        chunks: impl Iterator<Item = Range<usize>>,
    ) -> Result<Lists, (usize, String)> {
        let mut registers = Registers::new(&self.program, table);
        let mut writer = KeyWriter::default();
        for rows in chunks {
            registers.run(rows.clone());
            if let Some((row, problem)) = self.first_fault(&registers) {
                return Err((rows.start + row, problem));
            }
            writer.latest_rows.clear();
            for row in 0..rows.len() {
                writer.add_keys(self, &registers, row);
                writer.keys.end_row();
            }
        }
        Ok(writer.keys)
    }
}

/// The keys so far, and room that is used again for each.
#[derive(Default)]
struct KeyWriter {
    keys: Lists,
    key: String,
    suffix: String,
    /// By an item's hash, the latest row of this chunk that had it.
    latest_rows: HashMap<u64, usize>,
}

impl KeyWriter {
    fn add_keys(&mut self, program: &KeyProgram, registers: &Registers, row: usize) {
        let Parts { before, list, after } = &program.parts;
        let text =
            |&register: &Register| if let Datum::Text(text) = registers.datum(register, row) { text } else { "" };
        if program.drops_nulls && before.iter().chain(after).map(text).any(str::is_empty) {
            return;
        }
        self.key.clear();
        self.key.extend(before.iter().flat_map(|part| [text(part), SEPARATOR]));
        let Some(list) = *list else {
            return self.keys.push_item(&self.key[..self.key.len() - SEPARATOR.len()]);
        };

        self.suffix.clear();
        self.suffix.extend(after.iter().flat_map(|part| [SEPARATOR, text(part)]));
        let prefix_length = self.key.len();
        let is_whole_key = before.is_empty() && after.is_empty();
        let Some(items) = registers.items(list, row) else { return };
        // A chain is much quicker to fold than to step through.
        items.filter(|item| !item.is_empty()).for_each(|item| {
            let is_repeat = self.latest_rows.insert(Item::from(item).to_hash(), row) == Some(row);
            if !is_repeat && is_whole_key {
                self.keys.push_item(item);
            } else if !is_repeat {
                self.key.truncate(prefix_length);
                self.key.extend([item, &self.suffix]);
                self.keys.push_item(&self.key);
            }
        });
    }
}
