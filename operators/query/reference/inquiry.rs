//! One question about the reference rows, and its answer.

use std::collections::BTreeMap;
use std::ops::Range;

use minicbor::{Decode, Encode};

use crate::geometry::{Anchor, Grid, Term, Tolerance, Totals, triangle};
use crate::query::error::QueryError;
use crate::query::expr::Expr;
use crate::query::feed::{NO_ITEM, Sketching};
use crate::query::functions::matrices;
use crate::query::kernel::Type;
use crate::query::lookback::Framing;
use crate::query::plan::{Plan, Prepared};
use crate::query::rows::compiler::{Inputs, RowCompiler};
use crate::query::rows::faults::Uses;
use crate::query::rows::registers::Registers;
use crate::query::rows::slot::{Coding, Slot};
use crate::query::rule::Rule;
use crate::query::table::{Column, Kind};
use crate::query::typing::Typing;

/// How many rows are computed on at a time.
const CHUNK: usize = 4096;

/// None of its expressions asks anything further of the reference.
pub(super) enum Inquiry {
    /// An expression of aggregates.
    Value(Expr),
    /// The quantiles that cut a column's values into so many tiles.
    Edges(Items, usize),
    Spread(Items),
    /// The means and covariances of the columns of this call of `max_eigenvalue`.
    Moments(Expr),
}

/// What one item is made of each row that passes a filter.
pub(super) struct Items {
    pub(super) value: Expr,
    pub(super) read_as: Type,
    pub(super) coding: Coding,
    pub(super) filter: Expr,
}

