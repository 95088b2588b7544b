//! A hub's warnings about its peers, of which there can be any number.

use std::time::{Duration, Instant};

use crate::output::text::{counted, shortened};
use crate::output::warn;

const PERIOD: Duration = Duration::from_secs(60);
const MOST_IN_A_PERIOD: u64 = 60;
const LONGEST: usize = 500;

/// A peer's words, on one line and of bounded length.
pub(super) fn from_peer(text: &str) -> String {
    shortened(text, LONGEST)
}

pub(super) struct Notices {
    period_start: Instant,
    /// In this period, whether told or not.
    count: u64,
}

impl Notices {
    pub(super) fn new() -> Self {
        Self { period_start: Instant::now(), count: 0 }
    }

    /// `problem` reads on from the name.
    pub(super) fn tell(&mut self, agent: Option<&str>, problem: &str) {
        if self.period_start.elapsed() >= PERIOD {
            self.end_period();
        }
        self.count += 1;
        match agent {
            _ if self.count > MOST_IN_A_PERIOD + 1 => {}
            _ if self.count > MOST_IN_A_PERIOD => warn("there are more warnings of peers than a minute has room for"),
            Some(agent) => warn(&format!("agent {} {}", from_peer(agent), from_peer(problem))),
            None => warn(&format!("a visitor {}", from_peer(problem))),
        }
    }

    pub(super) fn end_period(&mut self) {
        if self.count > MOST_IN_A_PERIOD {
            warn(&format!("left out {} of peers", counted(self.count - MOST_IN_A_PERIOD, "warning")));
        }
        *self = Self::new();
    }
}
