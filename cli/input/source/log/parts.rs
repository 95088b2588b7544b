//! Reads the files of a log as one input.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use geomon::Tick;

use super::archive::head_of;
use crate::checkpoint::text_position::Archive;
use crate::failure::Failure;
use crate::input::bytes::held::Held;
use crate::input::bytes::origin::{Opener, Origin};
use crate::input::mark::Mark;
use crate::input::source::shared::Shared;
use crate::input::source::text::TextSource;
use crate::input::source::{Polled, Source};
use crate::input::tally::Tally;
use crate::output::warn;

/// How long the last line of a file that has been replaced may wait for its line end.
const LINE_PATIENCE: Duration = Duration::from_secs(2);

/// Rows are numbered and ordered across the parts, as if one file held them in the order in which they were read.
pub(in crate::input::source) struct Log {
    pub(super) name: String,
    /// Absolute.
    pub(super) path: PathBuf,
    pub(super) shared: Shared,
    pub(super) opener: Opener,
    /// Oldest first. Each has a claim on its file, unless it is spent.
    pub(super) parts: Vec<Part>,
    pub(super) archive: Archive,
    /// After the latest row of any part.
    pub(super) latest: Mark,
    /// The start of the latest file that showed its format.
    pub(super) start: Option<Vec<u8>>,
    /// Its name is one that rotation gives to another input, which reads whatever takes the name later.
    pub(super) is_rotation: bool,
    /// A later file has taken its place, so its last line needs no line end.
    pub(super) is_superseded: bool,
    pub(super) is_resumed: bool,
    /// When the folder had last changed, as of the last look at it that left nothing in doubt.
    pub(super) surveyed: Option<SystemTime>,
    pub(super) heard: Instant,
}

pub(super) struct Part {
    pub file: Held,
    pub text: TextSource,
    pub heard: Instant,
    /// The file has no more to give, or is no longer what was read.
    pub is_spent: bool,
}

impl Log {
    pub(in crate::input::source) fn new(name: &str, path: &Path, is_rotation: bool, shared: &Shared) -> Self {
        Self {
            name: name.to_owned(),
            path: std::path::absolute(path).unwrap_or_else(|_| path.into()),
            shared: shared.clone(),
            opener: Opener { encoding: shared.request.options.encoding, ..Opener::default() },
            parts: Vec::new(),
            archive: Archive::until_now(),
            latest: Mark::first(shared.request.options.decimal),
            start: None,
            is_rotation,
            is_superseded: false,
            is_resumed: false,
            surveyed: None,
            heard: Instant::now(),
        }
    }

    pub(super) fn follows(&self) -> bool {
        self.shared.request.options.follow
    }

    pub(super) fn part(&self, file: Held) -> Part {
        let text = TextSource::new(&self.name, Origin::Held(file.clone()), Some(file.length()), &self.shared);
        Part { file, text, heard: Instant::now(), is_spent: false }
    }

    pub(super) fn adopt(&mut self, part: Part) {
        self.shared.claims.claim(part.file.id, &self.path);
        self.parts.push(part);
    }

    /// The part whose rows a replay gives next. They go in their first order, so that ties fall as they did.
    pub(super) fn replaying(&self) -> Option<usize> {
        let is_replaying = |&index: &usize| self.parts[index].text.is_replaying() && !self.parts[index].is_spent;
        (0..self.parts.len()).filter(is_replaying).min_by_key(|&index| self.parts[index].text.mark().rows)
    }

    /// The next rows of the oldest part that has any.
    pub(super) fn read(&mut self, frontier: Tick, tally: &mut Tally) -> Result<Polled, Failure> {
        if let Some(index) = self.replaying() {
            let part = &mut self.parts[index];
            return match part.text.poll(frontier, tally)? {
                Polled::Rows(rows) => Ok(Polled::Rows(rows)),
                _ => Ok(Polled::Waiting),
            };
        }
        if !self.shared.request.options.timing.is_timed() && frontier > self.latest.rows + 1 {
            // The job has gone on without this input, so its rows take the next numbers.
            self.latest.rows = frontier - 1;
            self.latest.latest = Some(frontier - 1);
        }
        for index in 0..self.parts.len() {
            if self.parts[index].is_spent {
                continue;
            }
            let mut polled = self.read_part(index, frontier, tally)?;
            let is_replaced = self.is_superseded || self.parts[index + 1..].iter().any(|later| !later.file.is_empty());
            let part = &mut self.parts[index];
            if matches!(polled, Polled::Waiting) && is_replaced && part.text.has_loose_end() {
                if part.heard.elapsed() < LINE_PATIENCE && !part.file.is_cut() {
                    return Ok(Polled::Waiting);
                }
                if part.text.close() {
                    polled = self.read_part(index, frontier, tally)?;
                }
            }
            match polled {
                Polled::Rows(rows) => return Ok(Polled::Rows(rows)),
                Polled::Waiting if self.parts[index].file.is_cut() => return Ok(Polled::Waiting),
                _ => {}
            }
        }
        Ok(if self.follows() { Polled::Waiting } else { Polled::Ended })
    }

    fn read_part(&mut self, index: usize, frontier: Tick, tally: &mut Tally) -> Result<Polled, Failure> {
        let part = &mut self.parts[index];
        if let Some(start) = &self.start {
            part.text.inherit(start);
        }
        part.text.take_over(self.latest);
        let bytes_before = part.text.status().bytes_read;
        let polled = part.text.poll(frontier, tally);
        self.latest = part.text.mark();
        if part.text.has_rows() && part.text.status().bytes_read > bytes_before || matches!(polled, Ok(Polled::Rows(_)))
        {
            part.heard = Instant::now();
            self.heard = part.heard;
        }
        if let Some(start) = part.text.start_text().filter(|_| matches!(polled, Ok(Polled::Rows(_)))) {
            self.start = Some(start.to_vec());
        }
        polled
    }

    /// Stops reading a part, and remembers its file so as not to take it for a new one.
    pub(super) fn retire(&mut self, index: usize) {
        let part = &mut self.parts[index];
        part.is_spent = true;
        self.shared.claims.release(part.file.id);
        if part.text.has_loose_end() {
            warn(&format!("{}: the last line before a rotation was never finished, and is passed over", self.name));
        }
        if !part.file.is_cut() && part.text.has_rows() {
            self.archive.add(&part.file, &head_of(&part.file, &self.opener).unwrap_or_default());
        }
    }
}