/// It is stored, so each number keeps its meaning for ever.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(super) enum Fact {
    /// `None` for NULL.
    #[n(0)]
    Value(#[n(0)] Option<f64>),
    #[n(1)]
    Edges(#[n(0)] Vec<f64>),
    /// Each item's count, in order of item.
    #[n(2)]
    Spread(#[n(0)] Vec<(u64, i64)>),
    /// The means, and then the upper triangle of the covariance, row by row. Over no rows they are 0.
    #[n(3)]
    Moments(#[n(0)] Vec<f64>),
}

/// Gives the reference's cells of some columns.
pub(super) type Cells<'a> = &'a dyn Fn(&[(String, Kind)]) -> Vec<Column>;

impl Inquiry {
    /// Equal names mean equal facts of the same rows. They are stored, so their words can never change.
    pub(super) fn name(&self, typing: &Typing) -> String {
        let asked = match self {
            Self::Value(value) => value.canonical(),
            Self::Moments(call) => format!("moments of {}", call.canonical()),
            Self::Edges(items, tiles) => format!("{tiles} tiles of {}", items.value.canonical()),
            Self::Spread(Items { value, read_as, coding, filter }) => {
                let kind = match (coding, read_as) {
                    (Coding::Point(_), _) => "points",
                    (_, Type::Number | Type::Condition) => "numbers",
                    (_, Type::Any) => "cells",
                    _ => "texts",
                };
                format!("{kind} of {} where {}", value.canonical(), filter.canonical())
            }
        };
        typing.zone_name.iter().fold(asked, |asked, zone| format!("{asked} in {zone}"))
    }

    /// Where a message about it points.
    pub(super) fn subject(&self) -> &Expr {
        match self {
            Self::Value(value) | Self::Moments(value) => value,
            Self::Edges(items, _) | Self::Spread(items) => &items.value,
        }
    }

    /// A fact of its kind, for compiling with no reference.
    pub(super) fn placeholder(&self) -> Fact {
        match self {
            Self::Value(_) => Fact::Value(Some(1.0)),
            Self::Edges(_, tiles) => Fact::Edges(vec![0.0; tiles - 1]),
            Self::Spread(_) => Fact::Spread(vec![(0, 1)]),
            Self::Moments(call) => {
                let size = call.as_aggregate().map_or(0, |call| call.args.len());
                let identity = triangle(size).map(|(row, column)| f64::from(row == column));
                Fact::Moments(std::iter::repeat_n(0.0, size).chain(identity).collect())
            }
        }
    }

    pub(super) fn columns(&self, sketching: &Sketching, typing: &Typing) -> Result<Vec<(String, Kind)>, QueryError> {
        match self {
            Self::Value(value) | Self::Moments(value) => Ok(plan_of(value, sketching, typing)?.columns),
            Self::Edges(items, _) | Self::Spread(items) => Ok(items.compile(typing)?.0.columns),
        }
    }

    pub(super) fn answer(&self, sketching: &Sketching, typing: &Typing, cells: Cells) -> Result<Fact, QueryError> {
        Ok(match self {
            Self::Value(value) => {
                let Evaluation { plan, anchor, .. } = evaluate(value, sketching, typing, cells)?;
                Fact::Value(plan.rules[0].subject(&anchor).map(|node| anchor.values[node]))
            }
            Self::Moments(call) => {
                let Evaluation { plan, totals, anchor } = evaluate(call, sketching, typing, cells)?;
                let moments = matrices::fit(&plan.rules[0].model.function, &totals.sums, &anchor);
                Fact::Moments(moments.into_iter().map(|moment| if moment.is_finite() { moment } else { 0.0 }).collect())
            }
            Self::Edges(items, tiles) => Fact::Edges(edges(&items.count(typing, cells)?, *tiles)),
            Self::Spread(items) => Fact::Spread(items.count(typing, cells)?),
        })
    }
}

impl Items {
    fn compile(&self, typing: &Typing) -> Result<(RowCompiler, Slot), QueryError> {
        let inputs = Inputs { args: vec![(&self.value, self.read_as)], filter: Some(&self.filter) };
        RowCompiler::run(typing, |rows| Ok(rows.slots(&inputs, self.coding)?[0]))
    }

    /// Fails if there are none.
    fn count(&self, typing: &Typing, cells: Cells) -> Result<Vec<(u64, i64)>, QueryError> {
        let (compiled, slot) = self.compile(typing)?;
        let table = cells(&compiled.columns);
        let mut registers = Registers::new(&compiled.program, &table);
        let mut counts = BTreeMap::new();
        for rows in chunks(&self.value, &table)? {
            registers.run(rows.clone());
            let uses = Uses { keep: None, terms: std::iter::empty(), slots: &[slot] };
            if let Some((row, problem)) = registers.first_fault(uses) {
                return Err(bad_row(&self.value, rows.start + row, problem));
            }
            for row in (0..rows.len()).filter(|&row| registers.numbers(slot.gate)[row] == 1.0) {
                *counts.entry(slot.item(&registers, row)?.min(NO_ITEM - 1)).or_insert(0) += 1;
            }
        }
        if counts.is_empty() {
            return Err(self.value.invalid("no row of the reference has a value for this"));
        }
        Ok(counts.into_iter().collect())
    }
}

/// The items are points of the exact grid.
fn edges(counts: &[(u64, i64)], tiles: usize) -> Vec<f64> {
    let mut values: Vec<(f64, i64)> = counts.iter().map(|&(item, count)| (Grid::Exact.number(item), count)).collect();
    values.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    let rows: i64 = values.iter().map(|&(_, count)| count).sum();
    let mut edges = Vec::new();
    let mut through = 0;
    for (value, count) in values {
        through += count;
        let reached = (through * tiles as i64 / rows) as usize;
        edges.resize(reached.min(tiles - 1), value);
    }
    edges
}

fn plan_of(value: &Expr, sketching: &Sketching, typing: &Typing) -> Result<Plan, QueryError> {
    let rule = Rule::track(value.clone(), Tolerance::Absolute(0.0));
    let sketching = Sketching { holds_rows: true, ..sketching.clone() };
    let framing = Framing { tick_nanos: Some(1), ..Framing::default() };
    let plan = Plan::new(&[rule], None, &sketching, typing, &framing)?;
    if plan.lookbacks.len() > 1 || !plan.counters.is_empty() || plan.rules[0].reads_overall() {
        return Err(value.invalid("the reference has no times and no keys, so no last, ago, increase or overall"));
    }
    Ok(plan)
}

/// A plan of one rule, and its function at the reference's totals.
struct Evaluation {
    plan: Plan,
    totals: Totals,
    anchor: Anchor,
}

fn evaluate(value: &Expr, sketching: &Sketching, typing: &Typing, cells: Cells) -> Result<Evaluation, QueryError> {
    let plan = plan_of(value, sketching, typing)?;
    let rule = &plan.rules[0];
    let (width, slots) = plan.widths();
    let sampler = sketching.sampler().ok();
    let table = cells(&plan.columns);
    let mut registers = plan.registers(&table);
    let mut prepared = Prepared::default();
    let mut totals = Totals::new(&rule.model);
    for rows in chunks(value, &table)? {
        let blame = |(row, fault)| bad_row(value, rows.start + row, fault);
        plan.prepare(&mut registers, rows.clone(), &mut prepared).map_err(blame)?;
        for row in 0..rows.len() {
            Term::add_row(&rule.model.terms, &prepared.terms[row * width..][..width], &mut totals.sums);
            for feed in &rule.feeds {
                let items = &prepared.items[row * slots..][..slots];
                feed.held_cells(sampler.as_ref(), items, |cell, step| totals.add_to_cell(&rule.model, cell, step));
            }
        }
    }
    let mut anchor = Anchor::default();
    totals.evaluate(&rule.model, &mut anchor);
    Ok(Evaluation { plan, totals, anchor })
}

fn chunks(asked: &Expr, table: &[Column]) -> Result<impl Iterator<Item = Range<usize>> + use<>, QueryError> {
    let rows = table.first().ok_or_else(|| asked.invalid("this reads no column of the reference"))?.rows();
    Ok((0..rows).step_by(CHUNK).map(move |start| start..rows.min(start + CHUNK)))
}

fn bad_row(asked: &Expr, row: usize, problem: impl std::fmt::Display) -> QueryError {
    asked.invalid(format!("row {} of the reference: {problem}", row + 1))
}
