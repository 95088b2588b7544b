//! Proofs that the keys of a rule share.
//!
//! Every key's vector is some counts, and many keys' territories are nearly the same. So one territory that holds all
//! possible counts is cut into cells, as far as any key needs, and each cell is bounded once. A key is proved if all the
//! cells that it meets are. What is found depends on the question alone, and not on which cells were known before.

use super::reach::{Limits, Reach};
use super::shape::{Axis, Point, Sides};
use super::territory::{Finding, Piece, Reading, Surveyor, Territory};
use crate::geometry::arithmetic::interval::{Interval, Span};
use crate::geometry::function::graph::NodeId;
use crate::geometry::proof::goal::Goal;

const MOST_OWN_AXES: usize = 6;
/// The greatest count that it covers.
const GREATEST_COUNT: f64 = (1u64 << 32) as f64;
/// A question that meets more cells is better off with a proof of its own.
const MOST_VISITS: usize = 2_000;
/// Beyond so many cells it starts afresh, which bounds its memory.
const MOST_CELLS: usize = 1 << 14;

/// What each of a key's own axes can be, as a drift from the origin of its territory.
type Ranges = [Interval; MOST_OWN_AXES];

/// The first cell is the whole universe, whose first axes are a key's own, with their origin at zero.
#[derive(Debug, Default)]
pub(crate) struct Atlas {
    universe: Territory,
    age: u64,
    cells: Vec<Cell>,
}

#[derive(Debug)]
enum Cell {
    Unexplored(Box<Piece>),
    Proved,
    /// The witness is a point of it at which the goal is not met.
    Unproved {
        witness: Option<Box<Point>>,
        cut: Option<Cut>,
    },
}

#[derive(Clone, Copy, Debug)]
struct Cut {
    axis: usize,
    /// The greatest that the axis is in the lower half, if it is a key's own.
    boundary: f64,
    /// The place of that half, which the other follows.
    lower: usize,
}

impl Atlas {
    /// Whether vectors with these axes are nothing but a few counts.
    pub(crate) fn can_chart(own: &[Axis], overall: &[Axis]) -> bool {
        own.len() <= MOST_OWN_AXES
            && own.iter().chain(overall).all(|axis| matches!(axis, Axis::Rows | Axis::Count { .. }))
    }

    /// All that a key's own counts can be, with at least so many on the axis `rows`.
    pub(crate) fn everywhere(own: &[Axis], rows: usize, least_rows: f64) -> Reach {
        let limits = |axis: usize| Limits {
            range: Interval::new(if axis == rows { least_rows } else { 0.0 }, GREATEST_COUNT),
            sides: Sides::around(0.0, GREATEST_COUNT),
        };
        Reach((0..own.len()).map(limits).collect())
    }

    /// Becomes an atlas of a universe at an age of the job, unless it is one already.
    pub(crate) fn chart(&mut self, universe: &Territory, age: u64) {
        if self.universe != *universe || self.age != age || self.cells.len() > MOST_CELLS {
            let whole = Cell::Unexplored(Box::new(universe.whole.clone()));
            *self = Self { universe: universe.clone(), age, cells: vec![whole] };
        }
    }

    /// Whether a node is shown to stay in a span wherever a key's own counts are in a territory of just those. `None`
    /// if it cannot tell. The reading and the goal must be the same each time.
    pub(crate) fn proves(
        &mut self,
        surveyor: &mut Surveyor,
        own: &Territory,
        reading: Reading,
        (node, allowed): (NodeId, Span),
    ) -> Option<bool> {
        let mut whole = Ranges::default();
        for (axis, range) in whole.iter_mut().enumerate().take(own.axes.len()) {
            *range = Some(own.whole[axis].range).filter(|_| own.range(axis).high <= GREATEST_COUNT)?;
        }
        let mut unvisited: Vec<(usize, Ranges)> = Vec::from_iter(narrowed(own, whole, 0).map(|ranges| (0, ranges)));
        for _ in 0..MOST_VISITS {
            let Some((cell, ranges)) = unvisited.pop() else { return Some(true) };
            self.explore(cell, surveyor, reading, Goal::Keep(node, allowed));
            let Cell::Unproved { witness, cut } = &self.cells[cell] else { continue };
            if witness.as_ref().is_some_and(|witness| has_point(own, ranges, reading, witness)) {
                return Some(false);
            }
            let Cut { axis, boundary, lower } = (*cut)?;
            if axis >= own.axes.len() {
                unvisited.extend([(lower, ranges), (lower + 1, ranges)]);
                continue;
            }
            let boundary = boundary - own.rounded[axis];
            let halves = [Interval::new(f64::NEG_INFINITY, boundary), Interval::new(boundary + 1.0, f64::INFINITY)];
            for (half, allowed) in (lower..).zip(halves) {
                unvisited.extend(restricted(own, ranges, axis, allowed).map(|ranges| (half, ranges)));
            }
        }
        None
    }

    /// Bounds a cell, if that has not been done.
    #[inline]
    fn explore(&mut self, cell: usize, surveyor: &mut Surveyor, reading: Reading, goal: Goal) {
        let Cell::Unexplored(piece) = &mut self.cells[cell] else { return };
        let witness = match surveyor.examine(&self.universe, piece, reading, goal) {
            Finding::Proved => return self.cells[cell] = Cell::Proved,
            Finding::Open => None,
            Finding::Refuted(witness) => {
                // The bound shows where to cut, for keys that meet only another part of the cell.
                surveyor.prove_box(reading, goal);
                Some(Box::new(witness))
            }
        };
        let cut = surveyor.halve(&self.universe, piece, reading, goal).map(|(axis, halves)| {
            let cut = Cut { axis, boundary: halves[0][axis].range.high, lower: self.cells.len() };
            self.cells.extend(halves.map(|half| Cell::Unexplored(Box::new(half))));
            cut
        });
        self.cells[cell] = Cell::Unproved { witness, cut };
    }
}

/// What is left of some ranges in a territory, if anything is. Those before the axis `first` have been narrowed.
#[inline]
fn narrowed(territory: &Territory, mut ranges: Ranges, first: usize) -> Option<Ranges> {
    for axis in first..territory.axes.len() {
        let limits = Limits { range: ranges[axis], ..territory.whole[axis] };
        ranges[axis] = territory.narrowed(axis, limits, |base| ranges[base])?;
    }
    Some(ranges)
}

/// The same, once an axis is kept to what is `allowed`.
#[inline]
fn restricted(territory: &Territory, mut ranges: Ranges, axis: usize, allowed: Interval) -> Option<Ranges> {
    let range = ranges[axis];
    ranges[axis] = Interval::new(range.low.max(allowed.low), range.high.min(allowed.high));
    match ranges[axis] {
        left if left.low > left.high => None,
        left if left == range => Some(ranges),
        _ => narrowed(territory, ranges, axis + 1),
    }
}

/// Whether a part of a territory has the whole numbers on both sides of a point, on the axes that are read.
fn has_point(territory: &Territory, ranges: Ranges, reading: Reading, point: &[f64]) -> bool {
    [f64::floor, f64::ceil].into_iter().all(|round| {
        let mut read = (0..territory.axes.len()).filter(|axis| reading.axes.contains(axis));
        let keep = |ranges, axis: usize| {
            restricted(territory, ranges, axis, Interval::point(round(point[axis]) - territory.rounded[axis]))
        };
        read.try_fold(ranges, keep).is_some()
    })
}
