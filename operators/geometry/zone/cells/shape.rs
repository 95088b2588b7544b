//! A slab and an ellipsoid for each block, in integers, as they are sent.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::cuts::Cuts;
use crate::geometry::function::model::Model;
use crate::geometry::zone::limit::Limit;

/// What a cell's drift `d` adds to its block: `slope d` along the slab, and `weight d^2` to the squared radius.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Measure {
    pub(crate) slope: i32,
    /// Zero for no weight; otherwise weights rise from 1 by half an octave a step.
    pub(crate) grade: u8,
}

impl Measure {
    /// A cell that must not change at all. Its grade is a weight of about 2^40, beyond which none is useful.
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
            // One and a half times the weight before it, rounded up.
            grade => ((3 << (grade / 2)) + 3) / 4,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LaneZone {
    pub(crate) listed: HashMap<u64, Measure>,
    /// For every other cell, those that nobody has seen yet included.
    pub(crate) unlisted: Measure,
    /// For a quantile that may move. They then take the place of the measures.
    pub(crate) cuts: Option<Cuts>,
}

impl LaneZone {
    pub(crate) fn uniform(unlisted: Measure) -> Self {
        Self { listed: HashMap::default(), unlisted, cuts: None }
    }

    /// It lists those of some cells that differ from the rest.
    pub(crate) fn listing(named: impl Iterator<Item = (u64, Measure)>, unlisted: Measure) -> Self {
        Self { listed: named.filter(|&(_, measure)| measure != unlisted).collect(), unlisted, cuts: None }
    }

    #[inline]
    pub(crate) fn measure(&self, name: u64) -> Measure {
        self.listed.get(&name).copied().unwrap_or(self.unlisted)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CellZone {
    /// One for each of the model's lanes.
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
