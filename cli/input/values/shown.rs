//! What each column of an input has shown of itself.

use std::fmt;

use geomon::Kind;

use super::notation::{DateOrder, Decimal};
use crate::checkpoint::text_mark as stored;

/// The limit on the columns that are remembered, so that a mark stays small enough to copy.
pub(in crate::input) const MAX_SHOWN: usize = 256;

/// What a column holds, and how it is written if that is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::input) enum Shown {
    Words,
    Numbers(Option<Decimal>),
    Times(Option<DateOrder>),
}

/// A hash of a column's name and kind, which outlasts a change in the job's list of columns. Checkpoints store it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::input) struct ColumnKey(u32);

impl ColumnKey {
    pub(super) fn new(name: &str, kind: Kind) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), u64::from(kind == Kind::Time)) as u32)
    }
}

/// A hash table without removal: a key is in the first slot, from its own on, that no other key had taken.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::input) struct ShownColumns {
    keys: [ColumnKey; MAX_SHOWN],
    shown: [Option<Shown>; MAX_SHOWN],
}

impl ShownColumns {
    #[inline]
    fn slot(&self, key: ColumnKey) -> Option<usize> {
        let mut slots = (0..MAX_SHOWN).map(|step| (key.0 as usize).wrapping_add(step) % MAX_SHOWN);
        slots.find(|&slot| self.keys[slot] == key || self.shown[slot].is_none())
    }

    #[inline]
    pub(super) fn get(&self, key: ColumnKey) -> Option<Shown> {
        self.shown[self.slot(key)?]
    }

    /// Returns false if there is no room.
    pub(super) fn set(&mut self, key: ColumnKey, shown: Shown) -> bool {
        let Some(slot) = self.slot(key) else { return false };
        self.keys[slot] = key;
        self.shown[slot] = Some(shown);
        true
    }

    fn iter(&self) -> impl Iterator<Item = (ColumnKey, Shown)> {
        self.keys.iter().zip(&self.shown).filter_map(|(key, shown)| Some((*key, (*shown)?)))
    }
}

impl Default for ShownColumns {
    fn default() -> Self {
        Self { keys: [ColumnKey(0); MAX_SHOWN], shown: [None; MAX_SHOWN] }
    }
}

impl fmt::Debug for ShownColumns {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}

impl From<ShownColumns> for stored::ShownColumns {
    fn from(columns: ShownColumns) -> Self {
        let store = |shown| match shown {
            Shown::Words => stored::Shown::Words,
            Shown::Numbers(mark) => stored::Shown::Numbers { has_decimal_comma: mark.map(Decimal::is_comma) },
            Shown::Times(order) => stored::Shown::Times { has_day_first: order.map(DateOrder::is_day_first) },
        };
        columns.iter().map(|(key, shown)| (key.0, store(shown))).collect()
    }
}

impl From<stored::ShownColumns> for ShownColumns {
    fn from(saved: stored::ShownColumns) -> Self {
        let mut columns = Self::default();
        for (key, shown) in saved {
            let shown = match shown {
                stored::Shown::Words => Shown::Words,
                stored::Shown::Numbers { has_decimal_comma } => Shown::Numbers(has_decimal_comma.map(Decimal::new)),
                stored::Shown::Times { has_day_first } => Shown::Times(has_day_first.map(DateOrder::new)),
            };
            columns.set(ColumnKey(key), shown);
        }
        columns
    }
}
