//! Runs a program over some rows, a column at a time.

use std::collections::BTreeMap;
use std::ops::Range;

use multiversion::multiversion;
use smallvec::SmallVec;

use super::step::{Program, Register, Step};
use crate::geometry::{Node, Relation, and, finite_or_null};
use crate::query::datum::{Datum, Datums};
use crate::query::kernel::{Compute, Kernel, Operands, Output};
use crate::query::scalars::patterns::{for_each_lowered_word, has_word, like};
use crate::query::scalars::texts::{item_at, split};
use crate::query::scalars::values::{EXACT_IN_A_DOUBLE, holds, rounded};
use crate::query::table::{Column, Lists, Texts};

/// A program's results for some rows of a table. Rows count from the first of those last run.
pub(crate) struct Registers<'a> {
    pub(super) program: &'a Program,
    table: &'a [Column],
    rows: Range<usize>,
    /// One for each step.
    results: Vec<Results>,
    /// By row: the steps that could not compute it, and why. They gave NULL.
    pub(super) faults: BTreeMap<usize, Vec<(Register, String)>>,
}

/// A step fills at most one of the first three.
#[derive(Clone, Default)]
struct Results {
    numbers: Vec<f64>,
    datums: Datums,
    lists: Lists,
    faults: Vec<(usize, String)>,
}

