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
    /// What [`Self::add_any`] comes to for the commonest counts: those that move with nothing or just as their base does,
    /// in the total too. `along` is how far that takes them, and `least_drift` is the axis's floor.
    #[inline(always)]
    fn add_count(&mut self, own: &Sides, along: Interval, least_drift: f64, sites: f64) -> Interval {
        let between = Interval::new(along.low - own.low.room, along.high + own.high.room).outward();
        let range = Interval::new(greatest(between.low, least_drift), between.high).whole_numbers();
        self.range.low += sites * range.low;
        self.range.high += sites * range.high;
        self.sides.low.room += sites * least(own.low.room, along.high - range.low);
        self.sides.high.room += sites * least(own.high.room, range.high - along.low);
        range
    }

    /// Makes room for so many more sites, at each of which the axis is between `own` sides around what was `told`, and its
    /// base is in `base`. Returns the range that it has at one.
    #[inline(never)]
    fn add_any(&mut self, axis: Axis, own: &Sides, base: Interval, told: f64, sites: f64) -> Interval {
        let range = axis.extent(own, base, told);
        self.range = self.range + range * sites;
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
        range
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
        let mut extent: SmallVec<[Interval; 8]> = match axes.len() {
            few @ ..=8 => SmallVec::from_buf_and_len([Interval::ZERO; 8], few),
            many => SmallVec::from_elem(Interval::ZERO, many),
        };
        let extent = &mut extent[..];
        for (index, ((total, own), &axis)) in self.0.iter_mut().zip(&fence.0[..]).zip(axes).enumerate() {
            let base = axis.base().map_or(Interval::ZERO, |base| extent[base]);
            let told = told.get(index).copied().unwrap_or(0.0);
            extent[index] = match own.high.slope {
                slope @ (0.0 | 1.0) if axis.is_whole() && own.low.slope == slope && total.sides.have_slope(slope) => {
                    total.add_count(own, if slope == 0.0 { Interval::ZERO } else { base }, axis.floor(told), sites)
                }
                _ => total.add_any(axis, own, base, told, sites),
            };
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

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn the_short_cut_for_counts_adds_just_what_any_axis_would() {
        let axes = [Axis::Rows, Axis::Count { base: 0 }, Axis::Count { base: 1 }];
        for mut rng in seeded(300) {
            let slopes = [0, rng.random_range(0..2), rng.random_range(0..2)].map(f64::from);
            let mut side = |slope| Side { room: f64::from(rng.random_range(0..40)) / 4.0, slope };
            let fence = Fence(slopes.iter().map(|&slope| Sides { low: side(slope), high: side(slope) }).collect());
            let mut quick = Reach::like(&fence);
            let mut plain = Reach::like(&fence);
            for _ in 0..3 {
                let told = [(); 3].map(|()| f64::from(rng.random_range(0..12)));
                quick.add(&axes, &fence, &told);
                let mut base = Interval::ZERO;
                for (index, limits) in plain.0.iter_mut().enumerate() {
                    base = limits.add_any(axes[index], &fence.0[index], base, told[index], 1.0);
                }
                assert_eq!(quick.0, plain.0);
            }
        }
    }
}
