//! Opening an input, and undoing its compression and encoding.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::failure::Failure;

pub(in crate::input) type Stream = Box<dyn Read + Send>;

#[derive(Clone)]
pub(in crate::input) enum Origin {
    File(PathBuf),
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
        matches!(self, Self::File(_) | Self::Embedded(_))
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
            Origin::File(path) => self.open_file(path, offset, Ok),
            Origin::Embedded(bytes) => self.decode(*bytes, offset),
            Origin::Stdin => self.decode(io::stdin(), offset),
            Origin::Pipe(path) => self.decode(File::open(path)?, offset),
        }
    }

    /// Plain text is sought; anything else has to be read from its start.
    pub(super) fn open_file<R: Read + Send + 'static>(
        &self,
        path: &Path,
        offset: u64,
        wrap: impl FnOnce(File) -> io::Result<R>,
    ) -> io::Result<Stream> {
        let mut file = File::open(path)?;
        if offset > 0 {
            let start = peek(&mut file)?;
            if !is_gzip(&start) && !is_zstd(&start) && self.foreign_encoding(&start).is_none() {
                file.seek(SeekFrom::Start(offset))?;
                self.bytes_read.fetch_add(offset, Ordering::Relaxed);
                return Ok(Box::new(Counted(wrap(file)?, self.bytes_read.clone())));
            }
            file.rewind()?;
        }
        self.decode(wrap(file)?, offset)
    }

    fn decode(&self, stored: impl Read + Send + 'static, offset: u64) -> io::Result<Stream> {
        let (start, stored) = peeked(Box::new(Counted(stored, self.bytes_read.clone())))?;
        let (start, mut text) = if is_gzip(&start) {
            peeked(Box::new(flate2::read::MultiGzDecoder::new(stored)))?
        } else if is_zstd(&start) {
            peeked(Box::new(zstd::Decoder::new(stored)?))?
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

/// Whether two bytes already rule out compression and UTF-16.
fn is_short_line(start: &[u8]) -> bool {
    matches!(start, [b' '..=b'~', b'\n'])
}

/// No more is awaited than the shortest row: a live input may send nothing else for a long time.
fn peek(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    if stream.take(2).read_to_end(&mut start)? == 2 && !is_short_line(&start) {
        stream.take(2).read_to_end(&mut start)?;
    }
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
