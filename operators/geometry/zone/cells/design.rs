//! Shapes the part of a zone that limits cells.

use super::block::{BlockView, Entry};
use super::shape::{CellZone, LaneZone, Limit, Measure};
use crate::geometry::function::model::{BlockKind, Model, Statistic};
use crate::geometry::function::totals::Totals;

impl CellZone {
    /// Opens the zone in a statistic's cells, so that the statistic can move by about `budget`.
    pub(crate) fn design(&mut self, model: &Model, totals: &Totals, statistic: &Statistic, budget: f64) {
        let counted = |grade: u8| LaneZone::uniform(Measure { slope: 1, grade });
        match statistic {
            _ if !(budget > 0.0 && budget.is_finite()) => {}
            Statistic::Median(blocks) => {
                for index in blocks.clone() {
                    let view = BlockView::new(model, totals, index);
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

impl BlockView<'_> {
    /// Shapes the block's lanes so that its value moves by about `budget` at the returned limit.
    fn design(&self, budget: f64, lanes: &mut [LaneZone]) -> Limit {
        // Information bends by about 1 / count, and the weights are rows / count, so rows scale both out.
        let scale = if self.is_per_row() { self.rows } else { 1.0 };
        let (budget, radius) = (budget * scale, budget.sqrt() * scale);
        let cells: Vec<_> = self
            .entries(None)
            .into_iter()
            .map(|entry| (entry, self.slope(entry), self.weight(entry, radius)))
            .collect();
        // Slopes are rounded to steps, each off by a step over the root of 12, which together cost a sixth of the budget.
        let spread = cells.iter().map(|(_, _, weight)| 1.0 / weight.max(1.0)).sum::<f64>().max(1.0);
        let steepest = cells.iter().map(|(_, slope, _)| slope.abs()).fold(0.0, f64::max);
        let step = (budget / 6.0 / (radius * (spread / 12.0).sqrt())).max(steepest / 1e6);
        let measure =
            |&(_, slope, weight): &(Entry, f64, f64)| Measure::weighing((slope / step).round() as i32, weight);
        for (lane, cells) in lanes.iter_mut().zip(cells.chunk_by(|a, b| a.0.offset == b.0.offset)) {
            let unlisted = cells.last().map_or(Measure::FROZEN, measure);
            let listed = cells.iter().filter_map(|cell| Some((cell.0.name?, measure(cell))));
            *lane = LaneZone { listed: listed.filter(|&(_, measure)| measure != unlisted).collect(), unlisted };
        }
        Limit::new(0.5 * budget / step, 0.7 * radius)
    }

    fn weight(&self, entry: Entry, radius: f64) -> f64 {
        // The least that a count is likely to fall to before the next design.
        let low = |count: f64| (0.8 * count - 2.0 * count.sqrt()).max(1.0);
        let within = |reach: f64| (radius / reach).powi(2);
        match self.block.kind {
            _ if !self.is_per_row() => 1.0,
            _ if entry.offset == 0 => within(0.25 * self.rows),
            BlockKind::Divergence => match (entry.pair(), entry.offset) {
                ((0.0, 0.0), 2) => self.rows,
                ((0.0, 0.0), _) | ((_, 0.0), 2) => f64::INFINITY,
                ((p, 0.0), _) => within(0.6 * p),
                ((p, _), 1) => 2.0 * self.rows / low(p),
                ((p, q), _) => (2.0 * self.rows * p.max(1.0) / (q * low(q))).max(within(0.4 * q)),
            },
            _ => self.rows / low(entry.count),
        }
    }
}
