//! When the zone in force still proves the answer, and when another is worth a broadcast.

use std::sync::Arc;

use minicbor::bytes::ByteVec;
use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::proof::Proofs;
use super::reviews::Reviews;
use super::samples::{Proposal, Samples};
use crate::Tick;
use crate::geometry::{Change, Fill, Goal, Model, Span, Zone};
use crate::job::{Settings, SnapshotError};
use crate::protocol::strategy::policy::{Case, Conduct, Heard, Policy};
use crate::protocol::wire::{Command, Presence};
use crate::snapshot::{from_cache, to_cache};

/// The messages for each site that the budget must cover. Keeping a zone needs the order to give it up. Replacing one
/// also needs the grant and the reports that it may set off, and doing so by choice leaves room for one more.
const TO_KEEP: f64 = 1.0;
const TO_REPLACE: f64 = 3.0;
const TO_IMPROVE: f64 = 4.0;

/// The share of the provable slab that a zone takes. A tracked value's answer moves with the estimate, while a
/// threshold stays where it is, so there the rest is room for the estimate to come nearer.
const TRACKED_SLAB: f64 = 0.93;
const THRESHOLD_SLAB: f64 = 0.6;
/// The least and the most of the provable radius that a zone takes.
const LEAST_DARING: f64 = 0.3;
const MOST_DARING: f64 = 0.9;
/// A zone should see about this many times its price in reports before a turning gradient ends it.
const LIFETIME: f64 = 3.0;
/// One zone's lifetime is mostly chance, so daring follows it only by this power, and within a factor of two.
const DARING_GAIN: f64 = 0.15;
/// A zone that is forecast to cause no more than this many times the reports counts as no smaller.
const NO_SMALLER: f64 = 1.3;

/// After this many broadcasts at one tick, the next is the point zone, which ends them.
const MOST_AT_A_TICK: u8 = 4;
/// A zone that still causes this share of the reports of no zone is not worth the broadcasts of shrinking it further.
const HARDLY_SAVES: f64 = 0.4;
/// It takes so many samples to be sure of that.
const ENOUGH_SAMPLES: usize = 8;

/// A zone this many times larger than the one in force having been proved is a reason to look for a better one.
const ROOMY: f64 = 2.5;
/// A forecast of a smaller share of reports saved than this may well be noise.
const WORTH: f64 = 0.2;
/// Forecasts flatter the zone that was shaped on the same samples, so a switch has to pay this many times its price.
const MARKUP: f64 = 1.3;
/// A site's history counts half once there have been this many reports for each site under a zone.
const HISTORY_REPORTS: f64 = 20.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Auto {
    /// `None` while all sites forward. Otherwise each site is within its share of this, or has no share and forwards.
    zone: Option<Arc<Zone>>,
    proofs: Proofs,
    samples: Samples,
    reviews: Reviews,
    budget: Budget,
    /// The share of the provable radius that the next zone takes.
    daring: f64,
    /// The tick of the last broadcast, and how many there were at it.
    last_broadcast: Tick,
    broadcasts_then: u8,
}

impl Auto {
    pub(crate) fn new(model: &Model) -> Self {
        Self {
            zone: None,
            proofs: Proofs::new(),
            samples: Samples::new(model),
            reviews: Reviews::new(),
            budget: Budget::default(),
            daring: MOST_DARING,
            last_broadcast: 0,
            broadcasts_then: 0,
        }
    }

    /// The command that replaces a zone which no longer proves the goal.
    fn replace(&mut self, case: &mut Case) -> Command {
        let sites = case.members.len();
        if !self.budget.covers(TO_REPLACE, sites) {
            return self.forward(case);
        }
        let mut proposal = self.propose(case);
        let forecast = self.samples.forecast(case, self.zone.as_deref(), &proposal);
        let is_again = self.last_broadcast == case.tick;

        // If the new zone is no smaller, the old one failed because the gradient turned. That should happen seldom.
        let has_turned = forecast <= NO_SMALLER * self.samples.fresh() as f64 || matches!(case.goal, Goal::Track(..));
        if has_turned && !is_again {
            let lasted = self.reviews.reports() / (LIFETIME * self.reviews.price(sites, self.zone.as_deref()));
            self.daring = (self.daring * lasted.clamp(0.5, 2.0).powf(DARING_GAIN)).clamp(LEAST_DARING, MOST_DARING);
        }
        let is_looping = is_again && self.broadcasts_then >= MOST_AT_A_TICK;
        let hardly_saves =
            self.samples.fresh() >= ENOUGH_SAMPLES && forecast > HARDLY_SAVES * self.samples.fresh_steps();
        if is_looping || hardly_saves {
            proposal.zone = Zone::point(case.estimate.model);
        }
        self.grant(case, proposal)
    }

