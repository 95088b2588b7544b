//! How the rows of a window spread, roughly. It shapes regions, and no proof rests on it.

use serde::{Deserialize, Serialize};

use super::log::{Cursor, Log};
use crate::query::RulePlan;

/// The first and second moments of the terms of the rows in `window`, which is brought up to date only on demand.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Moments {
    window: Cursor,
    /// With no window, rows stay counted after the cursor has let go of them.
    rows: f64,
    sums: Vec<f64>,
    /// A square matrix, row by row.
    products: Vec<f64>,
}

impl Moments {
    pub(crate) fn new(width: usize) -> Self {
        Self { window: Cursor::default(), rows: 0.0, sums: vec![0.0; width], products: vec![0.0; width * width] }
    }

    pub(crate) fn rows(&self) -> u64 {
        self.rows as u64
    }

    /// The first row that it may yet have to take away.
    pub(crate) fn first_needed(&self) -> u64 {
        self.window.departed
    }

    /// Starts afresh if all its rows have left the window, which is cheaper than taking them away.
    pub(crate) fn release(&mut self, window: Cursor) {
        if self.window.arrived > window.departed {
            return;
        }
        if self.window.departed < self.window.arrived {
            *self = Self::new(self.sums.len());
        }
        self.window = Cursor::empty_at(window.departed);
    }

    /// Catches up with a window.
    pub(crate) fn follow(&mut self, log: &Log, rule: &RulePlan, window: Cursor) {
        self.release(window);
        for (rows, sign) in self.window.until(window) {
            for row in rows {
                self.add(&log.terms(row)[rule.terms()], sign);
            }
        }
        self.window = window;
    }

    /// Lets go of the rows so far and goes on counting them, for a window that none will ever leave.
    pub(crate) fn keep_for_ever(&mut self) {
        self.window.departed = self.window.arrived;
    }

    fn add(&mut self, terms: &[f64], sign: f64) {
        self.rows += sign;
        for (index, x) in terms.iter().enumerate() {
            self.sums[index] += sign * x;
            for (product, y) in self.products[index * terms.len()..].iter_mut().zip(terms) {
                *product += sign * x * y;
            }
        }
    }

    /// The mean product of two terms: about their means if `centred`, and otherwise about zero.
    pub(crate) fn second(&self, a: usize, b: usize, centred: bool) -> f64 {
        let rows = self.rows.max(1.0);
        let correction = f64::from(centred) * self.sums[a] * self.sums[b] / rows;
        (self.products[a * self.sums.len() + b] - correction) / rows
    }
}
