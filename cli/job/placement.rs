//! Where a job runs.

use std::time::Duration;

use geomon::dataflow::Cluster;

use super::settings::Settings;
use crate::failure::Failure;

/// This process's place in the job. `process` is below `processes`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seat {
    pub process: usize,
    pub processes: usize,
    /// In each process.
    pub workers: usize,
}

impl Seat {
    /// Which of this process's workers hosts a site.
    pub(crate) fn worker_of(self, site: u64) -> usize {
        (site % self.workers as u64) as usize
    }
}

#[derive(Clone)]
pub(crate) struct Placement {
    pub seat: Seat,
    /// How many workers share the keys.
    pub coordinators: usize,
    /// One for each process, or none for a process that runs alone.
    pub hosts: Vec<String>,
    pub connect_timeout: Duration,
    pub peer_timeout: Duration,
}

/// What `GEOMON_SECRET` holds, which is empty if it is not set.
pub(crate) fn secret() -> Result<String, Failure> {
    let secret = std::env::var_os("GEOMON_SECRET").unwrap_or_default().into_string();
    secret.map_err(|_| Failure::Invalid("GEOMON_SECRET is not UTF-8".into()))
}

impl Placement {
    /// One worker, with no peer to wait for.
    pub(crate) fn alone() -> Self {
        let seat = Seat { process: 0, processes: 1, workers: 1 };
        Self { seat, coordinators: 1, hosts: Vec::new(), connect_timeout: Duration::ZERO, peer_timeout: Duration::ZERO }
    }

    /// The peers must have the same `settings`.
    pub(crate) fn launcher(&self, settings: &Settings) -> Result<Cluster, Failure> {
        let mut cluster =
            Cluster::new(self.seat.workers).connect_timeout(self.connect_timeout).peer_timeout(self.peer_timeout);
        if self.hosts.is_empty() {
            return Ok(cluster);
        }
        cluster = cluster.secret(secret()?).hosts(self.hosts.clone(), self.seat.process);
        for (name, value) in settings {
            cluster = cluster.setting(name, value);
        }
        Ok(cluster)
    }
}
