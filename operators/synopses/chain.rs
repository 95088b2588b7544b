//! A doubly linked list in one allocation, for entries that leave from the middle in constant time.

/// Names an entry of a [`Chain`] until it is removed.
pub(super) type Link = u32;

const NONE: Link = Link::MAX;

#[derive(Clone, Debug)]
struct Slot<T> {
    entry: T,
    older: Link,
    newer: Link,
}

#[derive(Clone, Debug)]
pub(super) struct Chain<T> {
    slots: Vec<Slot<T>>,
    free: Vec<Link>,
    oldest: Link,
    newest: Link,
}

impl<T> Default for Chain<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), free: Vec::new(), oldest: NONE, newest: NONE }
    }
}

impl<T: Copy> Chain<T> {
    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub(super) fn size(&self) -> usize {
        self.len() * size_of::<Slot<T>>()
    }

    #[inline]
    pub(super) fn oldest(&self) -> Option<(Link, T)> {
        self.slots.get(self.oldest as usize).map(|slot| (self.oldest, slot.entry))
    }

    /// From the oldest to the newest.
    pub(super) fn iter(&self) -> impl Iterator<Item = T> {
        std::iter::successors(self.slots.get(self.oldest as usize), |slot| self.slots.get(slot.newer as usize))
            .map(|slot| slot.entry)
    }

    #[inline]
    pub(super) fn push(&mut self, entry: T) -> Link {
        let slot = Slot { entry, older: self.newest, newer: NONE };
        let link = if let Some(link) = self.free.pop() {
            self.slots[link as usize] = slot;
            link
        } else {
            self.slots.push(slot);
            (self.slots.len() - 1) as Link
        };
        *self.slots.get_mut(self.newest as usize).map_or(&mut self.oldest, |slot| &mut slot.newer) = link;
        self.newest = link;
        link
    }

    #[inline]
    pub(super) fn remove(&mut self, link: Link) -> T {
        let Slot { entry, older, newer } = self.slots[link as usize];
        *self.slots.get_mut(older as usize).map_or(&mut self.oldest, |slot| &mut slot.newer) = newer;
        *self.slots.get_mut(newer as usize).map_or(&mut self.newest, |slot| &mut slot.older) = older;
        self.free.push(link);
        entry
    }
}
