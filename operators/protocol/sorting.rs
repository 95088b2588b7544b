//! Puts an epoch's rows in order of their site, key or tick.

use crate::Tick;

/// So few items are quickest to sort by comparing.
const FEW_ITEMS: usize = 48;

/// Whether so many items, with indexes up to `greatest`, are quicker to sort by counting than by comparing.
fn is_worth_counting(items: usize, greatest: u64) -> bool {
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

/// Sorts pairs that start with a tick. It is quickest if those before `end` are spread evenly, and few are later.
pub(super) fn sort_by_tick(items: &mut [(Tick, usize)], end: Tick) {
    if items.len() <= FEW_ITEMS {
        return items.sort_unstable();
    }
    let first = items.iter().map(|&(tick, _)| tick).fold(end, Tick::min);
    let span = items.iter().map(|&(tick, _)| tick).fold(first, Tick::max).min(end) - first;
    // There are about as many buckets as items.
    let shift = (span / items.len() as u64).checked_ilog2().map_or(0, |log| log + 1);
    let bucket = |&(tick, _): &(Tick, usize)| ((tick - first).min(span) >> shift) as u32;
    sort_by_index(items, (span >> shift) as usize + 1, bucket);
    for shared in items.chunk_by_mut(|a, b| bucket(a) == bucket(b)).filter(|shared| shared.len() > 1) {
        shared.sort_unstable();
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn ticks_end_up_in_order_however_they_are_spread() {
        for mut rng in seeded(200) {
            let first = rng.random::<Tick>() >> rng.random_range(1..64);
            let span = Tick::MAX >> rng.random_range(1..64);
            let count = rng.random_range(0..400);
            let mut items: Vec<_> = (0..count).map(|place| (first + rng.random_range(0..=span), place)).collect();
            let mut sorted = items.clone();
            sorted.sort_unstable();
            sort_by_tick(&mut items, [0, first + span / 2, Tick::MAX][rng.random_range(0..3)]);
            assert_eq!(items, sorted);
        }
    }
}
