//! How far a topic's sites are to scan in the next round. What lies beyond the next broadcast is wasted, and a round that
//! stops short of it takes another. No message that stands depends on any of this.

use crate::protocol::wire::Allowance;

/// Sums that are seldom reported are so quick to scan that, between workers, guessing this many times further beats
/// another round.
const QUICK_SCAN_REACH: u64 = 4;
const ROWS_FOR_A_SELDOM_REPORT: u64 = 4;
/// Within one worker a round is so cheap that the first after a broadcast goes only one part in so many of the way.
const LOCAL_CAUTION: u64 = 3;
/// A site may make twice the reports that last stood and a few more, which bounds what a broadcast can waste.
const LEAST_ALLOWANCE: u32 = 3;
const MOST_ALLOWANCE: u32 = 1 << 12;
/// A round's envelopes cost about as much as so many shipped rows.
const ROWS_WORTH_A_ROUND: f64 = 36.0;
/// A rate of rows that is taken from one round is rough, so the next goes only this part of the way.
const SURE_CALM: f64 = 0.6;

/// What stood of a topic's last round.
pub(super) struct Round {
    pub(super) ticks: u64,
    /// The sites that spoke, their messages, the most from any one, and the rows that they accounted for.
    pub(super) sites: usize,
    pub(super) messages: usize,
    pub(super) most_messages: usize,
    pub(super) rows: u64,
    pub(super) ended_in_a_broadcast: bool,
}

pub(super) struct Outlook {
    /// There is more than one host, so a round costs more than a call, and what is wasted may have crossed a network.
    pub(super) is_spread: bool,
    pub(super) is_keyed: bool,
    /// Its sites have only sums, and do not wait for a reply to each report.
    pub(super) scans_quickly: bool,
    /// About how many messages will come before any broadcast, if the policy can tell.
    pub(super) calm: Option<f64>,
}

pub(super) struct Guess {
    /// As in a [`Directive`](crate::protocol::wire::Directive).
    pub(super) stride: u64,
    pub(super) allowance: Allowance,
}

impl Guess {
    /// About as far as the last round went, or twice as far if that ended without a broadcast.
    pub(super) fn after(last: &Round, outlook: &Outlook) -> Self {
        let growth: u32 = if last.ended_in_a_broadcast { 1 } else { 2 };
        let ticks = last.ticks.max(1);
        let is_quiet = last.rows >= ROWS_FOR_A_SELDOM_REPORT * last.messages as u64;
        let most = last.most_messages as u32;
        // Where sites speak at most rows, what they say in vain would soon be more than all their rows.
        let more = match (outlook.is_spread && !is_quiet, last.ended_in_a_broadcast) {
            (true, true) => most.min(LEAST_ALLOWANCE),
            (true, false) => 2 * most,
            (false, _) => 2 * growth * most,
        };
        let allowance = (LEAST_ALLOWANCE + more).min(MOST_ALLOWANCE);
        let stride = match outlook.calm {
            Some(calm) if outlook.is_spread && !is_quiet && last.messages > 0 => return Self::of_chatter(last, calm),
            _ if outlook.is_spread && outlook.scans_quickly && is_quiet => {
                ticks.saturating_mul(QUICK_SCAN_REACH * u64::from(growth))
            }
            _ if !outlook.is_spread && last.ended_in_a_broadcast => ticks.div_ceil(LOCAL_CAUTION),
            _ => ticks.saturating_mul(growth.into()),
        };
        // A key's next epoch may be any time later, and so one stride says little of it.
        let first_stride = (!outlook.is_spread && !outlook.is_keyed).then(|| ticks.saturating_mul(growth.into()));
        Self { stride, allowance: Allowance { reports: allowance, runs_down: false, first_stride } }
    }

    /// For sites that speak at most rows: as far as the calm is likely to last, going by the last round's rate.
    fn of_chatter(last: &Round, calm: f64) -> Self {
        let sites = last.sites as f64;
        let rows = SURE_CALM * calm + ROWS_WORTH_A_ROUND.max(sites);
        let stride = (rows * last.ticks as f64 / last.messages as f64) as u64;
        // This is what bounds the first rounds of later epochs, which have no stride.
        let each = rows * (last.most_messages as f64 / last.messages as f64).max(1.0 / sites);
        let reports = (each as u32).saturating_add(LEAST_ALLOWANCE);
        Self { stride: stride.max(1), allowance: Allowance { reports, runs_down: true, first_stride: None } }
    }
}
