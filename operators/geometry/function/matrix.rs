//! Functions of a symmetric matrix, whose entries are given as a list: the upper triangle, row by row.
//!
//! The matrix of some rows is their *moments*: the sums of the products of `(1, x - m)` with itself, for any fixed `m`.
//! Each of its entries is linear in the sites' sums, which those of a covariance are not.

use nalgebra::{DMatrix, DVector, Dyn, SymmetricEigen};

/// A matrix is singular if, scaled to a diagonal of ones, it has an eigenvalue below this. Rounding alone leaves
/// columns that are exactly collinear far below it.
pub(in crate::geometry) const SINGULAR: f64 = 1e-10;
/// Each eigenvalue takes two or three.
const MOST_ITERATIONS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MatrixKind {
    /// Of the rows' covariance times their number, given their moments.
    LargestEigenvalue,
    /// `a' A^-1 b`, for the two vectors that follow `A` in the list.
    InverseProduct,
    /// The root of `a' A^-1 a`, for the one vector that follows it.
    InverseNorm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct MatrixFunction {
    pub(crate) kind: MatrixKind,
    /// The matrix's number of rows.
    pub(crate) size: usize,
}

/// The row and the column of each entry in a list.
pub(crate) fn triangle(size: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..size).flat_map(move |row| (row..size).map(move |column| (row, column)))
}

/// Whether the matrix with these entries has an inverse that its functions will use.
pub(crate) fn is_invertible(size: usize, entries: &[f64]) -> bool {
    Whitener::of(&symmetric(size, entries)).is_some()
}

impl MatrixFunction {
    /// NULL if an item is, over no rows, or if a matrix that has to be inverted is singular.
    pub(in crate::geometry) fn apply(self, items: &[f64]) -> f64 {
        let value = match self.kind {
            MatrixKind::LargestEigenvalue => Spectrum::of(self, items).map(|spectrum| spectrum.largest),
            MatrixKind::InverseProduct => Solution::of(self, items).map(|solution| solution.value),
            MatrixKind::InverseNorm => Solution::of(self, items).map(|solution| solution.value.max(0.0).sqrt()),
        };
        value.filter(|value| value.is_finite()).unwrap_or(f64::NAN)
    }
}

fn symmetric(size: usize, entries: &[f64]) -> DMatrix<f64> {
    let mut matrix = DMatrix::zeros(size, size);
    for ((row, column), &entry) in triangle(size).zip(entries) {
        matrix[(row, column)] = entry;
        matrix[(column, row)] = entry;
    }
    matrix
}

/// `None` if an entry is not finite.
pub(in crate::geometry) fn decompose(matrix: &DMatrix<f64>) -> Option<SymmetricEigen<f64, Dyn>> {
    let is_finite = matrix.iter().all(|entry| entry.is_finite());
    is_finite.then(|| matrix.clone().try_symmetric_eigen(f64::EPSILON, MOST_ITERATIONS)).flatten()
}

/// The top of the spectrum of some rows' scatter, which is their covariance times their number.
pub(in crate::geometry) struct Spectrum {
    /// Less the `m` of their moments.
    pub(in crate::geometry) means: DVector<f64>,
    pub(in crate::geometry) scatter: DMatrix<f64>,
    pub(in crate::geometry) largest: f64,
    /// Its eigenvector, of length 1.
    pub(in crate::geometry) direction: DVector<f64>,
    /// `None` for a single column.
    pub(in crate::geometry) second: Option<f64>,
}

impl Spectrum {
    pub(in crate::geometry) fn of(function: MatrixFunction, items: &[f64]) -> Option<Self> {
        let moments = symmetric(function.size, items);
        let columns = function.size - 1;
        let count = Some(moments[(0, 0)]).filter(|&count| count > 0.0)?;
        let means = DVector::from_fn(columns, |column, _| moments[(0, column + 1)] / count);
        let scatter = moments.view((1, 1), (columns, columns)) - &means * means.transpose() * count;

        let SymmetricEigen { eigenvalues, eigenvectors } = decompose(&scatter)?;
        let top = eigenvalues.imax();
        let others = eigenvalues.iter().enumerate().filter(|&(place, _)| place != top);
        let second = others.map(|(_, &value)| value).reduce(f64::max);
        Some(Self {
            means,
            scatter,
            largest: eigenvalues[top],
            direction: eigenvectors.column(top).normalize(),
            second,
        })
    }
}

/// A map `W` with `W A W' = I`, up to rounding.
pub(in crate::geometry) struct Whitener {
    pub(in crate::geometry) map: DMatrix<f64>,
    /// What scales `A` to a diagonal of ones, and its least eigenvalue then.
    pub(in crate::geometry) scales: DVector<f64>,
    pub(in crate::geometry) floor: f64,
}

impl Whitener {
    fn of(matrix: &DMatrix<f64>) -> Option<Self> {
        let size = matrix.nrows();
        let scales = matrix.diagonal().map(|entry| 1.0 / entry.sqrt());
        let scaled = DMatrix::from_fn(size, size, |row, column| scales[row] * matrix[(row, column)] * scales[column]);
        let SymmetricEigen { eigenvalues, eigenvectors } = decompose(&scaled)?;
        let floor = Some(eigenvalues.min()).filter(|&floor| floor >= SINGULAR)?;
        let entry = |row: usize, column: usize| eigenvectors[(column, row)] * scales[column] / eigenvalues[row].sqrt();
        Some(Self { map: DMatrix::from_fn(size, size, entry), scales, floor })
    }

    /// `A^-1 vector`, corrected once by its own residual.
    fn solve(&self, matrix: &DMatrix<f64>, vector: &DVector<f64>) -> DVector<f64> {
        let inverse_of = |vector: &DVector<f64>| self.map.tr_mul(&(&self.map * vector));
        let rough = inverse_of(vector);
        inverse_of(&(vector - matrix * &rough)) + rough
    }
}

/// `a' A^-1 b`, and what it is made of. For a norm, `b` is `a`.
pub(in crate::geometry) struct Solution {
    pub(in crate::geometry) matrix: DMatrix<f64>,
    pub(in crate::geometry) whitener: Whitener,
    /// `a` and `b`, and the inverse times each.
    pub(in crate::geometry) vectors: [DVector<f64>; 2],
    pub(in crate::geometry) solved: [DVector<f64>; 2],
    pub(in crate::geometry) value: f64,
}

impl Solution {
    pub(in crate::geometry) fn of(function: MatrixFunction, items: &[f64]) -> Option<Self> {
        let size = function.size;
        let matrix = symmetric(size, items);
        let whitener = Whitener::of(&matrix)?;
        let after_matrix = &items[triangle(size).count()..];
        let [a, b] =
            [0, after_matrix.len() - size].map(|first| DVector::from_row_slice(&after_matrix[first..][..size]));
        let [p, q] = [&a, &b].map(|vector| whitener.solve(&matrix, vector));
        // In this form an error in the solutions enters only by its square.
        let value = a.dot(&q) + p.dot(&b) - p.dot(&(&matrix * &q));
        Some(Self { matrix, whitener, vectors: [a, b], solved: [p, q], value })
    }
}
