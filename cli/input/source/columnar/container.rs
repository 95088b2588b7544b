//! Telling a file of columns by its two ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// No fewer bytes tell every kind of file from text.
const MAGIC_BYTES: usize = 8;
/// How much of each end goes into a stamp. A footer says where each column of each batch is, so few edits leave it.
const STAMPED_BYTES: u64 = 4096;
/// An Arrow stream's last message, which is empty.
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

#[derive(Clone, Copy, PartialEq)]
pub(in crate::input::source) enum Container {
    Parquet,
    ArrowFile,
    ArrowStream,
}

impl Container {
    pub(super) fn name(self) -> &'static str {
        if self == Self::Parquet { "Parquet" } else { "Arrow" }
    }
}

pub(in crate::input::source) enum Content {
    Columns(Container),
    Text,
    /// The file is missing, unreadable or very short. It is text unless it grows into something else.
    Unknown,
}

pub(in crate::input::source) fn content_of(path: &Path) -> Content {
    // Opening a pipe would wait for its writer.
    let ends = path.is_file().then(|| Ends::of(&File::open(path)?)).and_then(Result::ok);
    let Some(Ends { head, tail, .. }) = ends else { return Content::Unknown };
    // A line of text may begin with the same letters, but has no control character after them.
    if head.starts_with(b"PAR1\x15") || tail.ends_with(b"\0PAR1") || tail.ends_with(b"\0PARE") {
        Content::Columns(Container::Parquet)
    } else if head.starts_with(b"ARROW1\0") {
        Content::Columns(Container::ArrowFile)
    } else if head.starts_with(&END_OF_STREAM[..4]) {
        Content::Columns(Container::ArrowStream)
    } else if head.len() < MAGIC_BYTES {
        Content::Unknown
    } else {
        Content::Text
    }
}

pub(super) struct Ends {
    head: Vec<u8>,
    tail: Vec<u8>,
    pub length: u64,
}

impl Ends {
    pub(super) fn of(file: &File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        let sampled = length.min(STAMPED_BYTES);
        let sample = |from: u64| {
            let mut bytes = vec![0; sampled as usize];
            file.read_exact_at(&mut bytes, from).map(|()| bytes)
        };
        Ok(Self { head: sample(0)?, tail: sample(length - sampled)?, length })
    }

    /// Whether its writer has closed it. `PARE` ends a Parquet file that is encrypted.
    pub(super) fn is_whole(&self, container: Container) -> bool {
        let ends_with = |magic: &[u8]| self.length > MAGIC_BYTES as u64 && self.tail.ends_with(magic);
        match container {
            Container::Parquet => ends_with(b"PAR1") || ends_with(b"PARE"),
            Container::ArrowFile => ends_with(b"ARROW1"),
            Container::ArrowStream => ends_with(&END_OF_STREAM),
        }
    }

    /// Checkpoints store it.
    pub(super) fn stamp(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(&[&self.head[..], &self.tail[..]].concat(), self.length)
    }
}
