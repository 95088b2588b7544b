//! Bounds statistics over a zone's cells in closed form.
//!
//! Most blocks' values are sums over cells, each a tangent plus a multiple of its squared drift. `spreads` and `cuts`
//! bound the others.

use std::ops::Range;

use super::block::{BlockView, Entry, Side};
use super::cuts::CutSurvey;
use super::shape::CellZone;
use super::slopes::{Gait, Slopes};
use super::spreads::SpreadSurvey;
use crate::geometry::arithmetic::interval::{Interval, ROUNDING, Span};
use crate::geometry::arithmetic::vector::SLACK;
use crate::geometry::function::model::{BlockKind, Model, Statistic};
use crate::geometry::function::ranking::Ranking;
use crate::geometry::function::totals::Totals;
use crate::geometry::zone::limit::Limit;
use crate::synopses::median;

/// `d ln d <= BIRTH d^2`, for a count that starts at zero. It is just over `1 / e`.
const BIRTH: f64 = 0.37;
/// Covers the rounding of a limit to single precision, which must not shrink it.
const SINGLE_ROUNDING: f64 = 1e-6;

/// A cell as a zone measures it.
struct Measured {
    entry: Entry,
    /// Of the block's value.
    slope: f64,
    gait: Gait,
    partners_gait: Gait,
}

impl Measured {
    fn new(view: &BlockView, zone: &CellZone, entry: Entry) -> Self {
        let measure_in = |offset: usize| {
            let lane = &zone.lanes[view.block.first_lane + offset];
            entry.name.map_or(lane.unlisted, |name| lane.measure(name))
        };
        let own = measure_in(entry.offset);
        let partners = view.partner(entry.offset).map_or(own, measure_in);
        Self { entry, slope: view.slope(entry), gait: own.into(), partners_gait: partners.into() }
    }

    fn leeway(&self, radius: f64) -> f64 {
        self.gait.leeway(radius)
    }

    fn partners_leeway(&self, radius: f64) -> f64 {
        self.partners_gait.leeway(radius)
    }

    /// Whether it is a divergence's `p` that stays above zero while its `q` stays at zero.
    fn stays_unmatched(&self, radius: f64) -> bool {
        let Entry { offset, count, partner, .. } = self.entry;
        offset == 1 && count > self.leeway(radius) && partner + self.partners_leeway(radius) == 0.0
    }

    /// What multiplies its squared drift in the block's value. `None` if that value may become undefined.
    #[inline]
    fn bend(&self, kind: BlockKind, radius: f64) -> Option<Interval> {
        match kind {
            BlockKind::Square => Some(Interval::new(0.0, 1.0)),
            // |a b| <= (a^2 + b^2) / 2.
            BlockKind::Dot => Some(Interval::around(0.0, 0.5)),
            BlockKind::Divergence if self.entry.offset == 0 => Some(Interval::ZERO),
            BlockKind::Divergence => self.bend_of_divergence(radius),
            _ => Some(Interval::new(0.0, self.bend_of_entropy(radius)) * kind.sign(self.entry.offset)),
        }
    }

    /// That of `c ln c`: `(c + d) ln(1 + d / c) - d` over `d^2`,
    /// which rises from `1 / 2c` to `1 / c` as `d` falls to `-c`.
    fn bend_of_entropy(&self, radius: f64) -> f64 {
        let count = self.entry.count;
        if count > 0.0 { (1.0 + (self.leeway(radius) / count).min(1.0)) / (2.0 * count) } else { BIRTH }
    }

