//! The account that keeps `auto` from ever costing much more than shipping every row.
//!
//! Each row that a report accounts for earns a little over one message, and each message spends one. Forwarding rows
//! never overdraws it, and a zone is granted only while it can also pay for the way back to forwarding.

use serde::{Deserialize, Serialize};

use crate::Tick;

const PER_ROW: f64 = 1.04;
/// A loan for each site, without which no first zone could be afforded.
const PER_SITE: f64 = 8.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Credit {
    balance: f64,
    most_sites: usize,
    rows: f64,
    first_tick: Option<Tick>,
}

impl Credit {
    /// Accounts for a report. `span` is the time window, if there is one.
    pub(super) fn earn(&mut self, tick: Tick, rows: u64, sites: usize, span: Option<u64>) {
        self.balance += PER_ROW * rows as f64 - 1.0 + PER_SITE * sites.saturating_sub(self.most_sites) as f64;
        (self.most_sites, self.rows) = (self.most_sites.max(sites), self.rows + rows as f64);
        // Savings of long ago must not fund a long spell of waste, but going back costs a window's rows in bytes.
        let elapsed = (tick - *self.first_tick.get_or_insert(tick)) as f64;
        let window = span.map_or(0.0, |span| self.rows * span as f64 / (elapsed + span as f64));
        self.balance = self.balance.min(1000.0 + 100.0 * sites as f64 + window);
    }

    pub(super) fn spend(&mut self, messages: usize) {
        self.balance -= messages as f64;
    }

    /// Whether it can pay for so many messages to or from each site.
    pub(super) fn covers(&self, each: f64, sites: usize) -> bool {
        self.balance >= each * sites as f64
    }
}
