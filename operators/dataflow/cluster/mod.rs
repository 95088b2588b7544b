//! Starts timely on one process or several, over connections that are checked, quiet and clear in failure.

mod control;
mod cork;
mod error;
mod frame;
mod handshake;
mod hosts;
mod inbox;
mod join;
mod link;
#[cfg(test)]
mod tests;
mod threads;
mod wire;
mod workers;

use std::time::Duration;

use timely::worker::Worker;

pub use control::ClusterControl;
pub use error::ClusterError;
use handshake::{Introduction, MAX_SETTINGS_BYTES};
use threads::Threads;

const MAX_WORKERS: usize = 1024;
/// How long a failed process spends on telling its peers, and on waiting for its own threads.
const GRACE: Duration = Duration::from_secs(1);

/// A launcher for timely workers, in place of [`timely::execute()`].
///
/// Processes may start in any order, and run only if all have the same version, number of workers and
/// [settings](Self::setting). A lost peer, a panic or an [abort](ClusterControl::abort) anywhere ends
/// [`execute`](Self::execute) everywhere, with the cause. The launcher prints nothing.
///
/// ```
/// use geomon::dataflow::Cluster;
///
/// let indices = Cluster::new(3).execute(|worker| worker.index())?;
/// assert_eq!(indices, [0, 1, 2]);
/// # Ok::<(), geomon::dataflow::ClusterError>(())
/// ```
///
/// `examples/cluster.rs` joins two launchers.
#[must_use]
pub struct Cluster {
    workers: usize,
    hosts: Vec<String>,
    process: usize,
    secret: Option<String>,
    settings: Vec<(String, String)>,
    connect_timeout: Duration,
    peer_timeout: Duration,
    control: ClusterControl,
}

impl Cluster {
    /// One process with `workers` threads, from 1 to 1,024, and no sockets.
    pub fn new(workers: usize) -> Self {
        Self {
            workers,
            hosts: Vec::new(),
            process: 0,
            secret: None,
            settings: Vec::new(),
            connect_timeout: Duration::from_secs(60),
            peer_timeout: Duration::from_secs(30),
            control: ClusterControl::new(),
        }
    }

    /// Makes this process number `process` among those at `addresses`, each a `host:port`.
    /// It listens only on its own address, and only until all have joined.
    pub fn hosts(mut self, addresses: Vec<String>, process: usize) -> Self {
        (self.hosts, self.process) = (addresses, process);
        self
    }

    /// Authenticates peers and encrypts traffic. Without a secret, or with an empty one, all hosts must be loopback.
    ///
    /// Make it long and random: whoever records a handshake can test guesses against it.
    pub fn secret(mut self, secret: impl Into<String>) -> Self {
        self.secret = Some(secret.into()).filter(|secret| !secret.is_empty());
        self
    }

    /// Adds a value that all processes must share. A name may repeat, and then the order of its values counts.
    pub fn setting(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.settings.push((name.into(), value.to_string()));
        self
    }

    /// How long to wait for the peers to appear. The default is 60 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// How long a peer may be silent. The default is 30 seconds. Idle peers send a heartbeat after a third of it.
    pub fn peer_timeout(mut self, timeout: Duration) -> Self {
        self.peer_timeout = timeout;
        self
    }

    /// A handle on the job, usable before, during and after [`execute`](Self::execute).
    pub fn control(&self) -> ClusterControl {
        self.control.clone()
    }

    /// Joins the peers, runs `logic` on each worker, and steps the workers until their dataflows are complete.
    /// Returns the results of this process's workers in order, once the workers of every process have finished.
    ///
    /// # Errors
    ///
    /// The first failure that this process learns of. Each worker then unwinds out of its current or next step,
    /// without calling the panic hook. One that is blocked elsewhere is left behind after a second;
    /// [`ClusterControl::on_failure`] can wake it.
    pub fn execute<R, F>(self, logic: F) -> Result<Vec<R>, ClusterError>
    where
        R: Send + 'static,
        F: Fn(&mut Worker) -> R + Send + Sync + 'static,
    {
        let threads = Threads::new();
        let results = self.launch(&threads, logic).map_err(|error| self.control.fail(error));
        threads.end(GRACE);
        self.control.forget_callbacks();
        results
    }

    fn launch<R: Send + 'static>(
        &self,
        threads: &Threads,
        logic: impl Fn(&mut Worker) -> R + Send + Sync + 'static,
    ) -> Result<Vec<R>, ClusterError> {
        self.check().map_err(ClusterError::Invalid)?;
        let mut links = Vec::new();
        if self.hosts.len() > 1 {
            hosts::check(&self.hosts, self.secret.is_some())?;
            links = join::join(self, threads)?;
        } else if let Some(failure) = self.control.failure() {
            return Err(failure.clone());
        }
        workers::run(self, links, threads, logic)
    }

    fn check(&self) -> Result<(), String> {
        let processes = self.hosts.len().max(1);
        let settings_bytes: usize = self.settings.iter().map(|(name, value)| name.len() + value.len()).sum();
        if !(1..=MAX_WORKERS).contains(&self.workers) {
            Err(format!("a process needs from 1 worker to the limit of {MAX_WORKERS}, not {}", self.workers))
        } else if self.process >= processes {
            Err(format!("there is no process {}: the numbers run from 0 to {}", self.process, processes - 1))
        } else if self.peer_timeout.is_zero() {
            Err("the peer timeout must be longer than zero".to_owned())
        } else if processes > 1 && settings_bytes > MAX_SETTINGS_BYTES {
            Err(format!("the job's settings are beyond the limit of {MAX_SETTINGS_BYTES} bytes"))
        } else {
            Ok(())
        }
    }

    fn introduction(&self) -> Introduction {
        let built_in = [
            ("geomon's version", env!("CARGO_PKG_VERSION").to_owned()),
            ("the number of processes", self.hosts.len().to_string()),
            // Timely finds a worker's process by dividing its index by the local number of workers.
            ("the number of workers", self.workers.to_string()),
        ];
        let settings = built_in.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(self.settings.clone());
        Introduction { process: self.process, peer_timeout: self.peer_timeout, settings: settings.collect() }
    }
}

/// Leaves out the secret.
impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { workers, hosts, process, .. } = self;
        let mut fields = f.debug_struct("Cluster");
        fields.field("workers", workers).field("hosts", hosts).field("process", process).finish_non_exhaustive()
    }
}
