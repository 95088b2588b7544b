//! Drafts the part of a zone that limits cells.

use std::ops::Range;

use super::spreads::open_spreads;
use crate::geometry::function::model::{BlockKind, Model, Statistic};
use crate::geometry::function::ranking::{Rank, Ranking};
use crate::geometry::function::totals::Totals;
use crate::geometry::zone::cells::block::{BlockView, Entry, Side};
use crate::geometry::zone::cells::cuts::Cuts;
use crate::geometry::zone::cells::shape::{CellZone, LaneZone, Measure};
use crate::geometry::zone::limit::{Limit, slope_step};

/// A block's budget goes half to its slab and half to its curvature, which grows with the square of the radius.
const SLAB_PART: f64 = 0.5;
const RADIUS_PART: f64 = 0.7;
/// Rounding a block's slopes costs its budget over this. Coarser slopes are more often equal, and so not listed.
const BUDGET_OVER_ROUNDING: f64 = 6.0;
/// A level of a distinct count that is over capacity is not in use, and may move this part of the way back.
const TOWARDS_CAPACITY: f64 = 0.4;
/// A level that is this many times its limit below capacity will not fill, so the levels after it are not needed.
const SAFE_LIMITS: f64 = 3.0;
/// The parts of itself by which each of these may move, all short of 1 because at zero the value is undefined or
/// changes kind: the number of rows, a divergence's `p` that has no `q`, and its `q`.
const ROWS_LEEWAY: f64 = 0.25;
const UNMATCHED_LEEWAY: f64 = 0.6;
const DIVISOR_LEEWAY: f64 = 0.4;
/// Before the next design a count may well fall to this part of itself, and by so many standard deviations more.
const LIKELY_PART: f64 = 0.8;
const LIKELY_DEVIATIONS: f64 = 2.0;
/// A quantile's cuts are so many to its budget.
const CUTS_IN_A_BUDGET: f64 = 6.0;
/// A surplus is whole, so less than 1 holds it still. The zone is still no point, as rows beyond its cuts may be free.
const LEAST_SHIFT: f64 = 0.2;
/// Cuts around a quantile of greater size could not be sent.
const FURTHEST_ORIGIN: f64 = 1e200;

/// Opens the zone in a statistic's cells, so that the statistic can move by about `budget`.
pub(super) fn open_statistic(zone: &mut CellZone, model: &Model, totals: &Totals, statistic: usize, budget: f64) {
    let first = model.block_of(statistic);
    let block = model.blocks[first];
    // A quantile has room even with no budget, since it is one of few values.
    if let (BlockKind::Quantile { rank, .. }, Some(ranking)) = (block.kind, totals.ranking(first)) {
        zone.limits[first] = open_quantile(ranking, rank, budget, &mut zone.lanes[block.first_lane]);
        return;
    }
    if !(budget > 0.0 && budget.is_finite()) {
        return;
    }
    match &model.statistics[statistic] {
        Statistic::Median(_) if matches!(block.kind, BlockKind::Quantile { .. }) => {}
        Statistic::Median(_) if let BlockKind::Spreads { contrast, is_fixed } = block.kind => {
            zone.limits[first] =
                open_spreads(totals, block, (contrast, is_fixed), budget, &mut zone.lanes[block.lanes()]);
        }
        Statistic::Median(blocks) => {
            for index in blocks.clone() {
                let view = BlockView::new(model, totals, index);
                if view.block.kind == BlockKind::Wave {
                    // Its cell is twice its value.
                    zone.lanes[view.block.first_lane] = LaneZone::uniform(Measure { slope: 1, grade: 0 });
                    zone.limits[index] = Limit::new(2.0 * budget, 0.0);
                } else if view.rows > 0.0 || !view.is_per_row() {
                    zone.limits[index] = open_block(&view, budget, &mut zone.lanes[view.block.lanes()]);
                }
            }
        }
        Statistic::Distinct { levels, capacity } => open_levels(zone, model, totals, levels.clone(), *capacity, budget),
    }
}

/// Lays cuts around a quantile, and lets their surpluses move by the mean of those at the ends of the budget.
fn open_quantile(ranking: &Ranking, rank: Rank, budget: f64, lane: &mut LaneZone) -> Limit {
    let origin = ranking.quantile();
    let spacing = (budget / CUTS_IN_A_BUDGET) as f32;
    if origin.is_nan() || origin.abs() > FURTHEST_ORIGIN || !(0.0..f32::INFINITY).contains(&spacing) {
        return Limit::new(0.0, 0.0);
    }
    lane.cuts = Some(Cuts { origin, spacing });
    let ends = ranking.surpluses(rank, [(origin - budget).next_down(), origin + budget].into_iter());
    let [below, above] = [-1 - ends[0], ends[1]].map(|room| room.max(0) as f64);
    // Beyond the least or the greatest of the rows there is no room to borrow.
    Limit::new(below.midpoint(above).min(2.0 * below.min(above)).max(LEAST_SHIFT), 0.0)
}

