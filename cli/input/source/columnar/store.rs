//! A Parquet or Arrow file, as numbered records.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::container::{Container, Ends};
use super::cursor::{Cursor, Trouble};
use super::page::Page;
use crate::failure::Failure;
use crate::input::bytes::origin::unreadable;
use crate::input::intake::{Flow, Intake, Numbering};
use crate::input::names::printable;
use crate::input::screen;
use crate::input::source::records::{Extent, Fetched, Store};
use crate::input::source::shared::Shared;
use crate::sync::lock;

/// How much of what a decoder says is shown.
const DETAIL_CHARS: usize = 200;

/// Such a file is written once. A followed one is waited for until it is whole, and then read to its end.
pub(in crate::input::source) struct ColumnarFile {
    name: String,
    path: PathBuf,
    container: Container,
    shared: Shared,
    /// Known once the file is whole.
    stamp: Option<u64>,
    length: u64,
    stage: Stage,
}

enum Stage {
    Closed,
    Open { cursor: Box<Cursor>, page: Option<Page> },
    Ended,
}

impl Store for ColumnarFile {
    const NUMBERING: Numbering = Numbering::Rows;

    fn stamp(&self) -> Option<u64> {
        self.stamp
    }

    fn adopt(&mut self, stamp: u64) -> Result<bool, Failure> {
        let is_same = self.open_file()?.1.stamp() == stamp;
        self.stamp = is_same.then_some(stamp);
        Ok(is_same)
    }

    fn start(&mut self, intake: &mut Intake) -> Result<(), Failure> {
        if !self.open(intake)? {
            lock(&self.shared.watch).listen(&self.path, &self.shared.stopper.bell);
        }
        Ok(())
    }

    fn fetch(&mut self, intake: &mut Intake) -> Result<Fetched, Failure> {
        if matches!(self.stage, Stage::Closed) && !self.open(intake)? {
            return Ok(Fetched::Waiting);
        }
        let Stage::Open { cursor, page } = &mut self.stage else { return Ok(Fetched::Ended) };
        if page.as_ref().is_none_or(|page| page.end() <= intake.mark.offset) {
            match cursor.next_page() {
                Ok(Some(next)) => *page = Some(next),
                Ok(None) => {
                    self.stage = Stage::Ended;
                    return Ok(Fetched::Ended);
                }
                Err(trouble) => return Err(self.refusal(trouble)),
            }
        }
        Ok(Fetched::Records)
    }

    fn read(&mut self, intake: &mut Intake) -> Flow {
        let Stage::Open { page: Some(page), .. } = &self.stage else { return Ok(()) };
        screen::read(&mut (), intake, |(), intake| page.read(intake))
    }

    fn survey(&mut self, scout: &mut Intake, is_done: &dyn Fn(&Intake) -> bool) -> Result<(), Failure> {
        let mut cursor = self.cursor_at(self.open_file()?.0, scout)?;
        while !is_done(scout) && !self.shared.stopper.is_stopped() {
            let Some(page) = cursor.next_page().map_err(|trouble| self.refusal(trouble))? else { break };
            scout.begin(0);
            if page.read(scout).is_err() {
                break;
            }
        }
        Ok(())
    }

    fn extent(&self) -> Extent {
        let bytes_read = match &self.stage {
            Stage::Open { cursor, page: Some(_) } => cursor.bytes_read(),
            Stage::Ended => self.length,
            _ => 0,
        };
        let is_live = self.stamp.is_none() && self.shared.request.options.follow;
        Extent { is_live, bytes_read, total_bytes: (!is_live).then_some(self.length) }
    }
}

impl ColumnarFile {
    pub(in crate::input::source) fn new(name: &str, path: &Path, container: Container, shared: &Shared) -> Self {
        let name = name.to_owned();
        Self {
            name,
            path: path.into(),
            container,
            shared: shared.clone(),
            stamp: None,
            length: 0,
            stage: Stage::Closed,
        }
    }

    /// Starts on the rows from the intake's mark. Returns false if a followed file is still being written.
    fn open(&mut self, intake: &mut Intake) -> Result<bool, Failure> {
        let (file, ends) = self.open_file()?;
        if !ends.is_whole(self.container) {
            let unfinished = Trouble::Damaged("it lacks the bytes with which a writer ends one".into());
            return if self.shared.request.options.follow { Ok(false) } else { Err(self.refusal(unfinished)) };
        }
        self.stage = Stage::Open { cursor: Box::new(self.cursor_at(file, intake)?), page: None };
        self.stamp = Some(ends.stamp());
        self.length = ends.length;
        intake.seen.fill(true);
        Ok(true)
    }

    fn open_file(&self) -> Result<(File, Ends), Failure> {
        let opened = File::open(&self.path).and_then(|file| Ends::of(&file).map(|ends| (file, ends)));
        opened.map_err(|error| unreadable(&self.name, &error))
    }

    fn cursor_at(&self, file: File, intake: &Intake) -> Result<Cursor, Failure> {
        Cursor::open(file, self.container, &intake.request, intake.mark.offset).map_err(|trouble| self.refusal(trouble))
    }

    fn refusal(&self, trouble: Trouble) -> Failure {
        let reason = match trouble {
            Trouble::Unfit(reason) => reason.lines().map(printable).collect::<Vec<_>>().join("\n"),
            Trouble::Damaged(detail) => {
                let detail = printable(&detail.chars().take(DETAIL_CHARS).collect::<String>());
                format!("this {} file is damaged or cut short ({detail})", self.container.name())
            }
        };
        Failure::Invalid(format!("{}: {reason}", self.name))
    }
}
