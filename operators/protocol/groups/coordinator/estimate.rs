//! The total of what sites have told of one vector, and how far its statistics can be from the true ones.

use serde::{Deserialize, Serialize};

use crate::geometry::{BlockKind, Interval, Model, Span, Statistic, Totals};
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::layout::{Bag, Scope};
use crate::protocol::groups::tally::{Pair, Tally};
use crate::query::{Feed, NO_ITEM};
use crate::synopses::{Item, median};

/// Covers the rounding of a statistic, which adds up many logarithms or squares, as a part of the sizes involved.
const ROUNDING_OF_STATISTICS: f64 = 1e-11;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Estimate {
    pub(super) tally: Tally,
    /// For each bag, its cells in the model of the first rule that reads it.
    cells: Vec<Totals>,
}

/// How many items a bag may have gained and lost that the estimate lacks.
#[derive(Clone, Copy)]
pub(super) struct Churn {
    pub(super) gained: f64,
    pub(super) lost: f64,
}

fn model_of<'a>(run: &'a GroupRun, bag: &Bag) -> &'a Model {
    &run.plan().rules[bag.rule].model
}

impl Estimate {
    pub(super) fn zero(run: &GroupRun, scope: &Scope) -> Self {
        Self {
            tally: Tally::zero(scope),
            cells: scope.bags.iter().map(|bag| Totals::new(model_of(run, bag))).collect(),
        }
    }

    /// Adds `sign` times a change.
    pub(super) fn add(&mut self, run: &GroupRun, scope: &Scope, change: &Tally, sign: i64) {
        self.tally.add(change, sign);
        for ((bag, counts), cells) in scope.bags.iter().zip(&change.bags).zip(&mut self.cells) {
            for (pair, count) in counts.iter() {
                add_to_cells(run, bag, cells, pair, count.wrapping_mul(sign));
            }
        }
    }

    pub(super) fn statistic(&self, run: &GroupRun, scope: &Scope, index: usize) -> f64 {
        let bag = &scope.bags[index];
        self.cells[index].statistic(model_of(run, bag), bag.feed)
    }

    /// All that a bag's statistic can be, or `None` if it cannot change.
    pub(super) fn span(&self, run: &GroupRun, scope: &Scope, index: usize, churn: Churn) -> Option<Span> {
        if churn.gained + churn.lost == 0.0 {
            return None;
        }
        // A collection's retraction can be told before the row that it retracts, and no bound below allows for that.
        if self.tally.bags[index].has_negatives() {
            return Some(Span::ANY);
        }
        let bag = &scope.bags[index];
        let model = model_of(run, bag);
        let cells = &self.cells[index];
        Some(match &model.statistics[bag.feed] {
            Statistic::Distinct { levels, capacity } => {
                distinct(levels.clone().map(|level| cells.block(model, level)), *capacity, churn)
            }
            Statistic::Median(blocks) => median_of(blocks.clone().map(|block| block_span(model, cells, block, churn))),
        })
    }
}

fn add_to_cells(run: &GroupRun, bag: &Bag, cells: &mut Totals, pair: Pair, count: i64) {
    let rule = &run.plan().rules[bag.rule];
    let feed = &rule.feeds[bag.feed];
    if let (Feed::Distinct { lane, .. }, Some(sampler)) = (feed, &run.sampler) {
        for level in 0..=sampler.level_of(Item::from_hash(pair[0])) {
            cells.add_to_cell(&rule.model, (lane + level, pair[0]), count);
        }
        return;
    }
    let mut items = vec![NO_ITEM; run.plan().widths().1];
    for (&slot, item) in feed.slots().iter().zip(pair) {
        items[slot] = item;
    }
    feed.cells(&items, |cell, step| cells.add_to_cell(&rule.model, cell, step.wrapping_mul(count)));
}

/// The count is that of the first level within capacity, scaled up. Each level gains and loses at most what the bag does.
fn distinct(sizes: impl Iterator<Item = f64>, capacity: f64, churn: Churn) -> Span {
    let mut span = Span { range: None, may_be_null: false };
    for (level, size) in (0..).zip(sizes) {
        let sizes = Interval::new((size - churn.lost).max(0.0), size + churn.gained);
        if sizes.low <= capacity {
            span = span.hull(Span::defined(Interval::new(sizes.low, sizes.high.min(capacity)) * 2f64.powi(level)));
        }
        if sizes.high <= capacity {
            return span;
        }
    }
    Span::ANY
}

/// A median rises with each of its values.
fn median_of(spans: impl Iterator<Item = Span>) -> Span {
    let mut lows = Vec::new();
    let mut highs = Vec::new();
    let mut may_be_null = false;
    for span in spans {
        let Some(range) = span.range.filter(|range| range.is_finite()) else { return Span::ANY };
        lows.push(range.low);
        highs.push(range.high);
        may_be_null |= span.may_be_null;
    }
    Span { range: Some(Interval::new(median(&mut lows), median(&mut highs))), may_be_null }
}

fn block_span(model: &Model, cells: &Totals, index: usize, churn: Churn) -> Span {
    let block = model.blocks[index];
    let value = cells.block(model, index);
    // Each item is one step in one cell of each lane, so the drift of a lane is no longer than this in any norm.
    let steps = churn.gained + churn.lost;
    let largest_cell = |lane: usize| cells.lanes[lane].values().fold(0.0, |most, &cell| (cell as f64).abs().max(most));
    let rounded = |range: Interval| Span::defined(range.widened(ROUNDING_OF_STATISTICS * range.magnitude()));
    match block.kind {
        BlockKind::Entropy => information(value, cells.cell((block.first_lane, 0)), churn, 1.0),
        BlockKind::MutualInformation => information(value, cells.cell((block.first_lane, 0)), churn, 3.0),
        BlockKind::Square => rounded(Interval::around(value.sqrt(), steps).square()),
        BlockKind::Dot => {
            let largest = largest_cell(block.first_lane) + largest_cell(block.first_lane + 1);
            rounded(Interval::around(value, steps * (largest + steps)))
        }
        // One row of a new category makes a divergence undefined.
        BlockKind::Divergence | BlockKind::Union | BlockKind::Overflow | BlockKind::Wave => Span::ANY,
    }
}

/// A value in nats that is so many entropies, added or taken away. One more row among m in all moves an entropy by at
/// most (ln m + 1) / m, and the value is from 0 to ln m.
fn information(value: f64, rows: f64, churn: Churn, entropies: f64) -> Span {
    let fewest = rows - churn.lost;
    let greatest = (rows + churn.gained).max(1.0).ln();
    let rounding = ROUNDING_OF_STATISTICS * (1.0 + greatest);
    let possible = Interval::new(0.0, greatest + rounding);
    if fewest < 1.0 {
        return Span { range: Some(possible), may_be_null: true };
    }
    let moved = entropies * (churn.gained + churn.lost) * (greatest + 1.0) / fewest;
    Span::defined(Interval::around(value, moved + rounding).within(possible))
}