    /// That of `p ln(p / q)`.
    fn bend_of_divergence(&self, radius: f64) -> Option<Interval> {
        let (p, q) = self.entry.pair();
        let side = self.entry.side();
        let (leeway_of_p, leeway_of_q) = match side {
            Side::P => (self.leeway(radius), self.partners_leeway(radius)),
            Side::Q => (self.partners_leeway(radius), self.leeway(radius)),
        };
        if p == 0.0 && leeway_of_p == 0.0 {
            return Some(Interval::ZERO);
        }
        let least_q = q - leeway_of_q;
        if least_q < 1.0 {
            return None;
        }
        Some(match side {
            Side::P if p == 0.0 => {
                let shift_of_logarithm = (q / least_q).ln();
                Interval::new(-shift_of_logarithm, BIRTH + shift_of_logarithm)
            }
            Side::Q if p == 0.0 => Interval::ZERO,
            // That of p ln p or of -p ln q, and this side's part of the product of the two drifts.
            Side::P => Interval::new(0.0, self.bend_of_entropy(radius) + q / p / (2.0 * least_q)),
            Side::Q => Interval::new(0.0, p / (2.0 * q * least_q) + p / q / (2.0 * least_q)),
        })
    }
}

/// One block as seen from a zone.
enum Surveyed {
    /// Empty unless its value is a sum over cells that the zone lets move.
    Cells(Vec<Measured>),
    Spreads(SpreadSurvey),
    /// `None` if it is frozen.
    Quantile(Option<CutSurvey>),
}

impl Surveyed {
    fn new(model: &Model, totals: &Totals, zone: &CellZone, index: usize) -> Self {
        let block = model.blocks[index];
        let limit = zone.limits[index];
        match block.kind {
            BlockKind::Quantile { rank, grid } => {
                let survey =
                    |cuts| CutSurvey::new(totals.ranking(index).unwrap_or(&Ranking::default()), rank, grid, cuts);
                Self::Quantile(zone.lanes[block.first_lane].cuts.map(survey))
            }
            _ if limit.radius == 0.0 || limit == Limit::NONE => Self::Cells(Vec::new()),
            BlockKind::Spreads { contrast, .. } => Self::Spreads(SpreadSurvey::new(totals, block, contrast, zone)),
            _ => {
                let view = BlockView::new(model, totals, index);
                Self::Cells(
                    view.entries(Some(zone)).into_iter().map(|entry| Measured::new(&view, zone, entry)).collect(),
                )
            }
        }
    }
}

