//! Bounds a contrast of two spreads over a zone's cells, in closed form.
//!
//! If a count drifts by `d` and its spread's `n` rows by `e`, its share `p` moves by `(d - p e) / (n + e)`. A term is
//! bounded by its tangent and its curvature in a share that stays above the kink, and by its steepness in any other.

use super::shape::CellZone;
use super::slopes::{Gait, Slopes};
use crate::geometry::arithmetic::interval::{Interval, Span};
use crate::geometry::arithmetic::vector::SLACK;
use crate::geometry::function::contrast::{Category, Contrast, cumulative_shares, share_range};
use crate::geometry::function::model::Block;
use crate::geometry::function::totals::Totals;
use crate::geometry::zone::limit::Limit;

/// Covers the rounding of a sum of many logarithms, as a part of one more than its size.
const ROUNDING_OF_TERMS: f64 = 1e-11;

/// Everything here comes in pairs, with one for each spread.
pub(super) struct SpreadSurvey {
    contrast: Contrast,
    value: f64,
    rows: [f64; 2],
    gaits_of_rows: [Gait; 2],
    /// Those that have a count or are listed, and the gaits of their counts.
    categories: Vec<Category>,
    gaits: Vec<[Gait; 2]>,
    unlisted: [Gait; 2],
}

/// What one spread adds to the change of a sum of terms, besides its tangent.
#[derive(Clone, Copy, Default)]
struct Remainder {
    /// The most that a smooth share's curvature, and that a rough one's steepness, adds for each unit of squared radius.
    worst_bend: f64,
    worst_steepness: f64,
    /// The same two for a drift of the rows alone: what multiplies its square, and its size.
    bend_of_rows: f64,
    steepness_of_rows: f64,
}

impl SpreadSurvey {
    pub(super) fn new(totals: &Totals, block: Block, contrast: Contrast, zone: &CellZone) -> Self {
        let lanes = block.spread_lanes().map(|lane| &zone.lanes[lane + 1]);
        let listed = lanes.iter().flat_map(|lane| lane.listed.keys().copied());
        let (categories, rows) = totals.spreads(block, contrast, listed);
        Self {
            contrast,
            value: contrast.value(&categories, rows),
            rows,
            gaits_of_rows: block.spread_lanes().map(|lane| zone.lanes[lane].measure(0).into()),
            gaits: categories.iter().map(|category| lanes.map(|lane| lane.measure(category.name).into())).collect(),
            categories,
            unlisted: lanes.map(|lane| lane.unlisted.into()),
        }
    }

    pub(super) fn span(&self, limit: Limit) -> Span {
        let radius = f64::from(limit.radius);
        let rows = [0, 1].map(|side| Interval::around(self.rows[side], self.gaits_of_rows[side].leeway(radius)));
        // A retraction can be reported before the row that it retracts.
        let has_negatives = self.categories.iter().any(|category| category.counts.iter().any(|&count| count < 0.0));
        if rows.iter().any(|rows| rows.high <= 0.0) || self.stays_unmatched(radius) {
            return Span::NULL;
        }
        if has_negatives || self.value.is_nan() || rows.iter().any(|rows| rows.low < 1.0) {
            return Span::ANY;
        }
        let range = if self.contrast == Contrast::Ks { self.widest_gap(limit, rows) } else { self.sum(limit, rows) };
        if !range.is_finite() {
            return Span::ANY;
        }
        Span::defined(range.widened(ROUNDING_OF_TERMS * (1.0 + range.magnitude())).within(self.contrast.range()))
    }

    /// Whether some category is sure to keep a Kullback-Leibler divergence infinite.
    fn stays_unmatched(&self, radius: f64) -> bool {
        let is_unmatched = |(Category { counts: [p, q], .. }, gaits): (&Category, &[Gait; 2])| {
            *p > gaits[0].leeway(radius) && q + gaits[1].leeway(radius) == 0.0
        };
        self.contrast == Contrast::Kl && self.categories.iter().zip(&self.gaits).any(is_unmatched)
    }

