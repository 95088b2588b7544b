//! `geomon track`: a value, within an error at every tick.

use geomon::Tolerance;

use crate::failure::Failure;
use crate::flags::{MonitorArgs, MonitoredArgs, RunArgs};
use crate::job::{Ask, Tracked};
use crate::run::launch;

pub(crate) const EXAMPLES: &str = "\
Examples:
  geomon track flights.csv.gz --site origin --time time --window 7d --value \"entropy(dest)\" --abs-error 0.05
  geomon track flights.csv.gz --site origin --time time --window 7d --step 1h --value \"quantile_disc(arr_delay, 0.99)\" --rel-error 0.1
  geomon track flights.csv.gz --site carrier --time time --window 30d --value \"approx_count_distinct(tailnum)\" --rel-error 0.1";

#[derive(clap::Args, Debug)]
#[command(group = clap::ArgGroup::new("error").required(true))]
pub(crate) struct TrackArgs {
    /// A SQL expression over aggregates
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    value: String,
    /// How far the last printed value may be from the true one
    #[arg(long, value_name = "E", group = "error")]
    abs_error: Option<f64>,
    /// The same, as a share of the true value
    #[arg(long, value_name = "R", group = "error")]
    rel_error: Option<f64>,
    #[command(flatten)]
    monitor: MonitorArgs,
    #[command(flatten)]
    query: MonitoredArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) fn run(args: TrackArgs) -> Result<(), Failure> {
    let tolerance = match args.abs_error {
        Some(error) => Tolerance::Absolute(error),
        None => Tolerance::Relative(args.rel_error.unwrap_or(0.0)),
    };
    let ask = Ask::Track(Tracked { value: args.value, tolerance });
    launch(args.run.job(ask, Some(args.monitor), args.query.check()?)?)
}
