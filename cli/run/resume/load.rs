//! Reads a checkpoint of any version, if the job may resume from it.

use geomon::{Snapshot, Tolerance};

use super::differences;
use crate::checkpoint::store::Store;
use crate::checkpoint::stored::{self, Checkpoint, Identity};
use crate::checkpoint::version_1::{Columns, Version1};
use crate::failure::Failure;
use crate::job::{Ask, Engine, Job, Tracked};

pub(super) fn load(store: &Store, sequence: u64, job: &Job) -> Result<Checkpoint, Failure> {
    let payload = store.load(sequence)?;
    let damaged = || store.refusal(sequence, "is damaged");
    let admit = |identity: &Identity| match differences::objection(identity, job) {
        Some(objection) => Err(store.refusal(sequence, &objection)),
        None => Ok(()),
    };
    if payload.version > 1 {
        let checkpoint: Checkpoint = stored::decode(&payload.bytes).map_err(|_| damaged())?;
        admit(&checkpoint.identity)?;
        return Ok(checkpoint);
    }
    let old = Version1::decode(&payload.bytes).ok_or_else(damaged)?;
    let names: Vec<&str> = job.ask.alerts().iter().filter_map(|alert| alert.name.as_deref()).collect();
    let identity = old.identity(&names);
    admit(&identity)?;

    // Version 1 knows columns and sums only by their places, so it takes the job that wrote it to tell what they are.
    let engine = Engine::compile(&job_that_saved(&identity, job).ok_or_else(damaged)?.typed_by_rules())?;
    let read = job.query.labelling.columns(engine.columns());
    let columns = Columns { read: &read, time: &job.input.timing.columns };
    old.convert(identity, &columns, |snapshot| upgrade(&engine, snapshot))
}

fn upgrade(engine: &Engine, snapshot: Snapshot) -> Result<Vec<u8>, Failure> {
    match engine {
        Engine::Monitor(monitor) => Ok(monitor.upgrade(snapshot)?.to_bytes()),
        // A sketch cannot change, so it is still the one that wrote the snapshot.
        Engine::Sketch(_) => Ok(snapshot.to_bytes()),
    }
}

/// `job` with all that `--allow-changes` lets differ put back as it was.
fn job_that_saved(saved: &Identity, job: &Job) -> Option<Job> {
    let setting = |flag: &str| saved.settings.get(flag);
    let number = |flag| setting(flag)?.parse().ok();
    let ask = match job.ask {
        Ask::Watch(_) => Ask::Watch(saved.alerts.iter().cloned().map(Into::into).collect()),
        Ask::Track(_) => {
            let absolute = number("--abs-error").map(Tolerance::Absolute);
            let tolerance = absolute.or(number("--rel-error").map(Tolerance::Relative))?;
            Ask::Track(Tracked { value: setting("--value")?.clone(), tolerance })
        }
        Ask::Sketch(_) => return Some(job.clone()),
    };
    let name = setting("--strategy")?;
    let strategy = geomon::Strategy::ALL.iter().copied().find(|strategy| strategy.name() == name)?;
    Some(Job { ask, strategy: Some(strategy), ..job.clone() })
}
