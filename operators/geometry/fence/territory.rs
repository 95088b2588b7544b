//! Proves a goal over all that some sites' fences allow, by cutting that into boxes until each is proved.
//!
//! A territory may run from one row to millions, and across the edge where a ratio is undefined, which is more than
//! one bound can follow.

use smallvec::SmallVec;

use super::reach::{Limits, Reach};
use super::shape::{Axis, Point, Sides};
use crate::geometry::arithmetic::exact::Exact;
use crate::geometry::arithmetic::interval::{Interval, ROUNDING, Span};
use crate::geometry::function::graph::{Anchor, Function, NodeId};
use crate::geometry::proof::goal::Goal;
use crate::geometry::proof::needs::Need;
use crate::geometry::proof::prover::Prover;
use crate::geometry::proof::region::{Frame, Region, Shape};

/// In choosing where to cut, a count that may be anything up to its size weighs this much beside the slopes, which
/// add up to 1. A function bends most along such a count.
const WEIGHT_OF_A_WIDE_COUNT: f64 = 0.5;

/// The vectors of real data that are an exact origin plus a drift within some limits.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Territory {
    pub(super) axes: Vec<Axis>,
    origin: Vec<Exact>,
    /// The origin, rounded. That of a count is exact.
    pub(super) rounded: Point,
    pub(super) whole: Piece,
}

/// The limits of a part of a territory, as drifts from its origin.
pub(super) type Piece = SmallVec<[Limits; 8]>;

/// A function, and how it reads a territory.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub(crate) function: &'a Function,
    /// The axis of each of the function's coordinates.
    pub(crate) axes: &'a [usize],
    /// Each statistic's value at the origin, and all that it can be if it can change.
    pub(crate) values: &'a [f64],
    pub(crate) spans: &'a [Option<Span>],
    /// The axis that counts the rows of the function's own window.
    pub(crate) rows: usize,
    /// The ticks since the first row.
    pub(crate) age: u64,
}

/// What one bound shows of a piece.
pub(super) enum Finding {
    Proved,
    /// The goal is not met at this drift, which real data may well have.
    Refuted(Point),
    Open,
}

