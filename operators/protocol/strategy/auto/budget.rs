//! The account that keeps `auto` from ever costing much more than shipping every row.
//!
//! Each row that a report accounts for earns a little over one message, and each message spends one. Forwarding rows
//! never overdraws it, and a zone is granted only while it can also pay for the way back to forwarding.

use serde::{Deserialize, Serialize};

use crate::Tick;

/// What is above 1 is all that a value which hovers can cost beyond shipping.
const PER_ROW: f64 = 1.04;
/// A loan for each site, without which no first zone could be afforded.
const PER_SITE: f64 = 8.0;
/// Savings of long ago must not fund a long spell of waste, so only about a hundred broadcasts' worth is kept.
const MOST_SAVED: f64 = 1000.0;
const MOST_SAVED_PER_SITE: f64 = 100.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Budget {
    /// In messages.
    balance: f64,
    /// How many sites have had their loan.
    most_sites: usize,
    rows: f64,
    first_tick: Option<Tick>,
}

impl Budget {
    /// Accounts for a report. `span` is the time window, if there is one.
    pub(super) fn earn(&mut self, tick: Tick, rows: u64, sites: usize, span: Option<u64>) {
        let new_sites = sites.saturating_sub(self.most_sites);
        self.balance += PER_ROW * rows as f64 - 1.0 + PER_SITE * new_sites as f64;
        self.most_sites += new_sites;
        self.rows += rows as f64;

        // Going back to forwarding costs a window's rows in bytes, so that much more may be saved.
        let elapsed = (tick - *self.first_tick.get_or_insert(tick)) as f64;
        let window_rows = span.map_or(0.0, |span| self.rows * span as f64 / (elapsed + span as f64));
        self.balance = self.balance.min(MOST_SAVED + MOST_SAVED_PER_SITE * sites as f64 + window_rows);
    }

    pub(super) fn spend(&mut self, messages: usize) {
        self.balance -= messages as f64;
    }

    /// Whether it can pay for so many messages to or from each site.
    pub(super) fn covers(&self, each: f64, sites: usize) -> bool {
        self.balance >= each * sites as f64
    }
}
