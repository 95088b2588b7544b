//! From what is true of a key at each tick to when its alert starts and stops.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Tick;
use crate::geometry::{Anchor, Interval, NodeId, Span};
use crate::job::State;
use crate::query::{Purpose, RulePlan};

/// As much of the truth about a rule and key as its alarm needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    /// Until it is latched: whether the key has a row and the condition is true.
    Holds,
    Fails,
    /// Once it is latched, while the key has a row.
    GoesOn,
    Undefined,
    Clears,
    /// Once it is latched, when the key has no row.
    Gone {
        is_undefined: bool,
    },
}

/// What a verdict says, which is what has to be proved.
pub(super) struct Statement {
    /// How many rows the key has.
    pub(super) rows: Interval,
    /// While the key has at least so many rows, the node stays in the span.
    pub(super) least_rows: f64,
    pub(super) goal: (NodeId, Span),
}

/// A rule's condition, the node that stands in for that once it is latched, and the period to hold for.
fn parts(rule: &RulePlan) -> (NodeId, NodeId, u64) {
    match rule.purpose {
        Purpose::Watch { condition, latched, hold } => (condition, latched, hold),
        Purpose::Track { value, .. } => (value, value, 0),
    }
}

impl Verdict {
    fn at(rule: &RulePlan, anchor: &Anchor, has_row: bool, is_latched: bool) -> Self {
        let (condition, latched, _) = parts(rule);
        match (is_latched, has_row) {
            (false, true) if anchor.values[condition] == 1.0 => Self::Holds,
            (false, _) => Self::Fails,
            (true, false) => Self::Gone { is_undefined: anchor.values[condition].is_nan() },
            (true, true) if anchor.values[latched].is_nan() => Self::Undefined,
            (true, true) if anchor.values[latched] == 1.0 => Self::GoesOn,
            (true, true) => Self::Clears,
        }
    }

    pub(super) fn statement(self, rule: &RulePlan) -> Statement {
        let (condition, latched, _) = parts(rule);
        let with_rows = |goal| Statement { rows: Interval::new(1.0, f64::INFINITY), least_rows: 1.0, goal };
        let without = |span| Statement { rows: Interval::new(f64::NEG_INFINITY, 0.0), least_rows: 0.0, goal: span };
        match self {
            Self::Holds => with_rows((condition, Span::exactly(1.0))),
            Self::Fails => Statement { rows: Interval::ALL, ..with_rows((condition, Span::truth(true, false, true))) },
            Self::GoesOn => with_rows((latched, Span::exactly(1.0))),
            Self::Undefined => with_rows((latched, Span::NULL)),
            Self::Clears => with_rows((latched, Span::exactly(0.0))),
            Self::Gone { is_undefined: true } => without((condition, Span::NULL)),
            Self::Gone { is_undefined: false } => without((condition, Span::truth(true, true, false))),
        }
    }
}

/// It has a `since` only while it is not latched, and is firing only while it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Alarm {
    /// It has fired, and has neither recovered nor lost its last row.
    pub(super) latched: bool,
    /// The tick since which the condition has held.
    pub(super) since: Option<Tick>,
    pub(super) is_firing: bool,
}

/// How an alarm moves on at a tick, if the verdicts are true.
pub(super) struct Move {
    pub(super) after: Alarm,
    /// One for each state of the latch that it passes through.
    pub(super) verdicts: SmallVec<[Verdict; 2]>,
    /// The state to answer with, if firing starts or stops.
    pub(super) answer: Option<State>,
}

impl Move {
    /// If the latch lets go with no answer that says `ok`: whether that is because the key has no row.
    pub(super) fn release(&self) -> Option<bool> {
        match self.verdicts[0] {
            _ if self.after.is_firing || self.answer == Some(State::Ok) => None,
            Verdict::Gone { .. } => Some(true),
            Verdict::Clears => Some(false),
            _ => None,
        }
    }
}

impl Alarm {
    /// It is as that of a key that was never heard of.
    pub(super) fn is_idle(&self) -> bool {
        *self == Self::default()
    }

    /// The tick at which it fires if nothing changes.
    pub(super) fn timer(&self, rule: &RulePlan) -> Tick {
        self.since.map_or(Tick::MAX, |since| since.saturating_add(parts(rule).2))
    }

    /// Its move if the anchor is right about the key.
    pub(super) fn move_at(&self, rule: &RulePlan, anchor: &Anchor, has_row: bool, tick: Tick) -> Move {
        let mut after = *self;
        let mut verdicts = SmallVec::new();
        loop {
            let was_latched = after.latched;
            let verdict = Verdict::at(rule, anchor, has_row, was_latched);
            after.observe(verdict, parts(rule).2, tick);
            verdicts.push(verdict);
            if after.latched == was_latched {
                break;
            }
        }
        let state = match verdicts[0] {
            _ if after.is_firing => State::Firing,
            Verdict::Undefined | Verdict::Gone { is_undefined: true } => State::Undefined,
            _ => State::Ok,
        };
        Move { after, verdicts, answer: (after.is_firing != self.is_firing).then_some(state) }
    }

    fn observe(&mut self, verdict: Verdict, hold: u64, tick: Tick) {
        let since = self.since.unwrap_or(tick);
        self.latched = match verdict {
            Verdict::Holds => tick - since >= hold,
            Verdict::GoesOn | Verdict::Undefined => true,
            Verdict::Fails | Verdict::Clears | Verdict::Gone { .. } => false,
        };
        self.since = (verdict == Verdict::Holds && !self.latched).then_some(since);
        self.is_firing = verdict == Verdict::GoesOn;
    }
}
