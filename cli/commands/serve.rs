//! `geomon serve`: the hub of a fleet.

use std::ffi::OsString;

use clap::{Args, FromArgMatches};

use crate::failure::Failure;
use crate::flags::{AlertArgs, HubArgs, TrackedArgs, jobfile};
use crate::job::{Ask, Job, JobFile};
use crate::run::launch_hub;

pub(crate) const EXAMPLES: &str = "\
SIGHUP rereads the job file. The address of --metrics also serves a status page.

Examples:
  geomon serve --listen 10.0.0.1:7400 --job rules.toml --checkpoint state --output alerts.jsonl --metrics 127.0.0.1:9464
  geomon serve --listen 127.0.0.1:7400 --agents 3 --time time --window 7d --when \"corr(dep_delay, arr_delay) < 0.85\"
  geomon serve --listen 127.0.0.1:7400 --time time --window 5m --value \"avg(ms)\" --rel-error 0.05";

#[derive(clap::Args, Debug)]
#[command(group = clap::ArgGroup::new("ask").args(["when", "having", "value"]).required(true))]
#[command(group = clap::ArgGroup::new("alerting").args(["name", "hold", "clear_when", "rule_window", "rule_labels"]).multiple(true).conflicts_with("value"))]
pub(crate) struct ServeArgs {
    #[command(flatten)]
    alerts: AlertArgs,
    #[command(flatten)]
    tracked: TrackedArgs,
    #[command(flatten)]
    hub: HubArgs,
}

/// `typed` is the command line that gave `args` under the definition `program`.
pub(crate) fn run(args: ServeArgs, typed: Vec<OsString>, program: clap::Command) -> Result<(), Failure> {
    let path = jobfile::path_in(&typed, &program);
    let file = path.map(|path| JobFile { path, read: Box::new(move || reread(&typed, &program)) });
    launch_hub(args.job()?, file)
}

fn reread(typed: &[OsString], program: &clap::Command) -> Result<Job, Failure> {
    let expanded = jobfile::expand(typed.to_vec(), program)?;
    let definition = ServeArgs::augment_args(clap::Command::new("serve"));
    let matches = definition.try_get_matches_from(&expanded[1..]);
    matches.and_then(|matches| ServeArgs::from_arg_matches(&matches)).map_err(without_usage)?.job()
}

fn without_usage(error: clap::Error) -> Failure {
    let text = error.to_string();
    let cause = text.split("\n\n").next().unwrap_or_default();
    Failure::Invalid(cause.trim_start_matches("error: ").to_owned())
}

impl ServeArgs {
    fn job(self) -> Result<Job, Failure> {
        let ask = match self.tracked.check() {
            Some(tracked) => Ask::Track(tracked),
            None => Ask::Watch(self.alerts.check()?),
        };
        let mut job = self.hub.job(ask)?;
        job.query.is_grouped = self.alerts.are_grouped();
        Ok(job)
    }
}
