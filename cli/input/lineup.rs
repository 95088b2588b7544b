//! A process's inputs before reading starts, and which of a checkpoint's inputs each one is.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use geomon::{Kind, Label, Tick};

use super::format::Format;
use super::intake::Intake;
use super::mark::Mark;
use super::options::InputOptions;
use super::request::Request;
use super::roster::{Input, Roster};
use super::source::Proof;
use super::source::open::STANDARD_INPUT;
use super::source::shared::Shared;
use super::stopper::Stopper;
use crate::checkpoint::stored;
use crate::failure::Failure;

/// The site that an input is, unless `--site` or `--sites` says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct InputSite {
    pub(super) name: String,
    /// Two processes may have inputs of one name, and one process the same input twice. It outlasts a change of name.
    pub(super) id: u64,
}

impl Label for InputSite {
    fn id(&self) -> u64 {
        self.id
    }
}

impl fmt::Display for InputSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// How the inputs differ from a checkpoint's. A new name for the same content is no difference.
#[derive(Debug, PartialEq)]
pub(crate) enum InputChange {
    Added(String),
    Removed(String),
    Reordered,
}

/// Nothing is consumed or written until a [`Reader`](super::Reader) takes this, so a job can still be refused.
pub(crate) struct Lineup {
    pub(super) request: Arc<Request>,
    pub(super) roster: Roster,
    pub(super) inputs: Vec<Input>,
    /// One for each input.
    pub(super) sites: Vec<InputSite>,
    /// Where reading goes on. Of its inputs, only the removed ones are left.
    pub(super) saved: stored::Reading,
    pub(super) process: usize,
}

/// For each input, which of the saved ones it has resumed from.
type Pairing = Vec<Option<usize>>;

impl Lineup {
    /// A name may be among the columns twice, with different kinds.
    pub(crate) fn open(options: &InputOptions, columns: &[(String, Kind)], process: usize) -> Result<Self, Failure> {
        Self::of(Request::new(options, columns), process)
    }

    /// The same, for a job that saves checkpoints.
    pub(crate) fn resumable(
        options: &InputOptions,
        columns: &[(String, Kind)],
        process: usize,
    ) -> Result<Self, Failure> {
        Self::of(Request { is_resumable: true, ..Request::new(options, columns) }, process)
    }

    pub(super) fn of(request: Request, process: usize) -> Result<Self, Failure> {
        Self::stopped_by(Stopper::default(), request, process)
    }

    pub(super) fn stopped_by(stopper: Stopper, request: Request, process: usize) -> Result<Self, Failure> {
        let request = Arc::new(request);
        if request.options.follow {
            let mut trial = Intake::new(request.clone(), "the input".to_owned(), Mark::default());
            Format::check_flags(&mut trial).map_err(|obstacle| obstacle.failure)?;
        }
        let shared = Shared { request: request.clone(), stopper, watch: Arc::default(), claims: Default::default() };
        let (roster, inputs) = Roster::open(shared)?;
        let mut lineup = Self { request, roster, inputs, sites: Vec::new(), saved: Default::default(), process };
        lineup.assign_sites(&vec![None; lineup.inputs.len()]);
        Ok(lineup)
    }

    /// Moves each input to its position in a checkpoint, whose first unanswered tick is `tick`.
    pub(crate) fn resume(&mut self, mut saved: stored::Reading, tick: Tick) -> Result<Vec<InputChange>, Failure> {
        let entries = std::mem::take(&mut saved.inputs);
        if entries.is_empty() {
            // Version 1 kept no positions before the first row.
            self.saved = stored::Reading { frontier: tick, ..saved };
            return Ok(Vec::new());
        }
        self.recall_found(&entries)?;
        let pairing = self.pair(&entries)?;
        let mut changes = Vec::new();
        for (input, paired) in self.inputs.iter_mut().zip(&pairing) {
            match paired.map(|index| &entries[index]).filter(|entry| !entry.is_removed) {
                Some(entry) => {
                    input.counts_from = entry.counts_from;
                    input.first_tick = entry.first_tick;
                }
                None => {
                    input.counts_from = tick;
                    changes.push(InputChange::Added(input.name.clone()));
                }
            }
        }
        // The others may have been read further, but an added input can still have a say in every unanswered tick.
        saved.frontier = if changes.is_empty() { saved.frontier.max(tick) } else { tick };

        for (index, entry) in entries.iter().enumerate().filter(|(index, _)| !pairing.contains(&Some(*index))) {
            if !entry.is_removed {
                let name = entry.name.clone().unwrap_or_else(|| format!("number {}", index + 1));
                changes.push(InputChange::Removed(name));
            }
            // Should it come back, its position keeps its rows from counting twice.
            if entry.name.as_ref().is_some_and(|name| self.inputs.iter().all(|input| input.name != *name)) {
                saved.inputs.push(stored::Input { is_removed: true, ..entry.clone() });
            }
        }
        if !pairing.iter().flatten().filter(|&&index| !entries[index].is_removed).is_sorted() {
            changes.push(InputChange::Reordered);
        }
        self.saved = saved;
        let kept_ids: Vec<_> = pairing.iter().map(|paired| entries[(*paired)?].site).collect();
        self.assign_sites(&kept_ids);
        Ok(changes)
    }

