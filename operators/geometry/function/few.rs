//! A list of a few items that is as cheap to make as an array, for the innermost loops of a proof.

use std::ops::Deref;

/// The first `count` of the items are the list.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Few<T> {
    items: [T; 4],
    count: usize,
}

impl<T: Copy + Default> Few<T> {
    /// Of four items at the most.
    #[inline(always)]
    pub(crate) fn of<const COUNT: usize>(given: [T; COUNT]) -> Self {
        let mut items = [T::default(); 4];
        items[..COUNT].copy_from_slice(&given);
        Self { items, count: COUNT }
    }
}

impl<T> Deref for Few<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.items[..self.count]
    }
}
