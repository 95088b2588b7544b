//! Where the total of several drifts can be, when each is inside a fence of its own.

use smallvec::SmallVec;

use super::shape::{Axis, Fence, Sides};
use crate::geometry::arithmetic::interval::{Interval, ROUNDING};

/// One axis of a total: it lies in the range, and between the sides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Limits {
    pub(super) range: Interval,
    pub(super) sides: Sides,
}

/// It holds every sum of one drift from each fence that was added. Its slopes are fixed when it is made.
#[derive(Clone, Debug)]
pub(crate) struct Reach(pub(super) SmallVec<[Limits; 8]>);

impl Reach {
    /// Only zero. Fences that have the slopes of `pattern` add to it with no loss.
    pub(crate) fn like(pattern: &Fence) -> Self {
        Self(pattern.scaled(0.0).0.into_iter().map(|sides| Limits { range: Interval::ZERO, sides }).collect())
    }

    /// That of so many sites with one fence, wherever their vectors are.
    pub(crate) fn of(axes: &[Axis], fence: &Fence, sites: usize) -> Self {
        let far_from_zero = vec![f64::INFINITY; axes.len()];
        let mut reach = Self::like(fence);
        reach.add_many(axes, fence, &far_from_zero, sites as f64);
        reach
    }

    /// Adds a site that is inside a fence around the vector that it last `told`, which is empty for zero.
    pub(crate) fn add(&mut self, axes: &[Axis], fence: &Fence, told: &[f64]) {
        self.add_many(axes, fence, told, 1.0);
    }

    fn add_many(&mut self, axes: &[Axis], fence: &Fence, told: &[f64], sites: f64) {
        let extent = fence.extent(axes, told);
        for (index, (total, own)) in self.0.iter_mut().zip(&fence.0).enumerate() {
            let range = extent[index];
            let base = axes[index].base().map_or(Interval::ZERO, |base| extent[base]);
            let Sides { low, high } = &mut total.sides;

            // Beyond the total's slope, the axis is limited by its own side and by its box.
            let below = own.low.room + (base * (low.slope - own.low.slope)).high;
            let above = own.high.room + (base * (own.high.slope - high.slope)).high;
            let below = below.min((base * low.slope).high - range.low);
            let above = above.min(range.high - (base * high.slope).low);

            let slopes = [low.slope, high.slope, own.low.slope, own.high.slope];
            let is_exact = axes[index].is_whole() && slopes.iter().all(|slope| slope.fract() == 0.0);
            let steepest = slopes.iter().fold(0.0, |steepest, slope| slope.abs().max(steepest));
            let rounding = if is_exact { 0.0 } else { ROUNDING * (range.magnitude() + steepest * base.magnitude()) };
            low.room = widened(low.room + sites * (below + rounding), is_exact);
            high.room = widened(high.room + sites * (above + rounding), is_exact);
            total.range = total.range + range * sites;
            if !axes[index].is_whole() {
                total.range = total.range.outward();
            }
        }
    }

    /// So many times it. It serves to leave room in a search, and proves nothing.
    pub(crate) fn scaled(mut self, factor: f64) -> Self {
        for Limits { range, sides } in &mut self.0 {
            *range = *range * factor;
            sides.low.room *= factor;
            sides.high.room *= factor;
        }
        self
    }

    pub(crate) fn is_point(&self) -> bool {
        self.0.iter().all(|limits| limits.range == Interval::ZERO)
    }

    pub(crate) fn range(&self, axis: usize) -> Interval {
        self.0[axis].range
    }
}

/// Covers the rounding of one more addition.
fn widened(room: f64, is_exact: bool) -> f64 {
    if is_exact { room } else { room * (1.0 + ROUNDING) }
}
