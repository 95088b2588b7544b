//! When the zones in force still prove the answers, and when others are worth a broadcast.

use std::sync::Arc;

use minicbor::bytes::ByteVec;
use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::reviews::Reviews;
use super::samples::{Samples, Shares};
use super::zoning::{Proposal, Zoning};
use crate::Tick;
use crate::geometry::{Change, Goal, Model, NodeId, Span, Spans, Zone};
use crate::job::{Settings, SnapshotError};
use crate::protocol::strategy::member::Member;
use crate::protocol::strategy::policy::{Case, Heard, Policy, Receipt};
use crate::protocol::wire::{Command, Presence, SHARE_BYTES};
use crate::query::{Bundle, Part};
use crate::snapshot::{from_cache, to_cache};

/// The messages for each site that the budget must cover. Keeping a zone needs the order to give it up. Replacing one
/// also needs the grant and the reports that it may set off, and doing so by choice leaves room for one more.
const TO_KEEP: f64 = 1.0;
const TO_REPLACE: f64 = 3.0;
const TO_IMPROVE: f64 = 4.0;

/// After this many broadcasts at one tick, the next has point zones, which end them.
const MOST_AT_A_TICK: u8 = 4;

/// A zone this many times larger than the one in force having been proved is a reason to look for a better one.
const ROOMY: f64 = 2.5;
/// A forecast of a smaller share of reports saved than this may well be noise.
const WORTH: f64 = 0.2;
/// Forecasts flatter the zone that was shaped on the same samples, so a switch has to pay this many times its price.
const MARKUP: f64 = 1.3;
/// About what a report takes besides its change.
const REPORT_HEAD_BYTES: f64 = 2.0;
/// A site's history counts half once there have been this many reports for each site under a zone.
const HISTORY_REPORTS: f64 = 20.0;

/// Shipping is taken to go on for at least this part of the time that it has, and a zone to last for that part.
const SHIPPING_CALM: f64 = 0.03;
const ZONED_CALM: f64 = 0.5;

/// A quiet part's zone is shrunk until it would cause this share of the busiest part's reports, but to no less than so
/// much of its size. What it gives up is room for its estimate to move, so that it needs no broadcast of its own.
const QUIET: f64 = 0.03;
const LEAST_QUIET_SCALE: f64 = 0.4;
/// A part whose proof covers less than this many times its zone is renewed by any grant that goes out anyway.
const CRAMPED: f64 = 1.15;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Auto {
    /// One for each part. Either all have a zone or none has.
    parts: Vec<Zoning>,
    reviews: Reviews,
    budget: Budget,
    /// At how many ticks of its own a row moves the vector: as it comes and as it goes, for each window.
    moves_per_row: f64,
    /// The part on whose account the last broadcast was, or the rows are shipped.
    culprit: usize,
    /// The size of the last grant.
    grant_bytes: usize,
    /// The tick of the last broadcast, and how many there were at it.
    last_broadcast: Tick,
    broadcasts_then: u8,
}

impl Auto {
    pub(crate) fn new(settings: &Settings, bundle: &Bundle) -> Self {
        Self {
            parts: bundle.parts.iter().map(|part| Zoning::new(&part.plan.model)).collect(),
            reviews: Reviews::new(),
            budget: Budget::new(settings, bundle),
            moves_per_row: settings.horizon.moves_per_row as f64,
            culprit: 0,
            grant_bytes: 0,
            last_broadcast: 0,
            broadcasts_then: 0,
        }
    }

    fn is_zoned(&self) -> bool {
        self.parts[0].zone.is_some()
    }

    /// Whether it could pay for zones that it does not have to grant.
    fn has_funds(&self, sites: usize) -> bool {
        self.budget.covers(TO_IMPROVE, 0, sites) && (self.is_zoned() || self.budget.has_stake())
    }

    #[inline]
    fn is_review_due(&self, sites: usize) -> bool {
        let is_roomy = self.parts[self.busiest()].proofs.proved_scale().is_some_and(|scale| scale >= ROOMY);
        self.reviews.is_due(sites, is_roomy) && self.has_funds(sites)
    }

