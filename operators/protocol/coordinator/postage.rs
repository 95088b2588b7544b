//! Counts messages. All that one site sends in one exchange is one message, whatever its topics, and so is all that it
//! is sent.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::protocol::rounds::Ledger;
use crate::protocol::run::Run;
use crate::protocol::wire::{Reader, Writer};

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

/// What another worker's coordinators have exchanged. Only the hub can tell which transfers are one message.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Waybill {
    /// For each rule.
    bytes: Vec<u64>,
    /// So many transfers, each as its tick less the one before, its turn, its site's place in `sites`, and its rule.
    count: usize,
    #[serde(with = "serde_bytes")]
    transfers: Vec<u8>,
    sites: Vec<u64>,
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

    /// Takes the transfers so far, and the bytes that they have been charged to a ledger.
    pub(super) fn take_waybill(&mut self, ledger: &mut Ledger) -> Waybill {
        let mut waybill = Waybill { bytes: ledger.take_bytes(), ..Waybill::default() };
        let mut places = HashMap::default();
        let mut last_tick = 0;
        let mut out = Writer::new(&mut waybill.transfers);
        for Transfer { tick, turn, site, rule } in self.pending.iter_mut().flat_map(|pending| pending.drain(..)) {
            let place = *places.entry(site).or_insert_with(|| {
                waybill.sites.push(site);
                waybill.sites.len() as u64 - 1
            });
            out.flag(tick < last_tick);
            out.round(tick.abs_diff(last_tick));
            for number in [turn.into(), place, rule as u64] {
                out.small(number);
            }
            last_tick = tick;
            waybill.count += 1;
        }
        drop(out);
        waybill
    }

    /// `None` if it is damaged.
    pub(super) fn add_waybill(&mut self, run: &Run, ledger: &mut Ledger, waybill: &Waybill) -> Option<()> {
        let rules = run.job.plan.rules.len();
        for (rule, &bytes) in (0..rules).zip(&waybill.bytes) {
            ledger.charge_rule(rule, 0, bytes as usize);
        }
        let pending = self.pending.as_mut()?;
        let from = &mut Reader::new(&waybill.transfers);
        let mut tick: Tick = 0;
        for _ in 0..waybill.count {
            tick = if from.flag()? { tick.checked_sub(from.round()?)? } else { tick.checked_add(from.round()?)? };
            let turn = from.small()? as u32;
            let site = *waybill.sites.get(from.small()? as usize)?;
            let rule = Some(from.small()? as usize).filter(|&rule| rule < rules)?;
            pending.push(Transfer { tick, turn, site, rule });
        }
        Some(())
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
