//! Proofs that the keys of a rule share.
//!
//! Every key's vector is some counts, and many keys' territories are nearly the same. So one territory that holds all
//! possible counts is cut into cells, as far as any key needs, and each cell is bounded once. A key is proved if all the
//! cells that it meets are. What is found depends on the question alone, and not on which cells were known before.

use super::reach::{Limits, Reach};
use super::shape::{Axis, Sides};
use super::surveyor::{Finding, Reading, Surveyor};
use super::territory::{Piece, Territory};
use crate::geometry::arithmetic::interval::{Interval, Span, greatest, least};
use crate::geometry::function::graph::NodeId;
use crate::geometry::proof::goal::Goal;

const MOST_OWN_AXES: usize = 6;
/// The greatest count that it covers.
const GREATEST_COUNT: f64 = (1u64 << 32) as f64;
/// A question that meets more cells is given up on. A proof of its own would seldom do better.
const MOST_VISITS: usize = 2_000;
/// Beyond so many cells it is not used again, which bounds its memory.
const MOST_CELLS: usize = 1 << 14;

/// What each of a key's own axes can be, as a drift from the origin of its territory.
type Ranges = [Interval; MOST_OWN_AXES];

/// A value for each of a key's own axes.
type Counts = [f64; MOST_OWN_AXES];

/// The first cell is the whole universe, whose first axes are a key's own, with their origin at zero.
#[derive(Debug)]
pub(crate) struct Atlas {
    universe: Territory,
    age: u64,
    cells: Vec<Cell>,
    /// One for each cell.
    lineage: Vec<Lineage>,
    /// The cells that the question in hand has yet to visit, each with what it has of the key's territory.
    unvisited: Vec<(usize, Ranges)>,
}

#[derive(Debug)]
enum Cell {
    Unexplored(Box<Piece>),
    Proved,
    /// The witness is a point of it at which the goal is not met.
    Unproved {
        witness: Option<Counts>,
        cut: Option<Cut>,
    },
}

#[derive(Clone, Copy, Debug, Default)]
struct Lineage {
    /// The cell that it is a half of.
    parent: Option<u32>,
    /// Once the whole of it is proved: how many cells that took, with itself. Until then it is 0.
    proved_cells: u32,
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

    /// Of a universe at an age of the job.
    pub(crate) fn new(universe: &Territory, age: u64) -> Self {
        let whole = Cell::Unexplored(Box::new(universe.whole.clone()));
        Self {
            universe: universe.clone(),
            age,
            cells: vec![whole],
            lineage: vec![Lineage::default()],
            unvisited: Vec::new(),
        }
    }

    /// Whether it is of just those, and has not grown too large.
    pub(crate) fn serves(&self, universe: &Territory, age: u64) -> bool {
        let Territory { rounded, whole, .. } = &self.universe;
        *rounded == universe.rounded && *whole == universe.whole && self.age == age && self.cells.len() <= MOST_CELLS
    }

