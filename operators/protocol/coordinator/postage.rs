//! Counts messages. All that one site sends in one exchange is one message, whatever its topics, and so is all that it
//! is sent.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::Tick;
use crate::protocol::rounds::Ledger;
use crate::protocol::run::Run;

/// With so many, few transfers share a bucket by chance.
const BUCKETS_FOR_A_TRANSFER: usize = 8;

/// What one topic's coordinator and one site say to each other at one time, in one direction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Transfer {
    pub(super) tick: Tick,
    /// Its turn within the tick: 0 for what the site says unasked, 1 for the first broadcast, 2 for the reply to that.
    pub(super) turn: u32,
    pub(super) site: u64,
    /// The rule on whose account it is.
    pub(super) rule: usize,
}

pub(super) struct Postage {
    /// The open epoch's transfers, where several may be one message. Topics are replayed one after another, so that is
    /// known only at its end.
    pending: Option<Vec<Transfer>>,
    /// Where rows are shipped, they are the messages, and the transfers never leave the hub.
    is_free: bool,
    is_traced: bool,
}

impl Postage {
    pub(super) fn new(run: &Run) -> Self {
        let job = &*run.job;
        let has_many_topics = job.settings.keyed || run.bundles.len() > 1;
        Self {
            pending: (has_many_topics && !job.conduct.keeps_topics_apart).then(Vec::new),
            is_free: job.conduct.ships_rows,
            is_traced: job.settings.traced,
        }
    }

    #[inline]
    pub(super) fn charge(&mut self, ledger: &mut Ledger, transfer: Transfer, bytes: usize) {
        if self.is_free {
            return;
        }
        ledger.charge_rule(transfer.rule, 0, bytes);
        match &mut self.pending {
            Some(pending) => pending.push(transfer),
            None => count(ledger, transfer, self.is_traced),
        }
    }

    pub(super) fn end_epoch(&mut self, ledger: &mut Ledger) {
        let Some(pending) = &mut self.pending else { return };
        if !self.is_traced {
            take_lone(pending, |transfer| count(ledger, transfer, false));
        }
        pending.sort_unstable();
        pending.dedup_by_key(|transfer| Transfer { rule: 0, ..*transfer });
        for transfer in pending.drain(..) {
            count(ledger, transfer, self.is_traced);
        }
    }
}

/// Removes most of the transfers that are a message by themselves, which is much quicker than sorting them.
fn take_lone(transfers: &mut Vec<Transfer>, mut visit: impl FnMut(Transfer)) {
    let buckets = (BUCKETS_FOR_A_TRANSFER * transfers.len()).next_power_of_two();
    let hasher = FixedState::default();
    let bucket_of = |transfer: &Transfer| hasher.hash_one((transfer.tick, transfer.site)) as usize & (buckets - 1);
    let mut counts = vec![0u8; buckets];
    for transfer in transfers.iter() {
        let count = &mut counts[bucket_of(transfer)];
        *count = count.saturating_add(1);
    }
    transfers.retain(|&transfer| {
        let is_lone = counts[bucket_of(&transfer)] == 1;
        if is_lone {
            visit(transfer);
        }
        !is_lone
    });
}

fn count(ledger: &mut Ledger, message: Transfer, is_traced: bool) {
    ledger.charge_rule(message.rule, 1, 0);
    if is_traced {
        ledger.trace(message.tick, message.site);
    }
}
