//! The quantities that differential counts, and what a row adds to each.

use serde::{Deserialize, Serialize};

use crate::geometry::{Cell, Exact, Term};
use crate::query::RulePlan;
use crate::synopses::RandomizedWave;

/// A double can be neither a key nor a difference, so sums are counted in digits of so many bits.
const DIGIT_BITS: i32 = 32;
/// The layout of a double.
const FRACTION_BITS: u32 = 52;
const EXPONENT_MASK: u64 = 0x7ff;
const LEAST_POWER: i32 = -1074;

/// Something that differential counts. `key` is 0 where there is none, and for a quantity that is overall.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Counter {
    pub(super) key: u64,
    pub(super) rule: usize,
    pub(super) quantity: Quantity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Quantity {
    /// Rows ever, which makes each row's tick one to check. In a grouped job, the key's rows in the rule's own window.
    Rows,
    /// In a grouped job: the key's rows in any of the rule's windows.
    Held,
    /// The digit of a sum that is worth `2^(DIGIT_BITS power)`.
    Digit {
        coordinate: usize,
        power: i32,
    },
    Cell(Cell),
}

impl Quantity {
    /// Whether it is of the rows of all keys.
    pub(super) fn is_overall(self, rule: &RulePlan) -> bool {
        match self {
            Self::Rows | Self::Held => false,
            Self::Digit { coordinate, .. } => rule.overall_terms[coordinate],
            Self::Cell((lane, _)) => {
                (0..rule.feeds.len()).any(|feed| rule.overall_feeds[feed] && rule.feeds[feed].lanes().contains(&lane))
            }
        }
    }
}

/// Visits what a row's terms and items add to a rule's sums and cells, each with the place of its lookback. With no
/// `sampler`, the cells of distinct counts are left to waves.
pub(super) fn quantities(
    rule: &RulePlan,
    sampler: Option<&RandomizedWave>,
    (terms, items): (&[f64], &[u64]),
    mut visit: impl FnMut(usize, Quantity, i128),
) {
    let terms = &terms[rule.terms()];
    for (coordinate, (&value, term)) in terms.iter().zip(&rule.model.terms).enumerate() {
        let lost = if let Term::Product { a, b, .. } = *term { terms[a].mul_add(terms[b], -value) } else { 0.0 };
        for (power, amount) in [value, lost].into_iter().filter(|&part| part != 0.0).map(digits) {
            visit(rule.term_lookbacks[coordinate], Quantity::Digit { coordinate, power }, amount);
        }
    }
    for (feed, &lookback) in rule.feeds.iter().zip(&rule.feed_lookbacks) {
        feed.held_cells(sampler, items, |cell, sign| visit(lookback, Quantity::Cell(cell), sign.into()));
    }
}

/// A double that is not zero as a power, and the number of digits of that power.
fn digits(value: f64) -> (i32, i128) {
    let biased = (value.to_bits() >> FRACTION_BITS & EXPONENT_MASK) as i32;
    let fraction = i128::from(value.to_bits() & ((1 << FRACTION_BITS) - 1));
    let mantissa = if biased == 0 { fraction } else { fraction | 1 << FRACTION_BITS };
    let zeros = mantissa.trailing_zeros();
    let exponent = LEAST_POWER + (biased - 1).max(0) + zeros as i32;
    let size = (mantissa >> zeros) << exponent.rem_euclid(DIGIT_BITS);
    (exponent.div_euclid(DIGIT_BITS), value.signum() as i128 * size)
}

/// Adds so many digits of a power. The total of many has several itself, and a double holds each of those exactly.
pub(super) fn add_digits(sum: &mut Exact, power: i32, amount: i128) {
    for place in 0..i128::BITS as i32 / DIGIT_BITS {
        let digit = (amount.unsigned_abs() >> (DIGIT_BITS * place)) as u32;
        let size = libm::scalbn(digit.into(), DIGIT_BITS * (power + place));
        sum.add(amount.signum() as f64 * size);
    }
}
