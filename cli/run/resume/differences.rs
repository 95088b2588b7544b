//! How a job differs from the one that saved a checkpoint, whether it may, and how to say so.

use std::collections::BTreeSet;
use std::fmt;

use geomon::{Amendment, Window};

use crate::checkpoint::stored::Identity;
use crate::input::InputChange;
use crate::job::{Alert, Ask, Job, NOT_SET};

pub(in crate::run) const NEW_REFERENCE: &str = "the reference was read anew";
const ADVICE: &str = "--allow-changes resumes with the change, and keeps the windows and alarms.";

/// A setting with another value.
struct Difference {
    flag: String,
    was: String,
    is: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} was {}, and is now {}", self.flag, self.was, self.is)
    }
}

pub(super) fn has_new_output(saved: &Identity, job: &Job) -> bool {
    saved.settings.get("--output") != job.identity().settings.get("--output")
}

/// Why the job may not resume from a checkpoint, in words that follow the checkpoint's name.
pub(super) fn objection(saved: &Identity, job: &Job) -> Option<String> {
    let settings = in_settings(saved, job);
    for difference in &settings {
        if let Some(obstacle) = obstacle(&difference.flag, saved, job) {
            return Some(format!("belongs to another job: {difference}\n{obstacle}"));
        }
    }
    let first = in_alerts(saved, job).into_iter().chain(settings).next().filter(|_| !job.allows_changes())?;
    Some(format!("belongs to another job: {first}\n{ADVICE}"))
}

/// Why a job that is running cannot go on as `job`.
pub(in crate::run) fn objection_while_running(running: &Identity, job: &Job) -> Option<String> {
    let is_of_a_rule = |flag: &str| matches!(flag, "--value" | "--abs-error" | "--rel-error");
    let difference = in_settings(running, job).into_iter().find(|difference| !is_of_a_rule(&difference.flag))?;
    Some(format!("{difference}, but only the rules and the reference can change while the job runs"))
}

/// For each rule, the label that it had in `saved`, unless its answers start anew.
pub(in crate::run) fn former_labels(saved: &Identity, job: &Job, amendments: &[Amendment]) -> Vec<Option<String>> {
    let starts_anew = |rule: usize| {
        amendments.iter().any(|amendment| match amendment {
            Amendment::Added { rule: other, .. } | Amendment::Waits { rule: other, .. } => *other == rule,
            _ => false,
        })
    };
    let before: Vec<Alert> = saved.alerts.iter().cloned().map(Into::into).collect();
    let former_label = |(rule, label): (usize, String)| {
        let same_label = before.iter().find(|old| old.label() == label);
        let same_condition = before.iter().find(|old| old.when == job.ask.alerts()[rule].when);
        let former = same_label.or(same_condition).map_or(label.as_str(), Alert::label);
        (!starts_anew(rule)).then(|| former.to_owned())
    };
    job.ask.labels().into_iter().enumerate().map(former_label).collect()
}

/// The same as [`objection`], for the inputs.
pub(super) fn objection_to_inputs(changes: &[InputChange], job: &Job) -> Option<String> {
    if changes.is_empty() || job.allows_changes() {
        return None;
    }
    let changes: Vec<String> = changes.iter().map(input_change).collect();
    Some(format!("belongs to another job: {}\n{ADVICE}", changes.join("; ")))
}

/// Why even `--allow-changes` cannot let a flag differ.
fn obstacle(flag: &str, saved: &Identity, job: &Job) -> Option<String> {
    let file = job.destinations.output.file().and_then(|path| path.metadata().ok());
    let would_lose_lines = file.is_some_and(|file| file.is_file() && file.len() > 0);
    match (flag, &job.ask) {
        ("--strategy", _) | ("--value" | "--abs-error" | "--rel-error", Ask::Track(_)) => None,
        ("--output", _) => would_lose_lines.then(|| "--allow-changes takes only a new or empty file for that.".into()),
        ("--format", _) => {
            let may_change = has_new_output(saved, job) || job.destinations.output.file().is_none();
            (!may_change).then(|| "--allow-changes takes another format only with another --output.".into())
        }
        _ => Some(format!("--allow-changes cannot change {flag}. To start afresh, remove the checkpoint's folder.")),
    }
}

/// The command comes first, since it would explain any other difference.
fn in_settings(saved: &Identity, job: &Job) -> Vec<Difference> {
    let now = job.identity();
    let flags: BTreeSet<&String> = saved.settings.keys().chain(now.settings.keys()).collect();
    let value =
        |identity: &Identity, flag: &str| identity.settings.get(flag).map_or(NOT_SET, String::as_str).to_owned();
    let difference = |flag: &String| Difference { flag: flag.clone(), was: value(saved, flag), is: value(&now, flag) };
    let mut differences: Vec<_> = flags.into_iter().map(difference).filter(|found| found.was != found.is).collect();
    differences.sort_by_key(|difference| difference.flag.starts_with("--"));
    differences
}

fn in_alerts(saved: &Identity, job: &Job) -> Vec<Difference> {
    let before: Vec<Alert> = saved.alerts.iter().cloned().map(Into::into).collect();
    let flag = job.query.condition_flag();
    let pairs = Alert::settings(&before, flag).into_iter().zip(Alert::settings(job.ask.alerts(), flag));
    pairs.filter(|(was, is)| was != is).map(|((flag, was), (_, is))| Difference { flag, was, is }).collect()
}

/// A sentence for each change, for the summary.
pub(in crate::run) fn describe(
    saved: &Identity,
    job: &Job,
    amendments: &[Amendment],
    inputs: &[InputChange],
) -> Vec<String> {
    let mut changes: Vec<String> = in_settings(saved, job).iter().map(Difference::to_string).collect();
    let of_rules: Vec<String> = amendments.iter().filter_map(|change| amendment(change, job)).collect();
    if of_rules.is_empty() {
        // The rules mean the same, and have at most another order or spelling.
        changes.extend(in_alerts(saved, job).iter().map(Difference::to_string));
    }
    changes.extend(of_rules);
    for change in inputs {
        let consequence = match change {
            InputChange::Added(_) => "; its rows from before the checkpoint no longer count, and are passed over",
            InputChange::Removed(_) if job.query.window == Window::All => "; the rows that it gave still count",
            InputChange::Removed(_) => "; the rows that it gave stay in the windows, as if it had ended",
            InputChange::Reordered => "",
        };
        changes.push(input_change(change) + consequence);
    }
    changes
}

/// `None` for a change that a setting already shows.
fn amendment(amendment: &Amendment, job: &Job) -> Option<String> {
    let named = |rule: &usize| format!("the rule \"{}\"", job.ask.labels()[*rule]);
    Some(match amendment {
        Amendment::Added { rule, .. } => format!("{} was added", named(rule)),
        Amendment::Changed { rule, .. } => format!("{} was changed", named(rule)),
        Amendment::Removed { rule, .. } => format!("the rule \"{rule}\" was removed"),
        Amendment::Waits { rule, .. } => {
            format!("{} needs new sums, so it gives no answer until a whole window has passed", named(rule))
        }
        Amendment::CountsAfresh { rule, .. } => format!("{} needs new sums, which count from now on", named(rule)),
        _ => return None,
    })
}

pub(in crate::run) fn input_change(change: &InputChange) -> String {
    match change {
        InputChange::Added(name) => format!("the input {name} was added"),
        InputChange::Removed(name) => format!("the input {name} was removed"),
        InputChange::Reordered => "the inputs are in another order".to_owned(),
    }
}