/// Where a register's values are, found once for all rows. A column comes with the first of the rows in it.
#[derive(Clone, Copy)]
enum View<'a> {
    Constant(Datum<'a>),
    Numbers(&'a [f64]),
    Texts(&'a Texts, usize),
    Datums(&'a Datums, usize),
}

impl<'a> View<'a> {
    #[inline]
    fn of(datums: &'a Datums, rows: Range<usize>) -> Self {
        let first = rows.start;
        datums.as_numbers().and_then(|numbers| numbers.get(rows)).map_or(Self::Datums(datums, first), Self::Numbers)
    }

    #[inline(always)]
    fn get(self, row: usize) -> Datum<'a> {
        match self {
            Self::Constant(datum) => datum,
            Self::Numbers(numbers) if numbers[row].is_nan() => Datum::Null,
            Self::Numbers(numbers) => Datum::Number(numbers[row]),
            // An empty cell is NULL, but a literal or computed empty text is not.
            Self::Texts(texts, first) => match texts.get(first + row) {
                "" => Datum::Null,
                text => Datum::Text(text),
            },
            Self::Datums(datums, first) => datums.get(first + row),
        }
    }
}

impl<'a> Registers<'a> {
    /// The table must hold the columns that the program was compiled for.
    pub(crate) fn new(program: &'a Program, table: &'a [Column]) -> Self {
        let results = vec![Results::default(); program.steps.len()];
        Self { program, table, rows: 0..0, results, faults: BTreeMap::new() }
    }

    /// Empty unless the step gives doubles.
    #[inline]
    pub(crate) fn numbers(&self, register: Register) -> &[f64] {
        match self.program.steps[register] {
            Step::Input(column) if let Column::Number(numbers) = &self.table[column] => &numbers[self.rows.clone()],
            _ => &self.results[register].numbers,
        }
    }

    #[inline]
    pub(crate) fn datum(&self, register: Register, row: usize) -> Datum<'_> {
        self.view(register).get(row)
    }

    #[inline]
    fn view(&self, register: Register) -> View<'_> {
        match self.program.steps[register] {
            Step::Input(column) if let Column::Text(texts) = &self.table[column] => View::Texts(texts, self.rows.start),
            Step::Input(column) if let Column::Datums(all) = &self.table[column] => View::of(all, self.rows.clone()),
            Step::Text(ref text) => View::Constant(Datum::Text(text)),
            Step::Integer(integer) => View::Constant(Datum::Integer(integer)),
            Step::Time(nanos) => View::Constant(Datum::Time(nanos)),
            Step::Null => View::Constant(Datum::Null),
            _ if self.numbers(register).is_empty() => View::of(&self.results[register].datums, 0..self.rows.len()),
            _ => View::Numbers(self.numbers(register)),
        }
    }

    pub(crate) fn run(&mut self, rows: Range<usize>) {
        self.rows = rows;
        self.faults.clear();
        for (register, step) in self.program.steps.iter().enumerate() {
            // Taken out so that the step can read the other registers, and put back to keep its allocations.
            let mut results = std::mem::take(&mut self.results[register]);
            results.numbers.clear();
            results.datums.truncate(0);
            self.compute(step, &mut results);
            for (row, problem) in results.faults.drain(..) {
                self.faults.entry(row).or_default().push((register, problem));
            }
            self.results[register] = results;
        }
    }

    fn compute(&self, step: &Step, results: &mut Results) {
        let numbers = &mut results.numbers;
        match *step {
            Step::Input(_) | Step::Text(_) | Step::Integer(_) | Step::Time(_) | Step::Null | Step::Split(..) => {}
            Step::Number(node) => self.arithmetic(node, numbers),
            Step::Mask(gate, value) => self.pairs(gate, value, numbers, |gate, x| if gate == 1.0 { x } else { 0.0 }),
            Step::Counter { reading, .. } => numbers.extend_from_slice(self.numbers(reading)),
            Step::BothKnown(a, b) => self.pairs(a, b, numbers, |a, b| f64::from(!a.is_nan() & !b.is_nan())),
            Step::Log(2.0, a) => self.each(a, numbers, |a| finite_or_null(a.log2())),
            Step::Log(_, a) => self.each(a, numbers, |a| finite_or_null(a.log10())),
            Step::Apply { function, ref args, regex } => match function.kernel {
                Kernel::Double(kernel) => self.each(args[0], numbers, |a| finite_or_null(kernel(a))),
                Kernel::Strict(kernel) => self.apply(kernel, true, args, regex, results),
                Kernel::Arithmetic(kernel, on_doubles) => {
                    if !self.apply_in_bulk(on_doubles, args, numbers) {
                        self.apply(kernel, true, args, regex, results);
                    }
                }
                Kernel::SeesNulls(kernel) => self.apply(kernel, false, args, regex, results),
            },
            Step::Round(a) if let View::Numbers(doubles) = self.view(a) => numbers.extend_from_slice(doubles),
            Step::Round(a) => numbers.extend(self.datums(a).map(rounded)),
            Step::Choose { condition, then, otherwise } => {
                let choices = self.datums(then).zip(self.datums(otherwise));
                for (&holds, (a, b)) in self.numbers(condition).iter().zip(choices) {
                    results.datums.push(if holds == 1.0 { a } else { b });
                }
            }
            Step::IsNull(a) => numbers.extend(self.datums(a).map(|a| f64::from(matches!(a, Datum::Null)))),
            Step::CompareTexts(Relation::Equal, a, b) => self.tests(a, b, numbers, |a, b| a == b),
            Step::CompareTexts(Relation::Above, a, b) => self.tests(a, b, numbers, |a, b| a > b),
            Step::CompareTexts(Relation::AtLeast, a, b) => self.tests(a, b, numbers, |a, b| a >= b),
            Step::CompareDatums(relation, a, b) => self.compare(relation, a, b, results),
            Step::Like(text, pattern) => self.tests(text, pattern, numbers, |text, pattern| like(text, pattern, None)),
            Step::HasWord(text, word) => self.tests(text, word, numbers, has_word),
            Step::Words(text) => self.words(text, &mut results.lists),
            Step::ListContains { list, item } => self.list_contains(list, item, numbers),
            Step::ListLength(list) => {
                let length = |row| self.items(list, row).map_or(f64::NAN, |items| items.count() as f64);
                numbers.extend((0..self.rows.len()).map(length));
            }
            Step::ListItem { list, place } => {
                for (row, &place) in self.numbers(place).iter().enumerate() {
                    let items = self.items(list, row).filter(|_| place.fract() == 0.0);
                    let item = items.and_then(|items| item_at(items, place as i64));
                    results.datums.push(item.map_or(Datum::Null, Datum::Text));
                }
            }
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

    /// Returns false, with no results, unless the operands are all doubles and nothing can have been rounded away.
    fn apply_in_bulk(&self, combine: fn(f64, f64) -> f64, args: &[Register], results: &mut Vec<f64>) -> bool {
        let (View::Numbers(a), View::Numbers(b)) = (self.view(args[0]), self.view(args[1])) else { return false };
        results.extend(a.iter().zip(b).map(|(&a, &b)| combine(a, b)));
        // A fold has no early exit, so it runs on whole vectors.
        let is_any_wide = results.iter().fold(false, |any, result| any | (result.abs() >= EXACT_IN_A_DOUBLE as f64));
        if is_any_wide {
            results.clear();
        }
        !is_any_wide
    }

    fn apply(&self, kernel: Compute, is_strict: bool, args: &[Register], regex: Option<usize>, results: &mut Results) {
        let views: SmallVec<[View; 4]> = args.iter().map(|&arg| self.view(arg)).collect();
        let regex = regex.map(|place| &self.program.regexes[place]);
        let mut values = vec![Datum::Null; args.len()];
        for row in 0..self.rows.len() {
            for (value, view) in values.iter_mut().zip(&views) {
                *value = view.get(row);
            }
            if is_strict && values.iter().any(|value| matches!(value, Datum::Null)) {
                results.datums.push(Datum::Null);
                continue;
            }
            match kernel(&Operands { values: &values, regex, zone: &self.program.zone }) {
                Ok(Output::Datum(datum)) => results.datums.push(datum),
                Ok(Output::Built(text)) => results.datums.push(Datum::Text(&text)),
                Err(problem) => {
                    results.datums.push(Datum::Null);
                    results.faults.push((row, problem));
                }
            }
        }
    }

    fn compare(&self, relation: Relation, a: Register, b: Register, results: &mut Results) {
        if let (View::Numbers(a), View::Numbers(b)) = (self.view(a), self.view(b)) {
            return results.numbers.extend(a.iter().zip(b).map(|(&a, &b)| relation.apply(a, b)));
        }
        for (row, pair) in self.datums(a).zip(self.datums(b)).enumerate() {
            let truth = match pair {
                (Datum::Null, _) | (_, Datum::Null) => Ok(f64::NAN),
                (a, b) => holds(relation, a, b, &self.program.zone).map(f64::from),
            };
            results.numbers.push(truth.unwrap_or_else(|problem| {
                results.faults.push((row, problem));
                f64::NAN
            }));
        }
    }

    fn words(&self, text: Register, results: &mut Lists) {
        results.truncate(0);
        let mut lowered = String::new();
        for datum in self.datums(text) {
            let text = if let Datum::Text(text) = datum { text } else { "" };
            for_each_lowered_word(text, &mut lowered, |word| results.push_item(word));
            results.end_row();
        }
    }

    fn list_contains(&self, list: Register, item: Register, results: &mut Vec<f64>) {
        results.extend(self.datums(item).enumerate().map(|(row, item)| match (self.items(list, row), item) {
            (Some(mut items), Datum::Text(wanted)) => f64::from(items.any(|found| found == wanted)),
            _ => f64::NAN,
        }));
    }

    /// A row's list, unless it is NULL.
    #[inline]
    pub(in crate::query) fn items(&self, list: Register, row: usize) -> Option<impl Iterator<Item = &str>> {
        // One of the two is empty. Chained, they are one type.
        let (stored, parts) = match self.program.steps[list] {
            Step::Input(column) if let Column::List(lists) = &self.table[column] => {
                (Some(lists.get(self.rows.start + row)), None)
            }
            Step::Words(text) if self.datum(text, row) != Datum::Null => {
                (Some(self.results[list].lists.get(row)), None)
            }
            Step::Split(text, separator) => match (self.datum(text, row), self.datum(separator, row)) {
                (Datum::Text(text), Datum::Text(separator)) => (None, Some(split(text, separator))),
                _ => return None,
            },
            _ => return None,
        };
        Some(stored.into_iter().flatten().chain(parts.into_iter().flatten()))
    }

    #[inline(always)]
    fn datums(&self, register: Register) -> impl Iterator<Item = Datum<'_>> {
        let view = self.view(register);
        (0..self.rows.len()).map(move |row| view.get(row))
    }

    #[inline(always)]
    fn each(&self, a: Register, results: &mut Vec<f64>, function: impl Fn(f64) -> f64) {
        results.extend(self.numbers(a).iter().map(|&a| function(a)));
    }

    #[inline(always)]
    fn pairs(&self, a: Register, b: Register, results: &mut Vec<f64>, combine: impl Fn(f64, f64) -> f64) {
        combine_all(self.numbers(a), self.numbers(b), results, combine);
    }

    #[inline(always)]
    fn tests(&self, a: Register, b: Register, results: &mut Vec<f64>, test: impl Fn(&str, &str) -> bool) {
        results.extend(self.datums(a).zip(self.datums(b)).map(|pair| match pair {
            (Datum::Text(a), Datum::Text(b)) => f64::from(test(a, b)),
            _ => f64::NAN,
        }));
    }
}

/// Nothing is fused or reordered, so every processor gives the same results.
#[multiversion(targets("x86_64+avx2"))]
fn combine_all<F: Fn(f64, f64) -> f64>(a: &[f64], b: &[f64], results: &mut Vec<f64>, combine: F) {
    let count = a.len().min(b.len());
    results.reserve(count);
    for ((result, &a), &b) in results.spare_capacity_mut()[..count].iter_mut().zip(a).zip(b) {
        result.write(combine(a, b));
    }
    // SAFETY: just so many elements after the old length have been written. `extend` would not be compiled for this
    // processor, and `resize` would write them all twice.
    unsafe { results.set_len(results.len() + count) };
}
