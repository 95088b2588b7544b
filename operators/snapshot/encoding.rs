//! Between the stored types and bytes.

use minicbor::bytes::ByteVec;
use minicbor::{Decode, Encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::stored::{Header, Part, StoredLedger};
use crate::job::{Snapshot, SnapshotError, strip_checksum, with_checksum};

/// No real counter comes near this, and sums of a few that stay below it cannot overflow.
const LARGEST_COUNTER: u64 = 1 << 60;

pub(crate) fn encode(stored: &impl Encode<()>) -> Vec<u8> {
    // Plain data in a growing vector cannot fail to encode.
    minicbor::to_vec(stored).unwrap_or_default()
}

pub(crate) fn decode<T: for<'b> Decode<'b, ()>>(bytes: &[u8]) -> Result<T, SnapshotError> {
    minicbor::decode(bytes).map_err(|_| SnapshotError::Damaged)
}

/// A cache is the protocol's own structs, field by field, so only the build that wrote it can read it.
pub(crate) fn to_cache(state: &impl Serialize) -> ByteVec {
    postcard::to_stdvec(state).unwrap_or_default().into()
}

pub(crate) fn from_cache<T: DeserializeOwned>(cache: Option<&ByteVec>) -> Result<T, SnapshotError> {
    cache.and_then(|bytes| postcard::from_bytes(bytes).ok()).ok_or(SnapshotError::Damaged)
}

/// Fails on something that no job could have saved.
pub(crate) fn require(holds: bool) -> Result<(), SnapshotError> {
    if holds { Ok(()) } else { Err(SnapshotError::Damaged) }
}

impl Header {
    /// Equal just for the parts of one snapshot.
    pub(crate) fn hash(&self) -> u64 {
        xxh3_64(&encode(self))
    }
}

impl Part {
    /// The checksum is inside, so that it guards the part however the caller stores it.
    pub(crate) fn seal(&self) -> Snapshot {
        let body = with_checksum(encode(self));
        Snapshot { version: Snapshot::VERSION, tick: self.header.tick, sites: Vec::new(), body: Some(body) }
    }

    /// Opens a snapshot of the current version.
    pub(crate) fn unseal(snapshot: &Snapshot) -> Result<Self, SnapshotError> {
        let body = snapshot.body.as_deref().ok_or(SnapshotError::Damaged)?;
        let part: Self = decode(strip_checksum(body)?)?;
        require(part.header.tick == snapshot.tick && snapshot.sites.is_empty())?;
        part.check()?;
        Ok(part)
    }

    /// Checks what does not depend on the rules. Version 1 has no checksum, so this may be all that notices damage.
    pub(super) fn check(&self) -> Result<(), SnapshotError> {
        let tick = self.header.tick;
        require(tick < u64::MAX && (tick > 0 || !self.header.has_rows))?;
        require(self.header.origin.is_none_or(|origin| origin < tick))?;
        for site in self.sites.iter().chain(self.hub.iter().flat_map(|hub| &hub.sites)) {
            require(site.ticks.len() as u64 <= site.rows && site.rows < LARGEST_COUNTER)?;
            require(site.rows > 0 || site.panes.is_some() || site.readings.is_some())?;
            require(site.panes.iter().flatten().all(|pane| pane.tick >= tick))?;
            require(site.weights.as_ref().is_none_or(|weights| weights.len() == site.ticks.len()))?;
            require(site.weights.iter().flatten().all(|weight| (1..=i32::MAX.into()).contains(weight)))?;
            require(site.last_row < tick && site.ticks.last().is_none_or(|&last| last == site.last_row))?;
            require(site.ticks.is_sorted())?;
        }
        let Some(hub) = &self.hub else { return Ok(()) };
        hub.ledger.check()?;
        require(hub.extent.is_none_or(|(first, last)| first <= last && last < tick))?;
        for alarm in hub.keys.iter().flat_map(|key| &key.alarms) {
            require(alarm.rule < self.header.job.rules.len() && alarm.since.is_none_or(|since| since < tick))?;
        }
        Ok(())
    }
}

impl StoredLedger {
    fn check(&self) -> Result<(), SnapshotError> {
        let counters = [self.rows, self.messages, self.payload_bytes, self.shipping_bytes.unwrap_or(0)];
        require(counters.iter().all(|&count| count < LARGEST_COUNTER))?;
        require(self.uncompared_bytes.is_none_or(|bytes| bytes <= self.payload_bytes))?;
        let parts = self.rules.as_deref().unwrap_or_default();
        require(parts.iter().map(|&(messages, _)| u128::from(messages)).sum::<u128>() <= self.messages.into())?;
        require(parts.iter().map(|&(_, bytes)| u128::from(bytes)).sum::<u128>() <= self.payload_bytes.into())
    }
}

impl Snapshot {
    /// Whether its job was [typed by cells](crate::MonitorBuilder::typed_by_cells), as one that resumes it must then be.
    ///
    /// ```
    /// use geomon::{MonitorBuilder, Snapshot};
    ///
    /// fn typed_like(builder: MonitorBuilder, part: &Snapshot) -> MonitorBuilder {
    ///     if part.is_typed_by_cells() { builder.typed_by_cells() } else { builder }
    /// }
    /// ```
    pub fn is_typed_by_cells(&self) -> bool {
        self.version > 1 && Part::unseal(self).is_ok_and(|part| part.header.job.is_typed_by_cells())
    }
}
