//! The covariance that shapes the paper's ellipsoids, in the form in which it is sent.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use crate::geometry::proof::region::Frame;

/// At most this many spectral terms are sent. With no more coordinates than this, they are the whole matrix.
pub(crate) const LEADING_TERMS: usize = 8;
/// Eigenvalues are found to this precision, in at most so many iterations for each, and smaller ones are dropped.
const EIGEN_PRECISION: f64 = 1e-12;
const EIGEN_ITERATIONS: usize = 100;
/// Added to the correlations' diagonal. It keeps their factor's condition number below 10^5.
const RIDGE: f64 = 1e-6;
/// So that factor's inverse is good to ten digits, and this covers its error.
const INVERSE_ERROR: f64 = 1e-8;

/// Standard deviations, and the leading spectral terms of the correlation matrix. Its diagonal makes up the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Covariance {
    pub(crate) deviations: Vec<f32>,
    /// Eigenvectors, each times the root of its eigenvalue.
    pub(crate) terms: Vec<Vec<f32>>,
}

impl Covariance {
    pub(crate) fn compress(matrix: &DMatrix<f64>) -> Self {
        let width = matrix.nrows();
        let deviation = |j: usize| Some(matrix[(j, j)].sqrt() as f32).filter(|x| x.is_normal()).unwrap_or(0.0);
        let deviations: Vec<f32> = (0..width).map(deviation).collect();
        let correlation = DMatrix::from_fn(width, width, |r, c| {
            Some(matrix[(r, c)] / f64::from(deviations[r]) / f64::from(deviations[c]))
                .filter(|x| x.is_finite())
                .unwrap_or(0.0)
        });
        Self { deviations, terms: leading_terms(correlation) }
    }

    /// Spheres in the coordinates that vary.
    pub(crate) fn round(variance: impl Fn(usize) -> f64, width: usize) -> Self {
        Self { deviations: (0..width).map(|j| f32::from(variance(j) > 0.0)).collect(), terms: Vec::new() }
    }

    fn correlation(&self, r: usize, c: usize) -> f64 {
        let shared: f64 = self.terms.iter().map(|term| f64::from(term[r]) * f64::from(term[c])).sum();
        if r == c { shared.max(1.0) } else { shared }
    }

    pub(crate) fn matrix(&self) -> DMatrix<f64> {
        let width = self.deviations.len();
        let deviation = |j: usize| f64::from(self.deviations[j]);
        DMatrix::from_fn(width, width, |r, c| self.correlation(r, c) * deviation(r) * deviation(c))
    }
}

/// Empty if the spectrum is not found.
fn leading_terms(correlation: DMatrix<f64>) -> Vec<Vec<f32>> {
    let width = correlation.nrows();
    if width == 0 {
        return Vec::new();
    }
    let Some(spectrum) = correlation.try_symmetric_eigen(EIGEN_PRECISION, EIGEN_ITERATIONS * width) else {
        return Vec::new();
    };
    let values = &spectrum.eigenvalues;
    let mut order: Vec<usize> = (0..width).filter(|&i| values[i] > EIGEN_PRECISION).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    let term = |&i: &usize| spectrum.eigenvectors.column(i).iter().map(|x| (x * values[i].sqrt()) as f32).collect();
    order.iter().take(LEADING_TERMS).map(term).collect()
}

/// The change of coordinates that turns the ellipsoids into spheres.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Isotropy {
    width: usize,
    /// A coordinate that is constant gets no width, where its variance would make the matrix singular.
    moving: Vec<usize>,
    /// The Cholesky factor `L` of the covariance and its inverse, row by row: a drift is `L u`.
    factor: Vec<Vec<f64>>,
    inverse: Vec<Vec<f64>>,
}

impl Isotropy {
    pub(crate) fn new(covariance: &Covariance) -> Self {
        let width = covariance.deviations.len();
        let moving: Vec<usize> = (0..width).filter(|&j| covariance.deviations[j] > 0.0).collect();
        let rank = moving.len();
        let ridge = |r: usize, c: usize| f64::from(r == c) * RIDGE;
        let correlation =
            DMatrix::from_fn(rank, rank, |r, c| covariance.correlation(moving[r], moving[c]) + ridge(r, c));
        let lower = correlation.cholesky().map_or_else(|| DMatrix::identity(rank, rank), |factor| factor.l());
        let scales = DVector::from_fn(rank, |r, _| f64::from(covariance.deviations[moving[r]]));
        let factor = DMatrix::from_diagonal(&scales) * lower;
        let inverse = factor.solve_lower_triangular(&DMatrix::identity(rank, rank));
        let rows = |matrix: &DMatrix<f64>| matrix.row_iter().map(|row| row.iter().copied().collect()).collect();
        match inverse {
            Some(inverse) => Self { width, moving, factor: rows(&factor), inverse: rows(&inverse) },
            None => Self { width, ..Self::default() },
        }
    }

    pub(crate) fn frame(&self) -> Frame {
        Frame::new(self.width, &self.moving, |row, column| self.factor[row][column])
    }

    /// Writes a drift in the round coordinates. Returns how far that can be from the truth, given each sum's
    /// `error`, or `None` if a coordinate without width may have moved.
    pub(crate) fn apply(&self, drift: &[f64], error: impl Fn(usize) -> f64, round: &mut Vec<f64>) -> Option<f64> {
        let mut moving = self.moving.iter().peekable();
        if (0..self.width).any(|j| moving.next_if_eq(&&j).is_none() && (drift[j] != 0.0 || error(j) != 0.0)) {
            return None;
        }
        round.clear();
        let mut doubt = 0.0;
        for row in &self.inverse {
            let entries = || row.iter().zip(&self.moving);
            round.push(entries().map(|(entry, &j)| entry * drift[j]).sum());
            doubt +=
                entries().map(|(entry, &j)| entry.abs() * (error(j) + INVERSE_ERROR * drift[j].abs())).sum::<f64>();
        }
        doubt.is_finite().then_some(doubt)
    }
}
