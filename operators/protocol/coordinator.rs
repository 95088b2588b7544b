//! The coordinator's side of the protocol, for one rule and key. Its decisions depend on committed reports alone.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::alarm::{Alarm, goal, subject};
use super::auto::Auto;
use super::event::State;
use super::job::{LINGER, Settings, Strategy};
use super::member::{Member, Members};
use super::paper::Paper;
use super::round::Broadcast;
use super::wire::{Command, Report};
use crate::Tick;
use crate::geometry::{Anchor, Change, Goal, Model, Prover, Scene, Span, Totals};
use crate::query::{Purpose, RulePlan};

/// Working space that all coordinators share.
#[derive(Default)]
pub(super) struct Scratch {
    anchor: Anchor,
    prover: Prover,
}

/// The total of all reports, evaluated when first needed.
pub(super) struct Estimate<'a> {
    pub(super) model: &'a Model,
    pub(super) totals: &'a Totals,
    scratch: &'a mut Scratch,
    evaluated: bool,
}

impl Estimate<'_> {
    fn anchor(&mut self) -> &Anchor {
        if !std::mem::replace(&mut self.evaluated, true) {
            self.totals.evaluate(self.model, &mut self.scratch.anchor);
        }
        &self.scratch.anchor
    }

    /// The goal's span when no site has any drift.
    pub(super) fn exactly(&mut self, goal: Goal) -> Span {
        Span::exactly(self.anchor().values[goal.node()])
    }

    pub(super) fn scene(&mut self, goal: Goal) -> (Scene<'_>, &mut Prover) {
        self.anchor();
        (Scene { model: self.model, totals: self.totals, anchor: &self.scratch.anchor, goal }, &mut self.scratch.prover)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Policy {
    Auto(Box<Auto>),
    Paper(Paper),
    /// Every change is reported.
    Central,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Coordinator {
    pub(super) key: Arc<str>,
    pub(super) totals: Totals,
    members: Members,
    /// What sites have promised will leave their windows, in order of tick.
    expiries: VecDeque<(Tick, u64, Change)>,
    alarm: Alarm,
    policy: Policy,
    last_heard: Tick,
    /// No site that forwards lapses before this tick.
    next_lapse: Tick,
}

impl Coordinator {
    /// `returning` is for a key that was forgotten with its windows empty, whose last answer therefore stands.
    pub(super) fn new(settings: &Settings, rule: &RulePlan, returning: bool, scratch: &mut Scratch) -> Self {
        let (model, mut alarm) = (&rule.model, Alarm::default());
        let policy = match settings.strategy {
            Strategy::Auto => Policy::Auto(Box::new(Auto::new(model))),
            Strategy::Central => Policy::Central,
            _ => Policy::Paper(Paper::default()),
        };
        let totals = Totals::new(model);
        if returning && matches!(rule.question, Purpose::Watch { .. }) {
            alarm.shown = Some(
                alarm.state(Estimate { model, totals: &totals, scratch, evaluated: false }.exactly(goal(rule, false))),
            );
        }
        Self {
            key: "".into(),
            totals,
            members: Members::new(),
            expiries: VecDeque::new(),
            alarm,
            policy,
            last_heard: 0,
            next_lapse: 0,
        }
    }

    pub(super) fn last_heard(&self, site: u64) -> Option<Tick> {
        self.members.get(&site).map(|member| member.last_heard)
    }

    /// Takes in a report of so many bytes.
    pub(super) fn handle(
        &mut self,
        settings: &Settings,
        rule: &RulePlan,
        site: u64,
        report: &mut Report,
        bytes: usize,
    ) {
        if let Some(key) = &report.joins {
            self.key = key.clone();
        }
        let member = self.members.entry(site).or_default();
        (member.last_heard, member.reports, self.last_heard) = (report.tick, member.reports + 1.0, report.tick);
        apply(rule, &mut self.totals, &mut self.policy, Some(member), &report.change, 1);
        let backdated = report.promises.iter().any(|&(age, _)| age > 0);
        for (age, change) in report.promises.drain(..) {
            self.expiries.push_back((settings.spans_after(report.tick.saturating_sub(age), 1), site, change));
        }
        if backdated {
            self.expiries.make_contiguous().sort_by_key(|&(tick, ..)| tick);
        }
        if report.leaves {
            self.members.remove(&site);
        }
        match &mut self.policy {
            Policy::Auto(auto) => auto.learn(settings, site, report, bytes, self.members.len()),
            Policy::Paper(paper) => report.scatter.take().into_iter().for_each(|scatter| paper.hear(site, scatter)),
            Policy::Central => {}
        }
    }

    /// The next tick to settle even if no site reports.
    pub(super) fn timer(&self, rule: &RulePlan) -> Tick {
        self.expiries.front().map_or(Tick::MAX, |&(tick, ..)| tick).min(self.alarm.timer(rule))
    }

    /// The tick from which nothing would be lost by starting afresh, if no site reports.
    pub(super) fn forgettable_from(&self, settings: &Settings, rule: &RulePlan) -> Tick {
        let idle = settings.keyed && !self.alarm.latched && self.timer(rule) == Tick::MAX;
        let idle = idle && self.members.values().all(|member| member.share.is_none());
        if idle { settings.spans_after(self.last_heard, LINGER) } else { Tick::MAX }
    }

    /// Answers a tick, all of whose reports it has had.
    pub(super) fn settle(
        &mut self,
        settings: &Settings,
        rule: &RulePlan,
        tick: Tick,
        scratch: &mut Scratch,
    ) -> Outcome {
        while let Some((_, site, change)) = self.expiries.pop_front_if(|(due, ..)| *due <= tick) {
            apply(rule, &mut self.totals, &mut self.policy, self.members.get_mut(&site), &change, -1);
        }
        // A site that has lapsed may no longer exist, so it must be gone before any broadcast.
        if settings.span().is_some() && tick >= self.next_lapse {
            let lapse = |last_heard| settings.spans_after(last_heard, LINGER);
            self.members.retain(|_, member| member.share.is_some() || tick < lapse(member.last_heard));
            let forwarding = self.members.values().filter(|member| member.share.is_none());
            self.next_lapse = lapse(forwarding.map(|member| member.last_heard).min().unwrap_or(tick));
        }
        let mut estimate = Estimate { model: &rule.model, totals: &self.totals, scratch, evaluated: false };
        let members = &mut self.members;
        let proved = loop {
            let goal = goal(rule, self.alarm.latched);
            let proved = match &mut self.policy {
                Policy::Auto(auto) => auto.establish(&mut estimate, members, goal, tick),
                Policy::Paper(paper) => paper.establish(&mut estimate, members, goal),
                Policy::Central => Ok(estimate.exactly(goal)),
            };
            if !proved.as_ref().is_ok_and(|&span| self.alarm.observe(rule, span, tick)) {
                break proved;
            }
        };
        let (goal, latched) = (goal(rule, self.alarm.latched), self.alarm.latched);
        let proved = proved.and_then(|span| {
            let optional = match &mut self.policy {
                Policy::Auto(auto) => auto.review(&mut estimate, members, goal, tick),
                Policy::Paper(paper) => paper.synchronize(&mut estimate, members, settings.strategy, goal, latched),
                Policy::Central => None,
            };
            optional.map_or(Ok(span), Err)
        });
        match proved {
            Ok(span) if self.alarm.is_stale(rule, span) => {
                let (state, value) = self.alarm.show(rule, span, estimate.anchor());
                Outcome::Answer { state, value, sites: movers(rule, estimate.anchor(), members) }
            }
            Ok(_) => Outcome::Unchanged,
            Err(command) => Outcome::Broadcast(self.address(&command)),
        }
    }

    fn address(&mut self, command: &Command) -> Broadcast {
        // Under a zone, sites answer for their own expiries again.
        if matches!(command, Command::Grant(_)) {
            self.expiries.clear();
        }
        let has_spoken = |site: u64| matches!((&self.policy, command), (Policy::Paper(paper), Command::Poll) if paper.has_heard(site));
        let sites = self
            .members
            .iter()
            .filter(|&(&site, _)| !has_spoken(site))
            .map(|(&site, member)| (site, member.share.unwrap_or(0)));
        Broadcast { body: command.encode(), sites: sites.collect(), polls: *command == Command::Poll }
    }

    /// The value that an answer would show now.
    pub(super) fn estimate(&self, rule: &RulePlan, scratch: &mut Scratch) -> Option<f64> {
        self.totals.evaluate(&rule.model, &mut scratch.anchor);
        subject(rule, &scratch.anchor).map(|node| scratch.anchor.values[node])
    }
}

/// Adds `sign` times a change to the estimate, and notes which site moved it.
fn apply(
    rule: &RulePlan,
    totals: &mut Totals,
    policy: &mut Policy,
    member: Option<&mut Member>,
    change: &Change,
    sign: i64,
) {
    let model = &rule.model;
    if let Policy::Auto(auto) = policy {
        auto.moved(model, change, sign);
    }
    let Some(member) = member.filter(|_| matches!(rule.question, Purpose::Watch { .. })) else {
        return totals.apply(model, change, sign);
    };
    member.moved.resize(model.width() + model.statistics.len(), 0.0);
    let (sums, statistics) = member.moved.split_at_mut(model.width());
    sums.iter_mut().zip(&change.sums).for_each(|(moved, step)| *moved += sign as f64 * step.value());
    let before: SmallVec<[f64; 4]> = (0..statistics.len()).map(|index| totals.statistic(model, index)).collect();
    totals.apply(model, change, sign);
    for (index, moved) in statistics.iter_mut().enumerate() {
        let step = totals.statistic(model, index) - before[index];
        *moved += if step.is_nan() { 0.0 } else { step };
    }
}

/// The sites without whose reports since the last answer the value would differ most, in the direction that it moved.
fn movers(rule: &RulePlan, anchor: &Anchor, members: &mut Members) -> Vec<u64> {
    let (mut effects, mut values, subject) = (Vec::new(), Vec::new(), subject(rule, anchor));
    for (&site, member) in members.iter_mut().filter(|(_, member)| !member.moved.is_empty()) {
        member.moved.iter_mut().for_each(|step| *step = -*step);
        if let Some(node) = subject {
            rule.model.function.evaluate_near(anchor, &member.moved, &mut values);
            effects.push((anchor.values[node] - values[node], site));
        }
        member.moved.clear();
    }
    let direction = effects.iter().map(|&(effect, _)| effect).filter(|effect| !effect.is_nan()).sum::<f64>().signum();
    // Without the only site that has rows, the value would be undefined.
    effects
        .iter_mut()
        .for_each(|(effect, _)| *effect = if effect.is_nan() { f64::INFINITY } else { *effect * direction });
    effects.retain(|&(effect, _)| effect > 0.0);
    effects.sort_by(|a, b| b.0.total_cmp(&a.0));
    effects.into_iter().take(3).map(|(_, site)| site).collect()
}
