//! A job's rules, compiled: how a row becomes terms and items, and each rule's model of their totals.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use multiversion::multiversion;

use super::compile::compile;
use super::error::{QueryError, with_stack};
use super::expr::Expr;
use super::feed::{Feed, NO_ITEM, Sketching};
use super::lookback::{Framing, Horizon, Lookback};
use super::names::series::Namer;
use super::rows::compiler::RowCompiler;
use super::rows::faults::Uses;
use super::rows::registers::Registers;
use super::rows::slot::{Coding, Slot};
use super::rows::step::{Program, Register, Step};
use super::rule::Rule;
use super::rule_plan::RulePlan;
use super::table::{Column, Kind};
use super::typing::Typing;
use crate::geometry::Term;
use crate::synopses::SynopsisError;

/// The largest size of a value in a sum: squares of such values, summed over 10^14 rows, still multiply exactly.
pub(crate) const LARGEST: f64 = 1e140;
/// Integers below this size are small: 256 products of them add up exactly in a double.
const SMALL: f64 = 4e6;

/// Why a row cannot be summed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RowFault {
    TooLarge(f64),
    Synopsis(SynopsisError),
    /// A function or a comparison has no meaning for its cells.
    Computed(String),
}

impl fmt::Display for RowFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge(value) if value.is_nan() => write!(f, "a product is above the limit of {LARGEST:e}"),
            Self::TooLarge(value) => write!(f, "the value {value:e} is above the limit of {LARGEST:e} in size"),
            Self::Synopsis(error) => error.fmt(f),
            Self::Computed(problem) => f.write_str(problem),
        }
    }
}

/// Each rule's terms are a run of the row's, and each term and slot has a name.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) columns: Vec<(String, Kind)>,
    pub(crate) rules: Vec<RulePlan>,
    /// The first is the job's window as it stands, whether or not any rule reads that.
    pub(crate) lookbacks: Arc<[Lookback]>,
    pub(crate) counters: Vec<Counter>,
    /// Each of a row's items is in just one.
    pub(crate) item_groups: Vec<ItemGroup>,
    program: Program,
    terms: Vec<(Register, Term)>,
    slots: Vec<Slot>,
    /// The gate of the job's filter.
    keep: Option<Register>,
    term_names: Vec<String>,
    item_names: Vec<String>,
    filter_name: Option<String>,
    /// A row's terms are 1 and then its columns, or all zero if one is NULL.
    pub(crate) is_plain: bool,
    /// The job has a step, so what sites keep are sums of rows.
    pub(crate) is_summed: bool,
}

/// A term that comes as a counter's reading, and is kept as its rise.
#[derive(Clone, Debug)]
pub(crate) struct Counter {
    pub(crate) name: String,
    /// Its places among a row's terms, and that of the term which says whether the row has a reading.
    pub(crate) places: Vec<usize>,
    pub(crate) gate: usize,
    /// A reading is forgotten after so many ticks.
    pub(crate) patience: Option<u64>,
}

/// Items of which a row has all or none. No feed reads those of two groups.
#[derive(Clone, Debug)]
pub(crate) struct ItemGroup {
    pub(crate) slots: Vec<usize>,
    /// It has one item, of which only the distinct values are counted.
    pub(crate) is_only_distinct: bool,
}

/// Some rows, one after another, as a site keeps them.
#[derive(Default)]
pub(crate) struct Prepared {
    pub(crate) terms: Vec<f64>,
    pub(crate) items: Vec<u64>,
    /// For each row, 1 if it passes the job's filter. Empty if there is none.
    pub(crate) kept: Vec<f64>,
    /// Every value is a small integer.
    pub(crate) is_whole: bool,
}

impl Prepared {
    #[inline(always)]
    pub(crate) fn keeps(&self, row: usize) -> bool {
        self.kept.get(row) != Some(&0.0)
    }
}

