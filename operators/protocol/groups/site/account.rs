//! The account that keeps a site from ever costing much more than shipping its rows, in messages or in bytes.
//!
//! Each row earns a little more than shipping it takes. The site pays for all that it sends and is sent, and keeps in
//! reserve what it would take to start shipping. It does that as soon as it cannot pay. A job costs what its sites do,
//! so the bound holds for the job, whatever its keys and rules.

use serde::{Deserialize, Serialize};

use super::window::{KeyedWindow, Mark};
use crate::query::Horizon;

/// What a row earns beyond its own cost, as a part of that.
pub(in crate::protocol::groups) const EARNED_BEYOND_SHIPPING: f64 = 0.08;
/// A loan, without which a site could not get as far as its first fences.
const LOAN_OF_MESSAGES: f64 = 24.0;
const LOAN_OF_BYTES: f64 = 256.0;
/// A command may overdraw the account, so one is first offered if it has more than so many bytes, and one more for
/// each so many of the site's rows. That overdraft and what rows earn come to less than a tenth.
pub(in crate::protocol::groups) const LARGEST_UNOFFERED: u64 = 64;
pub(in crate::protocol::groups) const ROWS_FOR_AN_UNOFFERED_BYTE: u64 = 64;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Account {
    messages: u64,
    bytes: u64,
    /// The hub has the rows before this, or had them. `None` if it lacks some that the site no longer has either.
    pub(super) shipped: Option<Mark>,
}

impl Account {
    pub(super) fn new() -> Self {
        Self { shipped: Some(Mark::default()), ..Self::default() }
    }

    /// Pays for one message.
    pub(super) fn spend(&mut self, bytes: usize) {
        self.messages += 1;
        self.bytes += bytes as u64;
    }

    /// Whether it can pay for one more message of so many bytes, and then still surrender.
    pub(super) fn covers(&self, horizon: Horizon, window: &KeyedWindow, bytes: u64) -> bool {
        let earned = |cost: u64| (1.0 + EARNED_BEYOND_SHIPPING) * cost as f64;
        let has_messages = (self.messages + 2) as f64 <= LOAN_OF_MESSAGES + earned(window.arrived.messages);
        let needed = self.bytes + bytes + self.reserve_bits(horizon, window) / 8;
        has_messages && needed as f64 <= LOAN_OF_BYTES + earned(window.arrived.bytes)
    }

    /// The first row that a transfer could go on from, if the site still has all since.
    pub(super) fn continuation(&self, window: &KeyedWindow) -> Option<Mark> {
        self.shipped.filter(|shipped| shipped.row >= window.departed.row)
    }

    /// About what a transfer takes.
    fn reserve_bits(&self, horizon: Horizon, window: &KeyedWindow) -> u64 {
        let KeyedWindow { arrived, departed, key_bits, .. } = *window;
        let continuation = self.continuation(window);
        if !horizon.keeps_rows {
            return continuation.map_or(key_bits, |shipped| arrived.bits - shipped.bits);
        }
        // A whole window needs the texts that its rows left to earlier ones. Those are put by as it fills.
        let start = continuation.unwrap_or(departed);
        let further_texts = key_bits.saturating_sub(arrived.text_bits - departed.text_bits);
        let filled = (arrived.row - start.row) as f64 / window.rows().max(1) as f64;
        arrived.bits - start.bits + (filled * further_texts as f64) as u64
    }
}
