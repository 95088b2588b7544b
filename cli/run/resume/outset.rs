//! From a checkpoint to what a run starts with.

use std::collections::{BTreeSet, HashMap};

use geomon::{Reference, Resume, Snapshot, Tick};

use super::choice::{Held, held, latest_common};
use super::differences::{NEW_REFERENCE, describe, former_labels, has_new_output, objection_to_inputs};
use super::load::load;
use crate::checkpoint::store::Store;
use crate::checkpoint::stored::{self, Checkpoint};
use crate::failure::Failure;
use crate::input::{Clock, InputChange, InputOptions, Lineup, SitedRows, backlog, quoted};
use crate::job::{Engine, Job};

/// What a run starts with.
pub(in crate::run) struct Outset {
    /// The checkpoint that the run's own will follow.
    pub sequence: Option<u64>,
    /// The first tick that is not answered.
    pub tick: Tick,
    pub engine: Engine,
    /// The rows that were read and not answered.
    pub backlog: Vec<SitedRows>,
    pub sinks: stored::Sinks,
    /// What each rule was called in the job that saved, if its answers still stand.
    pub former_labels: Vec<Option<String>>,
    /// A sentence for each way in which the job differs from the one that saved.
    pub changes: Vec<String>,
}

impl Outset {
    /// With the inputs at their starts.
    pub(in crate::run) fn afresh(job: &Job, engine: &Engine) -> Result<(Self, Lineup), Failure> {
        Ok((Self::blank(engine), open_inputs(job, engine)?))
    }

    pub(in crate::run) fn blank(engine: &Engine) -> Self {
        Self {
            sequence: None,
            tick: 0,
            engine: engine.clone(),
            backlog: Vec::new(),
            sinks: stored::Sinks::default(),
            former_labels: Vec::new(),
            changes: Vec::new(),
        }
    }
}

/// Takes up the latest checkpoint that all processes hold, and moves the inputs there. It writes nothing.
pub(in crate::run) fn outset(
    job: &Job,
    engine: &Engine,
    store: &Store,
    held_by_all: &[Vec<Held>],
) -> Result<(Outset, Lineup), Failure> {
    match latest_common(store, held_by_all)? {
        Some(Held { sequence, is_blank: false }) => restore(job, engine, store, sequence),
        // The numbers go on, so that the processes have one in common at whatever moment they are killed.
        Some(Held { sequence, is_blank: true }) => {
            let (outset, lineup) = Outset::afresh(job, engine)?;
            Ok((Outset { sequence: Some(sequence), ..outset }, lineup))
        }
        None => {
            // These will be discarded, which only their own job may do.
            for unfinished in held(store)?.into_iter().filter(|file| !file.is_blank) {
                load(store, unfinished.sequence, job)?;
            }
            Outset::afresh(job, engine)
        }
    }
}

/// The same for a hub, which has no inputs. With how its agents had spelled their ticks.
pub(in crate::run) fn hub_outset(
    job: &Job,
    engine: &Engine,
    store: &Store,
) -> Result<(Outset, Option<Clock>), Failure> {
    let sequence = match latest_common(store, &[held(store)?])? {
        Some(Held { sequence, is_blank: false }) => sequence,
        blank => return Ok((Outset { sequence: blank.map(|held| held.sequence), ..Outset::blank(engine) }, None)),
    };
    let checkpoint = load(store, sequence, job)?;
    let clock = checkpoint.reading.clock.map(Clock::from);
    let snapshots = snapshots_in(&checkpoint, store, sequence)?;
    let saved = Saved { checkpoint, snapshots, store, sequence };
    Ok((saved.take_up(job, engine, &[])?, clock))
}

/// The reference in the checkpoint that [`outset`] will take up, if there is one.
pub(in crate::run) fn kept_reference(
    job: &Job,
    store: &Store,
    held_by_all: &[Vec<Held>],
) -> Result<Option<Reference>, Failure> {
    let Some(Held { sequence, is_blank: false }) = latest_common(store, held_by_all)? else { return Ok(None) };
    reference_in(&load(store, sequence, job)?, store, sequence)
}

fn reference_in(checkpoint: &Checkpoint, store: &Store, sequence: u64) -> Result<Option<Reference>, Failure> {
    let reference = checkpoint.reference.as_ref().map(|bytes| Reference::from_bytes(bytes));
    reference.transpose().map_err(|_| store.refusal(sequence, "is damaged"))
}

fn open_inputs(job: &Job, engine: &Engine) -> Result<Lineup, Failure> {
    let options = InputOptions { row_check: engine.row_check(), ..job.input.clone() };
    let open = if job.saving.is_some() { Lineup::resumable } else { Lineup::open };
    open(&options, &job.query.labelling.columns(engine.columns()), job.placement.seat.process)
}

fn snapshots_in(checkpoint: &Checkpoint, store: &Store, sequence: u64) -> Result<Vec<Snapshot>, Failure> {
    let snapshots = checkpoint.snapshots.iter().map(|bytes| Snapshot::from_bytes(bytes));
    snapshots.collect::<Result<_, _>>().map_err(|error| store.unusable(sequence, &error))
}

