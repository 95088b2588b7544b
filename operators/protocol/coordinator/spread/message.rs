//! What the moderator and the workers say to each other.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Tick;
use crate::protocol::coordinator::minutes::Extract;
use crate::protocol::rounds::Digest;
use crate::protocol::wire::{self, Directive, Scan};
use crate::snapshot::Match;

/// 2^64 over the golden ratio. It spreads keys that are numbered in any steps.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// Which of so many deputies has a key.
pub(super) fn deputy_of(key: u64, deputies: usize) -> usize {
    (((key.wrapping_mul(SPREAD) >> 32) * deputies as u64) >> 32) as usize
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    /// For the host of this number.
    Scan { task: wire::Task, host: usize },
    /// Replay the last scans, once so many parcels have come. If they are an epoch's first, it ends at `opens_until`.
    Replay { briefing: Briefing, opens_until: Option<Tick>, parcels: usize },
    /// Give all the coordinators, for a snapshot.
    Store(Briefing),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Briefing {
    pub(super) digest: Digest,
    /// In a deputy's first, if the job resumes.
    pub(super) heritage: Option<Heritage>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Heritage {
    /// An encoded [`StoredHub`](crate::snapshot::StoredHub) that has only the deputy's keys.
    pub(super) stored: ByteBuf,
    pub(super) matches: Vec<Option<Match>>,
}

/// A host's scans of one deputy's keys.
#[derive(Serialize, Deserialize)]
pub(super) struct Parcel {
    pub(super) host: usize,
    pub(super) scans: Vec<Scan>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// The deputies that it had any scans for.
    Scanned(Vec<usize>),
    Replayed(Box<Outcome>),
    /// Encoded as in a [`Heritage`].
    Stored(ByteBuf),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(super) directives: Vec<Directive>,
    pub(super) extract: Extract,
    pub(super) docket: Docket,
}

/// How many topics a deputy has, and the first tick at which one acts unasked.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Docket {
    pub(super) topics: usize,
    pub(super) next_due: Tick,
}
