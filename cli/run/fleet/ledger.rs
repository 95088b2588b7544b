//! An agent's checkpoints: its window as of the hub's last durable tick, the rows since, and its place in the input.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

use geomon::{Snapshot, Tick};

use super::journal::Journal;
use super::supply::Columns;
use crate::checkpoint::store::Store;
use crate::checkpoint::stored::{self, Checkpoint, Identity};
use crate::failure::Failure;
use crate::input::{SitedRows, backlog};
use crate::job::{Agency, Briefing, COMMAND, Pace};
use crate::sync::lock;

/// What an agent goes on from.
pub(super) struct Kept {
    pub snapshot: Snapshot,
    pub briefing: Briefing,
    pub position: stored::Reading,
    /// The rows from the snapshot's tick on, each in the columns that were read then.
    pub backlog: Vec<(Columns, SitedRows)>,
}

pub(super) struct Ledger {
    journal: Arc<Mutex<Journal>>,
    identity: Identity,
    pace: Pace,
    /// The place after the last rows noted. `backlog` has every row before it that a later snapshot may lack.
    position: Option<stored::Reading>,
    backlog: VecDeque<Arc<(Columns, SitedRows)>>,
    saved_at: Instant,
    /// Whether anything has been noted since the last checkpoint, and how many rows.
    unsaved_rows: Option<u64>,
    /// Writing takes as long as the disk likes, and no alert is to wait for it.
    writing: Option<JoinHandle<Result<(), Failure>>>,
}

impl Ledger {
    pub(super) fn open(folder: &Path, agency: &Agency) -> Result<(Self, Option<Kept>), Failure> {
        let store = Store::open(folder, 0)?;
        let settings = [(COMMAND.to_owned(), "agent".to_owned()), ("--id".to_owned(), agency.id.clone())];
        let identity = Identity { settings: settings.into(), alerts: Vec::new() };
        let kept = store.sequences()?.pop().map(|sequence| load(&store, sequence, &identity)).transpose()?;
        let ledger = Self {
            journal: Arc::new(Mutex::new(Journal::new(store)?)),
            identity,
            pace: agency.pace,
            position: None,
            backlog: VecDeque::new(),
            saved_at: Instant::now(),
            unsaved_rows: None,
            writing: None,
        };
        Ok((ledger, kept))
    }

    /// Notes rows as they are fed, and the place after them unless they are from the checkpoint.
    pub(super) fn note(&mut self, columns: &Columns, rows: &SitedRows, position: Option<stored::Reading>) {
        if !rows.is_empty() {
            self.backlog.push_back(Arc::new((columns.clone(), rows.clone())));
        }
        if position.is_some() {
            self.position = position;
            *self.unsaved_rows.get_or_insert(0) += rows.len() as u64;
        }
    }

    /// No later snapshot is before `tick`.
    pub(super) fn release_before(&mut self, tick: Tick) {
        while self.backlog.pop_front_if(|entry| !entry.1.reaches(tick)).is_some() {}
    }

    /// For an agent that starts over.
    pub(super) fn clear(&mut self) {
        self.position = None;
        self.backlog.clear();
    }

    pub(super) fn is_due(&self) -> bool {
        let is_free = self.writing.as_ref().is_none_or(JoinHandle::is_finished);
        let has_enough = |rows| match self.pace {
            Pace::Rows(pace) => rows >= pace,
            Pace::Time(pace) => self.saved_at.elapsed() >= pace,
        };
        is_free && self.unsaved_rows.is_some_and(has_enough)
    }

    /// Starts to write a checkpoint, and fails if the one before it did. Says whether there was anything to write.
    pub(super) fn save(&mut self, snapshot: Option<Snapshot>, briefing: &Briefing) -> Result<bool, Failure> {
        self.finish_writing()?;
        self.saved_at = Instant::now();
        self.unsaved_rows = None;
        let Some((snapshot, reading)) = snapshot.zip(self.position.clone()) else { return Ok(false) };
        let tick = snapshot.tick();
        let mut checkpoint = Checkpoint {
            identity: self.identity.clone(),
            tick,
            snapshots: vec![snapshot.to_bytes().into()],
            reading,
            backlog: Vec::new(),
            sinks: stored::Sinks::default(),
            reference: None,
            briefing: Some(briefing.to_notes().into()),
        };
        let rows = self.backlog.clone();
        let journal = self.journal.clone();
        self.writing = Some(std::thread::spawn(move || {
            for (columns, rows) in rows.iter().map(Arc::as_ref).filter(|(_, rows)| rows.reaches(tick)) {
                checkpoint.backlog.push(backlog::store(rows, columns, tick));
            }
            lock(&journal).save(&checkpoint)
        }));
        Ok(true)
    }

    pub(super) fn finish_writing(&mut self) -> Result<(), Failure> {
        let Some(writing) = self.writing.take() else { return Ok(()) };
        writing.join().unwrap_or_else(|_| Err(Failure::Io("the checkpoint could not be written".into())))
    }
}

fn load(store: &Store, sequence: u64, identity: &Identity) -> Result<Kept, Failure> {
    let payload = store.load(sequence)?;
    let damaged = || store.refusal(sequence, "is damaged");
    let of_another =
        |whose: &str| store.refusal(sequence, &format!("belongs to {whose}\nTo start afresh, remove its folder."));
    if payload.version == 1 {
        return Err(of_another("a job that is no agent"));
    }
    let checkpoint: Checkpoint = stored::decode(&payload.bytes).map_err(|_| damaged())?;
    let saved = |flag| checkpoint.identity.settings.get(flag).map_or("", String::as_str);
    if saved(COMMAND) != identity.settings[COMMAND] {
        return Err(of_another(&format!("geomon {}, and not to an agent", saved(COMMAND))));
    }
    if saved("--id") != identity.settings["--id"] {
        return Err(of_another(&format!("the agent with --id {}", saved("--id"))));
    }
    let ([snapshot], Some(briefing)) = (&checkpoint.snapshots[..], &checkpoint.briefing) else { return Err(damaged()) };
    let mut kept = Kept {
        snapshot: Snapshot::from_bytes(snapshot).map_err(|error| store.unusable(sequence, &error))?,
        briefing: Briefing::from_notes(briefing).map_err(|_| damaged())?,
        position: checkpoint.reading,
        backlog: Vec::new(),
    };
    for rows in checkpoint.backlog {
        let columns: Columns = backlog::columns_of(&rows).into();
        let restored = backlog::restore(vec![rows], &columns).rows;
        kept.backlog.extend(restored.into_iter().map(|rows| (columns.clone(), rows)));
    }
    Ok(kept)
}
