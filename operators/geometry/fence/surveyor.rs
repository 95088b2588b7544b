//! Proves a goal over a territory, by cutting that into boxes until each is proved.
//!
//! A territory may run from one row to millions, and across the edge where a ratio is undefined, which is more than
//! one bound can follow.

use super::reach::Limits;
use super::shape::{Axis, Point};
use super::territory::{Piece, Territory, edge_of_box};
use crate::geometry::arithmetic::exact::Exact;
use crate::geometry::arithmetic::interval::{ROUNDING, Span, floor};
use crate::geometry::arithmetic::vector::taxicab;
use crate::geometry::function::graph::{Anchor, Function, NodeId};
use crate::geometry::proof::goal::Goal;
use crate::geometry::proof::natural::Natural;
use crate::geometry::proof::needs::Need;
use crate::geometry::proof::prover::Prover;
use crate::geometry::proof::region::{Frame, Region, Shape};

/// In choosing where to cut, a count that may be anything up to its size weighs this much beside the slopes, which
/// add up to 1. A function bends most along such a count.
const WEIGHT_OF_A_WIDE_COUNT: f64 = 0.5;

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

/// What one look at a piece shows.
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
    natural: Natural,
    sums: Vec<Exact>,
    frame: Frame,
    /// The box in hand: its centre, the axis of each of its dimensions, and how those move each axis.
    centre: Point,
    dimensions: Vec<usize>,
    moves: Vec<Point>,
    /// The function at that centre, and at the last corner that was tried.
    anchor: Anchor,
    at_corner: Anchor,
    /// For each axis, how much of the way to the limits that are in doubt it moves the function, in the last piece that was
    /// not proved. It is empty until that is known.
    blame: Point,
    /// The pieces that the proof in hand has yet to look at.
    unproved: Vec<Piece>,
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
        let mut piece = Piece::from_slice(&territory.whole);
        let rows = &mut piece[reading.rows].range;
        rows.low = rows.low.max(least_rows - territory.rounded[reading.rows]);
        self.unproved.clear();
        let mut boxes = 0;
        loop {
            match self.examine(territory, &mut piece, reading, goal) {
                Finding::Proved => {}
                Finding::Refuted(_) => return false,
                Finding::Open if boxes + 2 >= most_boxes => return false,
                Finding::Open => {
                    let Some((_, halves)) = self.halve(territory, &piece, reading, goal) else { return false };
                    self.unproved.extend(halves);
                    boxes += 2;
                }
            }
            let Some(next) = self.unproved.pop() else { return true };
            piece = next;
        }
    }

    /// Narrows a piece and tries it, the quickest ways first. Unless it is proved, it is then the piece in hand.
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
        let range_of = |coordinate: usize| territory.range_in(piece, reading.axes[coordinate]);
        // A sum of values moves with its count, which interval arithmetic cannot follow.
        let has_only_counts = territory.axes.iter().all(|axis| axis.is_whole());
        if has_only_counts && let Some(span) = self.natural.bound(reading.function, goal.node(), range_of) {
            if goal.accepts(span) {
                return Finding::Proved;
            }
            if let Some(finding) = self.glance(territory, piece, reading, goal) {
                return finding;
            }
        }
        self.enclose(territory, piece, reading);
        let is_met_at_centre = goal.accepts(Span::exactly(self.anchor.values[goal.node()]));
        if !is_met_at_centre && territory.is_plausible(piece, &self.centre) {
            return Finding::Refuted(Point::from_slice(&self.centre));
        }
        if self.prove_box(reading, goal).is_some() {
            return Finding::Proved;
        }
        let Some(need) = self.lay_blame(territory, reading, goal) else { return Finding::Open };
        self.failing_corner(territory, piece, reading, goal, need).map_or(Finding::Open, Finding::Refuted)
    }

    /// For a piece that interval arithmetic has not proved: what it is, if the goal is not even met at the centre of its box
    /// or at the worst corner. No bound of that box could then succeed, so none is made.
    fn glance(&mut self, territory: &Territory, piece: &[Limits], reading: Reading, goal: Goal) -> Option<Finding> {
        let Reading { function, axes, .. } = reading;
        let gap = self.natural.open_gap(function)?;
        // Whether the goal is met at a drift, and the gap there.
        let try_at = |natural: &mut Natural, drift: &[f64]| {
            let values = natural.evaluate(function, |x| territory.rounded[axes[x]] + drift[axes[x]]);
            (goal.accepts(Span::exactly(values[goal.node()])), values[gap])
        };
        let mut directions = Point::from_elem(0.0, piece.len());
        let centre = territory.point_of_box(piece, &directions);
        let (is_met_at_centre, gap_at_centre) = try_at(&mut self.natural, &centre);
        self.natural.slopes(function, gap, |x, slope| directions[axes[x]] -= gap_at_centre.signum() * slope);
        territory.across_box(piece, &mut directions);
        let total = Some(taxicab(&directions)).filter(|total| total.is_normal())?;
        self.blame.clear();
        for direction in &directions {
            self.blame.push(direction.abs() / total);
        }
        if !is_met_at_centre {
            return Some(if territory.is_plausible(piece, &centre) { Finding::Refuted(centre) } else { Finding::Open });
        }

        let worst = territory.point_of_box(piece, &directions);
        if try_at(&mut self.natural, &worst).0 {
            return None;
        }
        // Real data may not reach that corner of the box.
        let corner = territory.corner(piece, &centre, &directions);
        let failing = corner.filter(|corner| *corner == worst || !try_at(&mut self.natural, corner).0);
        Some(failing.map_or(Finding::Open, Finding::Refuted))
    }

    /// For a box that has been bounded in vain. Returns the first limit on a value that it may pass.
    fn lay_blame(&mut self, territory: &Territory, reading: Reading, goal: Goal) -> Option<Need> {
        self.blame = Point::from_elem(0.0, territory.axes.len());
        let mut needs = Need::all(goal, reading.function, &self.anchor, &self.prover);
        needs.retain(|need| {
            let range = self.prover.span(need.node).range;
            range.is_some_and(|range| !(need.allowed.low < range.low && range.high < need.allowed.high))
        });
        for need in &needs {
            let gradient = self.prover.gradient(need.node);
            let total = taxicab(gradient);
            for (&axis, slope) in self.dimensions.iter().zip(gradient).filter(|_| total > 0.0) {
                self.blame[axis] += slope.abs() / total;
            }
        }
        needs.into_iter().find(|need| !need.for_domain)
    }

    /// The corner that a need's slopes say is the worst, if the goal is not met there. That saves cutting all the way to it.
    fn failing_corner(
        &mut self,
        territory: &Territory,
        piece: &Piece,
        reading: Reading,
        goal: Goal,
        need: Need,
    ) -> Option<Point> {
        let value = self.anchor.values[need.node];
        let towards_limit = if need.allowed.high - value < value - need.allowed.low { 1.0 } else { -1.0 };
        let mut directions = Point::from_elem(0.0, territory.axes.len());
        for (&axis, slope) in self.dimensions.iter().zip(self.prover.gradient(need.node)) {
            directions[axis] = towards_limit * slope;
        }
        let corner = territory.corner(piece, &self.centre, &directions)?;
        evaluate_at(territory, &corner, reading, &mut self.sums, &mut self.at_corner);
        (!goal.accepts(Span::exactly(self.at_corner.values[goal.node()]))).then_some(corner)
    }

    /// The axis to cut the piece in hand at, and its two halves.
    pub(super) fn halve(
        &mut self,
        territory: &Territory,
        piece: &Piece,
        reading: Reading,
        goal: Goal,
    ) -> Option<(usize, [Piece; 2])> {
        if self.blame.is_empty() {
            self.prove_box(reading, goal);
            self.lay_blame(territory, reading, goal);
        }
        let axis = self.axis_to_cut(territory, piece, reading)?;
        Some((axis, territory.cut(piece, axis)?))
    }

    fn evaluate_centre(&mut self, territory: &Territory, reading: Reading) {
        evaluate_at(territory, &self.centre, reading, &mut self.sums, &mut self.anchor);
    }

    /// Makes the box in hand one that holds a piece.
    fn enclose(&mut self, territory: &Territory, piece: &Piece, reading: Reading) {
        self.centre.clear();
        self.dimensions.clear();
        self.moves.clear();
        self.blame.clear();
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
        let (shear, own) = edge_of_box(axis, limits);
        let mut along_base = 0.0;
        let mut moves = Point::new();
        if let Some((base, slope)) = shear {
            along_base = slope * self.centre[base];
            moves.extend(self.moves[base].iter().map(|step| slope * step));
        }
        let centre = along_base + own.low + own.width() / 2.0;
        let is_exact = axis.is_whole() && floor(limits.sides.high.slope) == limits.sides.high.slope;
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

    fn prove_box(&mut self, reading: Reading, goal: Goal) -> Option<Span> {
        let shape = Shape::Cube { dimensions: self.dimensions.len() };
        let region = Region { frame: &self.frame, centre: &[], shape, statistics: reading.spans };
        goal.prove(&mut self.prover, reading.function, &self.anchor, &region)
    }

    /// The axis that does most to keep the piece in hand from being proved.
    fn axis_to_cut(&self, territory: &Territory, piece: &[Limits], reading: Reading) -> Option<usize> {
        // Where no slope shows the cause, only a count can be it.
        let is_unexplained = self.blame.iter().all(|&blame| blame == 0.0);
        let weight = |(index, &blame): (usize, &f64)| {
            let is_suspect = blame > 0.0 || is_unexplained && reading.axes.contains(&index);
            let totals = piece[index].range + territory.rounded[index];
            let width = if territory.axes[index].is_whole() && is_suspect { totals.width() } else { 0.0 };
            (index, blame + WEIGHT_OF_A_WIDE_COUNT * width / totals.high.max(1.0))
        };
        let blamed = self.blame.iter().enumerate().map(weight).filter(|&(_, weight)| weight > 0.0);
        blamed.max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(index, _)| index)
    }
}

/// Evaluates the function at a drift from a territory's origin. `sums` is working space.
fn evaluate_at(territory: &Territory, drift: &[f64], reading: Reading, sums: &mut Vec<Exact>, anchor: &mut Anchor) {
    sums.clear();
    for &axis in reading.axes {
        let sum = sums.push_mut(territory.origin[axis].clone());
        sum.add(drift[axis]);
    }
    reading.function.evaluate(sums, |index| reading.values[index], reading.age, anchor);
}
