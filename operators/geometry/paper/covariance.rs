//! The covariance that shapes the paper's ellipsoids, in the form in which it is sent.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use crate::geometry::proof::region::Frame;

/// At most this many spectral terms are sent. With no more coordinates than this, they are the whole matrix.
pub(crate) const LEADING_TERMS: usize = 8;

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
        let mut terms = Vec::new();
        if let Some(spectrum) = (width > 0).then(|| correlation.try_symmetric_eigen(1e-12, 100 * width)).flatten() {
            let mut order: Vec<usize> = (0..width).filter(|&i| spectrum.eigenvalues[i] > 1e-12).collect();
            order.sort_by(|&a, &b| spectrum.eigenvalues[b].total_cmp(&spectrum.eigenvalues[a]));
            let term = |&i: &usize| {
                spectrum.eigenvectors.column(i).iter().map(|x| (x * spectrum.eigenvalues[i].sqrt()) as f32).collect()
            };
            terms = order.iter().take(LEADING_TERMS).map(term).collect();
        }
        Self { deviations, terms }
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
        let (width, deviation) = (self.deviations.len(), |j: usize| f64::from(self.deviations[j]));
        DMatrix::from_fn(width, width, |r, c| self.correlation(r, c) * deviation(r) * deviation(c))
    }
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
        let (rank, ridge) = (moving.len(), |r: usize, c: usize| f64::from(r == c) * 1e-6);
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
            // The ridge keeps the factor's condition number below 10^5, so its inverse is good to ten digits.
            doubt += entries().map(|(entry, &j)| entry.abs() * (error(j) + 1e-8 * drift[j].abs())).sum::<f64>();
        }
        doubt.is_finite().then_some(doubt)
    }
}
