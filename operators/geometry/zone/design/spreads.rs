//! Drafts the part of a zone that limits the two spreads of a contrast.

use crate::geometry::arithmetic::interval::Interval;
use crate::geometry::function::contrast::{Category, Contrast, cumulative_shares, share_range};
use crate::geometry::function::model::Block;
use crate::geometry::function::totals::Totals;
use crate::geometry::zone::cells::shape::{LaneZone, Measure};
use crate::geometry::zone::limit::{Limit, slope_step};

/// The budget goes half to the slab and half to the ellipsoid, whose effect grows with the square of the radius.
const SLAB_PART: f64 = 0.5;
const RADIUS_PART: f64 = 0.7;
/// Rounding the slopes costs the budget over this.
const BUDGET_OVER_ROUNDING: f64 = 12.0;
/// The radius, in units of the larger spread's rows. Weights are whole, so this sets the least curvature that counts.
const RADIUS_IN_ROWS: f64 = 2.0;
/// The parts of themselves by which a count that is to stay smooth, and a spread's rows, may move.
const COUNT_LEEWAY: f64 = 0.7;
const ROWS_LEEWAY: f64 = 0.25;
/// Before the next design a count may well fall to this part of itself.
const LIKELY_PART: f64 = 0.8;
/// The drift of a spread's rows may add this part to what its counts' drifts do.
const ROWS_PART: f64 = 0.3;
/// A count that is near to zero is taken to move by so many rows.
const FEW_ROWS: f64 = 3.0;
/// Most gaps between cumulative shares are far from the widest, so the ellipsoid may move them by so many budgets.
const GAP_REACH: f64 = 2.0;

/// A cell with the measure that it would have without rounding.
#[derive(Clone, Copy)]
struct Weighed {
    slope: f64,
    weight: f64,
}

/// One spread's cells.
struct WeighedSpread {
    rows: Weighed,
    named: Vec<Weighed>,
    unlisted: Weighed,
}

struct Drafter<'a> {
    contrast: Contrast,
    is_fixed: [bool; 2],
    categories: &'a [Category],
    rows: [f64; 2],
    budget: f64,
    radius: f64,
}

/// Shapes a block's lanes so that its value moves by about `budget` at the returned limit.
pub(super) fn open_spreads(
    totals: &Totals,
    block: Block,
    (contrast, is_fixed): (Contrast, [bool; 2]),
    budget: f64,
    lanes: &mut [LaneZone],
) -> Limit {
    let (categories, rows) = totals.spreads(block, contrast, std::iter::empty());
    let moving_rows = (0..2).filter(|&side| !is_fixed[side]).map(|side| rows[side]);
    let radius = RADIUS_IN_ROWS * moving_rows.fold(1.0, f64::max) * budget.sqrt();
    let drafter = Drafter { contrast, is_fixed, categories: &categories, rows, budget, radius };
    let is_defined = !contrast.value(&categories, rows).is_nan();
    let spreads = [0, 1].map(|side| if is_defined { drafter.weigh(side) } else { drafter.keep_undefined(side) });

    let cells = || spreads.iter().flatten().flat_map(|spread| spread.named.iter().chain([&spread.unlisted]));
    let freedom = cells().map(|cell| 1.0 / cell.weight.max(1.0)).sum::<f64>().max(1.0);
    let steepest = cells().map(|cell| cell.slope.abs()).fold(0.0, f64::max);
    let step = slope_step(budget / BUDGET_OVER_ROUNDING, radius, freedom, steepest);
    let measure = |cell: &Weighed| Measure::weighing((cell.slope / step).round() as i32, cell.weight);
    for (spread, lanes) in spreads.iter().zip(lanes.chunks_mut(2)) {
        let Some(spread) = spread else { continue };
        let unlisted = measure(&spread.unlisted);
        let named = categories.iter().zip(&spread.named).map(|(category, cell)| (category.name, measure(cell)));
        lanes[0] = LaneZone::uniform(measure(&spread.rows));
        lanes[1] = LaneZone::listing(named, unlisted);
    }
    Limit::new(SLAB_PART * budget / step, RADIUS_PART * radius)
}

