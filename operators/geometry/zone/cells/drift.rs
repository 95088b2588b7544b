//! A site's running measure of its drift in the cells.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::cuts::Classes;
use super::shape::{CellZone, LaneZone, Measure};
use crate::geometry::function::model::{BlockKind, Cell, Model};
use crate::geometry::function::totals::Change;
use crate::geometry::zone::limit::{Gauge, Limit};

/// The sums of the measures of one block's drifts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tally {
    along: i128,
    squared: i128,
    /// How many frozen cells have moved.
    thawed: i64,
    /// In place of those, for a quantile that has cuts.
    classes: Classes,
}

impl Tally {
    /// Takes in that a cell's drift has gone from one value to another.
    #[inline]
    fn follow(&mut self, kind: BlockKind, lane: &LaneZone, name: u64, [before, after]: [i64; 2]) {
        if let (BlockKind::Quantile { grid, .. }, Some(cuts)) = (kind, lane.cuts) {
            return self.classes.add(cuts.class_of(grid.number(name)), after.wrapping_sub(before));
        }
        let measure = lane.measure(name);
        self.add(measure, before, -1);
        self.add(measure, after, 1);
    }

    #[inline]
    fn add(&mut self, measure: Measure, drift: i64, sign: i64) {
        if measure.is_frozen() {
            self.thawed += sign * i64::from(drift != 0);
        } else {
            let drift = i128::from(drift);
            let signed = drift * i128::from(sign);
            self.along += signed * i128::from(measure.slope);
            self.squared = self.squared.wrapping_add((signed * drift).wrapping_mul(measure.weight().into()));
        }
    }

    #[inline]
    fn gauge(&self, kind: BlockKind, limit: Limit) -> Gauge {
        let along = self.along.unsigned_abs() as f64;
        let squared = self.squared as f64;
        if self.thawed > 0 {
            Gauge::BEYOND
        } else if let BlockKind::Quantile { rank, .. } = kind {
            limit.gauge(self.classes.greatest_excess(rank), 0.0)
        } else if kind == BlockKind::Union {
            // Items gained and lost do not cancel in a union: the greater number counts.
            limit.gauge((along + squared) / 2.0, 0.0)
        } else {
            limit.gauge(along, squared.sqrt())
        }
    }
}

/// Changes to cells, measured against a zone in integers, at a cost that does not grow with their number.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CellDrift {
    /// None is zero.
    cells: HashMap<Cell, i64>,
    /// Against the zone that was last measured. It is empty until a zone has been.
    blocks: Vec<Tally>,
}

impl CellDrift {
    /// Without a zone the change is only kept, until [`Self::measure`].
    #[inline]
    pub(crate) fn add(&mut self, model: &Model, zone: Option<&CellZone>, cell: Cell, step: i64) {
        let drift = self.cells.entry(cell).or_insert(0);
        let before = std::mem::replace(drift, drift.wrapping_add(step));
        let after = *drift;
        if after == 0 {
            self.cells.remove(&cell);
        }
        if let Some(zone) = zone {
            self.blocks.resize(model.blocks.len(), Tally::default());
            let (lane, name) = cell;
            let block = model.lanes[lane];
            self.blocks[block].follow(model.blocks[block].kind, &zone.lanes[lane], name, [before, after]);
        }
    }

    pub(crate) fn add_change(&mut self, model: &Model, zone: &CellZone, change: &Change) {
        for &(cell, step) in &change.cells {
            self.add(model, Some(zone), cell, step);
        }
    }

    /// Measures the drift so far against a new zone.
    pub(crate) fn measure(&mut self, model: &Model, zone: &CellZone) {
        self.blocks = vec![Tally::default(); model.blocks.len()];
        for (&(lane, name), &drift) in &self.cells {
            let block = model.lanes[lane];
            self.blocks[block].follow(model.blocks[block].kind, &zone.lanes[lane], name, [0, drift]);
        }
    }

    #[inline]
    pub(crate) fn gauge(&self, model: &Model, zone: &CellZone) -> Gauge {
        let mut worst = Gauge::default();
        for ((tally, block), &limit) in self.blocks.iter().zip(&model.blocks).zip(&zone.limits) {
            if *tally != Tally::default() {
                worst = worst.max(tally.gauge(block.kind, limit));
            }
        }
        worst
    }

    /// Removes the drift, except in blocks that the zone does not limit, where nobody needs to know it.
    pub(crate) fn take(&mut self, model: &Model, zone: Option<&CellZone>) -> Vec<(Cell, i64)> {
        if self.cells.is_empty() {
            return Vec::new();
        }
        let wanted = |block: usize| zone.is_none_or(|zone| zone.limits[block] != Limit::NONE);
        let mut taken: Vec<_> = self.cells.extract_if(|&(lane, _), _| wanted(model.lanes[lane])).collect();
        taken.sort_unstable();
        for (block, tally) in self.blocks.iter_mut().enumerate() {
            if wanted(block) {
                *tally = Tally::default();
            }
        }
        taken
    }
}
