//! All the vectors that some sites' fences allow, and its parts.

use smallvec::SmallVec;

use super::reach::{Limits, Reach};
use super::shape::{Axis, Point, Sides};
use crate::geometry::arithmetic::exact::Exact;
use crate::geometry::arithmetic::interval::{Interval, ROUNDING, floor, greatest, least};

/// The vectors of real data that are an exact origin plus a drift within some limits.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Territory {
    pub(super) axes: Vec<Axis>,
    pub(super) origin: Vec<Exact>,
    /// The origin, rounded. That of a count is exact.
    pub(super) rounded: Vec<f64>,
    pub(super) whole: Piece,
}

/// The limits of a part of a territory, as drifts from its origin.
pub(super) type Piece = SmallVec<[Limits; 6]>;

impl Territory {
    pub(crate) fn clear(&mut self) {
        self.axes.clear();
        self.origin.clear();
        self.rounded.clear();
        self.whole.clear();
    }

    /// Appends the axes of one vector. Those beyond its sums have their origin at zero.
    pub(crate) fn extend(&mut self, axes: &[Axis], sums: &[Exact], reach: &Reach) {
        let first = self.axes.len();
        for (index, &axis) in axes.iter().enumerate() {
            self.axes.push(match axis {
                Axis::Count { base } => Axis::Count { base: first + base },
                Axis::Value { base } => Axis::Value { base: first + base },
                Axis::Rows | Axis::Churn => axis,
            });
            let origin = sums.get(index).cloned().unwrap_or_default();
            self.rounded.push(origin.value());
            self.origin.push(origin);
        }
        self.whole.extend_from_slice(&reach.0);
    }

    /// What an axis can be.
    pub(crate) fn range(&self, axis: usize) -> Interval {
        self.whole[axis].range + self.rounded[axis]
    }

    /// What an axis can be in a piece, whichever way its total is rounded.
    #[inline]
    pub(super) fn range_in(&self, piece: &[Limits], axis: usize) -> Interval {
        let drift = piece[axis].range;
        let rounding = if self.axes[axis].is_whole() { 0.0 } else { ROUNDING };
        (drift + self.rounded[axis]).widened(rounding * (drift.magnitude() + self.rounded[axis].abs()))
    }

    /// The point of the box around a piece that is at the end of each [edge](edge_of_box) in some direction: up, down, or
    /// for a 0 in the middle.
    #[inline]
    pub(super) fn point_of_box(&self, piece: &[Limits], directions: &[f64]) -> Point {
        let mut point = Point::new();
        for ((&axis, limits), &direction) in self.axes.iter().zip(piece).zip(directions) {
            let (shear, edge) = edge_of_box(axis, limits);
            let along_edge = match direction {
                0.0 => edge.low + edge.width() / 2.0,
                ..0.0 => edge.low,
                _ => edge.high,
            };
            point.push(along_edge + shear.map_or(0.0, |(base, slope)| slope * point[base]));
        }
        point
    }

    /// Turns a function's slope in each axis into how far it moves along each edge of that box.
    #[inline]
    pub(super) fn across_box(&self, piece: &[Limits], slopes: &mut [f64]) {
        for index in (0..piece.len()).rev() {
            let (shear, edge) = edge_of_box(self.axes[index], &piece[index]);
            if let Some((base, slope)) = shear {
                slopes[base] += slope * slopes[index];
            }
            slopes[index] *= edge.width();
        }
    }

    /// The drift in a piece that goes as far as it can each way in turn: up, down, or for a 0 nowhere from `centre`.
    pub(super) fn corner(&self, piece: &[Limits], centre: &[f64], directions: &[f64]) -> Option<Point> {
        let mut corner = Point::new();
        for (index, &direction) in directions.iter().enumerate() {
            let range = self.narrowed(index, piece[index], |base| Interval::point(corner[base]))?;
            let middle = if self.axes[index].is_whole() { floor(centre[index]) } else { centre[index] };
            corner.push(match direction {
                0.0 => middle.max(range.low).min(range.high),
                ..0.0 => range.low,
                _ => range.high,
            });
        }
        Some(corner)
    }

