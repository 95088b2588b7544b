//! `geomon sketch`: answers from small synopses.

use crate::failure::Failure;
use crate::flags::{QueryArgs, RunArgs};
use crate::job::{Ask, Synopsis};
use crate::run::launch;

pub(crate) const EXAMPLES: &str = "\
Synopses:
  approx_count(p), approx_sum(x)        a count or a sum; these also take --decay
  approx_count_distinct(x)              distinct values
  approx_count_union(p)                 positions at which any site has a one
  approx_self_join(x)                   the sum of squared frequencies
  approx_join(x, y)                     the size of a join
  approx_l2_distance(x, y)              the distance between two columns' frequencies

Synopses that take no --window:
  approx_count_distinct_fm(x)           distinct values, in the fewest bytes
  approx_count_distinct_ams(x)          distinct values, from highest bits
  approx_count_once(id)                 readings, however often each arrives
  approx_sum_once(id, x)                their sum
  approx_top_k(x, k)                    the most frequent values
  sample(x, k)                          a uniform sample

Examples:
  geomon sketch flights.csv.gz --site carrier --value \"approx_top_k(dest, 10)\"
  geomon sketch flights.csv.gz --site carrier --time time --window 30d --every 7d --value \"approx_count_distinct(tailnum)\"
  geomon sketch flights.csv.gz --time time --every 1d --decay exp:12h --value \"approx_count(dep_delay > 15)\"";

#[derive(clap::Args, Debug)]
pub(crate) struct SketchArgs {
    /// One call of a synopsis, which may have a FILTER (WHERE ...)
    #[arg(long, value_name = "SYNOPSIS", allow_hyphen_values = true)]
    value: String,
    /// Answer at --from and after each such number of rows or time [default: once, at the last tick]
    #[arg(long, value_name = "STEP")]
    every: Option<String>,
    /// Weigh rows by age: exp:HALF_LIFE for 2^(-age/HALF_LIFE), or poly:POWER[:SCALE] for (1 + age/SCALE)^-POWER
    #[arg(long, value_name = "DECAY")]
    decay: Option<String>,
    /// Count each argument of a join or distance even in rows where the other is NULL, as for two separate streams
    #[arg(long)]
    separate_streams: bool,
    #[command(flatten)]
    query: QueryArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) fn run(args: SketchArgs) -> Result<(), Failure> {
    let SketchArgs { value, every, decay, separate_streams, query, run } = args;
    let ask = Ask::Sketch(Synopsis { value, every, decay, separate_streams });
    launch(run.job(ask, None, query.check()?)?)
}
