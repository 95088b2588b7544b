//! The latest of all that the metrics show.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use geomon::{Cost, RuleCost};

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
    pub estimate: Option<f64>,
    /// The monitor let the key go while it was firing, so it is shown only until it stops.
    pub is_forgotten: bool,
}

#[derive(Clone)]
pub(super) struct Input {
    pub heard_at: Instant,
    pub event_time: Option<f64>,
}
