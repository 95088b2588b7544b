//! From a checkpoint to what a run starts with.

use geomon::{Snapshot, Tick};

use super::choice::{Held, held, latest_common};
use super::differences::{describe, has_new_output, objection_to_inputs};
use super::load::load;
use crate::checkpoint::store::Store;
use crate::checkpoint::stored::{self, Checkpoint};
use crate::failure::Failure;
use crate::input::{Lineup, SitedRows, backlog};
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
    /// A sentence for each way in which the job differs from the one that saved.
    pub changes: Vec<String>,
}

impl Outset {
    pub(in crate::run) fn afresh(engine: &Engine) -> Self {
        let sinks = stored::Sinks::default();
        Self { sequence: None, tick: 0, engine: engine.clone(), backlog: Vec::new(), sinks, changes: Vec::new() }
    }
}

/// Takes up the latest checkpoint that all processes hold, and moves the inputs there. It writes nothing.
pub(in crate::run) fn outset(
    job: &Job,
    engine: &Engine,
    store: &Store,
    held_by_all: &[Vec<Held>],
    lineup: &mut Lineup,
) -> Result<Outset, Failure> {
    match latest_common(store, held_by_all)? {
        Some(Held { sequence, is_blank: false }) => restore(job, engine, store, sequence, lineup),
        // The numbers go on, so that the processes have one in common at whatever moment they are killed.
        Some(Held { sequence, is_blank: true }) => Ok(Outset { sequence: Some(sequence), ..Outset::afresh(engine) }),
        None => {
            // These will be discarded, which only their own job may do.
            for unfinished in held(store)?.into_iter().filter(|file| !file.is_blank) {
                load(store, unfinished.sequence, job)?;
            }
            Ok(Outset::afresh(engine))
        }
    }
}

fn restore(job: &Job, engine: &Engine, store: &Store, sequence: u64, lineup: &mut Lineup) -> Result<Outset, Failure> {
    let Checkpoint { identity, tick, snapshots, reading, backlog, mut sinks } = load(store, sequence, job)?;
    let input_changes = lineup.resume(reading, tick)?;
    if let Some(objection) = objection_to_inputs(&input_changes, job) {
        return Err(store.refusal(sequence, &objection));
    }
    let backlog = backlog::restore(backlog, engine.columns());

    let unusable = |problem: &dyn std::fmt::Display| store.refusal(sequence, &format!("cannot be resumed: {problem}"));
    let snapshots = snapshots.iter().map(|bytes| postcard::from_bytes(bytes)).collect::<Result<_, _>>();
    let snapshots = snapshots.map_err(|error| unusable(&error))?;
    let engine = resume_engine(job, engine, snapshots, backlog.lacking_through).map_err(|error| unusable(&error))?;

    if has_new_output(&identity, job) {
        sinks.output = stored::Output::default();
    }
    let changes = describe(&identity, job, &input_changes);
    Ok(Outset { sequence: Some(sequence), tick, engine, backlog: backlog.rows, sinks, changes })
}

fn resume_engine(
    job: &Job,
    engine: &Engine,
    snapshots: Vec<Snapshot>,
    _lacking_through: Option<Tick>,
) -> Result<Engine, Failure> {
    let seat = job.placement.seat;
    let worker_of = move |site| seat.process * seat.workers + seat.worker_of(site);
    let monitor = match engine {
        Engine::Sketch(sketch) => return Ok(Engine::Sketch(sketch.resume(snapshots, worker_of)?)),
        Engine::Monitor(monitor) => monitor,
    };
    Ok(Engine::Monitor(monitor.resume(snapshots, worker_of)?))
}
