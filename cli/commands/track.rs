//! `geomon track`: a value, within an error at every tick.

use geomon::{Rule, Tolerance};

use crate::failure::Failure;
use crate::job::query_args::{QueryArgs, setting};
use crate::job::run_args::{MonitorArgs, RunArgs};
use crate::job::{Engine, Job};
use crate::report::recorder::Guide;

pub(crate) const EXAMPLES: &str = "\
Examples:
  geomon track flights.csv.gz --site origin --time time --window 7d --value \"entropy(dest)\" --abs-error 0.05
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
    query: QueryArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) fn run(args: TrackArgs) -> Result<(), Failure> {
    let TrackArgs { value, abs_error, rel_error, monitor: options, query, run } = args;
    let (tolerance, guide) = match (abs_error, rel_error.unwrap_or(0.0)) {
        (Some(error), _) => (Tolerance::Absolute(error), Guide::AbsoluteError(error)),
        (None, share) => (Tolerance::Relative(share), Guide::RelativeError(share)),
    };
    let monitor =
        options.apply(&run, query.builder()?)?.rule(Rule::track(query.expr("--value", &value)?, tolerance)).build()?;
    let own = [
        setting("the command", Some("track")),
        setting("--value", Some(&value)),
        setting("--abs-error", abs_error),
        setting("--rel-error", rel_error),
    ];
    let (engine, settings) = (Engine::Track(monitor), [&own[..], &options.settings()].concat());
    Job {
        engine,
        settings,
        rules: vec![(value, guide)],
        names_rules: false,
        report: options.report,
        query,
        run,
        embedded: None,
    }
    .run()
}
