//! The rotated files that are not to be read: those from before the job, and those that it has finished with.

use std::io::{self, Read};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_64;

use crate::checkpoint::text_position::{Archive, Print};
use crate::input::bytes::held::Held;
use crate::input::bytes::origin::{Opener, Origin};
use crate::input::bytes::rotated::{Sibling, is_packed};

/// How much of its start tells a file. Part of the stored format.
const PRINT_BYTES: usize = 4096;
/// File systems keep times more coarsely than the clock does.
const TIME_SLACK: Duration = Duration::from_secs(2);

/// The start of a file's text.
pub(super) fn head_of(file: &Held, opener: &Opener) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    opener.open(&Origin::Held(file.clone()), 0)?.take(PRINT_BYTES as u64).read_to_end(&mut head)?;
    Ok(head)
}

fn nanos(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

impl Archive {
    /// Of every file that was last written before now.
    pub(super) fn until_now() -> Self {
        Self { before: nanos(SystemTime::now() - TIME_SLACK), prints: Vec::new() }
    }

    pub(super) fn add(&mut self, file: &Held, head: &[u8]) {
        if !head.is_empty() {
            let modified = file.modified();
            self.prints.push(Print { id: file.id, length: head.len(), hash: xxh3_64(head), modified });
        }
    }

    /// Which print is of this file, or of the one that it was made from.
    pub(super) fn find(&self, sibling: &Sibling, head: &[u8]) -> Option<usize> {
        // Two short files may well be alike.
        let may_be_copy = head.len() == PRINT_BYTES || is_packed(&sibling.path);
        self.prints.iter().position(|print| {
            let is_related = print.id.1 == sibling.id.1 || (may_be_copy && print.length == head.len());
            is_related && head.get(..print.length).is_some_and(|start| xxh3_64(start) == print.hash)
        })
    }

    /// Keeps only the prints that `is_present` picks by their places. The files of the others are then told by time.
    pub(super) fn prune(&mut self, is_present: impl Fn(usize) -> bool) {
        for (place, print) in std::mem::take(&mut self.prints).into_iter().enumerate() {
            if is_present(place) {
                self.prints.push(print);
            } else {
                self.before = self.before.max(print.modified.saturating_add(1).min(Self::until_now().before));
            }
        }
    }
}
