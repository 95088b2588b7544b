//! Recent reports, by which a zone is shaped and its saving is forecast. No proof rests on them.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::geometry::{
    self, Change, Commission, Design, Fill, Goal, Model, Scale, Totals, Traffic, Zone, design_for_nearest,
};
use crate::protocol::strategy::estimate::Estimate;
use crate::protocol::strategy::member::Members;
use crate::protocol::wire::{Section, change_bytes, decode_share, encode_share};

/// How many recent reports a new zone is tried on.
const KEPT: usize = 32;
/// Among many sites the latest few reports would all be of one moment, so one is skipped for each so many sites.
const SITES_FOR_A_SKIP: usize = 4 * KEPT;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Samples {
    traffic: Traffic,
    /// Oldest first.
    recent: VecDeque<Sample>,
    /// How many were taken under the zone in force, which may be more than are kept.
    fresh: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Sample {
    site: u64,
    change: Change,
    /// How many times the site's vector may have changed in making it.
    steps: f64,
    /// It only went along with a report that another part caused.
    is_early: bool,
}

/// How many reports a zone would have caused.
pub(super) struct Forecast {
    /// In place of the fresh samples.
    pub(super) fresh: f64,
    /// For each step, going by all the samples.
    pub(super) rate: f64,
}

/// In order of site.
pub(super) struct Shares(Vec<Share>);

struct Share {
    site: u64,
    encoded: u16,
    /// What that stands for.
    value: f64,
}

impl Shares {
    /// Reports come at variance / share^2, whose sum is least with shares in proportion to the cube root of variance.
    pub(super) fn fair(members: &mut Members) -> Self {
        let sites = members.len();
        let weights: Vec<_> = members.in_order().map(|(site, member)| (site, member.variance(sites).cbrt())).collect();
        let total: f64 = weights.iter().map(|&(_, weight)| weight).sum();
        let share = |(site, weight): (u64, f64)| {
            let encoded = encode_share(weight / total);
            Share { site, encoded, value: decode_share(encoded) }
        };
        Self(weights.into_iter().map(share).collect())
    }

    pub(super) fn encoded(&self) -> impl Iterator<Item = u16> {
        self.0.iter().map(|share| share.encoded)
    }

    fn of(&self, site: u64) -> Option<f64> {
        let index = self.0.binary_search_by_key(&site, |share| share.site).ok()?;
        Some(self.0[index].value)
    }
}

impl Samples {
    pub(super) fn new(model: &Model) -> Self {
        Self { traffic: Traffic::new(model), recent: VecDeque::new(), fresh: 0 }
    }

    pub(super) fn restart(&mut self) {
        self.fresh = 0;
    }

    #[inline]
    pub(super) fn recentre(&mut self, model: &Model, totals: &Totals) {
        self.traffic.recentre(model, &totals.sums);
    }

    /// Whether the report of this number, among so many sites, is one to take.
    pub(super) fn wants(report: usize, sites: usize) -> bool {
        report.is_multiple_of(1 + sites / SITES_FOR_A_SKIP)
    }

    /// After so many reports among so many sites, it has no use for the earlier ones.
    pub(super) fn memory(sites: usize) -> usize {
        2 * KEPT * (1 + sites / SITES_FOR_A_SKIP)
    }

    /// Takes a section's change, and leaves an empty one.
    pub(super) fn take(&mut self, site: u64, section: &mut Section, steps: f64) {
        let Section { change, is_early, .. } = section;
        self.fresh += 1;
        self.traffic.observe(&change.rounded(), steps);
        if self.recent.len() == KEPT {
            self.recent.pop_front();
        }
        // A change is too large to move about more than once.
        let sample = self.recent.push_back_mut(Sample { site, change: Change::default(), steps, is_early: *is_early });
        std::mem::swap(&mut sample.change, change);
    }

    fn iter_fresh(&self) -> impl ExactSizeIterator<Item = &Sample> {
        self.recent.iter().rev().take(self.fresh)
    }

    /// How many of the samples were made under the zone in force.
    pub(super) fn fresh(&self) -> usize {
        self.iter_fresh().len()
    }

    /// How many of those caused their reports.
    pub(super) fn fresh_causes(&self) -> usize {
        self.iter_fresh().filter(|sample| !sample.is_early).count()
    }

    /// How many reports the fresh samples would have taken with no zone at all.
    pub(super) fn fresh_steps(&self) -> f64 {
        self.iter_fresh().map(|sample| sample.steps).sum()
    }

    /// About the size of a change that is made of so many of the latest samples.
    pub(super) fn bytes_of(&self, model: &Model, samples: f64) -> f64 {
        let count = (samples.ceil() as usize).min(self.recent.len());
        let mut total = Change::zero(model);
        for Sample { change, .. } in self.recent.iter().rev().take(count) {
            for (sum, step) in total.sums.iter_mut().zip(&change.sums) {
                sum.add_signed(step, 1.0);
            }
            total.cells.extend(&change.cells);
        }
        total.tidy();
        change_bytes(model, &total) as f64
    }

    /// A zone over which the estimate's goals are proved. `start` is as in a [`Commission`].
    pub(super) fn design(
        &self,
        estimate: &mut Estimate,
        shares: &Shares,
        fill_for: impl Fn(Goal) -> Fill,
        start: Option<Scale>,
    ) -> Design {
        let mut samples = Vec::new();
        for Sample { site, change, steps, .. } in &self.recent {
            samples.extend(shares.of(*site).map(|share| geometry::Sample { change, share, steps: *steps }));
        }
        let (scene, prover) = estimate.scene();
        design_for_nearest(scene, Commission { traffic: &self.traffic, samples: &samples, start }, fill_for, prover)
    }

    /// For a zone with these shares, in place of the one in force with the members' own.
    pub(super) fn forecast(
        &self,
        model: &Model,
        in_force: Option<&Zone>,
        members: &Members,
        zone: &Zone,
        shares: &Shares,
    ) -> Forecast {
        let reports = |sample: &Sample| {
            let Some(share) = shares.of(sample.site) else { return 1.0 };
            let gauge = zone.gauge(model, &sample.change).size() / share;
            // The time to leave a zone goes with the square of its size.
            if gauge <= 1.0 {
                return gauge * gauge;
            }
            // A change that overshot the zone in force was a jump, which a smaller zone would not have split up.
            let present_share = members.get(sample.site).and_then(|member| member.share).map_or(0.0, decode_share);
            let present =
                in_force.map_or(f64::INFINITY, |zone| zone.gauge(model, &sample.change).size() / present_share);
            (gauge / present.max(1.0)).powi(2).max(1.0).min(sample.steps)
        };
        let newest_first: Vec<f64> = self.recent.iter().rev().map(reports).collect();
        let steps: f64 = self.recent.iter().map(|sample| sample.steps).sum();
        Forecast {
            fresh: newest_first.iter().take(self.fresh).sum(),
            rate: newest_first.iter().sum::<f64>() / steps.max(1.0),
        }
    }
}
