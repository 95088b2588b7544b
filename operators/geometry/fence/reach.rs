//! Where the total of several drifts can be, when each is inside a fence of its own.

use smallvec::SmallVec;

use super::shape::{Axis, Fence, Point, Side, Sides};
use crate::geometry::arithmetic::interval::{Interval, ROUNDING, floor, greatest, least};

/// One axis of a total: it lies in the range, and between the sides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Limits {
    pub(super) range: Interval,
    pub(super) sides: Sides,
}

/// It holds every sum of one drift from each fence that was added. Its slopes are fixed when it is made.
#[derive(Clone, Debug)]
pub(crate) struct Reach(pub(super) SmallVec<[Limits; 4]>);

impl Limits {
    /// Moves its sides out for so many more sites, at each of which the axis is between `own` sides and in `range`, and
    /// its base is in `base`. Its own range has had them.
    fn add_sides(&mut self, axis: Axis, own: &Sides, [base, range]: [Interval; 2], sites: f64) {
        let Sides { low, high } = &mut self.sides;

        // Beyond the total's slope, the axis is limited by its own side and by its box.
        let below = own.low.room + (base * (low.slope - own.low.slope)).high;
        let above = own.high.room + (base * (own.high.slope - high.slope)).high;
        let below = below.min((base * low.slope).high - range.low);
        let above = above.min(range.high - (base * high.slope).low);

        let slopes = [low.slope, high.slope, own.low.slope, own.high.slope];
        let is_exact = axis.is_whole() && slopes.iter().all(|&slope| floor(slope) == slope);
        let steepest = slopes.iter().fold(0.0, |steepest, slope| greatest(steepest, slope.abs()));
        let rounding = if is_exact { 0.0 } else { ROUNDING * (range.magnitude() + steepest * base.magnitude()) };
        low.room = widened(low.room + sites * (below + rounding), is_exact);
        high.room = widened(high.room + sites * (above + rounding), is_exact);
        if !axis.is_whole() {
            self.range = self.range.outward();
        }
    }
}

impl Reach {
    /// Only zero. Fences that have the slopes of `pattern` add to it with no loss.
    pub(crate) fn like(pattern: &Fence) -> Self {
        let mut reach = Self(SmallVec::new());
        for Sides { low, high } in &pattern.0 {
            let sides = Sides { low: Side { room: 0.0, ..*low }, high: Side { room: 0.0, ..*high } };
            reach.0.push(Limits { range: Interval::ZERO, sides });
        }
        reach
    }

    /// That of so many sites with one fence, wherever their vectors are.
    pub(crate) fn of(axes: &[Axis], fence: &Fence, sites: usize) -> Self {
        let far_from_zero = Point::from_elem(f64::INFINITY, axes.len());
        let mut reach = Self::like(fence);
        reach.add_many(axes, fence, &far_from_zero, sites as f64);
        reach
    }

    /// Adds a site that is inside a fence around the vector that it last `told`, which is empty for zero.
    pub(crate) fn add(&mut self, axes: &[Axis], fence: &Fence, told: &[f64]) {
        self.add_many(axes, fence, told, 1.0);
    }

    fn add_many(&mut self, axes: &[Axis], fence: &Fence, told: &[f64], sites: f64) {
        // The box around all that the fence holds, so far.
        let mut extent = SmallVec::<[Interval; 8]>::new();
        for (index, ((total, own), &axis)) in self.0.iter_mut().zip(&fence.0).zip(axes).enumerate() {
            let base = axis.base().map_or(Interval::ZERO, |base| extent[base]);
            let range = axis.extent(own, base, told.get(index).copied().unwrap_or(0.0));
            extent.push(range);
            total.range = total.range + range * sites;
            if axis.is_whole() && own.are_flat() && total.sides.are_flat() {
                total.sides.low.room += sites * least(own.low.room, -range.low);
                total.sides.high.room += sites * least(own.high.room, range.high);
            } else {
                total.add_sides(axis, own, [base, range], sites);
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
