//! `geomon diffuse`: the error and cost of each routing scheme in a simulated sensor network.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use clap::builder::ArgPredicate;
use geomon::dataflow::diffusion::{Delivery, Diffuse, Field, Network, Scheme};
use geomon::synopses::{Accuracy, DistinctSum, FlajoletMartin, Fuse, Item, SynopsisError, UniformSample};
use geomon::timely::dataflow::operators::{Input, Inspect, Probe};
use geomon::timely::{self, ExchangeData};
use serde::Serialize;

use crate::failure::Failure;
use crate::flags::OutputArgs;
use crate::output::{Output, line_of};
use crate::report;

#[derive(Debug, clap::Args)]
pub(crate) struct DiffuseArgs {
    /// Place this many sensors at random
    #[arg(long, value_name = "N", default_value_t = 600, conflicts_with = "positions")]
    sensors: usize,
    /// Read the sensors' positions from a CSV file with columns x and y
    #[arg(long, value_name = "FILE")]
    positions: Option<PathBuf>,
    /// How far a transmission carries [default: twice the least that connects the field]
    #[arg(long, value_name = "DISTANCE")]
    range: Option<f64>,
    /// The routing schemes to compare
    #[arg(long, value_delimiter = ',', default_value = "tree,rings,adaptive-rings,flood")]
    schemes: Vec<SchemeName>,
    /// The probability that a listener misses a transmission; several give a line each, and --report makes the default a range
    #[arg(long, value_name = "P", value_delimiter = ',', default_value = "0.3", default_values_if("report", ArgPredicate::IsPresent, ["0", "0.1", "0.2", "0.3", "0.4", "0.5"]))]
    loss: Vec<f64>,
    /// The probability that a sensor has failed
    #[arg(long, value_name = "P", default_value_t = 0.0)]
    failure: f64,
    /// What the base station computes, over synthetic readings from 1 to 100
    #[arg(long, default_value = "count")]
    aggregate: Aggregate,
    /// The size of the sample, for --aggregate sample
    #[arg(long, value_name = "K", default_value_t = 50)]
    sample_size: usize,
    /// The epochs that are measured
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    epochs: u32,
    /// The epochs in which adaptive rings settle before they are measured
    #[arg(long, value_name = "N", default_value_t = 40)]
    warm_up: u32,
    /// The relative error of the count or sum synopsis
    #[arg(long, value_name = "E", default_value_t = Accuracy::default().error())]
    sketch_error: f64,
    /// The probability that the synopsis keeps that error
    #[arg(long, value_name = "P", default_value_t = Accuracy::default().confidence())]
    sketch_confidence: f64,
    /// Chooses the layout, the faults, the readings and the hash functions
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Threads in this process
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    workers: u16,
    #[command(flatten)]
    output: OutputArgs,
    /// Write one self-contained page of plots
    #[arg(long, value_name = "FILE.html", help_heading = "Output")]
    report: Option<PathBuf>,
}

pub(crate) const EXAMPLES: &str = "\
Example:
  geomon diffuse --sensors 600 --loss 0,0.1,0.2,0.3,0.4 --report field.html";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SchemeName {
    Tree,
    Rings,
    AdaptiveRings,
    Flood,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Aggregate {
    /// The number of live sensors
    Count,
    /// The sum of their readings
    Sum,
    /// A uniform sample of their readings, judged by its mean
    Sample,
}

/// One line of output: a scheme at one loss, with means over the measured epochs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Outcome {
    pub(crate) scheme: SchemeName,
    pub(crate) loss: f64,
    /// The base station's answer.
    pub(crate) value: f64,
    /// The answer over all live sensors.
    pub(crate) exact: f64,
    /// The root mean square of the relative error.
    pub(crate) error: f64,
    /// The share of live sensors whose reading arrived.
    pub(crate) delivered: f64,
    pub(crate) transmissions: f64,
}

pub(crate) fn run(args: &DiffuseArgs) -> Result<(), Failure> {
    let (outcomes, field) = measure(args)?;
    let lines: Vec<_> = outcomes.iter().map(line_of).collect();
    let columns = ["scheme", "loss", "value", "exact", "error", "delivered", "transmissions"];
    let mut output = Output::open(&args.output, &columns, None)?;
    lines.iter().try_for_each(|line| output.write(line))?;
    output.flush()?;
    let Some(path) = &args.report else { return Ok(()) };
    let sensor = |(index, &[x, y]): (usize, &[f64; 2])| report::diffuse::Sensor {
        x,
        y,
        ring: field.rings()[index].map(|ring| ring as usize),
    };
    let sensors: Vec<_> = field.positions().iter().enumerate().map(sensor).collect();
    let trial = |(outcome, line): (&Outcome, &crate::output::Line)| report::diffuse::Trial {
        scheme: line["scheme"].as_str().unwrap_or_default().to_owned(),
        loss: outcome.loss,
        error: outcome.error,
    };
    let trials: Vec<_> = outcomes.iter().zip(&lines).map(trial).collect();
    let facts =
        [("Sensors", sensors.len().to_string()), ("Epochs", args.epochs.to_string()), ("Readings", "synthetic".into())];
    let facts = facts.map(|(name, value)| (name.to_owned(), value));
    report::save(path, &report::diffuse::page("geomon diffuse", &facts, &sensors, &trials, &lines))
}