    /// The part that has caused the most reports under its zone.
    fn busiest(&self) -> usize {
        let parts = 0..self.parts.len();
        parts.max_by(|&a, &b| self.parts[a].reports.total_cmp(&self.parts[b].reports)).unwrap_or(0)
    }

    /// What a broadcast of some zones costs, in reports. As bytes run short, those count in place of messages.
    fn price<'a>(&self, sites: usize, zones: impl IntoIterator<Item = &'a Zone>) -> f64 {
        let in_bytes = (sites * self.grant_bytes) as f64 / self.reviews.report_bytes().max(1.0);
        let scarcity = if self.is_zoned() { self.budget.scarcity(self.grant_bytes, sites) } else { 0.0 };
        self.reviews.price(sites, zones).max(scarcity * in_bytes)
    }

    fn propose(&mut self, case: &mut Case, part: usize, shares: &Shares) -> Proposal {
        self.parts[part].propose(part, &mut case.estimates.of(part), shares, case.members)
    }

    /// The command that replaces the zones of some parts, which no longer prove their goals.
    fn replace(&mut self, case: &mut Case, failed: &[usize]) -> Command {
        self.culprit = failed[0];
        let sites = case.members.len();
        if !self.budget.covers(TO_REPLACE, 0, sites) {
            return self.fall_back(case);
        }
        let shares = Shares::fair(case.members);
        let proposals = failed.iter().map(|&part| self.successor(case, part, &shares)).collect();
        self.grant(case, proposals, &shares, TO_REPLACE).unwrap_or_else(|| self.fall_back(case))
    }

    fn successor(&mut self, case: &mut Case, part: usize, shares: &Shares) -> Proposal {
        let mut proposal = self.propose(case, part, shares);
        let price = self.price(case.members.len(), self.parts[part].zone.as_deref());
        let zoning = &mut self.parts[part];
        let estimate = case.estimates.of(part);
        let is_again = self.last_broadcast == case.tick;
        if !is_again {
            zoning.learn_from_failure(&estimate, &proposal, zoning.reports, price);
        }
        let is_looping = is_again && self.broadcasts_then >= MOST_AT_A_TICK;
        if is_looping || zoning.hardly_saves(&proposal) {
            proposal.zone = Zone::point(estimate.model);
        }
        proposal
    }

    /// Better zones, if there are any. As in renting or buying, they are taken once the reports that they would have
    /// saved come to the price of switching.
    fn improve(&mut self, case: &mut Case) -> Option<Command> {
        let sites = case.members.len();
        self.reviews.begin(sites, case.estimates.totals.iter().map(|totals| totals.size()).sum());
        let shares = Shares::fair(case.members);
        let (proposals, saved) =
            if self.is_zoned() { self.better_zones(case, &shares) } else { self.first_zones(case, &shares) };
        self.reviews.end(!proposals.is_empty());
        let price = self.price(sites, proposals.iter().map(|proposal| &proposal.zone));
        if proposals.is_empty() || saved < MARKUP * price {
            return None;
        }
        self.grant(case, proposals, &shares, TO_IMPROVE)
    }

    /// For each part that has caused reports and could do better, a zone that would, with the reports saved in all.
    fn better_zones(&mut self, case: &mut Case, shares: &Shares) -> (Vec<Proposal>, f64) {
        self.culprit = self.busiest();
        let least_reports = WORTH * self.parts[self.culprit].reports;
        let mut proposals = Vec::new();
        let mut saved = 0.0;
        for part in 0..self.parts.len() {
            if self.parts[part].reports < least_reports {
                continue;
            }
            let proposal = self.propose(case, part, shares);
            let share_saved = self.share_saved(&proposal);
            if share_saved > WORTH && !proposal.zone.is_point() {
                saved += share_saved * self.parts[part].reports;
                proposals.push(proposal);
            }
        }
        (proposals, saved)
    }

    /// The share of the reports that a part has lately caused which a proposal would have saved.
    fn share_saved(&self, proposal: &Proposal) -> f64 {
        1.0 - proposal.forecast / self.parts[proposal.part].samples.fresh_causes() as f64
    }

    /// A zone for every part, if together those would do better than none, with the messages saved.
    fn first_zones(&mut self, case: &mut Case, shares: &Shares) -> (Vec<Proposal>, f64) {
        let proposals: Vec<Proposal> = (0..self.parts.len()).map(|part| self.propose(case, part, shares)).collect();
        let share_left = |proposal: &Proposal| {
            // A shipped row leaves its time window for nothing, where a zone that it fills takes another report.
            let times = if case.is_shipping && proposal.zone.is_point() { self.moves_per_row } else { 1.0 };
            let samples = self.parts[proposal.part].samples.fresh().max(1);
            proposal.forecast / samples as f64 * times
        };
        let shares_left: Vec<f64> = proposals.iter().map(share_left).collect();
        self.culprit = (0..shares_left.len()).max_by(|&a, &b| shares_left[a].total_cmp(&shares_left[b])).unwrap_or(0);
        let share_saved = 1.0 - shares_left.iter().sum::<f64>();
        let is_worthwhile = share_saved > WORTH && (!case.is_shipping || self.would_save_bytes(case, &shares_left));
        (if is_worthwhile { proposals } else { Vec::new() }, share_saved * self.reviews.reports())
    }

    /// Whether reports would take fewer bytes than the rows do, if each part needed one for this share of them.
    fn would_save_bytes(&self, case: &Case, shares_left: &[f64]) -> bool {
        let mut bytes = 0.0;
        for ((zoning, part), &share) in self.parts.iter().zip(&case.estimates.bundle.parts).zip(shares_left) {
            bytes += share * (REPORT_HEAD_BYTES + zoning.samples.bytes_of(&part.plan.model, 1.0 / share));
        }
        // A row is reported once more as it leaves a time window.
        self.moves_per_row * bytes <= self.reviews.report_bytes()
    }

    /// Adds a zone for each other part that may soon need one, as they all go in one message.
    fn add_renewals(&mut self, case: &mut Case, proposals: &mut Vec<Proposal>, shares: &Shares) {
        for part in 0..self.parts.len() {
            let zoning = &self.parts[part];
            let is_cramped = zoning.proofs.proved_scale().is_some_and(|scale| scale < CRAMPED);
            let is_proposed = proposals.iter().any(|proposal| proposal.part == part);
            if is_proposed || !(is_cramped || zoning.reports > 0.0) {
                continue;
            }
            let proposal = self.propose(case, part, shares);
            if !proposal.zone.is_point() && (is_cramped || self.share_saved(&proposal) > WORTH) {
                proposals.push(proposal);
            }
        }
    }

    /// Each part's new zone, if it gets one. The quiet ones are made smaller than they could be.
    fn zones_of(&self, case: &Case, proposals: Vec<Proposal>) -> Vec<Option<(Arc<Zone>, f64)>> {
        let mut rates: Vec<f64> = self.parts.iter().map(|zoning| zoning.rate).collect();
        for proposal in &proposals {
            rates[proposal.part] = proposal.rate;
        }
        let quiet_rate = QUIET * rates.into_iter().fold(0.0, f64::max);
        let mut zones = vec![None; self.parts.len()];
        for Proposal { part, mut zone, rate, .. } in proposals {
            if rate < quiet_rate {
                // Reports go with the inverse square of a zone's size.
                let scale = (rate / quiet_rate).sqrt().max(LEAST_QUIET_SCALE);
                zone = zone.scaled(&case.estimates.bundle.parts[part].plan.model, scale);
            }
            zones[part] = Some((Arc::new(zone), rate));
        }
        zones
    }

    /// Puts some zones in force, unless the budget cannot cover that with so many messages for each site.
    fn grant(&mut self, case: &mut Case, mut proposals: Vec<Proposal>, shares: &Shares, each: f64) -> Option<Command> {
        self.add_renewals(case, &mut proposals, shares);
        let renewed = self.zones_of(case, proposals);
        // A site with no share has none of the zones.
        let is_any_new = case.members.values().any(|member| member.share.is_none());
        let sent = |(new, zoning): (&Option<(Arc<Zone>, f64)>, &Zoning)| {
            new.as_ref().map(|(zone, _)| zone).or(zoning.zone.as_ref().filter(|_| is_any_new)).cloned()
        };
        let command = Command::Grant(renewed.iter().zip(&self.parts).map(sent).collect());
        let bytes = command.encode().len() + SHARE_BYTES;
        let sites = case.members.len();
        self.budget.borrow_for(bytes);
        if !self.budget.covers(each, bytes, sites) {
            return None;
        }

        if !self.is_zoned() {
            self.budget.begin_spell(bytes, sites);
        }
        self.grant_bytes = bytes;
        // What the sites did under older zones counts for less, the more they have done since.
        let kept = 1.0 / (1.0 + self.reviews.reports() / (HISTORY_REPORTS * sites as f64));
        for ((_, member), share) in case.members.in_order().zip(shares.encoded()) {
            member.grant(share, sites, kept);
        }
        for (zoning, new) in self.parts.iter_mut().zip(renewed) {
            if let Some((zone, rate)) = new {
                zoning.restart(Some(zone));
                zoning.rate = rate;
            }
        }
        self.note_broadcast(case, sites, bytes);
        Some(command)
    }

    /// Has every site ship its rows.
    fn fall_back(&mut self, case: &mut Case) -> Command {
        if self.is_zoned() {
            self.budget.end_spell(self.grant_bytes * case.members.len());
        }
        for member in case.members.values_mut() {
            member.share = None;
        }
        for zoning in &mut self.parts {
            zoning.restart(None);
        }
        let addressed = case.members.values().filter(|member| !member.ships).count();
        self.note_broadcast(case, addressed, Command::Ship.encode().len() + SHARE_BYTES);
        Command::Ship
    }

    /// Pays for a broadcast to so many of the sites.
    fn note_broadcast(&mut self, case: &Case, addressed: usize, bytes_each: usize) {
        self.budget.spend(addressed, bytes_each);
        self.broadcasts_then =
            if self.last_broadcast == case.tick { self.broadcasts_then.saturating_add(1) } else { 1 };
        self.last_broadcast = case.tick;
        self.reviews.restart(case.members.len());
    }
}

