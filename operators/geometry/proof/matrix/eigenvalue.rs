//! The largest eigenvalue of a scatter matrix.
//!
//! Measure the rows from their mean at the centre. Their scatter is then `S - D D' / n`, where the sums of products
//! `S`, the sums `D` and the count `n` are all linear in the coordinates, and `D` is 0 at the centre. Let `v` be the
//! top eigenvector there.
//!
//! - From below, the eigenvalue is at least `v' S v - (v . D)^2 / n`.
//! - From above, it is at most that of `S`. In a basis that starts with `v`, that is at most the larger eigenvalue of
//!   `[[a, t], [t, c]]`, where `a = v' S v`, the *tilt* `t` is the length of the part of `S v` across `v`, and `c` is
//!   the second eigenvalue at the centre plus the norm of the change in `S`.
//! - By Weyl's inequality it also rises by no more than that norm, which is the better bound where two eigenvalues meet.

use nalgebra::{DMatrix, DVector};

use super::expansion::{Enclosure, Expansion};
use super::shift::{Shift, ShiftMatrix, longest, mapped};
use crate::geometry::arithmetic::interval::{Interval, ROUNDING};
use crate::geometry::function::matrix::{MatrixFunction, Spectrum, triangle};
use crate::geometry::proof::region::Region;

pub(super) struct Eigenvalue {
    spectrum: Spectrum,
    /// `v`, as it applies to the moments.
    weights: DVector<f64>,
    /// The shifts of the tilt, of all of `S`, and of `v . D`.
    tilt: Vec<Shift>,
    change: Vec<Shift>,
    mean: Shift,
    fewest_rows: f64,
    /// How far the spectrum may be from the true one, measured and not assumed.
    error: f64,
}

impl Eigenvalue {
    pub(super) fn new(function: MatrixFunction, centres: &[f64], shifts: &[Shift], fewest_rows: f64) -> Option<Self> {
        let spectrum = Spectrum::of(function, centres)?;
        let Spectrum { means, scatter, largest, direction, .. } = &spectrum;
        let moments = ShiftMatrix { size: function.size, entries: shifts };
        let columns = means.len();
        // It takes the moments to `S`.
        let recentring = DMatrix::from_fn(columns, function.size, |row, column| match column {
            0 => -means[row],
            _ => f64::from(column == row + 1),
        });
        let weights = recentring.tr_mul(direction);
        let pulled = moments.times(&weights);
        let across = (DMatrix::identity(columns, columns) - direction * direction.transpose()) * &recentring;

        let cancelled = centres[0] * means.norm_squared();
        let rounding = ROUNDING * function.size as f64 * (scatter.norm() + cancelled);
        let error = (scatter * direction - direction * *largest).norm() + rounding;
        Some(Self {
            tilt: mapped(&across, &pulled),
            change: moments.seen_through(&recentring),
            mean: pulled[0].clone(),
            weights,
            fewest_rows,
            error,
            spectrum,
        })
    }
}

impl Expansion for Eigenvalue {
    fn centre(&self) -> f64 {
        self.spectrum.largest
    }

    fn slopes(&self) -> Vec<f64> {
        let slope = |(row, column): (usize, usize)| {
            self.weights[row] * self.weights[column] * if row == column { 1.0 } else { 2.0 }
        };
        triangle(self.weights.len()).map(slope).collect()
    }

    fn enclose(&self, tangent: Interval, region: &Region) -> Option<Enclosure> {
        let change = longest(&self.change, region);
        if self.fewest_rows <= 0.0 || !change.is_finite() {
            return None;
        }
        let fall = self.mean.magnitude(region).powi(2) / self.fewest_rows;
        let rise = self.spectrum.second.map_or(0.0, |second| {
            // The error enters `a` once, and `c` up to three times.
            let gap = self.spectrum.largest + tangent.low - (second + change) - 4.0 * self.error;
            excess(gap, longest(&self.tilt, region) + self.error)
        });
        let natural = Interval::new(f64::NEG_INFINITY, self.spectrum.largest + change + self.error);
        Some(Enclosure { rest: Interval::new(-fall, rise).widened(self.error), natural })
    }

    fn demands(&self, allowed: f64) -> Vec<(f64, &Shift)> {
        let mut demands = vec![(1.0 / (self.fewest_rows * allowed), &self.mean)];
        if let Some(second) = self.spectrum.second {
            // The second eigenvalue may close the gap, and then rise as far as the first may.
            let room = self.spectrum.largest - second + allowed;
            demands.extend(self.tilt.iter().map(|shift| (1.0 / (room * allowed), shift)));
            demands.extend(self.change.iter().map(|shift| (room.powi(-2), shift)));
        }
        demands
    }
}

/// By how much the larger eigenvalue of `[[gap, tilt], [tilt, 0]]` exceeds `gap`. It falls as the gap grows.
fn excess(gap: f64, tilt: f64) -> f64 {
    let root = libm::hypot(gap, 2.0 * tilt);
    // The first form does not cancel when the tilt is small.
    if gap > 0.0 { 2.0 * tilt * (tilt / (root + gap)) } else { (root - gap) / 2.0 }
}
