//! Finds out whether the inputs have a column, before a job is compiled and without consuming any of them.

use std::path::PathBuf;

use geomon::Kind;

use super::lineup::Lineup;
use super::options::{InputOptions, OnBadRow};
use super::pattern::FilePattern;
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
    let expand = |path: &PathBuf| FilePattern::of(path).as_ref().map_or_else(|| vec![path.clone()], FilePattern::files);
    let paths = options.files.iter().filter(|path| path.as_os_str() != "-").flat_map(expand);
    let mut verdict = None;
    for path in paths.filter(|path| path.is_file()) {
        let just_to_look = InputOptions { on_bad_row: OnBadRow::Skip, ..options.untimed_file(path) };
        verdict = verdict.max(file_has_column(&just_to_look, name, search));
        if verdict == Some(true) {
            break;
        }
    }
    verdict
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
