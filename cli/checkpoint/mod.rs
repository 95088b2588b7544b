//! Saving a job's state, and resuming from it.
//!
//! The hub has every worker give a snapshot at the same tick. Each process writes its workers' snapshots to one file,
//! with its place in its input and the rows that it has read and not yet answered. A checkpoint counts once every
//! process has its file, and older ones are discarded only then.

pub(crate) mod store;

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use geomon::{Batch, Snapshot, Tick};
use serde::{Deserialize, Serialize};

use self::store::Store;
use crate::failure::Failure;
use crate::job::lock;
use crate::job::query_args::Settings;
use crate::job::run_args::Seat;
use crate::job::source::Bookmark;
use crate::serve::metrics::Standing;

/// One process's file. Its layout is part of the store's format version.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Saved {
    job: Settings,
    pub(crate) snapshots: Vec<Snapshot>,
    pub(crate) backlog: Vec<Batch>,
    pub(crate) bookmark: Bookmark,
    pub(crate) output_length: u64,
    pub(crate) standing: Standing,
}

#[derive(Default)]
struct Progress {
    /// The batches read that some checkpoint may yet need, and the place after them.
    backlog: VecDeque<Arc<Batch>>,
    bookmark: Bookmark,
    /// For each worker: the number of its next snapshot, and a tick that none of its later ones is before.
    workers: Vec<(u64, Tick)>,
    gathering: BTreeMap<u64, Saved>,
    /// The latest checkpoint that each process is known to have.
    confirmed: Vec<u64>,
}

pub(crate) struct Checkpoints {
    store: Store,
    folder: PathBuf,
    job: Settings,
    progress: Mutex<Progress>,
}

impl Checkpoints {
    pub(crate) fn open(folder: &Path, seat: Seat, job: Settings) -> Result<Self, Failure> {
        let progress =
            Progress { workers: vec![(1, 0); seat.workers], confirmed: vec![0; seat.processes], ..Progress::default() };
        Ok(Self {
            store: Store::open(folder, seat.process)?,
            folder: folder.to_owned(),
            job,
            progress: Mutex::new(progress),
        })
    }

    pub(crate) fn sequences(&self) -> Result<Vec<u64>, Failure> {
        self.store.sequences()
    }

    /// `held` lists each process's checkpoints. With none in common the job starts afresh, unless it had got further.
    pub(crate) fn latest_common(&self, held: &[Vec<u64>]) -> Result<Option<u64>, Failure> {
        let common =
            held.iter().flatten().copied().filter(|sequence| held.iter().all(|own| own.contains(sequence))).max();
        if common.is_none() && held.iter().any(|own| !own.is_empty() && !own.contains(&1)) {
            let folder = self.folder.display();
            return Err(Failure::Invalid(format!(
                "the checkpoint in {folder} is partial: some process lacks its file of it"
            )));
        }
        Ok(common)
    }

    /// Loads a checkpoint, and discards all others, since the job is about to write their successors anew.
    pub(crate) fn resume(&self, sequence: Option<u64>) -> Result<Option<Saved>, Failure> {
        let saved = sequence.map(|sequence| self.load(sequence)).transpose()?;
        if sequence.is_none() {
            self.sequences()?.into_iter().try_for_each(|unfinished| self.load(unfinished).map(drop))?;
        }
        self.store.discard_except(|kept| Some(kept) == sequence)?;
        lock(&self.progress).workers.iter_mut().for_each(|(next, _)| *next = sequence.unwrap_or(0) + 1);
        Ok(saved)
    }

    fn load(&self, sequence: u64) -> Result<Saved, Failure> {
        let refuse = |problem: String| {
            Failure::Invalid(format!("the checkpoint {} {problem}", self.store.path(sequence).display()))
        };
        let saved: Saved =
            postcard::from_bytes(&self.store.load(sequence)?).map_err(|_| refuse("is damaged".into()))?;
        let theirs =
            |name: &str| saved.job.iter().find(|(known, _)| known == name).map_or("not set", |(_, value)| value);
        match self.job.iter().find(|(name, value)| theirs(name) != value) {
            Some((name, value)) => {
                Err(refuse(format!("belongs to another job: {name} was {}, and is now {value}", theirs(name))))
            }
            None => Ok(saved),
        }
    }

    /// Notes batches before any worker gets them.
    pub(crate) fn read(&self, batches: &[Arc<Batch>], bookmark: &Bookmark) {
        let mut progress = lock(&self.progress);
        progress.backlog.extend(batches.iter().cloned());
        progress.bookmark = bookmark.clone();
    }

    /// Notes that a worker will give no snapshot before a tick.
    pub(crate) fn answered(&self, worker: usize, tick: Tick) {
        let mut progress = lock(&self.progress);
        progress.workers[worker].1 = tick;
        let least = progress.workers.iter().map(|&(_, tick)| tick).min().unwrap_or(0);
        while progress.backlog.pop_front_if(|batch| batch.ticks().last().is_none_or(|&last| last < least)).is_some() {}
    }

    /// Takes a worker's snapshot, and from the one that prints, the output's length and the metrics.
    /// The last of a set writes the file, and gets its number.
    pub(crate) fn give(
        &self,
        worker: usize,
        snapshot: Snapshot,
        told: Option<(u64, Standing)>,
    ) -> Result<Option<u64>, Failure> {
        let (mut progress, tick) = (lock(&self.progress), snapshot.tick());
        let (sequence, workers) = (progress.workers[worker].0, progress.workers.len());
        progress.workers[worker].0 += 1;
        let saved = progress.gathering.entry(sequence).or_default();
        saved.snapshots.push(snapshot);
        if let Some(told) = told {
            (saved.output_length, saved.standing) = told;
        }
        let Some(saved) = (saved.snapshots.len() == workers).then(|| progress.gathering.remove(&sequence)).flatten()
        else {
            return Ok(None);
        };
        let unanswered = progress.backlog.iter().filter(|batch| batch.ticks().last().is_some_and(|&last| last >= tick));
        let backlog = unanswered.map(|batch| batch.filter(|at, _| at >= tick)).collect();
        let saved = Saved { job: self.job.clone(), backlog, bookmark: progress.bookmark.clone(), ..saved };
        drop(progress);
        let bytes =
            postcard::to_stdvec(&saved).map_err(|error| Failure::Io(format!("cannot encode a checkpoint: {error}")))?;
        self.store.save(sequence, &bytes).map(|()| Some(sequence))
    }

    /// Notes that a process has written a checkpoint, and discards those that no restart can choose any more.
    pub(crate) fn confirm(&self, process: usize, sequence: u64) -> Result<(), Failure> {
        let mut progress = lock(&self.progress);
        progress.confirmed.get_mut(process).into_iter().for_each(|latest| *latest = sequence.max(*latest));
        let oldest_needed = progress.confirmed.iter().copied().min().unwrap_or(0);
        drop(progress);
        self.store.discard_except(|kept| kept >= oldest_needed)
    }
}
