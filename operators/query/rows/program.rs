//! A list of steps that compute from a table's columns, run a column at a time.

use std::ops::Range;

use super::text::{has_word, like};
use crate::geometry::{Node, Relation, and, finite_or_null};
use crate::query::kernel::{Kernel, RowFunction};
use crate::query::table::{Column, Table, Texts};

/// The place of a step in a [`Program`], and of its result.
pub(crate) type Register = usize;

/// A number is NULL when it is NaN, and a text when it is empty and not a literal.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    /// A column of the table.
    Input(usize),
    /// A literal.
    Text(String),
    NullText,
    /// Arithmetic or logic on other registers.
    Number(Node),
    /// The second register where the first is 1, and 0 elsewhere.
    Mask(Register, Register),
    /// Whether neither register is NULL.
    BothKnown(Register, Register),
    /// To base 2 or 10.
    Log(f64, Register),
    Apply(RowFunction, Register),
    ChooseText {
        condition: Register,
        then: Register,
        otherwise: Register,
    },
    TextIsNull(Register),
    CompareTexts(Relation, Register, Register),
    Like(Register, Register),
    HasWord(Register, Register),
    /// `list` is a column.
    ListContains {
        list: usize,
        item: Register,
    },
}

/// Each step reads only earlier ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Program {
    pub(crate) steps: Vec<Step>,
}

/// A program's results for some rows of a table.
pub(crate) struct Registers<'a> {
    program: &'a Program,
    table: &'a Table,
    rows: Range<usize>,
    /// These have an entry for each step, which is empty unless the step computes results of that type.
    numbers: Vec<Vec<f64>>,
    texts: Vec<Texts>,
}

impl<'a> Registers<'a> {
    /// The table must hold the columns that the program was compiled for.
    pub(crate) fn new(program: &'a Program, table: &'a Table) -> Self {
        let steps = program.steps.len();
        Self { program, table, rows: 0..0, numbers: vec![Vec::new(); steps], texts: vec![Texts::default(); steps] }
    }

    #[inline]
    pub(crate) fn numbers(&self, register: Register) -> &[f64] {
        match self.program.steps[register] {
            Step::Input(column) if let Column::Number(numbers) = &self.table[column] => &numbers[self.rows.clone()],
            _ => &self.numbers[register],
        }
    }

    /// `row` counts from the first of the rows last run.
    #[inline]
    pub(crate) fn text(&self, register: Register, row: usize) -> &str {
        match &self.program.steps[register] {
            Step::Input(column) if let Column::Text(texts) = &self.table[*column] => texts.get(self.rows.start + row),
            Step::Text(constant) => constant,
            _ => self.texts[register].get(row),
        }
    }

    pub(crate) fn run(&mut self, rows: Range<usize>) {
        self.rows = rows;
        for (register, step) in self.program.steps.iter().enumerate() {
            // Taken out so that the step can read the other registers, and put back to keep its allocation.
            let mut numbers = std::mem::take(&mut self.numbers[register]);
            numbers.clear();
            self.compute(register, step, &mut numbers);
            self.numbers[register] = numbers;
        }
    }

