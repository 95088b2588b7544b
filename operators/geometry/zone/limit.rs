//! The size of one slab and ellipsoid, whether of sums or of cells, and how much of it a drift uses.

use serde::{Deserialize, Serialize};

use crate::geometry::arithmetic::vector::SLACK;

/// The steepest slope of a slab is at most this many steps, so that it fits an `i32` and a few bytes.
const MOST_STEPS: f64 = 1e6;
/// A number that is rounded to a step is off by a variance of the squared step over this.
const ROUNDING_VARIANCES: f64 = 12.0;

/// How far a drift may go along a slab's normal, and from its centre.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub(crate) half_width: f32,
    pub(crate) radius: f32,
}

impl Limit {
    pub(crate) const NONE: Self = Self { half_width: f32::INFINITY, radius: f32::INFINITY };

    pub(crate) fn new(half_width: f64, radius: f64) -> Self {
        Self { half_width: half_width as f32, radius: radius as f32 }
    }

    pub(crate) fn scaled(self, along: f64, across: f64) -> Self {
        Self::new(f64::from(self.half_width) * along, f64::from(self.radius) * across)
    }

    /// How far an integer can go along the slab.
    pub(super) fn whole_steps(self) -> f64 {
        f64::from(self.half_width).floor()
    }

    /// How much of this limit a drift uses that goes so far along the normal, and has this length.
    #[inline]
    pub(crate) fn gauge(self, along: f64, length: f64) -> Gauge {
        let part = |used: f64, limit: f32| if used == 0.0 { 0.0 } else { used / f64::from(limit) };
        let along = part(along, self.half_width);
        let across = part(length, self.radius);
        if (along + across).is_nan() { Gauge::BEYOND } else { Gauge { along, across } }
    }
}

/// The least multiples of a zone's slabs, and of its ellipsoids, that hold a drift.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Gauge {
    pub(crate) along: f64,
    pub(crate) across: f64,
}

impl Gauge {
    pub(crate) const BEYOND: Self = Self { along: f64::INFINITY, across: f64::INFINITY };

    pub(crate) fn max(self, other: Self) -> Self {
        Self { along: self.along.max(other.along), across: self.across.max(other.across) }
    }

    /// The least multiple of the whole zone, rounded up.
    #[inline]
    pub(crate) fn size(self) -> f64 {
        (if self.along > self.across { self.along } else { self.across }) * (1.0 + SLACK)
    }
}

/// The step to round a slab's slopes to, so that at `radius` they are typically off by `error` in all.
/// `count` is their number, each weighted by how freely its coordinate moves.
pub(super) fn slope_step(error: f64, radius: f64, count: f64, steepest: f64) -> f64 {
    (error / (radius * (count / ROUNDING_VARIANCES).sqrt())).max(steepest / MOST_STEPS)
}
