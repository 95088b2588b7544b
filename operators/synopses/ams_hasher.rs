//! Which counters of an AMS sketch an item touches, and with which signs.
//!
//! An item is a complex number `z` modulo the prime `2^31 - 1`, which is an element of a field of about `2^62`.
//! Each row takes the real part of a random cubic in `z`, so its columns and signs are four-wise independent. The
//! powers of `z` are shared by the rows, and every product is of 32-bit numbers, which vector instructions have.

use std::array::from_fn;

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::accuracy::{cells, median_depth};
use super::item::Random;
use super::{Accuracy, Item, SynopsisError};

const PRIME: u32 = (1 << 31) - 1;
/// How often one row may miss; the median does the rest.
const ROW_MISS: f64 = 0.125;
const MAX_DEPTH: usize = 255;
/// Items hashed at a time.
const BLOCK: usize = 64;
/// Rows hashed at a time, for a single item.
const LANES: usize = 8;

/// The real and imaginary parts of `z`, `z^2` and `z^3`.
type Powers = [u32; 6];
/// A weight for each of the [`Powers`], and a constant.
type Cubic = [u32; 7];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "(usize, usize, u64)", into = "(usize, usize, u64)")]
pub(crate) struct AmsHasher {
    rows: Vec<Cubic>,
    /// The same, with each coefficient of neighbouring rows side by side.
    transposed: Vec<[[u32; LANES]; 7]>,
    width: usize,
    seed: u64,
}

impl AmsHasher {
    /// A row's variance is at most `2 / width` of the squared answer, so Chebyshev's bound gives the width.
    pub(crate) fn new(accuracy: Accuracy) -> Result<Self, SynopsisError> {
        let width = cells(2.0 / ROW_MISS / accuracy.error() / accuracy.error())?;
        Self::with_shape(median_depth(ROW_MISS, accuracy.risk()), width, accuracy.seed())
    }

    pub(crate) fn with_shape(depth: usize, width: usize, seed: u64) -> Result<Self, SynopsisError> {
        SynopsisError::require((1..=MAX_DEPTH).contains(&depth), "a sketch's depth", "from 1 to 255", depth as f64)?;
        cells(depth as f64 * width as f64)?;
        let mut random = Random::new(seed);
        let rows: Vec<Cubic> = (0..depth).map(|_| from_fn(|_| reduce(random.bits()))).collect();
        let transpose = |rows: &[Cubic]| from_fn(|term| from_fn(|lane| rows.get(lane).map_or(0, |row| row[term])));
        Ok(Self { transposed: rows.chunks(LANES).map(transpose).collect(), rows, width, seed })
    }

    pub(crate) fn depth(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// For each row, `row * width + column` and a sign of 1 or -1. This is the portable path.
    #[inline]
    pub(crate) fn cells(&self, item: Item) -> impl Iterator<Item = (usize, i64)> {
        let powers = powers(item);
        self.rows
            .iter()
            .enumerate()
            .map(move |(row, cubic)| self.cell(row, signed_column(cubic, powers, self.width as u32)))
    }

    /// Visits the [`Self::cells`] of one item.
    #[inline]
    pub(super) fn for_each_cell_of(&self, item: Item, mut visit: impl FnMut(usize, i64)) {
        for (group, cubics) in self.transposed.iter().enumerate() {
            for (row, column) in (group * LANES..self.depth()).zip(hash_rows(cubics, self.width as u32, item)) {
                let (cell, sign) = self.cell(row, column);
                visit(cell, sign);
            }
        }
    }

    /// Visits the [`Self::cells`] of every item, in no fixed order.
    #[inline]
    pub(super) fn for_each_cell(&self, items: &[Item], mut visit: impl FnMut(usize, i64)) {
        let mut rows = vec![[0; BLOCK]; self.depth()];
        for block in items.chunks(BLOCK) {
            hash_block(&self.rows, self.width as u32, block, &mut rows);
            for (row, columns) in rows.iter().enumerate() {
                for &column in &columns[..block.len()] {
                    let (cell, sign) = self.cell(row, column);
                    visit(cell, sign);
                }
            }
        }
    }

    #[inline]
    fn cell(&self, row: usize, signed_column: u32) -> (usize, i64) {
        (row * self.width() + (signed_column >> 1) as usize, 1 - 2 * i64::from(signed_column & 1))
    }
}

impl TryFrom<(usize, usize, u64)> for AmsHasher {
    type Error = SynopsisError;

