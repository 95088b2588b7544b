//! The inputs that the names on the command line stand for, at the start and as files appear.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use geomon::Tick;

use super::bytes::rotated::{comes_after, is_packed};
use super::pattern::FilePattern;
use super::source::Source;
use super::source::open::{self, is_rotation_of_any, name_of};
use super::source::shared::Shared;
use crate::failure::Failure;
use crate::output::Reminder;

/// The least time between two searches for new files.
const SEARCH_GAP: Duration = Duration::from_millis(200);
/// However many files there are, searching takes no more than one part in so many of the time.
const SEARCH_SHARE: u32 = 20;

pub(super) struct Input {
    pub name: String,
    pub path: PathBuf,
    pub source: Box<dyn Source>,
    /// Which followed pattern found it.
    pub pattern: Option<usize>,
    /// Its name shows that nothing more is written to it.
    pub is_rotated: bool,
    /// The tick at which it joined the job. Its earlier rows are passed over.
    pub counts_from: Tick,
    pub first_tick: Option<Tick>,
    pub has_ended: bool,
    /// Of its silence, while other rows wait for it and while none do.
    pub holds_back: Reminder,
    pub is_quiet: Reminder,
}

impl Input {
    fn new(name: String, path: &Path, source: Box<dyn Source>) -> Self {
        Self {
            name,
            path: path.into(),
            source,
            pattern: None,
            is_rotated: false,
            counts_from: 0,
            first_tick: None,
            has_ended: false,
            holds_back: Reminder::default(),
            is_quiet: Reminder::default(),
        }
    }

    /// Whether `later` carries on where this leaves off, as one day's file does from the day's before.
    pub(super) fn is_succeeded_by(&self, later: &Self, is_timed: bool) -> bool {
        let overlaps = later.first_tick.zip(self.source.status().latest).is_some_and(|(first, last)| first < last);
        let is_in_series = self.pattern.is_some() && self.pattern == later.pattern;
        is_in_series && !later.is_rotated && !(is_timed && overlaps) && comes_after(&later.name, &self.name)
    }
}

pub(super) struct Roster {
    pub shared: Shared,
    /// Those that are followed, each with its name.
    patterns: Vec<(String, FilePattern)>,
    next_search: Instant,
}

impl Roster {
    /// With the inputs that there are now, in order.
    pub(super) fn open(shared: Shared) -> Result<(Self, Vec<Input>), Failure> {
        let request = shared.request.clone();
        let options = &request.options;
        let mut roster = Self { shared, patterns: Vec::new(), next_search: Instant::now() };
        if let Some(embedded) = options.embedded {
            let source = open::embedded(embedded, &roster.shared);
            return Ok((roster, vec![Input::new(embedded.name.into(), Path::new(""), source)]));
        }
        if options.files.is_empty() {
            return Err(Failure::Invalid("there is no input: name a file, or - for standard input".into()));
        }
        let mut paths = Vec::new();
        let mut found_by = Vec::new();
        for path in &options.files {
            let pattern = FilePattern::of(path);
            let files = pattern.as_ref().map_or_else(|| vec![path.clone()], FilePattern::files);
            if files.is_empty() && !options.follow {
                let problem = if path.is_dir() { "the folder has no files" } else { "there is no such file" };
                return Err(Failure::Invalid(format!("{}: {problem}", name_of(path))));
            }
            let followed = pattern.filter(|_| options.follow);
            found_by.extend(std::iter::repeat_n(followed.as_ref().map(|_| roster.patterns.len()), files.len()));
            roster.patterns.extend(followed.map(|pattern| (name_of(path), pattern)));
            paths.extend(files);
        }
        let inputs = paths.iter().zip(found_by).map(|(path, pattern)| roster.input(path, pattern, &paths));
        let inputs = inputs.collect::<Result<_, _>>()?;
        Ok((roster, inputs))
    }

    /// `all` are the paths of the job's inputs.
    pub(super) fn input(&self, path: &Path, pattern: Option<usize>, all: &[PathBuf]) -> Result<Input, Failure> {
        let follows = self.shared.request.options.follow;
        let is_rotation = follows && is_rotation_of_any(path, all);
        let source = open::one(path, is_rotation, &self.shared)?;
        let is_rotated = is_rotation || (follows && is_packed(path));
        Ok(Input { pattern, is_rotated, ..Input::new(name_of(path), path, source) })
    }

    /// Which followed pattern would find a file.
    pub(super) fn pattern_of(&self, path: &Path) -> Option<usize> {
        self.patterns.iter().position(|(_, pattern)| pattern.matches(path))
    }

    /// The name of the first followed pattern.
    pub(super) fn awaited(&self) -> Option<&str> {
        self.patterns.first().map(|(name, _)| name.as_str())
    }

    /// How long until the next search, if there is anything to search for.
    pub(super) fn until_search(&self) -> Option<Duration> {
        self.awaited().map(|_| self.next_search.saturating_duration_since(Instant::now()))
    }

    /// Inputs for the files that have appeared, if a search is due. An input's rotations are its own to read.
    pub(super) fn search(&mut self, inputs: &[Input]) -> Result<Vec<Input>, Failure> {
        if self.until_search() != Some(Duration::ZERO) {
            return Ok(Vec::new());
        }
        let started = Instant::now();
        let mut paths: Vec<PathBuf> = inputs.iter().map(|input| input.path.clone()).collect();
        let mut known: HashSet<PathBuf> = paths.iter().cloned().collect();
        let mut found = Vec::new();
        for (index, (_, pattern)) in self.patterns.iter().enumerate() {
            for path in pattern.files().into_iter().filter(|path| known.insert(path.clone())) {
                if !is_rotation_of_any(&path, &paths) && !self.shared.claims.has_moved_to(&path) {
                    found.push(self.input(&path, Some(index), &[])?);
                    paths.push(path);
                }
            }
        }
        self.next_search = Instant::now() + SEARCH_GAP.max(SEARCH_SHARE * started.elapsed());
        Ok(found)
    }
}