impl Plan {
    pub(crate) fn new(
        rules: &[Rule],
        filter: Option<&Expr>,
        sketching: &Sketching,
        typing: &Typing,
        framing: &Framing,
    ) -> Result<Self, QueryError> {
        let exprs = rules.iter().flat_map(|rule| [Some(&rule.expr), rule.clear.as_ref()]).chain([filter]).flatten();
        let depth = exprs.map(Expr::depth).max().unwrap_or(0);
        let compile_all = |rows: &mut RowCompiler| {
            rows.lookbacks.push(Lookback::of(framing.window));
            let compiled =
                rules.iter().map(|rule| compile(rule, rows, sketching, framing)).collect::<Result<_, _>>()?;
            Ok((compiled, rows.job_gate(filter)?))
        };
        let (rows, (compiled, keep)) = with_stack(depth, || RowCompiler::run(typing, compile_all))?;
        Ok(Self::assemble(rows, compiled, keep, framing.step.is_some()))
    }

    /// Lays the rules' terms out in a row, and names everything.
    fn assemble(
        rows: RowCompiler,
        compiled: Vec<(RulePlan, Vec<Register>)>,
        keep: Option<Register>,
        is_summed: bool,
    ) -> Self {
        let RowCompiler { columns, program, slots, lookbacks, .. } = rows;
        let lookbacks: Arc<[Lookback]> = lookbacks.into();
        let mut namer = Namer::new(&program, &columns);
        let mut rules = Vec::new();
        let mut terms = Vec::new();
        for (mut rule, registers) in compiled {
            let own: Vec<_> = registers.into_iter().zip(rule.model.terms.iter().copied()).collect();
            rule.offset = place_run(&mut terms, &own);
            rule.lookbacks = lookbacks.clone();
            rule.feed_names = rule.feeds.iter().map(|feed| namer.feed(feed, &slots)).collect();
            debug_assert_eq!(terms[rule.terms()], own);
            rules.push(rule);
        }
        let term_names: Vec<String> = terms.iter().map(|&(register, term)| namer.term(register, term)).collect();
        let item_names = slots.iter().map(|slot| namer.item(slot)).collect();
        let filter_name = keep.map(|gate| namer.gate(gate));
        let gate_names: Vec<String> = slots.iter().map(|slot| namer.gate(slot.gate)).collect();
        let is_plain = slots.is_empty() && keep.is_none() && sums_its_columns(&program, &terms, columns.len());
        Self {
            counters: counters_of(&program, &rules, &terms, &term_names),
            item_groups: item_groups_of(&rules, &gate_names),
            is_plain: is_plain && !is_summed,
            columns,
            rules,
            lookbacks,
            program,
            terms,
            slots,
            keep,
            term_names,
            item_names,
            filter_name,
            is_summed,
        }
    }

    pub(crate) fn horizon(&self) -> Horizon {
        let used = self.rules.iter().flat_map(|rule| &rule.used);
        Horizon::of(&used.map(|&place| self.lookbacks[place]).collect::<Vec<_>>())
    }

    /// What each of a row's terms is, with a product's factors as places among those.
    pub(crate) fn row_terms(&self) -> Vec<Term> {
        let mut terms = vec![Term::Value; self.terms.len()];
        for rule in &self.rules {
            let at = |coordinate: usize| rule.offset + coordinate;
            for (place, &term) in rule.terms().zip(&rule.model.terms) {
                terms[place] = match term {
                    Term::Product { count, a, b } => Term::Product { count: at(count), a: at(a), b: at(b) },
                    Term::Count | Term::Value => term,
                };
            }
        }
        terms
    }

    /// The durable name of each of a row's terms. Equal names mean equal values on every row, and a name may repeat.
    pub(crate) fn term_names(&self) -> &[String] {
        &self.term_names
    }

    /// As [`Self::term_names`], for a row's items.
    pub(crate) fn item_names(&self) -> &[String] {
        &self.item_names
    }

    /// The durable name of the job's filter. Unlike its text it says how columns are read, which rules can change.
    pub(crate) fn filter_name(&self) -> Option<&str> {
        self.filter_name.as_deref()
    }

