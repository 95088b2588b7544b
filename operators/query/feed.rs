//! How a row's items change the cells of a site's vector.

use std::ops::Range;

use crate::geometry::Cell;
use crate::synopses::{Accuracy, AmsHasher, Item, RandomizedWave, SynopsisError, Window};

/// The item of a row that an aggregate skips.
pub(crate) const NO_ITEM: u64 = u64::MAX;

#[derive(Clone, Debug, Default)]
pub(crate) struct Sketching {
    pub(crate) accuracy: Accuracy,
    /// An AMS sketch's depth and width, where they are not to follow from the accuracy.
    pub(crate) shape: Option<(usize, usize)>,
    /// Sites hold their windows' rows or panes in any case, so an exact sum stands in for each deterministic wave.
    pub(crate) holds_rows: bool,
}

impl Sketching {
    /// A distinct count that holds nothing. It tells its capacity, and which levels an item is on.
    pub(crate) fn sampler(&self) -> Result<RandomizedWave, SynopsisError> {
        RandomizedWave::new(self.accuracy, Window::All)
    }

    pub(super) fn hasher(&self) -> Result<AmsHasher, SynopsisError> {
        match self.shape {
            Some((depth, width)) => AmsHasher::with_shape(depth, width, self.accuracy.seed()),
            None => AmsHasher::new(self.accuracy),
        }
    }
}

/// How the items in some slots change the cells from `lane` on. The slots share a gate, so a row has all of
/// those items or none.
#[derive(Clone, Debug)]
pub(crate) enum Feed {
    /// Its lanes count the rows, then the pairs if `joint`, and then each slot's categories.
    Categories {
        slots: Vec<usize>,
        lane: usize,
        joint: bool,
    },
    /// For each row of an AMS sketch, a lane for each slot.
    Sketch {
        slots: Vec<usize>,
        lane: usize,
        hasher: AmsHasher,
    },
    /// Its lane counts the rows at each point of a grid.
    Ranks {
        slot: usize,
        lane: usize,
    },
    /// These two keep windows of their own, so a row's effect depends on the rows before it.
    Wave {
        slot: usize,
        lane: usize,
    },
    Distinct {
        slot: usize,
        lane: usize,
    },
}

impl Feed {
    /// The places among a row's items that it reads.
    pub(crate) fn slots(&self) -> &[usize] {
        match self {
            Self::Categories { slots, .. } | Self::Sketch { slots, .. } => slots,
            Self::Ranks { slot, .. } | Self::Wave { slot, .. } | Self::Distinct { slot, .. } => {
                std::slice::from_ref(slot)
            }
        }
    }

    /// The lanes that it fills.
    pub(crate) fn lanes(&self) -> Range<usize> {
        match *self {
            Self::Categories { ref slots, lane, joint } => lane..lane + 1 + usize::from(joint) + slots.len(),
            Self::Sketch { ref slots, lane, ref hasher } => lane..lane + slots.len() * hasher.depth(),
            Self::Ranks { lane, .. } | Self::Wave { lane, .. } => lane..lane + 1,
            Self::Distinct { lane, .. } => lane..lane + RandomizedWave::LEVELS + 1,
        }
    }

    pub(crate) fn is_linear(&self) -> bool {
        !matches!(self, Self::Wave { .. } | Self::Distinct { .. })
    }

    /// Whether its cells depend on the job's accuracy and seed.
    pub(crate) fn is_approximate(&self) -> bool {
        !matches!(self, Self::Categories { .. } | Self::Ranks { .. })
    }

    /// As [`Self::cells`], for whoever holds all the rows, and so needs no wave to count the distinct ones.
    pub(crate) fn held_cells(&self, sampler: Option<&RandomizedWave>, items: &[u64], mut visit: impl FnMut(Cell, i64)) {
        match (self, sampler) {
            (&Self::Distinct { slot, lane }, Some(sampler)) if items[slot] != NO_ITEM => {
                for level in 0..=sampler.level_of(Item::from_hash(items[slot])) {
                    visit((lane + level, items[slot]), 1);
                }
            }
            _ => self.cells(items, visit),
        }
    }

    /// Visits the cells that a row adds to while it is in the window, with the sign of each.
    #[inline]
    pub(crate) fn cells(&self, items: &[u64], mut visit: impl FnMut(Cell, i64)) {
        match self {
            Self::Categories { slots, lane, joint } if items[slots[0]] != NO_ITEM => {
                let mut lane = *lane;
                visit((lane, 0), 1);
                if *joint {
                    lane += 1;
                    let pair = Item::from(items[slots[0]]).and(items[slots[1]]);
                    visit((lane, pair.to_hash()), 1);
                }
                for &slot in slots {
                    lane += 1;
                    visit((lane, items[slot]), 1);
                }
            }
            Self::Sketch { slots, lane, hasher } if items[slots[0]] != NO_ITEM => {
                for (side, &slot) in slots.iter().enumerate() {
                    for (row, (place, sign)) in hasher.cells(Item::from_hash(items[slot])).enumerate() {
                        let column = place - row * hasher.width();
                        visit((lane + row * slots.len() + side, column as u64), sign);
                    }
                }
            }
            Self::Ranks { slot, lane } if items[*slot] != NO_ITEM => visit((*lane, items[*slot]), 1),
            _ => {}
        }
    }
}
