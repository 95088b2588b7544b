//! The likeliest number of items, given which bits they did and did not set.
//!
//! Unlike the closed forms, it needs no separate correction for small sets.

use super::accuracy::bisect;

/// The share of a bucket's items that fall on `level`.
pub(super) fn share(level: usize) -> f64 {
    0.5 / (1_u64 << level) as f64
}

/// The mean number of items in a bucket. `set[j]` buckets are known to have an item on level `j`, and the
/// [`share`]s of the levels known to have none add up to `unset`.
pub(super) fn items_per_bucket(set: &[u32; 64], unset: f64) -> f64 {
    if set.iter().all(|&buckets| buckets == 0) {
        return 0.0;
    }
    // Taking arrivals as Poisson, the log-likelihood rises for as long as this exceeds `unset`.
    let pull = |items: f64| -> f64 {
        let levels = set.iter().enumerate().filter(|&(_, &buckets)| buckets > 0);
        levels.map(|(level, &buckets)| f64::from(buckets) * share(level) / libm::expm1(items * share(level))).sum()
    };
    libm::exp2(bisect(-32.0, 72.0, |log_items| pull(libm::exp2(log_items)) > unset))
}
