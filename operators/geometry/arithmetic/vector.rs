//! Vectors as slices of doubles.

/// Covers the rounding of dot products and norms of up to a million terms.
pub(crate) const SLACK: f64 = 1e-9;

/// Sums are taken in so many lanes, the same on every processor. A vector that is padded with zeros to a multiple of
/// that is the quickest to work on.
pub(crate) const LANES: usize = 4;

/// The sum of a term for each place that both vectors have.
#[inline(always)]
fn sum_of_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let length = a.len().min(b.len());
    let (a_groups, a_rest) = a[..length].as_chunks::<LANES>();
    let (b_groups, b_rest) = b[..length].as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (x, y) in a_groups.iter().zip(b_groups) {
        for lane in 0..LANES {
            sums[lane] += term(x[lane], y[lane]);
        }
    }
    let whole_groups = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    a_rest.iter().zip(b_rest).fold(whole_groups, |sum, (&x, &y)| sum + term(x, y))
}

#[inline(always)]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_of_pairs(a, b, |x, y| x * y)
}

/// The sum of its entries' sizes.
#[inline(always)]
pub(crate) fn taxicab(vector: &[f64]) -> f64 {
    sum_of_pairs(vector, vector, |x, _| x.abs())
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
#[inline(always)]
pub(crate) fn add_row_sums(diagonal: &mut [f64], factor: f64, a: &[f64], b: &[f64]) {
    let length_a = taxicab(a) * factor / 2.0;
    let length_b = taxicab(b) * factor / 2.0;
    for ((entry, a), b) in diagonal.iter_mut().zip(a).zip(b) {
        *entry += a.abs() * length_b + b.abs() * length_a;
    }
}