    /// Appends a step's numbers to `results`, or stores its texts.
    fn compute(&mut self, register: Register, step: &Step, results: &mut Vec<f64>) {
        let rows = 0..self.rows.len();
        match *step {
            Step::Input(_) | Step::Text(_) | Step::NullText => {}
            Step::Number(node) => self.arithmetic(node, results),
            Step::Mask(gate, value) => self.pairs(gate, value, results, |gate, x| if gate == 1.0 { x } else { 0.0 }),
            Step::BothKnown(a, b) => self.pairs(a, b, results, |a, b| f64::from(!a.is_nan() & !b.is_nan())),
            Step::Log(2.0, a) => self.each(a, results, |a| finite_or_null(a.log2())),
            Step::Log(_, a) => self.each(a, results, |a| finite_or_null(a.log10())),
            Step::Apply(function, a) => match function.kernel {
                Kernel::Number(kernel) => self.each(a, results, |a| finite_or_null(kernel(a))),
                Kernel::Text(kernel) => self.texts[register] = rows.map(|row| kernel(self.text(a, row))).collect(),
            },
            Step::ChooseText { condition, then, otherwise } => {
                let chosen = |row: usize| if self.numbers(condition)[row] == 1.0 { then } else { otherwise };
                self.texts[register] = rows.map(|row| self.text(chosen(row), row)).collect();
            }
            Step::TextIsNull(a) => results.extend(rows.map(|row| f64::from(self.text(a, row).is_empty()))),
            Step::CompareTexts(Relation::Equal, a, b) => self.tests(a, b, results, |a, b| a == b),
            Step::CompareTexts(Relation::Above, a, b) => self.tests(a, b, results, |a, b| a > b),
            Step::CompareTexts(Relation::AtLeast, a, b) => self.tests(a, b, results, |a, b| a >= b),
            Step::Like(text, pattern) => self.tests(text, pattern, results, like),
            Step::HasWord(text, word) => self.tests(text, word, results, has_word),
            Step::ListContains { list, item } => self.list_contains(list, item, results),
        }
    }

    /// The last arm would do for all. The others give the common nodes loops that run on whole vectors.
    fn arithmetic(&self, node: Node, results: &mut Vec<f64>) {
        match node {
            Node::Constant(value) => results.resize(self.rows.len(), value),
            Node::Add(a, b) => self.pairs(a, b, results, |a, b| finite_or_null(a + b)),
            Node::Sub(a, b) => self.pairs(a, b, results, |a, b| finite_or_null(a - b)),
            Node::Mul(a, b) => self.pairs(a, b, results, |a, b| finite_or_null(a * b)),
            Node::And(a, b) => self.pairs(a, b, results, and),
            Node::Not(a) => self.each(a, results, |a| 1.0 - a),
            Node::IsNull(a) => self.each(a, results, |a| f64::from(a.is_nan())),
            Node::Compare { relation, a, b, .. } => self.pairs(a, b, results, |a, b| relation.apply(a, b)),
            Node::Select { condition, then, otherwise } => {
                let choices = self.numbers(then).iter().zip(self.numbers(otherwise));
                let cases = self.numbers(condition).iter().zip(choices);
                results.extend(cases.map(|(&holds, (&a, &b))| if holds == 1.0 { a } else { b }));
            }
            _ => results.extend((0..self.rows.len()).map(|row| node.apply(|operand| self.numbers(operand)[row]))),
        }
    }

    fn list_contains(&self, list: usize, item: Register, results: &mut Vec<f64>) {
        let Column::List(lists) = &self.table[list] else {
            return results.resize(self.rows.len(), f64::NAN);
        };
        results.extend((0..self.rows.len()).map(|row| match self.text(item, row) {
            "" => f64::NAN,
            wanted => f64::from(lists.get(self.rows.start + row).any(|found| found == wanted)),
        }));
    }

    #[inline(always)]
    fn each(&self, a: Register, results: &mut Vec<f64>, function: impl Fn(f64) -> f64) {
        results.extend(self.numbers(a).iter().map(|&a| function(a)));
    }

    #[inline(always)]
    fn pairs(&self, a: Register, b: Register, results: &mut Vec<f64>, combine: impl Fn(f64, f64) -> f64) {
        results.extend(self.numbers(a).iter().zip(self.numbers(b)).map(|(&a, &b)| combine(a, b)));
    }

    /// An empty cell is NULL, but the literal `''` is not, so that `x <> ''` keeps the rows that have a value.
    #[inline(always)]
    fn tests(&self, a: Register, b: Register, results: &mut Vec<f64>, test: impl Fn(&str, &str) -> bool) {
        let is_literal = |register: Register| matches!(self.program.steps[register], Step::Text(_));
        let a_is_literal = is_literal(a);
        let b_is_literal = is_literal(b);
        results.extend((0..self.rows.len()).map(|row| {
            let a = self.text(a, row);
            let b = self.text(b, row);
            let is_null = (a.is_empty() && !a_is_literal) || (b.is_empty() && !b_is_literal);
            if is_null { f64::NAN } else { f64::from(test(a, b)) }
        }));
    }
}