impl Policy for Auto {
    fn moved(&mut self, part: usize, model: &Model, change: &Change) {
        self.parts[part].moved(model, change);
    }

    fn upset(&mut self) {
        for zoning in &mut self.parts {
            zoning.proofs.restart();
        }
    }

    fn hear(&mut self, settings: &Settings, heard: Heard) {
        self.budget.earn(Receipt::of(&heard), settings);
        let Heard { site, member, report, bytes, sites, .. } = heard;
        // A site's first report holds its whole window, which says nothing of how that changes.
        let is_whole_window = report.presence == Presence::Joins && report.rows > 1;
        let is_typical = !is_whole_window && report.presence != Presence::Leaves && report.handover.is_none();
        if is_typical {
            self.reviews.count(bytes);
        }
        // Most keys never have the rows to pay for a zone, and samples would be most of their time and memory.
        let may_need_samples =
            self.is_zoned() || self.budget.may_cover_after(Samples::memory(sites), TO_IMPROVE, sites);
        let is_sample = is_typical && may_need_samples && Samples::wants(self.reviews.reports() as usize, sites);
        let steps_each = if self.is_zoned() { self.moves_per_row } else { 1.0 };
        for section in &mut report.sections {
            let zoning = &mut self.parts[section.part];
            let rows = member.take_rows(section.part);
            zoning.reports += f64::from(is_typical && !section.is_early);
            if is_sample {
                zoning.samples.take(site, section, rows.max(1) as f64 * steps_each);
            }
        }
    }

