//! A quantile of many counted numbers, kept up to date as their counts change.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use serde::{Deserialize, Serialize};

/// A share that is no short decimal is rounded down to so many parts, which keeps a third of three rows at one.
const PARTS: f64 = 1e12;

/// Which of n numbers a quantile is: the one at place `max(1, ceil(n part / whole))`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rank {
    part: u64,
    whole: u64,
}

impl Rank {
    /// The share, from 0 to 1, is `part / whole`, and both are whole numbers unless the second is 1.
    pub(crate) fn new(part: f64, whole: f64) -> Self {
        let scale = if part.fract() == 0.0 { 1.0 } else { PARTS };
        Self { part: (part * scale) as u64, whole: (whole * scale) as u64 }
    }

    pub(crate) fn share(self) -> f64 {
        self.part as f64 / self.whole as f64
    }

    /// It is linear in both counts, so it also measures a drift.
    pub(crate) fn excess(self, through: i64, rows: i64) -> i128 {
        i128::from(self.whole) * i128::from(through) - i128::from(self.part) * i128::from(rows)
    }

    /// Of so many rows, `through` are at most some level. The quantile is too, just if this is not negative.
    pub(crate) fn surplus(self, through: i64, rows: i64) -> i128 {
        self.excess(through, rows) - i128::from(self.part == 0)
    }

    /// The most that one row adds to an excess, or takes from it.
    pub(crate) fn weight_of_a_row(self) -> f64 {
        self.part.max(self.whole - self.part) as f64
    }
}

/// No count is zero. `through` adds up those of the numbers up to `at`, which is the quantile unless some are negative.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ranking {
    counts: BTreeMap<i64, i64>,
    rows: i64,
    at: i64,
    through: i64,
}

/// An integer that is in the same order as its number. Both zeros have the same.
fn key_of(number: f64) -> i64 {
    let size = number.abs().to_bits() as i64;
    if number < 0.0 { -size } else { size }
}

fn number_of(key: i64) -> f64 {
    f64::from_bits(key.unsigned_abs()).copysign(key as f64)
}

impl Ranking {
    pub(crate) fn add(&mut self, rank: Rank, number: f64, step: i64) {
        let key = key_of(number);
        let count = self.counts.entry(key).or_insert(0);
        *count = count.wrapping_add(step);
        if *count == 0 {
            self.counts.remove(&key);
        }
        self.rows = self.rows.wrapping_add(step);
        if key <= self.at {
            self.through = self.through.wrapping_add(step);
        }
        self.seek(rank);
    }

    fn seek(&mut self, rank: Rank) {
        while rank.surplus(self.through, self.rows) < 0
            && let Some((&next, &count)) = self.counts.range((Excluded(self.at), Unbounded)).next()
        {
            self.at = next;
            self.through = self.through.wrapping_add(count);
        }
        while let below = self.through.wrapping_sub(self.counts.get(&self.at).copied().unwrap_or(0))
            && rank.surplus(below, self.rows) >= 0
            && let Some((&previous, _)) = self.counts.range(..self.at).next_back()
        {
            self.at = previous;
            self.through = below;
        }
    }

    /// NaN if there are no rows.
    pub(crate) fn quantile(&self) -> f64 {
        if self.rows > 0 { number_of(self.at) } else { f64::NAN }
    }

    /// The [surplus](Rank::surplus) at each of some levels, which are in order.
    pub(crate) fn surpluses(&self, rank: Rank, levels: impl Iterator<Item = f64>) -> Vec<i128> {
        let mut at = self.at;
        let mut through = self.through;
        let mut surpluses = Vec::new();
        for key in levels.map(key_of) {
            let passed = self.counts.range((Excluded(at.min(key)), Included(at.max(key))));
            let passed = passed.fold(0i64, |sum, (_, &count)| sum.wrapping_add(count));
            through = if key > at { through.wrapping_add(passed) } else { through.wrapping_sub(passed) };
            at = key;
            surpluses.push(rank.surplus(through, self.rows));
        }
        surpluses
    }

    /// The least and the greatest that the quantile can be once so many rows have come or gone, if that has a limit.
    pub(crate) fn range_after(&self, rank: Rank, changes: f64) -> Option<(f64, f64)> {
        let shift = changes * rank.weight_of_a_row();
        let surplus = |through: i64| rank.surplus(through, self.rows) as f64;
        let mut through = self.through;
        let (&low, _) = self.counts.range(..=self.at).rev().find(|&(_, &count)| {
            through -= count;
            surplus(through) + shift < 0.0
        })?;
        let mut through = self.through - self.counts.get(&self.at)?;
        let (&high, _) = self.counts.range(self.at..).find(|&(_, &count)| {
            through += count;
            surplus(through) - shift >= 0.0
        })?;
        Some((number_of(low), number_of(high)))
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn it_has_the_quantile_of_the_sorted_numbers() {
        for mut rng in seeded(100) {
            let (part, whole) = [(0, 1), (1, 1), (1, 2), (7, 100), (99, 100)][rng.random_range(0..5)];
            let rank = Rank::new(part as f64, whole as f64);
            let mut ranking = Ranking::default();
            let mut numbers: Vec<f64> = Vec::new();
            for _ in 0..300 {
                if numbers.is_empty() || rng.random_bool(0.55) {
                    ranking.add(rank, *numbers.push_mut(f64::from(rng.random_range(-20..20)) / 4.0), 1);
                } else {
                    ranking.add(rank, numbers.swap_remove(rng.random_range(0..numbers.len())), -1);
                }
                numbers.sort_by(f64::total_cmp);
                let place = (numbers.len() * part).div_ceil(whole).max(1);
                assert_eq!(Some(ranking.quantile()).filter(|it| !it.is_nan()), numbers.get(place - 1).copied());
            }
        }
    }

    #[test]
    fn two_thirds_of_three_rows_are_two() {
        let rank = Rank::new(2.0 / 3.0, 1.0);
        assert!(rank.surplus(1, 3) < 0 && rank.surplus(2, 3) >= 0);
    }
}
