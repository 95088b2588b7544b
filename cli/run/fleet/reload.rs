//! Takes up a hub's job file again, on SIGHUP.

use geomon::fleet::HubHandle;
use geomon::{Monitor, Reference};

use crate::failure::Failure;
use crate::job::{Alert, Briefing, Engine, Job, JobFile, needs_reference};
use crate::output::{tell, warn};
use crate::run::opening::choose_reference;
use crate::run::resume::{NEW_REFERENCE, describe, former_labels, objection_while_running};
use crate::run::summary::tell_of_changes;
use crate::sink::Sinks;

/// A job that the library has taken, and that is not yet in force.
pub(super) struct Successor {
    pub job: Job,
    pub monitor: Monitor,
    /// For each rule, its place in the running job, if its answers so far still stand.
    pub predecessors: Vec<Option<usize>>,
}

/// `None` if the job goes on as it is. Either way, the user is told.
pub(super) fn reload(file: &JobFile, running: &Job, sinks: &Sinks, handle: &HubHandle) -> Option<Successor> {
    propose(file, running, sinks, handle).unwrap_or_else(|failure| {
        warn(&format!("{} is not taken up, and the job goes on as it was: {failure}", file.path.display()));
        None
    })
}

fn propose(file: &JobFile, running: &Job, sinks: &Sinks, handle: &HubHandle) -> Result<Option<Successor>, Failure> {
    let path = file.path.display();
    let written = (file.read)()?;
    let identity = running.identity();
    if let Some(objection) = objection_while_running(&identity, &written).or_else(|| sinks.objection(&written)) {
        return Err(Failure::Invalid(objection));
    }
    if written.query.time_zone != running.query.time_zone {
        return Err(Failure::Invalid("--time-zone cannot change, since rules may read times by it".into()));
    }
    for flag in changes_at_restart(running, &written) {
        warn(&format!("{path} has another {flag}, which takes effect when the hub is next started"));
    }
    let mut job = Job { ask: written.ask, input: written.input, ..running.clone() };
    job.destinations.labels = written.destinations.labels;
    let has_new_labels = has_new_labels(running, &job);
    job.query.reference = reference_for(&job)?;
    let has_new_reference = job.query.reference.is_some() && job.query.reference != running.query.reference;
    let briefing = Briefing::of(&job);
    // Every member joins afresh at a change, which a SIGHUP that is only for a rotated output must not cost.
    if job.identity() == identity && !has_new_reference && !has_new_labels && briefing == Briefing::of(running) {
        if !job.destinations.quiet {
            tell(&format!("The rules in {path} are unchanged."));
        }
        return Ok(None);
    }
    let monitor = job.query.build(Engine::builder(&job)?)?;
    let amendments = handle.change(&monitor, briefing.to_notes())?;

    let mut changes = describe(&identity, &job, &amendments, &[]);
    changes.extend(has_new_reference.then(|| NEW_REFERENCE.to_owned()));
    changes.extend(has_new_labels.then(|| "the labels were changed".to_owned()));
    tell_of_changes(&job, &format!("Changed in {path}"), &changes);
    let labels = running.ask.labels();
    let place = |former: Option<String>| labels.iter().position(|label| Some(label) == former.as_ref());
    let predecessors = former_labels(&identity, &job, &amendments).into_iter().map(place).collect();
    Ok(Some(Successor { job, monitor, predecessors }))
}

fn has_new_labels(running: &Job, job: &Job) -> bool {
    let differs =
        |is: &Alert| running.ask.alerts().iter().any(|was| was.label() == is.label() && was.labels != is.labels);
    running.destinations.labels != job.destinations.labels || job.ask.alerts().iter().any(differs)
}

/// `job` has the reference of the running job still.
fn reference_for(job: &Job) -> Result<Option<Reference>, Failure> {
    let kept = job.query.reference.clone();
    let job = job.with_reference(None);
    if !needs_reference(&Engine::builder(&job)?, &job.input)? {
        return Ok(None);
    }
    // A pipe has been read already, and waiting on it would stop the hub.
    let is_pipe =
        |path: &std::path::Path| path.as_os_str() == "-" || (path.exists() && !path.is_file() && !path.is_dir());
    if job.input.reference.as_deref().is_some_and(is_pipe) { Ok(kept) } else { choose_reference(&job, kept, true) }
}

/// The flags that differ, of those which are read only at the start and are no part of a job's identity.
fn changes_at_restart(running: &Job, written: &Job) -> Vec<&'static str> {
    let folder = |job: &Job| job.saving.as_ref().map(|saving| saving.folder.clone());
    let (was, is) = (&running.destinations, &written.destinations);
    let differences = [
        ("--listen, --agents, --peer-timeout, --forget-after or --max-agents", running.hosting != written.hosting),
        ("--max-sites, --max-keys or --max-vector", running.query.limits != written.query.limits),
        ("--checkpoint", folder(running) != folder(written)),
        ("--output", was.output.path != is.output.path),
        ("--stats", was.stats != is.stats),
        ("--metrics", was.metrics != is.metrics),
        ("--webhook", was.webhook != is.webhook),
        ("--report", was.report != is.report),
    ];
    differences.into_iter().filter_map(|(flag, differs)| differs.then_some(flag)).collect()
}
