//! Finds out what has become of a log's files, and which new ones belong to it.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::archive::head_of;
use super::parts::Log;
use crate::failure::Failure;
use crate::input::bytes::held::{Held, id_of};
use crate::input::bytes::origin::{Origin, unreadable};
use crate::input::bytes::rotated::{Sibling, siblings};
use crate::input::bytes::trail::SAMPLE_BYTES;
use crate::output::warn;

/// How long a rotated file stays open after its last write, for a writer that has yet to move on.
const LINGER: Duration = Duration::from_secs(300);

/// A rotated file that no input holds, and that is not in the archive.
struct Stranger {
    file: Held,
    head: Vec<u8>,
}

fn agree(one: &[u8], other: &[u8]) -> bool {
    one.iter().zip(other).all(|(a, b)| a == b)
}

impl Log {
    /// Where rotations are left: beside the file itself, if the name is a link.
    pub(super) fn home(&self) -> PathBuf {
        let is_link = self.path.is_symlink();
        is_link.then(|| self.path.canonicalize().ok()).flatten().unwrap_or_else(|| self.path.clone())
    }

    /// The file that has the name now.
    pub(super) fn named(&self) -> Result<Option<Held>, Failure> {
        match Held::open(&self.path) {
            Ok(file) => Ok(Some(file)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unreadable(&self.name, &error)),
        }
    }

    /// Enters the rotations that are there before the job in the archive.
    pub(super) fn take_census(&mut self) {
        for stranger in self.strangers() {
            self.archive.add(&stranger.file, &stranger.head);
        }
    }

    /// Whether `catch_up` may find anything. It costs a system call or two.
    pub(super) fn may_have_rotated(&self) -> bool {
        let mut open = self.parts.iter().filter(|part| !part.is_spent);
        if open.clone().any(|part| part.file.is_cut()) {
            return true;
        }
        if self.is_rotation {
            return false;
        }
        let named = self.path.metadata().ok().map(|file| id_of(&file));
        match open.find(|part| Some(part.file.id) == named) {
            // With no row read, a copy and a truncation leave no trace in the file.
            Some(part) if part.text.has_rows() => false,
            None if named.is_some_and(|id| !self.shared.claims.is_anothers(id, &self.path)) => true,
            _ => self.surveyed.is_none() || self.surveyed != self.folder_changed(),
        }
    }

    fn folder_changed(&self) -> Option<std::time::SystemTime> {
        self.home().parent()?.metadata().ok()?.modified().ok()
    }

    /// Takes up every file that has had the name since the last look, and follows parts into their copies.
    pub(super) fn catch_up(&mut self) -> Result<(), Failure> {
        // A change within the same tick of the file system's clock would not show in the time.
        let is_settled = |time: &std::time::SystemTime| time.elapsed().is_ok_and(|age| age > Duration::from_secs(1));
        self.surveyed = self.folder_changed().filter(is_settled);
        self.find_cuts();
        let named = self.named()?;
        let mut strangers = self.strangers();
        let named_head = named.as_ref().and_then(|file| head_of(file, &self.opener).ok()).unwrap_or_default();
        if self.find_cuts() || self.named()?.map(|file| file.id) != named.as_ref().map(|file| file.id) {
            // The listing may be from before that.
            self.surveyed = None;
            return self.catch_up();
        }
        let is_named_held = named.as_ref().is_some_and(|file| self.holds(file));
        for index in 0..self.parts.len() {
            let part = &self.parts[index];
            if !part.is_spent && part.file.is_cut() {
                self.recover(index, &mut strangers);
            } else if !part.is_spent && !part.file.is_linked() && part.text.has_rows() {
                self.move_to_copy(index, &mut strangers);
            }
        }
        if self.is_rotation {
            return Ok(());
        }
        for stranger in strangers {
            if is_named_held && named_head.starts_with(&stranger.head) {
                // It is a copy, and the truncation is still to come.
                self.surveyed = None;
            } else {
                self.adopt(self.part(stranger.file));
            }
        }
        self.order_unread(named.as_ref());
        if let Some(file) = named.filter(|file| !is_named_held && !self.shared.claims.is_anothers(file.id, &self.path))
        {
            self.take_named(file, &named_head);
        }
        Ok(())
    }

    /// Notes the parts whose files no longer hold what was read, and says whether there were any.
    fn find_cuts(&self) -> bool {
        let mut has_found = false;
        for part in self.parts.iter().filter(|part| !part.is_spent && !part.file.is_cut()) {
            if !part.text.is_read_in(&Origin::Held(part.file.clone())) {
                part.file.note_cut();
                has_found = true;
            }
        }
        has_found
    }

    /// A copy is found after the file that it was made from, but its rows are older.
    fn order_unread(&mut self, named: Option<&Held>) {
        let first = self.parts.iter().rposition(|part| part.text.has_rows()).map_or(0, |last| last + 1);
        let by_age = siblings(&self.home(), &[]);
        self.parts[first..].sort_by_cached_key(|part| {
            let is_named = named.is_some_and(|file| file.id == part.file.id);
            (is_named, part.file.modified(), by_age.iter().position(|sibling| sibling.id == part.file.id))
        });
    }

    /// Drops the deleted files, of which no row is read, that `is_copied` knows of a copy of by their heads.
    fn drop_copied(&mut self, is_copied: impl Fn(&[u8]) -> bool) {
        for part in self.parts.iter_mut().filter(|part| !part.is_spent && !part.text.has_rows()) {
            if !part.file.is_linked() && head_of(&part.file, &self.opener).is_ok_and(|head| is_copied(&head)) {
                self.shared.claims.release(part.file.id);
                part.is_spent = true;
            }
        }
    }

