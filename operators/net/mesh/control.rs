//! The state that all threads of a job share: its first failure, and its traffic.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::error::ClusterError;
use crate::net::link::socket::ByteCount;

type Callback = Box<dyn FnOnce(&ClusterError) + Send>;

/// Watches or stops a [`Cluster`](super::Cluster)'s job from any thread.
///
/// ```
/// use geomon::dataflow::Cluster;
///
/// let cluster = Cluster::new(2);
/// let control = cluster.control();
/// let outcome = cluster.execute(move |worker| {
///     if worker.index() == 1 {
///         control.abort("line 7 has no time", true);
///     }
///     loop {
///         worker.step_or_park(None);
///     }
/// });
/// assert_eq!(outcome.unwrap_err().to_string(), "line 7 has no time");
/// ```
#[derive(Clone)]
pub struct ClusterControl(Arc<Shared>);

#[derive(Default)]
struct Shared {
    socket_bytes: ByteCount,
    failure: OnceLock<ClusterError>,
    callbacks: Mutex<Vec<Callback>>,
}

impl ClusterControl {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// The bytes that this process has sent and received so far, with handshakes, heartbeats and encryption,
    /// but without the kernel's TCP/IP headers.
    pub fn socket_bytes(&self) -> u64 {
        self.0.socket_bytes.get()
    }

    /// Fails the job in every process with [`ClusterError::Aborted`], unless it has failed already.
    ///
    /// If this comes before the processes have joined, `execute` still spends up to a second on telling them.
    pub fn abort(&self, reason: impl Into<String>, invalid_input: bool) {
        self.fail(ClusterError::Aborted { process: None, reason: reason.into(), invalid_input });
    }

    /// Why the job failed, if it has.
    pub fn failure(&self) -> Option<&ClusterError> {
        self.0.failure.get()
    }

    /// Runs `callback` once when the job fails, or now if it has: the place to wake a thread that waits for input.
    ///
    /// It runs on whichever thread notices the failure, so it should not block.
    pub fn on_failure(&self, callback: impl FnOnce(&ClusterError) + Send + 'static) {
        let mut callbacks = lock(&self.0.callbacks);
        match self.failure() {
            None => callbacks.push(Box::new(callback)),
            Some(failure) => {
                drop(callbacks);
                callback(failure);
            }
        }
    }

    /// Records `error` unless another came first, and returns the one that stands.
    pub(super) fn fail(&self, error: ClusterError) -> ClusterError {
        let failure = self.0.failure.get_or_init(|| error);
        for callback in self.take_callbacks() {
            callback(failure);
        }
        failure.clone()
    }

    /// Callbacks may hold this handle, and would then never be freed.
    pub(super) fn forget_callbacks(&self) {
        self.take_callbacks();
    }

    pub(super) fn byte_count(&self) -> &ByteCount {
        &self.0.socket_bytes
    }

    fn take_callbacks(&self) -> Vec<Callback> {
        std::mem::take(&mut lock(&self.0.callbacks))
    }
}

impl std::fmt::Debug for ClusterControl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClusterControl").field("failure", &self.failure()).finish_non_exhaustive()
    }
}

/// Ignores poison: one thread's panic must not stop the others from reporting it.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
