//! From a checkpoint to what a run starts with.

use std::collections::{BTreeSet, HashMap};

use geomon::{Amendment, Reference, Resume, Snapshot, Tick};

use super::choice::{Held, held, latest_common};
use super::differences::{describe, has_new_output, objection_to_inputs};
use super::load::load;
use crate::checkpoint::store::Store;
use crate::checkpoint::stored::{self, Checkpoint, Identity};
use crate::failure::Failure;
use crate::input::{InputOptions, Lineup, SitedRows, backlog, quoted};
use crate::job::{Alert, Engine, Job};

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
    /// A sentence for each way in which the job differs from the one that saved.
    pub changes: Vec<String>,
}

impl Outset {
    /// With the inputs at their starts.
    pub(in crate::run) fn afresh(job: &Job, engine: &Engine) -> Result<(Self, Lineup), Failure> {
        let sinks = stored::Sinks::default();
        let outset =
            Self { sequence: None, tick: 0, engine: engine.clone(), backlog: Vec::new(), sinks, changes: Vec::new() };
        Ok((outset, open_inputs(job, engine)?))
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

fn restore(job: &Job, typed: &Engine, store: &Store, sequence: u64) -> Result<(Outset, Lineup), Failure> {
    let checkpoint = load(store, sequence, job)?;
    let kept = reference_in(&checkpoint, store, sequence)?;
    let has_new_reference = kept.zip(job.query.reference.as_ref()).is_some_and(|(kept, now)| kept != *now);
    let Checkpoint { identity, tick, snapshots, reading, backlog, mut sinks, .. } = checkpoint;
    let unusable = |problem: &dyn std::fmt::Display| store.refusal(sequence, &format!("cannot be resumed: {problem}"));
    let snapshots = snapshots.iter().map(|bytes| Snapshot::from_bytes(bytes)).collect::<Result<Vec<_>, _>>();
    let snapshots = snapshots.map_err(|error| unusable(&error))?;

    // New rows must be read as those in the windows were, or one category could count as two.
    let is_typed_by_cells = snapshots.iter().any(Snapshot::is_typed_by_cells);
    let engine = &if is_typed_by_cells { typed.clone() } else { Engine::compile(&job.typed_by_rules())? };
    let mut lineup = open_inputs(job, engine)?;
    let input_changes = lineup.resume(reading, tick)?;
    if let Some(objection) = objection_to_inputs(&input_changes, job) {
        return Err(store.refusal(sequence, &objection));
    }
    let backlog = backlog::restore(backlog, engine.columns());

    // Process 0 takes a new reference only if it may, and the others' commands need not have changed for that.
    let may_change = job.allows_changes() || has_new_reference;
    let resumed = resume_engine(job, engine, snapshots, backlog.lacking_through, may_change);
    let engine = resumed.map_err(|error| unusable(&error))?;
    let amendments = if let Engine::Monitor(monitor) = &engine { monitor.amendments() } else { &[] };

    if has_new_output(&identity, job) {
        sinks.output = stored::Output::default();
    }
    sinks.metrics = carry_metrics(sinks.metrics, &identity, job, amendments);
    let mut changes = describe(&identity, job, amendments, &input_changes);
    changes.extend(has_new_reference.then(|| "the reference was read anew".to_owned()));
    changes.extend(remark_on_types(typed, &engine));
    Ok((Outset { sequence: Some(sequence), tick, engine, backlog: backlog.rows, sinks, changes }, lineup))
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
fn carry_metrics(
    metrics: Vec<stored::Metric>,
    saved: &Identity,
    job: &Job,
    amendments: &[Amendment],
) -> Vec<stored::Metric> {
    let starts_anew = |rule: usize| {
        amendments.iter().any(|amendment| match amendment {
            Amendment::Added { rule: other, .. } | Amendment::Waits { rule: other, .. } => *other == rule,
            _ => false,
        })
    };
    let before: Vec<Alert> = saved.alerts.iter().cloned().map(Into::into).collect();
    let mut successors = HashMap::new();
    for (rule, label) in job.ask.labels().into_iter().enumerate().filter(|(rule, _)| !starts_anew(*rule)) {
        let same_label = before.iter().find(|old| old.label() == label);
        let same_condition = before.iter().find(|old| old.when == job.ask.alerts()[rule].when);
        let predecessor = same_label.or(same_condition).map_or(label.as_str(), Alert::label);
        successors.insert(predecessor.to_owned(), label);
    }
    let carry = |metric: stored::Metric| Some(stored::Metric { rule: successors.get(&metric.rule)?.clone(), ..metric });
    metrics.into_iter().filter_map(carry).collect()
}
