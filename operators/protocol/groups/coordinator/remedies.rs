//! What the sites are told when a proof fails, or when wider fences would pay for their broadcast.

use super::board::TracedBall;
use super::design::{any_row, design_allowance, design_grant, misses, rate_of_reports, unit_of};
use super::examiner::{FEW_BOXES, MANY_BOXES};
use super::grant::Grant;
use super::habits::Habits;
use super::ladder::Ladder;
use super::orders::Decree;
use super::sitting::{Brief, Failure, Sitting};
use crate::geometry::{Fence, Reach};
use crate::protocol::groups::wire::sendable;

/// The part of what can be proved that the allowance takes. The rest is for keys that outgrow it at a few sites.
const ALLOWANCE_FILL: f64 = 0.8;
/// The same for a key's own fences, where the rest is for its estimate to move in.
const GRANT_FILL: f64 = 0.75;
/// It may also move by so many rows of any kind. Nearer to its threshold than that, a key is better off with closed
/// fences, which never have to be replaced.
const SPARE_ROWS: f64 = 2.0;
/// The allowance is proved for an overall vector that wanders by so many roots of the rows, or by this part of them.
const ROOTS_TO_WANDER: f64 = 4.0;
const MOST_WANDER: f64 = 0.125;
/// A new fence is proved for an overall slack of so many times the present one, so that the estimate can move.
const SPARE_SLACK: f64 = 1.3;
/// The overall slack may take one part in so many of a key's margin, if the key has any use for the rest.
const PARTS_OF_A_MARGIN: f64 = 3.0;
/// One that has come to take more is narrowed to one part in so many.
const CROWDED_PARTS: f64 = 4.0;
/// The steps by which the overall fence narrows and widens, and the most that it widens by at once.
const NARROWING: f64 = 0.8;
const WIDENING: f64 = 1.4;
const MOST_WIDENINGS: usize = 24;
/// After so many failures of one proof at a tick its fence is closed, and after twice as many the overall one, which
/// leaves nothing to prove.
const MOST_FAILURES: u8 = 3;
/// A wider fence is worth having if it leaves no more than this part of the reports.
const WORTH: f64 = 0.35;
/// An allowance lasts longer, so a smaller gain will do.
const ALLOWANCE_WORTH: f64 = 0.6;
/// A key's fence is first looked at after so many reports for each site.
const KEY_PATIENCE: f64 = 1.0;
/// One site in so many more is allowed for, when the allowance is divided among those that there are.
const SITES_FOR_A_SPARE_SHARE: usize = 8;

