//! The flags that say where a job runs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use geomon::dataflow::Cluster;

use crate::failure::Failure;
use crate::input::parse_duration;
use crate::job::{Placement, Seat, Settings};

pub(super) const CLUSTER: &str = "Workers and clusters";
const MAX_WORKERS: usize = 256;
/// With fewer sites each, more workers cost more in rounds than they save.
const SITES_FOR_A_WORKER: usize = 200;

#[derive(clap::Args, Clone, Debug)]
pub(crate) struct ClusterArgs {
    /// Worker threads in this process [default: 1, or more for a lone process that starts with hundreds of sites]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_WORKERS as i64), help_heading = CLUSTER)]
    workers: Option<u16>,
    /// Workers, from the first of process 0 on, that share the keys of a job with --by and --when [default: --workers]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = CLUSTER)]
    coordinators: Option<u32>,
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

impl ClusterArgs {
    pub(crate) fn seat(&self) -> Seat {
        Seat {
            process: self.process.into(),
            processes: self.processes.into(),
            workers: self.workers.unwrap_or(1).into(),
        }
    }

    /// By default they are all in process 0, so that no more crosses a network for their sake.
    pub(crate) fn coordinators(&self) -> usize {
        self.coordinators.map_or(self.seat().workers, |workers| workers as usize)
    }

    /// Chooses the workers if the user has not. A cluster's processes must all have as many, so they keep to one.
    pub(super) fn expect_sites(&mut self, sites: impl FnOnce() -> usize) {
        if self.processes == 1 && self.workers.is_none() {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            self.workers = Some((sites() / SITES_FOR_A_WORKER).clamp(1, cores.min(MAX_WORKERS)) as u16);
        }
    }

    pub(crate) fn check(&self) -> Result<Placement, Failure> {
        let seat = self.seat();
        if seat.process >= seat.processes {
            let problem = format!("--process {} needs --processes {} or more", seat.process, seat.process + 1);
            return Err(Failure::Invalid(problem));
        }
        let hosts = match &self.hostfile {
            Some(path) => read_hosts(path, seat.processes)?,
            None if seat.processes == 1 => Vec::new(),
            None => return Err(Failure::Invalid("--processes needs a --hostfile".into())),
        };
        Ok(Placement {
            seat,
            coordinators: self.coordinators(),
            hosts,
            connect_timeout: self.connect_timeout,
            peer_timeout: self.peer_timeout,
        })
    }

    /// For a command that runs a dataflow of its own.
    pub(crate) fn launcher(&self, settings: &Settings) -> Result<Cluster, Failure> {
        self.check()?.launcher(settings)
    }
}

fn read_hosts(path: &Path, processes: usize) -> Result<Vec<String>, Failure> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| Failure::Invalid(format!("cannot read {}: {error}", path.display())))?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let mut hosts: Vec<String> =
        lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect();
    if hosts.len() < processes || (processes == 1 && hosts.len() > 1) {
        let problem = format!("{} lists {} hosts, but --processes is {processes}", path.display(), hosts.len());
        return Err(Failure::Invalid(problem));
    }
    hosts.truncate(processes);
    Ok(hosts)
}
