//! When a receiver that is failing is tried again, and for how long.

use std::time::{Duration, Instant};

use super::receiver::Setback;

/// From the start of one attempt to that of the next. Each gap is twice the one before, up to the longest.
const FIRST_GAP: Duration = Duration::from_millis(250);
const LONGEST_GAP: Duration = Duration::from_secs(15);
/// At the end of a job, which waits only so long.
const GAP_IN_HASTE: Duration = Duration::from_secs(1);
/// Short, so that the user hears of a silent receiver soon. It doubles, so that a slow one is not retried for ever.
const FIRST_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(25);

pub(super) struct Pacing {
    /// For the next attempt.
    pub timeout: Duration,
    /// When the last attempt began and the gap after it, if it failed.
    failed: Option<(Instant, Duration)>,
    /// The time that its `Retry-After` named.
    pub asked_for: Option<Instant>,
}

impl Default for Pacing {
    fn default() -> Self {
        Self { timeout: FIRST_TIMEOUT, failed: None, asked_for: None }
    }
}

impl Pacing {
    pub(super) fn is_failing(&self) -> bool {
        self.failed.is_some()
    }

    /// No attempt may begin before this.
    pub(super) fn next_attempt(&self, is_ending: bool) -> Option<Instant> {
        let (began, gap) = self.failed?;
        Some(began + if is_ending { gap.min(GAP_IN_HASTE) } else { gap }).max(self.asked_for)
    }

    pub(super) fn note_failure(&mut self, setback: &Setback, began: Instant, now: Instant) {
        let gap = self.failed.map_or(FIRST_GAP, |(_, gap)| LONGEST_GAP.min(2 * gap));
        self.failed = Some((began, gap));
        self.asked_for = setback.retry_after.map(|wait| now + wait);
        if setback.is_timeout {
            self.timeout = LONGEST_TIMEOUT.min(2 * self.timeout);
        }
    }

    /// A receiver that was slow to answer may be so again.
    pub(super) fn note_answer(&mut self, took: Duration) {
        *self = Self { timeout: (2 * took).clamp(FIRST_TIMEOUT, LONGEST_TIMEOUT), ..Self::default() };
    }
}