impl Sitting<'_> {
    /// Gives the newcomers shares of the allowance, which is divided anew if it has none left.
    pub(super) fn admit(&mut self, decree: &mut Decree) {
        let board = &mut *self.board;
        let allowance = &mut board.allowance;
        for &site in &board.newcomers {
            let even = 1.0 / allowance.capacity.max(1) as f64;
            allowance.shares.entry(site).or_insert(even);
        }
        if allowance.shares.len() > allowance.capacity {
            // Sites that join one by one would otherwise cost a broadcast each.
            let capacity = if allowance.capacity > 0 { 2 * allowance.shares.len() } else { self.least_capacity() };
            let whole = self.propose_allowance(capacity);
            self.adopt_allowance(whole, capacity, decree);
        }
    }

    fn least_capacity(&self) -> usize {
        let sites = self.board.allowance.shares.len();
        sites + sites / SITES_FOR_A_SPARE_SHARE
    }

    /// Changes the fences so that a proof that has failed so often at this tick comes nearer to being made.
    pub(super) fn remedy(&mut self, Failure { brief, rule }: &Failure, failures: u8, decree: &mut Decree) {
        decree.blamed = *rule;
        let closed = Fence::closed(&self.run.layout.own.axes);
        if brief.reach.is_point() || failures > 2 * MOST_FAILURES && self.board.overall.size > 0.0 {
            let parts = if failures > MOST_FAILURES { f64::INFINITY } else { SPARE_SLACK };
            return self.narrow_overall(brief, &brief.reach, parts, *rule, decree);
        }
        let Some(id) = brief.subject else { return self.remedy_allowance(brief, *rule, failures, decree) };
        if failures <= MOST_FAILURES && self.is_crowded(brief) {
            self.narrow_overall(brief, &Reach::like(&closed), CROWDED_PARTS, *rule, decree);
        }
        let grant = if failures > MOST_FAILURES { self.spread(brief, closed) } else { self.propose_grant(brief) };
        // If even this grant leaves the overall vector no room to move, a second broadcast would soon follow.
        let reach = self.key(Some(id)).reach_under(&self.run.layout.own, &self.board.members, &grant);
        let ball = self.board.overall_ball(self.run, SPARE_SLACK * self.board.slack());
        if self.board.overall.size > 0.0 && self.prove(brief, &reach, &ball, FEW_BOXES).is_err() {
            self.narrow_overall(brief, &reach, SPARE_SLACK, *rule, decree);
        }
        self.board.keys.entry(id).and_modify(|key| key.blamed = *rule);
        self.grant(id, grant, decree);
    }

    fn remedy_allowance(&mut self, brief: &Brief, rule: usize, failures: u8, decree: &mut Decree) {
        let has_wide_slack = SPARE_SLACK * self.board.slack() > self.wander();
        if failures <= MOST_FAILURES && has_wide_slack && self.holds_within(brief, self.wander()) {
            return self.narrow_overall(brief, &brief.reach, SPARE_SLACK, rule, decree);
        }
        let capacity = self.board.allowance.capacity;
        let closed = Fence::closed(&self.run.layout.own.axes);
        let whole = if failures > MOST_FAILURES { closed } else { self.propose_allowance(capacity) };
        self.adopt_allowance(whole, capacity, decree);
    }

    /// Whether the overall slack takes too much of a margin in which a key could have a fence of its own.
    fn is_crowded(&mut self, brief: &Brief) -> bool {
        let scope = &self.run.layout.own;
        let key = self.key(brief.subject);
        let least = sendable(&scope.axes, &unit_of(scope, &self.board.habits, &key.estimate));
        let least = key.reach_under(scope, &self.board.members, &self.spread(brief, least)).scaled(1.0 / GRANT_FILL);
        let wide = self.board.overall_ball(self.run, PARTS_OF_A_MARGIN * self.board.slack());
        let still = self.board.overall_ball(self.run, 0.0);
        self.prove(brief, &least.clone().scaled(0.0), &wide, FEW_BOXES).is_err()
            && self.prove(brief, &least, &still, FEW_BOXES).is_ok()
    }

    /// Narrows the overall fence until a brief is proved for a reach of its own and `parts` times the slack.
    fn narrow_overall(&mut self, brief: &Brief, own: &Reach, parts: f64, rule: usize, decree: &mut Decree) {
        let narrower = |size: f64| (NARROWING * size).round().min(size - 1.0).max(0.0);
        let mut size = if parts.is_finite() { narrower(self.board.overall.size) } else { 0.0 };
        while size > 0.0 {
            let ball = self.board.overall_ball(self.run, parts * size * self.board.members.len() as f64);
            if self.prove(brief, own, &ball, brief.boxes).is_ok() {
                break;
            }
            size = narrower(size);
        }
        self.board.overall.blamed = rule;
        self.board.overall.narrowed_for = brief.subject;
        self.resize_overall(size, decree);
    }

    fn resize_overall(&mut self, size: f64, decree: &mut Decree) {
        self.board.overall.size = size;
        self.board.waste.on_overall = 0;
        decree.has_overall = true;
    }

    /// Widens the overall fence if every proof leaves room for that.
    pub(super) fn review_overall(&mut self, decree: &mut Decree) {
        let sites = self.board.members.len() as f64;
        // A walk leaves a fence once in about the square of one more than its size.
        let least = ((self.board.overall.size + 1.0) / WORTH.sqrt() - 1.0).ceil();
        let wider = |size: &f64| Some((size * WIDENING).ceil());
        let rows = self.board.overall.estimate.tally.rows(&self.run.layout.overall);
        let mut widest = None;
        for size in std::iter::successors(Some(least), wider).take(MOST_WIDENINGS) {
            let distance = SPARE_SLACK * size * sites;
            let mut subjects = self.board.ladder.short_of(distance).into_iter();
            let mut is_proved = |subject| {
                let brief = self.brief(subject);
                self.holds_within(&brief, distance)
            };
            if size * sites > rows.max(sites) || !subjects.all(&mut is_proved) {
                break;
            }
            widest = Some(size);
        }
        if let Some(size) = widest {
            decree.blamed = self.board.overall.blamed;
            self.resize_overall(size, decree);
            // The key that it was narrowed for has moved away from its threshold, then.
            let eased = self.board.overall.narrowed_for.filter(|id| self.board.is_granted(*id));
            self.board.wishes.extend(eased);
        }
    }

    /// How far the overall vector is taken to move while one allowance is in force.
    fn wander(&self) -> f64 {
        let rows = self.board.overall.estimate.tally.rows(&self.run.layout.overall).max(0.0);
        (ROOTS_TO_WANDER * rows.sqrt()).min(MOST_WANDER * rows)
    }

    fn propose_allowance(&mut self, capacity: usize) -> Fence {
        let run = self.run;
        let profiles: Vec<_> = self.board.members.values().map(|member| &member.profile).collect();
        self.board.habits = Habits::of(&run.layout, &profiles);
        let habits = self.board.habits.clone();
        let distance = self.wander().max(SPARE_SLACK * self.board.slack());
        let ball = Reach::of(&run.layout.overall.axes, &habits.overall_unit(&run.layout.overall).scaled(distance), 1);
        let brief = self.unheard_brief();
        let mut blamed = self.board.allowance.blamed;
        let whole = design_allowance(&run.layout.own, &habits, capacity, |fence| {
            let mut reach = Reach::like(fence);
            reach.add(&run.layout.own.axes, fence, &[]);
            let outcome = self.prove(&brief, &reach, &ball, MANY_BOXES / 2);
            blamed = outcome.err().unwrap_or(blamed);
            outcome.is_ok()
        });
        self.board.allowance.blamed = blamed;
        whole.scaled(ALLOWANCE_FILL)
    }

    /// Half of the allowance is divided evenly, and half by the sites' rows.
    fn adopt_allowance(&mut self, whole: Fence, capacity: usize, decree: &mut Decree) {
        let board = &mut *self.board;
        let rows_of = |site: &u64| board.members.get(site).map_or(0.0, |member| member.profile.window as f64) + 1.0;
        let rows: f64 = board.allowance.shares.keys().map(rows_of).sum();
        let sites = board.allowance.shares.len() as f64;
        for (site, share) in &mut board.allowance.shares {
            *share = 0.5 * (1.0 + sites * rows_of(site) / rows) / capacity as f64;
        }
        board.allowance.whole = whole;
        board.allowance.capacity = capacity;
        board.waste.on_allowance = 0;
        // Every proof is to be made anew, so this is the time to change what overall distances are measured in.
        board.ladder = Ladder::new(board.habits.overall_unit(&self.run.layout.overall));
        board.traced = TracedBall::default();
        decree.has_allowance = true;
        decree.has_overall = true;
        decree.blamed = board.allowance.blamed;
    }

    /// Replaces the allowance if another would be left much less often. Returns whether it did.
    pub(super) fn review_allowance(&mut self, decree: &mut Decree) -> bool {
        let scope = &self.run.layout.own;
        let capacity = self.least_capacity();
        let whole = self.propose_allowance(capacity);
        let board = &*self.board;
        let cost = |whole: &Fence, capacity: usize| {
            misses(scope, &board.habits, &sendable(&scope.axes, &whole.scaled(1.0 / capacity as f64)))
        };
        let is_better =
            cost(&whole, capacity) <= ALLOWANCE_WORTH * cost(&board.allowance.whole, board.allowance.capacity);
        if is_better {
            self.adopt_allowance(whole, capacity, decree);
        }
        is_better
    }

    /// The grant that a pattern makes, for where the key's rows are now.
    fn spread(&self, brief: &Brief, pattern: Fence) -> Grant {
        let scope = &self.run.layout.own;
        Grant::new(&scope.axes, pattern, &self.key(brief.subject).whereabouts(scope, &self.board.members))
    }

    fn propose_grant(&mut self, brief: &Brief) -> Grant {
        let scope = &self.run.layout.own;
        let estimate = &self.key(brief.subject).estimate;
        let unit = unit_of(scope, &self.board.habits, estimate);
        let rows = estimate.tally.rows(scope);
        let ball = self.board.overall_ball(self.run, SPARE_SLACK * self.board.slack());
        let point = estimate.tally.point();
        let spare = any_row(scope, &unit).scaled(SPARE_ROWS);
        let whereabouts = self.key(brief.subject).whereabouts(scope, &self.board.members);
        let pattern = design_grant(scope, &unit, rows, |pattern| {
            let grant = Grant::new(&scope.axes, pattern.clone(), &whereabouts);
            let mut reach =
                self.key(brief.subject).reach_under(scope, &self.board.members, &grant).scaled(1.0 / GRANT_FILL);
            reach.add(&scope.axes, &spare, &point);
            self.prove(brief, &reach, &ball, FEW_BOXES / 2).is_ok()
        });
        Grant::new(&scope.axes, pattern, &whereabouts)
    }

    fn grant(&mut self, id: u64, grant: Grant, decree: &mut Decree) {
        let Some(key) = self.board.keys.get_mut(&id) else { return };
        key.grant = Some(grant);
        key.reports = 0;
        key.patience = 0;
        self.board.wishes.remove(&id);
        decree.grants.insert(id);
    }

    /// A grant for a key that has one, if it would be left much less often than that.
    fn wider_grant(&mut self, id: u64) -> Option<Grant> {
        let scope = &self.run.layout.own;
        let brief = self.brief(Some(id));
        let proposed = self.propose_grant(&brief);
        let key = self.key(Some(id));
        let unit = unit_of(scope, &self.board.habits, &key.estimate);
        let whereabouts = key.whereabouts(scope, &self.board.members);
        let reports = |grant: &Grant| grant.reports(&scope.axes, &whereabouts, |fence| rate_of_reports(&unit, fence));
        (reports(&proposed) <= WORTH * reports(key.grant.as_ref()?)).then_some(proposed)
    }

    /// Notes a wish for a key that has just been proved, if it has cooled or has been reported more than it need be.
    pub(super) fn review_key(&mut self, id: u64) {
        let sites = self.board.members.len() as u32;
        let Some(key) = self.board.keys.get_mut(&id).filter(|key| key.grant.is_some()) else { return };
        if self.board.wishes.contains(&id) {
            return;
        }
        // As in renting or buying: a new fence costs about as many bytes as a report from each site.
        let is_due = f64::from(key.reports) >= KEY_PATIENCE * f64::from(sites) + f64::from(key.patience);
        if is_due {
            key.patience = (key.patience + sites / 2 + 1).min(8 * sites);
            key.reports = 0;
        }
        if key.has_cooled(&self.run.layout.own, &self.board.members) || is_due && self.wider_grant(id).is_some() {
            self.board.wishes.insert(id);
        }
    }

    /// Adds the wishes that still hold to a decree, in which they cost no further message.
    pub(super) fn grant_wishes(&mut self, decree: &mut Decree) {
        self.board.waste.on_wishes = 0;
        for id in std::mem::take(&mut self.board.wishes) {
            if self.board.unsettled.contains(&Some(id)) {
                self.board.wishes.insert(id);
            } else if self.key(Some(id)).has_cooled(&self.run.layout.own, &self.board.members) {
                decree.releases.insert(id);
            } else if let Some(grant) = self.wider_grant(id) {
                self.grant(id, grant, decree);
            }
        }
    }
}