/// Working space for proofs over territories.
#[derive(Debug, Default)]
pub(crate) struct Surveyor {
    prover: Prover,
    anchor: Anchor,
    sums: Vec<Exact>,
    frame: Frame,
    /// The box in hand: its centre, the axis of each of its dimensions, and how those move each axis.
    centre: Point,
    dimensions: Vec<usize>,
    moves: Vec<Point>,
}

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

    /// Narrows a piece to what its sides and real data allow. Returns false if nothing is left.
    fn narrow(&self, piece: &mut Piece) -> bool {
        for index in 0..self.axes.len() {
            let Some(range) = self.narrowed(index, piece[index], |base| piece[base].range) else { return false };
            piece[index].range = range;
        }
        true
    }

    /// The same for one axis, once the earlier ones have been narrowed to `range_of`.
    #[inline]
    pub(super) fn narrowed(
        &self,
        index: usize,
        limits: Limits,
        range_of: impl Fn(usize) -> Interval,
    ) -> Option<Interval> {
        let axis = self.axes[index];
        let Limits { mut range, sides } = limits;
        if let Some(base) = axis.base().map(&range_of) {
            let steepest = sides.low.slope.abs().max(sides.high.slope.abs());
            let allowed = sides.range(base).outward().widened(ROUNDING * steepest * base.magnitude());
            range = Interval::new(range.low.max(allowed.low), range.high.min(allowed.high));
        }
        if let Axis::Count { base } = axis {
            range.high = range.high.min(self.rounded[base] + range_of(base).high - self.rounded[index]);
        }
        if axis.is_whole() {
            range = Interval::new(range.low.max(-self.rounded[index]).ceil(), range.high.floor());
        }
        let is_empty = range.low > range.high;
        (!is_empty).then_some(range)
    }

    /// Whether a drift is in a piece, and could be that of real data but for its fractions of rows.
    fn is_plausible(&self, piece: &Piece, drift: &[f64]) -> bool {
        self.axes.iter().zip(piece).enumerate().all(|(index, (&axis, limits))| {
            let total = |index: usize| self.rounded[index] + drift[index];
            let is_too_many = matches!(axis, Axis::Count { base } if total(index) > total(base));
            let between = |base: usize| limits.sides.range(Interval::point(drift[base])).outward();
            !is_too_many && axis.base().is_none_or(|base| between(base).contains(drift[index]))
        })
    }

    /// The two halves of a piece, if an axis can be cut.
    fn cut(&self, piece: &Piece, index: usize) -> Option<[Piece; 2]> {
        let mut halves = [Piece::from_slice(piece), Piece::from_slice(piece)];
        let Limits { range, sides } = piece[index];
        if is_sheared(self.axes[index], &piece[index]) {
            let middle = (sides.high.room - sides.low.room) / 2.0;
            halves[0][index].sides.high.room = middle;
            halves[1][index].sides.low.room = -middle;
        } else if self.axes[index].is_whole() {
            // Functions of counts vary with their ratios, and zero is often a case of its own.
            let totals = range + self.rounded[index];
            let middle = (totals.low * totals.high).sqrt().floor().min(totals.high - 1.0).max(totals.low);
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

impl Surveyor {
    /// Every node's value at a territory's origin.
    pub(crate) fn evaluate(&mut self, territory: &Territory, reading: Reading) -> &Anchor {
        self.centre.clear();
        self.centre.resize(territory.axes.len(), 0.0);
        self.evaluate_centre(territory, reading);
        &self.anchor
    }

    /// All that a node can be over a territory, by one bound.
    pub(crate) fn span(&mut self, territory: &Territory, reading: Reading, node: NodeId) -> Span {
        let mut piece = territory.whole.clone();
        if !territory.narrow(&mut piece) {
            return Span::ANY;
        }
        self.enclose(territory, &piece, reading);
        self.prove_box(reading, Goal::Keep(node, Span::ANY)).unwrap_or(Span::ANY)
    }

    /// Whether a node is shown to stay in a span wherever there are at least `least_rows`, within so many boxes.
    pub(crate) fn proves(
        &mut self,
        territory: &Territory,
        reading: Reading,
        least_rows: f64,
        (node, allowed): (NodeId, Span),
        most_boxes: usize,
    ) -> bool {
        let goal = Goal::Keep(node, allowed);
        let mut whole = Piece::from_slice(&territory.whole);
        let rows = &mut whole[reading.rows].range;
        rows.low = rows.low.max(least_rows - territory.rounded[reading.rows]);
        let mut unproved = vec![whole];
        let mut boxes = 0;
        while let Some(mut piece) = unproved.pop() {
            match self.examine(territory, &mut piece, reading, goal) {
                Finding::Proved => continue,
                Finding::Refuted(_) => return false,
                Finding::Open => boxes += 2,
            }
            match self.halve(territory, &piece, reading, goal) {
                Some((_, halves)) if boxes < most_boxes => unproved.extend(halves),
                _ => return false,
            }
        }
        true
    }

    /// Narrows a piece, and makes the box in hand one that holds it. Unless it is refuted, that is then bounded.
    pub(super) fn examine(
        &mut self,
        territory: &Territory,
        piece: &mut Piece,
        reading: Reading,
        goal: Goal,
    ) -> Finding {
        if !territory.narrow(piece) {
            return Finding::Proved;
        }
        self.enclose(territory, piece, reading);
        let is_met_at_centre = goal.accepts(Span::exactly(self.anchor.values[goal.node()]));
        if !is_met_at_centre && territory.is_plausible(piece, &self.centre) {
            return Finding::Refuted(Point::from_slice(&self.centre));
        }
        if self.prove_box(reading, goal).is_some() { Finding::Proved } else { Finding::Open }
    }

    /// The axis to cut the piece in hand at, which has been bounded, and its two halves.
    pub(super) fn halve(
        &self,
        territory: &Territory,
        piece: &Piece,
        reading: Reading,
        goal: Goal,
    ) -> Option<(usize, [Piece; 2])> {
        let axis = self.axis_to_cut(territory, piece, reading, goal)?;
        Some((axis, territory.cut(piece, axis)?))
    }

    fn evaluate_centre(&mut self, territory: &Territory, reading: Reading) {
        self.sums.clear();
        for &axis in reading.axes {
            let sum = self.sums.push_mut(territory.origin[axis].clone());
            sum.add(self.centre[axis]);
        }
        reading.function.evaluate(&self.sums, |index| reading.values[index], reading.age, &mut self.anchor);
    }

    /// Makes the box in hand one that holds a piece.
    fn enclose(&mut self, territory: &Territory, piece: &Piece, reading: Reading) {
        self.centre.clear();
        self.dimensions.clear();
        self.moves.clear();
        for (index, (&axis, limits)) in territory.axes.iter().zip(piece).enumerate() {
            self.enclose_axis(index, axis, limits);
        }
        self.frame.dimensions = self.dimensions.len();
        self.frame.rows.resize(reading.axes.len(), None);
        for (row, &axis) in self.frame.rows.iter_mut().zip(reading.axes) {
            if self.moves[axis].is_empty() {
                *row = None;
                continue;
            }
            let row = row.get_or_insert_default();
            row.clear();
            row.extend_from_slice(&self.moves[axis]);
            row.resize(self.dimensions.len(), 0.0);
        }
        self.evaluate_centre(territory, reading);
    }

    fn enclose_axis(&mut self, index: usize, axis: Axis, limits: &Limits) {
        let mut own = limits.range;
        let mut along_base = 0.0;
        let mut moves = Point::new();
        if let Some(base) = axis.base().filter(|_| is_sheared(axis, limits)) {
            let Sides { low, high } = limits.sides;
            own = Interval::new(-low.room, high.room);
            along_base = high.slope * self.centre[base];
            moves.extend(self.moves[base].iter().map(|step| high.slope * step));
        }
        let centre = along_base + own.low + own.width() / 2.0;
        let is_exact = axis.is_whole() && limits.sides.high.slope.fract() == 0.0;
        let rounding = if is_exact || own.width() == 0.0 && moves.is_empty() { 0.0 } else { ROUNDING };
        let half_width = own.width() / 2.0 + rounding * (along_base.abs() + own.magnitude());
        if half_width > 0.0 && axis != Axis::Churn {
            moves.resize(self.dimensions.len(), 0.0);
            moves.push(half_width);
            self.dimensions.push(index);
        }
        self.centre.push(centre);
        self.moves.push(moves);
    }

    pub(super) fn prove_box(&mut self, reading: Reading, goal: Goal) -> Option<Span> {
        let shape = Shape::Cube { dimensions: self.dimensions.len() };
        let region = Region { frame: &self.frame, centre: &[], shape, statistics: reading.spans };
        goal.prove(&mut self.prover, reading.function, &self.anchor, &region)
    }

    /// The axis that does most to keep the box in hand from being proved.
    fn axis_to_cut(&self, territory: &Territory, piece: &Piece, reading: Reading, goal: Goal) -> Option<usize> {
        let mut blame = Point::from_elem(0.0, self.dimensions.len());
        for need in Need::all(goal, reading.function, &self.anchor, &self.prover) {
            let range = self.prover.span(need.node).range;
            let is_met = range.is_none_or(|range| need.allowed.low < range.low && range.high < need.allowed.high);
            let gradient = self.prover.gradient(need.node);
            let total: f64 = gradient.iter().map(|slope| slope.abs()).sum();
            if !is_met && total > 0.0 {
                for (blame, slope) in blame.iter_mut().zip(gradient) {
                    *blame += slope.abs() / total;
                }
            }
        }
        // Where no slope shows the cause, only a count can be it.
        let is_unexplained = blame.iter().all(|&blame| blame == 0.0);
        for (blame, &index) in blame.iter_mut().zip(&self.dimensions) {
            let is_suspect = *blame > 0.0 || is_unexplained && reading.axes.contains(&index);
            if territory.axes[index].is_whole() && is_suspect {
                let totals = piece[index].range + territory.rounded[index];
                *blame += WEIGHT_OF_A_WIDE_COUNT * totals.width() / totals.high.max(1.0);
            }
        }
        let blamed = blame.iter().zip(&self.dimensions).filter(|(blame, _)| **blame > 0.0);
        blamed.max_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, &index)| index)
    }
}
