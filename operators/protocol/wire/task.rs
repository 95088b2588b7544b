//! What a monitor's hub and hosts say to each other in a round.
//!
//! Hosts scan an epoch speculatively, and the hub replays their reports in order of tick. Only when a coordinator has to
//! speak do its sites go back, for another round.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bits::{Reader, Writer};
use crate::Tick;
use crate::job::Name;

/// What a site and a length take before its reports.
const MOST_FRAMING_BYTES: usize = 32;

/// One run of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Topic {
    /// The key's id, or 0 if the job has no keys.
    pub(crate) key: u64,
    /// The bundle's place in the run.
    pub(crate) bundle: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Task {
    /// Everything so far stands; scan the next epoch.
    Open { until: Tick },
    /// Go back on some topics, and scan on from there.
    Continue(Vec<Directive>),
}

impl Task {
    /// The next round of an epoch, which is its first if there are no directives. A host hears only of the sites that it
    /// may have, and gets no command that is for none of them.
    pub(crate) fn for_host(until: Tick, directives: &[Directive], may_have: impl Fn(u64) -> bool) -> Self {
        if directives.is_empty() {
            return Self::Open { until };
        }
        let narrowed = |broadcast: &Broadcast| {
            let sites: Vec<_> = broadcast.sites.iter().copied().filter(|&(site, _)| may_have(site)).collect();
            (!sites.is_empty()).then(|| Broadcast { body: broadcast.body.clone(), sites, polls: broadcast.polls })
        };
        let own = |directive: &Directive| Directive {
            broadcast: directive.broadcast.as_ref().and_then(narrowed),
            ..*directive
        };
        Self::Continue(directives.iter().map(own).collect())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Directive {
    pub(crate) topic: Topic,
    /// What the sites did before this tick stands, and the rest is undone.
    pub(crate) commit: Tick,
    /// To be obeyed at the tick before `commit`.
    pub(crate) broadcast: Option<Broadcast>,
    /// How many ticks to scan from there.
    pub(crate) stride: u64,
    pub(crate) allowance: Allowance,
}

/// How far a site may go before it waits to hear whether they stand. It holds until the next directive.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Allowance {
    pub(crate) reports: u32,
    /// They are for all the epochs until then together, and not for each.
    pub(crate) runs_down: bool,
    /// How many ticks to scan in the first round of a later epoch, if not all.
    pub(crate) first_stride: Option<u64>,
}

impl Directive {
    /// The first tick that is not to be scanned, in an epoch that ends at `until`.
    pub(crate) fn horizon(&self, until: Tick) -> Tick {
        self.commit.saturating_add(self.stride).min(until)
    }
}

/// One encoded command, for some sites.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Broadcast {
    #[serde(with = "serde_bytes")]
    pub(crate) body: Vec<u8>,
    /// In order of site, each with its encoded share.
    pub(crate) sites: Vec<(u64, u16)>,
    /// Another broadcast will follow at the same tick, so there is no use in scanning on. Only the hub needs to know.
    #[serde(skip)]
    pub(crate) polls: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    Scans(Vec<Scan>),
    /// Under the strategy that ships rows.
    Shipments(Vec<Shipment>),
}

/// What a host's sites have to say on a topic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scan {
    pub(crate) topic: Topic,
    /// The first tick that was not scanned, if the scan stopped short.
    pub(crate) stopped: Option<Tick>,
    /// The key's text, if a site joins. Like all that addresses a message, it is no part of the payload.
    pub(crate) key: Option<Arc<str>>,
    pub(crate) reports: Reports,
    /// The host that it is from, whose aliases it has. The hub fills this in.
    #[serde(skip)]
    pub(crate) host: usize,
}

impl Scan {
    /// It has nothing to say yet.
    pub(crate) fn new(topic: Topic) -> Self {
        Self { topic, stopped: None, key: None, reports: Reports::default(), host: 0 }
    }
}

/// How a scan names a site.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sender {
    /// By its place among the sites that its host has told of. An id is a hash, and longer than most reports.
    Alias(u32),
    Id(u64),
}

/// For each of some sites, its encoded reports and rows one after another. All are in one allocation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reports(#[serde(with = "serde_bytes")] Vec<u8>);

impl Reports {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Makes room for so many more bytes of one site.
    pub(crate) fn reserve(&mut self, bytes: usize) {
        self.0.reserve(MOST_FRAMING_BYTES + bytes);
    }

    pub(crate) fn push(&mut self, sender: Sender, encoded: &[u8]) {
        self.reserve(encoded.len());
        let mut head = Writer::new(&mut self.0);
        match sender {
            Sender::Alias(alias) => head.small(u64::from(alias) + 1),
            Sender::Id(id) => {
                head.small(0);
                head.bits(id, 64);
            }
        }
        head.small(encoded.len() as u64);
        drop(head);
        self.0.extend_from_slice(encoded);
    }

    /// Ends with a `None` if it is damaged.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Option<(Sender, &[u8])>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || (!rest.is_empty()).then(|| split_site(&mut rest)))
    }
}

/// Takes the first site and its reports from some bytes, or all of them if it cannot.
fn split_site<'a>(bytes: &mut &'a [u8]) -> Option<(Sender, &'a [u8])> {
    let from = &mut Reader::new(std::mem::take(bytes));
    let sender = match from.small()?.checked_sub(1) {
        Some(alias) => Sender::Alias(alias.try_into().ok()?),
        None => Sender::Id(from.bits(64)?),
    };
    let length = from.length()?;
    let (encoded, rest) = from.rest().split_at_checked(length)?;
    *bytes = rest;
    Some((sender, encoded))
}

/// A site's encoded rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shipment {
    pub(crate) key: Name,
    pub(crate) site: u64,
    /// The tick of the site's last row before these, so that the hub need not remember it.
    pub(crate) previous: Tick,
    #[serde(with = "serde_bytes")]
    pub(crate) rows: Vec<u8>,
}
