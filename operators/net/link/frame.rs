//! A mesh's frames: a kind and its payload, compressed.

use std::io::{self, Read};

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress};

use super::seal::{Keys, MAX_BODY, Seal, malformed};

/// The most data in one frame. Deflate may grow it by an eighth, and it must still fit in `MAX_BODY`.
pub(in crate::net) const MAX_DATA: usize = 48 << 10;
/// From this size on, speed matters more than the last byte.
const BULK_BYTES: usize = 1 << 10;
/// The level of deflate for smaller frames, one above the fastest.
const SMALL_LEVEL: u32 = 2;
/// How many bulk frames go uncompressed after one that hardly shrank.
const RAW_RUN: u32 = 15;
/// Every flush of a deflate stream ends so, which is why it need not be sent.
const FLUSH_MARK: [u8; 4] = [0, 0, 0xff, 0xff];

const SMALL: u8 = 0;
const BULK: u8 = 1;
const RAW: u8 = 2;
const HEARTBEAT: u8 = 3;
const READY: u8 = 4;
const ABORT: u8 = 5;

#[derive(Debug, PartialEq)]
pub(in crate::net) enum Frame<'a> {
    /// From 1 to `MAX_DATA` bytes of a stream.
    Data(&'a [u8]),
    Heartbeat,
    /// The sender has finished a stage of joining.
    Ready,
    /// The sender has failed. The reason takes at most `MAX_DATA` bytes.
    Abort(&'a [u8]),
}

/// The deflate streams last as long as the connection, so a message that resembles an earlier one costs a few bytes.
pub(in crate::net) struct Encoder {
    seal: Seal,
    small: Compress,
    bulk: Compress,
    raw_frames_left: u32,
    body: Vec<u8>,
}

impl Encoder {
    pub(super) fn new(keys: Keys) -> Self {
        let small = Compress::new(Compression::new(SMALL_LEVEL), false);
        let bulk = Compress::new(Compression::fast(), false);
        Self { seal: Seal::new(keys), small, bulk, raw_frames_left: 0, body: Vec::with_capacity(MAX_BODY) }
    }

    /// Appends `frame` to `packet`.
    pub(in crate::net) fn encode(&mut self, frame: Frame<'_>, packet: &mut Vec<u8>) -> io::Result<()> {
        self.body.clear();
        match frame {
            Frame::Data(data) => self.pack(data)?,
            Frame::Heartbeat => self.body.push(HEARTBEAT),
            Frame::Ready => self.body.push(READY),
            Frame::Abort(reason) => {
                self.body.push(ABORT);
                self.body.extend_from_slice(reason);
            }
        }
        self.seal.write(&self.body, packet)
    }

    fn pack(&mut self, data: &[u8]) -> io::Result<()> {
        if data.len() < BULK_BYTES {
            self.body.push(SMALL);
            deflate(&mut self.small, data, &mut self.body)?;
        } else if self.raw_frames_left > 0 {
            self.raw_frames_left -= 1;
            self.body.push(RAW);
            self.body.extend_from_slice(data);
        } else {
            self.body.push(BULK);
            deflate(&mut self.bulk, data, &mut self.body)?;
            if self.body.len() > data.len() / 4 * 3 {
                self.raw_frames_left = RAW_RUN;
            }
        }
        Ok(())
    }
}

fn deflate(stream: &mut Compress, data: &[u8], body: &mut Vec<u8>) -> io::Result<()> {
    let before = stream.total_in();
    stream.compress_vec(data, body, FlushCompress::Sync).map_err(io::Error::other)?;
    if stream.total_in() - before != data.len() as u64 || !body.ends_with(&FLUSH_MARK) {
        return Err(io::Error::other("compressed data does not fit in a frame"));
    }
    body.truncate(body.len() - FLUSH_MARK.len());
    Ok(())
}

/// Uses a fixed amount of memory, whatever it is sent.
pub(in crate::net) struct Decoder {
    seal: Seal,
    small: Decompress,
    bulk: Decompress,
    body: Vec<u8>,
    /// One byte longer than allowed, to notice an excess.
    data: Box<[u8]>,
}

impl Decoder {
    pub(super) fn new(keys: Keys) -> Self {
        let small = Decompress::new(false);
        let bulk = Decompress::new(false);
        Self { seal: Seal::new(keys), small, bulk, body: Vec::new(), data: vec![0; MAX_DATA + 1].into() }
    }

    pub(in crate::net) fn decode(&mut self, wire: &mut impl Read) -> io::Result<Frame<'_>> {
        self.seal.read(wire, &mut self.body)?;
        match self.body[..] {
            [kind @ (SMALL | BULK), ..] => {
                self.body.extend(FLUSH_MARK);
                let stream = if kind == SMALL { &mut self.small } else { &mut self.bulk };
                inflate(stream, &self.body[1..], &mut self.data).map(Frame::Data)
            }
            [RAW, _, ..] if self.body.len() <= 1 + MAX_DATA => Ok(Frame::Data(&self.body[1..])),
            [HEARTBEAT] => Ok(Frame::Heartbeat),
            [READY] => Ok(Frame::Ready),
            [ABORT, ..] => Ok(Frame::Abort(&self.body[1..])),
            _ => Err(malformed("a frame of no known kind")),
        }
    }
}

