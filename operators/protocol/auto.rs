//! The default strategy's decisions: when the zone in force still proves the answer, and when another is worth a
//! broadcast. `docs/auto.md` gives the reasons.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::coordinator::Estimate;
use super::credit::Credit;
use super::job::Settings;
use super::member::Members;
use super::wire::{Command, Report, decode_share, encode_share};
use crate::Tick;
use crate::geometry::{CellDrift, Change, Cover, Exact, Fill, Goal, Model, Span, Sums, Traffic, Zone, design};

/// How many recent reports a new zone is tried on.
const SAMPLES: usize = 32;
/// After this many broadcasts at one tick, the next is the point zone, which ends them.
const MOST_AT_A_TICK: u8 = 4;
/// A zone this many times larger than the one in force having been proved is a reason to look for a better one.
const ROOMY: f64 = 2.5;
/// A zone should see about this many times its price in reports before a turning gradient ends it.
const LIFETIME: f64 = 3.0;
/// The least and the most of the provable radius that a zone takes.
const DARING: (f64, f64) = (0.3, 0.9);
/// A forecast of a smaller share of reports saved than this may well be noise.
const WORTH: f64 = 0.2;

/// A proof over `1 + spare` times the zone, which stands until the estimate has moved by `spare` times the zone.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Proof {
    goal: Goal,
    span: Span,
    spare: f64,
    sums: Sums,
    cells: CellDrift,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Sample {
    site: u64,
    change: Change,
    /// How many times the site's vector may have changed in making it.
    steps: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Auto {
    /// `None` while all sites forward.
    zone: Option<Arc<Zone>>,
    #[serde(skip)]
    cover: Option<Cover>,
    proof: Option<Proof>,
    /// How much larger than the zone the next proof tries to be.
    spare: f64,
    /// The share of the provable radius that the next zone takes.
    daring: f64,
    traffic: Traffic,
    samples: VecDeque<Sample>,
    /// How many were taken since the last broadcast.
    sampled: usize,
    credit: Credit,
    /// Reports since the last broadcast: their number, their bytes, and the number at which to look for a better zone.
    reports: f64,
    bytes: f64,
    review_at: f64,
    reviewed: f64,
    /// How many reports for each site a new zone gets before its first review. It grows while reviews find nothing.
    patience: f64,
    /// The tick of the last broadcast, and how many there were at it.
    broadcasts: (Tick, u8),
}

impl Auto {
    pub(super) fn new(model: &Model) -> Self {
        Self {
            zone: None,
            cover: None,
            proof: None,
            spare: 0.2,
            daring: DARING.1,
            traffic: Traffic::new(model.width()),
            samples: VecDeque::new(),
            sampled: 0,
            credit: Credit::default(),
            reports: 0.0,
            bytes: 0.0,
            review_at: 0.0,
            reviewed: 0.0,
            patience: 2.0,
            broadcasts: (0, 0),
        }
    }

    /// Notes a change to the estimate.
    pub(super) fn moved(&mut self, model: &Model, change: &Change, sign: i64) {
        if let (Some(proof), Some(zone)) = (&mut self.proof, &self.zone) {
            proof.sums.iter_mut().zip(&change.sums).for_each(|(sum, step)| sum.add_signed(step, sign as f64));
            change.cells.iter().for_each(|&(cell, step)| proof.cells.add(model, Some(&zone.cells), cell, sign * step));
        }
    }

    /// Learns from a report of so many bytes.
    pub(super) fn learn(&mut self, settings: &Settings, site: u64, report: &mut Report, bytes: usize, sites: usize) {
        self.credit.earn(report.tick, report.rows, sites, settings.span());
        // A site's first report holds its whole window, which says nothing of how that changes.
        if report.leaves || (report.joins.is_some() && report.rows > 1) {
            return;
        }
        let steps =
            report.rows.max(1) as f64 * if settings.span().is_some() && self.zone.is_some() { 2.0 } else { 1.0 };
        (self.reports, self.bytes) = (self.reports + 1.0, self.bytes + bytes as f64);
        // Among many sites, the latest few reports would all be of one moment.
        if !(self.reports as usize).is_multiple_of(1 + sites / (4 * SAMPLES)) {
            return;
        }
        self.sampled += 1;
        self.traffic.observe(&report.change.rounded(), steps);
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        let sample = self.samples.push_back_mut(Sample { site, change: Change::default(), steps });
        std::mem::swap(&mut sample.change, &mut report.change);
    }

    /// The goal's span over every vector that the sites' silence allows, or the broadcast that is needed first.
    pub(super) fn establish(
        &mut self,
        estimate: &mut Estimate,
        members: &mut Members,
        goal: Goal,
        tick: Tick,
    ) -> Result<Span, Command> {
        if let Some(span) = self.prove(estimate, goal, members.len()) {
            return Ok(span);
        }
        let sites = members.len();
        if !self.credit.covers(3.0, sites) {
            return Err(self.forward(members, tick));
        }
        let shares = shares(members);
        let mut zone = self.design(estimate, goal, members, &shares);
        let (again, forecast) = (self.broadcasts.0 == tick, self.forecast(estimate.model, &zone, members, &shares));
        // If the new zone is no smaller, the old one failed because the gradient turned. That should happen seldom.
        if !again && (forecast <= 1.3 * self.fresh().len() as f64 || matches!(goal, Goal::Track(..))) {
            let lasted = self.reports / (LIFETIME * self.price(sites, self.zone.as_deref()));
            self.daring = (self.daring * lasted.clamp(0.5, 2.0).powf(0.15)).clamp(DARING.0, DARING.1);
        }
        // A zone that would save little is not worth the broadcasts that shrinking it further would take.
        let steps: f64 = self.fresh().map(|sample| sample.steps).sum();
        if (again && self.broadcasts.1 >= MOST_AT_A_TICK) || (self.fresh().len() >= 8 && forecast > 0.4 * steps) {
            zone = Zone::point(estimate.model);
        }
        Err(self.grant(zone, members, &shares, tick))
    }

    fn prove(&mut self, estimate: &mut Estimate, goal: Goal, sites: usize) -> Option<Span> {
        let model = estimate.model;
        let Some(zone) = self.zone.as_deref().filter(|zone| !zone.is_point() && sites > 0) else {
            return Some(estimate.exactly(goal));
        };
        if let Some(proof) = self.proof.as_ref().filter(|proof| proof.goal == goal) {
            let moved: smallvec::SmallVec<[f64; 16]> = proof.sums.iter().map(Exact::value).collect();
            let gauge = zone.ruler.gauge(&moved, |_| 0.0).max(proof.cells.gauge(model, &zone.cells)).size();
            if gauge <= proof.spare {
                return Some(proof.span);
            }
        }
        if self.cover.is_none() {
            self.cover = Cover::new(&zone.cylinder, model.width());
        }
        // A report moves the estimate by about one share, so less to spare than that buys nothing.
        let worthwhile = Some(self.spare).filter(|spare| spare * sites as f64 > 1.0 || *spare > 0.3);
        let (cover, (scene, prover)) = (self.cover.as_ref()?, estimate.scene(goal));
        let survey = scene.survey(&zone.cells);
        let roomy = worthwhile.and_then(|spare| Some((spare, scene.prove(prover, zone, cover, &survey, 1.0 + spare)?)));
        self.spare =
            if roomy.is_none() && worthwhile.is_some() { self.spare * 0.4 } else { (self.spare * 1.25).min(4.0) };
        let (spare, span) = roomy.or_else(|| Some((0.0, scene.prove(prover, zone, cover, &survey, 1.0)?)))?;
        self.proof = Some(Proof { goal, span, spare, sums: Change::zero(model).sums, cells: CellDrift::default() });
        Some(span)
    }

    /// A broadcast that is not needed, but should pay for itself.
    pub(super) fn review(
        &mut self,
        estimate: &mut Estimate,
        members: &mut Members,
        goal: Goal,
        tick: Tick,
    ) -> Option<Command> {
        let sites = members.len();
        if self.zone.is_some() && !self.credit.covers(1.0, sites) {
            return Some(self.forward(members, tick));
        }
        let roomy = self.proof.as_ref().is_some_and(|proof| 1.0 + proof.spare >= ROOMY);
        let due = self.reports >= self.review_at || (roomy && self.reports >= self.reviewed * 1.1 + sites as f64 / 2.0);
        if !due
            || self.reports < (sites as f64).max(2.0)
            || self.broadcasts.0 == tick
            || !self.credit.covers(4.0, sites)
        {
            return None;
        }
        // Looking costs time in step with the vector's size, so it is done less often the longer it finds nothing.
        let longest = (self.patience * 4.0 * sites as f64).max(64.0) + self.patience * estimate.totals.size() as f64;
        (self.reviewed, self.review_at) = (self.reports, self.reports + (self.reports / 2.0).min(longest));
        let shares = shares(members);
        let zone = self.design(estimate, goal, members, &shares);
        // As in renting or buying: switch once the reports that it would have saved come to the price of switching.
        let saved = 1.0 - self.forecast(estimate.model, &zone, members, &shares) / self.fresh().len() as f64;
        let pays = saved > WORTH && saved * self.reports >= 1.3 * self.price(sites, Some(&zone));
        self.patience = if saved > WORTH { 2.0 } else { (self.patience * 1.2).min(50.0) };
        (pays && !zone.is_point()).then(|| self.grant(zone, members, &shares, tick))
    }

    /// A broadcast's cost in reports, counting messages and, where a zone is far larger than a report, bytes.
    fn price(&self, sites: usize, zone: Option<&Zone>) -> f64 {
        let listed = zone.map_or(0, |zone| zone.cells.lanes.iter().map(|lane| lane.listed.len()).sum::<usize>());
        sites as f64 * (listed as f64 / (self.bytes / self.reports.max(1.0) + 100.0)).max(1.0)
    }

    fn design(&self, estimate: &mut Estimate, goal: Goal, members: &Members, shares: &[u16]) -> Zone {
        // A tracked value's answer moves with the estimate, while a threshold stays where it is.
        let along = if matches!(goal, Goal::Track(..)) { 0.93 } else { 0.6 };
        let sites: Vec<u64> = members.keys().copied().collect();
        let shared = self.samples.iter().filter_map(|sample| {
            let share = decode_share(shares[sites.binary_search(&sample.site).ok()?]);
            Some(crate::geometry::Sample { change: &sample.change, share, steps: sample.steps })
        });
        let (scene, prover) = estimate.scene(goal);
        design(scene, &self.traffic, Fill { along, across: self.daring }, &shared.collect::<Vec<_>>(), prover)
    }

    /// The samples that were made under the zone in force.
    fn fresh(&self) -> impl ExactSizeIterator<Item = &Sample> {
        self.samples.iter().rev().take(self.sampled)
    }

    /// How many reports the sampled changes would have taken under another zone.
    fn forecast(&self, model: &Model, zone: &Zone, members: &Members, shares: &[u16]) -> f64 {
        let sites: Vec<u64> = members.keys().copied().collect();
        let reports = |sample: &Sample| {
            let Ok(index) = sites.binary_search(&sample.site) else { return 1.0 };
            let gauge = zone.gauge(model, &sample.change).size() / decode_share(shares[index]);
            // The time to leave a zone goes with the square of its size.
            if gauge <= 1.0 {
                return gauge * gauge;
            }
            let now = self.zone.as_ref().map_or(f64::INFINITY, |zone| {
                zone.gauge(model, &sample.change).size() / members[&sample.site].share.map_or(0.0, decode_share)
            });
            (gauge / now.max(1.0)).powi(2).max(1.0).min(sample.steps)
        };
        self.fresh().map(reports).sum()
    }

    fn grant(&mut self, zone: Zone, members: &mut Members, shares: &[u16], tick: Tick) -> Command {
        // What the sites did under older zones counts for less, the more they have done since.
        let (sites, kept) = (members.len(), 1.0 / (1.0 + self.reports / (20.0 * members.len() as f64)));
        members.values_mut().zip(shares).for_each(|(member, &share)| member.grant(share, sites, kept));

        let zone = Arc::new(zone);
        self.restart(Some(zone.clone()), sites, tick);
        Command::Grant(zone)
    }

    fn forward(&mut self, members: &mut Members, tick: Tick) -> Command {
        members.values_mut().for_each(|member| member.share = None);
        self.restart(None, members.len(), tick);
        Command::Forward
    }

    fn restart(&mut self, zone: Option<Arc<Zone>>, sites: usize, tick: Tick) {
        self.credit.spend(sites);
        self.broadcasts = (tick, if self.broadcasts.0 == tick { self.broadcasts.1.saturating_add(1) } else { 1 });
        (self.zone, self.cover, self.proof, self.spare) = (zone, None, None, self.spare.min(0.3));
        self.sampled = 0;
        (self.reports, self.bytes, self.reviewed, self.review_at) = (0.0, 0.0, 0.0, self.patience * sites as f64);
    }
}

/// Each site's encoded share. Reports come at variance / share^2, whose sum is least with shares in proportion to the
/// cube root of variance.
fn shares(members: &Members) -> Vec<u16> {
    let weights: Vec<f64> = members.values().map(|member| member.variance(members.len()).cbrt()).collect();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| encode_share(weight / total)).collect()
}
