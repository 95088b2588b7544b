//! One block of cells at the coordinator's totals, and its value's slope in each.

use super::shape::CellZone;
use crate::geometry::function::model::{Block, BlockKind, Model};
use crate::geometry::function::totals::Totals;

#[derive(Clone, Copy, Debug)]
pub(in crate::geometry::zone) struct Entry {
    /// Its lane within the block.
    pub(in crate::geometry::zone) offset: usize,
    /// `None` stands for every cell of the lane that is zero and unlisted.
    pub(in crate::geometry::zone) name: Option<u64>,
    pub(in crate::geometry::zone) count: f64,
    /// The cell of the same name in the lane that this one is paired with.
    pub(in crate::geometry::zone) partner: f64,
}

/// Which of a divergence's two counts a cell is.
#[derive(Clone, Copy)]
pub(in crate::geometry::zone) enum Side {
    P,
    Q,
}

/// For a divergence's cells other than the number of rows.
impl Entry {
    pub(in crate::geometry::zone) fn side(self) -> Side {
        debug_assert_ne!(self.offset, 0);
        if self.offset == 1 { Side::P } else { Side::Q }
    }

    /// Its category's `p` and `q`.
    pub(in crate::geometry::zone) fn pair(self) -> (f64, f64) {
        match self.side() {
            Side::P => (self.count, self.partner),
            Side::Q => (self.partner, self.count),
        }
    }
}

pub(in crate::geometry::zone) struct BlockView<'a> {
    pub(in crate::geometry::zone) block: Block,
    totals: &'a Totals,
    pub(in crate::geometry::zone) value: f64,
    /// For a value per row, their number.
    pub(in crate::geometry::zone) rows: f64,
}

impl<'a> BlockView<'a> {
    pub(in crate::geometry::zone) fn new(model: &Model, totals: &'a Totals, index: usize) -> Self {
        let block = model.blocks[index];
        Self { block, totals, value: totals.block(model, index), rows: totals.cell((block.first_lane, 0)) }
    }

    pub(in crate::geometry::zone) fn is_per_row(&self) -> bool {
        matches!(self.block.kind, BlockKind::Entropy | BlockKind::MutualInformation | BlockKind::Divergence)
    }

    pub(in crate::geometry::zone) fn partner(&self, offset: usize) -> Option<usize> {
        self.block.kind.partner(offset)
    }

    /// Lane by lane: the cells that are not zero, then the named zeros, and then all others as one.
    pub(in crate::geometry::zone) fn entries(&self, zone: Option<&CellZone>) -> Vec<Entry> {
        let mut entries = Vec::new();
        for offset in 0..self.block.kind.lanes() {
            let lane = self.block.first_lane + offset;
            let partner = self.partner(offset).map(|other| self.block.first_lane + other);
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
            entries.extend(self.totals.lanes[lane].iter().map(|(&name, &count)| entry(name, count as f64)));
            entries.extend(self.named_zeros(lane, partner, zone).into_iter().map(|name| entry(name, 0.0)));
            entries.push(Entry { offset, name: None, count: 0.0, partner: 0.0 });
        }
        entries
    }

    /// In order, the cells of a lane that are zero and yet unlike the rest: their partner is not, or either is listed.
    fn named_zeros(&self, lane: usize, partner: Option<usize>, zone: Option<&CellZone>) -> Vec<u64> {
        let mut names: Vec<u64> = Vec::new();
        if let Some(partner) = partner {
            names.extend(self.totals.lanes[partner].keys());
        }
        if let Some(zone) = zone {
            for listing in partner.into_iter().chain([lane]) {
                names.extend(zone.lanes[listing].listed.keys());
            }
        }
        names.sort_unstable();
        names.dedup();
        // Both are in order, so one pass finds those that are not zero.
        let mut present = self.totals.lanes[lane].keys().peekable();
        names.retain(|name| {
            while present.next_if(|&earlier| earlier < name).is_some() {}
            present.peek() != Some(&name)
        });
        names
    }

    /// For a value per row, this is the slope of `rows * (value - the value here)`.
    pub(in crate::geometry::zone) fn slope(&self, entry: Entry) -> f64 {
        match self.block.kind {
            BlockKind::Square => 2.0 * entry.count,
            BlockKind::Dot => entry.partner,
            _ if entry.offset == 0 || self.value.is_nan() => 0.0,
            BlockKind::Divergence => match (entry.pair(), entry.side()) {
                ((0.0, q), Side::P) => -q.max(1.0).ln() - 1.0 - self.value,
                ((p, q), Side::P) => (p / q).ln() - self.value,
                ((0.0, _), Side::Q) => 1.0,
                ((p, q), Side::Q) => 1.0 - p / q,
            },
            kind => {
                let surprise = if entry.count > 0.0 { (entry.count / self.rows).ln() } else { -self.rows.ln() - 1.0 };
                kind.sign(entry.offset) * surprise - if entry.offset == 1 { self.value } else { 0.0 }
            }
        }
    }
}
