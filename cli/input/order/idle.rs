//! `--idle-timeout`: event time while every input is silent.

use std::time::{Duration, Instant, SystemTime};

use geomon::Tick;

use crate::input::clock::tick_of;

/// How often the wall clock moves the frontier.
const STEP: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(in crate::input) struct IdleClock {
    /// When the present silence became idleness, and the event time then.
    start: Option<(Instant, Tick)>,
}

/// The tick of the wall clock's time, so long ago.
pub(in crate::input) fn wall_tick(ago: Duration) -> Tick {
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    // Whole seconds, since it is printed.
    tick_of(i128::from(now.saturating_sub(ago).as_secs()) * 1_000_000_000).unwrap_or(0)
}

impl IdleClock {
    /// The event time at which the present idleness began.
    pub(in crate::input) fn base(&self) -> Tick {
        self.start.map_or(0, |start| start.1)
    }

    /// The event time at `now`, for inputs idle `since` they `reached` a time, and how long it will stay so.
    pub(in crate::input) fn read(&mut self, since: Instant, reached: Tick, now: Instant) -> (Tick, Duration) {
        let base = self.start.filter(|start| start.0 == since).map_or(reached, |start| start.1);
        self.start = Some((since, base));
        let elapsed = now.saturating_duration_since(since).as_nanos() as u64;
        let step = STEP.as_nanos() as u64;
        (base.saturating_add(elapsed - elapsed % step), Duration::from_nanos(step - elapsed % step))
    }
}
