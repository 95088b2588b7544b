//! `geomon demo`: `watch`, on the flights that are built into the binary.

use clap::{Args, FromArgMatches};

use super::watch::{self, WatchArgs};
use crate::failure::Failure;
use crate::job::query_args::QueryArgs;
use crate::job::run_args::{MonitorArgs, RunArgs};
use crate::output::tell;

const FLIGHTS: (&str, &[u8]) = ("flights.csv.gz", include_bytes!("../../datasets/flights.csv.gz"));
const ROWS: [&str; 8] = ["--site", "origin", "--time", "time", "--window", "7d", "--from", "2013-01-08T10:00:00Z"];
const CONDITION: &str = "corr(dep_delay, arr_delay) < 0.8";

#[derive(clap::Args, Debug)]
pub(crate) struct DemoArgs {
    #[command(flatten)]
    monitor: MonitorArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) fn run(DemoArgs { monitor, run }: DemoArgs) -> Result<(), Failure> {
    let flags = QueryArgs::augment_args(clap::Command::new("demo").no_binary_name(true)).try_get_matches_from(ROWS);
    let query = flags
        .and_then(|flags| QueryArgs::from_arg_matches(&flags))
        .map_err(|error| Failure::Invalid(error.to_string()))?;
    if !run.quiet {
        tell(
            "Each of New York's three airports keeps its own flights of 2013. When do departure delays stop predicting arrival delays?",
        );
        tell(&format!("  geomon watch {} {} \\\n      --when \"{CONDITION}\"\n", FLIGHTS.0, ROWS.join(" ")));
    }
    let (name, hold, clear_when) = Default::default();
    watch::job(WatchArgs { when: vec![CONDITION.into()], name, hold, clear_when, monitor, query, run }, Some(FLIGHTS))?
        .run()
}
