//! The part of an expression that reads single rows, run a column at a time.

use std::ops::Range;

use super::table::{Column, Table, Texts};
use super::text::{has_word, like};
use crate::geometry::{Node, Relation, and, finite_or_null};

/// The place of a step in a [`Program`], and of its result.
pub(crate) type Register = usize;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Input(usize),
    Text(String),
    /// Arithmetic or logic on other registers.
    Number(Node),
    /// The second register where the first is 1, and 0 elsewhere.
    Mask(Register, Register),
    /// Whether neither register is NULL.
    BothKnown(Register, Register),
    Floor(Register),
    Log(f64, Register),
    Lower(Register),
    ChooseText {
        condition: Register,
        then: Register,
        otherwise: Register,
    },
    TextIsNull(Register),
    CompareTexts(Relation, Register, Register),
    Like(Register, Register),
    HasWord(Register, Register),
    ListContains {
        list: usize,
        item: Register,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Program {
    pub(crate) steps: Vec<Step>,
}

/// A program's results for some rows of a table.
pub(crate) struct Registers<'a> {
    program: &'a Program,
    table: &'a Table,
    rows: Range<usize>,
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
            let rows = 0..self.rows.len();
            match *step {
                Step::Input(_) | Step::Text(_) => {}
                Step::Lower(text) => {
                    self.texts[register] = rows.map(|row| self.text(text, row).to_lowercase()).collect()
                }
                Step::ChooseText { condition, then, otherwise } => {
                    let chosen = |row: usize| if self.numbers(condition)[row] == 1.0 { then } else { otherwise };
                    self.texts[register] = rows.map(|row| self.text(chosen(row), row)).collect();
                }
                _ => {
                    let mut results = std::mem::take(&mut self.numbers[register]);
                    results.clear();
                    self.compute(step, &mut results);
                    self.numbers[register] = results;
                }
            }
        }
    }

    fn compute(&self, step: &Step, results: &mut Vec<f64>) {
        let rows = 0..self.rows.len();
        match *step {
            Step::Mask(gate, value) => self.pairs(gate, value, results, |gate, x| if gate == 1.0 { x } else { 0.0 }),
            Step::BothKnown(a, b) => self.pairs(a, b, results, |a, b| f64::from(!a.is_nan() & !b.is_nan())),
            Step::Number(Node::Add(a, b)) => self.pairs(a, b, results, |a, b| finite_or_null(a + b)),
            Step::Number(Node::Sub(a, b)) => self.pairs(a, b, results, |a, b| finite_or_null(a - b)),
            Step::Number(Node::Mul(a, b)) => self.pairs(a, b, results, |a, b| finite_or_null(a * b)),
            Step::Number(Node::And(a, b)) => self.pairs(a, b, results, and),
            Step::Number(Node::Not(a)) => self.pairs(a, a, results, |a, _| 1.0 - a),
            Step::Number(Node::Compare { relation, a, b, .. }) => {
                self.pairs(a, b, results, |a, b| relation.apply(a, b))
            }
            Step::Number(Node::Constant(value)) => results.resize(rows.len(), value),
            Step::Number(Node::IsNull(a)) => self.pairs(a, a, results, |a, _| f64::from(a.is_nan())),
            Step::Number(Node::Select { condition, then, otherwise }) => {
                let choices = self.numbers(then).iter().zip(self.numbers(otherwise));
                results.extend(
                    self.numbers(condition).iter().zip(choices).map(|(&c, (&a, &b))| if c == 1.0 { a } else { b }),
                );
            }
            Step::Number(node) => results.extend(rows.map(|row| node.apply(|operand| self.numbers(operand)[row]))),
            Step::Floor(a) => self.pairs(a, a, results, |a, _| a.floor()),
            Step::Log(2.0, a) => self.pairs(a, a, results, |a, _| finite_or_null(a.log2())),
            Step::Log(_, a) => self.pairs(a, a, results, |a, _| finite_or_null(a.log10())),
            Step::TextIsNull(a) => results.extend(rows.map(|row| f64::from(self.text(a, row).is_empty()))),
            Step::CompareTexts(Relation::Equal, a, b) => self.tests(a, b, results, |a, b| a == b),
            Step::CompareTexts(Relation::Above, a, b) => self.tests(a, b, results, |a, b| a > b),
            Step::CompareTexts(Relation::AtLeast, a, b) => self.tests(a, b, results, |a, b| a >= b),
            Step::Like(text, pattern) => self.tests(text, pattern, results, like),
            Step::HasWord(text, word) => self.tests(text, word, results, has_word),
            Step::ListContains { list, item } if let Column::List(lists) = &self.table[list] => {
                results.extend(rows.map(|row| match self.text(item, row) {
                    "" => f64::NAN,
                    wanted => f64::from(lists.get(self.rows.start + row).any(|found| found == wanted)),
                }));
            }
            _ => results.resize(rows.len(), f64::NAN),
        }
    }

    #[inline(always)]
    fn pairs(&self, a: Register, b: Register, results: &mut Vec<f64>, combine: impl Fn(f64, f64) -> f64) {
        results.extend(self.numbers(a).iter().zip(self.numbers(b)).map(|(&a, &b)| combine(a, b)));
    }

    /// An empty cell is NULL, but the literal `''` is not, so that `x <> ''` keeps the rows that have a value.
    #[inline(always)]
    fn tests(&self, a: Register, b: Register, results: &mut Vec<f64>, test: impl Fn(&str, &str) -> bool) {
        let [a_literal, b_literal] = [a, b].map(|register| matches!(self.program.steps[register], Step::Text(_)));
        results.extend((0..self.rows.len()).map(|row| {
            let (a, b) = (self.text(a, row), self.text(b, row));
            if (a.is_empty() && !a_literal) || (b.is_empty() && !b_literal) { f64::NAN } else { f64::from(test(a, b)) }
        }));
    }
}
