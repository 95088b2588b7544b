//! Exact vectors: a change to one, and a total that keeps its statistics up to date.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::contrast::{Category, Contrast};
use super::graph::Anchor;
use super::model::{Block, BlockKind, Cell, Model, Statistic};
use super::ranking::Ranking;
use crate::geometry::arithmetic::exact::Exact;
use crate::synopses::median;

pub(crate) type Sums = SmallVec<[Exact; 6]>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) sums: Sums,
    /// Once tidied: in order, each cell once, and none zero.
    pub(crate) cells: Vec<(Cell, i64)>,
}

impl Change {
    pub(crate) fn zero(model: &Model) -> Self {
        Self { sums: model.terms.iter().map(|_| Exact::default()).collect(), cells: Vec::new() }
    }

    /// Becomes zero where it is, as it is too large to move about.
    #[inline]
    pub(crate) fn clear(&mut self, model: &Model) {
        if self.sums.len() == model.width() {
            self.sums.fill_with(Exact::default);
            self.cells.clear();
        } else {
            *self = Self::zero(model);
        }
    }

    #[inline]
    pub(crate) fn is_zero(&self) -> bool {
        self.cells.is_empty() && self.sums.iter().all(Exact::is_zero)
    }

    pub(crate) fn rounded(&self) -> SmallVec<[f64; 16]> {
        // A small vector is slow to collect into.
        let mut rounded = SmallVec::new();
        for sum in &self.sums {
            rounded.push(sum.value());
        }
        rounded
    }

    pub(crate) fn tidy(&mut self) {
        self.cells.sort_unstable_by_key(|&(cell, _)| cell);
        self.cells.dedup_by(|next, kept| {
            let is_same_cell = next.0 == kept.0;
            if is_same_cell {
                kept.1 += next.1;
            }
            is_same_cell
        });
        self.cells.retain(|&(_, step)| step != 0);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) sums: Vec<Exact>,
    /// The cells that are not zero.
    pub(crate) lanes: Vec<BTreeMap<u64, i64>>,
    /// For each block, the sum of its cells' contributions, and how many of them are infinite.
    blocks: Vec<(Exact, i64)>,
    /// For each block of a quantile, by its place: its cells again, in order of their numbers.
    rankings: BTreeMap<usize, Ranking>,
    /// The ticks since the first row, as far as the function tells them apart. It starts as the greatest.
    pub(crate) age: u64,
}

fn x_ln_x(count: f64) -> f64 {
    if count > 0.0 { count * libm::log(count) } else { 0.0 }
}

impl Totals {
    pub(crate) fn new(model: &Model) -> Self {
        let mut totals = Self {
            sums: vec![Exact::default(); model.width()],
            lanes: vec![BTreeMap::new(); model.lanes.len()],
            blocks: vec![Default::default(); model.blocks.len()],
            rankings: BTreeMap::new(),
            age: u64::MAX,
        };
        for &(cell, count) in &model.fixed {
            totals.add_to_cell(model, cell, count);
        }
        totals
    }

    pub(crate) fn cell(&self, (lane, name): Cell) -> f64 {
        self.lanes[lane].get(&name).map_or(0.0, |&count| count as f64)
    }

