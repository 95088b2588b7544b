//! The coordinator of one rule and key. Its decisions depend on reports that stand, and on nothing else.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use minicbor::bytes::ByteVec;
use serde::{Deserialize, Serialize};

use super::alarm::Alarm;
use super::movers::{apply_for, take_movers};
use crate::Tick;
use crate::geometry::{Change, Span, Totals};
use crate::job::{LINGER, Settings, SnapshotError, State};
use crate::protocol::strategy::{self, Case, Estimate, Heard, Members, Policy, Scratch};
use crate::protocol::wire::{Broadcast, Command, Presence, Promise, Report};
use crate::query::{Purpose, RulePlan};
use crate::snapshot::{from_cache, to_cache};

pub(super) struct Coordinator {
    pub(super) key: Arc<str>,
    pub(super) alarm: Alarm,
    view: View,
    policy: Box<dyn Policy>,
}

/// What a coordinator knows of its sites. The true vector is `totals` plus what each site has yet to report, once the
/// expiries that are due have been taken away.
#[derive(Debug, Serialize, Deserialize)]
struct View {
    totals: Totals,
    members: Members,
    /// Sites whose windows are not whole yet. There is no answer while there are any.
    waiting: BTreeSet<u64>,
    /// In order of tick.
    expiries: VecDeque<Expiry>,
    /// Its first tick, if that is to be answered whether or not any site reports. Nothing is before it.
    first_tick: Option<Tick>,
    last_heard: Tick,
    /// No site that forwards lapses before this tick.
    next_lapse: Tick,
}

/// What a site has promised will leave its window.
#[derive(Debug, Serialize, Deserialize)]
struct Expiry {
    tick: Tick,
    site: u64,
    change: Change,
}

/// How a tick ends.
pub(super) enum Outcome {
    Unchanged,
    Answer {
        state: State,
        value: Option<f64>,
        sites: Vec<u64>,
    },
    /// The sites must hear this first. The tick is then settled again, with their replies.
    Broadcast(Broadcast),
}

impl Coordinator {
    pub(super) fn new(settings: &Settings, rule: &RulePlan) -> Self {
        let view = View {
            totals: Totals::new(&rule.model),
            members: Members::new(),
            waiting: BTreeSet::new(),
            expiries: VecDeque::new(),
            first_tick: None,
            last_heard: 0,
            next_lapse: 0,
        };
        Self { key: "".into(), alarm: Alarm::default(), view, policy: strategy::policy(settings.strategy, &rule.model) }
    }

    /// For a key that was forgotten with its windows empty, whose last answer therefore stands.
    pub(super) fn returning(settings: &Settings, rule: &RulePlan, scratch: &mut Scratch) -> Self {
        let mut coordinator = Self::new(settings, rule);
        if matches!(rule.purpose, Purpose::Watch { .. }) {
            let span = Estimate::new(&rule.model, &coordinator.view.totals, scratch).exactly(rule.goal(false));
            coordinator.alarm.shown = Some(coordinator.alarm.state(span));
        }
        coordinator
    }

    /// Has it answer a tick even if no site reports then.
    pub(super) fn start_at(&mut self, tick: Tick) {
        self.view.first_tick = Some(tick);
        self.view.last_heard = tick;
    }

    /// Adds to the estimate what belongs to no site.
    pub(super) fn add_base(&mut self, rule: &RulePlan, base: &Change) {
        self.view.totals.apply(&rule.model, base, 1);
    }

    pub(super) fn totals(&self) -> &Totals {
        &self.view.totals
    }

    pub(super) fn last_heard(&self, site: u64) -> Option<Tick> {
        self.view.members.get(&site).map(|member| member.last_heard)
    }

    /// Takes in a report of so many bytes.
    pub(super) fn hear(&mut self, settings: &Settings, rule: &RulePlan, site: u64, report: &mut Report, bytes: usize) {
        debug_assert!(self.view.first_tick <= Some(report.tick), "a site spoke before the first tick");
        self.view.last_heard = report.tick;
        if let Some(key) = report.presence.key() {
            self.key = key.clone();
            self.view.waiting.remove(&site);
        }
        if matches!(report.presence, Presence::Waits(_)) {
            self.view.waiting.insert(site);
            return;
        }
        self.view.members.entry(site).or_default().hear(report.tick);
        self.apply(rule, site, &report.change, 1);
        self.note_promises(settings, site, report);
        if report.presence == Presence::Leaves {
            self.view.members.remove(&site);
        }
        self.policy.hear(settings, Heard { site, report, bytes, sites: self.view.members.len() });
    }

    /// Adds `sign` times a site's change to the estimate.
    fn apply(&mut self, rule: &RulePlan, site: u64, change: &Change, sign: i64) {
        let View { totals, members, .. } = &mut self.view;
        self.policy.moved(&rule.model, change, sign);
        // Only an alert names the sites that moved its value.
        let member = if matches!(rule.purpose, Purpose::Watch { .. }) { members.get_mut(&site) } else { None };
        match member {
            Some(member) => apply_for(member, &rule.model, totals, change, sign),
            None => totals.apply(&rule.model, change, sign),
        }
    }

