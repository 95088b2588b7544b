//! The largest number that passes a test.

/// Bisects on a log scale so many times, between a number that passes and one that need not.
pub(super) fn largest_between(
    mut passes_at: f64,
    mut limit: f64,
    bisections: usize,
    mut passes: impl FnMut(f64) -> bool,
) -> f64 {
    for _ in 0..bisections {
        let middle = (passes_at * limit).sqrt();
        if passes(middle) {
            passes_at = middle;
        } else {
            limit = middle;
        }
    }
    passes_at
}
