//! An exact vector of some rows, or the change of one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::layout::Scope;
use crate::Tick;
use crate::geometry::{Exact, Fence, Point};
use crate::query::{Lookback, NO_ITEM};

const FEW_SUMS: usize = 3;

/// What a bag counts. The second is 0 in a bag of single items.
pub(super) type Pair = [u64; 2];

/// What is kept of a row, besides its keys.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) tick: Tick,
    /// How many copies it stands for, which is negative for a retraction.
    pub(super) weight: i64,
    pub(super) values: &'a [f64],
    pub(super) items: &'a [u64],
}

/// What one row adds to a vector.
#[derive(Default)]
pub(super) struct Step {
    pub(super) sums: Vec<Exact>,
    /// The doubles that those are made of, each with its axis.
    parts: Vec<(usize, f64)>,
    pairs: Vec<Option<Pair>>,
    weight: i64,
}

impl Step {
    /// Becomes `sign` times a row, in the sums and bags that are over some lookbacks.
    pub(super) fn set(&mut self, scope: &Scope, row: Row, sign: i64, is_over: impl Fn(Lookback) -> bool) {
        self.weight = sign * row.weight;
        let weight = self.weight as f64;
        let is_counted = |lookback, lacks_through: Option<Tick>| is_over(lookback) && Some(row.tick) > lacks_through;
        self.sums.clear();
        for sum in scope.all_sums() {
            let mut once = Exact::default();
            match (sum.value, sum.factor) {
                _ if !is_counted(sum.lookback, sum.lacks_through()) => {}
                (None, _) => once.add(1.0),
                (Some(value), None) => once.add(row.values[value]),
                (Some(value), Some(factor)) => once.add_product(row.values[value], row.values[factor]),
            }
            self.sums.push(times(&once, weight));
        }
        self.parts.clear();
        for (axis, sum) in self.sums.iter().enumerate() {
            self.parts.extend(sum.parts().into_iter().map(|part| (axis, part)));
        }
        self.pairs.clear();
        for bag in &scope.bags {
            let pair = [row.items[bag.items[0]], bag.items.get(1).map_or(0, |&second| row.items[second])];
            self.pairs.push((pair[0] != NO_ITEM && is_counted(bag.lookback, bag.series.lacks_through)).then_some(pair));
        }
    }

    #[inline(always)]
    fn add_to(&self, sums: &mut [Exact]) {
        for &(axis, part) in &self.parts {
            sums[axis].add(part);
        }
    }
}

fn times(value: &Exact, weight: f64) -> Exact {
    let mut product = Exact::default();
    if weight.abs() == 1.0 {
        product.add_signed(value, weight);
    } else {
        for part in value.parts() {
            product.add_product(part, weight);
        }
    }
    product
}

/// No count is zero. `gained` adds up the positive ones, and `lost` the sizes of the negative ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Counts {
    counts: BTreeMap<Pair, i64>,
    gained: i64,
    lost: i64,
}

impl Counts {
    /// Returns what the count was before.
    pub(super) fn add(&mut self, pair: Pair, step: i64) -> i64 {
        let count = self.counts.entry(pair).or_insert(0);
        let before = *count;
        let after = before.wrapping_add(step);
        *count = after;
        if after == 0 {
            self.counts.remove(&pair);
        }
        self.gained = self.gained.wrapping_add(after.max(0) - before.max(0));
        self.lost = self.lost.wrapping_add(before.min(0).wrapping_sub(after.min(0)));
        before
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = (Pair, i64)> {
        self.counts.iter().map(|(&pair, &count)| (pair, count))
    }

    pub(super) fn has_negatives(&self) -> bool {
        self.lost > 0
    }
}

/// One sum for each of a scope's first axes, and one list of counts for each of its bags.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tally {
    pub(super) sums: SmallVec<[Exact; FEW_SUMS]>,
    pub(super) bags: Box<[Counts]>,
}

impl Tally {
    #[inline]
    pub(super) fn zero(scope: &Scope) -> Self {
        // A small vector's own ways of filling go item by item.
        let sums = match scope.width() {
            width @ ..=FEW_SUMS => SmallVec::from_buf_and_len(Default::default(), width),
            width => SmallVec::from_elem(Exact::default(), width),
        };
        Self { sums, bags: scope.bags.iter().map(|_| Counts::default()).collect() }
    }

