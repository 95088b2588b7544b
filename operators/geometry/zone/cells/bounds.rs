//! Bounds statistics over a zone's cells in closed form.
//!
//! A block's value is a sum over cells, each a tangent plus a multiple of its squared drift. Drifts are integers,
//! so `|d| <= d^2`, which is what bounds the countless cells that nobody has seen yet.

use super::block::{BlockView, Entry};
use super::shape::{CellZone, Limit, Measure};
use crate::geometry::arithmetic::interval::{Interval, ROUNDING, Span};
use crate::geometry::function::model::{BlockKind, Model, Statistic};
use crate::geometry::function::totals::Totals;
use crate::geometry::proof::region::SLACK;
use crate::synopses::median;

/// `d ln d <= BIRTH d^2`, for a count that starts at zero.
const BIRTH: f64 = 0.37;

/// A cell as a zone measures it.
struct Measured {
    entry: Entry,
    slope: f64,
    normal: f64,
    /// One over its weight and over its partner's, or 0 where frozen.
    freedom: [f64; 2],
}

/// The totals as seen from a zone, ready to be bounded at any size of it.
pub(crate) struct Survey<'a> {
    model: &'a Model,
    totals: &'a Totals,
    /// For each block whose value is a sum over cells.
    cells: Vec<Vec<Measured>>,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(model: &'a Model, totals: &'a Totals, zone: &CellZone) -> Self {
        let freedom = |measure: Measure| if measure.is_frozen() { 0.0 } else { 1.0 / measure.weight() as f64 };
        let measured = |index: usize| {
            let view = BlockView::new(model, totals, index);
            let is_open = zone.limits[index].radius > 0.0 && zone.limits[index] != Limit::NONE;
            let measure = |entry: Entry| {
                let lanes = [entry.offset, view.partner(entry.offset).unwrap_or(entry.offset)];
                let [own, partner] = lanes.map(|offset| &zone.lanes[view.block.first_lane + offset]);
                let [own, partner] =
                    [own, partner].map(|lane| entry.name.map_or(lane.unlisted, |name| lane.measure(name)));
                Measured {
                    entry,
                    slope: view.slope(entry),
                    normal: own.slope.into(),
                    freedom: [own, partner].map(freedom),
                }
            };
            if is_open { view.entries(Some(zone)).into_iter().map(measure).collect() } else { Vec::new() }
        };
        Self { model, totals, cells: (0..model.blocks.len()).map(measured).collect() }
    }

    /// What each statistic can be within `scale` times the limits, or `None` if it cannot change.
    pub(crate) fn spans(&self, limits: &[Limit], scale: f64) -> Vec<Option<Span>> {
        // Rounding to single precision must not shrink a limit.
        let limit = |block: usize| limits[block].scaled(scale * (1.0 + 1e-6), scale * (1.0 + 1e-6));
        self.model.statistics.iter().map(|statistic| self.span(statistic, limit)).collect()
    }

    fn span(&self, statistic: &Statistic, limit: impl Fn(usize) -> Limit) -> Option<Span> {
        let (model, totals) = (self.model, self.totals);
        let steps = |block: usize| f64::from(limit(block).half_width).floor();
        match statistic {
            Statistic::Median(blocks) if model.blocks[blocks.start].kind == BlockKind::Wave => {
                let range = Interval::around(totals.block(model, blocks.start), steps(blocks.start) / 2.0);
                (range.width() > 0.0).then(|| Span::defined(range.outward().within(Interval::NOT_NEGATIVE)))
            }
            Statistic::Median(blocks) if blocks.clone().all(|block| limit(block).radius < 1.0) => None,
            Statistic::Median(blocks) => {
                let spans: Vec<_> = blocks.clone().map(|block| self.block_span(block, limit(block))).collect();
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

    fn block_span(&self, index: usize, limit: Limit) -> Span {
        let (view, cells) = (BlockView::new(self.model, self.totals, index), &self.cells[index]);
        let (half_width, radius) = (f64::from(limit.half_width), f64::from(limit.radius));
        let reach = |freedom: f64| (radius * (1.0 + SLACK) * freedom.sqrt()).floor();
        let Some(first) = cells.first() else { return Span::ANY };
        let rows = Interval::around(view.rows, reach(first.freedom[0]));
        // A retraction can be reported before the row that it retracts.
        if view.is_per_row() && cells.iter().any(|cell| cell.entry.count < 0.0) {
            return Span::ANY;
        } else if view.value.is_nan() {
            let infinite = |&Measured { entry, freedom, .. }: &Measured| {
                entry.offset == 1 && entry.count > reach(freedom[0]) && entry.partner + reach(freedom[1]) == 0.0
            };
            let diverges = view.block.kind == BlockKind::Divergence && cells.iter().any(infinite);
            return if diverges || rows.high == 0.0 { Span::NULL } else { Span::ANY };
        }

        let (mut own, mut shared, mut slab, mut curved) = (0.0, 0.0, 0.0, Interval::ZERO);
        let mut unlisted = Vec::new();
        for cell @ &Measured { entry, slope, normal, freedom: [freedom, _] } in cells {
            let Some(curve) = bend(view.block.kind, entry, |side| reach(cell.freedom[side])) else { return Span::ANY };
            if radius * radius * freedom * (1.0 + 4.0 * SLACK) < 1.0 {
                continue;
            }
            curved = curved.hull(curve * freedom);
            if entry.name.is_none() {
                unlisted.push(cell);
            } else {
                own += slope * slope * freedom;
                shared += slope * normal * freedom;
                slab += normal * normal * freedom;
            }
        }
        // The slope is split into a multiple of the slab's normal, and a rest that only the ball bounds.
        let linear = |multiple: f64| {
            let rest = (own - 2.0 * multiple * shared + multiple * multiple * slab).max(0.0) + 1e-9 * own;
            let unseen = unlisted.iter().map(|cell| (cell.slope - multiple * cell.normal).abs() * cell.freedom[0]);
            let along = if multiple == 0.0 { 0.0 } else { multiple.abs() * half_width };
            along + rest.sqrt() * radius + unseen.fold(0.0, f64::max) * radius * radius
        };
        let linear = if slab > 0.0 { linear(shared / slab).min(linear(0.0)) } else { linear(0.0) };
        let mut change = (curved * (radius * radius)).widened(linear) * (1.0 + SLACK);
        let mut noise = ROUNDING * view.value.abs();
        if view.is_per_row() {
            if rows.low < 1.0 {
                return Span::ANY;
            }
            change = change * rows.reciprocal();
            noise += ROUNDING * (1.0 + rows.high.ln()) * rows.high / rows.low;
        }
        let range = (change + view.value).widened(noise).outward();
        match view.block.kind {
            _ if !range.is_finite() => Span::ANY,
            BlockKind::Dot => Span::defined(range),
            _ => Span::defined(range.within(Interval::NOT_NEGATIVE)),
        }
    }
}

/// What multiplies a cell's squared drift, given how far it (0) and its partner (1) can move.
/// `None` if the block's value may become undefined.
#[inline]
fn bend(kind: BlockKind, entry: Entry, reach: impl Fn(usize) -> f64) -> Option<Interval> {
    // (c + d) ln(1 + d / c) - d over d^2, which rises from 1 / 2c to 1 / c as d falls to -c.
    let own =
        || if entry.count > 0.0 { (1.0 + (reach(0) / entry.count).min(1.0)) / (2.0 * entry.count) } else { BIRTH };
    Some(match kind {
        BlockKind::Square => Interval::new(0.0, 1.0),
        BlockKind::Dot => Interval::around(0.0, 0.5),
        BlockKind::Divergence if entry.offset == 0 => Interval::ZERO,
        BlockKind::Divergence => {
            let (is_p, (p, q)) = (entry.offset == 1, entry.pair());
            let least_q = q - reach(usize::from(is_p));
            if p == 0.0 && reach(usize::from(!is_p)) == 0.0 {
                Interval::ZERO
            } else if least_q < 1.0 {
                return None;
            } else if p == 0.0 {
                let shift = (q / least_q).ln();
                if is_p { Interval::new(-shift, BIRTH + shift) } else { Interval::ZERO }
            } else {
                // p ln p, then -p ln q, then the product of their drifts shared between the two.
                let convex = if is_p { own() } else { p / (2.0 * q * least_q) };
                Interval::new(0.0, convex + if is_p { q / p } else { p / q } / (2.0 * least_q))
            }
        }
        kind => Interval::new(0.0, own()) * kind.sign(entry.offset),
    })
}
