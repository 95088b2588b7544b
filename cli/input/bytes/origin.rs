//! Opening an input, and undoing its compression and encoding.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::held::Held;
use super::padding::{PaddedGzip, skip_nuls};
use super::trail::{SAMPLE_BYTES, Trail};
use crate::failure::Failure;

/// The widest window of `zstd --long`, as a power of two. Only a file that uses it takes that much memory.
const ZSTD_WINDOW_LOG: u32 = 31;

pub(in crate::input) type Stream = Box<dyn Read + Send>;

#[derive(Clone)]
pub(in crate::input) enum Origin {
    File(PathBuf),
    Held(Held),
    Embedded(&'static [u8]),
    Stdin,
    /// A named pipe or a device: like standard input, it can be read only once.
    Pipe(PathBuf),
}

impl Origin {
    /// What the path names, and its size if it has one.
    pub(in crate::input) fn of(path: &Path) -> io::Result<(Self, Option<u64>)> {
        if path.as_os_str() == "-" {
            return Ok((Self::Stdin, None));
        }
        match path.metadata()? {
            file if file.is_file() => Ok((Self::File(path.into()), Some(file.len()))),
            folder if folder.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            _ => Ok((Self::Pipe(path.into()), None)),
        }
    }

    pub(in crate::input) fn can_reread(&self) -> bool {
        matches!(self, Self::File(_) | Self::Held(_) | Self::Embedded(_))
    }
}

/// Opens inputs, and counts the stored bytes that are read from them.
#[derive(Clone, Default)]
pub(in crate::input) struct Opener {
    pub encoding: Option<&'static Encoding>,
    pub bytes_read: Arc<AtomicU64>,
}

impl Opener {
    /// The same, but counting apart.
    pub(in crate::input) fn aside(&self) -> Self {
        Self { encoding: self.encoding, ..Self::default() }
    }

    /// The text from `offset` on.
    pub(in crate::input) fn open(&self, origin: &Origin, offset: u64) -> io::Result<Stream> {
        match origin {
            Origin::File(path) => self.open(&Origin::Held(Held::open(path)?), offset),
            Origin::Held(file) => self.open_file(file, offset, |from| Ok(file.bytes_from(from))),
            Origin::Embedded(bytes) => self.decode(*bytes, offset),
            Origin::Stdin => self.decode(io::stdin(), offset),
            Origin::Pipe(path) => self.decode(File::open(path)?, offset),
        }
    }

    /// The text from `offset` on, with no end. Opening and reading give `WouldBlock` where there is none yet.
    pub(in crate::input) fn follow(&self, file: &Held, offset: u64) -> io::Result<Stream> {
        self.open_file(file, offset, |from| file.follow_from(from))
    }

    /// The trail of having read `offset` bytes.
    pub(in crate::input) fn trail(&self, origin: &Origin, offset: u64) -> io::Result<Trail> {
        let length = offset.min(SAMPLE_BYTES as u64);
        let sample = |from| {
            let mut bytes = Vec::new();
            self.open(origin, from)?.take(length).read_to_end(&mut bytes)?;
            io::Result::Ok(bytes)
        };
        Ok(Trail::new(sample(0)?, sample(offset - length)?))
    }

    /// Plain text is sought; anything else has to be read from its start.
    fn open_file<R: Read + Send + 'static>(
        &self,
        file: &Held,
        offset: u64,
        bytes_from: impl FnOnce(u64) -> io::Result<R>,
    ) -> io::Result<Stream> {
        // A writer that keeps its place in a truncated file leaves a hole before its text.
        let has_hole = peek(&mut file.bytes_from(0))?.starts_with(&[0, 0]);
        let hole = if has_hole { skip_nuls(&mut BufReader::new(file.bytes_from(0)))? } else { 0 };
        if offset > 0 {
            let start = peek(&mut file.bytes_from(hole))?;
            if !is_gzip(&start) && !is_zstd(&start) && self.foreign_encoding(&start).is_none() {
                self.bytes_read.fetch_add(hole + offset, Ordering::Relaxed);
                return Ok(Box::new(Counted(bytes_from(hole + offset)?, self.bytes_read.clone())));
            }
        }
        self.decode(bytes_from(hole)?, offset)
    }

    fn decode(&self, stored: impl Read + Send + 'static, offset: u64) -> io::Result<Stream> {
        let (start, stored) = peeked(Box::new(Counted(stored, self.bytes_read.clone())))?;
        let (start, mut text) = if is_gzip(&start) {
            peeked(Box::new(PaddedGzip::new(stored)))?
        } else if is_zstd(&start) {
            let mut decoder = zstd::Decoder::new(stored)?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            peeked(Box::new(decoder))?
        } else {
            (start, stored)
        };
        if let Some(encoding) = self.foreign_encoding(&start) {
            text = Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(text));
        }
        io::copy(&mut text.by_ref().take(offset), &mut io::sink())?;
        Ok(text)
    }

    fn foreign_encoding(&self, start: &[u8]) -> Option<&'static Encoding> {
        let unmarked = match start {
            [1..=255, 0, 1..=255, 0] => Some(UTF_16LE),
            [0, 1..=255, 0, 1..=255] => Some(UTF_16BE),
            _ => None,
        };
        let marked = Encoding::for_bom(start).map(|(encoding, _)| encoding);
        marked.or(self.encoding).or(unmarked).filter(|&encoding| encoding != UTF_8)
    }
}

fn is_gzip(start: &[u8]) -> bool {
    start.starts_with(&[0x1f, 0x8b])
}

/// A frame, or the skippable frame with which parallel compressors begin.
fn is_zstd(start: &[u8]) -> bool {
    matches!(start, [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18])
}

/// Whether fewer than four bytes already rule out compression and UTF-16.
fn is_short_line(start: &[u8]) -> bool {
    matches!(start, [b' '..=b'~', b'\n'] | [b' '..=b'~', b' '..=b'~' | b'\r', b'\n'])
}

/// No more is awaited than the shortest row: a live input may send nothing else for a long time.
fn peek(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    while start.len() < 4 && !is_short_line(&start) && stream.take(1).read_to_end(&mut start)? == 1 {}
    Ok(start)
}

fn peeked(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let start = peek(&mut stream)?;
    let again = Cursor::new(start.clone());
    // A terminal reports its end only once, so a stream that has ended is not read again.
    let has_ended = start.len() < 4 && !is_short_line(&start);
    let whole: Stream = if has_ended { Box::new(again) } else { Box::new(again.chain(stream)) };
    Ok((start, whole))
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| _ = self.1.fetch_add(count as u64, Ordering::Relaxed))
    }
}

/// An error that does not come from the system comes from a decompressor, and is the input's fault.
pub(in crate::input) fn unreadable(name: &str, error: &io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::NotFound => Failure::Invalid(format!("{name}: there is no such file")),
        io::ErrorKind::IsADirectory => Failure::Invalid(format!("{name} is a folder; name the files in it")),
        _ if error.raw_os_error().is_some() => Failure::Io(format!("cannot read {name}: {error}")),
        _ => Failure::Invalid(format!("{name}: the compressed data is damaged or cut short ({error})")),
    }
}
