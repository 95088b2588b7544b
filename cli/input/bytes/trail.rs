//! A fingerprint of what has been read, by which a replaced file is told from one that only grew.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Part of the stored format.
pub(in crate::input) const SAMPLE_BYTES: usize = 1024;

/// The first and the last bytes read.
#[derive(Default)]
pub(in crate::input) struct Trail {
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Trail {
    pub(super) fn new(head: Vec<u8>, tail: Vec<u8>) -> Self {
        Self { head, tail }
    }

    pub(in crate::input) fn first_bytes(&self) -> &[u8] {
        &self.head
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
