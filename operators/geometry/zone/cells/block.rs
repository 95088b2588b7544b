//! One block of cells at the coordinator's totals, and its value's slope in each.

use super::shape::CellZone;
use crate::geometry::function::model::{Block, BlockKind, Model};
use crate::geometry::function::totals::Totals;

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// Its lane within the block.
    pub(super) offset: usize,
    /// `None` stands for every cell of the lane that is zero and unlisted.
    pub(super) name: Option<u64>,
    pub(super) count: f64,
    /// The cell of the same name in the lane that this one is paired with.
    pub(super) partner: f64,
}

impl Entry {
    /// A divergence's `p` and `q`.
    pub(super) fn pair(self) -> (f64, f64) {
        if self.offset == 1 { (self.count, self.partner) } else { (self.partner, self.count) }
    }
}

pub(super) struct BlockView<'a> {
    pub(super) block: Block,
    totals: &'a Totals,
    pub(super) value: f64,
    /// For a value per row, their number.
    pub(super) rows: f64,
}

impl<'a> BlockView<'a> {
    pub(super) fn new(model: &Model, totals: &'a Totals, index: usize) -> Self {
        let block = model.blocks[index];
        Self { block, totals, value: totals.block(model, index), rows: totals.cell((block.first_lane, 0)) }
    }

    pub(super) fn is_per_row(&self) -> bool {
        matches!(self.block.kind, BlockKind::Entropy | BlockKind::MutualInformation | BlockKind::Divergence)
    }

    pub(super) fn partner(&self, offset: usize) -> Option<usize> {
        self.block.kind.partner(offset)
    }

    /// Lane by lane: the cells that are not zero, or whose partner is not, or that `zone` lists; then all others as one.
    pub(super) fn entries(&self, zone: Option<&CellZone>) -> Vec<Entry> {
        let (first, mut entries) = (self.block.first_lane, Vec::new());
        for offset in 0..self.block.kind.lanes() {
            let (own, partner) = (&self.totals.lanes[first + offset], self.partner(offset).map(|other| first + other));
            let entry = |name: u64, count: f64| Entry {
                offset,
                name: Some(name),
                count,
                partner: partner.map_or(0.0, |lane| self.totals.cell((lane, name))),
            };
            if offset == 0 && self.is_per_row() {
                entries.push(entry(0, self.rows));
                continue;
            }
            entries.extend(own.iter().map(|(&name, &count)| entry(name, count as f64)));
            let lanes = || partner.into_iter().chain([first + offset]);
            let listed = zone.into_iter().flat_map(|zone| lanes().flat_map(|lane| zone.lanes[lane].listed.keys()));
            let mut zeros: Vec<u64> =
                partner.iter().flat_map(|&lane| self.totals.lanes[lane].keys()).chain(listed).copied().collect();
            zeros.sort_unstable();
            zeros.dedup();
            let mut present = own.keys().peekable();
            zeros.retain(|name| {
                while present.next_if(|&earlier| earlier < name).is_some() {}
                present.peek() != Some(&name)
            });
            entries.extend(zeros.into_iter().map(|name| entry(name, 0.0)));
            entries.push(Entry { offset, name: None, count: 0.0, partner: 0.0 });
        }
        entries
    }

    /// For a value per row, this is the slope of `rows * (value - the value here)`.
    pub(super) fn slope(&self, entry: Entry) -> f64 {
        match self.block.kind {
            BlockKind::Square => 2.0 * entry.count,
            BlockKind::Dot => entry.partner,
            _ if entry.offset == 0 || self.value.is_nan() => 0.0,
            BlockKind::Divergence => match (entry.pair(), entry.offset) {
                ((0.0, q), 1) => -q.max(1.0).ln() - 1.0 - self.value,
                ((p, q), 1) => (p / q).ln() - self.value,
                ((0.0, _), _) => 1.0,
                ((p, q), _) => 1.0 - p / q,
            },
            kind => {
                let surprise = if entry.count > 0.0 { (entry.count / self.rows).ln() } else { -self.rows.ln() - 1.0 };
                kind.sign(entry.offset) * surprise - if entry.offset == 1 { self.value } else { 0.0 }
            }
        }
    }
}
