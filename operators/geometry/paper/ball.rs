//! Balls in the round coordinates, and the boxes with which a proof covers one.

use serde::{Deserialize, Serialize};

use crate::geometry::arithmetic::vector::{SLACK, distance, towards};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ball {
    pub(crate) centre: Vec<f64>,
    pub(crate) radius: f64,
}

impl Ball {
    /// A site's bounding region: the ball that has the reference vector and its drift vector at opposite ends.
    pub(crate) fn spanning(reference: &[f64], drift: &[f64]) -> Self {
        Self { centre: towards(reference, drift, 0.5), radius: distance(reference, drift) / 2.0 }
    }

    pub(crate) fn holds(&self, centre: &[f64], radius: f64) -> bool {
        (distance(&self.centre, centre) + radius) * (1.0 + SLACK) <= self.radius
    }
}

/// A box whose sides lie along the axes.
#[derive(Clone)]
pub(super) struct Tile {
    pub(super) centre: Vec<f64>,
    pub(super) half_widths: Vec<f64>,
}

impl Tile {
    /// Whether it surely has no point in the ball.
    pub(super) fn misses(&self, centre: &[f64], radius: f64) -> bool {
        let mut squared_gap = 0.0;
        for ((own, other), half_width) in self.centre.iter().zip(centre).zip(&self.half_widths) {
            squared_gap += ((own - other).abs() - half_width).max(0.0).powi(2);
        }
        squared_gap > radius * radius * (1.0 + SLACK)
    }

    /// Splits it across its widest axis, unless that half width is at most `smallest`.
    pub(super) fn halves(mut self, smallest: f64) -> Option<[Self; 2]> {
        let widest = (0..self.half_widths.len()).max_by(|&a, &b| self.half_widths[a].total_cmp(&self.half_widths[b]));
        let axis = widest.filter(|&axis| self.half_widths[axis] > smallest)?;
        // The halves overlap a little and stand out a little, so that rounding leaves no point uncovered.
        self.half_widths[axis] *= 0.5 + SLACK;
        let shift = self.half_widths[axis] * (1.0 - 3.0 * SLACK);
        let mut lower = self.clone();
        lower.centre[axis] -= shift;
        self.centre[axis] += shift;
        Some([lower, self])
    }
}
