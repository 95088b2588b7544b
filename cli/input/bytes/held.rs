//! An open file, which stays the same file whatever becomes of its name.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::trail::{SAMPLE_BYTES, Trail};

/// The device and the inode. The system may give them to another file once this one is deleted and closed.
pub(in crate::input) type FileId = (u64, u64);

pub(in crate::input) fn id_of(file: &Metadata) -> FileId {
    (file.dev(), file.ino())
}

/// In nanoseconds since 1970.
pub(super) fn modified(file: &Metadata) -> i64 {
    file.mtime().saturating_mul(1_000_000_000).saturating_add(file.mtime_nsec())
}

#[derive(Clone)]
pub(in crate::input) struct Held {
    file: Arc<File>,
    pub id: FileId,
    /// Set once a reader finds that what it had read is no longer there.
    is_cut: Arc<AtomicBool>,
}

impl Held {
    pub(in crate::input) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { id: id_of(&file.metadata()?), file: Arc::new(file), is_cut: Arc::default() })
    }

    /// Whether it still has a name.
    pub(in crate::input) fn is_linked(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.nlink() > 0)
    }

    pub(in crate::input) fn length(&self) -> u64 {
        self.file.metadata().map_or(0, |file| file.len())
    }

    pub(in crate::input) fn is_empty(&self) -> bool {
        self.length() == 0
    }

    pub(in crate::input) fn modified(&self) -> i64 {
        self.file.metadata().map_or(0, |file| modified(&file))
    }

    pub(in crate::input) fn is_cut(&self) -> bool {
        self.is_cut.load(Ordering::Relaxed)
    }

    pub(in crate::input) fn note_cut(&self) {
        self.is_cut.store(true, Ordering::Relaxed);
    }

    /// The bytes from `offset` to the present end.
    pub(super) fn bytes_from(&self, offset: u64) -> Bytes {
        Bytes { file: self.file.clone(), offset }
    }

    /// The bytes from `offset` on, with no end: where there are none yet, reading gives `WouldBlock`.
    pub(super) fn follow_from(&self, offset: u64) -> io::Result<Follower> {
        let mut trail = Trail::default();
        trail.extend(&self.before(offset, offset.min(SAMPLE_BYTES as u64))?);
        Ok(Follower { held: self.clone(), offset, trail })
    }

    fn before(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length as usize);
        self.bytes_from(offset - length).take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

pub(super) struct Bytes {
    file: Arc<File>,
    offset: u64,
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

pub(super) struct Follower {
    held: Held,
    offset: u64,
    trail: Trail,
}

impl Read for Follower {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.held.file.read_at(buffer, self.offset)?;
        // After the read, so that no truncation slips in between. By content, since the file may have grown back.
        let expected = self.trail.last_bytes();
        if self.held.before(self.offset, expected.len() as u64)? != expected {
            self.held.note_cut();
        }
        if count == 0 || self.held.is_cut() {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.offset += count as u64;
        self.trail.extend(&buffer[..count]);
        Ok(count)
    }
}
