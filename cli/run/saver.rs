//! Gathers a process's checkpoints, and writes them.
//!
//! The operator has every worker give a snapshot at the same tick. Each process writes its workers' snapshots to one
//! file, with its place in its input and the rows that it has read and not yet answered. A checkpoint counts once every
//! process has its file, and older ones are discarded only then.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use geomon::{Kind, Snapshot, Tick};
use minicbor::bytes::ByteVec;

use super::resume::Outset;
use crate::checkpoint::store::Store;
use crate::checkpoint::stored::{self, Checkpoint, Identity};
use crate::failure::Failure;
use crate::input::{SitedRows, backlog};
use crate::job::Job;
use crate::sync::lock;

pub(super) struct Saver {
    store: Arc<Store>,
    identity: Identity,
    reference: Option<ByteVec>,
    columns: Vec<(String, Kind)>,
    state: Mutex<State>,
}

struct State {
    read: Read,
    /// The run's first tick and what had been read then, until the first checkpoint is written.
    opening: Option<(Tick, Read)>,
    workers: Vec<Standing>,
    /// By sequence, since one worker may be a checkpoint ahead of another.
    gathering: BTreeMap<u64, Parts>,
    /// The latest checkpoint that each process is known to have.
    confirmed: Vec<u64>,
}

/// A place in the input, and every row before it that some checkpoint may yet need.
#[derive(Clone)]
struct Read {
    position: stored::Reading,
    backlog: VecDeque<Arc<SitedRows>>,
}

/// How far a worker has got.
#[derive(Clone, Copy)]
struct Standing {
    next_sequence: u64,
    /// None of its later snapshots is before this tick.
    answered: Tick,
}

/// What the workers have given for one checkpoint.
#[derive(Default)]
struct Parts {
    snapshots: Vec<ByteVec>,
    sinks: stored::Sinks,
}

impl Saver {
    /// Discards all checkpoints but the one that the run starts from, since it is about to write their successors anew.
    pub(super) fn open(
        store: Arc<Store>,
        job: &Job,
        outset: &Outset,
        position: stored::Reading,
    ) -> Result<Self, Failure> {
        store.discard_except(|sequence| Some(sequence) == outset.sequence)?;
        let seat = job.placement.seat;
        let read = Read { position, backlog: outset.backlog.iter().cloned().map(Arc::new).collect() };
        let standing = Standing { next_sequence: outset.sequence.unwrap_or(0) + 1, answered: 0 };
        let state = State {
            opening: Some((outset.tick, read.clone())),
            read,
            workers: vec![standing; seat.workers],
            gathering: BTreeMap::new(),
            confirmed: vec![0; seat.processes],
        };
        Ok(Self {
            store,
            identity: job.identity(),
            reference: job.query.reference.as_ref().map(|reference| reference.to_bytes().into()),
            columns: outset.engine.columns().to_vec(),
            state: Mutex::new(state),
        })
    }

    /// Notes rows, and the position after them, before any worker gets them.
    pub(super) fn note_read(&self, rows: SitedRows, position: stored::Reading) {
        let read = &mut lock(&self.state).read;
        read.backlog.push_back(Arc::new(rows));
        read.position = position;
    }

    /// Notes that a worker will give no snapshot before a tick.
    pub(super) fn note_answered(&self, worker: usize, tick: Tick) {
        let mut state = lock(&self.state);
        state.workers[worker].answered = tick;
        let least = state.workers.iter().map(|standing| standing.answered).min().unwrap_or(0);
        while state.read.backlog.pop_front_if(|rows| !rows.reaches(least)).is_some() {}
    }

    /// Takes a worker's snapshot, and from the one that has them, the sinks' state.
    /// The last worker of a set writes the file, and gets its number.
    pub(super) fn give(
        &self,
        worker: usize,
        snapshot: &Snapshot,
        sinks: Option<stored::Sinks>,
    ) -> Result<Option<u64>, Failure> {
        let bytes = snapshot.to_bytes();
        let mut state = lock(&self.state);
        let Some((sequence, parts)) = state.gather(worker, bytes, sinks) else { return Ok(None) };
        let read = state.read_for(snapshot.tick());
        drop(state);
        let checkpoint = self.checkpoint(snapshot.tick(), parts, read);
        self.store.save(sequence, &stored::encode(&checkpoint))?;
        Ok(Some(sequence))
    }

    fn checkpoint(&self, tick: Tick, parts: Parts, read: Read) -> Checkpoint {
        let unanswered = read.backlog.iter().filter(|rows| rows.reaches(tick));
        Checkpoint {
            identity: self.identity.clone(),
            tick,
            snapshots: parts.snapshots,
            backlog: unanswered.map(|rows| backlog::store(rows, &self.columns, tick)).collect(),
            reading: read.position,
            sinks: parts.sinks,
            reference: self.reference.clone(),
            briefing: None,
        }
    }

    /// Notes that a process has written a checkpoint, and discards those that no restart can choose any more.
    pub(super) fn confirm(&self, process: usize, sequence: u64) -> Result<(), Failure> {
        let mut state = lock(&self.state);
        if let Some(latest) = state.confirmed.get_mut(process) {
            *latest = sequence.max(*latest);
        }
        let oldest_needed = state.confirmed.iter().copied().min().unwrap_or(0);
        drop(state);
        self.store.discard_except(|kept| kept >= oldest_needed)
    }
}

impl State {
    /// Gives a checkpoint's number and parts, once every worker has given its own.
    fn gather(&mut self, worker: usize, snapshot: Vec<u8>, sinks: Option<stored::Sinks>) -> Option<(u64, Parts)> {
        let sequence = self.workers[worker].next_sequence;
        self.workers[worker].next_sequence += 1;
        let parts = self.gathering.entry(sequence).or_default();
        parts.snapshots.push(snapshot.into());
        if let Some(sinks) = sinks {
            parts.sinks = sinks;
        }
        if parts.snapshots.len() < self.workers.len() {
            return None;
        }
        self.gathering.remove_entry(&sequence)
    }

    /// The checkpoint at a run's start leaves out whatever the reader has got to since. A new job's is then blank, so
    /// that it stands in no one's way if the job fails on its first rows.
    fn read_for(&mut self, tick: Tick) -> Read {
        match self.opening.take() {
            Some((first_tick, read)) if first_tick == tick => read,
            _ => self.read.clone(),
        }
    }
}
