//! From what is proved at each tick to the answers that are given.

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::geometry::Span;
use crate::job::State;
use crate::query::Purpose;

/// A tracked value's reading keeps this share of the allowed range away from each edge, so it stays right for longer.
const INSET: f64 = 0.25;

/// It has a `since` only while it is not latched.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Alarm {
    /// It has fired and not recovered. A gap in the data does not change that.
    pub(super) latched: bool,
    /// The tick since which the condition has been true.
    pub(super) since: Option<Tick>,
    /// The state and the value of the last answer.
    pub(super) shown: Option<State>,
    pub(super) reading: f64,
    /// Its rule is not answered until a site joins, though others of its bundle may be.
    pub(super) is_dormant: bool,
    /// Since the last answer, it has been told that its key is gone.
    pub(super) is_released: bool,
}

impl Alarm {
    /// Whether its rule has had no answer, and is not about to.
    pub(super) fn is_blank(&self) -> bool {
        self.is_dormant && self.shown.is_none() && !self.latched
    }

    /// Whether it would stay latched for ever, with nothing to show, if its key had no more rows.
    pub(super) fn awaits_release(&self) -> bool {
        self.latched && self.shown == Some(State::Undefined) && !self.is_released
    }

    /// Whether it has an alert open, for which its key has to be kept.
    pub(super) fn is_open(&self) -> bool {
        self.latched && !self.is_released
    }

    /// Takes in the proven span of the goal. Returns whether the alarm latched or let go, which changes the goal.
    #[inline]
    pub(super) fn observe(&mut self, purpose: Purpose, span: Span, tick: Tick) -> bool {
        let Purpose::Watch { hold, .. } = purpose else { return false };
        if self.is_dormant {
            return false;
        }
        if self.latched {
            self.latched = !span.may_be_false();
            return !self.latched;
        }
        if !span.may_be_true() {
            self.since = None;
            return false;
        }
        let since = self.since.unwrap_or(tick);
        self.latched = tick - since >= hold;
        self.since = (!self.latched).then_some(since);
        self.latched
    }

    /// The tick at which it fires if nothing changes.
    pub(super) fn timer(&self, purpose: Purpose) -> Tick {
        match (purpose, self.since) {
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

    /// Whether a span of its goal would neither move it on nor need an answer.
    #[inline]
    pub(super) fn is_steady(&self, purpose: Purpose, span: Span) -> bool {
        let would_move = match purpose {
            Purpose::Watch { .. } if self.latched => span.may_be_false(),
            Purpose::Watch { .. } => span.may_be_true() != self.since.is_some(),
            Purpose::Track { .. } => false,
        };
        !would_move && !self.is_stale(purpose, span)
    }

    /// Whether the last answer given is wrong for some value of the span.
    #[inline]
    pub(super) fn is_stale(&self, purpose: Purpose, span: Span) -> bool {
        let is_reading_right = match (purpose, span.range) {
            (Purpose::Track { tolerance, .. }, Some(range)) => {
                tolerance.answers(range).is_some_and(|answers| answers.contains(self.reading))
            }
            _ => true,
        };
        self.shown != Some(self.state(span)) || !is_reading_right
    }

    /// The state and value of a new answer. `estimate` is that of the value that its rule tests, if one is defined.
    pub(super) fn show(&mut self, purpose: Purpose, span: Span, estimate: Option<f64>) -> (State, Option<f64>) {
        let state = self.state(span);
        self.shown = Some(state);
        self.is_released = false;
        self.reading = estimate.unwrap_or(f64::from(state == State::Firing));
        if let (Purpose::Track { tolerance, .. }, Some(range)) = (purpose, span.range)
            && let Some(answers) = tolerance.answers(range)
        {
            let inset = INSET * answers.width();
            self.reading = self.reading.max(answers.low + inset).min(answers.high - inset);
        }
        (state, (state != State::Undefined).then_some(self.reading))
    }
}