    /// How many terms a row has, and how many items.
    pub(crate) fn widths(&self) -> (usize, usize) {
        (self.terms.len(), self.slots.len())
    }

    pub(crate) fn registers<'a>(&'a self, table: &'a [Column]) -> Registers<'a> {
        Registers::new(&self.program, table)
    }

    /// Whether [`Self::prepare`] can fail though every cell is within the limit on a number's size.
    pub(crate) fn can_fault(&self) -> bool {
        let steps = &self.program.steps;
        // A row's terms are masked, and only arithmetic can make a value larger than its cells.
        let is_a_cell = |register: Register| match steps[register] {
            Step::Mask(_, value) => self.program.is_cell_or_test(value),
            _ => false,
        };
        let computes_a_value = self.terms.iter().any(|&(register, term)| term == Term::Value && !is_a_cell(register));
        computes_a_value || self.program.can_fault() || self.slots.iter().any(|slot| slot.coding == Coding::Amount)
    }

    /// Computes some rows' terms and items. A fault comes with its row, counted from the first of these.
    pub(crate) fn prepare(
        &self,
        registers: &mut Registers,
        rows: Range<usize>,
        prepared: &mut Prepared,
    ) -> Result<(), (usize, RowFault)> {
        prepared.terms.resize(rows.len() * self.terms.len(), 0.0);
        prepared.items.resize(rows.len() * self.slots.len(), NO_ITEM);
        registers.run(rows);
        let terms = self.terms.iter().map(|&(register, _)| register);
        if let Some((row, problem)) = registers.first_fault(Uses { keep: self.keep, terms, slots: &self.slots }) {
            return Err((row, RowFault::Computed(problem.to_owned())));
        }
        prepared.kept.clear();
        if let Some(keep) = self.keep {
            prepared.kept.extend_from_slice(registers.numbers(keep));
        }
        self.prepare_terms(registers, prepared)?;
        self.prepare_items(registers, prepared)
    }

    fn prepare_terms(&self, registers: &Registers, prepared: &mut Prepared) -> Result<(), (usize, RowFault)> {
        prepared.is_whole = true;
        for (index, &(register, term)) in self.terms.iter().enumerate() {
            let values = registers.numbers(register);
            // A count is 0 or 1, and a product is of values that are checked themselves.
            if term == Term::Value {
                prepared.is_whole = prepared.is_whole && are_all_small_integers(values);
                if !prepared.is_whole {
                    check_sizes(values, prepared)?;
                }
            }
            fill_column(&mut prepared.terms, self.terms.len(), index, values);
        }
        Ok(())
    }

    fn prepare_items(&self, registers: &Registers, prepared: &mut Prepared) -> Result<(), (usize, RowFault)> {
        for (index, slot) in self.slots.iter().enumerate() {
            for (row, &gate) in registers.numbers(slot.gate).iter().enumerate() {
                let item = if gate == 1.0 && prepared.keeps(row) {
                    let item = slot.item(registers, row).map_err(|error| (row, RowFault::Synopsis(error)))?;
                    item.min(NO_ITEM - 1)
                } else {
                    NO_ITEM
                };
                prepared.items[row * self.slots.len() + index] = item;
            }
        }
        Ok(())
    }
}

/// Sets one column of some rows of a width.
fn fill_column(rows: &mut [f64], width: usize, column: usize, values: &[f64]) {
    // The compiler does not unroll a loop with such a stride, and the loop itself would be most of the work.
    const AT_ONCE: usize = 8;
    let (groups, rest) = values.as_chunks::<AT_ONCE>();
    let (grouped_rows, other_rows) = rows.split_at_mut(groups.len() * AT_ONCE * width);
    for (rows, group) in grouped_rows.chunks_exact_mut(AT_ONCE * width).zip(groups) {
        for (row, &value) in group.iter().enumerate() {
            rows[row * width + column] = value;
        }
    }
    for (row, &value) in other_rows.chunks_exact_mut(width).zip(rest) {
        row[column] = value;
    }
}

