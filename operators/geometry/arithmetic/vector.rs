//! Vectors as slices of doubles.

/// Covers the rounding of dot products and norms of up to a million terms.
pub(crate) const SLACK: f64 = 1e-9;

#[inline]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(x, y)| x * y).sum()
}

pub(crate) fn norm(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

pub(crate) fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(x, y)| (x - y) * (x - y)).sum::<f64>().sqrt()
}

/// The point `part` of the way from `from` to `to`.
pub(crate) fn towards(from: &[f64], to: &[f64], part: f64) -> Vec<f64> {
    from.iter().zip(to).map(|(a, b)| a + part * (b - a)).collect()
}

/// Adds a diagonal form that is at least `factor |(a . u) (b . u)|` for every `u`.
pub(crate) fn add_row_sums(diagonal: &mut [f64], factor: f64, a: &[f64], b: &[f64]) {
    let length = |vector: &[f64]| vector.iter().map(|entry| entry.abs()).sum::<f64>() * factor / 2.0;
    let length_a = length(a);
    let length_b = length(b);
    for ((entry, a), b) in diagonal.iter_mut().zip(a).zip(b) {
        *entry += a.abs() * length_b + b.abs() * length_a;
    }
}