    pub(super) fn holds(&self, file: &Held) -> bool {
        self.parts.iter().any(|part| part.file.id == file.id && !part.is_spent && !part.file.is_cut())
    }

    /// A file that starts with all that was read of the last one is that one, grown. If little was read, it could also
    /// be a new file with the same rows, and is taken for one while the old is still there.
    fn take_named(&mut self, file: Held, head: &[u8]) {
        self.drop_copied(|original| head.starts_with(original));
        let origin = Origin::Held(file.clone());
        let original = self.parts.iter().rposition(|part| !part.is_spent).filter(|&index| {
            let part = &self.parts[index];
            let is_telling = part.text.head().len() == SAMPLE_BYTES || !part.file.is_linked();
            part.text.has_rows() && is_telling && part.text.is_read_in(&origin)
        });
        match original {
            Some(index) => {
                let old = self.parts[index].file.clone();
                if old.is_linked() {
                    self.archive.add(&old, &head_of(&old, &self.opener).unwrap_or_default());
                }
                self.move_part(index, file);
            }
            None => self.adopt(self.part(file)),
        }
    }

    fn move_part(&mut self, index: usize, copy: Held) {
        let part = &mut self.parts[index];
        self.shared.claims.release(part.file.id);
        self.shared.claims.claim(copy.id, &self.path);
        part.text.move_to(Origin::Held(copy.clone()));
        part.file = copy;
    }

    /// Says whether one of the strangers starts with all that was read of the part.
    fn move_to_copy(&mut self, index: usize, strangers: &mut Vec<Stranger>) -> bool {
        let text = &self.parts[index].text;
        let copy = strangers.iter().position(|copy| text.is_read_in(&Origin::Held(copy.file.clone())));
        if let Some(copy) = copy {
            self.move_part(index, strangers.remove(copy).file);
        }
        copy.is_some()
    }

    /// Goes on with a truncated part in the copy that was made of it, if there is one.
    fn recover(&mut self, index: usize, strangers: &mut Vec<Stranger>) {
        if !self.parts[index].text.has_rows() {
            // Any copy is read from its start.
            self.shared.claims.release(self.parts[index].file.id);
            self.parts[index].is_spent = true;
            return;
        }
        if self.move_to_copy(index, strangers) {
            return;
        }
        let text = &self.parts[index].text;
        // It may have been written in place, with the same rows and more.
        if let Ok(Some(again)) = self.named()
            && again.id == self.parts[index].file.id
            && text.is_read_in(&Origin::Held(again.clone()))
        {
            return self.move_part(index, again);
        }
        if strangers.first().is_some_and(|copy| agree(&copy.head, text.head())) {
            // The copy ends before the place that reading had got to.
            let copy = strangers.remove(0);
            self.archive.add(&copy.file, &copy.head);
        } else {
            let lines = text.mark().lines;
            warn(&format!(
                "{} was truncated, and no copy is beside it: any rows after line {lines} are lost. Reading it afresh.",
                self.name
            ));
        }
        self.retire(index);
    }

    /// Oldest first.
    fn strangers(&mut self) -> Vec<Stranger> {
        let mut strangers = Vec::new();
        let mut present = Vec::new();
        for sibling in siblings(&self.home(), &[]) {
            let Some(stranger) = self.inspect(&sibling) else { continue };
            match self.archive.find(&sibling, &stranger.head) {
                Some(print) => present.push(print),
                None if sibling.modified >= self.archive.before => strangers.push(stranger),
                None => {}
            }
        }
        self.archive.prune(|print| present.contains(&print));
        strangers
    }

    /// `None` for a file that is empty, or is being read, or is a packed copy of a deleted one that is.
    fn inspect(&mut self, sibling: &Sibling) -> Option<Stranger> {
        let file = Held::open(&sibling.path).ok().filter(|file| !self.holds(file))?;
        let head = head_of(&file, &self.opener).ok().filter(|head| !head.is_empty())?;
        self.drop_copied(|original| !original.is_empty() && head.starts_with(original));
        let is_deleted_original = |original: &Held| {
            !original.is_linked() && head_of(original, &self.opener).is_ok_and(|original| original == head)
        };
        let mut open = self.parts.iter().filter(|part| !part.is_spent && !part.file.is_cut());
        if open.any(|part| is_deleted_original(&part.file)) && self.archive.find(sibling, &head).is_none() {
            self.archive.add(&file, &head);
        }
        (!self.shared.claims.is_anothers(file.id, &self.path)).then_some(Stranger { file, head })
    }

    /// Lets go of the rotated files that have long been silent, and of spent parts that no checkpoint needs.
    pub(super) fn tidy(&mut self) {
        for index in 0..self.parts.len() {
            let part = &self.parts[index];
            if part.is_spent || part.heard.elapsed() < LINGER || !part.text.is_delivered() {
                continue;
            }
            // Under a name that is no rotation's, only the claim keeps a pattern from finding it anew.
            let is_last = index + 1 == self.parts.len();
            let is_rotated = || siblings(&self.home(), &[]).iter().any(|sibling| sibling.id == part.file.id);
            if !part.file.is_linked() || (!is_last && is_rotated()) {
                self.retire(index);
            } else {
                self.parts[index].heard = std::time::Instant::now();
            }
        }
        self.parts.retain(|part| !part.is_spent || !part.text.is_delivered() && !part.text.is_replaying());
    }
}
