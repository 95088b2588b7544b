//! What there is to check at each tick, and how an alert moves on from one to the next.

use std::collections::{BTreeMap, BTreeSet};

use super::counter::Counter;
use crate::Tick;
use crate::job::Answer;

/// A key's id and a rule's place.
pub(super) type Subject = (u64, usize);

/// The ticks that are still to be checked.
pub(super) type Moments = BTreeMap<Tick, Moment>;

/// All that happens at one tick.
#[derive(Default)]
pub(super) struct Moment {
    pub(super) changes: Vec<(Counter, i128)>,
    pub(super) answers: Vec<Answer>,
    /// To be checked even if neither of those touches them.
    pub(super) due: BTreeSet<Subject>,
    /// Time itself changes what is true, so every subject is due.
    pub(super) is_milestone: bool,
}

/// What a tick is to the job.
#[derive(Clone, Copy)]
pub(super) struct Now {
    pub(super) tick: Tick,
    /// The ticks since the first row, or 0.
    pub(super) age: u64,
    /// It is neither before the first tick, nor in the warm-up.
    pub(super) is_answered: bool,
}

/// What an alert remembers of earlier ticks.
#[derive(Default)]
pub(super) struct Latch {
    true_since: Option<Tick>,
    pub(super) has_fired: bool,
}

impl Latch {
    /// Moves on to a tick at which the condition is true or not, and a fired alert would let go or not.
    pub(super) fn advance(&mut self, tick: Tick, is_true: bool, lets_go: bool, hold: u64) {
        self.true_since = if is_true { self.true_since.or(Some(tick)) } else { None };
        let goes_on = self.has_fired && !lets_go;
        self.has_fired = goes_on || self.true_since.is_some_and(|since| tick - since >= hold);
    }

    /// The end of a period that began at `tick`, which is a tick too.
    pub(super) fn end_of_new_period(&self, tick: Tick, hold: u64) -> Option<Tick> {
        (hold > 0 && self.true_since == Some(tick)).then(|| tick.saturating_add(hold))
    }
}