    /// Whether a node is shown to stay in a span wherever a key's own counts are in a territory of just those. `None`
    /// if they are beyond it. The reading and the goal must be the same each time.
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
        if !narrow(own, &mut whole, 0) {
            return Some(true);
        }
        let mut search = |skips| self.search(surveyor, (own, whole), reading, Goal::Keep(node, allowed), skips);
        // Skipping may count too many visits, and more or fewer by what is known, so it cannot be the one to give up.
        Some(search(true).or_else(|| search(false)).unwrap_or(false))
    }

    /// Whether all the cells that some ranges of a territory meet are proved, or `None` if they are too many to visit. If it
    /// `skips`, a cell that is wholly proved counts as all its parts, which are not visited.
    fn search(
        &mut self,
        surveyor: &mut Surveyor,
        (own, mut ranges): (&Territory, Ranges),
        reading: Reading,
        goal: Goal,
        skips: bool,
    ) -> Option<bool> {
        self.unvisited.clear();
        let mut cell = 0;
        let mut visits = 0;
        loop {
            let skipped = if skips { self.lineage[cell].proved_cells as usize } else { 0 };
            visits += skipped.max(1);
            if visits > MOST_VISITS {
                return None;
            }
            if matches!(self.cells[cell], Cell::Unexplored(_)) {
                self.explore(cell, surveyor, reading, goal);
            }
            if let (Cell::Unproved { witness, cut }, 0) = (&self.cells[cell], skipped) {
                let is_refuted = witness.as_ref().is_some_and(|witness| has_point(own, &ranges, reading, witness));
                let Some(cut) = cut.filter(|_| !is_refuted) else { return Some(false) };
                if let Some(half) = self.descend(own, cut, &mut ranges) {
                    cell = half;
                    continue;
                }
            }
            let Some(next) = self.unvisited.pop() else { return Some(true) };
            (cell, ranges) = next;
        }
    }

    /// Narrows a territory's ranges to a half of a cell that has some of them, and returns that. If both have some, the
    /// lower is left for later.
    #[inline(always)]
    fn descend(&mut self, own: &Territory, Cut { axis, boundary, lower }: Cut, ranges: &mut Ranges) -> Option<usize> {
        if axis >= own.axes.len() {
            self.unvisited.push((lower, *ranges));
            return Some(lower + 1);
        }
        let boundary = boundary - own.rounded[axis];
        if ranges[axis].high <= boundary {
            return Some(lower);
        }
        if ranges[axis].low <= boundary {
            let mut below = *ranges;
            if restrict(own, &mut below, axis, Interval::new(f64::NEG_INFINITY, boundary)) {
                self.unvisited.push((lower, below));
            }
        }
        restrict(own, ranges, axis, Interval::new(boundary + 1.0, f64::INFINITY)).then_some(lower + 1)
    }

    #[inline(never)]
    fn explore(&mut self, cell: usize, surveyor: &mut Surveyor, reading: Reading, goal: Goal) {
        let Cell::Unexplored(piece) = &mut self.cells[cell] else { return };
        let witness = match surveyor.examine(&self.universe, piece, reading, goal) {
            Finding::Proved => return self.note_proved(cell),
            Finding::Open => None,
            Finding::Refuted(witness) => Some(std::array::from_fn(|axis| witness.get(axis).copied().unwrap_or(0.0))),
        };
        // Even a refuted cell is cut, for keys that meet only another part of it.
        let cut = surveyor.halve(&self.universe, piece, reading, goal).map(|(axis, halves)| {
            let cut = Cut { axis, boundary: halves[0][axis].range.high, lower: self.cells.len() };
            self.cells.extend(halves.map(|half| Cell::Unexplored(Box::new(half))));
            self.lineage.extend([Lineage { parent: Some(cell as u32), proved_cells: 0 }; 2]);
            cut
        });
        self.cells[cell] = Cell::Unproved { witness, cut };
    }

    /// Marks a cell, and each larger one that this completes.
    fn note_proved(&mut self, mut cell: usize) {
        self.cells[cell] = Cell::Proved;
        self.lineage[cell].proved_cells = 1;
        while let Some(parent) = self.lineage[cell].parent
            && let Cell::Unproved { witness: None, cut: Some(cut) } = self.cells[parent as usize]
            && let [lower @ (1..), upper @ (1..)] =
                [cut.lower, cut.lower + 1].map(|half| self.lineage[half].proved_cells)
        {
            cell = parent as usize;
            self.lineage[cell].proved_cells = 1 + lower + upper;
        }
    }
}

/// Narrows some ranges to a territory, and says whether anything is left. Those before the axis `first` have been.
#[inline(always)]
fn narrow(territory: &Territory, ranges: &mut Ranges, first: usize) -> bool {
    for axis in first..territory.axes.len() {
        let limits = Limits { range: ranges[axis], ..territory.whole[axis] };
        let Some(range) = territory.narrowed(axis, limits, |base| ranges[base]) else { return false };
        ranges[axis] = range;
    }
    true
}

/// The same, once an axis is kept to what is `allowed`.
#[inline(always)]
fn restrict(territory: &Territory, ranges: &mut Ranges, axis: usize, allowed: Interval) -> bool {
    let range = ranges[axis];
    let left = Interval::new(greatest(range.low, allowed.low), least(range.high, allowed.high));
    ranges[axis] = left;
    left.low <= left.high && (left == range || narrow(territory, ranges, axis + 1))
}

/// Whether a part of a territory has the whole numbers on both sides of a point, on the axes that are read.
#[inline(always)]
fn has_point(territory: &Territory, ranges: &Ranges, reading: Reading, point: &[f64]) -> bool {
    let read = || (0..territory.axes.len()).filter(|axis| reading.axes.contains(axis));
    let drift = |axis: usize| point[axis] - territory.rounded[axis];
    if (0..territory.axes.len()).any(|axis| !ranges[axis].contains(drift(axis)) && reading.axes.contains(&axis)) {
        return false;
    }
    [f64::floor, f64::ceil].into_iter().all(|round| {
        let mut ranges = *ranges;
        read().all(|axis| restrict(territory, &mut ranges, axis, Interval::point(round(drift(axis)))))
    })
}
