//! Saves where a log stands, and finds its files again, wherever rotation has put them since.

use super::archive::head_of;
use super::parts::{Log, Part};
use crate::checkpoint::stored;
use crate::checkpoint::text_position::{LogPosition, PartPosition, TextPosition};
use crate::failure::Failure;
use crate::input::bytes::held::Held;
use crate::input::bytes::rotated::{Sibling, is_packed, siblings};
use crate::input::bytes::trail::SAMPLE_BYTES;
use crate::input::source::Proof;
use crate::output::warn;

impl Log {
    pub(super) fn saved(&self) -> LogPosition {
        let part = |part: &Part| PartPosition {
            text: part.text.saved(),
            id: Some(part.file.id),
            head: self.follows().then(|| part.text.head().to_vec().into()),
        };
        let is_needed = |part: &&Part| !part.is_spent || !part.text.is_delivered();
        LogPosition {
            parts: self.parts.iter().filter(is_needed).map(part).collect(),
            latest: self.latest.into(),
            archive: Some(self.archive.clone()),
            start: self.start.clone().map(Into::into),
        }
    }

    pub(super) fn restore(&mut self, position: &[u8], proof: Proof) -> Result<bool, Failure> {
        let alone = || stored::decode::<TextPosition>(position).map(LogPosition::from);
        let Ok(saved) = stored::decode::<LogPosition>(position).or_else(|_| alone()) else { return Ok(false) };
        let ids: Vec<_> = saved.parts.iter().filter_map(|part| part.id).filter(|_| self.follows()).collect();
        // A large folder is listed only if it has to be.
        let mut found = self.find_parts(&saved, &[])?;
        let is_in_place = matches!(&found[..], [Some(part)] if Some(part.file.id) == saved.parts[0].id);
        let mut beside = Vec::new();
        if !is_in_place && proof != Proof::Content {
            beside = siblings(&self.home(), &ids);
            found = self.find_parts(&saved, &beside)?;
        }
        let last = saved.parts.last().zip(found.last());
        let is_proven = match proof {
            Proof::Name => last.is_none_or(|(saved, found)| found.is_some() || saved.text.read_to.offset == 0),
            Proof::Content => last.is_some_and(|(saved, found)| found.is_some() && saved.text.has_rows()),
            Proof::NameAlone => self.follows(),
        };
        if !is_proven {
            return Ok(false);
        }
        self.latest = saved.latest.into();
        self.start = saved.start.map(Into::into);
        let last_written = found.iter().flatten().last().map(|part| part.file.modified().saturating_add(1));
        match saved.archive {
            Some(archive) => self.archive = archive,
            None => self.archive.before = last_written.unwrap_or(self.archive.before),
        }
        let count = found.len();
        for (index, (found, saved)) in found.into_iter().zip(&saved.parts).enumerate() {
            match found {
                Some(part) => {
                    self.start = part.text.start_text().map(Vec::from).or(self.start.take());
                    self.adopt(part);
                }
                None => self.give_up(saved, index + 1 == count, &beside),
            }
        }
        self.is_resumed = true;
        Ok(true)
    }

    /// For each saved part, the file that holds what was read of it.
    fn find_parts(&self, saved: &LogPosition, beside: &[Sibling]) -> Result<Vec<Option<Part>>, Failure> {
        let named = self.named()?;
        let mut found: Vec<Option<Part>> = Vec::new();
        for (index, position) in saved.parts.iter().enumerate() {
            let is_last = index + 1 == saved.parts.len();
            let mut part = None;
            for file in self.candidates(position, named.as_ref(), is_last, beside, saved) {
                if found.iter().flatten().any(|earlier| earlier.file.id == file.id) {
                    continue;
                }
                let mut candidate = self.part(file);
                let is_named = named.as_ref().is_some_and(|named| named.id == candidate.file.id);
                let fits = candidate.text.restore(&position.text);
                // A damaged file elsewhere in the folder is no reason to stop.
                let fits = if is_named { fits? } else { fits.unwrap_or(false) };
                if fits {
                    part = Some(candidate);
                    break;
                }
            }
            found.push(part);
        }
        Ok(found)
    }

    /// The files that a part may be now, likeliest first.
    fn candidates(
        &self,
        position: &PartPosition,
        named: Option<&Held>,
        is_last: bool,
        beside: &[Sibling],
        saved: &LogPosition,
    ) -> Vec<Held> {
        let is_same = |id: (u64, u64)| position.id.is_some_and(|saved| saved.1 == id.1);
        let open = |sibling: &Sibling| Held::open(&sibling.path).ok();
        let mut files: Vec<Held> = named.filter(|file| is_same(file.id)).cloned().into_iter().collect();
        files.extend(beside.iter().filter(|sibling| is_same(sibling.id)).filter_map(open));
        let is_archived = |sibling: &Sibling, file: &Held| {
            let head = head_of(file, &self.opener).unwrap_or_default();
            saved.archive.as_ref().is_some_and(|archive| archive.find(sibling, &head).is_some())
        };
        let mut copies = Vec::new();
        for sibling in beside.iter().filter(|sibling| sibling.is_rotation && position.text.has_rows()) {
            // A packed copy is archived while its deleted original is still being read.
            copies.extend(open(sibling).filter(|file| is_packed(&sibling.path) || !is_archived(sibling, file)));
        }
        // A new file may begin as a short one did, so its rotation goes first.
        let is_telling = position.text.read_to.offset >= SAMPLE_BYTES as u64 || position.id.is_none();
        if let Some(named) = named.filter(|_| is_last) {
            copies.insert(if is_telling { 0 } else { copies.len() }, named.clone());
        }
        files.extend(copies);
        files
    }

    /// Carries on without a part, and says so if rows may have gone with it.
    fn give_up(&mut self, part: &PartPosition, was_live: bool, beside: &[Sibling]) {
        let Some(head) = part.head.as_ref().filter(|_| part.text.has_rows()) else {
            return self.tell_of_loss(part, was_live);
        };
        // A copy that ends before the place that reading had got to has nothing new.
        for sibling in beside {
            let Ok(file) = Held::open(&sibling.path) else { continue };
            let start = head_of(&file, &self.opener).unwrap_or_default();
            let is_copy = start.iter().zip(head.iter()).all(|(a, b)| a == b);
            if is_copy && self.archive.find(sibling, &start).is_none() {
                self.archive.add(&file, &start);
            }
        }
        self.tell_of_loss(part, was_live);
    }

    fn tell_of_loss(&self, part: &PartPosition, was_live: bool) {
        let TextPosition { replay_from, read_to, .. } = &part.text;
        if part.text.has_rows() && (was_live || replay_from.offset < read_to.offset) {
            warn(&format!(
                "{}: the file that the checkpoint was made from is gone, and any rows after its line {} are lost",
                self.name, replay_from.lines
            ));
        }
    }
}