    /// Has followed patterns and topics stand for the inputs that they had found. Any others are found as new ones are.
    fn recall_found(&mut self, entries: &[stored::Input]) -> Result<(), Failure> {
        if !self.roster.has_finders() {
            return Ok(());
        }
        let path_of = |entry: &stored::Input| match &entry.found_at {
            Some(path) => PathBuf::from(OsStr::from_bytes(path)),
            None => PathBuf::from(entry.name.clone().unwrap_or_default()),
        };
        let mut paths: Vec<PathBuf> = entries.iter().filter(|entry| !entry.is_removed).map(path_of).collect();
        self.inputs.retain(|input| input.finder.is_none());
        for place in 0..paths.len() {
            let Some((finder, path)) = self.roster.recall(&paths[place]) else { continue };
            if self.inputs.iter().all(|input| input.path != path) {
                self.inputs.push(self.roster.input(&path, Some(finder), &paths)?);
            }
            paths[place] = path;
        }
        self.inputs.sort_by_cached_key(|input| paths.iter().position(|path| *path == input.path).unwrap_or(usize::MAX));
        Ok(())
    }

    /// Pairs by name; then, if there are as many inputs as before, by place; then by content alone; and at last by name
    /// alone.
    fn pair(&mut self, entries: &[stored::Input]) -> Result<Pairing, Failure> {
        let mut pairing = vec![None; self.inputs.len()];
        let is_as_many = entries.iter().filter(|entry| !entry.is_removed).count() == self.inputs.len();
        let names: Vec<String> = self.inputs.iter().map(|input| input.name.clone()).collect();
        let has_its_name = |input: usize, entry: usize| entries[entry].name.as_ref() == Some(&names[input]);
        // Removed entries come last, so the others' places are those that they had on the command line.
        let has_its_place = |input: usize, entry: usize| is_as_many && input == entry;
        self.pair_where(entries, Proof::Name, has_its_name, &mut pairing)?;
        self.pair_where(entries, Proof::Name, has_its_place, &mut pairing)?;
        self.pair_where(entries, Proof::Content, |_, _| true, &mut pairing)?;
        let is_unnamed = |input: usize, entry: usize| entries[entry].name.is_none() && has_its_place(input, entry);
        let is_its_own = |input: usize, entry: usize| has_its_name(input, entry) || is_unnamed(input, entry);
        self.pair_where(entries, Proof::NameAlone, is_its_own, &mut pairing)?;

        let is_missing = |entry: &usize| !entries[*entry].is_removed && !pairing.contains(&Some(*entry));
        let missing: Vec<usize> = (0..entries.len()).filter(is_missing).collect();
        for input in (0..names.len()).filter(|&input| pairing[input].is_none()) {
            if missing.iter().any(|&entry| has_its_name(input, entry)) {
                return Err(Failure::Invalid(format!(
                    "{} is not the file that the checkpoint was made from: it has been replaced, edited or cut short",
                    names[input]
                )));
            }
        }
        Ok(pairing)
    }

    /// Offers each input that has no entry yet the free ones that `is_candidate(input, entry)` picks.
    fn pair_where(
        &mut self,
        entries: &[stored::Input],
        proof: Proof,
        is_candidate: impl Fn(usize, usize) -> bool,
        pairing: &mut Pairing,
    ) -> Result<(), Failure> {
        for (index, input) in self.inputs.iter_mut().enumerate() {
            for (candidate, entry) in entries.iter().enumerate() {
                if pairing[index].is_some() {
                    break;
                }
                let is_free = is_candidate(index, candidate) && !pairing.contains(&Some(candidate));
                if is_free && input.source.resume(&entry.position, proof)? {
                    pairing[index] = Some(candidate);
                }
            }
        }
        Ok(())
    }

    /// Gives each input the id that it keeps, or else one that no other site has.
    fn assign_sites(&mut self, kept_ids: &[Option<u64>]) {
        let removed_ids = self.saved.inputs.iter().filter_map(|entry| entry.site);
        let mut taken: HashSet<u64> = kept_ids.iter().flatten().copied().chain(removed_ids).collect();
        self.sites.clear();
        for (input, kept_id) in self.inputs.iter().zip(kept_ids) {
            let id = kept_id.unwrap_or_else(|| new_id(&input.name, self.process, &mut taken));
            let name = match input.name.as_str() {
                STANDARD_INPUT if self.process > 0 => format!("{STANDARD_INPUT} of process {}", self.process),
                name => name.to_owned(),
            };
            self.sites.push(InputSite { name, id });
        }
    }
}

impl InputSite {
    /// For an input that joins those of `sites`.
    pub(super) fn beside(sites: &[Self], name: &str, process: usize) -> Self {
        let mut taken = sites.iter().map(|site| site.id).collect();
        Self { name: name.to_owned(), id: new_id(name, process, &mut taken) }
    }
}

/// The high bits of an id come from the name alone, so sites keep their order however they are spread over processes.
/// Checkpoints of version 1 hold no ids, and rely on getting these again.
fn new_id(name: &str, process: usize, taken: &mut HashSet<u64>) -> u64 {
    let first = name.id() ^ (process as u64) << 8;
    let mut repeats = 0;
    while !taken.insert(first ^ repeats) {
        repeats += 1;
    }
    first ^ repeats
}
