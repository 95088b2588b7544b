//! What the driver and the followers say to each other.

use std::collections::VecDeque;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::census::News;
use crate::Tick;
use crate::job::{Event, MonitorError};
use crate::snapshot::StoredHub;

/// The version of the wire format, which every order and notice starts with.
const WIRE_VERSION: u8 = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Order<Task> {
    /// The answer to every hello. A follower takes no rows before it.
    Start(Start),
    /// Do your part of a round, and check in.
    Work(Task),
    /// Everything so far stands: give a snapshot, with this encoded [`Header`](crate::snapshot::Header).
    Save(ByteBuf),
    /// For worker 0: pass on the hub's next events.
    Emit,
    Finish,
    /// From another follower: something for a later task.
    Parcel(ByteBuf),
}

impl<Task> Order<Task> {
    /// Whether obeying it gives events, which the output's frontier has to wait for.
    pub(crate) fn gives_events(&self) -> bool {
        matches!(self, Self::Save(_) | Self::Emit | Self::Finish)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Start {
    /// For a job that resumes: its encoded [`Past`](crate::snapshot::Past).
    pub(super) past: Option<ByteBuf>,
    /// Encoded sites that the hub held until now, and that this worker is to host.
    pub(super) sites: ByteBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Notice<Reply> {
    /// It comes first and starts with the fingerprint, so that even another build can say that the builds differ.
    Hello(Hello),
    CheckIn(News, Reply),
    Failed(MonitorError),
    /// Someone asked the job to stop at the ticks that are complete.
    Halt,
}

/// The job that a worker was given, and what it has of a snapshot.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(super) fingerprint: Vec<(String, String)>,
    /// A hash of its parts' header, if it has any parts.
    pub(super) snapshot: Option<u64>,
    /// The sites on those parts' rosters that are now this worker's.
    pub(super) roster: Vec<u64>,
    pub(super) lacks_through: Option<Tick>,
    /// Encoded sites that it hosted until now, and that the hub is to hold.
    pub(super) sites: ByteBuf,
}

/// What the driver leaves for the follower on its own worker, to go out in order among that one's own events.
#[derive(Default)]
pub(crate) struct Mailbox {
    /// One list for each order to emit.
    pub(super) events: VecDeque<Vec<Event>>,
    /// One for each order to save.
    pub(super) hubs: VecDeque<StoredHub>,
}

pub(crate) fn pack(message: &impl Serialize) -> Vec<u8> {
    // Plain data in a growing vector cannot fail to encode.
    postcard::to_extend(message, vec![WIRE_VERSION]).unwrap_or_default()
}

pub(crate) fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, MonitorError> {
    let body = bytes.strip_prefix(&[WIRE_VERSION]).ok_or(MonitorError::Damaged)?;
    postcard::from_bytes(body).map_err(|_| MonitorError::Damaged)
}
