//! A job, from its description to its summary.

use std::sync::Arc;

use geomon::dataflow::Cluster;

use super::delivering::delivering;
use super::notes::Totals;
use super::process::Process;
use super::summary::{tell_of_job, tell_of_process};
use super::worker::{self, Results};
use crate::failure::Failure;
use crate::job::{Ask, Engine, Job, needs_reference};
use crate::sink::{Courier, Stats};

pub(crate) fn launch(job: Job) -> Result<(), Failure> {
    // Which reference a job has depends on its checkpoint, so a job that needs one is compiled once that is chosen.
    let is_sketch = matches!(job.ask, Ask::Sketch(_));
    let awaits_reference = !is_sketch && needs_reference(&Engine::builder(&job)?, &job.input)?;
    let engine = if awaits_reference { None } else { Some(Engine::compile(&job)?) };
    let cluster = job.placement.launcher(&job.shared_settings())?;
    let has_files = job.destinations.output.file().is_some() || job.input.rejects.is_some();
    let process = Arc::new(Process::new(job, engine, cluster.control())?);
    process.control.clone().obey_signals(has_files)?;
    delivering(&process.job, &process.control, |courier| execute(cluster, &process, courier.cloned()))
}

fn execute(cluster: Cluster, process: &Arc<Process>, courier: Option<Courier>) -> Result<(), Failure> {
    let shared = process.clone();
    let outcome = cluster.execute(move |timely| {
        worker::run(&shared, courier.as_ref(), timely).unwrap_or_else(|failure| {
            shared.control.fail(failure);
            None
        })
    });
    if let Some(bar) = process.gauges.bar.get() {
        bar.finish();
    }
    if let Some(failure) = process.control.failure() {
        return Err(failure.clone());
    }
    let Some(results) = outcome?.into_iter().flatten().next() else {
        tell_of_process(process);
        return Ok(());
    };
    let stats = stats(process, &results);
    let is_closed = results.sinks.is_closed();
    results.sinks.finish(&stats)?;
    if !is_closed {
        tell_of_job(&process.job, &process.gauges.read(), &stats);
    }
    Ok(())
}

fn stats(process: &Process, Results { cost, rule_costs, totals, .. }: &Results) -> Stats {
    let sum = |field: fn(&Totals) -> u64| totals.iter().map(field).sum::<u64>();
    Stats {
        rows: sum(|totals| totals.rows),
        rejected_rows: sum(|totals| totals.rejected_rows),
        // Both ends count each byte. Only this process can count the goodbyes that follow the totals.
        socket_bytes: process.control.socket_bytes().max(sum(|totals| totals.socket_bytes) / 2),
        null_values: process.gauges.read().nulls,
        interrupted: totals.iter().any(|totals| totals.halted),
        ..Stats::of_cost(&process.job, cost, rule_costs)
    }
}
