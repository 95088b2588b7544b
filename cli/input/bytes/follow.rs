//! `--follow`: reading a file as it grows, until it is rotated away or truncated.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use super::live::Feed;
use super::origin::Opener;
use super::trail::Trail;
use crate::input::stopper::{Bell, Stopper};
use crate::sync::lock;

/// Network file systems report no changes, so a file is looked at this often in any case.
const RECHECK: Duration = Duration::from_secs(1);
/// How often a file is looked at if it could not be watched.
const POLL: Duration = Duration::from_millis(15);

type Listeners = Arc<Mutex<Vec<(OsString, Arc<Bell>)>>>;

/// One watcher serves all files, since the system allows few.
#[derive(Default)]
pub(in crate::input) struct Watch {
    watcher: Option<RecommendedWatcher>,
    listeners: Listeners,
}

impl Watch {
    pub(in crate::input) fn follow(
        &mut self,
        path: &Path,
        mut offset: u64,
        opener: Opener,
        stopper: &Stopper,
    ) -> io::Result<Feed> {
        let path = std::path::absolute(path)?;
        let bell = Arc::new(Bell::default());
        let watched = self.listen(&path, &bell) & self.listen(&path.canonicalize()?, &bell);
        let waiter = Waiter { path, bell, pause: if watched { RECHECK } else { POLL }, stopper: stopper.clone() };
        Feed::start(stopper, true, move || {
            loop {
                let wrap = |file| Ok(Follower { file, trail: Trail::default(), waiter: waiter.clone(), ended: false });
                match opener.open_file(&waiter.path, std::mem::take(&mut offset), wrap) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound && waiter.wait() => {}
                    opened => return opened,
                }
            }
        })
    }

    /// Watches the folder, because the file's name may come to mean another file.
    fn listen(&mut self, path: &Path, bell: &Arc<Bell>) -> bool {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return false };
        lock(&self.listeners).push((name.into(), bell.clone()));
        if self.watcher.is_none() {
            let listeners = self.listeners.clone();
            self.watcher = notify::recommended_watcher(move |event| wake(&listeners, event)).ok();
        }
        self.watcher.as_mut().is_some_and(|watcher| watcher.watch(folder, RecursiveMode::NonRecursive).is_ok())
    }
}

fn wake(listeners: &Listeners, event: notify::Result<Event>) {
    let paths = match event {
        Ok(event) if event.kind.is_access() => return,
        Ok(event) => event.paths,
        Err(_) => Vec::new(),
    };
    for (name, bell) in lock(listeners).iter() {
        // A rotated file, which may still be written to, usually keeps its name as a prefix.
        let is_ours = |changed: &std::ffi::OsStr| changed.as_encoded_bytes().starts_with(name.as_encoded_bytes());
        if paths.is_empty() || paths.iter().filter_map(|path| path.file_name()).any(is_ours) {
            bell.ring();
        }
    }
}

#[derive(Clone)]
struct Waiter {
    path: PathBuf,
    bell: Arc<Bell>,
    pause: Duration,
    stopper: Stopper,
}

impl Waiter {
    /// Waits for a change, and says whether to go on.
    fn wait(&self) -> bool {
        self.bell.wait(Some(self.pause));
        !self.stopper.is_stopped()
    }
}

struct Follower {
    file: File,
    trail: Trail,
    waiter: Waiter,
    ended: bool,
}

impl Follower {
    /// Looks at the contents as well as the size, since a truncated file may have grown back by now.
    fn was_truncated(&mut self, read_to: u64) -> io::Result<bool> {
        let expected = self.trail.last_bytes();
        let here = self.file.stream_position()?;
        let mut found = Vec::with_capacity(expected.len());
        self.file.seek(SeekFrom::Start(read_to - expected.len() as u64))?;
        (&self.file).take(expected.len() as u64).read_to_end(&mut found)?;
        self.file.seek(SeekFrom::Start(here))?;
        Ok(found != expected || self.file.metadata()?.len() < read_to)
    }

    /// The writer is taken to have left the old file only once it has written to the new one.
    fn was_rotated(&self) -> io::Result<bool> {
        let ours = identity(&self.file.metadata()?);
        Ok(self.waiter.path.metadata().is_ok_and(|named| named.len() > 0 && identity(&named) != ours))
    }
}

impl Read for Follower {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.ended && !buffer.is_empty() {
            // In this order, so that neither a last write to the old file nor a truncation can slip in between.
            let rotated = self.was_rotated()?;
            let read_to = self.file.stream_position()?;
            let count = self.file.read(buffer)?;
            let truncated = self.was_truncated(read_to)?;
            if count > 0 && !truncated {
                self.trail.extend(&buffer[..count]);
                return Ok(count);
            }
            self.ended = truncated || rotated || !self.waiter.wait();
        }
        Ok(0)
    }
}

#[cfg(unix)]
fn identity(file: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino())
}

#[cfg(not(unix))]
fn identity(file: &Metadata) -> Option<std::time::SystemTime> {
    file.created().ok()
}
