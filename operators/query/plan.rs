//! A job's rules, compiled: how a row becomes terms and items, and each rule's model of their totals.

use std::ops::Range;

use super::compile::RuleCompiler;
use super::error::{QueryError, with_stack};
use super::expr::Expr;
use super::feed::{Feed, NO_ITEM, Slot};
use super::names::series::Namer;
use super::program::{Program, Register, Registers, Step};
use super::rows::RowCompiler;
use super::rule::Rule;
use super::table::{Kind, Table};
use crate::geometry::{Model, NodeId, Term, Tolerance};
use crate::synopses::{Accuracy, SynopsisError};

/// The largest size of a value in a sum: squares of such values, summed over 10^14 rows, still multiply exactly.
pub(crate) const LARGEST: f64 = 1e140;

#[derive(Clone, Debug, Default)]
pub(crate) struct Sketching {
    pub(crate) accuracy: Accuracy,
    /// An AMS sketch's depth and width, where they are not to follow from the accuracy.
    pub(crate) shape: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    /// `latched` stands in for the condition once the alert has fired.
    Watch {
        condition: NodeId,
        latched: NodeId,
        hold: u64,
    },
    Track {
        value: NodeId,
        tolerance: Tolerance,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct RulePlan {
    pub(crate) model: Model,
    /// Where its terms start among a row's.
    pub(crate) offset: usize,
    /// In the order of their lanes, which between them are all the model's.
    pub(crate) feeds: Vec<Feed>,
    /// The durable name of each feed. With the same accuracy and seed, equal names mean equal cells, counted from
    /// each feed's first lane.
    pub(crate) feed_names: Vec<String>,
    pub(crate) question: Purpose,
    /// The values that it tests, each with the constant that it is tested against.
    pub(crate) subjects: Vec<(NodeId, Option<f64>)>,
}

impl RulePlan {
    pub(crate) fn terms(&self) -> Range<usize> {
        self.offset..self.offset + self.model.width()
    }

    /// The model's lanes that a feed fills.
    #[allow(dead_code)]
    pub(crate) fn feed_lanes(&self, feed: usize) -> Range<usize> {
        let end = self.feeds.get(feed + 1).map_or(self.model.lanes.len(), Feed::first_lane);
        self.feeds[feed].first_lane()..end
    }

    /// The size of its vector, as far as that is known before any row.
    pub(crate) fn fixed_size(&self) -> usize {
        let cells = |feed: &Feed| match feed {
            Feed::Sketch { slots, hasher, .. } => slots.len() * hasher.depth() * hasher.width(),
            _ => 0,
        };
        self.model.width() + self.feeds.iter().map(cells).sum::<usize>()
    }
}

/// Why a row cannot be summed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RowFault {
    TooLarge(f64),
    Synopsis(SynopsisError),
}

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) columns: Vec<(String, Kind)>,
    pub(crate) rules: Vec<RulePlan>,
    program: Program,
    terms: Vec<(Register, Term)>,

    slots: Vec<Slot>,
    keep: Option<Register>,
    term_names: Vec<String>,
    item_names: Vec<String>,
    filter_name: Option<String>,
    /// A row's terms are 1 and then its columns, or all zero if one is NULL.
    pub(crate) is_plain: bool,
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
    pub(crate) fn new(rules: &[Rule], filter: Option<&Expr>, sketching: &Sketching) -> Result<Self, QueryError> {
        let exprs = rules.iter().flat_map(|rule| [Some(&rule.expr), rule.clear.as_ref()]).chain([filter]).flatten();
        with_stack(exprs.map(|expr| expr.0.depth).max().unwrap_or(0), || {
            // The first pass finds which columns are numbers.
            let columns = Self::compile(rules, filter, sketching, RowCompiler::default())?.columns;
            let mut rows = RowCompiler::default();
            rows.numeric =
                columns.into_iter().filter(|(_, kind)| *kind == Kind::Number).map(|(name, _)| name).collect();
            Self::compile(rules, filter, sketching, rows)
        })
    }

    fn compile(
        rules: &[Rule],
        filter: Option<&Expr>,
        sketching: &Sketching,
        mut rows: RowCompiler,
    ) -> Result<Self, QueryError> {
        let (mut plans, mut terms, mut slots) = (Vec::new(), Vec::new(), Vec::new());
        for rule in rules {
            let (mut plan, registers) = RuleCompiler::new(&mut rows, &mut slots, sketching).compile(rule)?;
            let own: Vec<_> = registers.into_iter().zip(plan.model.terms.iter().copied()).collect();

            // Rules that sum the same terms, as those that differ in a threshold do, share them.
            plan.offset = terms.windows(own.len().max(1)).position(|known| known == own).unwrap_or_else(|| {
                terms.extend(&own);
                terms.len() - own.len()
            });
            plans.push(plan);
        }

        let keep = filter.map(|filter| rows.gate(&[], Some(filter))).transpose()?;
        let mut namer = Namer::new(&rows.program, &rows.columns);
        for plan in &mut plans {
            plan.feed_names = plan.feeds.iter().map(|feed| namer.feed(feed, &slots)).collect();
        }
        let mut plan = Self {
            term_names: terms.iter().map(|&(register, term)| namer.term(register, term)).collect(),
            item_names: slots.iter().map(|slot| namer.item(slot)).collect(),
            filter_name: keep.map(|gate| namer.gate(gate)),
            columns: rows.columns,
            rules: plans,
            program: rows.program,
            terms,
            slots,
            keep,
            is_plain: false,
        };
        plan.is_plain = plan.sums_its_columns();
        Ok(plan)
    }

    fn sums_its_columns(&self) -> bool {
        let steps = &self.program.steps;
        let sums_column = |(column, &(register, term)): (usize, &(Register, Term))| {
            term == Term::Value
                && matches!(steps[register], Step::Mask(gate, value) if gate == self.terms[0].0 && steps[value] == Step::Input(column))
        };
        // With no other steps, the gate can only be that every column is known.
        steps.iter().all(|step| matches!(step, Step::Input(_) | Step::BothKnown(..) | Step::Mask(..)))
            && (self.terms.len(), self.slots.len(), self.keep) == (self.columns.len() + 1, 0, None)
            && self.terms[1..].iter().enumerate().all(sums_column)
    }

    /// The durable name of each of a row's terms. Equal names mean equal values on every row, and a name may repeat.
    #[allow(dead_code)]
    pub(crate) fn term_names(&self) -> &[String] {
        &self.term_names
    }

    /// As [`Self::term_names`], for a row's items.
    #[allow(dead_code)]
    pub(crate) fn item_names(&self) -> &[String] {
        &self.item_names
    }

    /// The durable name of the job's filter. Unlike its text it says how columns are read, which rules can change.
    #[allow(dead_code)]
    pub(crate) fn filter_name(&self) -> Option<&str> {
        self.filter_name.as_deref()
    }

    /// How many terms a row has, and how many items.
    pub(crate) fn widths(&self) -> (usize, usize) {
        (self.terms.len(), self.slots.len())
    }

    pub(crate) fn registers<'a>(&'a self, table: &'a Table) -> Registers<'a> {
        Registers::new(&self.program, table)
    }

    /// Computes some rows' terms and items. A fault comes with its row, counted from the first of these.
    pub(crate) fn prepare(
        &self,
        registers: &mut Registers,
        rows: Range<usize>,
        prepared: &mut Prepared,
    ) -> Result<(), (usize, RowFault)> {
        let (count, (width, slots)) = (rows.len(), self.widths());
        registers.run(rows);
        prepared.kept.clear();
        prepared.kept.extend(self.keep.map_or(&[][..], |keep| registers.numbers(keep)));
        let is_kept = |row: usize| prepared.kept.get(row) != Some(&0.0);
        prepared.terms.resize(count * width, 0.0);
        prepared.is_whole = true;
        for (index, &(register, term)) in self.terms.iter().enumerate() {
            let values = registers.numbers(register);
            let fits = |value: f64| value.abs() <= LARGEST;
            prepared.is_whole = prepared.is_whole && (term != Term::Value || are_small_integers(values));
            if term == Term::Value
                && !prepared.is_whole
                && !values.iter().fold(true, |all, &value| all & fits(value))
                && let Some(row) = (0..count).find(|&row| is_kept(row) && !fits(values[row]))
            {
                return Err((row, RowFault::TooLarge(values[row])));
            }
            prepared.terms.chunks_exact_mut(width).zip(values).for_each(|(row, &value)| row[index] = value);
        }
        prepared.items.resize(count * slots, NO_ITEM);
        for (index, slot) in self.slots.iter().enumerate() {
            for (row, &gate) in registers.numbers(slot.gate).iter().enumerate() {
                let item = (gate == 1.0 && is_kept(row)).then(|| slot.item(registers, row)).transpose();
                let item = item.map_err(|error| (row, RowFault::Synopsis(error)))?;
                prepared.items[row * slots + index] = item.map_or(NO_ITEM, |item| item.min(NO_ITEM - 1));
            }
        }
        Ok(())
    }
}

/// Whether they are so small that 256 products of them add up exactly.
fn are_small_integers(values: &[f64]) -> bool {
    const ROUNDER: f64 = 3.0 * (1u64 << 51) as f64;
    values.iter().fold(true, |all, &value| all & (value.abs() < 4e6) & (value + ROUNDER - ROUNDER == value))
}
