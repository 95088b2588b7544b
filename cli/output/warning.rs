//! Warnings of a trouble that lasts, spaced so that they do not flood a log.

use std::time::{Duration, Instant};

use super::text::tell;

/// The gap after the first warning. Each later one is twice as long, up to the longest.
const FIRST_GAP: Duration = Duration::from_secs(60);
const LONGEST_GAP: Duration = Duration::from_secs(3600);

pub(crate) fn warn(message: &str) {
    tell(&format!("warning: {message}"));
}

#[derive(Default)]
pub(crate) struct Reminder {
    /// The last warning, and the gap after it.
    last: Option<(Instant, Duration)>,
}

impl Reminder {
    /// Warns, unless it is too soon.
    pub(crate) fn warn(&mut self, message: impl FnOnce() -> String) {
        if self.is_due(Instant::now()) {
            warn(&message());
        }
    }

    fn is_due(&mut self, now: Instant) -> bool {
        let gap = match self.last {
            Some((at, gap)) if now < at + gap => return false,
            Some((at, gap)) if now < at + 2 * gap => LONGEST_GAP.min(2 * gap),
            // A trouble that comes back after a long time is a new one.
            _ => FIRST_GAP,
        };
        self.last = Some((now, gap));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_trouble_is_told_ever_more_seldom() {
        let start = Instant::now();
        let mut reminder = Reminder::default();
        let told: Vec<u64> =
            (0..200).filter(|minute| reminder.is_due(start + Duration::from_secs(60 * minute))).collect();
        assert_eq!(told, [0, 1, 3, 7, 15, 31, 63, 123, 183]);
    }
}
