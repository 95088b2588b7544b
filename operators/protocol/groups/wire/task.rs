//! What a grouped job's hub and hosts say to each other in a round.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Tick;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Task {
    /// In an epoch's first round, where it ends. All that was scanned before then stands.
    pub(in crate::protocol::groups) opens_until: Option<Tick>,
    /// Each of these sites is to undo what it did after a tick, and to obey an encoded command there.
    pub(in crate::protocol::groups) commands: Vec<(u64, ByteBuf)>,
    pub(in crate::protocol::groups) commanded_at: Tick,
    /// All sites are then to scan the ticks before this.
    pub(in crate::protocol::groups) horizon: Tick,
}

/// For each site that has any, its new messages one after another.
pub(crate) type Reply = Vec<(u64, ByteBuf)>;
