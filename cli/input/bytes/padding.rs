//! Runs of NUL bytes that are no part of the data.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

/// As much as the decompressor's own reader would take at once.
const BLOCK_BYTES: usize = 32 << 10;

/// Passes over NULs, and says how many.
pub(super) fn skip_nuls(bytes: &mut impl BufRead) -> io::Result<u64> {
    let mut skipped = 0;
    loop {
        let nuls = bytes.fill_buf()?.iter().take_while(|&&byte| byte == 0).count();
        if nuls == 0 {
            return Ok(skipped);
        }
        bytes.consume(nuls);
        skipped += nuls as u64;
    }
}

/// Unpacks gzip members, and passes over the NULs with which tapes and block devices pad them.
pub(super) struct PaddedGzip<R> {
    /// `None` after the last.
    member: Option<GzDecoder<BufReader<R>>>,
}

impl<R: Read> PaddedGzip<R> {
    pub(super) fn new(stored: R) -> Self {
        Self { member: Some(GzDecoder::new(BufReader::with_capacity(BLOCK_BYTES, stored))) }
    }
}

impl<R: Read> Read for PaddedGzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            skip_nuls(member.get_mut())?;
            let has_more = !member.get_mut().fill_buf()?.is_empty();
            self.member = self.member.take().filter(|_| has_more).map(|ended| GzDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}
