//! From what is proved at each tick to the answers that are given.

use serde::{Deserialize, Serialize};

use super::event::State;
use crate::Tick;
use crate::geometry::{Anchor, Goal, Span};
use crate::query::{Purpose, RulePlan};

pub(super) fn goal(rule: &RulePlan, latched: bool) -> Goal {
    match rule.question {
        Purpose::Watch { latched: node, .. } if latched => Goal::Decide(node),
        Purpose::Watch { condition, .. } => Goal::Decide(condition),
        Purpose::Track { value, tolerance } => Goal::Track(value, tolerance),
    }
}

/// The first of the rule's tested values that is defined.
pub(super) fn subject(rule: &RulePlan, anchor: &Anchor) -> Option<usize> {
    rule.subjects.iter().map(|&(node, _)| node).find(|&node| !anchor.values[node].is_nan())
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Alarm {
    /// It has fired and not recovered. A gap in the data does not change that.
    pub(super) latched: bool,
    /// The tick since which the condition has been true, while it is not yet latched.
    since: Option<Tick>,
    pub(super) shown: Option<State>,
    reading: f64,
}

impl Alarm {
    /// Takes in the proven span of the goal. Returns whether the alarm latched or let go, which changes the goal.
    pub(super) fn observe(&mut self, rule: &RulePlan, span: Span, tick: Tick) -> bool {
        let Purpose::Watch { hold, .. } = rule.question else { return false };
        let (was_latched, is_true) = (self.latched, span.may_be_true());
        self.since = self.since.or(Some(tick)).filter(|_| is_true && !was_latched);
        self.latched =
            if was_latched { !span.may_be_false() } else { self.since.is_some_and(|since| tick - since >= hold) };
        self.latched != was_latched
    }

    /// The tick at which it fires if nothing changes.
    pub(super) fn timer(&self, rule: &RulePlan) -> Tick {
        match (rule.question, self.since) {
            (Purpose::Watch { hold, .. }, Some(since)) => since.saturating_add(hold),
            _ => Tick::MAX,
        }
    }

    pub(super) fn state(&self, span: Span) -> State {
        match span.range {
            None => State::Undefined,
            Some(_) if self.latched => State::Firing,
            Some(_) => State::Ok,
        }
    }

    /// Whether the last answer given is wrong for some value of the span.
    pub(super) fn is_stale(&self, rule: &RulePlan, span: Span) -> bool {
        self.shown != Some(self.state(span))
            || matches!((rule.question, span.range), (Purpose::Track { tolerance, .. }, Some(range))
                if !tolerance.answers(range).is_some_and(|answers| answers.contains(self.reading)))
    }

    /// The state and value of a new answer.
    pub(super) fn show(&mut self, rule: &RulePlan, span: Span, anchor: &Anchor) -> (State, Option<f64>) {
        let state = *self.shown.insert(self.state(span));
        let estimate = subject(rule, anchor).map_or(f64::from(state == State::Firing), |node| anchor.values[node]);
        let answers = match (rule.question, span.range) {
            (Purpose::Track { tolerance, .. }, Some(range)) => tolerance.answers(range),
            _ => None,
        };
        // Away from the edges, the reading stays right for longer.
        self.reading = answers.map_or(estimate, |answers| {
            let inset = answers.width() / 4.0;
            estimate.max(answers.low + inset).min(answers.high - inset)
        });
        (state, (state != State::Undefined).then_some(self.reading))
    }
}
