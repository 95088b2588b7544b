//! The bytes of an input that have been read but not yet parsed.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use super::live::{Arrival, Feed};
use super::origin::Stream;

pub(in crate::input) enum Supply {
    Direct(Stream),
    Live(Feed),
    Closed,
}

pub(in crate::input) struct Buffer {
    supply: Supply,
    block: usize,
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    /// How many of the bytes before `start` must stay, so that they can be read again. At most `start`.
    kept: usize,
    /// Nothing follows the pending bytes.
    pub at_end: bool,
    /// What went wrong after the pending bytes.
    error: Option<io::Error>,
}

impl Buffer {
    pub(in crate::input) fn new(supply: Supply, block: usize) -> Self {
        Self { supply, block, bytes: Vec::new(), start: 0, end: 0, kept: 0, at_end: false, error: None }
    }

    pub(in crate::input) fn pending(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    pub(in crate::input) fn consume(&mut self, count: usize) {
        self.start += count;
    }

    /// Holds on to the last `count` bytes that were consumed. It must not have let go of any of them.
    pub(in crate::input) fn keep(&mut self, count: usize) {
        debug_assert!(count <= self.start);
        self.kept = count;
    }

    /// Makes the last `count` of the kept bytes pending again.
    pub(in crate::input) fn rewind(&mut self, count: usize) {
        debug_assert!(count <= self.kept);
        self.start -= count;
        self.kept = 0;
    }

    pub(in crate::input) fn silent_since(&self) -> Option<Instant> {
        match &self.supply {
            Supply::Live(feed) => feed.silent_since(),
            _ => None,
        }
    }

    /// Reads more, or finds the end. Returns false if a live input had nothing within `patience`.
    pub(in crate::input) fn fill(&mut self, patience: Duration) -> io::Result<bool> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        // Kept bytes are moved only when that frees as many, or each fill would cost as much as they are long.
        let spent = self.start - self.kept;
        if spent >= self.kept {
            self.bytes.copy_within(spent..self.end, 0);
            self.end -= spent;
            self.start -= spent;
        }
        // Doubling keeps the cost of a long record linear, although it is scanned again after every fill.
        let before = self.end;
        let goal = self.start + self.block.max(2 * self.pending().len());
        while self.end < goal && !self.at_end && self.error.is_none() {
            let arrival = match &mut self.supply {
                Supply::Direct(stream) => {
                    self.bytes.resize(self.bytes.len().max(goal), 0);
                    match stream.read(&mut self.bytes[self.end..goal]) {
                        Ok(0) => Some(Arrival::End),
                        Ok(count) => {
                            self.end += count;
                            continue;
                        }
                        Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                        Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
                        Err(error) => Some(Arrival::Failed(error)),
                    }
                }
                Supply::Live(feed) => feed.receive(if self.end == before { patience } else { Duration::ZERO }),
                Supply::Closed => Some(Arrival::End),
            };
            match arrival {
                None => return Ok(self.end > before),
                Some(Arrival::Bytes(bytes)) => {
                    self.bytes.truncate(self.end);
                    self.bytes.extend_from_slice(&bytes);
                    self.end = self.bytes.len();
                }
                Some(Arrival::End) => {
                    self.supply = Supply::Closed;
                    self.at_end = true;
                }
                Some(Arrival::Failed(error)) => self.error = Some(error),
            }
        }
        Ok(true)
    }
}
