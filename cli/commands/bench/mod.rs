//! `geomon bench`: the operator's throughput, delay and bytes, beside other ways to get the same alerts.

mod contest;
mod peers;
mod race;
mod stock;

use std::num::NonZeroU64;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use geomon::{Resource, Strategy};

use self::contest::{BATCH_ROWS, Contestant, Track, USUAL_DIMENSION, Workload};
use self::peers::Peers;
use self::race::Runner;
use self::stock::StockTimely;
use crate::failure::Failure;
use crate::flags::{ClusterArgs, OutputArgs, strategy_parser};
use crate::job::{Seat, Settings, setting};
use crate::output::text::grouped;
use crate::output::{Output, line_of, tell};

pub(crate) const EXAMPLES: &str = "\
Without --hostfile, --processes starts the other processes itself, on loopback.

Examples:
  geomon bench
  geomon bench --workers 2 --sites 1000 --window 100 --baselines one-worker,bare
  geomon bench --workers 2 --keys 10000 --window 5 --dimension 2 --rows 2000000
  geomon bench --processes 2 --cross-every 100000 --baselines exchange";

const COLUMNS: &[&str] = &[
    "contestant",
    "rows_per_second",
    "operator_speedup",
    "delay_ms",
    "delay_p99_ms",
    "crossings",
    "payload_bytes",
    "socket_bytes",
    "batch_rows",
];
const NO_BASELINE: &str = "none";
const MAX_ROWS: u64 = 1 << 40;
const MAX_WINDOW_VALUES: u64 = 1 << 28;
const MAX_LOCAL_PROCESSES: usize = 64;

#[derive(clap::Args, Debug)]
pub(crate) struct BenchArgs {
    /// Sites over all workers; each has one row at each tick
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u32).range(1..=Resource::Sites.default_limit() as i64))]
    sites: u32,
    /// Numbers in a row
    #[arg(long, value_name = "N", default_value = "8", value_parser = PossibleValuesParser::new(["2", "4", "8", "16", "32"]).try_map(|text| text.parse::<u64>()))]
    dimension: u64,
    /// Rows to time in each repeat, over all sites, after those that warm the windows up
    #[arg(long, value_name = "N", default_value_t = 16_000_000, value_parser = value_parser!(u64).range(1..=MAX_ROWS))]
    rows: u64,
    /// Rows in each site's window
    #[arg(long, value_name = "N", default_value_t = 1_000, value_parser = value_parser!(u64).range(1..=MAX_WINDOW_VALUES))]
    window: u64,
    /// Give the rows so many keys in turn, each with the alert and a window of its own
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u64).range(..=Resource::Keys.default_limit() as u64))]
    keys: u64,
    /// Cross the threshold about once in so many rows; 0 is a quiet stream
    #[arg(long, value_name = "ROWS", default_value_t = 0, value_parser = value_parser!(u64).range(..=MAX_ROWS))]
    cross_every: u64,
    /// Whether a shift of level takes the value across over a window's length, or an outlier does at once
    #[arg(long, value_name = "HOW", default_value = "ramp", value_parser = ["ramp", "spike"])]
    cross_by: String,
    /// How sites decide when to speak
    #[arg(long, default_value = "auto", value_parser = strategy_parser())]
    strategy: Strategy,
    /// What to run beside the operator [default: all that apply]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = PossibleValuesParser::new(Contestant::BASELINES.map(Contestant::name).into_iter().chain([NO_BASELINE])))]
    baselines: Vec<String>,
    /// How many times to run each contestant
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u16).range(1..))]
    repeats: u16,
    /// Rows that the operator gets at one timestamp, over all workers; baselines get their own best
    #[arg(long, value_name = "ROWS", default_value_t = BATCH_ROWS, value_parser = value_parser!(u64).range(1..=1 << 22))]
    batch: u64,
    /// Picks the synthetic rows
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl BenchArgs {
    fn workload(&self) -> Result<Workload, Failure> {
        let Self { sites, rows, window, strategy, seed, .. } = *self;
        if (u64::from(sites) * window * self.dimension).saturating_mul(self.keys.max(1)) > MAX_WINDOW_VALUES {
            return Err(Failure::Invalid(format!(
                "--sites times --window times --dimension, and any --keys, is beyond the limit of {} numbers",
                grouped(MAX_WINDOW_VALUES)
            )));
        }
        if let Some(baseline) = self.baselines().iter().find(|baseline| !baseline.takes(self.dimension as usize)) {
            let name = baseline.name();
            return Err(Failure::Invalid(format!("the {name} baseline needs --dimension {USUAL_DIMENSION}")));
        }
        let keys = NonZeroU64::new(self.keys);
        if let Some(baseline) = self.baselines().iter().find(|baseline| keys.is_some() && !baseline.takes_keys()) {
            return Err(Failure::Invalid(format!("the {} baseline takes no --keys", baseline.name())));
        }
        let coordinators = self.cluster.coordinators();
        let cross_every = Some(self.cross_every).filter(|&rows| rows > 0);
        Ok(Workload {
            sites,
            rows,
            window,
            cross_every,
            spikes: self.cross_by == "spike",
            keys,
            coordinators,
            strategy,
            seed,
        })
    }

    /// A row is an array, as it would be in a program written for one job, so each dimension is compiled apart.
    fn runner(&self) -> Runner {
        match self.dimension {
            2 => Contestant::run::<2>,
            4 => Contestant::run::<4>,
            8 => Contestant::run::<8>,
            16 => Contestant::run::<16>,
            _ => Contestant::run::<32>,
        }
    }

    fn baselines(&self) -> Vec<Contestant> {
        let Seat { processes, workers, .. } = self.cluster.seat();
        let is_chosen = |baseline: &Contestant| match &self.baselines[..] {
            [] if *baseline == Contestant::OneWorker => processes * workers > 1,
            [] => baseline.takes(self.dimension as usize) && (self.keys == 0 || baseline.takes_keys()),
            names => names.iter().any(|name| name == baseline.name()),
        };
        Contestant::BASELINES.into_iter().filter(is_chosen).collect()
    }

    /// The flags that all processes must share.
    fn settings(&self) -> Settings {
        let baselines: Vec<_> = self.baselines().into_iter().map(Contestant::name).collect();
        let baselines = if baselines.is_empty() { NO_BASELINE.to_owned() } else { baselines.join(",") };
        let numbers = [
            ("--sites", self.sites.into()),
            ("--dimension", self.dimension),
            ("--rows", self.rows),
            ("--window", self.window),
            ("--keys", self.keys),
            ("--coordinators", self.cluster.coordinators() as u64),
            ("--cross-every", self.cross_every),
            ("--repeats", self.repeats.into()),
            ("--batch", self.batch),
            ("--seed", self.seed),
        ];
        let names = [
            setting("--cross-by", Some(&self.cross_by)),
            setting("--strategy", Some(self.strategy)),
            setting("--baselines", Some(baselines)),
        ];
        numbers.into_iter().map(|(flag, number)| setting(flag, Some(number))).chain(names).collect()
    }

    fn spawn_peers(&mut self) -> Result<Option<Peers>, Failure> {
        let seat = self.cluster.seat();
        if seat.processes == 1 || seat.process > 0 || self.cluster.hostfile.is_some() {
            return Ok(None);
        } else if seat.processes > MAX_LOCAL_PROCESSES {
            return Err(Failure::Invalid(format!("without --hostfile, the limit is {MAX_LOCAL_PROCESSES} processes")));
        }
        let peers = Peers::spawn(seat, &self.settings())
            .map_err(|error| Failure::Io(format!("cannot start the other processes: {error}")))?;
        self.cluster.hostfile = Some(peers.hostfile().to_owned());
        Ok(Some(peers))
    }
}

