//! The paper's optimum: all sites synchronize just when the convex hull of their drift vectors has two colours.

use std::sync::Arc;

use super::history::{History, Moment, accumulate, for_each_key, same_colour};
use crate::geometry::{Anchor, Change, Model, NodeId, Totals, towards};
use crate::job::{Batch, Cost, MonitorError};
use crate::protocol::{MonitorJob, Run};

/// Where along each edge of the hull the second colour is looked for, besides its corners and the global vector.
/// Missing it elsewhere can only make this baseline cheaper.
const ALONG_AN_EDGE: [f64; 3] = [0.25, 0.5, 0.75];
/// The size of a request to report.
const POLL_BYTES: u64 = 1;

pub(crate) fn hull(job: &Arc<MonitorJob>, batches: &[Batch]) -> Result<Cost, MonitorError> {
    if job.plan.rules.iter().any(|rule| !rule.feeds.is_empty()) {
        return Err(MonitorError::mismatch("the hull is defined for sums, not for categories or synopses"));
    }
    let mut spent = Cost::default();
    let cost = for_each_key(job, batches, |history| {
        let rule = &job.plan.rules[0];
        Hull::new(&rule.model, rule.goal(false).node(), history.sites.len()).follow(&history, &mut spent);
    })?;
    Ok(Cost { messages: spent.messages, payload_bytes: spent.payload_bytes, ..cost })
}

/// One key's sites.
struct Hull<'a> {
    model: &'a Model,
    condition: NodeId,
    truth: Totals,
    /// The function at the last synchronization.
    estimate: Anchor,
    /// For each site that has joined.
    corners: Vec<Option<Corner>>,
    joined: u64,
}

#[derive(Clone)]
struct Corner {
    /// The site's change since the last synchronization.
    delta: Change,
    /// Where the global vector would be, from the estimate, had every site changed so.
    shift: Vec<f64>,
}

impl<'a> Hull<'a> {
    fn new(model: &'a Model, condition: NodeId, sites: usize) -> Self {
        Self {
            model,
            condition,
            truth: Totals::new(model),
            estimate: Anchor::default(),
            corners: vec![None; sites],
            joined: 0,
        }
    }

    fn follow(mut self, history: &History, spent: &mut Cost) {
        let mut truth = Anchor::default();
        for Moment { age, changes, .. } in &history.ticks {
            let before = self.joined;
            let has_aged = std::mem::replace(&mut self.truth.age, *age) != *age;
            for (site, change) in changes {
                self.apply(*site, change);
            }
            self.truth.evaluate(self.model, &mut truth);
            let mut moved = changes.iter().filter(|(_, change)| !change.is_zero()).map(|&(site, _)| site);
            if self.joined > before
                || has_aged
                || !self.is_as_estimated(&truth.values)
                || moved.any(|site| self.has_two_colours(site))
            {
                // The first synchronization needs no poll, and a later one none for the site that began it.
                spent.messages += if before == 0 { 2 * self.joined } else { 3 * self.joined - 1 };
                spent.payload_bytes += self.synchronize(&history.run);
                self.estimate.clone_from(&truth);
            }
        }
    }

    fn apply(&mut self, site: usize, change: &Change) {
        self.joined += u64::from(self.corners[site].is_none());
        let corner =
            self.corners[site].get_or_insert_with(|| Corner { delta: Change::zero(self.model), shift: Vec::new() });
        accumulate(&mut corner.delta, change);
        corner.shift = corner.delta.rounded().iter().map(|x| x * self.joined as f64).collect();
        self.truth.apply(self.model, change, 1);
    }

    fn is_as_estimated(&self, values: &[f64]) -> bool {
        same_colour(values[self.condition], self.estimate.values[self.condition])
    }

    /// Whether a site's corner, or an edge from it, has another colour than the estimate.
    fn has_two_colours(&self, site: usize) -> bool {
        let Some(Corner { shift: own, .. }) = &self.corners[site] else { return false };
        let mut values = Vec::new();
        let mut differs = |shift: &[f64]| {
            self.model.function.evaluate_near(&self.estimate, shift, &mut values);
            !self.is_as_estimated(&values)
        };
        let mut others = self.corners.iter().flatten();
        differs(own)
            || others.any(|other| ALONG_AN_EDGE.iter().any(|&share| differs(&towards(own, &other.shift, share))))
    }

    /// Takes every corner back to the estimate, and returns the bytes of doing so.
    fn synchronize(&mut self, run: &Run) -> u64 {
        let estimate = Change { sums: self.truth.sums.iter().cloned().collect(), cells: Vec::new() };
        let estimate_bytes = run.report_bytes(estimate);
        let mut bytes = 0;
        for corner in self.corners.iter_mut().flatten() {
            let delta = std::mem::replace(&mut corner.delta, Change::zero(self.model));
            bytes += POLL_BYTES + run.report_bytes(delta) + estimate_bytes;
            corner.shift.fill(0.0);
        }
        bytes
    }
}
