//! The versioned encoding: a header of three bytes, a postcard body, and a CRC-32 of both.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::SynopsisError;

const MAGIC: u8 = b'G';
const VERSION: u8 = 1;

/// What every synopsis can do besides answering. Serde goes through the same checked bytes.
pub trait Synopsis: Clone + Serialize + DeserializeOwned {
    /// The bytes of memory that its contents take, without the allocator's spare room.
    fn size(&self) -> usize;

    /// Encodes it, the same on every platform.
    fn to_bytes(&self) -> Vec<u8>;

    /// Decodes and checks it. The result goes on updating as the original would.
    fn from_bytes(bytes: &[u8]) -> Result<Self, SynopsisError>;
}

/// The header's third byte. The numbers are part of the encoding.
#[derive(Clone, Copy)]
pub(super) enum Tag {
    FlajoletMartin = 1,
    HighestBit = 2,
    Ams = 3,
    Wave = 4,
    RandomizedWave = 5,
    DistinctSample = 6,
    ExponentialSum = 7,
    CountingSample = 8,
    DistinctSum = 9,
    UniformSample = 10,
}

pub(super) fn encode(tag: Tag, body: &impl Serialize) -> Vec<u8> {
    let header = vec![MAGIC, VERSION, tag as u8];
    // Only a caller's own sampled type can fail to serialize; decoding then reports the missing body.
    let mut bytes = postcard::to_extend(body, header.clone()).unwrap_or(header);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub(super) fn decode<B: DeserializeOwned>(tag: Tag, bytes: &[u8]) -> Result<B, SynopsisError> {
    let (&[magic, version, found], rest) = bytes.split_first_chunk().ok_or(SynopsisError::Truncated)?;
    well_formed(magic == MAGIC, "it does not start as a synopsis does")?;
    if version != VERSION {
        return Err(SynopsisError::UnknownVersion(version));
    }
    well_formed(found == tag as u8, "it holds another kind of synopsis")?;
    let (body, rest) = postcard::take_from_bytes(rest).map_err(|error| match error {
        postcard::Error::DeserializeUnexpectedEnd => SynopsisError::Truncated,
        _ => SynopsisError::Malformed("a field is out of range".into()),
    })?;
    let (checksum, extra) = rest.split_first_chunk().ok_or(SynopsisError::Truncated)?;
    let checked = &bytes[..bytes.len() - rest.len()];
    well_formed(u32::from_le_bytes(*checksum) == crc32fast::hash(checked), "its checksum is wrong")?;
    if extra.is_empty() { Ok(body) } else { Err(SynopsisError::Oversized(extra.len())) }
}

pub(super) fn well_formed(holds: bool, otherwise: &str) -> Result<(), SynopsisError> {
    if holds { Ok(()) } else { Err(SynopsisError::Malformed(otherwise.into())) }
}

/// Implements serde's traits through [`Synopsis::to_bytes`] and [`Synopsis::from_bytes`].
macro_rules! serde_through_bytes {
    ($name:ident $(<$value:ident>)?) => {
        impl$(<$value: Clone + serde::Serialize + serde::de::DeserializeOwned>)? serde::Serialize for $name$(<$value>)? {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&self.to_bytes(), serializer)
            }
        }

        impl<'de $(, $value: Clone + serde::Serialize + serde::de::DeserializeOwned)?> serde::Deserialize<'de>
            for $name$(<$value>)?
        {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let bytes: Vec<u8> = serde::Deserialize::deserialize(deserializer)?;
                Self::from_bytes(&bytes).map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(super) use serde_through_bytes;
