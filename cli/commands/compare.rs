//! `geomon compare`: what each strategy costs on the same rows, which it holds in memory.

use std::cell::LazyCell;
use std::path::PathBuf;

use geomon::{Batch, Cost, Expr, Monitor, MonitorBuilder, MonitorError, Rule, Strategy};
use serde::Serialize;

use crate::failure::Failure;
use crate::flags::{MonitoredArgs, OutputArgs, check_destinations, strategy};
use crate::input::{InputOptions, Lineup, Reader, Summary};
use crate::job::{Query, needs_reference, summarize_reference};
use crate::output::text::grouped;
use crate::output::{Line, Output, line_of};
use crate::report;
use crate::run::{tell_of_reading, tell_of_reference};

pub(crate) const EXAMPLES: &str = "\
Example:
  geomon compare flights.csv.gz --sites 10 --window 6000 --from 60000 --thresholds 30,60,120,240,480 \\
      --value \"chi2(carrier = 'FL', coalesce(arr_delay, 0) > 0)\" --report costs.html";

const HULL: &str = "hull";
const PERIODIC: &str = "periodic";
const STEPWISE: &str = "stepwise";
const ABOUT_STEPS: &str = "With a step, no scheme ships rows. Under central a site sends a step's sums if it had rows in \
    that step. Under stepwise it sends its whole window's sums at every step, as for a scraped metric.";

#[derive(clap::Args, Debug)]
pub(crate) struct CompareArgs {
    /// A SQL expression over aggregates
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    value: String,
    /// The levels to watch it pass
    #[arg(long, value_name = "T", required = true, value_delimiter = ',', allow_hyphen_values = true)]
    thresholds: Vec<f64>,
    /// Which to run [default: all]. `hull` is the paper's optimum, `periodic` has sites report in turn as often as `auto`
    /// sends, and `stepwise` has each site send its sums at every --step
    #[arg(long, value_delimiter = ',', value_parser = clap::builder::PossibleValuesParser::new(schemes()))]
    strategies: Vec<String>,
    /// Only to be refused with the reason.
    #[arg(long, hide = true, allow_hyphen_values = true)]
    having: Vec<String>,
    #[command(flatten)]
    query: MonitoredArgs,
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
    Strategy::ALL.iter().map(|strategy| strategy.name()).chain([HULL, PERIODIC, STEPWISE]).collect()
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

/// What the flags ask for, checked.
struct Comparison<'a> {
    query: Query,
    value: Expr,
    /// Empty for all that apply.
    schemes: &'a [String],
}

