//! Puts an epoch's rows in order of their site or key.

/// Sorts items by an index that is below `bound`, and keeps the order of equals.
pub(super) fn sort_by_index<T: Copy>(items: &mut [T], bound: usize, index: impl Fn(&T) -> u32) {
    if items.len() < bound {
        return items.sort_by_key(index);
    }
    // With more items than indexes, counting them is quicker than comparing them.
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
