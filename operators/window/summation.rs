//! Adds up many rows without rounding.

use multiversion::multiversion;

use super::simd::{Rows, in_groups};
use crate::geometry::{Exact, Term, two_sum};

/// So few rows stay in cache from one pass to the next, and their rounding errors nearly always add up exactly.
const BLOCK_ROWS: usize = 256;

/// Adds `sign` times the rows to `sums`. A product counts in full, although the row holds it rounded.
#[multiversion(targets("x86_64+avx2+fma", "aarch64+neon"))]
pub(super) fn add_up(rows: Rows, terms: &[Term], is_whole: bool, sign: f64, sums: &mut [Exact]) {
    add_blocks(rows, terms, is_whole, sign, sums);
}

#[inline(always)]
fn add_blocks(mut rest: Rows, terms: &[Term], is_whole: bool, sign: f64, sums: &mut [Exact]) {
    while !rest.numbers.is_empty() {
        let (numbers, later) = rest.numbers.split_at(rest.numbers.len().min(BLOCK_ROWS * rest.pitch));
        let block = Rows { numbers, ..rest };
        rest.numbers = later;
        if is_whole {
            in_groups!(terms.len(), add_whole_columns(block, sign, sums));
        } else {
            in_groups!(terms.len(), add_columns(block, sign, sums));
            add_lost_digits(block, terms, sign, sums);
        }
    }
}

/// Adds what rounding took from each product.
#[inline(always)]
fn add_lost_digits(rows: Rows, terms: &[Term], sign: f64, sums: &mut [Exact]) {
    for (j, (sum, &term)) in sums.iter_mut().zip(terms).enumerate() {
        let Term::Product { count, a, b } = term else { continue };
        let mut high = 0.0;
        let mut low = 0.0;
        for row in rows.columns(0, terms.len()).filter(|row| row[count] != 0.0) {
            // A row's terms are all multiplied by its count, which is a power of two.
            let lost = row[a].mul_add(row[b] / row[count], -row[j]);
            sum.add(sign * cascade(&mut high, &mut low, lost));
        }
        sum.add(sign * low);
        sum.add(sign * high);
    }
}

#[inline(always)]
fn add_columns<const N: usize>(first: usize, rows: Rows, sign: f64, sums: &mut [Exact]) {
    let mut high = [0.0; N];
    let mut low = [0.0; N];
    let mut spilled = [0.0; N];
    for row in rows.columns(first, N) {
        for j in 0..N {
            spilled[j] += cascade(&mut high[j], &mut low[j], row[j]).abs();
        }
    }
    // Through memory, or the uses of single columns below keep the loop above from using vectors.
    let [high, low, spilled] = std::hint::black_box([high, low, spilled]);
    for (j, sum) in sums[first..][..N].iter_mut().enumerate() {
        if spilled[j] == 0.0 {
            sum.add(sign * low[j]);
            sum.add(sign * high[j]);
        } else {
            for value in rows.columns(first + j, 1) {
                sum.add(sign * value[0]);
            }
        }
    }
}

#[inline(always)]
fn add_whole_columns<const N: usize>(first: usize, rows: Rows, sign: f64, sums: &mut [Exact]) {
    let mut totals = [0.0; N];
    for row in rows.columns(first, N) {
        for j in 0..N {
            totals[j] += row[j];
        }
    }
    for (sum, total) in sums[first..][..N].iter_mut().zip(std::hint::black_box(totals)) {
        sum.add(sign * total);
    }
}

/// Adds a value to `high + low`, and returns what the two could not hold.
#[inline(always)]
fn cascade(high: &mut f64, low: &mut f64, value: f64) -> f64 {
    let (new_high, lost) = two_sum(*high, value);
    let (new_low, spilled) = two_sum(*low, lost);
    *high = new_high;
    *low = new_low;
    spilled
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn the_vector_and_portable_paths_match_adding_one_number_at_a_time() {
        for mut rng in seeded(200) {
            let (width, offset) = (rng.random_range(4..13), rng.random_range(0..3));
            let mut terms = vec![Term::Value; width];
            (terms[0], terms[3]) = (Term::Count, Term::Product { count: 0, a: 1, b: 2 });
            let (octaves, unit) = ([1, 20, 200][rng.random_range(0..3)], [1.0, 0.001][rng.random_range(0..2)]);
            let is_whole = (octaves, unit) == (1, 1.0);
            let (mut numbers, mut expected) = (Vec::new(), vec![Exact::default(); width]);
            for _ in 0..rng.random_range(0..700) {
                let count = [1.0, 1.0, 0.0, -1.0, 4.0][rng.random_range(0..5)];
                let mut value =
                    || f64::from(rng.random_range(-999..999)) * unit * 2f64.powi(rng.random_range(0..octaves));
                let mut row: Vec<f64> = (0..width).map(|_| value()).collect();
                (row[0], row[3]) = (1.0, row[1] * row[2]);
                expected[3].add_product(-count * row[1], row[2]);
                (0..width).filter(|&j| j != 3).for_each(|j| expected[j].add(-count * row[j]));
                numbers.extend(std::iter::repeat_n(7.0, offset).chain(row.iter().map(|term| term * count)));
            }
            let rows = Rows { numbers: &numbers, pitch: offset + width, offset };
            let (mut vector, mut portable) = (vec![Exact::default(); width], vec![Exact::default(); width]);
            add_up(rows, &terms, is_whole, -1.0, &mut vector);
            add_blocks(rows, &terms, is_whole, -1.0, &mut portable);
            assert_eq!((&vector, &portable), (&expected, &expected));
        }
    }
}