/// The lines, in order of loss and then of scheme, and the field that they were measured on.
fn measure(args: &DiffuseArgs) -> Result<(Vec<Outcome>, Arc<Field>), Failure> {
    let field = match &args.positions {
        Some(path) => Field::new(read_positions(path)?, args.range),
        None => Field::random(args.sensors, args.range, args.seed),
    };
    let field = Arc::new(field?);
    let mut trials = Vec::new();
    for &loss in &args.loss {
        for &name in &args.schemes {
            trials.push(Trial::new(args, &field, name, loss)?);
        }
    }
    Ok((trials.iter().map(Trial::run).collect::<Result<_, _>>()?, field))
}

fn read_positions(path: &Path) -> Result<Vec<[f64; 2]>, Failure> {
    let failure = |error: csv::Error| {
        let message = format!("{}: {error}", path.display());
        if error.is_io_error() { Failure::Io(message) } else { Failure::Invalid(message) }
    };
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path).map_err(failure)?;
    let header = reader.headers().map_err(failure)?;
    let [Some(x), Some(y)] = ["x", "y"].map(|name| header.iter().position(|found| found.eq_ignore_ascii_case(name)))
    else {
        return Err(Failure::Invalid(format!("{}: the first line must name the columns x and y", path.display())));
    };
    let position = |record: csv::Result<csv::StringRecord>| {
        let record = record.map_err(failure)?;
        let coordinate = |column: usize, name| {
            let text = &record[column];
            let line = record.position().map_or(0, csv::Position::line);
            text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| {
                Failure::Invalid(format!("{}, line {line}, column {name}: {text:?} is not a number", path.display()))
            })
        };
        Ok([coordinate(x, "x")?, coordinate(y, "y")?])
    };
    reader.records().map(position).collect()
}

/// A sensor's reading in an epoch. Its id changes with the epoch, so the synopsis errs anew each time.
fn reading(seed: u64, epoch: u64, sensor: usize) -> (Item, u64) {
    let id = Item::from(seed).and(epoch).and(sensor);
    (id, 1 + id.and("value").to_hash() % 100)
}

struct Trial<'a> {
    args: &'a DiffuseArgs,
    name: SchemeName,
    loss: f64,
    network: Network,
    accuracy: Accuracy,
    live: Vec<usize>,
}

impl<'a> Trial<'a> {
    fn new(args: &'a DiffuseArgs, field: &Arc<Field>, name: SchemeName, loss: f64) -> Result<Self, SynopsisError> {
        let scheme = match name {
            SchemeName::Tree => Scheme::Tree,
            SchemeName::Rings => Scheme::Rings,
            SchemeName::AdaptiveRings => Scheme::AdaptiveRings,
            SchemeName::Flood => Scheme::Flood,
        };
        let network = Network::new(Arc::clone(field), scheme).seed(args.seed).loss(loss)?.failure(args.failure)?;
        let accuracy = Accuracy::new(args.sketch_error, args.sketch_confidence)?.with_seed(args.seed);
        let live = (0..field.positions().len()).filter(|&sensor| network.is_alive(sensor)).collect();
        Ok(Self { args, name, loss, network, accuracy, live })
    }

    fn run(&self) -> Result<Outcome, Failure> {
        match self.args.aggregate {
            Aggregate::Count => self.measure(FlajoletMartin::new(self.accuracy), |(id, _)| id, |count| count.value),
            Aggregate::Sum => self.measure(DistinctSum::new(self.accuracy), |reading| reading, |sum| sum.value),
            Aggregate::Sample => {
                let mean = |values: Vec<u64>| values.iter().sum::<u64>() as f64 / values.len() as f64;
                self.measure(
                    UniformSample::with_capacity(self.accuracy, self.args.sample_size),
                    |reading| reading,
                    mean,
                )
            }
        }
    }

    fn exact(&self, epoch: u64, sensors: &[usize]) -> f64 {
        let sum = sensors.iter().map(|&sensor| reading(self.args.seed, epoch, sensor).1).sum::<u64>() as f64;
        match self.args.aggregate {
            Aggregate::Count => sensors.len() as f64,
            Aggregate::Sum => sum,
            Aggregate::Sample => sum / sensors.len() as f64,
        }
    }

