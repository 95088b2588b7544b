//! A snapshot as callers hold it. The `snapshot` layer has what is inside.

use serde::{Deserialize, Serialize};

use super::error::SnapshotError;
use crate::Tick;

/// What [`Snapshot::to_bytes`] starts with.
const MAGIC: &[u8] = b"geomonSN";

/// One worker's part of a job's state, with every tick before [`Self::tick`] answered.
///
/// The parts that all workers give for one tick, and the rows from that tick on, are all that is needed to
/// [resume](crate::Resume). Store a part with [`Self::to_bytes`] or with serde. Either way every later release opens it,
/// and damage is noticed.
// Callers have stored this with serde, so its fields and their order can never change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub(crate) version: u32,
    pub(crate) tick: Tick,
    /// In version 1, for each site and key: the site, and its state. Empty since.
    pub(crate) sites: Vec<(u64, Vec<u8>)>,
    /// In version 1 the hub's state, and since then the whole part.
    #[serde(rename = "coordinator")]
    pub(crate) body: Option<Vec<u8>>,
}

impl Snapshot {
    /// The version that this release writes.
    pub(crate) const VERSION: u32 = 2;

    /// The first tick that it does not cover.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// Encodes it with a checksum, the same on every platform. [`Resume`](crate::Resume) has an example.
    pub fn to_bytes(&self) -> Vec<u8> {
        // Plain data in a growing vector cannot fail to encode.
        with_checksum(postcard::to_extend(self, MAGIC.to_vec()).unwrap_or_default())
    }

    /// Decodes what [`Self::to_bytes`] gave, in this release or an earlier one. Any damage is an error.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SnapshotError> {
        let encoded = strip_checksum(bytes)?.strip_prefix(MAGIC).ok_or(SnapshotError::Damaged)?;
        let snapshot: Self = postcard::from_bytes(encoded).map_err(|_| SnapshotError::Damaged)?;
        snapshot.check_version()?;
        Ok(snapshot)
    }

    pub(crate) fn check_version(&self) -> Result<(), SnapshotError> {
        match self.version {
            1..=Self::VERSION => Ok(()),
            version => Err(SnapshotError::UnknownVersion { version }),
        }
    }
}

/// Appends the CRC-32 of the bytes.
pub(crate) fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// What [`with_checksum`] was given.
pub(crate) fn strip_checksum(bytes: &[u8]) -> Result<&[u8], SnapshotError> {
    match bytes.split_last_chunk() {
        Some((content, &checksum)) if u32::from_le_bytes(checksum) == crc32fast::hash(content) => Ok(content),
        _ => Err(SnapshotError::Damaged),
    }
}