    /// The most that a function moves which is linear in the shares, given its slopes in each spread's cells as they
    /// would be if the rows stayed as many.
    fn bound_of_tangent(&self, slopes: &[Slopes; 2], limit: Limit, rows: [Interval; 2]) -> f64 {
        let radius = f64::from(limit.radius);
        let mut both = slopes[0].clone();
        both.add_all(&slopes[1], 1.0);
        let whole = both.bound(limit.half_width.into(), radius);
        let by_ball = slopes.each_ref().map(|slopes| slopes.bound_by_ball(radius));
        let mut bound = whole;
        for side in 0..2 {
            // This side's part is stretched by the drift of its rows, with which it shares the ball.
            let gait = self.gaits_of_rows[side].within(radius);
            let by_sharing = by_ball[side] * gait.freedom.sqrt() * radius / 2.0;
            let by_slab = (whole + by_ball[1 - side]) * gait.leeway(radius);
            bound += by_sharing.min(by_slab) / rows[side].low;
        }
        bound * (1.0 + SLACK)
    }
}

/// A sum of terms.
impl SpreadSurvey {
    /// Not finite if some term may not be.
    fn sum(&self, limit: Limit, rows: [Interval; 2]) -> Interval {
        let radius = f64::from(limit.radius);
        let mut remainders = [Remainder::default(); 2];
        let mut take = |counts, gaits| self.take_term(counts, gaits, radius, rows, &mut remainders);
        let named = self.categories.iter().zip(&self.gaits).map(|(category, &gaits)| take(category.counts, gaits));
        let Some(slopes) = named.collect::<Option<Vec<[f64; 2]>>>() else { return Interval::ALL };
        if take([0.0; 2], self.unlisted).is_none() {
            return Interval::ALL;
        }

        let slopes = [0, 1].map(|side| self.slopes_in_cells(side, &slopes, radius));
        let mut either_way = self.bound_of_tangent(&slopes, limit, rows);
        let mut steepness = 0.0f64;
        let mut bend = 0.0f64;
        for (remainder, gait) in remainders.iter().zip(self.gaits_of_rows) {
            either_way += remainder.steepness_of_rows * gait.leeway(radius);
            steepness = steepness.max(remainder.worst_steepness);
            bend = bend.max(remainder.worst_bend + remainder.bend_of_rows * gait.within(radius).freedom);
        }
        // The weighted squares of the drifts add up to at most the squared radius, so the worst cell bounds them all.
        let beyond_tangent = Interval::new(-steepness, steepness.max(bend)) * (radius * radius);
        (beyond_tangent.widened(either_way) * (1.0 + SLACK)) + self.value
    }

    /// Adds one category to the remainders, and returns its term's slope in each share that is smooth. `None` if the
    /// term may be infinite.
    fn take_term(
        &self,
        counts: [f64; 2],
        gaits: [Gait; 2],
        radius: f64,
        rows: [Interval; 2],
        remainders: &mut [Remainder; 2],
    ) -> Option<[f64; 2]> {
        let contrast = self.contrast;
        let shares = [0, 1].map(|side| counts[side] / self.rows[side]);
        let ranges =
            [0, 1].map(|side| share_range(Interval::around(counts[side], gaits[side].leeway(radius)), rows[side]));
        if contrast == Contrast::Kl && ranges[0].high > 0.0 && ranges[1].low == 0.0 {
            return None;
        }
        let is_smooth = ranges.map(|range| range.low > contrast.kink());
        // Where both shares are smooth and move, their product is bounded by their squares.
        let are_joint = is_smooth == [true; 2] && ranges.iter().all(|range| range.width() > 0.0);
        let mut slopes = [0.0; 2];
        for side in (0..2).filter(|&side| ranges[side].width() > 0.0) {
            let (own, other) = (ranges[side], ranges[1 - side]);
            let freedom = gaits[side].within(radius).freedom;
            let remainder = &mut remainders[side];
            if is_smooth[side] {
                // Taylor's remainder weighs the curvature twice as much at the start of a step as at its end.
                let bend_at = |share| contrast.bend(side, share, other.high);
                let mean_bend = (2.0 * bend_at(shares[side]) + bend_at(own.low)) / 3.0;
                let bend = mean_bend * if are_joint { 1.0 } else { 0.5 } / rows[side].low.powi(2);
                remainder.worst_bend = remainder.worst_bend.max(bend * freedom);
                remainder.bend_of_rows += bend * shares[side].powi(2);
                slopes[side] = contrast.slope(side, shares[side], shares[1 - side]);
            } else {
                let steepness = contrast.steepness(side, own, other, 1.0 / rows[side].high) / rows[side].low;
                remainder.worst_steepness = remainder.worst_steepness.max(steepness * freedom);
                remainder.steepness_of_rows += steepness * shares[side];
            }
        }
        Some(slopes)
    }

