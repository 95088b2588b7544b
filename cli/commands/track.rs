//! `geomon track`: a value, within an error at every tick.

use crate::failure::Failure;
use crate::flags::{MonitorArgs, MonitoredArgs, RunArgs, TrackedArgs};
use crate::job::Ask;
use crate::run::launch;

pub(crate) const EXAMPLES: &str = "\
Examples:
  geomon track flights.csv.gz --site origin --time time --window 7d --value \"entropy(dest)\" --abs-error 0.05
  geomon track flights.csv.gz --site origin --time time --window 7d --step 1h --value \"quantile_disc(arr_delay, 0.99)\" --rel-error 0.1
  geomon track flights.csv.gz --site carrier --time time --window 30d --value \"approx_count_distinct(tailnum)\" --rel-error 0.1";

#[derive(clap::Args, Debug)]
#[command(group = clap::ArgGroup::new("error").required(true), mut_arg("value", |value| value.required(true)))]
pub(crate) struct TrackArgs {
    #[command(flatten)]
    tracked: TrackedArgs,
    #[command(flatten)]
    monitor: MonitorArgs,
    #[command(flatten)]
    query: MonitoredArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) fn run(args: TrackArgs) -> Result<(), Failure> {
    let ask = Ask::Track(args.tracked.check().expect("clap requires --value"));
    launch(args.run.job(ask, Some(args.monitor), args.query.check()?)?)
}
