//! A quadratic form in the drift, which adds up the demands on an ellipsoid. The ellipsoid is where it is at most 1.

use nalgebra::{DMatrix, DVector};

use super::traffic::Whitening;
use crate::geometry::arithmetic::vector::{add_row_sums, norm};
use crate::geometry::zone::sums::cylinder::Metric;

/// In whitened units. It is a matrix just if the whitening is skew, and otherwise a diagonal that is at least that.
#[derive(Clone)]
pub(super) enum Form {
    Full(DMatrix<f64>),
    Diagonal(DVector<f64>),
}

impl Form {
    pub(super) fn zero(whitening: &Whitening) -> Self {
        let rank = whitening.scales.len();
        if whitening.skew.is_some() {
            Self::Full(DMatrix::zeros(rank, rank))
        } else {
            Self::Diagonal(DVector::zeros(rank))
        }
    }

    /// Adds a form that is at least `factor |(a . u) (b . u)|`.
    pub(super) fn add(&mut self, factor: f64, a: &[f64], b: &[f64]) {
        let balance = norm(b) / norm(a);
        if !(factor * balance).is_normal() {
            return;
        }
        match self {
            Self::Diagonal(diagonal) => add_row_sums(diagonal.as_mut_slice(), factor, a, b),
            // |x y| <= (t x^2 + y^2 / t) / 2, which is tightest when the two squares are balanced.
            Self::Full(matrix) => {
                for (vector, weight) in [(a, balance), (b, 1.0 / balance)] {
                    let vector = DVector::from_column_slice(vector);
                    matrix.ger(factor * weight / 2.0, &vector, &vector, 1.0);
                }
            }
        }
    }

    pub(super) fn trace(&self) -> f64 {
        match self {
            Self::Full(matrix) => matrix.trace(),
            Self::Diagonal(diagonal) => diagonal.sum(),
        }
    }

    /// `self * factor + other + floor * I`.
    pub(super) fn blend(&self, factor: f64, other: &Self, floor: f64) -> Self {
        match (self, other) {
            (Self::Full(a), Self::Full(b)) => {
                Self::Full(a * factor + b + DMatrix::identity(a.nrows(), a.nrows()) * floor)
            }
            (Self::Diagonal(a), Self::Diagonal(b)) => Self::Diagonal((a * factor + b).add_scalar(floor)),
            _ => self.clone(),
        }
    }

    /// The map under which the ellipsoid is the unit ball. `None` if the form is too near to singular.
    pub(super) fn metric(&self, whitening: &Whitening) -> Option<Metric> {
        match self {
            Self::Diagonal(weights) => {
                let grade = |(weight, scale): (&f64, &f64)| Metric::grade_of(weight.sqrt() / scale);
                Some(Metric::Diagonal(weights.iter().zip(&whitening.scales).map(grade).collect()))
            }
            // With form = F F' and drift = skew u, the map is F' / skew, of which the triangular factor will do.
            Self::Full(matrix) => {
                let skew = whitening.skew.as_ref()?;
                let factor = matrix.clone().cholesky()?.l();
                let map = skew.transpose().solve_upper_triangular(&factor)?.transpose();
                let triangle = map.qr().r();
                let rank = triangle.nrows();
                let places = (0..rank).flat_map(|row| (row..rank).map(move |column| (row, column)));
                Some(Metric::Triangular(places.map(|place| triangle[place] as f32).collect()))
            }
        }
    }
}