impl Comparison<'_> {
    fn builder(&self, threshold: f64) -> MonitorBuilder {
        self.query.builder().rule(Rule::new(self.value.above(threshold)))
    }

    fn monitor(&self, threshold: f64, strategy: Strategy) -> Result<Monitor, Failure> {
        self.query.build(self.builder(threshold).strategy(strategy))
    }

    /// One summary serves all thresholds, since they ask the same of it.
    fn read_reference(&mut self, input: &InputOptions) -> Result<(), Failure> {
        let builder = self.builder(0.0);
        if needs_reference(&builder, input)?
            && let Some((reference, read)) = summarize_reference(&builder, input)?
        {
            tell_of_reference(&read);
            self.query.reference = Some(reference);
        }
        Ok(())
    }

    fn read(&self, input: &InputOptions) -> Result<(Vec<Batch>, Summary), Failure> {
        let labelling = &self.query.labelling;
        let columns = labelling.columns(self.monitor(0.0, Strategy::Auto)?.columns());
        let mut reader = Reader::start(Lineup::open(input, &columns, 0)?)?;
        let mut batches = Vec::new();
        while let Some(rows) = labelling.next(&mut reader, 0)? {
            batches.push(rows.into_batch());
        }
        Ok((batches, reader.summary()))
    }

    /// A line for each scheme.
    fn measure(&self, threshold: f64, rows: &[Batch]) -> Result<Vec<Line>, Failure> {
        let shown = shown(threshold)?;
        let names = if self.schemes.is_empty() { schemes() } else { self.schemes.iter().map(String::as_str).collect() };
        let default = self.monitor(threshold, Strategy::Auto)?;
        let auto = LazyCell::new(|| default.simulate(rows, 0).map(|(_, cost)| cost));
        let mut lines = Vec::new();
        for name in names {
            let (Cost { messages, payload_bytes, .. }, wrong_ticks) = match strategy(name) {
                Ok(Strategy::Auto) => (auto.clone()?, None),
                Ok(strategy) => (self.monitor(threshold, strategy)?.simulate(rows, 0)?.1, None),
                Err(_) if name == HULL => match default.hull_optimum(rows) {
                    // Categories and synopses have no hull, which matters only to someone who asked for it.
                    Err(MonitorError::Mismatch { .. }) if self.schemes.is_empty() => continue,
                    cost => (cost?, None),
                },
                Err(_) if name == STEPWISE && self.query.step.is_none() => continue,
                Err(_) if name == STEPWISE => (default.stepwise_reporting(rows)?, None),
                Err(_) => {
                    let (cost, wrong_ticks) = default.periodic_reporting(rows, auto.clone()?.messages)?;
                    (cost, Some(wrong_ticks))
                }
            };
            let outcome = Outcome { threshold: shown.clone(), strategy: name, messages, payload_bytes, wrong_ticks };
            lines.push(line_of(&outcome));
        }
        Ok(lines)
    }

    /// Gives each threshold a thread.
    fn measure_all(&self, thresholds: &[f64], rows: &[Batch]) -> Result<Vec<Line>, Failure> {
        std::thread::scope(|scope| {
            let runs: Vec<_> = thresholds.iter().map(|&level| scope.spawn(move || self.measure(level, rows))).collect();
            let mut lines = Vec::new();
            for run in runs {
                lines.extend(run.join().map_err(|_| Failure::Io("a comparison stopped unexpectedly".into()))??);
            }
            Ok(lines)
        })
    }
}

/// A whole threshold is shown without a point.
fn shown(threshold: f64) -> Result<serde_json::Number, Failure> {
    if threshold.fract() == 0.0 && threshold.abs() < 1e15 {
        return Ok((threshold as i64).into());
    }
    let number = serde_json::Number::from_f64(threshold);
    number.ok_or_else(|| Failure::Invalid(format!("--thresholds: {threshold} is not a finite number")))
}

pub(crate) fn run(args: &CompareArgs) -> Result<(), Failure> {
    if !args.having.is_empty() {
        let problem = "compare takes no --having, since the paper's strategies know no groups\n\
                       The summary of watch gives a grouped job's cost beside that of shipping every row.";
        return Err(Failure::Invalid(problem.into()));
    }
    let (query, input) = args.query.check()?;
    if input.follow {
        return Err(Failure::Invalid("compare needs its input to end, so it cannot --follow".into()));
    }
    if query.step.is_none() && args.strategies.iter().any(|name| name == STEPWISE) {
        return Err(Failure::Invalid(format!("--strategies {STEPWISE} needs --step, to say how often sites report")));
    }
    check_destinations(&input, &[("--output", &args.output.output), ("--report", &args.report)])?;
    let mut comparison = Comparison { value: query.expr("--value", &args.value)?, query, schemes: &args.strategies };
    comparison.read_reference(&input)?;
    let (rows, read) = comparison.read(&input)?;

    let columns = ["threshold", "strategy", "messages", "payload_bytes", "wrong_ticks"];
    let mut output = Output::open(&args.output, &columns, None)?;
    let workers = args.workers.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    let mut lines = Vec::new();
    for thresholds in args.thresholds.chunks(workers) {
        for line in comparison.measure_all(thresholds, &rows)? {
            output.write(&line)?;
            lines.push(line);
        }
        output.flush()?;
    }
    tell_of_reading(&read);
    let Some(path) = &args.report else { return Ok(()) };
    let mut facts = vec![("Value".to_owned(), args.value.clone()), ("Rows".to_owned(), grouped(read.rows))];
    let step = comparison.query.step;
    facts.extend(step.as_ref().map(|step| ("--step".to_owned(), step.text.clone())));
    report::save(path, &report::compare::page("geomon compare", &facts, step.map(|_| ABOUT_STEPS), &lines))
}
