//! `--idle-timeout`: event time while every input is silent.

use std::time::{Duration, Instant};

use geomon::Tick;

/// How often the wall clock moves the frontier.
const STEP: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(in crate::input) struct IdleClock {
    /// When the present silence became idleness, and the event time then.
    start: Option<(Instant, Tick)>,
}

impl IdleClock {
    /// The event time at `now`, for inputs idle `since` they `reached` a time, and how long it will stay so.
    pub(in crate::input) fn read(&mut self, since: Instant, reached: Tick, now: Instant) -> (Tick, Duration) {
        let base = self.start.filter(|start| start.0 == since).map_or(reached, |start| start.1);
        self.start = Some((since, base));
        let elapsed = now.saturating_duration_since(since).as_nanos() as u64;
        let step = STEP.as_nanos() as u64;
        (base.saturating_add(elapsed - elapsed % step), Duration::from_nanos(step - elapsed % step))
    }
}
