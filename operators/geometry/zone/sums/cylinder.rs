//! An ellipsoid, cut down to a slab across the function's gradient, as it is sent.

use serde::{Deserialize, Serialize};

use super::centring::Centring;
use crate::geometry::zone::limit::Limit;

/// Up to this many sums, the traffic's covariance is kept, and only then can a metric be triangular.
pub(crate) const WIDEST_COVARIANCE: usize = 16;

/// The map `W` that turns the ellipsoid into a ball, as it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Metric {
    /// Weights in quarters of an octave.
    Diagonal(Vec<i32>),
    /// An upper triangle, row by row.
    Triangular(Vec<f32>),
}

impl Metric {
    pub(in crate::geometry) const GRADES_PER_OCTAVE: f64 = 4.0;
    /// A thousand octaves, within which a weight and its inverse are both normal doubles.
    const HIGHEST_GRADE: f64 = 4000.0;

    /// The grade that is nearest to a weight.
    pub(in crate::geometry) fn grade_of(weight: f64) -> i32 {
        (Self::GRADES_PER_OCTAVE * weight.log2()).round().clamp(-Self::HIGHEST_GRADE, Self::HIGHEST_GRADE) as i32
    }
}

/// The drifts `d` with `|W d| <= radius` and `|slopes . W d| <= half_width` that are zero outside `moving`.
///
/// `moving` is in order, and the metric and the slopes have a row for each of its coordinates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cylinder {
    pub(crate) moving: Vec<usize>,
    pub(crate) metric: Metric,
    /// It applies before the metric, and is a part of `W`. Only a diagonal metric has one.
    pub(crate) centring: Centring,
    pub(crate) slopes: Vec<i32>,
    pub(crate) limit: Limit,
}

impl Cylinder {
    /// The single point zero.
    pub(crate) fn point() -> Self {
        Self {
            moving: Vec::new(),
            metric: Metric::Diagonal(Vec::new()),
            centring: Centring::default(),
            slopes: Vec::new(),
            limit: Limit::new(0.0, 0.0),
        }
    }

    /// An entry of the metric.
    pub(super) fn entry(&self, row: usize, column: usize) -> f64 {
        match &self.metric {
            Metric::Diagonal(grades) if row == column => libm::exp2(f64::from(grades[row]) / Metric::GRADES_PER_OCTAVE),
            Metric::Triangular(entries) if row <= column => {
                let row_start = row * (2 * self.moving.len() + 1 - row) / 2;
                f64::from(entries[row_start + column - row])
            }
            _ => 0.0,
        }
    }

    pub(super) fn normal(&self) -> Vec<f64> {
        self.slopes.iter().map(|&slope| f64::from(slope)).collect()
    }
}
