//! The keys that a site has rows of, or has been told of.

use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::geometry::{Fence, Point};
use crate::job::{Label, Name};
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::tally::Tally;
use crate::protocol::groups::wire::text_bits;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Key {
    pub(super) name: Name,
    pub(super) text_bits: u32,
    /// Of its rows, and how many those are in all its windows, whatever their weights.
    pub(super) tally: Tally,
    pub(super) rows: u64,
    /// The numbers of the last row that mentions it and of that mention, while the log holds them.
    pub(super) last: Option<(u64, u64)>,
    /// While it is in play, which is while the coordinator holds anything for it from this site.
    pub(super) link: Option<Box<Link>>,
    /// It is on the window's list of the keys to be checked.
    pub(super) is_touched: bool,
}

/// What a site shows of a key is what it last told plus the drift, and it is silent while the fence holds the drift.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Link {
    pub(super) handle: usize,
    pub(super) told: Point,
    pub(super) drift: Tally,
    pub(super) fence: Fence,
    /// The coordinator chose the fence. Otherwise it is the allowance, stretched.
    pub(super) is_granted: bool,
}

/// A key keeps its *slot*, which is its index here, until nothing needs it. No message depends on slots.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Keys {
    keys: Vec<Key>,
    slots: HashMap<u64, u32>,
    vacant: Vec<u32>,
}

impl Keys {
    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    /// `id` is that of the text.
    #[inline]
    pub(super) fn slot_of(&mut self, scope: &Scope, id: u64, text: &str) -> u32 {
        debug_assert_eq!(id, text.id());
        *self.slots.entry(id).or_insert_with(|| {
            let name = Name { id, text: text.into() };
            let text_bits = text_bits(text).try_into().unwrap_or(u32::MAX);
            let key = Key { name, text_bits, tally: Tally::zero(scope), ..Key::default() };
            match self.vacant.pop() {
                Some(slot) => {
                    self.keys[slot as usize] = key;
                    slot
                }
                None => {
                    self.keys.push(key);
                    self.keys.len() as u32 - 1
                }
            }
        })
    }

    /// Every key's slot, in no order.
    pub(super) fn slots(&self) -> impl Iterator<Item = u32> {
        self.slots.values().copied()
    }

    /// The slots of the keys whose tallies are not zero, in order of id.
    pub(super) fn tallied(&self) -> Vec<u32> {
        let mut slots: Vec<u32> = self.slots().filter(|&slot| !self[slot].tally.is_zero()).collect();
        slots.sort_unstable_by_key(|&slot| self[slot].name.id);
        slots
    }

    /// Forgets the key in a slot, if there is one and nothing needs it.
    pub(super) fn free_if_idle(&mut self, slot: u32) {
        let key = &self[slot];
        let is_idle = key.last.is_none() && key.link.is_none() && !key.is_touched && key.tally.is_zero();
        if is_idle && self.slots.get(&key.name.id) == Some(&slot) {
            let key = std::mem::take(&mut self[slot]);
            self.slots.remove(&key.name.id);
            self.vacant.push(slot);
        }
    }
}

impl Index<u32> for Keys {
    type Output = Key;

    #[inline]
    fn index(&self, slot: u32) -> &Key {
        &self.keys[slot as usize]
    }
}

impl IndexMut<u32> for Keys {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut Key {
        &mut self.keys[slot as usize]
    }
}
