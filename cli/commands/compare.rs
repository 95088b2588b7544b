//! `geomon compare`: what each strategy costs on the same rows, which it holds in memory.

use std::path::PathBuf;

use geomon::{Batch, Cost, Monitor, MonitorError, Rule, Strategy};
use serde::Serialize;

use crate::failure::Failure;
use crate::job::query_args::QueryArgs;
use crate::job::run_args::{Seat, strategy};
use crate::job::source::{Bookmark, Source};
use crate::job::summary::tell_of_reading;
use crate::output::text::grouped;
use crate::output::{Line, Output, OutputArgs, check_destinations, line_of};
use crate::report;

pub(crate) const EXAMPLES: &str = "\
Example:
  geomon compare flights.csv.gz --sites 10 --window 6000 --from 60000 --thresholds 30,60,120,240,480 \\
      --value \"chi2(carrier = 'FL', coalesce(arr_delay, 0) > 0)\" --report costs.html";

const HULL: &str = "hull";
const PERIODIC: &str = "periodic";

#[derive(clap::Args, Debug)]
pub(crate) struct CompareArgs {
    /// A SQL expression over aggregates
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    value: String,
    /// The levels to watch it pass
    #[arg(long, value_name = "T", required = true, value_delimiter = ',', allow_hyphen_values = true)]
    thresholds: Vec<f64>,
    /// Which to run [default: all]. `hull` is the paper's optimum, and `periodic` has sites report in turn as often as `auto` sends
    #[arg(long, value_delimiter = ',', value_parser = clap::builder::PossibleValuesParser::new(schemes()))]
    strategies: Vec<String>,
    #[command(flatten)]
    query: QueryArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Write one self-contained page of plots
    #[arg(long, value_name = "FILE.html", help_heading = "Output")]
    report: Option<PathBuf>,
    /// How many thresholds to run at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    workers: Option<u16>,
}

fn schemes() -> Vec<&'static str> {
    Strategy::ALL.iter().map(|strategy| strategy.name()).chain([HULL, PERIODIC]).collect()
}

#[derive(Serialize)]
struct Outcome<'a> {
    threshold: serde_json::Number,
    strategy: &'a str,
    messages: u64,
    payload_bytes: u64,
    /// Only periodic reporting is ever wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    wrong_ticks: Option<u64>,
}

impl CompareArgs {
    fn monitor(&self, threshold: f64, strategy: Strategy) -> Result<Monitor, Failure> {
        let rule = Rule::new(self.query.expr("--value", &self.value)?.above(threshold));
        Ok(self.query.builder()?.rule(rule).strategy(strategy).build()?)
    }

    fn measure(&self, threshold: f64, rows: &[Batch]) -> Result<Vec<Line>, Failure> {
        let number = if threshold.fract() == 0.0 && threshold.abs() < 1e15 {
            Some((threshold as i64).into())
        } else {
            serde_json::Number::from_f64(threshold)
        };
        let number =
            number.ok_or_else(|| Failure::Invalid(format!("--thresholds: {threshold} is not a finite number")))?;
        let names =
            if self.strategies.is_empty() { schemes() } else { self.strategies.iter().map(String::as_str).collect() };
        let (default, mut auto, mut lines) = (self.monitor(threshold, Strategy::Auto)?, None, Vec::new());
        let mut auto = || auto.get_or_insert_with(|| default.simulate(rows, 0).map(|(_, cost)| cost)).clone();
        for name in names {
            let (Cost { messages, payload_bytes, .. }, wrong_ticks) = match strategy(name) {
                Ok(Strategy::Auto) => (auto()?, None),
                Ok(strategy) => (self.monitor(threshold, strategy)?.simulate(rows, 0)?.1, None),
                Err(_) if name == HULL => match default.hull_optimum(rows) {
                    // Categories and synopses have no hull, which matters only to someone who asked for it.
                    Err(MonitorError::Mismatch { .. }) if self.strategies.is_empty() => continue,
                    cost => (cost?, None),
                },
                Err(_) => {
                    default.periodic_reporting(rows, auto()?.messages).map(|(cost, wrong)| (cost, Some(wrong)))?
                }
            };
            lines.push(line_of(&Outcome {
                threshold: number.clone(),
                strategy: name,
                messages,
                payload_bytes,
                wrong_ticks,
            }));
        }
        Ok(lines)
    }
}

pub(crate) fn run(args: &CompareArgs) -> Result<(), Failure> {
    if args.query.input.follow {
        return Err(Failure::Invalid("compare needs its input to end, so it cannot --follow".into()));
    }
    check_destinations(&args.query.input, &[("--output", &args.output.output), ("--report", &args.report)])?;
    let mut source = Source::open(
        &args.query,
        args.monitor(0.0, Strategy::Auto)?.columns(),
        None,
        Seat::ALONE,
        Bookmark::default(),
    )?;
    let rows = std::iter::from_fn(|| source.next().transpose()).collect::<Result<Vec<_>, _>>()?;
    let mut output =
        Output::open(&args.output, &["threshold", "strategy", "messages", "payload_bytes", "wrong_ticks"], None)?;
    let workers = args.workers.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    let mut lines = Vec::new();
    for thresholds in args.thresholds.chunks(workers) {
        std::thread::scope(|scope| {
            let runs: Vec<_> = thresholds
                .iter()
                .map(|&threshold| (threshold, &rows))
                .map(|(level, rows)| scope.spawn(move || args.measure(level, rows)))
                .collect();
            for run in runs {
                for line in run.join().map_err(|_| Failure::Io("a comparison stopped unexpectedly".into()))?? {
                    output.write(&line)?;
                    lines.push(line);
                }
            }
            output.flush()
        })?;
    }
    let read = source.reader.summary();
    tell_of_reading(&read);
    let facts = [("Value".to_owned(), args.value.clone()), ("Rows".to_owned(), grouped(read.rows))];
    args.report.iter().try_for_each(|path| report::save(path, &report::compare::page("geomon compare", &facts, &lines)))
}
