//! The accounts that keep `auto` from ever costing much more than shipping every row, in messages or in bytes.
//!
//! Each row earns a little more than shipping it would cost, and all that is sent is paid for. Shipping never overdraws
//! them, and a zone is granted only while they can also pay for the way back. The rows that the way back takes are
//! paid for by their sites, which hold that much back from the credit that they report.

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::job::Settings;
use crate::protocol::strategy::policy::Receipt;
use crate::protocol::wire::CREDIT_UNIT;
use crate::query::Bundle;

/// What a row earns for each 100 bytes of shipping it.
pub(crate) const BYTES_PERCENT: i64 = 108;
/// So many rows earn enough messages for a site with no loan to join with their total, and then to go to shipping.
pub(crate) const ROWS_WORTH_A_VECTOR: u64 = 8;

/// How a topic is funded.
struct Terms {
    /// The messages that a row earns. What is above 1 is all that a value which hovers can cost beyond shipping.
    per_row: f64,
    /// The messages that each site brings, without which a first zone would take long to afford.
    loan: f64,
    /// The bytes that each site brings, in grants, and what each of the first few brings besides. While a window first
    /// fills, its rows' credit is held back, and zones are replaced often.
    grants_lent: f64,
    more_grants_lent: f64,
    /// What is kept for each site's report at the tick that ends a zone, and for its handover, if no loan covers them.
    deposit: f64,
}

const UNKEYED: Terms = Terms { per_row: 1.04, loan: 8.0, grants_lent: 1.25, more_grants_lent: 11.0, deposit: 0.0 };
/// Keys may be countless, so none has a loan, and rows earn more in its place.
const KEYED: Terms = Terms { per_row: 1.08, loan: 0.0, grants_lent: 0.0, more_grants_lent: 0.0, deposit: 2.0 };

/// Savings of long ago must not fund a long spell of waste, so only about a hundred broadcasts' worth is kept.
const MOST_SAVED: f64 = 1000.0;
const MOST_SAVED_PER_SITE: f64 = 100.0;

/// A loan counts a grant at first as a guess from the size of the vectors, and then as the largest that is wanted.
const GRANT_BYTES_PER_PART: usize = 16;
const GRANT_BYTES_PER_SUM: usize = 16;
const GRANT_BYTES_PER_FEED: usize = 32;
/// It counts as no more than this, unless the sums alone take more. Their rows are then large too.
const MOST_GRANT_BYTES: usize = 320;
/// Only so many sites bring the larger loan, or among many sites it would be much of what shipping costs.
const FIRST_FEW: usize = 32;
/// This part of all earnings pays the bytes back, so that a long job costs no more for having had them.
const REPAID: f64 = 0.04;
/// Bytes are ample while they would pay for so many broadcasts.
const AMPLE_BROADCASTS: f64 = 10.0;
/// After zones have lost bytes, the next try waits until it has so many broadcasts' worth, and longer each time.
const LEAST_STAKE: f64 = 3.0;
const STAKE_GROWTH: f64 = 1.5;
/// A spell of zones is a waste if it loses more than this part of a row's bytes for each message that it spares. A value
/// that hovers would spend all its savings so, on many rounds. After so many, each forgoes a part of what it could spend.
const WASTE: f64 = 0.5;
const WASTED_BEFORE_FORGOING: u32 = 2;
const FORGONE: f64 = 0.7;
/// What an order to ship and a handover take, besides the site's drift and its rows.
const WAY_BACK_BYTES: f64 = 6.0;
/// How much of the size of a large report is remembered at the next.
const REPORT_MEMORY: f64 = 0.9;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Budget {
    is_keyed: bool,
    messages: f64,
    bytes: f64,
    /// How many sites have brought their loans, the size of a grant that those are for, and the most that it can be.
    most_sites: usize,
    lent_grant_bytes: usize,
    most_grant_bytes: usize,
    /// The bytes that have been lent, and how many of them are still owed.
    lent: f64,
    debt: f64,
    /// About the size of the larger of recent reports.
    report_bytes: f64,
    /// The bytes that it had when the sites last left shipping, and must have before they next do.
    staked: f64,
    stake: f64,
    /// How many fewer messages than rows there have been since then, and about the size that a shipped row had.
    spared: f64,
    row_bytes: f64,
    /// How many spells have been a waste, since one last gained bytes.
    wasted_spells: u32,
    /// All the rows so far, and the tick of the first.
    rows: f64,
    first_tick: Option<Tick>,
}

