//! What the threads of one process share, and how they start, stop and fail together.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::Thread;

use geomon::dataflow::ClusterControl;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::feeder::{self, Parcel};
use super::run_args::Seat;
use super::source::Source;
use super::{Engine, Job};
use crate::checkpoint::{Checkpoints, Saved};
use crate::failure::Failure;
use crate::input::{Clock, Stopper, Summary};
use crate::output::Progress;
use crate::serve::metrics::Metrics;

pub(crate) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What exists once the processes have agreed on where to start.
pub(super) struct Started {
    pub(super) engine: Engine,
    /// Each worker takes its own.
    pub(super) parcels: Mutex<Vec<Option<Receiver<Parcel>>>>,
    pub(super) is_live: bool,
    /// How much of `--output` a checkpoint vouches for.
    pub(super) output_length: Option<u64>,
}

pub(super) struct Process {
    pub(super) job: Job,
    pub(super) seat: Seat,
    pub(super) control: ClusterControl,
    pub(super) checkpoints: Option<Checkpoints>,
    pub(super) metrics: Option<Metrics>,
    pub(super) progress: OnceLock<Progress>,
    pub(super) clock: OnceLock<Clock>,
    pub(super) read: Mutex<Summary>,
    /// The first thing to go wrong here.
    pub(super) failure: OnceLock<Failure>,
    started: OnceLock<Result<Started, Failure>>,
    stopper: OnceLock<Stopper>,
    threads: Mutex<Vec<Thread>>,
    halting: AtomicBool,
}

impl Process {
    pub(super) fn new(job: Job, control: ClusterControl) -> Result<Arc<Self>, Failure> {
        let (seat, counter) = (job.run.seat(), control.clone());
        let written = [("--output", &job.run.output.output), ("--stats", &job.run.stats), ("--report", &job.report)];
        crate::output::check_destinations(&job.query.input, if seat.process == 0 { &written } else { &[] })?;
        let process = Arc::new(Self {
            checkpoints: job
                .run
                .checkpoint
                .as_ref()
                .map(|folder| Checkpoints::open(folder, seat, Self::identity(&job)))
                .transpose()?,
            metrics: job
                .run
                .metrics
                .as_ref()
                .map(|address| Metrics::serve(address, move || counter.socket_bytes()))
                .transpose()?,
            job,
            seat,
            control,
            progress: OnceLock::new(),
            clock: OnceLock::new(),
            read: Mutex::default(),
            failure: OnceLock::new(),
            started: OnceLock::new(),
            stopper: OnceLock::new(),
            threads: Mutex::default(),
            halting: AtomicBool::new(false),
        });
        if let Some(metrics) = process.metrics.as_ref().filter(|_| !process.job.run.quiet) {
            crate::output::tell(&format!("Serving metrics at http://{}/metrics", metrics.address()));
        }
        let listener = process.clone();
        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])
            .map_err(|error| Failure::Io(format!("cannot catch signals: {error}")))?;
        std::thread::spawn(move || {
            let mut first = None;
            for _ in signals.forever() {
                // A signal sent to both a process and its group comes twice, which is not yet impatience.
                let is_repeated = first.get_or_insert_with(std::time::Instant::now).elapsed().as_millis() > 200;
                if is_repeated || lock(&listener.threads).is_empty() {
                    listener.fail(Failure::Io("interrupted".into()));
                }
                listener.halt();
            }
        });
        Ok(process)
    }

    /// What a checkpoint must have been saved by.
    fn identity(job: &Job) -> Vec<(String, String)> {
        let (seat, output) = (job.run.seat(), &job.run.output);
        let own = [
            ("--processes", seat.processes.to_string()),
            ("--output", format!("{:?}", output.output.as_ref().and_then(|path| path.file_name()).unwrap_or_default())),
            ("--format", output.format.map_or("not set".into(), |format| format!("{format:?}").to_lowercase())),
        ];
        job.all_settings().into_iter().chain(own.map(|(name, value)| (name.to_owned(), value))).collect()
    }

    /// Opens the input, from a checkpoint if there is one, and starts reading. The first worker to ask does it for all.
    pub(super) fn start(self: &Arc<Self>, sequence: Option<u64>) -> Result<&Started, Failure> {
        lock(&self.threads).push(std::thread::current());
        self.started.get_or_init(|| self.open(sequence)).as_ref().map_err(Failure::clone)
    }

    fn open(self: &Arc<Self>, sequence: Option<u64>) -> Result<Started, Failure> {
        let Job { engine, query, embedded, run, .. } = &self.job;
        let saved = self.checkpoints.as_ref().map(|checkpoints| checkpoints.resume(sequence)).transpose()?.flatten();
        let (resumes, Saved { snapshots, backlog, bookmark, output_length, standing, .. }) =
            (saved.is_some(), saved.unwrap_or_default());
        self.metrics.iter().for_each(|metrics| metrics.restore(&standing));
        let source = Source::open(query, engine.columns(), *embedded, self.seat, bookmark)?;
        let engine = if resumes { engine.resume(snapshots, self.seat)? } else { engine.clone() };
        if self.stopper.set(source.reader.stopper()).is_ok() && self.is_halting() {
            self.stop_reading();
        }
        if !run.quiet {
            self.progress.get_or_init(|| Progress::new(source.reader.total_bytes()));
        }
        let is_live = source.reader.is_live();
        let parcels = Mutex::new(feeder::spawn(self.clone(), source, backlog).into_iter().map(Some).collect());
        Ok(Started { engine, parcels, is_live, output_length: resumes.then_some(output_length) })
    }

    pub(super) fn wake_workers(&self) {
        lock(&self.threads).iter().for_each(Thread::unpark);
    }

    pub(super) fn stop_reading(&self) {
        self.stopper.get().inspect(|stopper| stopper.stop());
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

    /// Ends the whole job at once.
    pub(super) fn fail(&self, failure: Failure) {
        if self.control.failure().is_none() {
            let failure = self.failure.get_or_init(|| failure);
            self.control.abort(failure.to_string(), matches!(failure, Failure::Invalid(_)));
        }
    }
}
