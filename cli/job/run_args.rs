//! The flags that say where a job runs and where its answers go.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use geomon::dataflow::Cluster;
use geomon::{MonitorBuilder, Strategy};

use super::query_args::{Settings, setting};
use crate::failure::Failure;
use crate::input::parse_duration;
use crate::output::OutputArgs;

const OUTPUT: &str = "Output";
const CLUSTER: &str = "Workers and clusters";

/// For the commands that monitor.
#[derive(clap::Args, Clone, Debug)]
pub(crate) struct MonitorArgs {
    /// How sites decide when to speak
    #[arg(long, default_value = "auto", value_parser = strategy_parser())]
    pub(crate) strategy: Strategy,
    /// Also compute every answer centrally, and fail on any difference
    #[arg(long)]
    pub(crate) verify: bool,
    /// Write one self-contained page of plots
    #[arg(long, value_name = "FILE.html", help_heading = OUTPUT)]
    pub(crate) report: Option<PathBuf>,
}

pub(crate) fn strategy(name: &str) -> Result<Strategy, String> {
    Strategy::ALL
        .iter()
        .copied()
        .find(|strategy| strategy.name() == name)
        .ok_or_else(|| format!("there is no strategy {name}"))
}

pub(crate) fn strategy_parser() -> impl TypedValueParser<Value = Strategy> {
    PossibleValuesParser::new(Strategy::ALL.iter().map(|s| s.name())).try_map(|name| strategy(&name))
}

impl MonitorArgs {
    pub(crate) fn apply(&self, run: &RunArgs, mut builder: MonitorBuilder) -> Result<MonitorBuilder, Failure> {
        if self.verify && run.checkpoint.is_some() {
            return Err(Failure::Invalid(
                "--verify needs every row from the start, so it cannot go with --checkpoint".into(),
            ));
        }
        builder = builder.strategy(self.strategy);
        builder = if self.verify { builder.verified() } else { builder };
        builder = if self.report.is_some() || run.metrics.is_some() { builder.traced() } else { builder };
        Ok(if run.checkpoint.is_some() { builder.snapshot_every(run.checkpoint_every) } else { builder })
    }

    pub(crate) fn settings(&self) -> Settings {
        vec![setting("--strategy", Some(self.strategy)), setting("--verify", self.verify.then_some("set"))]
    }
}

#[derive(clap::Args, Clone, Debug)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    pub(crate) output: OutputArgs,
    /// Write what the job read and what it cost, as JSON
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub(crate) stats: Option<PathBuf>,
    /// Serve states, estimates, traffic and lag for Prometheus
    #[arg(long, value_name = "ADDRESS", help_heading = OUTPUT)]
    pub(crate) metrics: Option<String>,
    /// Post each line as JSON
    #[arg(long, value_name = "URL", help_heading = OUTPUT)]
    pub(crate) webhook: Option<String>,
    /// Print no summary and no progress bar
    #[arg(long, short, help_heading = OUTPUT)]
    pub(crate) quiet: bool,
    /// Save state in this folder, and resume from it
    #[arg(long, value_name = "DIR", help_heading = "Resuming")]
    pub(crate) checkpoint: Option<PathBuf>,
    /// About how many rows, over all processes, lie between checkpoints
    #[arg(long, value_name = "ROWS", default_value_t = 500_000, requires = "checkpoint", value_parser = clap::value_parser!(u64).range(1..), help_heading = "Resuming")]
    pub(crate) checkpoint_every: u64,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// On live input, how long a process may gather ticks before it checks in
    #[arg(long, value_name = "D", default_value = "1s", value_parser = parse_duration, help_heading = CLUSTER)]
    pub(crate) max_delay: Duration,
}

