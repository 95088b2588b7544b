//! The short numbers by which a site and the coordinator name the keys in play between them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Each end keeps one, and changes it at the same messages. A new key takes the least free handle and the last is
/// never free, so it depends only on which handles are in use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Handles<T> {
    keys: Vec<Option<T>>,
    free: BTreeSet<usize>,
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self { keys: Vec::new(), free: BTreeSet::new() }
    }
}

impl<T: Copy> Handles<T> {
    /// Every handle is below this.
    pub(super) fn bound(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn get(&self, handle: usize) -> Option<T> {
        self.keys.get(handle).copied().flatten()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = T> {
        self.keys.iter().copied().flatten()
    }

    pub(super) fn assign(&mut self, key: T) -> usize {
        let handle = self.free.first().copied().unwrap_or(self.keys.len());
        self.set(handle, key);
        handle
    }

    pub(super) fn set(&mut self, handle: usize, key: T) {
        while self.keys.len() <= handle {
            self.free.insert(self.keys.len());
            self.keys.push(None);
        }
        self.free.remove(&handle);
        self.keys[handle] = Some(key);
    }

    pub(super) fn release(&mut self, handle: usize) {
        self.keys[handle] = None;
        self.free.insert(handle);
        while self.keys.pop_if(|last| last.is_none()).is_some() {
            self.free.remove(&self.keys.len());
        }
    }
}
