//! Waking the reader when a followed file changes.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use crate::input::stopper::Bell;
use crate::sync::lock;

/// Network file systems report no changes, so a file is looked at this often in any case.
const RECHECK: Duration = Duration::from_secs(1);
/// How often a file is looked at if it could not be watched.
const POLL: Duration = Duration::from_millis(15);

type Stems = Arc<Mutex<Vec<OsString>>>;

/// One watcher serves all files, since the system allows few.
#[derive(Default)]
pub(in crate::input) struct Watch {
    watcher: Option<RecommendedWatcher>,
    /// How the files' names begin. A rotated file, which may still be written to, usually keeps that much.
    stems: Stems,
    has_missed: bool,
}

impl Watch {
    /// Watches the folder, because the file's name may come to mean another file.
    pub(in crate::input) fn listen(&mut self, path: &Path, bell: &Arc<Bell>) {
        let (Some(folder), Some(stem)) = (path.parent(), path.file_stem()) else { return };
        lock(&self.stems).push(stem.into());
        if self.watcher.is_none() {
            let stems = self.stems.clone();
            let bell = bell.clone();
            self.watcher = notify::recommended_watcher(move |event| wake(&stems, event, &bell)).ok();
        }
        let watched = self.watcher.as_mut().map(|watcher| watcher.watch(folder, RecursiveMode::NonRecursive));
        self.has_missed |= !matches!(watched, Some(Ok(())));
    }

    /// The longest that the reader may sleep.
    pub(in crate::input) fn pause(&self) -> Duration {
        if self.has_missed { POLL } else { RECHECK }
    }
}

fn wake(stems: &Stems, event: notify::Result<Event>, bell: &Bell) {
    let paths = match event {
        Ok(event) if event.kind.is_access() => return,
        Ok(event) => event.paths,
        Err(_) => Vec::new(),
    };
    let stems = lock(stems);
    let is_ours = |name: &OsStr| stems.iter().any(|stem| name.as_encoded_bytes().starts_with(stem.as_encoded_bytes()));
    if paths.is_empty() || paths.iter().filter_map(|path| path.file_name()).any(is_ours) {
        bell.ring();
    }
}