    fn measure<S: Fuse<Reading: ExchangeData + Clone> + ExchangeData + Sync>(
        &self,
        template: Result<S, SynopsisError>,
        observe: fn((Item, u64)) -> S::Reading,
        number: fn(S::Answer) -> f64,
    ) -> Result<Outcome, Failure> {
        let mut values = 0.0;
        let mut exacts = 0.0;
        let mut squared_errors = 0.0;
        let mut sources = 0;
        let mut transmissions = 0;
        self.simulate(template?, observe, |delivery| {
            // A tree counts nothing twice, so it is given exact partial counts and sums and no synopsis error.
            let value = if self.name == SchemeName::Tree && self.args.aggregate != Aggregate::Sample {
                self.exact(delivery.epoch, &delivery.sources)
            } else {
                delivery.synopsis.map_or(0.0, |synopsis| number(synopsis.evaluate()))
            };
            let exact = self.exact(delivery.epoch, &self.live);
            values += value;
            exacts += exact;
            squared_errors += (value / exact - 1.0).powi(2);
            sources += delivery.sources.len();
            transmissions += delivery.transmissions;
        })?;
        let epochs = f64::from(self.args.epochs);
        Ok(Outcome {
            scheme: self.name,
            loss: self.loss,
            value: values / epochs,
            exact: exacts / epochs,
            error: (squared_errors / epochs).sqrt(),
            delivered: sources as f64 / (epochs * self.live.len() as f64),
            transmissions: transmissions as f64 / epochs,
        })
    }

    /// Every scheme is measured on the same epochs; only adaptive rings need to run the ones before.
    fn simulate<S: Fuse<Reading: ExchangeData + Clone> + ExchangeData + Sync>(
        &self,
        template: S,
        observe: fn((Item, u64)) -> S::Reading,
        mut record: impl FnMut(Delivery<S>),
    ) -> Result<(), Failure> {
        let measured_from = u64::from(self.args.warm_up);
        let seed = self.args.seed;
        let first = if self.name == SchemeName::AdaptiveRings { 0 } else { measured_from };
        let epochs = first..measured_from + u64::from(self.args.epochs);
        let network = self.network.clone();
        let live = self.live.clone();
        let (sender, deliveries) = mpsc::channel();
        let workers = timely::execute(timely::Config::process(self.args.workers.into()), move |worker| {
            let sender = sender.clone();
            let (mut input, probe) = worker.dataflow(|scope| {
                let (input, readings) = scope.new_input::<Vec<_>>();
                let deliveries = readings.diffuse(network.clone(), template.clone());
                (input, deliveries.inspect(move |delivery| drop(sender.send(delivery.clone()))).probe().0)
            });
            for epoch in epochs.clone() {
                input.advance_to(epoch);
                for &sensor in live.iter().skip(worker.index()).step_by(worker.peers()) {
                    input.send((sensor, observe(reading(seed, epoch, sensor))));
                }
                input.advance_to(epoch + 1);
                worker.step_or_park_while(None, || probe.less_equal(&epoch));
            }
        })
        .map_err(Failure::Io)?;
        for delivery in deliveries {
            let delivery = delivery?;
            if delivery.epoch >= measured_from {
                record(delivery);
            }
        }
        workers.join().into_iter().try_for_each(|outcome| outcome.map_err(Failure::Io))
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: DiffuseArgs,
    }

    fn diffuse(flags: &[&str]) -> Result<Vec<Outcome>, Failure> {
        measure(&Command::parse_from(["diffuse", "--epochs", "5", "--warm-up", "2"].iter().chain(flags)).args)
            .map(|run| run.0)
    }

    #[test]
    fn rings_have_under_a_third_of_the_trees_count_error_for_the_same_transmissions() {
        let lines = diffuse(&["--sensors", "600", "--loss", "0.3", "--schemes", "tree,rings"]).unwrap();
        assert!(lines[1].error <= lines[0].error / 3.0, "{lines:?}");
        assert_eq!([lines[0].transmissions, lines[1].transmissions], [599.0; 2]);
    }

    #[test]
    fn with_no_loss_every_scheme_delivers_every_aggregate() {
        for aggregate in ["count", "sum", "sample"] {
            let lines =
                diffuse(&["--sensors", "40", "--loss", "0", "--aggregate", aggregate, "--workers", "2"]).unwrap();
            assert!(
                lines.len() == 4 && lines.iter().all(|line| line.delivered == 1.0 && line.error < 0.05),
                "{lines:?}"
            );
        }
    }

    #[test]
    fn positions_come_from_a_file_and_a_bad_one_is_named() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let with = |text: &str| {
            std::fs::write(&file, text).unwrap();
            diffuse(&["--positions", file.path().to_str().unwrap(), "--schemes", "tree", "--loss", "0"])
        };
        assert_eq!(with("id, Y, X\na,0,0\nb,0,1\nc,0,2\n").unwrap()[0].value, 3.0);
        assert!(with("x,y\n0,0\n1,north\n").unwrap_err().to_string().contains("line 3, column y"));
        assert_eq!(with("a,b\n0,0\n").unwrap_err().status(), 2);
        assert_eq!(with("x,y\n").unwrap_err().status(), 2);
    }
}
