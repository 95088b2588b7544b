//! The inputs that the names on the command line stand for, at the start and as files and partitions appear.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use geomon::Tick;

use super::bytes::rotated::{comes_after, is_packed};
use super::finder::Finder;
use super::pattern::FilePattern;
use super::source::Source;
use super::source::kafka::{Address, Topic, is_kafka};
use super::source::open::{self, Sniffed, is_rotation_of_any, name_of};
use super::source::shared::Shared;
use super::tally::Tally;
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
    /// Which of the roster's finders found it.
    pub finder: Option<usize>,
    /// It is a followed file that is read as text only because it has shown nothing else so far.
    is_undecided: bool,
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
            finder: None,
            is_undecided: false,
            is_rotated: false,
            counts_from: 0,
            first_tick: None,
            has_ended: false,
            holds_back: Reminder::default(),
            is_quiet: Reminder::default(),
        }
    }

    /// Which followed pattern found it. A pattern's files may succeed each other, as a topic's partitions never do.
    pub(super) fn series(&self) -> Option<usize> {
        self.finder.filter(|_| !is_kafka(&self.path))
    }

    /// Starts afresh if a file that had too few bytes to tell has turned out to hold columns, and says whether it did.
    pub(super) fn reconsider(&mut self, shared: &Shared, tally: &mut Tally) -> Result<bool, Failure> {
        if !self.is_undecided {
            return Ok(false);
        }
        let sniffed = open::sniff(&self.path, shared);
        self.is_undecided = matches!(sniffed, Sniffed::Unknown);
        let Sniffed::Columns(source) = sniffed else { return Ok(false) };
        self.source = source;
        self.source.start(tally).map(|()| true)
    }

    /// Whether `later` carries on where this leaves off, as one day's file does from the day's before.
    pub(super) fn is_succeeded_by(&self, later: &Self, is_timed: bool) -> bool {
        let overlaps = later.first_tick.zip(self.source.status().latest).is_some_and(|(first, last)| first < last);
        let is_in_series = self.series().is_some() && self.series() == later.series();
        is_in_series && !later.is_rotated && !(is_timed && overlaps) && comes_after(&later.name, &self.name)
    }
}

pub(super) struct Roster {
    pub shared: Shared,
    finders: Vec<Finder>,
    next_search: Instant,
}

impl Roster {
    /// With the inputs that there are now, in order.
    pub(super) fn open(shared: Shared) -> Result<(Self, Vec<Input>), Failure> {
        let request = shared.request.clone();
        let options = &request.options;
        let mut roster = Self { shared, finders: Vec::new(), next_search: Instant::now() };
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
            let (found, finder) = roster.expand(path)?;
            found_by.extend(std::iter::repeat_n(finder.as_ref().map(|_| roster.finders.len()), found.len()));
            roster.finders.extend(finder);
            paths.extend(found);
        }
        let inputs = paths.iter().zip(found_by).map(|(path, finder)| roster.input(path, finder, &paths));
        let inputs = inputs.collect::<Result<_, _>>()?;
        Ok((roster, inputs))
    }

    /// The inputs that a name stands for now, and what will find its later ones.
    fn expand(&self, name: &Path) -> Result<(Vec<PathBuf>, Option<Finder>), Failure> {
        let follows = self.shared.request.options.follow;
        let finder = if is_kafka(name) {
            let address = Address::parse(name)?;
            let topic = Topic::open(&address, &self.shared)?;
            Finder::Partitions(address, topic)
        } else if let Some(pattern) = FilePattern::of(name) {
            Finder::Files(name_of(name), pattern)
        } else {
            return Ok((vec![name.into()], None));
        };
        let paths = finder.paths()?;
        if paths.is_empty() && !follows {
            let problem = if name.is_dir() { "the folder has no files" } else { "there is no such file" };
            return Err(Failure::Invalid(format!("{}: {problem}", name_of(name))));
        }
        // A topic's new partitions are never a change to the job, so it is kept even if it is not followed.
        Ok((paths, (follows || is_kafka(name)).then_some(finder)))
    }

    /// `all` are the paths of the job's inputs.
    pub(super) fn input(&self, path: &Path, finder: Option<usize>, all: &[PathBuf]) -> Result<Input, Failure> {
        let input = |source| Input { finder, ..Input::new(name_of(path), path, source) };
        if let Some(Finder::Partitions(_, topic)) = finder.map(|index| &self.finders[index]) {
            let partition = Address::parse(path)?.partition.unwrap_or_default();
            return Ok(input(topic.source(&name_of(path), partition, &self.shared)));
        }
        let follows = self.shared.request.options.follow;
        let is_undecided = match open::sniff(path, &self.shared) {
            Sniffed::Columns(source) => return Ok(input(source)),
            Sniffed::Text => false,
            Sniffed::Unknown => follows,
        };
        let is_rotation = follows && is_rotation_of_any(path, all);
        let is_rotated = is_rotation || (follows && is_packed(path));
        Ok(Input { is_undecided, is_rotated, ..input(open::text(path, is_rotation, &self.shared)?) })
    }

    /// Which finder would find an input that an earlier run found, and under which path.
    pub(super) fn recall(&self, earlier: &Path) -> Option<(usize, PathBuf)> {
        let found = |(index, finder): (usize, &Finder)| Some((index, finder.own_path(earlier)?));
        self.finders.iter().enumerate().filter_map(found).min_by_key(|(_, path)| path != earlier)
    }

    pub(super) fn has_finders(&self) -> bool {
        !self.finders.is_empty()
    }

    /// Whether inputs may yet appear, so that the job never ends.
    pub(super) fn awaits_more(&self) -> bool {
        self.has_finders() && self.shared.request.options.follow
    }

    /// What may yet appear.
    pub(super) fn awaited(&self) -> Option<String> {
        self.finders.first().map(Finder::awaited)
    }

    /// How long until the next search, if there is anything to search for.
    pub(super) fn until_search(&self) -> Option<Duration> {
        if self.finders.iter().any(Finder::has_news) {
            return Some(Duration::ZERO);
        }
        self.has_finders().then(|| self.next_search.saturating_duration_since(Instant::now()))
    }

    /// The inputs that have appeared, if a search is due. An input's rotations are its own to read.
    pub(super) fn search(&mut self, inputs: &[Input]) -> Result<Vec<Input>, Failure> {
        if self.until_search() != Some(Duration::ZERO) {
            return Ok(Vec::new());
        }
        let started = Instant::now();
        let mut paths: Vec<PathBuf> = inputs.iter().map(|input| input.path.clone()).collect();
        let mut known: HashSet<PathBuf> = paths.iter().cloned().collect();
        let mut found = Vec::new();
        for (index, finder) in self.finders.iter().enumerate() {
            for path in finder.paths()?.into_iter().filter(|path| known.insert(path.clone())) {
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
