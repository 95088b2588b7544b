//! One part's zone: what is proved over it, how it has fared, and what might take its place.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::proof::Proofs;
use super::samples::{Samples, Shares};
use crate::geometry::{Change, Design, Fill, Goal, Model, NodeId, Scale, Span, Spans, Zone};
use crate::protocol::strategy::estimate::Estimate;
use crate::protocol::strategy::member::Members;

/// The share of the provable slab that a zone takes. A tracked value's answer moves with the estimate, while a
/// threshold stays where it is, so there the rest is room for the estimate to come nearer.
const TRACKED_SLAB: f64 = 0.93;
const THRESHOLD_SLAB: f64 = 0.6;
/// The least and the most of the provable radius that a zone takes. A threshold's zone mostly ends because the estimate
/// has come nearer, which a smaller radius would not have put off.
const LEAST_TRACKED_DARING: f64 = 0.3;
const LEAST_THRESHOLD_DARING: f64 = 0.55;
const MOST_DARING: f64 = 0.9;
/// Near a threshold zones follow each other quickly, and so many in a row take their size from the one before.
const MOST_WARM_STARTS: u32 = 7;
/// A zone should see about this many times its price in reports before a turning gradient ends it.
const LIFETIME: f64 = 3.0;
/// One zone's lifetime is mostly chance, so daring follows it only by this power, and within a factor of two.
const DARING_GAIN: f64 = 0.15;
/// A zone that is forecast to cause no more than this many times the reports counts as no smaller.
const NO_SMALLER: f64 = 1.3;
/// A zone that still causes this share of the reports of no zone is not worth the broadcasts of shrinking it further.
const HARDLY_SAVES: f64 = 0.4;
/// It takes so many samples to be sure of that.
const ENOUGH_SAMPLES: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Zoning {
    /// `None` while no site has a share. Otherwise each is within its share of this, or has none and so no drift.
    pub(super) zone: Option<Arc<Zone>>,
    pub(super) proofs: Proofs,
    pub(super) samples: Samples,
    /// How many reports it has caused under that zone.
    pub(super) reports: f64,
    /// The reports for each step of a site's vector that were forecast for that zone.
    pub(super) rate: f64,
    /// Among its goals, the place of the one that was nearest to its limit when last looked at.
    pub(super) nearest: usize,
    /// The share of the provable radius that the next zone takes.
    daring: f64,
    /// The size of the last design for a threshold, and how many have started from the one before since a search from scratch.
    scale: Option<Scale>,
    warm_starts: u32,
}

/// A zone that might be granted to a part.
pub(super) struct Proposal {
    pub(super) part: usize,
    pub(super) zone: Zone,
    /// How many reports the fresh samples would have taken under it.
    pub(super) forecast: f64,
    /// The reports for each step of a site's vector, going by all the samples.
    pub(super) rate: f64,
}

impl Zoning {
    pub(super) fn new(model: &Model) -> Self {
        Self {
            zone: None,
            proofs: Proofs::new(),
            samples: Samples::new(model),
            reports: 0.0,
            rate: 0.0,
            nearest: 0,
            daring: MOST_DARING,
            scale: None,
            warm_starts: 0,
        }
    }

    /// Forgets what held only under the zone before this one.
    pub(super) fn restart(&mut self, zone: Option<Arc<Zone>>) {
        self.zone = zone;
        self.reports = 0.0;
        self.proofs.restart();
        self.samples.restart();
    }

    /// The goals that were last proved and their spans, if those still cover the silence of so many sites.
    #[inline]
    pub(super) fn standing(&self, model: &Model, sites: usize) -> Option<(&[Goal], &[Span])> {
        self.proofs.standing(model, open_zone(&self.zone, sites)?)
    }

    pub(super) fn moved(&mut self, model: &Model, change: &Change) {
        if let Some(zone) = &self.zone {
            self.proofs.moved(model, zone, change);
        }
    }

    /// Sets each goal's span over all that the silence of so many sites allows. Returns whether all are met there.
    pub(super) fn establish(&mut self, estimate: &mut Estimate, sites: usize, spans: &mut [Span]) -> bool {
        let Some(zone) = open_zone(&self.zone, sites) else {
            estimate.exactly(spans);
            return true;
        };
        let Some(proved) = self.proofs.prove(estimate, zone, sites) else { return false };
        spans.copy_from_slice(proved);
        true
    }

    /// All that some nodes can be at the tick that was last established.
    pub(super) fn spans_of(&self, estimate: &mut Estimate, sites: usize, nodes: &[NodeId]) -> Option<Spans> {
        match open_zone(&self.zone, sites) {
            Some(zone) => self.proofs.spans_of(estimate, zone, nodes),
            None => Some(estimate.spans_at_itself(nodes)),
        }
    }

    pub(super) fn propose(
        &mut self,
        part: usize,
        estimate: &mut Estimate,
        shares: &Shares,
        members: &Members,
    ) -> Proposal {
        let fill_for = |goal| {
            let along = if matches!(goal, Goal::Track(..)) { TRACKED_SLAB } else { THRESHOLD_SLAB };
            Fill { along, across: self.daring }
        };
        let start = self.scale.filter(|_| self.warm_starts < MOST_WARM_STARTS);
        let Design { zone, nearest, scale } = self.samples.design(estimate, shares, fill_for, start);
        self.warm_starts = if start.is_some() { self.warm_starts + 1 } else { 0 };
        self.scale = scale.filter(|_| matches!(estimate.goals[nearest], Goal::Decide(_)));
        self.nearest = nearest;
        let forecast = self.samples.forecast(estimate.model, self.zone.as_deref(), members, &zone, shares);
        Proposal { part, zone, forecast: forecast.fresh, rate: forecast.rate }
    }

    /// Learns from the end of the zone in force, whose broadcast was worth so many reports.
    pub(super) fn learn_from_failure(&mut self, estimate: &Estimate, successor: &Proposal, reports: f64, price: f64) {
        // If the new zone is no smaller, the old one failed because the gradient turned. That should happen seldom.
        let is_tracked = matches!(estimate.goals[self.nearest], Goal::Track(..));
        if is_tracked || successor.forecast <= NO_SMALLER * self.samples.fresh() as f64 {
            let lasted = reports / (LIFETIME * price);
            let least = if is_tracked { LEAST_TRACKED_DARING } else { LEAST_THRESHOLD_DARING };
            self.daring = (self.daring * lasted.clamp(0.5, 2.0).powf(DARING_GAIN)).clamp(least, MOST_DARING);
        }
    }

    /// Whether a proposal is no better than the zone that is a point, which never has to be replaced.
    pub(super) fn hardly_saves(&self, proposal: &Proposal) -> bool {
        self.samples.fresh() >= ENOUGH_SAMPLES && proposal.forecast > HARDLY_SAVES * self.samples.fresh_steps()
    }
}

/// The zone, if some site may have drifted in it.
fn open_zone(zone: &Option<Arc<Zone>>, sites: usize) -> Option<&Zone> {
    zone.as_deref().filter(|zone| sites > 0 && !zone.is_point())
}
