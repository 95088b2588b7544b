//! Which members hold the rest back.
//!
//! One that stands still is measured against the foremost, so that an alert does not wait for quiet hosts, however
//! many. One that moves is measured against the median, so that a clock which runs ahead evicts nobody.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Tick;

/// An agent that gains ticks this many times as fast as they pass is catching up.
const CATCHING_UP: u64 = 2;

/// How things stood when a member was found to be behind.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    since: Duration,
    frontier: Tick,
    lead: Tick,
    median: Tick,
}

pub(super) struct Pace {
    timeout: Duration,
    tick_length: Option<Duration>,
    /// By the hub's own clock, if it has been told.
    pub(super) present: Option<Tick>,
    /// The furthest that any member has got, of those whose ticks are believable.
    pub(super) lead: Tick,
    /// The members' median at each recent review, oldest first.
    medians: VecDeque<(Duration, Tick)>,
}

impl Pace {
    pub(super) fn new(timeout: Duration, tick_length: Option<Duration>) -> Self {
        Self { timeout, tick_length, present: None, lead: 0, medians: VecDeque::new() }
    }

    /// How many ticks pass in some time, or 0 if they have no length.
    pub(super) fn ticks_in(&self, time: Duration) -> u64 {
        let ticks = self.tick_length.and_then(|length| time.as_nanos().checked_div(length.as_nanos()));
        ticks.map_or(0, |ticks| ticks.try_into().unwrap_or(u64::MAX))
    }

    /// No agent with a right clock is beyond this.
    pub(super) fn last_believable(&self) -> Tick {
        self.present.map_or(Tick::MAX, |present| present.saturating_add(self.ticks_in(self.timeout)))
    }

    pub(super) fn note(&mut self, reached: Tick) {
        if reached <= self.last_believable() {
            self.lead = self.lead.max(reached);
        }
    }

    /// Takes in how far each member has got.
    pub(super) fn review(&mut self, mut reached: Vec<Tick>, now: Duration) {
        reached.retain(|&tick| tick <= self.last_believable());
        reached.sort_unstable();
        self.lead = reached.last().copied().unwrap_or(0);
        // Of two that disagree, only the hub's own clock can vouch for the later.
        let middle = if self.present.is_some() { reached.len() / 2 } else { reached.len().saturating_sub(1) / 2 };
        match reached.get(middle) {
            Some(&median) => self.medians.push_back((now, median)),
            None => self.medians.clear(),
        }
        while self.medians.pop_front_if(|(then, _)| now - *then > self.timeout / 2).is_some() {}
    }

    /// An agent that has got this far would not be dropped at once for joining. `None` if there are no members.
    pub(super) fn bar_for_joining(&self) -> Option<Tick> {
        self.medians.front().map(|&(_, median)| median)
    }

    /// Whether a member has held the rest back for the timeout. `stands` is the first tick that is still to be answered.
    pub(super) fn holds_back(&self, mark: &mut Option<Mark>, frontier: Tick, stands: Tick, now: Duration) -> bool {
        let behind_since = mark.filter(|mark| frontier < mark.lead);
        if behind_since.is_some_and(|mark| now - mark.since < self.timeout) {
            return false;
        }
        let lead = self.lead.max(stands);
        let median = self.medians.back().map_or(0, |&(_, median)| median);
        *mark = (frontier < lead).then_some(Mark { since: now, frontier, lead, median });
        behind_since.is_some_and(|then| {
            let gained = frontier - then.frontier;
            let is_catching_up = gained > CATCHING_UP.saturating_mul(self.ticks_in(now - then.since));
            gained == 0 || frontier < stands || (frontier < then.median && !is_catching_up)
        })
    }
}
