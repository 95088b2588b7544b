//! Bounds statistics over a zone's cells in closed form, and shapes that part of a zone.
//!
//! A block's value is a sum over cells, each a tangent plus a multiple of its squared drift. Drifts are integers,
//! so `|d| <= d^2`, which is what bounds the countless cells that nobody has seen yet.

use super::cell_zone::{CellZone, LaneZone, Limit, Measure};
use super::interval::{Interval, ROUNDING, Span};
use super::model::{Block, BlockKind, Model, Statistic};
use super::region::SLACK;
use super::totals::Totals;
use crate::synopses::median;

/// `d ln d <= BIRTH d^2`, for a count that starts at zero.
const BIRTH: f64 = 0.37;

/// A name that stands for every cell of a lane that is zero and unlisted.
type Name = Option<u64>;

/// One block at the coordinator's totals.
struct View<'a> {
    block: Block,
    totals: &'a Totals,
    value: f64,
    rows: f64,
}

impl<'a> View<'a> {
    fn new(model: &Model, totals: &'a Totals, index: usize) -> Self {
        let block = model.blocks[index];
        Self { block, totals, value: totals.block(model, index), rows: totals.cell((block.first_lane, 0)) }
    }

    fn is_per_row(&self) -> bool {
        matches!(self.block.kind, BlockKind::Entropy | BlockKind::MutualInformation | BlockKind::Divergence)
    }

    fn count(&self, offset: usize, name: Name) -> f64 {
        name.map_or(0.0, |name| self.totals.cell((self.block.first_lane + offset, name)))
    }

