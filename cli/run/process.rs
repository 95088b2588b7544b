//! What the workers of one process share, and how reading starts.

use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use geomon::dataflow::ClusterControl;

use super::control::Control;
use super::feeder::{Feeder, Parcel};
use super::gauges::Gauges;
use super::opening::Opening;
use super::resume::{self, Held, Outset};
use super::saver::Saver;
use super::stride::Windows;
use crate::checkpoint::store::Store;
use crate::checkpoint::stored;
use crate::failure::Failure;
use crate::input::Reader;
use crate::job::{Engine, Job, Percentiles, Seat};
use crate::output::{Bar, tell};
use crate::sink::{Metrics, Stage, Wait};
use crate::sync::lock;

pub(super) struct Process {
    pub job: Job,
    pub control: Arc<Control>,
    pub gauges: Arc<Gauges>,
    /// Just if the job saves checkpoints.
    pub store: Option<Arc<Store>>,
    /// As it would start afresh. `None` for a job that needs a reference.
    engine: Option<Engine>,
    started: OnceLock<Result<Started, Failure>>,
}

/// What exists once the processes have agreed on where to start.
pub(super) struct Started {
    pub engine: Engine,
    pub percentiles: Option<Percentiles>,
    pub saver: Option<Arc<Saver>>,
    pub is_live: bool,
    /// An earlier run has answered some ticks.
    pub resumes: bool,
    /// What the sinks go on from.
    pub sinks: stored::Sinks,
    /// What each rule was called then, if its answers still stand.
    pub former_labels: Vec<Option<String>>,
    /// A sentence for each way in which the job differs from its checkpoint.
    pub changes: Vec<String>,
    parcels: Mutex<Vec<Option<Receiver<Parcel>>>>,
}

impl Started {
    /// Each worker takes its own, once.
    pub(super) fn take_parcels(&self, worker: usize) -> Option<Receiver<Parcel>> {
        lock(&self.parcels)[worker].take()
    }
}

impl Process {
    /// Claims what no two jobs can share: the checkpoint folder and the metrics' address.
    pub(super) fn new(job: Job, engine: Option<Engine>, cluster: ClusterControl) -> Result<Self, Failure> {
        let store = job.saving.as_ref().map(|saving| Store::open(&saving.folder, job.placement.seat.process));
        let store = store.transpose()?.map(Arc::new);
        let control = Arc::new(Control::new(cluster));
        let metrics = serve_metrics(&job, control.clone())?;
        Ok(Self { job, control, gauges: Arc::new(Gauges::new(metrics)), store, engine, started: OnceLock::new() })
    }

    pub(super) fn seat(&self) -> Seat {
        self.job.placement.seat
    }

    /// For process 0. `held` has every process's checkpoints.
    pub(super) fn settle(&self, held: &[Vec<Held>]) -> Result<Opening, Failure> {
        Opening::settle(&self.job, self.engine.is_none(), self.store.as_deref(), held)
    }

    /// Starts reading, from a checkpoint if every process has one in `held`. The first worker to ask does it for all.
    pub(super) fn start(&self, held: &[Vec<Held>], opening: &Opening) -> Result<&Started, Failure> {
        self.control.enlist_worker();
        self.started.get_or_init(|| self.start_reading(held, opening)).as_ref().map_err(Failure::clone)
    }

    fn start_reading(&self, held: &[Vec<Held>], opening: &Opening) -> Result<Started, Failure> {
        let job = &self.job.with_reference(opening.reference()?);
        let engine = self.engine.clone().map_or_else(|| Engine::compile(job), Ok)?;
        let labelling = job.query.labelling.clone();
        let (outset, lineup) = match &self.store {
            Some(store) => resume::outset(job, &engine, store, held)?,
            None => Outset::afresh(job, &engine)?,
        };
        let resumes = outset.tick > 0;
        let percentiles = match &outset.engine {
            // A tracker that started now would lack the rows that are in a resumed job's windows.
            Engine::Monitor(monitor) if opening.has_report && !resumes => Percentiles::of(job, monitor),
            _ => None,
        };
        let mut reader = Reader::start(lineup)?;
        self.gauges.attend_to(&mut reader);
        let saver = self.store.clone().map(|store| Saver::open(store, job, &outset, reader.position()));
        let saver = saver.transpose()?.map(Arc::new);

        self.control.enlist_reader(reader.stopper());
        if !job.destinations.quiet {
            self.gauges.bar.get_or_init(|| Bar::new(reader.total_bytes()));
        }
        let is_live = reader.is_live();
        let windows = match &self.job.query {
            query if query.is_grouped => Windows::Grouped,
            query if query.is_keyed() && labelling.by.is_none() => Windows::OfComputedKeys,
            _ => Windows::Shown,
        };
        let keyer = match &outset.engine {
            Engine::Monitor(monitor) if windows == Windows::Grouped && self.seat().workers == 1 => {
                Some(monitor.clone())
            }
            _ => None,
        };
        let feeder = Feeder {
            keyer,
            reader,
            windows,
            labelling,
            tracked_columns: percentiles.as_ref().map(|percentiles| percentiles.columns.clone()),
            seat: self.seat(),
            has_step: self.job.query.step.is_some(),
            control: self.control.clone(),
            gauges: self.gauges.clone(),
            saver: saver.clone(),
        };
        let parcels = Mutex::new(feeder.spawn(outset.backlog).into_iter().map(Some).collect());
        Ok(Started {
            engine: outset.engine,
            percentiles,
            saver,
            is_live,
            resumes,
            sinks: outset.sinks,
            former_labels: outset.former_labels,
            changes: outset.changes,
            parcels,
        })
    }
}

fn serve_metrics(job: &Job, control: Arc<Control>) -> Result<Option<Metrics>, Failure> {
    let Some(address) = &job.destinations.metrics else { return Ok(None) };
    let metrics = Metrics::serve(address, move || control.socket_bytes())?;
    if job.placement.seat.processes > 1 {
        let wait = Wait { progress: u64::MAX, usual: Duration::ZERO, cause: "waiting for the other processes".into() };
        metrics.set_wait(Stage::Answering, Some(wait));
    }
    if !job.destinations.quiet {
        tell(&format!("Serving metrics at http://{}/metrics", metrics.address()));
    }
    Ok(Some(metrics))
}
