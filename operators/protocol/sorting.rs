//! Puts an epoch's rows in order of their site, key or tick.

/// Whether so many items, with indexes up to `greatest`, are quicker to sort by counting than by comparing.
pub(super) fn is_worth_counting(items: usize, greatest: u64) -> bool {
    greatest < (2 * items as u64).min(u32::MAX.into())
}

/// Sorts items by an index that is below `bound`, and keeps the order of equals.
pub(super) fn sort_by_index<T: Copy>(items: &mut [T], bound: usize, index: impl Fn(&T) -> u32) {
    if !is_worth_counting(items.len(), bound as u64) {
        return items.sort_by_key(index);
    }
    let mut next = vec![0; bound + 1];
    for item in items.iter() {
        next[index(item) as usize + 1] += 1;
    }
    for later in 1..next.len() {
        next[later] += next[later - 1];
    }
    let unsorted = items.to_vec();
    for item in unsorted {
        let place = &mut next[index(&item) as usize];
        items[*place] = item;
        *place += 1;
    }
}