    pub(super) fn is_zero(&self) -> bool {
        self.sums.iter().all(Exact::is_zero) && self.bags.iter().all(|bag| bag.counts.is_empty())
    }

    /// How many rows the fullest of its windows has.
    pub(super) fn rows(&self, scope: &Scope) -> f64 {
        scope.row_axes().map(|axis| self.sums[axis].value()).reduce(f64::max).unwrap_or(0.0)
    }

    /// A copy with only the sums and bags that no row ever leaves.
    pub(super) fn totals(&self, scope: &Scope) -> Self {
        let mut totals = self.clone();
        for (sum, _) in totals.sums.iter_mut().zip(scope.all_sums()).filter(|(_, sum)| !sum.lookback.is_total()) {
            *sum = Exact::default();
        }
        for (counts, _) in totals.bags.iter_mut().zip(&scope.bags).filter(|(_, bag)| !bag.lookback.is_total()) {
            *counts = Counts::default();
        }
        totals
    }

    /// How many numbers it holds.
    pub(super) fn size(&self) -> usize {
        self.sums.len() + self.bags.iter().map(|bag| bag.counts.len()).sum::<usize>()
    }

    /// Adds a row to a site's tally of its window, and to the drift of what it [shows](Self::shown).
    #[inline(always)]
    pub(super) fn take(&mut self, scope: &Scope, step: &Step, mut drift: Option<&mut Self>) {
        step.add_to(&mut self.sums);
        if let Some(drift) = &mut drift {
            step.add_to(&mut drift.sums);
        }
        if !step.pairs.is_empty() {
            self.take_pairs(scope, step, drift);
        }
    }

    fn take_pairs(&mut self, scope: &Scope, step: &Step, mut drift: Option<&mut Self>) {
        for (index, pair) in step.pairs.iter().enumerate() {
            let Some(pair) = *pair else { continue };
            let before = self.bags[index].add(pair, step.weight);
            let change_of_presence = i64::from(before + step.weight != 0) - i64::from(before != 0);
            if let Some(drift) = &mut drift {
                drift.bags[index].add(pair, if scope.bags[index].is_set { change_of_presence } else { step.weight });
            }
        }
    }

    /// A site's tally as the coordinator is to have it, in which a set has each of its items once.
    pub(super) fn shown(&self, scope: &Scope) -> Self {
        let mut shown = self.clone();
        for (counts, _) in shown.bags.iter_mut().zip(&scope.bags).filter(|(_, bag)| bag.is_set) {
            for count in counts.counts.values_mut() {
                *count = 1;
            }
            counts.gained = counts.counts.len() as i64;
            counts.lost = 0;
        }
        shown
    }

    /// Adds `sign` times another, for a sign of 1 or -1.
    pub(super) fn add(&mut self, other: &Self, sign: i64) {
        for (sum, step) in self.sums.iter_mut().zip(&other.sums) {
            sum.add_signed(step, sign as f64);
        }
        for (own, other) in self.bags.iter_mut().zip(&other.bags) {
            for (pair, count) in other.iter() {
                own.add(pair, count.wrapping_mul(sign));
            }
        }
    }

    /// Its place on each axis.
    #[inline(always)]
    pub(super) fn point(&self) -> Point {
        // A small vector is slow to collect into.
        let mut point = Point::new();
        for sum in &self.sums {
            point.push(sum.value());
        }
        for bag in &self.bags {
            point.extend([bag.gained as f64, bag.lost as f64]);
        }
        point
    }

    /// For a scope with no bags: whether a fence holds its point, which then need not be made.
    #[inline(always)]
    pub(super) fn is_within(&self, fence: &Fence, scope: &Scope, told: &[f64]) -> bool {
        let sums = &self.sums[..];
        fence.holds_each(&scope.axes, told, |axis| sums[axis].value())
    }

    /// The point of what it [shows](Self::shown).
    #[inline(always)]
    pub(super) fn shown_point(&self, scope: &Scope) -> Point {
        let mut point = self.point();
        for (index, _) in scope.bags.iter().enumerate().filter(|(_, bag)| bag.is_set) {
            let [gained, lost] = scope.churn_axes(index);
            point[gained] = self.bags[index].counts.len() as f64;
            point[lost] = 0.0;
        }
        point
    }
}
