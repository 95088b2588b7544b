//! The items that a row carries beside its terms, and the cells that they feed.

use super::program::{Register, Registers};
use super::text::{category_of_number, category_of_text};
use crate::geometry::Cell;
use crate::synopses::{AmsHasher, Item, SynopsisError, whole_number};

/// The item of a row that an aggregate skips.
pub(crate) const NO_ITEM: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Coding {
    Category,
    Hash,
    Amount,
}

/// One of the items that a row carries beside its terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slot {
    pub(super) register: Register,
    pub(super) is_text: bool,
    pub(super) gate: Register,
    pub(super) coding: Coding,
}

/// How the items in some slots change the cells from `lane` on.
#[derive(Clone, Debug)]
pub(crate) enum Feed {
    Categories {
        slots: Vec<usize>,
        lane: usize,
        joint: bool,
    },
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
                let pair = joint.then(|| Item::from(items[slots[0]]).and(items[slots[1]]).to_hash());
                let names = std::iter::once(0).chain(pair).chain(slots.iter().map(|&slot| items[slot]));
                names.enumerate().for_each(|(offset, name)| visit((lane + offset, name), 1));
            }
            Self::Sketch { slots, lane, hasher } if items[slots[0]] != NO_ITEM => {
                for (side, &slot) in slots.iter().enumerate() {
                    for (row, (place, sign)) in hasher.cells(Item::from_hash(items[slot])).enumerate() {
                        visit((lane + row * slots.len() + side, (place - row * hasher.width()) as u64), sign);
                    }
                }
            }
            _ => {}
        }
    }
}

impl Slot {
    #[inline]
    pub(super) fn item(&self, registers: &Registers, row: usize) -> Result<u64, SynopsisError> {
        let (text, number) = (|| registers.text(self.register, row), || registers.numbers(self.register)[row]);
        Ok(match (self.coding, self.is_text) {
            (Coding::Category, true) => category_of_text(text()),
            (Coding::Category, false) => category_of_number(number()),
            (Coding::Hash, true) => Item::from(text()).to_hash(),
            (Coding::Hash, false) => Item::from(number()).to_hash(),
            (Coding::Amount, _) => whole_number(number())?,
        })
    }
}