fn restore(job: &Job, typed: &Engine, store: &Store, sequence: u64) -> Result<(Outset, Lineup), Failure> {
    let mut checkpoint = load(store, sequence, job)?;
    let snapshots = snapshots_in(&checkpoint, store, sequence)?;

    // New rows must be read as those in the windows were, or one category could count as two.
    let is_typed_by_cells = snapshots.iter().any(Snapshot::is_typed_by_cells);
    let engine = &if is_typed_by_cells { typed.clone() } else { Engine::compile(&job.typed_by_rules())? };
    let mut lineup = open_inputs(job, engine)?;
    let input_changes = lineup.resume(std::mem::take(&mut checkpoint.reading), checkpoint.tick)?;
    if let Some(objection) = objection_to_inputs(&input_changes, job) {
        return Err(store.refusal(sequence, &objection));
    }
    let mut outset = Saved { checkpoint, snapshots, store, sequence }.take_up(job, engine, &input_changes)?;
    outset.changes.extend(remark_on_types(typed, &outset.engine));
    Ok((outset, lineup))
}

/// A checkpoint that the job may resume from, with its snapshots decoded.
struct Saved<'a> {
    checkpoint: Checkpoint,
    snapshots: Vec<Snapshot>,
    store: &'a Store,
    sequence: u64,
}

impl Saved<'_> {
    /// All but the place in the input.
    fn take_up(self, job: &Job, engine: &Engine, input_changes: &[InputChange]) -> Result<Outset, Failure> {
        let Self { checkpoint, snapshots, store, sequence } = self;
        let kept = reference_in(&checkpoint, store, sequence)?;
        let has_new_reference = kept.zip(job.query.reference.as_ref()).is_some_and(|(kept, now)| kept != *now);
        let Checkpoint { identity, tick, backlog, mut sinks, .. } = checkpoint;
        let backlog = backlog::restore(backlog, engine.columns());

        // Process 0 takes a new reference only if it may, and the others' commands need not have changed for that.
        let may_change = job.allows_changes() || has_new_reference;
        let resumed = resume_engine(job, engine, snapshots, backlog.lacking_through, may_change);
        let engine = resumed.map_err(|error| store.unusable(sequence, &error))?;
        let amendments = if let Engine::Monitor(monitor) = &engine { monitor.amendments() } else { &[] };

        if has_new_output(&identity, job) {
            sinks.output = stored::Output::default();
        }
        let former_labels = former_labels(&identity, job, amendments);
        sinks.metrics = carry_metrics(sinks.metrics, &former_labels, job);
        let mut changes = describe(&identity, job, amendments, input_changes);
        changes.extend(has_new_reference.then(|| NEW_REFERENCE.to_owned()));
        Ok(Outset { sequence: Some(sequence), tick, engine, backlog: backlog.rows, sinks, former_labels, changes })
    }
}

/// Names the columns that a job started afresh would read otherwise.
fn remark_on_types(typed: &Engine, resumed: &Engine) -> Option<String> {
    let differing = typed.columns().iter().filter(|column| !resumed.columns().contains(column));
    let names: BTreeSet<String> = differing.map(|(name, _)| quoted(name)).collect();
    let names = Vec::from_iter(names).join(", ");
    (!names.is_empty()).then(|| {
        format!("This job began under 0.1.0, so its rules still decide the type of {names}. In a new job the cells do.")
    })
}

fn resume_engine(
    job: &Job,
    engine: &Engine,
    snapshots: Vec<Snapshot>,
    lacking_through: Option<Tick>,
    may_change: bool,
) -> Result<Engine, Failure> {
    let seat = job.placement.seat;
    let worker_of = move |site| seat.process * seat.workers + seat.worker_of(site);
    let monitor = match engine {
        Engine::Sketch(sketch) => return Ok(Engine::Sketch(sketch.resume(snapshots, worker_of)?)),
        Engine::Monitor(monitor) => monitor,
    };
    let mut resume = Resume::new(snapshots, worker_of);
    if may_change {
        resume = resume.allow_changes();
    }
    if let Some(tick) = lacking_through {
        resume = resume.lacking_columns_through(tick);
    }
    Ok(Engine::Monitor(monitor.resume_with(resume)?))
}

/// Keeps the metrics of the rules whose answers still stand, under their present labels.
fn carry_metrics(metrics: Vec<stored::Metric>, former_labels: &[Option<String>], job: &Job) -> Vec<stored::Metric> {
    let pairs = former_labels.iter().cloned().zip(job.ask.labels());
    let successors: HashMap<String, String> = pairs.filter_map(|(former, label)| Some((former?, label))).collect();
    let carry = |metric: stored::Metric| Some(stored::Metric { rule: successors.get(&metric.rule)?.clone(), ..metric });
    metrics.into_iter().filter_map(carry).collect()
}