    fn hear_row(&mut self, settings: &Settings, member: &mut Member, receipt: Receipt) -> bool {
        let Receipt { bytes, sites, .. } = receipt;
        // This row's own earnings have yet to be counted, and one more covers their rounding.
        let may_need_samples = self.budget.may_cover_after(Samples::memory(sites) + 2, TO_IMPROVE, sites);
        if self.is_zoned() || may_need_samples && Samples::wants(self.reviews.reports() as usize + 1, sites) {
            return false;
        }
        self.budget.earn(receipt, settings);
        self.reviews.count(bytes);
        self.parts[0].reports += 1.0;
        member.hear_row(receipt.tick);
        member.take_rows(0);
        true
    }

    fn establish(&mut self, case: &mut Case, spans: &mut [Span]) -> Result<(), Command> {
        for (part, zoning) in self.parts.iter_mut().enumerate() {
            zoning.samples.recentre(&case.estimates.bundle.parts[part].plan.model, &case.estimates.totals[part]);
        }
        let sites = case.members.len();
        let mut failed = Vec::new();
        for (place, (zoning, part)) in self.parts.iter_mut().zip(&case.estimates.bundle.parts).enumerate() {
            if !zoning.establish(&mut case.estimates.of(place), sites, &mut spans[part.questions.clone()]) {
                failed.push(place);
            }
        }
        if failed.is_empty() { Ok(()) } else { Err(self.replace(case, &failed)) }
    }

