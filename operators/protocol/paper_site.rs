//! What a site does under the paper's strategies: it checks its bounding region, and keeps its rows' covariance.

use std::sync::Arc;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::alarm::goal;
use super::drift::Drift;
use super::log::Cursor;
use super::site::Context;
use super::wire::{Scatter, Synchronization};
use crate::geometry::{Anchor, Ball, CellDrift, CellZone, Covariance, Isotropy, Surface};

use crate::query::RulePlan;
use crate::synopses::Window;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Constraint {
    state: Arc<Synchronization>,
    /// Computed at the first check, since many synchronizations are followed at once by the next.
    isotropy: Option<Arc<Isotropy>>,
    /// The last ball that this site proved.
    proven: Option<Ball>,
    #[serde(skip)]
    round: Vec<f64>,
}

impl Constraint {
    pub(super) fn new(state: Arc<Synchronization>) -> Self {
        Self { state, isotropy: None, proven: None, round: Vec::new() }
    }

    pub(super) fn cells(&self) -> &CellZone {
        &self.state.cells
    }

    /// Whether the site's bounding region is proven to have the estimate's colour.
    pub(super) fn holds(&mut self, rule: &RulePlan, drift: &Drift, cells: &CellDrift) -> bool {
        let (state, sites) = (&self.state, self.state.sites as f64);
        let isotropy = self.isotropy.get_or_insert_with(|| Isotropy::new(&state.covariance).into());
        let Some(doubt) = isotropy.apply(&drift.values, |j| drift.error(j), &mut self.round) else { return false };
        if cells.gauge(&rule.model, &state.cells).size() * sites > 1.0 {
            return false;
        }
        // The global vector is the mean of the drift vectors, each the estimate plus `sites` times a delta.
        self.round.iter_mut().for_each(|x| *x *= sites);
        if state.reference.holds(&self.round, doubt * sites) {
            return true;
        }
        let mut region = Ball::spanning(&state.reference.centre, &self.round);
        region.radius += doubt * sites;
        if self.proven.as_ref().is_some_and(|proven| proven.holds(&region.centre, region.radius)) {
            return true;
        }
        let (function, frame, mut anchor) = (&rule.model.function, isotropy.frame(), Anchor::default());
        function.evaluate(&state.estimate, |index| state.statistics[index].0, &mut anchor);
        let spans: Vec<_> = state.statistics.iter().map(|&(_, span)| span).collect();
        self.proven = Surface::new(function, &anchor, &frame, &spans, goal(rule, state.latched)).roomy(&region);
        self.proven.is_some()
    }
}

/// The first and second moments of the terms in a window, brought up to date when they are asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Moments {
    pub(super) window: Cursor,
    rows: f64,
    sums: Vec<f64>,
    products: Vec<f64>,
}

impl Moments {
    pub(super) fn new(width: usize) -> Self {
        Self { window: Cursor::default(), rows: 0.0, sums: vec![0.0; width], products: vec![0.0; width * width] }
    }

    /// Starts afresh if all its rows have left. Returns the first row that it needs.
    pub(super) fn release(&mut self, window: Cursor) -> u64 {
        if self.window.departed < self.window.arrived && self.window.arrived <= window.departed {
            *self = Self::new(self.sums.len());
        }
        if self.window.arrived <= window.departed {
            self.window = Cursor { departed: window.departed, arrived: window.departed };
        }
        self.window.departed
    }

    pub(super) fn follow(&mut self, at: Context, window: Cursor) {
        self.release(window);
        for (rows, sign) in self.window.until(window) {
            for terms in rows.map(|row| &at.log.terms(row)[at.rule.terms()]) {
                self.rows += sign;
                for ((sum, products), x) in
                    self.sums.iter_mut().zip(self.products.chunks_exact_mut(terms.len().max(1))).zip(terms)
                {
                    *sum += sign * x;
                    products.iter_mut().zip(terms).for_each(|(product, y)| *product += sign * x * y);
                }
            }
        }
        self.window = window;
    }

    pub(super) fn scatter(&mut self, at: Context, window: Cursor) -> Scatter {
        self.follow(at, window);
        // In a full window of rows, one leaves for each that arrives, so only the spread about the mean is drift.
        let centred = f64::from(at.settings.window == Window::Rows(self.rows as u64));
        let (width, rows) = (self.sums.len(), self.rows.max(1.0));
        let entry =
            |r: usize, c: usize| (self.products[r * width + c] - centred * self.sums[r] * self.sums[c] / rows) / rows;
        let covariance = if at.settings.strategy.uses_covariance() {
            Covariance::compress(&DMatrix::from_fn(width, width, entry))
        } else {
            Covariance::round(|j| entry(j, j), width)
        };
        Scatter { rows: self.rows as u64, covariance }
    }
}
