//! How the threads of one process wake each other, stop and fail together.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::Thread;
use std::time::{Duration, Instant};

use geomon::dataflow::ClusterControl;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::failure::Failure;
use crate::input::Stopper;
use crate::sink::Haste;
use crate::sync::lock;

/// A signal sent to both a process and its group comes twice within this time, which is not yet impatience.
const ECHO: Duration = Duration::from_millis(200);

pub(super) struct Control {
    cluster: ClusterControl,
    /// The first thing to go wrong here.
    failure: OnceLock<Failure>,
    /// That of the latest reader.
    stopper: Mutex<Option<Stopper>>,
    /// Empty until the processes have agreed on where to start.
    workers: Mutex<Vec<Thread>>,
    halting: AtomicBool,
    /// The signals so far, as far as they ask for an end.
    haste: Mutex<Haste>,
    reopens: AtomicBool,
}

impl Control {
    pub(super) fn new(cluster: ClusterControl) -> Self {
        Self {
            cluster,
            failure: OnceLock::new(),
            stopper: Mutex::default(),
            workers: Mutex::default(),
            halting: AtomicBool::new(false),
            haste: Mutex::new(Haste::None),
            reopens: AtomicBool::new(false),
        }
    }

    /// The first signal halts the job. A second one, or one before the job has started, ends it at once.
    /// SIGHUP reopens the output files. A job that has none ends with its terminal, as any command does.
    pub(super) fn obey_signals(self: Arc<Self>, has_files: bool) -> Result<(), Failure> {
        let caught = [SIGINT, SIGTERM].into_iter().chain(has_files.then_some(SIGHUP));
        let mut signals = signal_hook::iterator::Signals::new(caught)
            .map_err(|error| Failure::Io(format!("cannot catch signals: {error}")))?;
        std::thread::spawn(move || {
            let mut first = None;
            for signal in signals.forever() {
                if signal == SIGHUP {
                    self.ask_to_reopen();
                    continue;
                }
                let is_repeated = first.get_or_insert_with(Instant::now).elapsed() > ECHO;
                *lock(&self.haste) = if is_repeated { Haste::AtOnce } else { Haste::Soon };
                if is_repeated || lock(&self.workers).is_empty() {
                    self.fail(Failure::Io("interrupted".into()));
                }
                self.halt();
            }
        });
        Ok(())
    }

    fn ask_to_reopen(&self) {
        self.reopens.store(true, Ordering::SeqCst);
        if let Some(stopper) = &*lock(&self.stopper) {
            stopper.ask_to_reopen();
        }
        self.wake_workers();
    }

    /// Whether there has been a SIGHUP since the last call.
    pub(super) fn must_reopen(&self) -> bool {
        self.reopens.swap(false, Ordering::SeqCst)
    }

    /// Makes the calling thread one that `wake_workers` wakes.
    pub(super) fn enlist_worker(&self) {
        lock(&self.workers).push(std::thread::current());
    }

    pub(super) fn enlist_reader(&self, stopper: Stopper) {
        *lock(&self.stopper) = Some(stopper);
        if self.is_halting() {
            self.stop_reading();
        }
    }

    pub(super) fn wake_workers(&self) {
        for worker in lock(&self.workers).iter() {
            worker.unpark();
        }
    }

    pub(super) fn stop_reading(&self) {
        if let Some(stopper) = &*lock(&self.stopper) {
            stopper.stop();
        }
    }

    /// Asks the whole job to answer what it can, save and end.
    pub(super) fn halt(&self) {
        self.halting.store(true, Ordering::SeqCst);
        self.stop_reading();
        self.wake_workers();
    }

    pub(super) fn is_halting(&self) -> bool {
        self.halting.load(Ordering::SeqCst)
    }

    pub(super) fn haste(&self) -> Haste {
        *lock(&self.haste)
    }

    /// Ends the whole job at once.
    pub(super) fn fail(&self, failure: Failure) {
        if self.cluster.failure().is_none() {
            let failure = self.failure.get_or_init(|| failure);
            self.cluster.abort(failure.to_string(), matches!(failure, Failure::Invalid(_)));
        }
    }

    pub(super) fn failure(&self) -> Option<&Failure> {
        self.failure.get()
    }

    pub(super) fn socket_bytes(&self) -> u64 {
        self.cluster.socket_bytes()
    }
}
