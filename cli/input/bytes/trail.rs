//! A fingerprint of what has been read, by which a replaced file is told from one that only grew.

use std::io::{self, Read};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::origin::{Opener, Origin};

/// Part of the stored format.
const SAMPLE_BYTES: usize = 1024;

/// The first and the last bytes read.
#[derive(Default)]
pub(in crate::input) struct Trail {
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Trail {
    /// The trail of having read `offset` bytes.
    pub(in crate::input) fn at(opener: &Opener, origin: &Origin, offset: u64) -> io::Result<Self> {
        let length = offset.min(SAMPLE_BYTES as u64);
        let mut trail = Self::default();
        opener.open(origin, 0)?.take(length).read_to_end(&mut trail.head)?;
        opener.open(origin, offset - length)?.take(length).read_to_end(&mut trail.tail)?;
        Ok(trail)
    }

    pub(in crate::input) fn extend(&mut self, bytes: &[u8]) {
        self.head.extend_from_slice(&bytes[..bytes.len().min(SAMPLE_BYTES - self.head.len())]);
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(SAMPLE_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(SAMPLE_BYTES));
    }

    pub(in crate::input) fn last_bytes(&self) -> &[u8] {
        &self.tail
    }

    pub(in crate::input) fn fingerprint(&self) -> u64 {
        xxh3_64_with_seed(&self.tail, xxh3_64(&self.head))
    }
}
