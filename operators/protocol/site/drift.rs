//! A site's drift in floating point, with a bound on its rounding error.
//!
//! It only ever shows that the drift is well inside the zone. Where it cannot, the exact sums decide. So what a site
//! sends does not depend on how this rounds, or on how many rows it takes at a time.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::geometry::{ABREAST, Exact, Gauge, Model, ROUNDING, Ruler, Term};
use crate::query::RulePlan;
use crate::window::{Cursors, Log};

/// A drift that is inside with this relative error to spare is also inside as its exact sums are measured.
pub(super) const MARGIN: f64 = 4.0 * ROUNDING;

/// Each value is within its error of the exact drift of that sum.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Drift {
    pub(super) values: SmallVec<[f64; 9]>,
    pub(super) errors: SmallVec<[f64; 9]>,
    /// The values may have lost something since they were taken from exact sums.
    pub(super) is_rough: bool,
    #[serde(skip)]
    pub(super) pace: Pace,
}

/// How a drift is to be followed next. It affects only speed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pace {
    /// How many rows to take with one test.
    pub(super) stride: usize,
    /// How many ticks to test one by one before that.
    pub(super) single_steps: usize,
    /// The rows that have arrived since the drift was last outside.
    pub(super) rows_inside: usize,
    /// How often in a row even the shortest stride has failed.
    pub(super) setbacks: u32,
}

/// The relative error of one addition, twice over. Counts add exactly.
#[inline(always)]
pub(super) fn roughness(term: &Term) -> f64 {
    if matches!(term, Term::Count) { 0.0 } else { f64::EPSILON }
}

/// A small vector's own copy goes item by item.
impl Clone for Drift {
    fn clone(&self) -> Self {
        Self { values: SmallVec::from_slice(&self.values), errors: SmallVec::from_slice(&self.errors), ..*self }
    }
}

impl Drift {
    pub(super) fn new(model: &Model) -> Self {
        let zero = smallvec![0.0; model.width()];
        Self { values: SmallVec::clone(&zero), errors: zero, is_rough: false, pace: Pace::default() }
    }

    pub(super) fn reset(&mut self, exact: &[Exact]) {
        for ((value, error), exact) in self.values.iter_mut().zip(&mut self.errors).zip(exact) {
            *value = exact.value();
            *error = if exact.fits_a_double() { 0.0 } else { value.abs() * f64::EPSILON };
        }
        self.is_rough = false;
    }

    /// Becomes one of several drifts, which are given sum by sum.
    #[inline(always)]
    pub(super) fn move_to(&mut self, trail: &[[f64; ABREAST]], turn: usize, errors: &[f64]) {
        for (value, column) in self.values.iter_mut().zip(trail) {
            *value = column[turn];
        }
        self.errors.copy_from_slice(errors);
    }

    pub(super) fn clear(&mut self) {
        self.values.fill(0.0);
        self.errors.fill(0.0);
        self.is_rough = false;
    }

    /// Whether nothing has been rounded, as with counts and small integers.
    pub(super) fn is_exact(&self) -> bool {
        self.errors.iter().all(|&error| error == 0.0)
    }

    /// How far a value can be from the exact drift.
    #[inline]
    pub(super) fn error(&self, coordinate: usize) -> f64 {
        self.errors[coordinate] + if self.is_rough { MARGIN * self.values[coordinate].abs() } else { 0.0 }
    }

    /// How much of a cylinder is sure to hold it.
    #[inline]
    pub(super) fn gauge(&self, ruler: &Ruler) -> Gauge {
        let values = &self.values[..];
        let errors = &self.errors[..values.len()];
        let margin = if self.is_rough { MARGIN } else { 0.0 };
        ruler.gauge(values, |j| errors[j] + margin * values[j].abs())
    }

    /// Follows some windows from one place to a later one.
    pub(super) fn follow(&mut self, log: &Log, rule: &RulePlan, before: &Cursors, after: &Cursors) {
        before.moves(after, rule, |lookback, rows, sign| {
            for row in rows {
                let steps = log.terms(row)[rule.terms()].iter().enumerate();
                for (j, step) in steps.filter(|&(j, _)| rule.term_lookbacks[j] == lookback) {
                    self.values[j] += sign * step;
                    self.errors[j] += roughness(&rule.model.terms[j]) * (self.values[j].abs() + step.abs());
                    self.is_rough |= self.errors[j] > 0.0;
                }
            }
        });
    }
}
