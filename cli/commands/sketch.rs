//! `geomon sketch`: answers from small synopses.

use geomon::dataflow::sketch::Question;
use geomon::synopses::Decay;

use crate::failure::Failure;
use crate::input::InputArgs;
use crate::job::query_args::{QueryArgs, setting};
use crate::job::run_args::RunArgs;
use crate::job::{Engine, Job};
use crate::report::recorder::Guide;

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

fn parse_decay(text: &str, input: &InputArgs) -> Result<Decay, Failure> {
    let ticks = |length: &str| input.span("--decay", length).map(|span| span as f64);
    let parts: Vec<_> = text.split(':').map(str::trim).collect();
    match parts[..] {
        ["exp" | "exponential", half_life] => Ok(Decay::Exponential { half_life: ticks(half_life)? }),
        ["poly" | "polynomial", power, ref scale @ ..] if let (Ok(exponent), ..=1) = (power.parse(), scale.len()) => {
            Ok(Decay::Polynomial { exponent, scale: ticks(scale.first().unwrap_or(&"1"))? })
        }
        _ => Err(Failure::Invalid(format!(
            "--decay {text:?} is neither exp:HALF_LIFE, as in exp:12h, nor poly:POWER[:SCALE], as in poly:2:1d"
        ))),
    }
}

pub(crate) fn run(args: SketchArgs) -> Result<(), Failure> {
    let SketchArgs { value, every, decay, separate_streams, query, run } = args;
    let mut question = Question::new(query.expr("--value", &value)?);
    if let Some(step) = &every {
        question = question.every(query.input.span("--every", step)?);
    }
    if let Some(decay) = &decay {
        question = question.decay(parse_decay(decay, &query.input)?);
    }
    question = if separate_streams { question.separate_streams() } else { question };
    let mut builder = query.builder()?;
    builder = if run.metrics.is_some() { builder.traced() } else { builder };
    builder = if run.checkpoint.is_some() { builder.snapshot_every(run.checkpoint_every) } else { builder };
    let settings = vec![
        setting("the command", Some("sketch")),
        setting("--value", Some(&value)),
        setting("--every", every),
        setting("--decay", decay),
        setting("--separate-streams", separate_streams.then_some("set")),
    ];
    let (engine, rules) =
        (Engine::Sketch(builder.build_sketch(&question)?), vec![(value, Guide::Thresholds(Vec::new()))]);
    Job { engine, query, run, embedded: None, settings, rules, names_rules: false, report: None }.run()
}