    fn review(&mut self, case: &mut Case) -> Option<Command> {
        let sites = case.members.len();
        if !case.is_shipping && !self.budget.covers(TO_KEEP, 0, sites) {
            self.culprit = self.busiest();
            return Some(self.fall_back(case));
        }
        if self.last_broadcast != case.tick && self.is_review_due(sites) { self.improve(case) } else { None }
    }

    fn is_idle(&self, bundle: &Bundle, sites: usize) -> bool {
        let may_review = || self.reviews.is_due(sites, false) && self.has_funds(sites);
        !(self.is_zoned() || follows_means(bundle) || may_review())
    }

    fn rests_on_proofs(&self, bundle: &Bundle, sites: usize, accepts: &dyn Fn(usize, Goal, Span) -> bool) -> bool {
        let stands = |(zoning, part): (&Zoning, &Part)| {
            let Some((goals, spans)) = zoning.standing(&part.plan.model, sites) else { return false };
            let mut proved = part.questions.clone().zip(goals.iter().zip(spans));
            proved.all(|(place, (&goal, &span))| accepts(place, goal, span))
        };
        let may_broadcast = !self.budget.covers(TO_KEEP, 0, sites) || self.is_review_due(sites);
        !may_broadcast && !follows_means(bundle) && self.parts.iter().zip(&bundle.parts).all(stands)
    }

    fn calm(&self, sites: usize) -> Option<f64> {
        if self.is_zoned() {
            return Some(ZONED_CALM * self.reviews.reports());
        }
        let until_funded = self.budget.rows_to_cover(TO_IMPROVE, sites, self.reviews.report_bytes());
        let until_review = self.reviews.reports_until_due().max(until_funded);
        Some(until_review.max(SHIPPING_CALM * self.reviews.reports()))
    }

    fn is_addressed(&self, _site: u64, member: &Member, command: &Command) -> bool {
        !(member.ships && matches!(command, Command::Ship))
    }

    fn spans_of(&self, case: &mut Case, part: usize, nodes: &[NodeId]) -> Option<Spans> {
        self.parts[part].spans_of(&mut case.estimates.of(part), case.members.len(), nodes)
    }

    fn blame(&self, bundle: &Bundle, part: Option<usize>) -> usize {
        let part = part.filter(|_| self.is_zoned()).unwrap_or(self.culprit);
        bundle.parts[part].questions.start + self.parts[part].nearest
    }

    fn to_cache(&self) -> ByteVec {
        to_cache(self)
    }

    fn restore(&mut self, cache: &ByteVec) -> Result<(), SnapshotError> {
        *self = from_cache(Some(cache))?;
        Ok(())
    }
}

/// Whether drift is measured from means, which move at every tick.
fn follows_means(bundle: &Bundle) -> bool {
    bundle.parts.iter().any(|part| !part.plan.model.centred.is_empty())
}
