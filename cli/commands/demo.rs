//! `geomon demo`: `watch`, on the flights that are built into the binary.

use clap::{Args, FromArgMatches};

use crate::failure::Failure;
use crate::flags::{MonitorArgs, QueryArgs, RunArgs};
use crate::input::Embedded;
use crate::job::{Alert, Ask};
use crate::output::tell;
use crate::run::launch;

const FLIGHTS: Embedded = Embedded { name: "flights.csv.gz", bytes: include_bytes!("../../datasets/flights.csv.gz") };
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
    let flags = <QueryArgs>::augment_args(clap::Command::new("demo").no_binary_name(true)).try_get_matches_from(ROWS);
    let query = flags
        .and_then(|flags| <QueryArgs>::from_arg_matches(&flags))
        .map_err(|error| Failure::Invalid(error.to_string()))?;
    let alert = Alert {
        name: None,
        when: CONDITION.into(),
        hold: None,
        clear_when: None,
        window: None,
        labels: Default::default(),
    };
    let mut job = run.job(Ask::Watch(vec![alert]), Some(monitor), query.check()?)?;
    job.input.embedded = Some(FLIGHTS);
    if !job.destinations.quiet {
        tell(
            "Each of New York's three airports keeps its own flights of 2013. When do departure delays stop predicting arrival delays?",
        );
        tell(&format!("  geomon watch {} {} \\\n      --when \"{CONDITION}\"\n", FLIGHTS.name, ROWS.join(" ")));
    }
    launch(job)
}
