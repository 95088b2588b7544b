//! Checks timely's messages before timely, which trusts them, sees them.

use std::io;
use std::ops::Range;

use crate::net::link::seal::malformed;

/// Channel, source, first target, end of targets, length and sequence number, as big-endian words.
const HEADER_BYTES: usize = 48;
const MAX_MESSAGE_BYTES: u64 = 256 << 20;

/// Releases only whole messages, so that the stream can be ended cleanly at any moment.
pub(super) struct Inbox {
    sources: Range<u64>,
    targets: Range<u64>,
    bytes: Vec<u8>,
    /// The part of `bytes` that is checked and not yet taken.
    whole: Range<usize>,
    ended: bool,
}

impl Inbox {
    /// For messages from process `from` to process `to`, of `workers` workers each.
    pub(super) fn new(from: usize, to: usize, workers: usize) -> Self {
        let workers_of = |process: usize| (process * workers) as u64..((process + 1) * workers) as u64;
        Self { sources: workers_of(from), targets: workers_of(to), bytes: Vec::new(), whole: 0..0, ended: false }
    }

    pub(super) fn push(&mut self, data: &[u8]) -> io::Result<()> {
        self.bytes.drain(..self.whole.start);
        self.whole = 0..self.whole.len();
        self.bytes.extend_from_slice(data);
        while !self.ended
            && let Some(header) = self.bytes[self.whole.end..].first_chunk()
        {
            let length = self.checked_length(header)?;
            if self.bytes.len() - self.whole.end < HEADER_BYTES + length {
                break;
            }
            self.whole.end += HEADER_BYTES + length;
            self.ended = length == 0;
        }
        if self.ended && self.whole.end < self.bytes.len() {
            return Err(malformed("data after the end of its stream"));
        }
        Ok(())
    }

    fn checked_length(&self, header: &[u8; HEADER_BYTES]) -> io::Result<usize> {
        let words = header.as_chunks().0;
        let [source, first, end, length] = [1, 2, 3, 4].map(|word| u64::from_be_bytes(words[word]));
        if length > MAX_MESSAGE_BYTES {
            return Err(malformed(format!("a message of {length} bytes, beyond the limit of {MAX_MESSAGE_BYTES}")));
        }
        let routed = self.sources.contains(&source) && self.targets.start <= first && first < end;
        if length > 0 && !(routed && end <= self.targets.end) {
            return Err(malformed(format!("a message from worker {source} to workers {first}..{end}")));
        }
        Ok(length as usize)
    }

    /// Ends the stream after the last whole message, as timely does: with an empty one.
    pub(super) fn end(&mut self) {
        self.bytes.truncate(self.whole.end);
        if !std::mem::replace(&mut self.ended, true) {
            self.bytes.extend([0; HEADER_BYTES]);
            self.whole.end += HEADER_BYTES;
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended
    }

    pub(super) fn is_empty(&self) -> bool {
        self.whole.is_empty()
    }

    pub(super) fn take(&mut self, buffer: &mut [u8]) -> usize {
        let count = buffer.len().min(self.whole.len());
        buffer[..count].copy_from_slice(&self.bytes[self.whole.start..][..count]);
        self.whole.start += count;
        count
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus as Rng;
    use timely::communication::networking::MessageHeader;

    use super::*;

    fn message(source: usize, targets: Range<usize>, length: usize) -> Vec<u8> {
        let target_lower = targets.start;
        let target_upper = targets.end;
        let mut bytes = Vec::new();
        MessageHeader { channel: 5, source, target_lower, target_upper, length, seqno: 9 }
            .write_to(&mut bytes)
            .unwrap();
        bytes.resize(HEADER_BYTES + length.min(100), 7);
        bytes
    }

    #[test]
    fn misrouted_and_oversized_messages_are_refused() {
        let push = |bytes: Vec<u8>| Inbox::new(0, 1, 2).push(&bytes).map_err(|error| error.to_string());
        assert_eq!(push(message(1, 2..4, 8)), Ok(()));
        for bad in [message(2, 2..3, 8), message(0, 1..3, 8), message(0, 3..5, 8), message(0, 3..3, 8)] {
            assert!(push(bad).unwrap_err().contains("to workers"));
        }
        assert!(push(message(0, 2..3, usize::MAX)).unwrap_err().contains("limit"));
        assert!(push([message(0, 0..0, 0), vec![1]].concat()).unwrap_err().contains("after the end"));
    }

    #[test]
    fn whatever_arrives_timely_reads_valid_messages_and_one_end() {
        let mut rng = Rng::seed_from_u64(1);
        for round in 0..3000 {
            let sent: Vec<u8> = (0..4).flat_map(|_| message(1, 2..4, rng.random_range(1..30))).collect();
            let mut wire = sent.clone();
            let intact = round % 10 == 0;
            if !intact {
                wire[rng.random_range(0..sent.len())] = [0, 1, 3, 200][rng.random_range(0..4)];
            }
            let mut inbox = Inbox::new(0, 1, 2);
            let mut released = Vec::new();
            let mut buffer = [0; 1000];
            for piece in wire.chunks(rng.random_range(1..90)) {
                if inbox.push(piece).is_err() {
                    break;
                }
                let count = inbox.take(&mut buffer[..rng.random_range(1..80)]);
                released.extend_from_slice(&buffer[..count]);
            }
            inbox.end();
            let count = inbox.take(&mut buffer);
            released.extend_from_slice(&buffer[..count]);

            assert!(!intact || released.starts_with(&sent));
            let mut rest = &released[..];
            while let Some(header) = MessageHeader::try_read(rest).filter(|header| header.length > 0) {
                assert!(header.target_lower >= 2 && header.target_upper <= 4);
                rest = &rest[header.required_bytes()..];
            }
            assert_eq!(rest.len(), HEADER_BYTES);
        }
    }
}