    /// The cells of a lane that are not zero, or whose partner in another lane is not, or that `zone` lists.
    fn names(&self, offset: usize, zone: Option<&CellZone>) -> Vec<u64> {
        let first = self.block.first_lane;
        let lanes = match (self.block.kind, offset) {
            (BlockKind::Dot, _) => first..first + 2,
            (BlockKind::Divergence, 1..) => first + 1..first + 3,
            _ => first + offset..first + offset + 1,
        };
        let mut names = Vec::new();
        for lane in lanes {
            names.extend(self.totals.lanes[lane].keys());
            let listed = zone.into_iter().flat_map(|zone| zone.lanes[lane].listed.keys());
            names.extend(listed.filter(|name| !self.totals.lanes[lane].contains_key(name)));
        }
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The slope in one cell. For a value per row, it is that of `rows * (value - the value here)`.
    fn slope(&self, offset: usize, name: Name) -> f64 {
        let count = self.count(offset, name);
        match self.block.kind {
            BlockKind::Square => 2.0 * count,
            BlockKind::Dot => self.count(1 - offset, name),
            _ if offset == 0 || self.value.is_nan() => 0.0,
            BlockKind::Divergence => match (self.count(1, name), self.count(2, name), offset) {
                (0.0, q, 1) => -q.max(1.0).ln() - 1.0 - self.value,
                (p, q, 1) => (p / q).ln() - self.value,
                (0.0, ..) => 1.0,
                (p, q, _) => 1.0 - p / q,
            },
            kind => {
                let surprise = if count > 0.0 { (count / self.rows).ln() } else { -self.rows.ln() - 1.0 };
                kind.sign(offset) * surprise - if offset == 1 { self.value } else { 0.0 }
            }
        }
    }

    /// What multiplies a cell's squared drift, given how far each lane's cell of this name can move.
    /// `None` if the block's value may become undefined.
    fn bend(&self, offset: usize, name: Name, reach: impl Fn(usize) -> f64) -> Option<Interval> {
        // (c + d) ln(1 + d / c) - d over d^2, which rises from 1 / 2c to 1 / c as d falls to -c.
        let own =
            |count: f64, reach: f64| if count > 0.0 { (1.0 + (reach / count).min(1.0)) / (2.0 * count) } else { BIRTH };
        Some(match self.block.kind {
            BlockKind::Square => Interval::new(0.0, 1.0),
            BlockKind::Dot => Interval::around(0.0, 0.5),
            BlockKind::Divergence if offset == 0 => Interval::ZERO,
            BlockKind::Divergence => {
                let (p, q) = (self.count(1, name), self.count(2, name));
                let least_q = q - reach(2);
                if p == 0.0 && reach(1) == 0.0 {
                    Interval::ZERO
                } else if least_q < 1.0 {
                    return None;
                } else if p == 0.0 {
                    let shift = (q / least_q).ln();
                    if offset == 1 { Interval::new(-shift, BIRTH + shift) } else { Interval::ZERO }
                } else {
                    // p ln p, then -p ln q, then the product of their drifts shared between the two.
                    let convex = if offset == 1 { own(p, reach(1)) } else { p / (2.0 * q * least_q) };
                    Interval::new(0.0, convex + if offset == 1 { q / p } else { p / q } / (2.0 * least_q))
                }
            }
            kind => Interval::new(0.0, own(self.count(offset, name), reach(offset))) * kind.sign(offset),
        })
    }

    fn span(&self, zone: &CellZone, limit: Limit) -> Span {
        let (half_width, radius) = (f64::from(limit.half_width), f64::from(limit.radius));
        let measure = |offset: usize, name: Name| {
            let lane = &zone.lanes[self.block.first_lane + offset];
            name.map_or(lane.unlisted, |name| lane.measure(name))
        };
        let reach = |offset: usize, name: Name| match measure(offset, name) {
            measure if measure.is_frozen() => 0.0,
            measure => (radius * (1.0 + SLACK) / (measure.weight() as f64).sqrt()).floor(),
        };
        // A retraction can be reported before the row that it retracts.
        if self.is_per_row() && self.block.lanes().any(|lane| self.totals.lanes[lane].values().any(|&count| count < 0))
        {
            return Span::ANY;
        } else if self.value.is_nan() {
            let infinite = |&name: &u64| {
                self.count(1, Some(name)) > reach(1, Some(name))
                    && self.count(2, Some(name)) + reach(2, Some(name)) == 0.0
            };
            let diverges = self.block.kind == BlockKind::Divergence && self.names(1, None).iter().any(infinite);
            return if diverges || self.rows + reach(0, Some(0)) == 0.0 { Span::NULL } else { Span::ANY };
        }

        let (mut own, mut shared, mut slab, mut bend) = (0.0, 0.0, 0.0, Interval::ZERO);
        let mut unlisted = Vec::new();
        for offset in 0..self.block.kind.lanes() {
            let others = (offset > 0 || !self.is_per_row()).then_some(None);
            for name in self.names(offset, Some(zone)).into_iter().map(Some).chain(others) {
                let Some(curve) = self.bend(offset, name, |lane| reach(lane, name)) else { return Span::ANY };
                if reach(offset, name) == 0.0 {
                    continue;
                }
                let (slope, measure) = (self.slope(offset, name), measure(offset, name));
                let (normal, weight) = (f64::from(measure.slope), measure.weight() as f64);
                bend = bend.hull(curve * (1.0 / weight));
                if name.is_none() {
                    unlisted.push((slope, normal, weight));
                } else {
                    own += slope * slope / weight;
                    shared += slope * normal / weight;
                    slab += normal * normal / weight;
                }
            }
        }
        // The slope is split into a multiple of the slab's normal, and a rest that only the ball bounds.
        let linear = |multiple: f64| {
            let rest = (own - 2.0 * multiple * shared + multiple * multiple * slab).max(0.0) + 1e-11 * own;
            let unseen = unlisted.iter().map(|(slope, normal, weight)| (slope - multiple * normal).abs() / weight);
            let along = if multiple == 0.0 { 0.0 } else { multiple.abs() * half_width };
            along + rest.sqrt() * radius + unseen.fold(0.0, f64::max) * radius * radius
        };
        let linear = if slab > 0.0 { linear(shared / slab).min(linear(0.0)) } else { linear(0.0) };
        let mut change = (bend * (radius * radius)).widened(linear) * (1.0 + SLACK);
        let mut noise = ROUNDING * self.value.abs();
        if self.is_per_row() {
            let rows = Interval::around(self.rows, reach(0, Some(0)));
            if rows.low < 1.0 {
                return Span::ANY;
            }
            change = change * rows.reciprocal();
            noise += ROUNDING * (1.0 + rows.high.ln()) * rows.high / rows.low;
        }
        let range = (change + self.value).widened(noise).outward();
        match self.block.kind {
            _ if !range.is_finite() => Span::ANY,
            BlockKind::Dot => Span::defined(range),
            _ => Span::defined(range.within(Interval::NOT_NEGATIVE)),
        }
    }

    /// Shapes the block's lanes so that its value moves by about `budget` at the returned limit.
    fn design(&self, budget: f64, lanes: &mut [LaneZone]) -> Limit {
        let per_row = self.is_per_row();
        // Information bends by about 1 / count, and the weights are rows / count, so rows scale both out.
        let (budget, radius) =
            if per_row { (budget * self.rows, budget.sqrt() * self.rows) } else { (budget, budget.sqrt()) };
        // The least that a count is likely to fall to before the next design.
        let low = |count: f64| (0.8 * count - 2.0 * count.sqrt()).max(1.0);
        let weight = |offset: usize, name: Name| {
            let (count, keeps) = (self.count(offset, name), |share: f64| (radius / share).powi(2));
            match self.block.kind {
                _ if !per_row => 1.0,
                _ if offset == 0 => keeps(0.25 * self.rows),
                BlockKind::Divergence => match (self.count(1, name), self.count(2, name), offset) {
                    (0.0, 0.0, 2) => self.rows,
                    (0.0, 0.0, _) | (_, 0.0, 2) => f64::INFINITY,
                    (p, 0.0, _) => keeps(0.6 * p),
                    (p, _, 1) => 2.0 * self.rows / low(p),
                    (p, q, _) => (2.0 * self.rows * p.max(1.0) / (q * low(q))).max(keeps(0.4 * q)),
                },
                _ => self.rows / low(count),
            }
        };
        let names: Vec<_> = (0..lanes.len()).map(|offset| self.names(offset, None)).collect();
        let cells =
            || names.iter().enumerate().flat_map(|(offset, names)| names.iter().map(move |&name| (offset, Some(name))));
        // Slopes are rounded to steps, each off by a step over the root of 12, which together cost an eighth of the budget.
        let spread = cells().map(|(offset, name)| 1.0 / weight(offset, name).max(1.0)).sum::<f64>().max(1.0);
        let steepest = cells().map(|(offset, name)| self.slope(offset, name).abs()).fold(0.0, f64::max);
        let step = (budget / 8.0 / (radius * (spread / 12.0).sqrt())).max(steepest / 1e6);
        let measure = |offset: usize, name: Name| {
            Measure::weighing((self.slope(offset, name) / step).round() as i32, weight(offset, name))
        };
        for (offset, lane) in lanes.iter_mut().enumerate() {
            *lane = LaneZone::uniform(measure(offset, (per_row && offset == 0).then_some(0)));
            let listed = names[offset].iter().map(|&name| (name, measure(offset, Some(name))));
            lane.listed = listed.filter(|&(_, measure)| measure != lane.unlisted).collect();
        }
        Limit::new(0.5 * budget / step, 0.7 * radius)
    }
}

impl CellZone {
    /// What a statistic can be over `scale` times the zone, or `None` if it cannot change.
    pub(crate) fn span(&self, model: &Model, totals: &Totals, statistic: &Statistic, scale: f64) -> Option<Span> {
        // Rounding to single precision must not shrink a limit.
        let limit = |block: usize| self.limits[block].scaled(scale * (1.0 + 1e-6), scale * (1.0 + 1e-6));
        let steps = |block: usize| f64::from(limit(block).half_width).floor();
        match statistic {
            Statistic::Median(blocks) if model.blocks[blocks.start].kind == BlockKind::Wave => {
                let range = Interval::around(totals.block(model, blocks.start), steps(blocks.start) / 2.0);
                (range.width() > 0.0).then(|| Span::defined(range.outward().within(Interval::NOT_NEGATIVE)))
            }
            Statistic::Median(blocks) if blocks.clone().all(|block| limit(block).radius < 1.0) => None,
            Statistic::Median(blocks) => {
                let spans: Vec<_> =
                    blocks.clone().map(|block| View::new(model, totals, block).span(self, limit(block))).collect();
                if let Some(&unbounded) = spans.iter().find(|span| span.may_be_null) {
                    return Some(unbounded);
                }
                // A median rises with each of its arguments.
                let end = |end: fn(Interval) -> f64| {
                    median(&mut spans.iter().filter_map(|span| span.range.map(end)).collect::<Vec<_>>())
                };
                Some(Span::defined(Interval::new(end(|range| range.low), end(|range| range.high))))
            }
            Statistic::Distinct { levels, capacity } => {
                let mut span = Span::default();
                for (level, block) in
                    levels.clone().enumerate().filter(|&(level, _)| !totals.overflowed(model, levels.end, level))
                {
                    let size = Interval::around(totals.block(model, block), steps(block));
                    if size.low <= *capacity {
                        let usable = size.within(Interval::new(0.0, *capacity));
                        span = span.hull(Span::defined(usable * 2f64.powi(level as i32)));
                    }
                    if size.high <= *capacity {
                        return Some(span);
                    }
                }
                Some(span.hull(Span::NULL))
            }
        }
    }

