//! What a job read, and what it cost.

use std::collections::BTreeMap;

use serde::Serialize;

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
    /// By column, in process 0's input.
    pub null_values: BTreeMap<String, u64>,
    /// Whether a signal to any process ended the job before its input did.
    pub interrupted: bool,
    /// One for each rule, in order. They add up to no more than the whole.
    pub rules: Vec<RuleStats>,
}

/// One rule's part of the cost.
#[derive(Serialize)]
pub(crate) struct RuleStats {
    /// Its name, else its text.
    pub rule: String,
    pub messages: u64,
    pub payload_bytes: u64,
}
