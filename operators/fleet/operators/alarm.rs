//! An operator's clock, which has it scheduled by a deadline.

use std::time::{Duration, Instant};

use timely::scheduling::Activator;

pub(super) struct Alarm {
    start: Instant,
    activator: Activator,
    /// Timely cannot take a wake-up back, so none is asked for while an earlier one is to come.
    rings_at: Duration,
}

impl Alarm {
    pub(super) fn new(activator: Activator) -> Self {
        Self { start: Instant::now(), activator, rings_at: Duration::ZERO }
    }

    pub(super) fn now(&self) -> Duration {
        self.start.elapsed()
    }

    pub(super) fn set(&mut self, deadline: Option<Duration>) {
        let now = self.now();
        if let Some(deadline) = deadline.filter(|&deadline| deadline < self.rings_at || self.rings_at <= now) {
            self.rings_at = deadline;
            self.activator.activate_after(deadline.saturating_sub(now));
        }
    }
}
