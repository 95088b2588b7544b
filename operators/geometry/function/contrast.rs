//! How far apart two spreads over categories are, and how fast that can change with their shares.

use std::collections::BTreeSet;
use std::f64::consts::LN_2;

use super::grid::Grid;
use crate::geometry::arithmetic::interval::Interval;

/// The population stability index takes every share to be at least this.
const LEAST_SHARE: f64 = 1e-4;

/// All but `Ks` add up a term for each category, which is convex in its two shares wherever it is smooth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contrast {
    /// The population stability index.
    Psi,
    /// The Jensen-Shannon divergence, in bits.
    Js,
    /// The Kullback-Leibler divergence of the first spread from the second, in bits.
    Kl,
    /// The widest gap between the cumulative shares. Its categories are points of the exact grid.
    Ks,
}

/// One category's count in each spread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Category {
    pub(crate) name: u64,
    pub(crate) counts: [f64; 2],
}

impl Contrast {
    /// The categories of some names, each once, in the order in which it reads them.
    pub(crate) fn categories(
        self,
        names: impl Iterator<Item = u64>,
        counts: impl Fn(u64) -> [f64; 2],
    ) -> Vec<Category> {
        let names: BTreeSet<u64> = names.collect();
        let mut categories: Vec<Category> =
            names.into_iter().map(|name| Category { name, counts: counts(name) }).collect();
        if self == Self::Ks {
            categories.sort_by(|a, b| Grid::Exact.number(a.name).total_cmp(&Grid::Exact.number(b.name)));
        }
        categories
    }

    /// NaN if a spread has no rows, or if `Kl` meets a category that the second lacks.
    pub(crate) fn value(self, categories: &[Category], rows: [f64; 2]) -> f64 {
        if rows[0] <= 0.0 || rows[1] <= 0.0 {
            return f64::NAN;
        }
        if self == Self::Ks {
            return cumulative_shares(categories, rows).map(|[p, q]| (p - q).abs()).fold(0.0, f64::max);
        }
        let sum: f64 = categories.iter().map(|category| self.term(category.shares(rows))).sum();
        let range = self.range();
        if sum.is_finite() { sum.clamp(range.low, range.high) } else { f64::NAN }
    }

    /// All that its value can be.
    pub(crate) fn range(self) -> Interval {
        match self {
            Self::Psi | Self::Kl => Interval::NOT_NEGATIVE,
            Self::Js | Self::Ks => Interval::new(0.0, 1.0),
        }
    }

    fn term(self, [p, q]: [f64; 2]) -> f64 {
        let surprise = |share: f64, expected: f64| if share > 0.0 { share * libm::log2(share / expected) } else { 0.0 };
        match self {
            Self::Psi => (self.floored(p) - self.floored(q)) * libm::log(self.floored(p) / self.floored(q)),
            Self::Js => (surprise(p, p.midpoint(q)) + surprise(q, p.midpoint(q))) / 2.0,
            Self::Kl => surprise(p, q),
            Self::Ks => f64::NAN,
        }
    }

    /// A term is smooth in a share that is above this, and does not depend on it below.
    pub(crate) fn kink(self) -> f64 {
        if self == Self::Psi { LEAST_SHARE } else { 0.0 }
    }

    fn floored(self, share: f64) -> f64 {
        share.max(self.kink())
    }

    /// A term's slope in one side's share, which is above the kink.
    pub(crate) fn slope(self, side: usize, own: f64, other: f64) -> f64 {
        let other = self.floored(other);
        match (self, side) {
            (Self::Psi, _) => (own / other).ln() + 1.0 - other / own,
            (Self::Js, _) => (own / own.midpoint(other)).log2() / 2.0,
            (Self::Kl, 0) => ((own / other).ln() + 1.0) / LN_2,
            (Self::Kl, _) => -other / own / LN_2,
            (Self::Ks, _) => f64::NAN,
        }
    }

    /// Its second derivative there. That falls and is convex in the side's own share, and never falls in the other.
    pub(crate) fn bend(self, side: usize, own: f64, other: f64) -> f64 {
        let other = self.floored(other);
        match (self, side) {
            (Self::Psi, _) => (own + other) / (own * own),
            (Self::Js, _) => other / (2.0 * own * (own + other)) / LN_2,
            (Self::Kl, 0) => 1.0 / own / LN_2,
            (Self::Kl, _) => other / (own * own) / LN_2,
            (Self::Ks, _) => f64::NAN,
        }
    }

    /// A bound on how much a term changes for each unit of one side's share, while both shares are in their ranges.
    /// That share is zero or at least `least`. The bound is infinite if the term may be.
    pub(crate) fn steepness(self, side: usize, own: Interval, other: Interval, least: f64) -> f64 {
        let slope = |own: f64, other: f64| self.slope(side, self.floored(own), other).abs();
        match (self, side) {
            _ if own.high <= self.kink() => 0.0,
            // A slope rises with the side's own share and falls with the other, so the corners bound it.
            (Self::Psi, _) => slope(own.low, other.high).max(slope(own.high, other.low)),
            // These two are infinitely steep at zero, but the chord from there to the least share is not.
            (Self::Js, _) => (1.0 + (other.high / own.low.max(least)).ln_1p()) / (2.0 * LN_2),
            (Self::Kl, 0) => (other.high / own.low.max(least)).log2().max(slope(own.high, other.low)),
            (Self::Kl, _) if other.high == 0.0 => 0.0,
            (Self::Kl, _) => slope(own.low, other.high),
            (Self::Ks, _) => f64::NAN,
        }
    }
}

impl Category {
    pub(crate) fn shares(&self, rows: [f64; 2]) -> [f64; 2] {
        [self.counts[0] / rows[0], self.counts[1] / rows[1]]
    }
}

/// After each category, the share of each spread's rows that are in it or in an earlier one.
pub(crate) fn cumulative_shares(categories: &[Category], rows: [f64; 2]) -> impl Iterator<Item = [f64; 2]> {
    categories.iter().scan([0.0; 2], move |through, category| {
        *through = [through[0] + category.counts[0], through[1] + category.counts[1]];
        Some([through[0] / rows[0], through[1] / rows[1]])
    })
}

/// All that a share can be whose count and rows are in these ranges. There is at least one row.
pub(crate) fn share_range(count: Interval, rows: Interval) -> Interval {
    Interval::new(count.low.max(0.0) / rows.high, (count.high / rows.low).min(1.0))
}