fn inflate<'a>(stream: &mut Decompress, packed: &[u8], data: &'a mut [u8]) -> io::Result<&'a [u8]> {
    let read_before = stream.total_in();
    let written_before = stream.total_out();
    let status = stream.decompress(packed, data, FlushDecompress::Sync);
    let read = (stream.total_in() - read_before) as usize;
    let written = (stream.total_out() - written_before) as usize;
    if written > MAX_DATA {
        Err(malformed(format!("a frame that expands beyond the limit of {MAX_DATA} bytes")))
    } else if status.is_err() || read != packed.len() || written == 0 {
        Err(malformed("a frame that does not decompress"))
    } else {
        Ok(&data[..written])
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus as Rng;

    use super::super::greeting::tests::session_keys;
    use super::*;

    /// Blocks of every size class, some repetitive and some not.
    fn blocks(rng: &mut Rng, count: usize) -> Vec<Vec<u8>> {
        let block = |_| {
            let longest = [40, 900, MAX_DATA][rng.random_range(0..3)];
            let length = rng.random_range(longest / 2..=longest);
            let mask = [1, 255][rng.random_range(0..2)];
            (0..length).map(|_| rng.random::<u8>() & mask).collect()
        };
        (0..count).map(block).collect()
    }

    fn encode(keys: Keys, blocks: &[Vec<u8>]) -> Vec<u8> {
        let mut encoder = Encoder::new(keys);
        let mut wire = Vec::new();
        for block in blocks {
            encoder.encode(Frame::Data(block), &mut wire).unwrap();
        }
        wire
    }

    /// The data before the first error, and that error.
    fn decode(keys: Keys, mut wire: &[u8]) -> (Vec<Vec<u8>>, io::Error) {
        let mut decoder = Decoder::new(keys);
        let mut blocks = Vec::new();
        loop {
            match decoder.decode(&mut wire) {
                Ok(Frame::Data(data)) => blocks.push(data.to_vec()),
                Ok(_) => {}
                Err(error) => return (blocks, error),
            }
        }
    }

    fn damage(rng: &mut Rng, wire: &[u8]) -> Vec<u8> {
        let mut wire = wire.to_vec();
        // Lengths and block headers are a small share of the bytes: aim at the start half of the time.
        let reach = if rng.random() { wire.len() } else { 12 };
        let at = rng.random_range(0..reach);
        match rng.random_range(0..4) {
            0 => wire[at] ^= 1 << rng.random_range(0..8),
            1 => wire.truncate(at),
            2 => drop(wire.remove(at)),
            _ => wire.insert(at, !wire[at]),
        }
        wire
    }

    #[test]
    fn data_survives_with_and_without_encryption() {
        let mut sent = blocks(&mut Rng::seed_from_u64(1), 120);
        sent.insert(0, (0..MAX_DATA).map(|i| (xxhash_rust::xxh3::xxh3_64(&i.to_le_bytes()) | 0x90) as u8).collect());
        for (sending, receiving) in [(None, None), session_keys()] {
            assert!(decode(receiving, &encode(sending, &sent)).0 == sent);
        }
    }

    #[test]
    fn encryption_lets_no_damaged_data_through() {
        let mut rng = Rng::seed_from_u64(2);
        let (sending, receiving) = session_keys();
        for _ in 0..20 {
            let sent = blocks(&mut rng, 3);
            let wire = encode(sending.clone(), &sent);
            for _ in 0..20 {
                let (received, _) = decode(receiving.clone(), &damage(&mut rng, &wire));
                assert!(received.len() < sent.len() && sent.starts_with(&received));
            }
        }
    }

    #[test]
    fn damaged_plain_frames_stay_within_the_limit() {
        let mut rng = Rng::seed_from_u64(3);
        let mut refused = 0;
        for _ in 0..40 {
            let wire = encode(None, &blocks(&mut rng, 3));
            for _ in 0..40 {
                let (received, error) = decode(None, &damage(&mut rng, &wire));
                assert!(received.iter().all(|data| (1..=MAX_DATA).contains(&data.len())));
                refused += usize::from(error.kind() == io::ErrorKind::InvalidData);
            }
        }
        assert!(refused > 100, "{refused}");
    }

    #[test]
    fn oversized_frames_name_the_limit() {
        let bomb = encode(None, &[vec![0; 20 * MAX_DATA]]);
        for wire in [&bomb[..], &[0xff, 0xff, 0x7f], &[0xff; 9]] {
            assert!(decode(None, wire).1.to_string().contains("limit"));
        }
    }
}