    /// A better zone, if there is one. As in renting or buying, it is taken once the reports that it would have saved
    /// come to the price of switching.
    fn improve(&mut self, case: &mut Case) -> Option<Command> {
        let sites = case.members.len();
        self.reviews.begin(sites, case.estimate.totals.size());
        let proposal = self.propose(case);
        let saved = 1.0 - self.samples.forecast(case, self.zone.as_deref(), &proposal) / self.samples.fresh() as f64;
        let is_better = saved > WORTH;
        let pays = saved * self.reviews.reports() >= MARKUP * self.reviews.price(sites, Some(&proposal.zone));
        self.reviews.end(is_better);
        (is_better && pays && !proposal.zone.is_point()).then(|| self.grant(case, proposal))
    }

    fn propose(&self, case: &mut Case) -> Proposal {
        let along = if matches!(case.goal, Goal::Track(..)) { TRACKED_SLAB } else { THRESHOLD_SLAB };
        self.samples.propose(case, Fill { along, across: self.daring })
    }

    fn grant(&mut self, case: &mut Case, proposal: Proposal) -> Command {
        // What the sites did under older zones counts for less, the more they have done since.
        let sites = case.members.len();
        let kept = 1.0 / (1.0 + self.reviews.reports() / (HISTORY_REPORTS * sites as f64));
        for (member, (_, share)) in case.members.values_mut().zip(proposal.shares.0) {
            member.grant(share, sites, kept);
        }
        let zone = Arc::new(proposal.zone);
        self.restart(case, Some(zone.clone()));
        Command::Grant(zone)
    }

    fn forward(&mut self, case: &mut Case) -> Command {
        for member in case.members.values_mut() {
            member.share = None;
        }
        self.restart(case, None);
        Command::Forward
    }

    /// Pays for a broadcast, and forgets what held only under the zone before it.
    fn restart(&mut self, case: &Case, zone: Option<Arc<Zone>>) {
        let sites = case.members.len();
        self.budget.spend(sites);
        self.broadcasts_then =
            if self.last_broadcast == case.tick { self.broadcasts_then.saturating_add(1) } else { 1 };
        self.last_broadcast = case.tick;
        self.zone = zone;
        self.proofs.restart();
        self.samples.restart();
        self.reviews.restart(sites);
    }
}

impl Policy for Auto {
    fn conduct(&self) -> Conduct {
        Conduct::default()
    }

    fn moved(&mut self, model: &Model, change: &Change, sign: i64) {
        if let Some(zone) = &self.zone {
            self.proofs.moved(model, zone, change, sign);
        }
    }

    fn hear(&mut self, settings: &Settings, Heard { site, report, bytes, sites }: Heard) {
        self.budget.earn(report.tick, report.rows, sites, settings.span());
        // A site's first report holds its whole window, which says nothing of how that changes.
        let is_whole_window = matches!(report.presence, Presence::Joins(_)) && report.rows > 1;
        if is_whole_window || report.presence == Presence::Leaves {
            return;
        }
        self.reviews.count(bytes);
        if Samples::wants(self.reviews.reports() as usize, sites) {
            // Under a zone, a row in a time window moves the vector once as it comes and once as it goes.
            let steps_each = if settings.span().is_some() && self.zone.is_some() { 2.0 } else { 1.0 };
            self.samples.take(site, &mut report.change, report.rows.max(1) as f64 * steps_each);
        }
    }

    fn establish(&mut self, case: &mut Case) -> Result<Span, Command> {
        let sites = case.members.len();
        let proved = match self.zone.as_deref() {
            Some(zone) if !zone.is_point() && sites > 0 => {
                self.proofs.prove(&mut case.estimate, zone, case.goal, sites)
            }
            _ => Some(case.estimate.exactly(case.goal)),
        };
        proved.ok_or_else(|| self.replace(case))
    }

    fn review(&mut self, case: &mut Case) -> Option<Command> {
        let sites = case.members.len();
        if self.zone.is_some() && !self.budget.covers(TO_KEEP, sites) {
            return Some(self.forward(case));
        }
        let is_roomy = self.proofs.proved_scale().is_some_and(|scale| scale >= ROOMY);
        let may_broadcast = self.last_broadcast != case.tick && self.budget.covers(TO_IMPROVE, sites);
        if self.reviews.is_due(sites, is_roomy) && may_broadcast { self.improve(case) } else { None }
    }

    fn to_cache(&self) -> ByteVec {
        to_cache(self)
    }

    fn restore(&mut self, cache: &ByteVec) -> Result<(), SnapshotError> {
        *self = from_cache(Some(cache))?;
        Ok(())
    }
}