    /// From a function's slopes in each category's shares.
    fn slopes_in_cells(&self, side: usize, in_shares: &[[f64; 2]], radius: f64) -> Slopes {
        let rows = self.rows[side];
        let weighted =
            self.categories.iter().zip(in_shares).map(|(category, slopes)| category.counts[side] * slopes[side]);
        let mean = weighted.sum::<f64>() / rows;
        let mut slopes = Slopes::default();
        for (in_shares, gaits) in in_shares.iter().zip(&self.gaits) {
            slopes.add((in_shares[side] - mean) / rows, gaits[side].within(radius));
        }
        slopes.add_unlisted(-mean / rows, self.unlisted[side].within(radius));
        slopes.add(0.0, self.gaits_of_rows[side].within(radius));
        slopes
    }
}

/// The widest gap between the cumulative shares.
impl SpreadSurvey {
    fn widest_gap(&self, limit: Limit, rows: [Interval; 2]) -> Interval {
        let radius = f64::from(limit.radius);
        let add = |mut so_far: [Slopes; 2], gaits: &[Gait; 2]| {
            for (slopes, gait) in so_far.iter_mut().zip(gaits) {
                slopes.add(1.0, gait.within(radius));
            }
            so_far
        };
        // For each place between two categories: the cells after it, each with a slope of 1.
        let mut later = vec![<[Slopes; 2]>::default()];
        for gaits in self.gaits.iter().rev() {
            later.push(add(later[later.len() - 1].clone(), gaits));
        }

        let mut earlier = <[Slopes; 2]>::default();
        let mut widest = Interval::ZERO;
        let places = std::iter::once([0.0; 2]).chain(cumulative_shares(&self.categories, self.rows));
        for (place, (shares, later)) in places.zip(later.iter().rev()).enumerate() {
            let slopes =
                [0, 1].map(|side| self.slopes_of_gap(side, shares[side], [&earlier[side], &later[side]], radius));
            let gap = Interval::around((shares[0] - shares[1]).abs(), self.bound_of_tangent(&slopes, limit, rows));
            widest = Interval::new(widest.low.max(gap.low), widest.high.max(gap.high));
            if let Some(gaits) = self.gaits.get(place) {
                earlier = add(earlier, gaits);
            }
        }
        widest
    }

    /// Those of one spread's part in the gap at a place where it has this cumulative share.
    fn slopes_of_gap(&self, side: usize, share: f64, [earlier, later]: [&Slopes; 2], radius: f64) -> Slopes {
        let scale = [1.0, -1.0][side] / self.rows[side];
        let mut slopes = Slopes::default();
        for (cells, slope) in [(earlier, 1.0 - share), (later, -share)] {
            slopes.add_all(cells, scale * slope);
            // A category that nobody has seen may lie on either side of the place.
            slopes.add_unlisted(scale * slope, self.unlisted[side].within(radius));
        }
        slopes.add(0.0, self.gaits_of_rows[side].within(radius));
        slopes
    }
}
