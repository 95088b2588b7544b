//! What a monitor's hub and hosts say to each other in a round.
//!
//! Hosts scan an epoch speculatively, and the hub replays their reports in order of tick. Only when a coordinator has to
//! speak do its sites go back, for another round.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Tick;
use crate::job::Name;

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Directive {
    pub(crate) topic: Topic,
    /// What the sites did before this tick stands, and the rest is undone.
    pub(crate) commit: Tick,
    /// To be obeyed at the tick before `commit`.
    pub(crate) broadcast: Option<Broadcast>,
    /// How many ticks to scan from there.
    pub(crate) stride: u64,
    /// How many reports a site may make before it waits to hear whether they stand.
    pub(crate) allowance: u32,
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
    /// For each site, its encoded reports and rows one after another.
    pub(crate) reports: Vec<(u64, ByteBuf)>,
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
