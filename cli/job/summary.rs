//! What a job read, and what it saved.

use std::collections::BTreeMap;

use geomon::Cost;
use serde::Serialize;

use super::Engine;
use super::notes::Totals;
use super::process::{Process, lock};
use super::query_args::Settings;
use crate::input::Summary;
use crate::output::tell;
use crate::output::text::{grouped, plain_line};
use crate::serve::webhook::Delivery;

/// What `--stats` writes.
#[derive(Serialize)]
pub(super) struct Stats {
    rows: u64,
    rejected_rows: u64,
    sites: u64,
    messages: u64,
    payload_bytes: u64,
    socket_bytes: u64,
    /// The rows that passed `--where`, which is what shipping them would have taken in messages.
    windowed_rows: u64,
    /// By column, in process 0's input.
    null_values: BTreeMap<String, u64>,
    /// Whether a signal to any process ended the job before its input did.
    interrupted: bool,
}

impl Stats {
    pub(super) fn new(process: &Process, cost: Cost, totals: &[Totals]) -> Self {
        let sum = |field: fn(&Totals) -> u64| totals.iter().map(field).sum::<u64>();
        Self {
            rows: sum(|totals| totals.rows),
            rejected_rows: sum(|totals| totals.rejected_rows),
            sites: cost.sites,
            messages: cost.messages,
            payload_bytes: cost.payload_bytes,
            // Both ends count each byte. Only this process can count the goodbyes that follow the totals.
            socket_bytes: process.control.socket_bytes().max(sum(|totals| totals.socket_bytes) / 2),
            windowed_rows: cost.rows,
            null_values: lock(&process.read).nulls.clone(),
            interrupted: totals.iter().any(|totals| totals.halted),
        }
    }

    fn saving(&self) -> String {
        let ratio = self.windowed_rows as f64 / self.messages.max(1) as f64;
        let all = grouped(self.windowed_rows);
        match ratio {
            10.0.. => format!("{} times fewer than the {all} of shipping every row", grouped(ratio.round() as u64)),
            1.5.. => format!("{ratio:.1} times fewer than the {all} of shipping every row"),
            _ => format!("against {all} for shipping every row"),
        }
    }

    /// For the head of a report.
    pub(super) fn facts(&self, settings: &Settings) -> Settings {
        let shown = ["--site", "--sites", "--window", "--by", "--where", "--strategy"];
        let figures = [
            ("Rows", grouped(self.rows)),
            ("Sites", grouped(self.sites)),
            ("Messages", grouped(self.messages)),
            ("Shipping every row", grouped(self.windowed_rows)),
            ("Payload bytes", grouped(self.payload_bytes)),
        ];
        let chosen =
            settings.iter().filter(|(name, value)| shown.contains(&name.as_str()) && value != "not set").cloned();
        figures.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(chosen).collect()
    }
}

fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// What the reader passed over, and how many values were NULL.
pub(crate) fn tell_of_reading(read: &Summary) {
    let nulls: Vec<_> = read
        .nulls
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(column, count)| format!("{} in {}", grouped(count), plain_line(column)))
        .collect();
    if !nulls.is_empty() {
        tell(&format!("NULL values: {}.", nulls.join(", ")));
    }
    read.notes.iter().for_each(|note| tell(note));
}

fn rejected(rows: u64) -> String {
    if rows == 0 { String::new() } else { format!(", and rejected {}", grouped(rows)) }
}

/// For a process that does not coordinate.
pub(super) fn tell_of_input(process: &Process) {
    if !process.job.run.quiet {
        let (read, bytes) = (lock(&process.read), counted(process.control.socket_bytes(), "byte"));
        tell(&format!(
            "Read {}{}; exchanged {bytes} with other processes.",
            counted(read.rows, "row"),
            rejected(read.rejected_rows)
        ));
        tell_of_reading(&read);
    }
}

pub(super) fn tell_of_job(process: &Process, stats: &Stats, delivery: Option<Delivery>) {
    // Alerts that were lost are told of even in a quiet job.
    if let Some(Delivery { delivered, dropped: dropped @ 1.., last_error }) = delivery {
        tell(&format!(
            "The webhook took {} and missed {}: {}",
            counted(delivered, "line"),
            grouped(dropped),
            last_error.unwrap_or_default()
        ));
    }
    if process.job.run.quiet {
        return;
    }
    tell(&format!(
        "Read {} at {}{}.",
        counted(stats.rows, "row"),
        counted(stats.sites, "site"),
        rejected(stats.rejected_rows)
    ));
    tell_of_reading(&lock(&process.read));
    let (messages, bytes) = (counted(stats.messages, "message"), counted(stats.payload_bytes, "byte"));
    // A synopsis is far larger than a row, so a ratio of messages would flatter it.
    tell(&match process.job.engine {
        Engine::Sketch(_) => {
            format!("Sent synopses of {} in {messages} ({bytes}).", counted(stats.windowed_rows, "row"))
        }
        _ => format!("Sent {messages} ({bytes}), {}.", stats.saving()),
    });
    if stats.socket_bytes > 0 {
        tell(&format!("{} crossed the network in all.", counted(stats.socket_bytes, "byte")));
    }
    if stats.interrupted {
        tell("Stopped by a signal, before the end of the input.");
    }
    if let Some(folder) = process.job.run.checkpoint.as_ref().filter(|_| stats.interrupted) {
        tell(&format!("Saved a checkpoint in {}; the same command resumes from it.", folder.display()));
    }
}