    /// Narrows a piece to what its sides and real data allow. Returns false if nothing is left.
    pub(super) fn narrow(&self, piece: &mut [Limits]) -> bool {
        for index in 0..self.axes.len() {
            let Some(range) = self.narrowed(index, piece[index], |base| piece[base].range) else { return false };
            piece[index].range = range;
        }
        true
    }

    /// The same for one axis, once the earlier ones have been narrowed to `range_of`.
    #[inline(always)]
    pub(super) fn narrowed(
        &self,
        index: usize,
        limits: Limits,
        range_of: impl Fn(usize) -> Interval,
    ) -> Option<Interval> {
        let axis = self.axes[index];
        let Limits { mut range, sides } = limits;
        // A count's flat sides are in its range already.
        if let Some(base) = axis.base().filter(|_| !(axis.is_whole() && sides.are_flat())).map(&range_of) {
            let steepest = greatest(sides.low.slope.abs(), sides.high.slope.abs());
            let allowed = sides.range(base).outward().widened(ROUNDING * steepest * base.magnitude());
            range = Interval::new(greatest(range.low, allowed.low), least(range.high, allowed.high));
        }
        if let Axis::Count { base } = axis {
            range.high = least(range.high, self.rounded[base] + range_of(base).high - self.rounded[index]);
        }
        if axis.is_whole() {
            range = Interval::new(greatest(range.low, -self.rounded[index]), range.high).whole_numbers();
        }
        let is_empty = range.low > range.high;
        (!is_empty).then_some(range)
    }

    /// Whether a drift is in a piece, and could be that of real data but for its fractions of rows.
    pub(super) fn is_plausible(&self, piece: &[Limits], drift: &[f64]) -> bool {
        self.axes.iter().zip(piece).enumerate().all(|(index, (&axis, limits))| {
            let total = |index: usize| self.rounded[index] + drift[index];
            let is_too_many = matches!(axis, Axis::Count { base } if total(index) > total(base));
            let between = |base: usize| limits.sides.range(Interval::point(drift[base])).outward();
            !is_too_many && axis.base().is_none_or(|base| between(base).contains(drift[index]))
        })
    }

    /// The two halves of a piece, if an axis can be cut.
    pub(super) fn cut(&self, piece: &Piece, index: usize) -> Option<[Piece; 2]> {
        let mut halves = [Piece::from_slice(piece), Piece::from_slice(piece)];
        let Limits { range, sides } = piece[index];
        if is_sheared(self.axes[index], &piece[index]) {
            let middle = (sides.high.room - sides.low.room) / 2.0;
            halves[0][index].sides.high.room = middle;
            halves[1][index].sides.low.room = -middle;
        } else if self.axes[index].is_whole() {
            // Functions of counts vary with their ratios, and zero is often a case of its own.
            let totals = range + self.rounded[index];
            let middle = floor((totals.low * totals.high).sqrt()).min(totals.high - 1.0).max(totals.low);
            halves[0][index].range.high = middle - self.rounded[index];
            halves[1][index].range.low = middle + 1.0 - self.rounded[index];
        } else {
            let middle = range.low + range.width() / 2.0;
            halves[0][index].range.high = middle;
            halves[1][index].range.low = middle;
        }
        (range.width() > 0.0).then_some(halves)
    }
}

/// Whether an axis lies in a narrow band along its base, which a box in the plain axes would lose.
fn is_sheared(axis: Axis, Limits { range, sides: Sides { low, high } }: &Limits) -> bool {
    axis.base().is_some() && low.slope == high.slope && low.slope != 0.0 && low.room + high.room < range.width()
}

/// How an axis moves in the box around a piece: by so many times its base if it is sheared, and along an edge of its own.
#[inline(always)]
pub(super) fn edge_of_box(axis: Axis, limits: &Limits) -> (Option<(usize, f64)>, Interval) {
    let Sides { low, high } = limits.sides;
    match axis.base().filter(|_| is_sheared(axis, limits)) {
        Some(base) => (Some((base, high.slope)), Interval::new(-low.room, high.room)),
        None => (None, limits.range),
    }
}
