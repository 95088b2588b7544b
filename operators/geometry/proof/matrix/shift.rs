//! How far a linear combination of a matrix's entries is from its value at the region's centre.

use std::f64::consts::SQRT_2;

use nalgebra::{DMatrix, DVector};

use crate::geometry::arithmetic::interval::ROUNDING;
use crate::geometry::arithmetic::vector::{SLACK, add_row_sums, dot};
use crate::geometry::function::graph::NodeId;
use crate::geometry::function::matrix::{decompose, triangle};
use crate::geometry::proof::bounds::Bounds;
use crate::geometry::proof::region::Region;

/// A map's norm is found exactly if it has at most so many rows or columns, and otherwise bounded by row sums.
const LARGEST_EXACT: usize = 48;

/// `gradient . u`, give or take `rest`, at each point `u` of the region.
#[derive(Clone, Default)]
pub(super) struct Shift {
    /// Empty if nothing in it moves.
    pub(super) gradient: Vec<f64>,
    rest: f64,
    /// A bound on what it would be if nothing in it cancelled, which bounds its rounding.
    size: f64,
}

impl Shift {
    pub(super) fn of(node: NodeId, bounds: &Bounds) -> Self {
        let bound = &bounds.nodes[node];
        if bound.still {
            return Self::default();
        }
        let rest = bound.remainder.magnitude();
        Self { gradient: bounds.gradient(node).to_vec(), rest, size: bound.reach + rest }
    }

    /// The sum of some shifts, each times its factor.
    pub(super) fn sum<'a>(terms: impl IntoIterator<Item = (f64, &'a Self)>) -> Self {
        let mut sum = Self::default();
        for (factor, shift) in terms.into_iter().filter(|&(factor, _)| factor != 0.0) {
            sum.gradient.resize(sum.gradient.len().max(shift.gradient.len()), 0.0);
            add_multiple(&mut sum.gradient, factor, &shift.gradient);
            sum.rest += factor.abs() * shift.rest;
            sum.size += factor.abs() * shift.size;
        }
        sum.rest += ROUNDING * sum.size;
        sum
    }

    /// The most that it can be, in size.
    pub(super) fn magnitude(&self, region: &Region) -> f64 {
        region.shape.reach(&self.gradient).0.magnitude() + self.rest
    }
}

pub(super) fn add_multiple(sums: &mut [f64], factor: f64, terms: &[f64]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += factor * term;
    }
}

/// The shifts of a symmetric matrix's entries.
#[derive(Clone, Copy)]
pub(super) struct ShiftMatrix<'a> {
    pub(super) size: usize,
    /// The upper triangle, row by row.
    pub(super) entries: &'a [Shift],
}

impl ShiftMatrix<'_> {
    fn entry(&self, row: usize, column: usize) -> &Shift {
        let first = row.min(column);
        &self.entries[first * (2 * self.size + 1 - first) / 2 + row.abs_diff(column)]
    }

    /// The matrix times a vector.
    pub(super) fn times(&self, vector: &DVector<f64>) -> Vec<Shift> {
        let row_times = |row: usize| Shift::sum((0..self.size).map(|column| (vector[column], self.entry(row, column))));
        (0..self.size).map(row_times).collect()
    }

    /// The entries of `map` times the matrix times `map'`, scaled so that their norm is that product's Frobenius norm.
    pub(super) fn seen_through(&self, map: &DMatrix<f64>) -> Vec<Shift> {
        let used_by = |row: usize| (0..self.size).filter(move |&column| map[(row, column)] != 0.0);
        let entry = |(row, column): (usize, usize)| {
            let weight = if row == column { 1.0 } else { SQRT_2 };
            let term = |i: usize, j: usize| (weight * map[(row, i)] * map[(column, j)], self.entry(i, j));
            Shift::sum(used_by(row).flat_map(|i| used_by(column).map(move |j| (i, j))).map(|(i, j)| term(i, j)))
        };
        triangle(map.nrows()).map(entry).collect()
    }
}

/// A matrix times a vector of shifts.
pub(super) fn mapped(map: &DMatrix<f64>, shifts: &[Shift]) -> Vec<Shift> {
    map.row_iter().map(|row| Shift::sum(row.iter().copied().zip(shifts))).collect()
}

/// The most that the length of a vector of shifts can be. It is NaN if that cannot be found.
pub(super) fn longest(shifts: &[Shift], region: &Region) -> f64 {
    let rests: Vec<f64> = shifts.iter().map(|shift| shift.rest).collect();
    let gradients: Vec<&[f64]> = shifts.iter().map(|shift| &shift.gradient[..]).filter(|it| !it.is_empty()).collect();
    let linear = (squared_norm(&gradients) * region.shape.squared_radius()).sqrt();
    (linear + dot(&rests, &rests).sqrt()) * (1.0 + SLACK)
}

/// The square of the operator norm of the map with these rows, or a bound on it.
fn squared_norm(rows: &[&[f64]]) -> f64 {
    let Some(columns) = rows.first().map(|row| row.len()) else { return 0.0 };
    if rows.len().min(columns) > LARGEST_EXACT {
        let mut diagonal = vec![0.0; columns];
        for row in rows {
            add_row_sums(&mut diagonal, 1.0, row, row);
        }
        // Unlike `max`, this order keeps a NaN, once its sign is cleared.
        return diagonal.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0);
    }
    let map = DMatrix::from_fn(rows.len(), columns, |row, column| rows[row][column]);
    let gram = if rows.len() <= columns { &map * map.transpose() } else { map.tr_mul(&map) };
    decompose(&gram).map_or(f64::NAN, |parts| parts.eigenvalues.amax())
}