/// The totals as seen from a zone, ready to be bounded at any size of it.
pub(crate) struct Survey<'a> {
    model: &'a Model,
    totals: &'a Totals,
    blocks: Vec<Surveyed>,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(model: &'a Model, totals: &'a Totals, zone: &CellZone) -> Self {
        debug_assert_eq!(zone.limits.len(), model.blocks.len());
        let blocks = (0..model.blocks.len()).map(|index| Surveyed::new(model, totals, zone, index)).collect();
        Self { model, totals, blocks }
    }

    /// What each statistic can be within `scale` times the limits, or `None` if it cannot change.
    pub(crate) fn spans(&self, limits: &[Limit], scale: f64) -> Vec<Option<Span>> {
        let scale = scale * (1.0 + SINGLE_ROUNDING);
        let limit = |block: usize| limits[block].scaled(scale, scale);
        let span = |statistic: &Statistic| match statistic {
            Statistic::Median(blocks) if self.model.blocks[blocks.start].kind == BlockKind::Wave => {
                self.wave_span(blocks.start, limit(blocks.start))
            }
            Statistic::Median(blocks) if let Surveyed::Quantile(cuts) = &self.blocks[blocks.start] => {
                cuts.as_ref().map(|cuts| cuts.span(limit(blocks.start).half_width.into()))
            }
            Statistic::Median(blocks) => self.median_span(blocks.clone(), limit),
            Statistic::Distinct { levels, capacity } => Some(self.distinct_span(levels.clone(), *capacity, limit)),
        };
        self.model.statistics.iter().map(span).collect()
    }

    fn wave_span(&self, block: usize, limit: Limit) -> Option<Span> {
        // Its cell is twice its value.
        let range = Interval::around(self.totals.block(self.model, block), limit.whole_steps() / 2.0);
        (range.width() > 0.0).then(|| Span::defined(range.outward().within(Interval::NOT_NEGATIVE)))
    }

    fn median_span(&self, blocks: Range<usize>, limit: impl Fn(usize) -> Limit) -> Option<Span> {
        if blocks.clone().all(|block| limit(block).radius < 1.0) {
            return None;
        }
        let mut lows = Vec::new();
        let mut highs = Vec::new();
        for block in blocks {
            match self.block_span(block, limit(block)) {
                Span { range: Some(range), may_be_null: false } => {
                    lows.push(range.low);
                    highs.push(range.high);
                }
                undefined => return Some(undefined),
            }
        }
        // A median rises with each of its arguments.
        Some(Span::defined(Interval::new(median(&mut lows), median(&mut highs))))
    }

    /// Covers every level that may be the first within capacity.
    fn distinct_span(&self, levels: Range<usize>, capacity: f64, limit: impl Fn(usize) -> Limit) -> Span {
        let mut span = Span::default();
        for (level, block) in levels.clone().enumerate() {
            if self.totals.overflowed(self.model, levels.end, level) {
                continue;
            }
            let size = Interval::around(self.totals.block(self.model, block), limit(block).whole_steps());
            if size.low <= capacity {
                let usable = size.within(Interval::new(0.0, capacity));
                span = span.hull(Span::defined(usable * 2f64.powi(level as i32)));
            }
            if size.high <= capacity {
                return span;
            }
        }
        span.hull(Span::NULL)
    }

    fn block_span(&self, index: usize, limit: Limit) -> Span {
        let cells = match &self.blocks[index] {
            Surveyed::Cells(cells) => cells,
            Surveyed::Spreads(spreads) => return spreads.span(limit),
            Surveyed::Quantile(_) => return Span::ANY,
        };
        let view = BlockView::new(self.model, self.totals, index);
        let radius = f64::from(limit.radius);
        let Some(first) = cells.first() else { return Span::ANY };
        // For a value per row, the first cell counts the rows.
        let rows = Interval::around(view.rows, first.leeway(radius));
        // A retraction can be reported before the row that it retracts.
        if view.is_per_row() && cells.iter().any(|cell| cell.entry.count < 0.0) {
            return Span::ANY;
        }
        if view.value.is_nan() {
            let diverges =
                view.block.kind == BlockKind::Divergence && cells.iter().any(|cell| cell.stays_unmatched(radius));
            return if diverges || rows.high == 0.0 { Span::NULL } else { Span::ANY };
        }
        let range = change_of_sum(view.block.kind, cells, limit).and_then(|change| range_of_value(&view, change, rows));
        match range {
            None => Span::ANY,
            Some(range) if view.block.kind == BlockKind::Dot => Span::defined(range),
            Some(range) => Span::defined(range.within(Interval::NOT_NEGATIVE)),
        }
    }
}

/// How far the sum over a block's cells can move within a limit. `None` if it may become undefined.
fn change_of_sum(kind: BlockKind, cells: &[Measured], limit: Limit) -> Option<Interval> {
    let radius = f64::from(limit.radius);
    let mut slopes = Slopes::default();
    // The weighted squares of the drifts add up to at most the squared radius, so the worst cell bounds them all.
    let mut worst_bend = Interval::ZERO;
    for cell in cells {
        let bend = cell.bend(kind, radius)?;
        if !cell.gait.may_move(radius) {
            continue;
        }
        worst_bend = worst_bend.hull(bend * cell.gait.freedom);
        match cell.entry.name {
            Some(_) => slopes.add(cell.slope, cell.gait),
            None => slopes.add_unlisted(cell.slope, cell.gait),
        }
    }
    let linear = slopes.bound(f64::from(limit.half_width), radius);
    Some((worst_bend * (radius * radius)).widened(linear) * (1.0 + SLACK))
}

/// Where a block's value lies when its sum moves by `change`. `None` if it may be undefined or has no bound.
fn range_of_value(view: &BlockView, mut change: Interval, rows: Interval) -> Option<Interval> {
    let mut noise = ROUNDING * view.value.abs();
    if view.is_per_row() {
        if rows.low < 1.0 {
            return None;
        }
        change = change * rows.reciprocal();
        noise += ROUNDING * (1.0 + rows.high.ln()) * rows.high / rows.low;
    }
    let range = (change + view.value).widened(noise).outward();
    range.is_finite().then_some(range)
}