    fn try_from((depth, width, seed): (usize, usize, u64)) -> Result<Self, SynopsisError> {
        Self::with_shape(depth, width, seed)
    }
}

impl From<AmsHasher> for (usize, usize, u64) {
    fn from(hasher: AmsHasher) -> Self {
        (hasher.depth(), hasher.width(), hasher.seed)
    }
}

#[multiversion(targets("x86_64+avx2", "x86_64+sse4.1"))]
fn hash_block(cubics: &[Cubic], width: u32, items: &[Item], rows: &mut [[u32; BLOCK]]) {
    // One array for each power, so that neighbouring items fill a vector register.
    let mut planes = [[0; BLOCK]; 6];
    for (lane, &item) in (0..BLOCK).zip(items) {
        [planes[0][lane], planes[1][lane], planes[2][lane], planes[3][lane], planes[4][lane], planes[5][lane]] =
            powers(item);
    }
    let [a, b, c, d, e, f] = &planes;
    for (cubic, columns) in cubics.iter().zip(rows) {
        for (lane, column) in columns.iter_mut().enumerate() {
            *column = signed_column(cubic, [a[lane], b[lane], c[lane], d[lane], e[lane], f[lane]], width);
        }
    }
}

#[multiversion(targets("x86_64+avx2", "x86_64+sse4.1"))]
fn hash_rows(cubics: &[[u32; LANES]; 7], width: u32, item: Item) -> [u32; LANES] {
    let ([a, b, c, d, e, f, g], powers) = (cubics, powers(item));
    let mut columns = [0; LANES];
    for (lane, column) in columns.iter_mut().enumerate() {
        *column = signed_column(&[a[lane], b[lane], c[lane], d[lane], e[lane], f[lane], g[lane]], powers, width);
    }
    columns
}

#[inline(always)]
fn powers(item: Item) -> Powers {
    let (re, im) = (item.to_hash() as u32 & PRIME, (item.to_hash() >> 33) as u32);
    let times_z =
        |x: u32, y: u32| (reduce(product(x, re) + product(y, PRIME - im)), reduce(product(x, im) + product(y, re)));
    let square = times_z(re, im);
    let cube = times_z(square.0, square.1);
    [re, im, square.0, square.1, cube.0, cube.1]
}

/// Twice the column, plus one if the sign is negative.
#[inline(always)]
fn signed_column(cubic: &Cubic, z: Powers, width: u32) -> u32 {
    // Three products fit in 64 bits, with room for a folded sum.
    let first = product(cubic[0], z[0]) + product(cubic[1], z[1]) + product(cubic[2], z[2]) + u64::from(cubic[6]);
    let hash = reduce(fold(first) + product(cubic[3], z[3]) + product(cubic[4], z[4]) + product(cubic[5], z[5]));
    (product(hash, 2 * width) >> 31) as u32
}

#[inline(always)]
fn product(a: u32, b: u32) -> u64 {
    u64::from(a).wrapping_mul(u64::from(b))
}

/// A number below `2^34` with the same remainder.
#[inline(always)]
fn fold(number: u64) -> u64 {
    (number & u64::from(PRIME)) + (number >> 31)
}

#[inline(always)]
fn reduce(number: u64) -> u32 {
    let folded = fold(fold(number)) as u32;
    folded.min(folded.wrapping_sub(PRIME))
}

#[cfg(feature = "abomonation")]
crate::synopses::plain_data::abomonate!(AmsHasher { rows: Vec<Cubic>, transposed: Vec<[[u32; LANES]; 7]>, width: usize, seed: u64 });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_and_portable_paths_touch_the_same_cells() {
        let hasher = AmsHasher::with_shape(11, 1_000, 3).unwrap();
        let extremes = [0, u64::MAX, u64::from(PRIME)].map(Item::from_hash);
        let items: Vec<Item> = (0..1_000).map(Item::from).chain(extremes).collect();
        let mut portable: Vec<_> = items.iter().flat_map(|&item| hasher.cells(item)).collect();
        let mut vector = Vec::new();
        items.iter().for_each(|&item| hasher.for_each_cell_of(item, |cell, sign| vector.push((cell, sign))));
        assert_eq!(portable, vector);
        vector.clear();
        hasher.for_each_cell(&items, |cell, sign| vector.push((cell, sign)));
        portable.sort_unstable();
        vector.sort_unstable();
        assert_eq!(portable, vector);
    }

    #[test]
    fn reduction_is_the_remainder() {
        let mut random = Random::new(1);
        for number in (0..1_000).map(|_| random.bits()).chain([0, u64::from(PRIME), u64::MAX]) {
            assert_eq!(u64::from(reduce(number)), number % u64::from(PRIME));
        }
    }

    #[test]
    fn four_items_in_a_progression_take_every_pattern_of_signs_equally() {
        let mut patterns = [0; 16];
        for seed in 0..16_000 {
            let hasher = AmsHasher::with_shape(1, 1, seed).unwrap();
            let signs = (0..4).flat_map(|hash| hasher.cells(Item::from_hash(hash)));
            patterns[signs.fold(0, |pattern, (_, sign)| 2 * pattern + usize::from(sign < 0))] += 1;
        }
        assert!(patterns.iter().all(|count| (880..1_120).contains(count)), "{patterns:?}");
    }
}
