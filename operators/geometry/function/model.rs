//! The vector that each site keeps for one rule, and the function of its total over all sites.
//!
//! A vector has two parts. *Sums* are few, fixed and real. *Cells* are integers that may be many and may appear at
//! any time, such as a category's count or a sketch's counter; the function reads them through statistics.

use std::ops::Range;

use super::contrast::Contrast;
use super::graph::Function;
use super::grid::Grid;
use super::ranking::Rank;
use crate::geometry::arithmetic::exact::Exact;

/// What a row adds to one of the sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Term {
    Count,
    Value,
    /// The product of two values of rows that `count` counts. A site's log holds it rounded.
    Product {
        count: usize,
        a: usize,
        b: usize,
    },
}

impl Term {
    /// Adds one row, which has these terms, to their sums. A product counts in full.
    #[inline]
    pub(crate) fn add_row(terms: &[Self], row: &[f64], sums: &mut [Exact]) {
        for ((sum, term), &value) in sums.iter_mut().zip(terms).zip(row) {
            match *term {
                Self::Product { a, b, .. } => sum.add_product(row[a], row[b]),
                Self::Count | Self::Value => sum.add(value),
            }
        }
    }
}

/// A lane, and a name within it.
pub(crate) type Cell = (usize, u64);

/// Cells that one part of a zone limits together. Each kind has a fixed list of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockKind {
    /// The number of rows, and the counts of x.
    Entropy,
    /// The number of rows, and the counts of (x, y), of x and of y.
    MutualInformation,
    /// The number of rows, and the counts of x and of y.
    Divergence,
    /// A row of a sketch, for the sum of its squares.
    Square,
    /// A row of each of two sketches, for their dot product.
    Dot,
    /// How many sites hold each item of one level of a distinct count's sample.
    Union,
    /// How many sites have overflowed each level of that sample.
    Overflow,
    /// One cell, which is twice the sum of the sites' waves' estimates.
    Wave,
    /// For each of two spreads, its number of rows and its counts. One that is fixed has no feed.
    Spreads { contrast: Contrast, is_fixed: [bool; 2] },
    /// How many rows are at each point of a grid.
    Quantile { rank: Rank, grid: Grid },
}

impl BlockKind {
    pub(crate) fn lanes(self) -> usize {
        match self {
            Self::MutualInformation | Self::Spreads { .. } => 4,
            Self::Divergence => 3,
            Self::Entropy | Self::Dot => 2,
            Self::Square | Self::Union | Self::Overflow | Self::Wave | Self::Quantile { .. } => 1,
        }
    }

    /// The lane whose cells are multiplied or compared with this one's.
    pub(crate) fn partner(self, offset: usize) -> Option<usize> {
        match (self, offset) {
            (Self::Dot, _) => Some(1 - offset),
            (Self::Divergence, 1..) => Some(3 - offset),
            _ => None,
        }
    }

    /// The sign with which a lane's `c ln c` enters the statistic.
    pub(crate) fn sign(self, offset: usize) -> f64 {
        if offset < self.lanes() / 2 { 1.0 } else { -1.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub(crate) kind: BlockKind,
    pub(crate) first_lane: usize,
}

impl Block {
    pub(crate) fn lanes(self) -> Range<usize> {
        self.first_lane..self.first_lane + self.kind.lanes()
    }

    /// For a block of two spreads: the lane of each one's rows, which that of its counts follows.
    pub(crate) fn spread_lanes(self) -> [usize; 2] {
        [self.first_lane, self.first_lane + 2]
    }
}

/// A number computed from blocks of cells.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Statistic {
    /// The median of the blocks' values, which for one block is its value.
    Median(Range<usize>),
    /// The size of the first level that is within capacity, scaled up. The overflow block follows the levels.
    Distinct { levels: Range<usize>, capacity: f64 },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Model {
    pub(crate) function: Function,
    pub(crate) terms: Vec<Term>,
    pub(crate) blocks: Vec<Block>,
    /// The block of each lane.
    pub(crate) lanes: Vec<usize>,
    pub(crate) statistics: Vec<Statistic>,
    /// Cells that every total has from the start, and that no row changes.
    pub(crate) fixed: Vec<(Cell, i64)>,
    /// The sums whose drift a zone measures from their mean, each after the coordinate that counts its rows.
    pub(crate) centred: Vec<(usize, usize)>,
}

impl Model {
    pub(crate) fn width(&self) -> usize {
        self.terms.len()
    }

    /// Whether it reads a quantile or a contrast.
    pub(crate) fn has_spreads(&self) -> bool {
        self.blocks.iter().any(|block| matches!(block.kind, BlockKind::Quantile { .. } | BlockKind::Spreads { .. }))
    }

    /// The first of the blocks that a statistic reads, as a place.
    pub(crate) fn block_of(&self, statistic: usize) -> usize {
        let (Statistic::Median(blocks) | Statistic::Distinct { levels: blocks, .. }) = &self.statistics[statistic];
        blocks.start
    }

    /// Appends `count` blocks of a kind, and returns their places.
    pub(crate) fn add_blocks(&mut self, kind: BlockKind, count: usize) -> Range<usize> {
        let first = self.blocks.len();
        for block in first..first + count {
            self.blocks.push(Block { kind, first_lane: self.lanes.len() });
            self.lanes.extend(std::iter::repeat_n(block, kind.lanes()));
        }
        first..first + count
    }
}