    /// Opens the zone in a statistic's cells, so that the statistic can move by about `budget`.
    pub(crate) fn design(&mut self, model: &Model, totals: &Totals, statistic: &Statistic, budget: f64) {
        let counted = |grade: u8| LaneZone::uniform(Measure { slope: 1, grade });
        match statistic {
            _ if !(budget > 0.0 && budget.is_finite()) => {}
            Statistic::Median(blocks) => {
                for index in blocks.clone() {
                    let view = View::new(model, totals, index);
                    if view.block.kind == BlockKind::Wave {
                        self.lanes[view.block.first_lane] = counted(0);
                        self.limits[index] = Limit::new(2.0 * budget, 0.0);
                    } else if view.rows > 0.0 || !view.is_per_row() {
                        self.limits[index] = view.design(budget, &mut self.lanes[view.block.lanes()]);
                    }
                }
            }
            Statistic::Distinct { levels, capacity } => {
                let mut out_of_reach = false;
                for (level, block) in levels.clone().enumerate() {
                    let (size, allowed) = (totals.block(model, block), budget / 2f64.powi(level as i32));
                    self.lanes[model.blocks[block].first_lane] = counted(1);
                    if out_of_reach || totals.overflowed(model, levels.end, level) {
                        self.limits[block] = Limit::NONE;
                    } else {
                        self.limits[block] = Limit::new(allowed.max(0.4 * (size - capacity)), 0.0);
                        out_of_reach = size + 3.0 * allowed <= *capacity;
                    }
                }
            }
        }
    }
}