impl Budget {
    pub(super) fn new(settings: &Settings, bundle: &Bundle) -> Self {
        let sums: usize = bundle.parts.iter().map(|part| part.plan.model.width()).sum();
        let feeds: usize = bundle.parts.iter().map(|part| part.plan.feeds.len()).sum();
        let for_sums = GRANT_BYTES_PER_SUM * sums;
        let guess = for_sums + GRANT_BYTES_PER_FEED * feeds + GRANT_BYTES_PER_PART * bundle.parts.len();
        let most_grant_bytes = MOST_GRANT_BYTES.max(for_sums);
        // Reports of a spread list many cells, and in the first window the credit of their rows is still held back.
        let has_spreads = bundle.parts.iter().any(|part| part.plan.model.has_spreads());
        let lent_grant_bytes = if has_spreads { most_grant_bytes } else { guess.min(most_grant_bytes) };
        Self { is_keyed: settings.keyed, lent_grant_bytes, most_grant_bytes, ..Self::default() }
    }

    #[inline]
    fn terms(&self) -> Terms {
        if self.is_keyed { KEYED } else { UNKEYED }
    }

    /// Accounts for a site's message.
    #[inline(always)]
    pub(super) fn earn(&mut self, heard: Receipt, settings: &Settings) {
        if heard.sites > self.most_sites {
            self.messages += self.terms().loan * (heard.sites - self.most_sites) as f64;
            self.most_sites = heard.sites;
            self.borrow_for(self.lent_grant_bytes);
        }
        self.earn_messages(heard, settings);
        let bytes = heard.bytes as f64;
        let earned = match heard.credit {
            Some(credit) => credit as f64 * CREDIT_UNIT as f64,
            None => bytes * BYTES_PERCENT as f64 / 100.0,
        };
        let repaid = self.debt.min(REPAID * earned.max(0.0));
        self.debt -= repaid;
        self.bytes += earned - repaid - bytes;
        if !heard.is_new && !heard.has_handover {
            self.report_bytes = bytes.max(REPORT_MEMORY * self.report_bytes);
        }
    }

    /// Raises the loan of bytes to what the sites bring for grants of this size.
    pub(super) fn borrow_for(&mut self, grant_bytes: usize) {
        self.lent_grant_bytes = grant_bytes.clamp(self.lent_grant_bytes, self.most_grant_bytes);
        let terms = self.terms();
        let from_all = terms.grants_lent * self.most_sites as f64;
        let from_first = terms.more_grants_lent * self.most_sites.min(FIRST_FEW) as f64;
        let more = (from_all + from_first) * self.lent_grant_bytes as f64 - self.lent;
        self.lent += more;
        self.debt += more;
        self.bytes += more;
    }

    #[inline(always)]
    fn earn_messages(&mut self, heard: Receipt, settings: &Settings) {
        // A site that sends its sums at every step would join with one message, however many panes it has by then.
        let joins_with_panes = settings.steps.is_some() && heard.is_new;
        let rows = if joins_with_panes { 1.0 } else { heard.rows as f64 };
        self.messages += self.terms().per_row * rows - 1.0;
        self.spared += rows - 1.0;
        self.rows += rows;

        // Going back to shipping sends a window's rows, which is worth that many more messages to put off.
        let tick = heard.tick;
        let elapsed = tick.saturating_sub(*self.first_tick.get_or_insert(tick)) as f64;
        let window_rows = settings.span().map_or(0.0, |span| self.rows * span as f64 / (elapsed + span as f64));
        self.messages = self.messages.min(MOST_SAVED + MOST_SAVED_PER_SITE * heard.sites as f64 + window_rows);
    }

