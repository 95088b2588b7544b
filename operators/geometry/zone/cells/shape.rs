//! The part of a zone that limits cells, and a site's running measure of its drift in them.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::geometry::function::model::{BlockKind, Cell, Model};
use crate::geometry::function::totals::Change;
use crate::geometry::proof::region::SLACK;

/// What a cell's drift `d` adds to its block: `slope d` along the slab, and `weight d^2` to the squared radius.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Measure {
    pub(crate) slope: i32,
    /// Zero for no weight; otherwise weights rise from 1 by half an octave a step.
    pub(crate) grade: u8,
}

impl Measure {
    /// A cell that must not change at all.
    pub(crate) const FROZEN: Self = Self { slope: 0, grade: 80 };

    /// At least the given weight, and at least 1.
    pub(crate) fn weighing(slope: i32, weight: f64) -> Self {
        let grade = (2.0 * weight.max(1.0).log2()).ceil() + 1.0;
        if grade < f64::from(Self::FROZEN.grade) { Self { slope, grade: grade as u8 } } else { Self::FROZEN }
    }

    pub(crate) fn is_frozen(self) -> bool {
        self.grade >= Self::FROZEN.grade
    }

    pub(crate) fn weight(self) -> i64 {
        match self.grade.min(Self::FROZEN.grade) {
            0 => 0,
            grade if grade % 2 == 1 => 1 << (grade / 2),
            grade => ((3 << (grade / 2)) + 3) / 4,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LaneZone {
    pub(crate) listed: HashMap<u64, Measure>,
    /// For every other cell, those that nobody has seen yet included.
    pub(crate) unlisted: Measure,
}

impl LaneZone {
    pub(crate) fn uniform(unlisted: Measure) -> Self {
        Self { listed: HashMap::default(), unlisted }
    }

    #[inline]
    pub(crate) fn measure(&self, name: u64) -> Measure {
        self.listed.get(&name).copied().unwrap_or(self.unlisted)
    }
}

/// How far a drift may reach along a slab's normal, and from its centre.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub(crate) half_width: f32,
    pub(crate) radius: f32,
}

impl Limit {
    pub(crate) const NONE: Self = Self { half_width: f32::INFINITY, radius: f32::INFINITY };

    pub(crate) fn new(half_width: f64, radius: f64) -> Self {
        Self { half_width: half_width as f32, radius: radius as f32 }
    }

    pub(crate) fn scaled(self, along: f64, across: f64) -> Self {
        Self::new(f64::from(self.half_width) * along, f64::from(self.radius) * across)
    }

    /// How much of this limit a drift of this reach and length uses.
    #[inline]
    pub(crate) fn gauge(self, along: f64, length: f64) -> Gauge {
        let share = |used: f64, limit: f32| if used == 0.0 { 0.0 } else { used / f64::from(limit) };
        let (along, across) = (share(along, self.half_width), share(length, self.radius));
        if (along + across).is_nan() { Gauge::BEYOND } else { Gauge { along, across } }
    }
}

/// The least multiples of a zone's slabs, and of its ellipsoids, that hold a drift.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Gauge {
    pub(crate) along: f64,
    pub(crate) across: f64,
}

impl Gauge {
    pub(crate) const BEYOND: Self = Self { along: f64::INFINITY, across: f64::INFINITY };

    pub(crate) fn max(self, other: Self) -> Self {
        Self { along: self.along.max(other.along), across: self.across.max(other.across) }
    }

    /// The least multiple of the whole zone, rounded up.
    #[inline]
    pub(crate) fn size(self) -> f64 {
        (if self.along > self.across { self.along } else { self.across }) * (1.0 + SLACK)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CellZone {
    pub(crate) lanes: Vec<LaneZone>,
    /// One for each block.
    pub(crate) limits: Vec<Limit>,
}

impl CellZone {
    pub(crate) fn frozen(model: &Model) -> Self {
        Self {
            lanes: vec![LaneZone::uniform(Measure::FROZEN); model.lanes.len()],
            limits: vec![Limit::new(0.0, 0.0); model.blocks.len()],
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Reach {
    along: i128,
    squared: i128,
    /// How many frozen cells have moved.
    thawed: i64,
}

impl Reach {
    #[inline]
    fn add(&mut self, measure: Measure, drift: i64, sign: i64) {
        if measure.is_frozen() {
            self.thawed += sign * i64::from(drift != 0);
        } else {
            let (signed, drift) = (i128::from(drift) * i128::from(sign), i128::from(drift));
            self.along += signed * i128::from(measure.slope);
            self.squared = self.squared.wrapping_add((signed * drift).wrapping_mul(measure.weight().into()));
        }
    }
}

/// Changes to cells, measured against a zone in integers, at a cost that does not grow with their number.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CellDrift {
    cells: HashMap<Cell, i64>,
    blocks: Vec<Reach>,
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
            self.blocks.resize(model.blocks.len(), Reach::default());
            let (reach, measure) = (&mut self.blocks[model.lanes[cell.0]], zone.lanes[cell.0].measure(cell.1));
            reach.add(measure, before, -1);
            reach.add(measure, after, 1);
        }
    }

    pub(crate) fn add_change(&mut self, model: &Model, zone: &CellZone, change: &Change) {
        change.cells.iter().for_each(|&(cell, step)| self.add(model, Some(zone), cell, step));
    }

    /// Measures the drift so far against a new zone.
    pub(crate) fn measure(&mut self, model: &Model, zone: &CellZone) {
        self.blocks = vec![Reach::default(); model.blocks.len()];
        for (&(lane, name), &drift) in &self.cells {
            self.blocks[model.lanes[lane]].add(zone.lanes[lane].measure(name), drift, 1);
        }
    }

    #[inline]
    pub(crate) fn gauge(&self, model: &Model, zone: &CellZone) -> Gauge {
        let blocks = self.blocks.iter().zip(&model.blocks).zip(&zone.limits);
        let gauges = blocks.filter(|((reach, _), _)| (reach.along, reach.squared, reach.thawed) != (0, 0, 0));
        gauges.fold(Gauge::default(), |worst, ((reach, block), limit)| {
            let (along, squared) = (reach.along.unsigned_abs() as f64, reach.squared as f64);
            worst.max(match block.kind {
                _ if reach.thawed > 0 => Gauge::BEYOND,
                // Items gained and lost do not cancel in a union: the greater number counts.
                BlockKind::Union => limit.gauge((along + squared) / 2.0, 0.0),
                _ => limit.gauge(along, squared.sqrt()),
            })
        })
    }

    /// Removes the drift, except in blocks that the zone does not limit, where nobody needs to know it.
    pub(crate) fn take(&mut self, model: &Model, zone: Option<&CellZone>) -> Vec<(Cell, i64)> {
        if self.cells.is_empty() {
            return Vec::new();
        }
        let wanted = |block: usize| zone.is_none_or(|zone| zone.limits[block] != Limit::NONE);
        let mut taken: Vec<_> = self.cells.extract_if(|&(lane, _), _| wanted(model.lanes[lane])).collect();
        taken.sort_unstable();
        self.blocks
            .iter_mut()
            .enumerate()
            .filter(|(block, _)| wanted(*block))
            .for_each(|(_, reach)| *reach = Reach::default());
        taken
    }
}
