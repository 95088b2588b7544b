//! What the hub and the hosts say to each other. In a round, every host gets an order and checks in.
//!
//! An *epoch* is a range of ticks whose rows have all arrived. Hosts scan it speculatively, and the hub replays their
//! reports in order of tick. Only when a coordinator has to speak do its sites go back, for another round.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::event::MonitorError;
use super::label::Name;
use crate::Tick;

/// One run of the protocol: a key's number and a rule's place.
pub(crate) type Topic = (u64, usize);

/// The version of the wire format, which every order states.
pub(crate) const WIRE_VERSION: u8 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    /// Everything so far stands; scan the next epoch.
    Open {
        until: Tick,
    },
    Continue(Vec<Directive>),
    /// Everything so far stands; give a snapshot. The first host's holds the hub's state.
    Save(Option<Vec<u8>>),
    /// For the first host: pass on the hub's next events.
    Emit,
    Finish,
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

/// One encoded command, for some sites.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Broadcast {
    #[serde(with = "serde_bytes")]
    pub(crate) body: Vec<u8>,
    /// In order of site, each with its encoded share.
    pub(crate) sites: Vec<(u64, u16)>,
    /// Another broadcast will follow at the same tick, so there is no use in scanning on.
    #[serde(skip)]
    pub(crate) polls: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Notice {
    CheckIn(CheckIn),
    Failed(MonitorError),
    /// Someone asked the job to stop at the ticks that are complete.
    Halt,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CheckIn {
    pub(crate) new_sites: Vec<Name>,
    /// The rows of the epoch, in its first round.
    pub(crate) rows: u64,
    /// The greatest tick of any row that the host has had, if that has changed.
    pub(crate) latest: Option<Tick>,
    /// Ranges of ticks that a silent input was assumed to have passed.
    pub(crate) assumed: Vec<(Tick, Tick)>,
    pub(crate) scans: Vec<Scan>,
    pub(crate) shipments: Vec<Shipment>,
}

/// What a host's sites have to say on a topic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scan {
    pub(crate) topic: Topic,
    /// The first tick that was not scanned, if the scan stopped short.
    pub(crate) stopped: Option<Tick>,
    /// For each site, its encoded reports one after another.
    pub(crate) reports: Vec<(u64, ByteBuf)>,
}

/// A site's encoded rows, under the strategy that ships them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shipment {
    pub(crate) key: Name,
    pub(crate) site: u64,
    #[serde(with = "serde_bytes")]
    pub(crate) rows: Vec<u8>,
}
