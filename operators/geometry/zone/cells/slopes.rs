//! How far a linear function of a block's cells can move within a slab and an ellipsoid.
//!
//! Drifts are integers, so `|d| <= d^2`, which is what bounds the countless cells that nobody has seen yet.

use smallvec::SmallVec;

use super::shape::Measure;
use crate::geometry::arithmetic::vector::SLACK;

/// How a zone lets one cell move.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Gait {
    /// The slope of the zone's slab.
    pub(super) normal: f64,
    /// One over its weight, or 0 if it is frozen.
    pub(super) freedom: f64,
}

impl From<Measure> for Gait {
    fn from(measure: Measure) -> Self {
        let freedom = if measure.is_frozen() { 0.0 } else { 1.0 / measure.weight() as f64 };
        Self { normal: measure.slope.into(), freedom }
    }
}

impl Gait {
    /// The most that it can drift within a radius.
    pub(super) fn leeway(self, radius: f64) -> f64 {
        (radius * (1.0 + SLACK) * self.freedom.sqrt()).floor()
    }

    /// Whether a drift of 1 may fit within a radius.
    pub(super) fn may_move(self, radius: f64) -> bool {
        let stays = radius * radius * self.freedom * (1.0 + 4.0 * SLACK) < 1.0;
        !stays
    }

    /// Itself, or frozen if it cannot move within a radius.
    pub(super) fn within(self, radius: f64) -> Self {
        if self.may_move(radius) { self } else { Self::default() }
    }
}

/// The function's slopes in the cells that may move.
#[derive(Clone, Default)]
pub(super) struct Slopes {
    /// Dot products over the named cells, in units in which the zone's ellipsoid is a ball.
    slope_by_slope: f64,
    slope_by_normal: f64,
    normal_by_normal: f64,
    unlisted: SmallVec<[(f64, Gait); 4]>,
}

impl Slopes {
    pub(super) fn add(&mut self, slope: f64, gait: Gait) {
        self.slope_by_slope += slope * slope * gait.freedom;
        self.slope_by_normal += slope * gait.normal * gait.freedom;
        self.normal_by_normal += gait.normal * gait.normal * gait.freedom;
    }

    /// Adds any number of cells that are all alike.
    pub(super) fn add_unlisted(&mut self, slope: f64, gait: Gait) {
        self.unlisted.push((slope, gait));
    }

    /// Adds the cells of another function, with `factor` times its slopes.
    pub(super) fn add_all(&mut self, other: &Self, factor: f64) {
        self.slope_by_slope += factor * factor * other.slope_by_slope;
        self.slope_by_normal += factor * other.slope_by_normal;
        self.normal_by_normal += other.normal_by_normal;
        self.unlisted.extend(other.unlisted.iter().map(|&(slope, gait)| (factor * slope, gait)));
    }

    /// The most that the function can move.
    pub(super) fn bound(&self, half_width: f64, radius: f64) -> f64 {
        let by_ball = self.bound_by_ball(radius);
        if self.normal_by_normal > 0.0 {
            self.bound_by_split(self.slope_by_normal / self.normal_by_normal, half_width, radius).min(by_ball)
        } else {
            by_ball
        }
    }

    /// The same, with no slab.
    pub(super) fn bound_by_ball(&self, radius: f64) -> f64 {
        self.bound_by_split(0.0, 0.0, radius)
    }

    /// Splits the slopes into a multiple of the slab's normal, and a rest that only the ball bounds.
    fn bound_by_split(&self, multiple: f64, half_width: f64, radius: f64) -> f64 {
        // The half width may be infinite.
        let along = if multiple == 0.0 { 0.0 } else { multiple.abs() * half_width };
        let expanded =
            self.slope_by_slope - 2.0 * multiple * self.slope_by_normal + multiple * multiple * self.normal_by_normal;
        let squared_rest = expanded.max(0.0) + SLACK * self.slope_by_slope;
        let unseen = self.unlisted.iter().map(|(slope, gait)| (slope - multiple * gait.normal).abs() * gait.freedom);
        along + squared_rest.sqrt() * radius + unseen.fold(0.0, f64::max) * radius * radius
    }
}
