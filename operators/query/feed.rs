//! How a row's items change the cells of a site's vector.

use crate::geometry::Cell;
use crate::synopses::{Accuracy, AmsHasher, Item, SynopsisError};

/// The item of a row that an aggregate skips.
pub(crate) const NO_ITEM: u64 = u64::MAX;

#[derive(Clone, Debug, Default)]
pub(crate) struct Sketching {
    pub(crate) accuracy: Accuracy,
    /// An AMS sketch's depth and width, where they are not to follow from the accuracy.
    pub(crate) shape: Option<(usize, usize)>,
    /// Sites hold their windows' rows in any case, so an exact sum stands in for each deterministic wave.
    pub(crate) holds_rows: bool,
}

impl Sketching {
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
            Self::Wave { slot, .. } | Self::Distinct { slot, .. } => std::slice::from_ref(slot),
        }
    }

    pub(super) fn first_lane(&self) -> usize {
        let (Self::Categories { lane, .. }
        | Self::Sketch { lane, .. }
        | Self::Wave { lane, .. }
        | Self::Distinct { lane, .. }) = self;
        *lane
    }

    pub(crate) fn is_linear(&self) -> bool {
        matches!(self, Self::Categories { .. } | Self::Sketch { .. })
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
            _ => {}
        }
    }
}