/// Where a rule's terms start among the row's. Rules that differ only in a threshold, say, share one run.
fn place_run(terms: &mut Vec<(Register, Term)>, run: &[(Register, Term)]) -> usize {
    if let Some(start) = terms.windows(run.len().max(1)).position(|known| known == run) {
        return start;
    }
    terms.extend_from_slice(run);
    terms.len() - run.len()
}

fn counters_of(program: &Program, rules: &[RulePlan], terms: &[(Register, Term)], names: &[String]) -> Vec<Counter> {
    let mut counters: Vec<Counter> = Vec::new();
    for rule in rules {
        for (place, base) in rule.terms().zip(&rule.bases) {
            let Step::Mask(_, value) = program.steps[terms[place].0] else { continue };
            let (&Step::Counter { patience, .. }, Some(base)) = (&program.steps[value], base) else { continue };
            let name = names[place].clone();
            match counters.iter_mut().find(|known| known.name == name) {
                Some(known) => known.places.push(place),
                None => counters.push(Counter { name, places: vec![place], gate: rule.offset + base, patience }),
            }
        }
    }
    counters
}

/// `gates` has the name of each item's gate. That is a part of the item's own name, so any job groups it alike.
fn item_groups_of(rules: &[RulePlan], gates: &[String]) -> Vec<ItemGroup> {
    let is_only_distinct = |slot: usize| {
        let mut readers = rules.iter().flat_map(|rule| &rule.feeds).filter(|feed| feed.slots().contains(&slot));
        readers.all(|feed| matches!(feed, Feed::Distinct { .. }))
    };
    let mut slots: Vec<usize> = (0..gates.len()).collect();
    slots.sort_by_key(|&slot| &gates[slot]);
    let group = |slots: &[usize]| ItemGroup {
        slots: slots.to_vec(),
        is_only_distinct: matches!(slots, &[only] if is_only_distinct(only)),
    };
    slots.chunk_by(|&a, &b| gates[a] == gates[b]).map(group).collect()
}

/// Whether the terms are a count of the rows with no NULL, and then each column in those rows.
fn sums_its_columns(program: &Program, terms: &[(Register, Term)], columns: usize) -> bool {
    let steps = &program.steps;
    let Some((&(count, _), sums)) = terms.split_first() else { return false };
    let sums_column = |(column, &(register, term)): (usize, &(Register, Term))| match steps[register] {
        Step::Mask(gate, value) => term == Term::Value && gate == count && steps[value] == Step::Input(column),
        _ => false,
    };
    // With no other steps, the gate can only be that every column is known.
    let only_masks = steps.iter().all(|step| matches!(step, Step::Input(_) | Step::BothKnown(..) | Step::Mask(..)));
    only_masks && sums.len() == columns && sums.iter().enumerate().all(sums_column)
}

/// Fails at the first row that is kept and whose value is too large.
fn check_sizes(values: &[f64], prepared: &Prepared) -> Result<(), (usize, RowFault)> {
    let fits = |value: f64| value.abs() <= LARGEST;
    // A fold has no early exit, so it runs on whole vectors.
    if values.iter().fold(true, |all, &value| all & fits(value)) {
        return Ok(());
    }
    match (0..values.len()).find(|&row| prepared.keeps(row) && !fits(values[row])) {
        Some(row) => Err((row, RowFault::TooLarge(values[row]))),
        None => Ok(()),
    }
}

#[inline(always)]
pub(crate) fn are_small_integers(values: &[f64]) -> bool {
    // Doubles of this size have no fraction, so adding it and taking it away rounds, and faster than `round`.
    const ROUNDER: f64 = 3.0 * (1u64 << 51) as f64;
    values.iter().fold(true, |all, &value| all & (value.abs() < SMALL) & (value + ROUNDER - ROUNDER == value))
}

/// The same for a whole column.
#[multiversion(targets("x86_64+avx2"))]
fn are_all_small_integers(values: &[f64]) -> bool {
    are_small_integers(values)
}
