//! How far a statistic can move while its bags gain and lose so many items, whichever those are.

use crate::geometry::{BlockKind, Category, Contrast, Interval, Model, Span, Statistic, Totals, share_range};
use crate::synopses::median;

/// Covers the rounding of a statistic, which adds up many logarithms or squares, as a part of the sizes involved.
const ROUNDING_OF_STATISTICS: f64 = 1e-11;

/// How many items a bag may have gained and lost that the estimate lacks.
#[derive(Clone, Copy, Default)]
pub(super) struct Churn {
    pub(super) gained: f64,
    pub(super) lost: f64,
}

impl Churn {
    /// Each item is one step in one cell of each lane, so the drift of a lane is no longer than this in any norm.
    pub(super) fn steps(self) -> f64 {
        self.gained + self.lost
    }

    fn around(self, count: f64) -> Interval {
        Interval::new(count - self.lost, count + self.gained)
    }
}

/// No cell may be negative. Only a contrast has a second bag.
pub(super) fn span_after(model: &Model, cells: &Totals, statistic: usize, churns: [Churn; 2]) -> Span {
    match &model.statistics[statistic] {
        Statistic::Distinct { levels, capacity } => {
            distinct(levels.clone().map(|level| cells.block(model, level)), *capacity, churns[0])
        }
        Statistic::Median(blocks) => median_of(blocks.clone().map(|block| block_span(model, cells, block, churns))),
    }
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

fn block_span(model: &Model, cells: &Totals, index: usize, churns: [Churn; 2]) -> Span {
    let block = model.blocks[index];
    let value = cells.block(model, index);
    let churn = churns[0];
    let steps = churn.steps();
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
        BlockKind::Spreads { contrast, .. } => {
            let (categories, rows) = cells.spreads(block, contrast, std::iter::empty());
            contrast_span(contrast, categories, rows, churns)
        }
        BlockKind::Quantile { rank, .. } => {
            let range = cells.ranking(index).and_then(|ranking| ranking.range_after(rank, steps));
            range.map_or(Span::ANY, |(low, high)| Span::defined(Interval::new(low, high)))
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
    let moved = entropies * churn.steps() * (greatest + 1.0) / fewest;
    Span::defined(Interval::around(value, moved + rounding).within(possible))
}

/// Each row that comes or goes moves all shares together by at most twice one row's, and a cumulative share by one.
fn contrast_span(contrast: Contrast, mut categories: Vec<Category>, rows: [f64; 2], churns: [Churn; 2]) -> Span {
    let value = contrast.value(&categories, rows);
    let rows = [0, 1].map(|side| churns[side].around(rows[side]));
    if value.is_nan() || rows.iter().any(|rows| rows.low < 1.0) {
        return Span { range: Some(contrast.range()), may_be_null: true };
    }
    // This one stands for all that neither spread has yet.
    categories.push(Category { name: 0, counts: [0.0; 2] });
    let share = |category: &Category, side: usize| share_range(churns[side].around(category.counts[side]), rows[side]);
    let mut moved = 0.0;
    for side in (0..2).filter(|&side| churns[side].steps() > 0.0) {
        let steepness =
            |it: &Category| contrast.steepness(side, share(it, side), share(it, 1 - side), 1.0 / rows[side].high);
        let for_a_row =
            if contrast == Contrast::Ks { 1.0 } else { 2.0 * categories.iter().map(steepness).fold(0.0, f64::max) };
        moved += for_a_row * churns[side].steps() / rows[side].low;
    }
    if !moved.is_finite() {
        return Span::ANY;
    }
    let rounding = ROUNDING_OF_STATISTICS * (1.0 + value + moved);
    Span::defined(Interval::around(value, moved + rounding).within(contrast.range()))
}
