//! What the sources of one reader share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::input::bytes::held::{FileId, id_of};
use crate::input::bytes::watch::Watch;
use crate::input::request::Request;
use crate::input::stopper::Stopper;
use crate::sync::lock;

#[derive(Clone)]
pub(in crate::input) struct Shared {
    pub request: Arc<Request>,
    pub stopper: Stopper,
    pub watch: Arc<Mutex<Watch>>,
    pub claims: Claims,
}

/// The path of the input that holds each open file, so that a file which takes another input's name counts once.
#[derive(Clone, Default)]
pub(in crate::input) struct Claims(Arc<Mutex<HashMap<FileId, PathBuf>>>);

impl Claims {
    pub(super) fn claim(&self, file: FileId, input: &Path) {
        lock(&self.0).insert(file, input.into());
    }

    pub(super) fn release(&self, file: FileId) {
        lock(&self.0).remove(&file);
    }

    pub(super) fn is_anothers(&self, file: FileId, input: &Path) -> bool {
        lock(&self.0).get(&file).is_some_and(|owner| owner != input)
    }

    /// Whether `path` names a file that an input has been reading under a name which it no longer has.
    pub(in crate::input) fn has_moved_to(&self, path: &Path) -> bool {
        let id = |path: &Path| path.metadata().ok().map(|file| id_of(&file));
        id(path).is_some_and(|file| lock(&self.0).get(&file).is_some_and(|owner| id(owner) != Some(file)))
    }
}
