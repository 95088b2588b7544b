//! What a job tells on standard error.

use geomon::Strategy;

use super::process::Process;
use super::reading::{rejected, tell_of_reading};
use crate::input::Summary;
use crate::job::Job;
use crate::output::tell;
use crate::output::text::{counted, plain_line};
use crate::sink::Stats;

pub(super) const SINCE_THE_CHECKPOINT: &str = "Changed since the checkpoint";

/// Told at the start, since a live job's end may be months away.
pub(super) fn tell_of_changes(job: &Job, heading: &str, changes: &[String]) {
    if changes.is_empty() || job.destinations.quiet {
        return;
    }
    let lines: Vec<String> = changes.iter().map(|change| format!("  {}", plain_line(change))).collect();
    tell(&format!("{heading}:\n{}", lines.join("\n")));
}

/// For a process that does not coordinate.
pub(super) fn tell_of_process(process: &Process) {
    if process.job.destinations.quiet {
        return;
    }
    let read = process.gauges.read();
    let rows = counted(read.rows, "row");
    let bytes = counted(process.control.socket_bytes(), "byte");
    tell(&format!("Read {rows}{}; exchanged {bytes} with other processes.", rejected(read.rejected_rows)));
    tell_of_reading(&read);
}

pub(super) fn tell_of_job(job: &Job, read: &Summary, stats: &Stats) {
    if job.destinations.quiet {
        return;
    }
    let rows = counted(stats.rows, "row");
    tell(&format!("Read {rows} at {}{}.", counted(stats.sites, "site"), rejected(stats.rejected_rows)));
    tell_of_reading(read);
    for line in stats.verdict(job.strategy == Some(Strategy::Central)).into_iter().chain(stats.dearest_rules()) {
        tell(&line);
    }
    if stats.socket_bytes > 0 {
        tell(&format!("{} crossed the network in all.", counted(stats.socket_bytes, "byte")));
    }
    if stats.interrupted {
        tell("Stopped by a signal, before the end of the input.");
        if let Some(saving) = &job.saving {
            tell(&format!("Saved a checkpoint in {}; the same command resumes from it.", saving.folder.display()));
        }
    }
}