    fn note_promises(&mut self, settings: &Settings, site: u64, report: &mut Report) {
        let expiries = &mut self.view.expiries;
        let is_backdated = report.promises.iter().any(|promise| promise.age > 0);
        for Promise { age, change } in report.promises.drain(..) {
            expiries.push_back(Expiry { tick: settings.spans_after(report.tick.saturating_sub(age), 1), site, change });
        }
        if is_backdated {
            expiries.make_contiguous().sort_by_key(|expiry| expiry.tick);
        }
    }

    /// The next tick to settle even if no site reports.
    pub(super) fn timer(&self, rule: &RulePlan) -> Tick {
        let expiry = self.view.expiries.front().map_or(Tick::MAX, |expiry| expiry.tick);
        self.view.first_tick.unwrap_or_else(|| expiry.min(self.alarm.timer(rule)))
    }

    /// The tick from which nothing would be lost by starting afresh, if no site reports.
    pub(super) fn forgettable_from(&self, settings: &Settings, rule: &RulePlan) -> Tick {
        let is_idle = settings.keyed
            && !self.alarm.latched
            && self.timer(rule) == Tick::MAX
            && self.view.members.values().all(|member| member.share.is_none());
        if is_idle { settings.spans_after(self.view.last_heard, LINGER) } else { Tick::MAX }
    }

    /// Answers a tick, all of whose reports it has had.
    pub(super) fn settle(
        &mut self,
        settings: &Settings,
        rule: &RulePlan,
        tick: Tick,
        scratch: &mut Scratch,
    ) -> Outcome {
        self.view.first_tick = None;
        if !self.view.waiting.is_empty() {
            debug_assert!(self.timer(rule) == Tick::MAX, "it would be woken at this tick for ever");
            return Outcome::Unchanged;
        }
        while let Some(expiry) = self.view.expiries.pop_front_if(|expiry| expiry.tick <= tick) {
            self.apply(rule, expiry.site, &expiry.change, -1);
        }
        self.view.drop_lapsed(settings, tick);

        let estimate = Estimate::new(&rule.model, &self.view.totals, scratch);
        let latched = self.alarm.latched;
        let mut case = Case { tick, estimate, members: &mut self.view.members, goal: rule.goal(latched), latched };
        match decide(&mut *self.policy, &mut self.alarm, rule, &mut case) {
            Ok(span) if self.alarm.is_stale(rule, span) => {
                let anchor = case.estimate.anchor();
                let (state, value) = self.alarm.show(rule, span, anchor);
                Outcome::Answer { state, value, sites: take_movers(rule, anchor, case.members) }
            }
            Ok(_) => Outcome::Unchanged,
            Err(command) => Outcome::Broadcast(self.address(&command)),
        }
    }

    fn address(&mut self, command: &Command) -> Broadcast {
        // Under a zone, sites answer for their own expiries again.
        if matches!(command, Command::Grant(_)) {
            self.view.expiries.clear();
        }
        let addressed = self.view.members.iter().filter(|&(&site, _)| self.policy.is_addressed(site, command));
        let sites = addressed.map(|(&site, member)| (site, member.share.unwrap_or(0))).collect();
        Broadcast { body: command.encode(), sites, polls: *command == Command::Poll }
    }

    /// Whether any of its sites has yet to have a whole window.
    pub(super) fn is_waiting(&self) -> bool {
        !self.view.waiting.is_empty()
    }

    /// The value that an answer would show now.
    pub(super) fn estimate(&self, rule: &RulePlan, scratch: &mut Scratch) -> Option<f64> {
        let mut estimate = Estimate::new(&rule.model, &self.view.totals, scratch);
        let anchor = estimate.anchor();
        rule.subject(anchor).map(|node| anchor.values[node])
    }

    /// All but its key and alarm, for the same build and job to go on from.
    pub(super) fn to_cache(&self) -> ByteVec {
        to_cache(&(&self.view, Vec::from(self.policy.to_cache())))
    }

    pub(super) fn restore(&mut self, cache: Option<&ByteVec>) -> Result<(), SnapshotError> {
        let (view, policy): (View, Vec<u8>) = from_cache(cache)?;
        self.view = view;
        self.policy.restore(&policy.into())
    }
}

/// Moves the alarm on to a tick. Returns the span of the goal that it ends with, or the command that must go out first.
fn decide(policy: &mut dyn Policy, alarm: &mut Alarm, rule: &RulePlan, case: &mut Case) -> Result<Span, Command> {
    let mut span = policy.establish(case)?;
    // An alarm that latches or lets go has another goal, which needs its own proof at this same tick.
    while alarm.observe(rule, span, case.tick) {
        case.latched = alarm.latched;
        case.goal = rule.goal(alarm.latched);
        span = policy.establish(case)?;
    }
    policy.review(case).map_or(Ok(span), Err)
}

impl View {
    /// A site that forwards, and has long been silent, may no longer exist. So it must be gone before any broadcast.
    fn drop_lapsed(&mut self, settings: &Settings, tick: Tick) {
        if settings.span().is_none() || tick < self.next_lapse {
            return;
        }
        let lapse = |last_heard| settings.spans_after(last_heard, LINGER);
        self.members.retain(|_, member| member.share.is_some() || tick < lapse(member.last_heard));
        let forwarding = self.members.values().filter(|member| member.share.is_none());
        self.next_lapse = lapse(forwarding.map(|member| member.last_heard).min().unwrap_or(tick));
    }
}