pub(crate) fn run(mut args: BenchArgs) -> Result<(), Failure> {
    let workload = args.workload()?;
    let seat = args.cluster.seat();
    let output = (seat.process == 0).then(|| Output::open(&args.output, COLUMNS, None)).transpose()?;
    let _peers = args.spawn_peers()?;
    let cluster = args.cluster.launcher(&[vec![setting("the command", Some("bench"))], args.settings()].concat())?;
    let facts = [
        ("rows", workload.timed_rows()),
        ("sites", args.sites.into()),
        ("dimension", args.dimension),
        ("window", args.window),
        ("keys", args.keys),
        ("workers", seat.workers as u64),
        ("processes", seat.processes as u64),
        ("repeats", args.repeats.into()),
    ];
    if output.is_some() {
        let facts = facts.map(|(name, number)| format!("{name} {}", grouped(number))).join("; ");
        tell(&format!("Timing synthetic rows: {facts}; strategy {}.", args.strategy));
    }

    let control = cluster.control();
    let runner = args.runner();
    let baselines = args.baselines();
    let stock = StockTimely::new(args.cluster.check()?.hosts, seat.process, seat.workers);
    let entries = cluster.execute(move |worker| {
        let bytes = || control.socket_bytes();
        let is_first = worker.index() % seat.workers == 0;
        let mut track =
            Track { worker, workload, batch_rows: args.batch, sockets: if is_first { Some(&bytes) } else { None } };
        if !baselines.iter().any(|baseline| baseline.runs_on_stock_timely()) {
            return race::race(&mut track, None, runner, &baselines, args.repeats);
        }
        let raced =
            stock.beside(&mut track, |own, stock| race::race(own, Some(stock), runner, &baselines, args.repeats));
        raced.unwrap_or_else(|error| {
            control.abort(format!("cannot connect the baselines: {error}"), false);
            Vec::new()
        })
    })?;
    let Some(mut output) = output else { return Ok(()) };
    for standing in race::standings(&entries[0], &workload)? {
        let mut line = line_of(&standing);
        line.extend(facts.map(|(name, number)| (name.to_owned(), number.into())));
        line.extend([("strategy".to_owned(), args.strategy.name().into()), ("data".to_owned(), "synthetic".into())]);
        output.write(&line)?;
    }
    output.flush()
}
