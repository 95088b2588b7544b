//! What a job read, and what it cost.

use std::collections::BTreeMap;

use geomon::{Cost, RuleCost};
use serde::Serialize;

use crate::job::{Ask, Job};

/// Over all processes, and since the job's first start.
#[derive(Default, Serialize)]
pub(crate) struct Stats {
    pub rows: u64,
    pub rejected_rows: u64,
    pub sites: u64,
    pub messages: u64,
    pub payload_bytes: u64,
    /// What `--strategy central` would have sent. A sketch has no such strategy.
    pub shipping_bytes: Option<u64>,
    /// The part of `payload_bytes` that was sent before `shipping_bytes` was counted.
    pub uncompared_bytes: u64,
    pub socket_bytes: u64,
    /// The rows that passed `--where`, which is what shipping them would have taken in messages.
    pub windowed_rows: u64,
    /// If so, `central` ships sums in place of rows: `shipping_bytes` is of those, and its messages are not counted.
    #[serde(skip)]
    pub has_step: bool,
    /// Just for a hub that was stopped: its agents may have read and spoken of rows that they had yet to count.
    #[serde(skip)]
    pub lacks_last_rows: bool,
    /// By column, in process 0's input.
    pub null_values: BTreeMap<String, u64>,
    /// Whether a signal to any process ended the job before its input did.
    pub interrupted: bool,
    /// One for each rule, in order. They add up to no more than the whole.
    pub rules: Vec<RuleStats>,
}

impl Stats {
    /// With all that the operator counts, and nothing of the reading or the sockets.
    pub(crate) fn of_cost(job: &Job, cost: &Cost, rule_costs: &[RuleCost]) -> Self {
        let part = |(rule, part): (String, &RuleCost)| RuleStats {
            rule,
            messages: part.messages,
            payload_bytes: part.payload_bytes,
        };
        Self {
            sites: cost.sites,
            messages: cost.messages,
            payload_bytes: cost.payload_bytes,
            shipping_bytes: (!matches!(job.ask, Ask::Sketch(_))).then_some(cost.shipping_bytes),
            uncompared_bytes: cost.uncompared_bytes,
            windowed_rows: cost.rows,
            has_step: job.query.step.is_some(),
            rules: job.ask.labels().into_iter().zip(rule_costs).map(part).collect(),
            ..Self::default()
        }
    }
}

/// One rule's part of the cost.
#[derive(Serialize)]
pub(crate) struct RuleStats {
    /// Its name, else its text.
    pub rule: String,
    pub messages: u64,
    pub payload_bytes: u64,
}