impl Drafter<'_> {
    /// The weight with which a cell uses up the radius by moving `leeway`.
    fn confining(&self, leeway: f64) -> f64 {
        (self.radius / leeway).powi(2)
    }

    /// The weight with which a cell uses up the budget at the radius, if it adds `bend` times its squared drift.
    fn weight_of(&self, bend: f64) -> f64 {
        bend * self.radius * self.radius / self.budget
    }

    /// `None` for a spread that is to be frozen.
    fn weigh(&self, side: usize) -> Option<WeighedSpread> {
        if self.is_fixed[side] {
            return None;
        }
        let rows = self.rows[side];
        let mut named: Vec<Weighed> =
            self.categories.iter().map(|category| self.weigh_count(side, category.counts)).collect();
        if self.contrast == Contrast::Ks {
            for cell in &mut named[..self.categories_before_widest_gap()] {
                cell.slope = [1.0, -1.0][side] / rows;
            }
        }
        // The shares add up to 1, so only how a slope differs from the mean matters.
        let shares = || self.categories.iter().map(|category| category.counts[side] / rows);
        let mean: f64 = shares().zip(&named).map(|(share, cell)| share * cell.slope).sum();
        for cell in &mut named {
            cell.slope -= mean;
        }
        let for_counts =
            shares().zip(&named).filter(|(share, _)| *share > 0.0).map(|(share, cell)| share * share * cell.weight);
        let weight_of_rows = (for_counts.sum::<f64>() / ROWS_PART).max(self.confining(ROWS_LEEWAY * rows));
        let unlisted = Weighed { slope: -mean, ..self.weigh_count(side, [0.0; 2]) };
        Some(WeighedSpread { rows: Weighed { slope: 0.0, weight: weight_of_rows }, named, unlisted })
    }

    /// A count is either kept smooth or left rough, whichever gives it more room.
    fn weigh_count(&self, side: usize, counts: [f64; 2]) -> Weighed {
        let contrast = self.contrast;
        let rows = self.rows[side];
        let count = counts[side];
        if contrast == Contrast::Ks {
            // A ball of chi-square x moves a cumulative share by at most half the root of x.
            let for_gaps = self.radius.powi(2) / (rows * count.max(1.0) * (2.0 * GAP_REACH * self.budget).powi(2));
            return Weighed { slope: 0.0, weight: for_gaps };
        }
        let near = |side: usize| {
            let leeway = if self.is_fixed[side] { 0.0 } else { FEW_ROWS };
            share_range(Interval::around(counts[side], leeway), Interval::point(self.rows[side]))
        };
        let other = counts[1 - side] / self.rows[1 - side];
        let is_unmatched = contrast == Contrast::Kl && if side == 0 { other == 0.0 } else { other > 0.0 };
        let steepness = contrast.steepness(side, near(side), near(1 - side).hull(Interval::point(other)), 1.0 / rows);
        let steepness = if is_unmatched { f64::INFINITY } else { steepness.min(f64::MAX) };
        let rough = self.weight_of(steepness / rows).max(self.confining(FEW_ROWS + count));

        let above_kink = count - contrast.kink() * rows;
        let bend = contrast.bend(side, LIKELY_PART * count / rows, other) / (rows * rows);
        let bend = if self.is_fixed[1 - side] { bend / 2.0 } else { bend };
        let smooth = self.weight_of(bend).max(self.confining(COUNT_LEEWAY * above_kink));
        if above_kink > 0.0 && smooth <= rough {
            Weighed { slope: contrast.slope(side, count / rows, other) / rows, weight: smooth }
        } else {
            Weighed { slope: 0.0, weight: rough }
        }
    }

    fn categories_before_widest_gap(&self) -> usize {
        let gaps = cumulative_shares(self.categories, self.rows).map(|[p, q]| (p - q).abs());
        gaps.zip(1..).max_by(|(a, _), (b, _)| a.total_cmp(b)).map_or(0, |(_, count)| count)
    }

    /// For a contrast that has no value: leaves all but the reason for that free to move.
    fn keep_undefined(&self, side: usize) -> Option<WeighedSpread> {
        let empty = (0..2).find(|&side| self.rows[side] <= 0.0);
        if self.is_fixed[side] || empty == Some(side) {
            return None;
        }
        let free = Weighed { slope: 0.0, weight: 1.0 };
        let mut named = vec![free; self.categories.len()];
        let unmatched = self.categories.iter().zip(&mut named).filter(|(category, _)| category.counts[1] == 0.0);
        let surest = unmatched.max_by(|(a, _), (b, _)| a.counts[0].total_cmp(&b.counts[0]));
        if let Some((category, cell)) = surest.filter(|_| empty.is_none()) {
            cell.weight = self.confining(COUNT_LEEWAY * category.counts[side]);
        }
        Some(WeighedSpread { rows: free, named, unlisted: free })
    }
}
