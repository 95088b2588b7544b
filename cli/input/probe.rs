//! Looks into the inputs without consuming any of them: for a column, before a job is compiled, or for their first rows.

use std::path::{Path, PathBuf};

use geomon::{Kind, Tick};

use super::lineup::Lineup;
use super::options::{InputOptions, OnBadRow};
use super::pattern::FilePattern;
use super::reader::{Origins, Reader};
use super::sited::{Labelling, Siting};
use super::source::Polled;
use super::tally::Tally;

/// How far to look in a format whose rows name their own fields.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Search {
    FirstRows,
    AllRows,
}

/// `None` if no input can tell: each is a pipe, is empty, or does not exist yet.
pub(crate) fn has_column(options: &InputOptions, name: &str, search: Search) -> Option<bool> {
    let mut verdict = None;
    for path in files_of(options) {
        let just_to_look = InputOptions { on_bad_row: OnBadRow::Skip, ..options.untimed_file(path) };
        verdict = verdict.max(file_has_column(&just_to_look, name, search));
        if verdict == Some(true) {
            break;
        }
    }
    verdict
}

/// About how many sites a column names, going by the first rows of the first file. `None` if those cannot be read, which
/// the job will explain.
pub(crate) fn estimate_sites(options: &InputOptions, column: &str) -> Option<usize> {
    // A row that was skipped would be warned of twice.
    let just_to_look = InputOptions { on_bad_row: OnBadRow::Fail, ..options.untimed_file(files_of(options).next()?) };
    let labelling = Labelling { siting: Siting::Column(column.to_owned()), by: None };
    let mut reader = Reader::start(Lineup::open(&just_to_look, &labelling.columns(&[]), 0).ok()?).ok()?;
    Some(labelling.next(&mut reader, 0).ok()??.estimate_windows())
}

/// The inputs that reading does not use up.
fn files_of(options: &InputOptions) -> impl Iterator<Item = PathBuf> {
    let expand = |path: &PathBuf| FilePattern::of(path).as_ref().map_or_else(|| vec![path.clone()], FilePattern::files);
    options.files.iter().filter(|path| path.as_os_str() != "-").flat_map(expand).filter(|path| path.is_file())
}

fn file_has_column(options: &InputOptions, name: &str, search: Search) -> Option<bool> {
    let mut lineup = Lineup::open(options, &[(name.to_owned(), Kind::Text)], 0).ok()?;
    let mut tally = Tally::open(&lineup.request, &Default::default()).ok()?;
    let source = &mut lineup.inputs.first_mut()?.source;
    // A header that lacks the name is refused. Whatever else is wrong with the file, the job will say.
    if source.start(&mut tally).is_err() {
        return Some(false);
    }
    if !tally.seen[0] && search == Search::AllRows {
        source.seek_names(&mut tally).ok()?;
    }
    if !tally.seen[0] && matches!(source.poll(0, &mut tally), Ok(Polled::Ended)) {
        return None;
    }
    Some(tally.seen[0])
}

impl Origins {
    /// Whether the inputs can be opened again, as pipes cannot.
    pub(crate) fn are_files(&self) -> bool {
        self.0.is_some()
    }

    /// Whether a new reader would get every row that the old one has had, as it would not after a rotation.
    pub(crate) fn are_whole(&self, options: &InputOptions) -> bool {
        let Some(files) = &self.0 else { return false };
        let is_whole = |(path, first_tick): &(PathBuf, Option<Tick>)| match first_tick.filter(|_| options.follow) {
            // Row numbers show nothing of a rotation.
            Some(before) => options.timing.is_timed() && first_tick_of(path, options).is_some_and(|now| now <= before),
            None => true,
        };
        files.iter().all(is_whole)
    }
}

fn first_tick_of(path: &Path, options: &InputOptions) -> Option<Tick> {
    let options =
        InputOptions { files: vec![path.into()], follow: false, rejects: None, row_check: None, ..options.clone() };
    let mut reader = Reader::start(Lineup::open(&options, &[], 0).ok()?).ok()?;
    // A chunk may only move the frontier.
    std::iter::from_fn(|| reader.next().ok()?).find_map(|chunk| chunk.ticks.first().copied())
}
