//! The paper's local constraint: a region that bounds where a site can have taken the global vector has one colour.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::unreported::Unreported;
use crate::geometry::{Anchor, Ball, CellZone, Isotropy, Surface};
use crate::protocol::wire::Synchronization;
use crate::query::RulePlan;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Constraint {
    state: Arc<Synchronization>,
    /// Computed at the first check, since many synchronizations are followed at once by the next.
    #[serde(skip)]
    isotropy: Option<Arc<Isotropy>>,
    /// The last ball that this site proved. Like the reference vector's radius, it is part of where it may be silent.
    proven: Option<Ball>,
    /// Room for the drift in round coordinates.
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
    pub(super) fn holds(&mut self, rule: &RulePlan, unreported: &Unreported) -> bool {
        let Unreported { drift, cells, .. } = unreported;
        let state = &self.state;
        let sites = state.sites as f64;
        let isotropy = self.isotropy.get_or_insert_with(|| Isotropy::new(&state.covariance).into());
        let Some(doubt) = isotropy.apply(&drift.values, |j| drift.error(j), &mut self.round) else { return false };
        if cells.gauge(&rule.model, &state.cells).size() * sites > 1.0 {
            return false;
        }

        // The global vector is the mean of the drift vectors, each the estimate plus `sites` times a delta.
        for x in &mut self.round {
            *x *= sites;
        }
        if state.reference.holds(&self.round, doubt * sites) {
            return true;
        }
        let mut region = Ball::spanning(&state.reference.centre, &self.round);
        region.radius += doubt * sites;
        if !self.proven.as_ref().is_some_and(|proven| proven.holds(&region.centre, region.radius)) {
            self.proven = prove_around(rule, state, isotropy, &region);
        }
        self.proven.is_some()
    }
}

/// A ball of one colour that holds the region, with room to spare if that can be had.
fn prove_around(rule: &RulePlan, state: &Synchronization, isotropy: &Isotropy, region: &Ball) -> Option<Ball> {
    let function = &rule.model.function;
    let mut anchor = Anchor::default();
    function.evaluate(&state.estimate, |index| state.statistics[index].0, state.age.unwrap_or(u64::MAX), &mut anchor);
    let spans: Vec<_> = state.statistics.iter().map(|&(_, span)| span).collect();
    Surface::new(function, &anchor, &isotropy.frame(), &spans, rule.goal(state.latched)).roomy(region)
}
