//! What a job read, and what it cost.

use std::collections::BTreeMap;

use serde::Serialize;

/// Over all processes, and since the job's first start.
#[derive(Serialize)]
pub(crate) struct Stats {
    pub rows: u64,
    pub rejected_rows: u64,
    pub sites: u64,
    pub messages: u64,
    pub payload_bytes: u64,
    pub socket_bytes: u64,
    /// The rows that passed `--where`, which is what shipping them would have taken in messages.
    pub windowed_rows: u64,
    /// By column, in process 0's input.
    pub null_values: BTreeMap<String, u64>,
    /// Whether a signal to any process ended the job before its input did.
    pub interrupted: bool,
}
