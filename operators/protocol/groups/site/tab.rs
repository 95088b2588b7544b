//! The little that every row of a key has to read and write. A site has many keys, and this much stays in the cache.
//!
//! Where a tally is only a few counts, rows are run up here for as long as they plainly keep it inside its fence. They
//! are *posted* to the tally when it is next looked at. No message depends on when that is.

use serde::{Deserialize, Serialize};

use crate::geometry::Leeway;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::tally::{Step, Tally};

const MOST_COUNTS: usize = Leeway::MOST_AXES;
/// Neither a row's counts nor those on a tab are larger, so their sum cannot overflow.
const LARGEST_COUNT: i16 = i16::MAX / 2;

/// One for each axis of a tally, and then zeros.
type Counts = [i16; MOST_COUNTS];

/// What a row adds to a tally.
#[derive(Clone, Copy)]
pub(super) struct Charge {
    counts: Counts,
    /// A bit for each axis that it moves otherwise than that one's base.
    untied: u8,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[repr(align(64))]
pub(super) struct Tab {
    /// How many rows the key has in all its windows, whatever their weights. It only prices the key's text, and may wrap.
    pub(super) rows: u32,
    pub(super) text_bits: u32,
    /// The numbers of the last row that mentions it and of that mention, while the log holds them.
    pub(super) last: Option<(u64, u64)>,
    /// It is on the window's list of the keys to be checked.
    pub(super) is_touched: bool,
    /// What its tally, and any drift, have yet to have.
    unposted: Counts,
    /// While it is open, the key is inside its fence with any unposted counts from `least` to `most`, so long as
    /// no row unties the axes that are `tied`.
    is_open: bool,
    tied: u8,
    least: Counts,
    most: Counts,
}

/// Whether the sites of a run open tabs. A job that is traced takes the plain path throughout.
pub(super) fn runs_tabs(run: &GroupRun) -> bool {
    let scope = &run.layout.own;
    let has_few_counts =
        scope.bags.is_empty() && scope.axes.len() <= MOST_COUNTS && scope.axes.iter().all(|axis| axis.is_whole());
    has_few_counts && !run.horizon().has_totals && !run.settings().traced
}

impl Charge {
    /// `None` if the step is too large for a tab.
    pub(super) fn of(scope: &Scope, step: &Step) -> Option<Self> {
        let mut charge = Self { counts: Counts::default(), untied: 0 };
        for (index, (axis, sum)) in scope.axes.iter().zip(&step.sums).enumerate() {
            let count = sum.to_integer().filter(|whole| whole.abs() <= LARGEST_COUNT.into())? as i16;
            charge.counts[index] = count;
            charge.untied |= u8::from(axis.base().is_some_and(|base| charge.counts[base] != count)) << index;
        }
        Some(charge)
    }
}

impl Tab {
    /// Runs up a row. It returns false, having done nothing, if that has to go to the tally and be checked.
    #[inline(always)]
    pub(super) fn take(&mut self, Charge { counts, untied }: Charge) -> bool {
        let next: Counts = std::array::from_fn(|axis| self.unposted[axis] + counts[axis]);
        let fits = |axis: usize| (self.least[axis] <= next[axis]) & (next[axis] <= self.most[axis]);
        let is_taken = (0..MOST_COUNTS).fold(self.is_open & (self.tied & untied == 0), |all, axis| all & fits(axis));
        if is_taken {
            self.unposted = next;
        }
        is_taken
    }

    /// Adds what has been run up to some tallies.
    #[inline]
    pub(super) fn post<'a>(&mut self, tallies: impl Iterator<Item = &'a mut Tally>) {
        if self.unposted == Counts::default() {
            return;
        }
        for tally in tallies {
            for (sum, &count) in tally.sums.iter_mut().zip(&self.unposted) {
                sum.add(count.into());
            }
        }
        for (axis, count) in std::mem::take(&mut self.unposted).into_iter().enumerate() {
            self.least[axis] = (self.least[axis] - count).max(-LARGEST_COUNT);
            self.most[axis] = (self.most[axis] - count).min(LARGEST_COUNT);
        }
    }

    /// Has the next row go to the tally.
    #[inline]
    pub(super) fn close(&mut self) {
        self.is_open = false;
    }

    /// For one that has been posted, with how far its tally may move.
    #[inline]
    pub(super) fn open(&mut self, leeway: Leeway) {
        debug_assert_eq!(self.unposted, Counts::default());
        self.is_open = true;
        self.tied = leeway.tied;
        for (axis, range) in leeway.ranges.into_iter().enumerate() {
            self.least[axis] = (range.low as i16).max(-LARGEST_COUNT);
            self.most[axis] = (range.high as i16).min(LARGEST_COUNT);
        }
    }
}