#[derive(clap::Args, Clone, Debug)]
pub(crate) struct ClusterArgs {
    /// Worker threads in this process [default: 1, or more for a lone process that starts with hundreds of sites]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256), help_heading = CLUSTER)]
    workers: Option<u16>,
    /// Processes in the cluster; set GEOMON_SECRET unless all are on loopback
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..), help_heading = CLUSTER)]
    processes: u16,
    /// This process's number; process 0 coordinates and prints
    #[arg(long, value_name = "I", default_value_t = 0, help_heading = CLUSTER)]
    process: u16,
    /// One host:port a line, in order of process
    #[arg(long, value_name = "FILE", help_heading = CLUSTER)]
    pub(crate) hostfile: Option<PathBuf>,
    /// How long to wait for a peer to appear
    #[arg(long, value_name = "D", default_value = "60s", value_parser = parse_duration, help_heading = CLUSTER)]
    connect_timeout: Duration,
    /// How long a peer may be silent
    #[arg(long, value_name = "D", default_value = "30s", value_parser = parse_duration, help_heading = CLUSTER)]
    peer_timeout: Duration,
}

/// With fewer sites each, more workers cost more in rounds than they save.
const SITES_FOR_A_WORKER: usize = 200;

/// This process's place in the job.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seat {
    pub(crate) process: usize,
    pub(crate) processes: usize,
    pub(crate) workers: usize,
}

impl Seat {
    pub(crate) const ALONE: Self = Self { process: 0, processes: 1, workers: 1 };

    /// Which of this process's workers hosts a site.
    pub(crate) fn worker_of(self, site: u64) -> usize {
        (site % self.workers as u64) as usize
    }
}

impl RunArgs {
    pub(crate) fn seat(&self) -> Seat {
        self.cluster.seat()
    }

    /// Chooses the workers if the user has not. A cluster's processes must all have as many, so they keep to one.
    pub(crate) fn expect_sites(&mut self, sites: usize) {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        if self.cluster.processes == 1 {
            self.cluster.workers.get_or_insert((sites / SITES_FOR_A_WORKER).clamp(1, cores.min(256)) as u16);
        }
    }

    pub(crate) fn cluster(&self, settings: &Settings) -> Result<Cluster, Failure> {
        let saving = setting("--checkpoint-every", self.checkpoint.as_ref().map(|_| self.checkpoint_every));
        self.cluster.launcher(&[&settings[..], &[saving]].concat())
    }
}

impl ClusterArgs {
    pub(crate) fn seat(&self) -> Seat {
        Seat {
            process: self.process.into(),
            processes: self.processes.into(),
            workers: self.workers.unwrap_or(1).into(),
        }
    }

    pub(crate) fn launcher(&self, settings: &Settings) -> Result<Cluster, Failure> {
        let Seat { process, processes, workers } = self.seat();
        let mut cluster = Cluster::new(workers).connect_timeout(self.connect_timeout).peer_timeout(self.peer_timeout);
        if process >= processes {
            return Err(Failure::Invalid(format!("--process {process} needs --processes {} or more", process + 1)));
        } else if processes == 1 && self.hostfile.is_none() {
            return Ok(cluster);
        }
        let path = self.hostfile.as_ref().ok_or_else(|| Failure::Invalid("--processes needs a --hostfile".into()))?;
        let text = std::fs::read_to_string(path)
            .map_err(|error| Failure::Invalid(format!("cannot read {}: {error}", path.display())))?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let hosts: Vec<String> =
            lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect();
        if hosts.len() < processes || (processes == 1 && hosts.len() > 1) {
            return Err(Failure::Invalid(format!(
                "{} lists {} hosts, but --processes is {processes}",
                path.display(),
                hosts.len()
            )));
        }
        let secret = std::env::var_os("GEOMON_SECRET").unwrap_or_default().into_string();
        cluster = cluster.secret(secret.map_err(|_| Failure::Invalid("GEOMON_SECRET is not UTF-8".into()))?);
        cluster = cluster.hosts(hosts[..processes].to_vec(), process);
        Ok(settings.iter().fold(cluster, |cluster, (name, value)| cluster.setting(name, value)))
    }
}
