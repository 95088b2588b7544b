//! The launcher, as callers describe and start it.

use std::time::Duration;

use timely::worker::Worker;

use super::control::ClusterControl;
use super::error::ClusterError;
use super::setup::Setup;
use super::threads::Threads;
use super::{hosts, join, workers};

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
    setup: Setup,
}

impl Cluster {
    /// One process with `workers` threads, from 1 to 1,024, and no sockets.
    pub fn new(workers: usize) -> Self {
        let setup = Setup {
            workers,
            hosts: Vec::new(),
            process: 0,
            secret: None,
            settings: Vec::new(),
            connect_timeout: Duration::from_secs(60),
            peer_timeout: Duration::from_secs(30),
            control: ClusterControl::new(),
        };
        Self { setup }
    }

    /// Makes this process number `process` among those at `addresses`, each a `host:port`.
    /// It listens only on its own address, and only until all have joined.
    pub fn hosts(mut self, addresses: Vec<String>, process: usize) -> Self {
        self.setup.hosts = addresses;
        self.setup.process = process;
        self
    }

    /// Authenticates peers and encrypts traffic. Without a secret, or with an empty one, all hosts must be loopback.
    ///
    /// Make it long and random: whoever records a handshake can test guesses against it.
    pub fn secret(mut self, secret: impl Into<String>) -> Self {
        self.setup.secret = Some(secret.into()).filter(|secret| !secret.is_empty());
        self
    }

    /// Adds a value that all processes must share. A name may repeat, and then the order of its values counts.
    pub fn setting(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.setup.settings.push((name.into(), value.to_string()));
        self
    }

    /// How long to wait for the peers to appear. The default is 60 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.setup.connect_timeout = timeout;
        self
    }

    /// How long a peer may be silent. The default is 30 seconds. Idle peers send a heartbeat after a third of it.
    pub fn peer_timeout(mut self, timeout: Duration) -> Self {
        self.setup.peer_timeout = timeout;
        self
    }

    /// A handle on the job, usable before, during and after [`execute`](Self::execute).
    pub fn control(&self) -> ClusterControl {
        self.setup.control.clone()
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
        let results = self.launch(&threads, logic).map_err(|error| self.setup.control.fail(error));
        threads.end();
        self.setup.control.forget_callbacks();
        results
    }

    fn launch<R: Send + 'static>(
        &self,
        threads: &Threads,
        logic: impl Fn(&mut Worker) -> R + Send + Sync + 'static,
    ) -> Result<Vec<R>, ClusterError> {
        self.setup.check().map_err(ClusterError::Invalid)?;
        let mut peers = Vec::new();
        if self.setup.hosts.len() > 1 {
            hosts::check(&self.setup.hosts, self.setup.secret.is_some())?;
            peers = join::join(&self.setup, threads)?;
        } else if let Some(failure) = self.setup.control.failure() {
            return Err(failure.clone());
        }
        workers::run(&self.setup, peers, threads, logic)
    }
}

/// Leaves out the secret.
impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Setup { workers, hosts, process, .. } = &self.setup;
        let mut fields = f.debug_struct("Cluster");
        fields.field("workers", workers).field("hosts", hosts).field("process", process).finish_non_exhaustive()
    }
}