/// Limits how many items each level of a distinct count gains or loses. An item of level `l` stands for `2^l`.
fn open_levels(zone: &mut CellZone, model: &Model, totals: &Totals, levels: Range<usize>, capacity: f64, budget: f64) {
    let mut is_needed = true;
    for (level, block) in levels.clone().enumerate() {
        zone.lanes[model.blocks[block].first_lane] = LaneZone::uniform(Measure { slope: 1, grade: 1 });
        if !is_needed || totals.overflowed(model, levels.end, level) {
            zone.limits[block] = Limit::NONE;
            continue;
        }
        let size = totals.block(model, block);
        let allowed = budget / 2f64.powi(level as i32);
        zone.limits[block] = Limit::new(allowed.max(TOWARDS_CAPACITY * (size - capacity)), 0.0);
        is_needed = size + SAFE_LIMITS * allowed > capacity;
    }
}

/// A cell with the measure that it would have without rounding.
struct Weighed {
    entry: Entry,
    slope: f64,
    weight: f64,
}

/// Shapes a block's lanes so that its value moves by about `budget` at the returned limit.
fn open_block(view: &BlockView, budget: f64, lanes: &mut [LaneZone]) -> Limit {
    // Information bends by about 1 / count, and the weights are rows / count, so rows scale both out.
    let scale = if view.is_per_row() { view.rows } else { 1.0 };
    let radius = budget.sqrt() * scale;
    let budget = budget * scale;
    let weigh = |entry| Weighed { entry, slope: view.slope(entry), weight: weight(view, entry, radius) };
    let cells: Vec<Weighed> = view.entries(None).into_iter().map(weigh).collect();

    let freedom = cells.iter().map(|cell| 1.0 / cell.weight.max(1.0)).sum::<f64>().max(1.0);
    let steepest = cells.iter().map(|cell| cell.slope.abs()).fold(0.0, f64::max);
    let step = slope_step(budget / BUDGET_OVER_ROUNDING, radius, freedom, steepest);
    for (lane, cells) in lanes.iter_mut().zip(cells.chunk_by(|a, b| a.entry.offset == b.entry.offset)) {
        *lane = lane_zone(cells, step);
    }
    Limit::new(SLAB_PART * budget / step, RADIUS_PART * radius)
}

/// The last of a lane's cells stands for those that are not listed.
fn lane_zone(cells: &[Weighed], step: f64) -> LaneZone {
    let measure = |cell: &Weighed| Measure::weighing((cell.slope / step).round() as i32, cell.weight);
    let unlisted = cells.last().map_or(Measure::FROZEN, measure);
    let named = cells.iter().filter_map(|cell| Some((cell.entry.name?, measure(cell))));
    LaneZone::listing(named, unlisted)
}

fn weight(view: &BlockView, entry: Entry, radius: f64) -> f64 {
    if !view.is_per_row() {
        1.0
    } else if entry.offset == 0 {
        confining(radius, ROWS_LEEWAY * view.rows)
    } else if view.block.kind == BlockKind::Divergence {
        divergence_weight(view.rows, entry, radius)
    } else {
        view.rows / likely_least(entry.count)
    }
}

fn divergence_weight(rows: f64, entry: Entry, radius: f64) -> f64 {
    match (entry.pair(), entry.side()) {
        // A new category may appear in q. In p alone it would make the divergence infinite.
        ((0.0, 0.0), Side::Q) => rows,
        ((0.0, 0.0), Side::P) => f64::INFINITY,
        // The divergence is infinite, and has to stay so.
        ((_, 0.0), Side::Q) => f64::INFINITY,
        ((p, 0.0), Side::P) => confining(radius, UNMATCHED_LEEWAY * p),
        // Twice the cell's own curvature, for the product of its drift with its partner's.
        ((p, _), Side::P) => 2.0 * rows / likely_least(p),
        ((p, q), Side::Q) => {
            let for_curvature = 2.0 * rows * p.max(1.0) / (q * likely_least(q));
            for_curvature.max(confining(radius, DIVISOR_LEEWAY * q))
        }
    }
}

/// The weight with which a cell uses up the radius by moving `leeway`.
fn confining(radius: f64, leeway: f64) -> f64 {
    (radius / leeway).powi(2)
}

fn likely_least(count: f64) -> f64 {
    (LIKELY_PART * count - LIKELY_DEVIATIONS * count.sqrt()).max(1.0)
}
