//! The latest of all that the metrics show.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use geomon::fleet::{AgentStatus, HubStatus};
use geomon::{Cost, RuleCost, Tick};

use super::health::Health;
use crate::input::Clock;
use crate::sink::delivery::Courier;

pub(super) const FIRING: &str = "firing";
pub(super) const STATES: [&str; 3] = [FIRING, "ok", "undefined"];

pub(super) type RuleAndKey = (String, Option<String>);

#[derive(Clone, Default)]
pub(super) struct Readings {
    pub answers: BTreeMap<RuleAndKey, Answer>,
    pub inputs: BTreeMap<String, Input>,
    pub rows: u64,
    pub rejected_rows: u64,
    pub cost: Cost,
    /// The job, where this process coordinates it.
    pub outline: Option<Arc<Outline>>,
    /// In the order of the outline's rules.
    pub rule_costs: Arc<[RuleCost]>,
    /// Just for a hub.
    pub fleet: Option<Arc<Fleet>>,
    /// Just with a webhook.
    pub courier: Option<Courier>,
    pub health: Health,
}

pub(super) struct Fleet {
    pub status: HubStatus,
    pub clock: Clock,
}

impl Fleet {
    pub(super) fn last_answered(&self) -> Option<Tick> {
        self.status.answered_until.checked_sub(1)
    }

    /// A lag in seconds, or in rows for a job without times.
    pub(super) fn lag_of(&self, agent: &AgentStatus) -> Option<f64> {
        let in_unit =
            |ticks| if self.clock == Clock::Rows { ticks as f64 } else { Duration::from_nanos(ticks).as_secs_f64() };
        agent.lag.map(in_unit)
    }
}

/// What decides which series a job has.
pub(super) struct Outline {
    pub labels: Vec<String>,
    pub watches: bool,
    pub is_keyed: bool,
    /// A sketch has no shipping to compare with.
    pub counts_shipping: bool,
}

#[derive(Clone, Default)]
pub(super) struct Answer {
    /// `None` for a value, and for a key that has an estimate but has had no answer.
    pub state: Option<&'static str>,
    pub estimate: Estimate,
    /// The monitor let the key go while it was firing, so it is shown only until it stops.
    pub is_forgotten: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    /// `None` while it is undefined.
    pub value: Option<f64>,
    /// The least and the greatest that the true value can be, if that is known.
    pub range: Option<(f64, f64)>,
}

impl Estimate {
    /// A value of which nothing is proved could be anything.
    pub(super) fn bounds(self) -> (f64, f64) {
        match self.value {
            Some(_) => self.range.unwrap_or((f64::NEG_INFINITY, f64::INFINITY)),
            None => (f64::NAN, f64::NAN),
        }
    }
}

#[derive(Clone)]
pub(super) struct Input {
    pub heard_at: Instant,
    pub event_time: Option<f64>,
    pub latest: Option<Tick>,
    /// That of a live input.
    pub path: Option<PathBuf>,
}

impl Input {
    /// A file that another input holds back is not read, so only its time of change shows that it is alive.
    pub(super) fn silence(&self) -> Duration {
        let file = self.path.as_ref().and_then(|path| path.metadata().ok()).filter(|file| file.is_file());
        let unchanged_for = file.and_then(|file| file.modified().ok()?.elapsed().ok());
        self.heard_at.elapsed().min(unchanged_for.unwrap_or(Duration::MAX))
    }
}
