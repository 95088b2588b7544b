//! The keys that a site has rows of, or has been told of.

use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::tab::Tab;
use crate::geometry::{Fence, Point};
use crate::job::{Label, Name};
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::tally::Tally;
use crate::protocol::groups::wire::text_bits;
use crate::window::prefetch_one;

/// A vacant slot is fetched into the cache so many new keys before it is used.
const VACANCIES_AHEAD: usize = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Key {
    pub(super) name: Name,
    /// Of its rows, but for those that are still on its tab.
    pub(super) tally: Tally,
    /// While it is in play, which is while the coordinator holds anything for it from this site.
    pub(super) link: Option<Box<Link>>,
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

/// A key keeps its *slot*, which is its index in both lists, until nothing needs it. No message depends on slots.
///
/// To change a key posts its tab and closes it. To read its tally or its drift, [post](Self::post) that first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Keys {
    keys: Vec<Key>,
    pub(super) tabs: Vec<Tab>,
    /// What a new key starts with.
    pub(super) blank_tab: Tab,
    slots: HashMap<u64, u32>,
    vacant: Vec<u32>,
}

impl Keys {
    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    /// The slot of the key of an id, if it has one.
    #[inline]
    pub(super) fn find(&self, id: u64) -> Option<u32> {
        self.slots.get(&id).copied()
    }

    /// `id` is that of the text.
    pub(super) fn slot_of(&mut self, scope: &Scope, id: u64, text: &str) -> u32 {
        debug_assert_eq!(id, text.id());
        *self.slots.entry(id).or_insert_with(|| {
            let name = Name { id, text: text.into() };
            let key = Key { name, tally: Tally::zero(scope), link: None };
            let mut tab = self.blank_tab.clone();
            tab.text_bits = text_bits(text).try_into().unwrap_or(u32::MAX);
            match self.vacant.pop() {
                Some(slot) => {
                    if let Some(&later) = self.vacant.iter().nth_back(VACANCIES_AHEAD) {
                        prefetch_one(&self.keys[later as usize]);
                        prefetch_one(&self.tabs[later as usize]);
                    }
                    self.keys[slot as usize] = key;
                    self.tabs[slot as usize] = tab;
                    slot
                }
                None => {
                    self.keys.push(key);
                    self.tabs.push(tab);
                    self.keys.len() as u32 - 1
                }
            }
        })
    }

    #[inline(always)]
    pub(super) fn tab(&mut self, slot: u32) -> &mut Tab {
        &mut self.tabs[slot as usize]
    }

    /// Fetches all that some keys have into the cache. The waits then overlap.
    pub(super) fn prefetch(&self, slots: impl Iterator<Item = u32> + Clone) {
        for slot in slots.clone() {
            prefetch_one(&self.tabs[slot as usize]);
            prefetch_one(&self[slot]);
        }
        slots.filter_map(|slot| self[slot].link.as_deref()).for_each(prefetch_one);
    }

    /// Brings a key's tally and drift up to date.
    #[inline]
    pub(super) fn post(&mut self, slot: u32) -> &Key {
        let Key { tally, link, .. } = &mut self.keys[slot as usize];
        self.tabs[slot as usize].post(std::iter::once(tally).chain(link.iter_mut().map(|link| &mut link.drift)));
        &self.keys[slot as usize]
    }

    /// Every key's slot, in no order.
    pub(super) fn slots(&self) -> impl Iterator<Item = u32> {
        self.slots.values().copied()
    }

    /// In a job with totals, which opens no tabs: the slots of the keys whose tallies are not zero, in order of id.
    pub(super) fn tallied(&self) -> Vec<u32> {
        let mut slots: Vec<u32> = self.slots().filter(|&slot| !self[slot].tally.is_zero()).collect();
        slots.sort_unstable_by_key(|&slot| self[slot].name.id);
        slots
    }

    /// Forgets the key in a slot, if there is one and nothing needs it.
    pub(super) fn free_if_idle(&mut self, slot: u32) {
        let Tab { last: None, is_touched: false, .. } = self.tab(slot) else { return };
        let key = self.post(slot);
        let id = key.name.id;
        if key.link.is_none() && key.tally.is_zero() && self.slots.get(&id) == Some(&slot) {
            self[slot] = Key::default();
            self.slots.remove(&id);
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
        self.post(slot);
        self.tab(slot).close();
        &mut self.keys[slot as usize]
    }
}