    /// How many numbers it holds.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.sums.len() + self.lanes.iter().map(BTreeMap::len).sum::<usize>()
    }

    /// Adds `sign * change`, for a sign of 1 or -1.
    #[inline]
    pub(crate) fn apply(&mut self, model: &Model, change: &Change, sign: i64) {
        debug_assert_eq!(sign.abs(), 1);
        for (sum, step) in self.sums.iter_mut().zip(&change.sums) {
            sum.add_signed(step, sign as f64);
        }
        for &(cell, step) in &change.cells {
            self.add_to_cell(model, cell, step.wrapping_mul(sign));
        }
    }

    pub(crate) fn add_to_cell(&mut self, model: &Model, (lane, name): Cell, step: i64) {
        let count = self.lanes[lane].entry(name).or_insert(0);
        let before = std::mem::replace(count, count.wrapping_add(step));
        let after = *count;
        if after == 0 {
            self.lanes[lane].remove(&name);
        }
        let block = model.blocks[model.lanes[lane]];
        if let BlockKind::Quantile { rank, grid } = block.kind {
            return self.rankings.entry(model.lanes[lane]).or_default().add(rank, grid.number(name), step);
        }
        let offset = lane - block.first_lane;
        let partner = block.kind.partner(offset).map_or(0.0, |other| self.cell((block.first_lane + other, name)));
        let (sum, infinite) = &mut self.blocks[model.lanes[lane]];
        // The old contribution is taken away exactly as it was added, so it leaves no residue.
        for (count, sign) in [(before as f64, -1.0), (after as f64, 1.0)] {
            match block.kind {
                BlockKind::Entropy | BlockKind::MutualInformation => {
                    sum.add(sign * block.kind.sign(offset) * x_ln_x(count));
                }
                BlockKind::Divergence if offset > 0 => {
                    let (p, q) = if offset == 1 { (count, partner) } else { (partner, count) };
                    if p > 0.0 && q > 0.0 {
                        sum.add(sign * p * libm::log(p / q));
                    } else if p > 0.0 {
                        *infinite += sign as i64;
                    }
                }
                BlockKind::Square => sum.add_product(sign * count, count),
                BlockKind::Dot => sum.add_product(sign * count, partner),
                BlockKind::Union => sum.add(sign * f64::from(count > 0.0)),
                BlockKind::Wave => sum.add(sign * count / 2.0),
                BlockKind::Divergence
                | BlockKind::Overflow
                | BlockKind::Spreads { .. }
                | BlockKind::Quantile { .. } => {}
            }
        }
    }

    /// `None` if a quantile's block has never had a row.
    pub(crate) fn ranking(&self, block: usize) -> Option<&Ranking> {
        self.rankings.get(&block)
    }

    /// Of a block of two spreads: the categories that have a count or are among `more`, and the rows of each spread.
    pub(crate) fn spreads(
        &self,
        block: Block,
        contrast: Contrast,
        more: impl Iterator<Item = u64>,
    ) -> (Vec<Category>, [f64; 2]) {
        let lanes = block.spread_lanes();
        let names = lanes.into_iter().flat_map(|lane| self.lanes[lane + 1].keys().copied()).chain(more);
        let categories = contrast.categories(names, |name| lanes.map(|lane| self.cell((lane + 1, name))));
        (categories, lanes.map(|lane| self.cell((lane, 0))))
    }

    /// A block's value: NaN if it has none, and in nats if it measures the information in one set of rows.
    pub(crate) fn block(&self, model: &Model, index: usize) -> f64 {
        let block = model.blocks[index];
        let (sum, infinite) = &self.blocks[index];
        match block.kind {
            BlockKind::Entropy | BlockKind::MutualInformation | BlockKind::Divergence => {
                let rows = self.cell((block.first_lane, 0));
                if rows > 0.0 && *infinite == 0 { (sum.value() / rows).max(0.0) } else { f64::NAN }
            }
            BlockKind::Spreads { contrast, .. } => {
                let (categories, rows) = self.spreads(block, contrast, std::iter::empty());
                contrast.value(&categories, rows)
            }
            BlockKind::Quantile { .. } => self.ranking(index).map_or(f64::NAN, Ranking::quantile),
            _ => sum.value(),
        }
    }

    /// Whether some site holds too many items of a level of a distinct count for its size to be known.
    pub(crate) fn overflowed(&self, model: &Model, overflow_block: usize, level: usize) -> bool {
        self.cell((model.blocks[overflow_block].first_lane, level as u64)) > 0.0
    }

    pub(crate) fn statistic(&self, model: &Model, index: usize) -> f64 {
        match &model.statistics[index] {
            Statistic::Median(blocks) => {
                median(&mut blocks.clone().map(|block| self.block(model, block)).collect::<SmallVec<[f64; 16]>>())
            }
            Statistic::Distinct { levels, capacity } => {
                let sizes = levels.clone().map(|block| self.block(model, block)).enumerate();
                let mut usable =
                    sizes.filter(|&(level, size)| size <= *capacity && !self.overflowed(model, levels.end, level));
                usable.next().map_or(f64::NAN, |(level, size)| size * 2f64.powi(level as i32))
            }
        }
    }

    pub(crate) fn evaluate(&self, model: &Model, anchor: &mut Anchor) {
        model.function.evaluate(&self.sums, |index| self.statistic(model, index), self.age, anchor);
    }
}