    /// Pays for a broadcast of so many bytes to each site.
    pub(super) fn spend(&mut self, sites: usize, bytes_each: usize) {
        self.messages -= sites as f64;
        self.spared -= sites as f64;
        self.bytes -= (sites * bytes_each) as f64;
    }

    /// Whether it can pay for so many messages to or from each site, one of them a grant of so many bytes, and still
    /// for the way back.
    #[inline]
    pub(super) fn covers(&self, each: f64, grant_bytes: usize, sites: usize) -> bool {
        let messages = each + self.terms().deposit;
        self.messages >= messages * sites as f64 && self.bytes_beyond(grant_bytes, sites) >= 0.0
    }

    /// What would be left after a grant of so many bytes to each site, and the way back.
    #[inline]
    fn bytes_beyond(&self, grant_bytes: usize, sites: usize) -> f64 {
        let each = grant_bytes as f64 + (1.0 + self.terms().deposit) * self.report_bytes + WAY_BACK_BYTES;
        self.bytes - each * sites as f64
    }

    /// Whether it may come to cover so many messages for each site, once it has had so many more shipped rows.
    #[inline]
    pub(super) fn may_cover_after(&self, rows: usize, each: f64, sites: usize) -> bool {
        let terms = self.terms();
        let earned = (terms.per_row - 1.0) * rows as f64;
        terms.loan > 0.0 || self.messages + earned >= (each + terms.deposit) * sites as f64
    }

    /// About how many shipped rows of a size it takes to have its stake, and to cover so many messages for each site.
    pub(super) fn rows_to_cover(&self, each: f64, sites: usize, row_bytes: f64) -> f64 {
        let terms = self.terms();
        let for_messages = ((each + terms.deposit) * sites as f64 - self.messages) / (terms.per_row - 1.0);
        let for_stake = (self.stake - self.bytes) / (row_bytes.max(1.0) * (BYTES_PERCENT as f64 / 100.0 - 1.0));
        if row_bytes > 0.0 { for_messages.max(for_stake) } else { for_messages }
    }

    /// From 0 to 1: how nearly it is bytes that will run out, if each site is sent grants of this size.
    pub(super) fn scarcity(&self, grant_bytes: usize, sites: usize) -> f64 {
        (AMPLE_BROADCASTS * (grant_bytes * sites) as f64 / self.bytes.max(1.0)).min(1.0)
    }

    /// Whether it has saved up enough to leave shipping.
    pub(super) fn has_stake(&self) -> bool {
        self.bytes >= self.stake
    }

    /// Notes that so many sites leave shipping, with a grant that it covers.
    pub(super) fn begin_spell(&mut self, grant_bytes: usize, sites: usize) {
        if self.wasted_spells >= WASTED_BEFORE_FORGOING {
            self.bytes -= FORGONE * self.bytes_beyond(grant_bytes, sites);
        }
        self.staked = self.bytes;
        self.spared = 0.0;
        self.row_bytes = self.report_bytes;
    }

    /// Notes that the sites go back to shipping, from zones whose broadcast took so many bytes in all.
    pub(super) fn end_spell(&mut self, broadcast_bytes: usize) {
        let raised = (STAKE_GROWTH * self.stake).max(LEAST_STAKE * broadcast_bytes as f64);
        let lost = self.staked - self.bytes;
        if lost > 0.0 {
            self.stake = raised;
            self.wasted_spells += u32::from(lost > WASTE * self.row_bytes * self.spared);
        } else {
            self.stake = 0.0;
            self.wasted_spells = 0;
        }
    }
}
