//! Runs a job in this process: one thread reads, the workers run the dataflow, and the first of them prints.

mod feeder;
mod notes;
mod process;
pub(crate) mod query_args;
pub(crate) mod run_args;
mod sink;
pub(crate) mod source;
pub(crate) mod summary;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;

use geomon::dataflow::sketch::{Sketch, SketchStream};
use geomon::timely::dataflow::Stream;
use geomon::{Batch, Event, Kind, Monitor, MonitorStream, Snapshot, Tick};

use self::process::Process;
pub(crate) use self::process::lock;
use self::query_args::{QueryArgs, Settings};
use self::run_args::{RunArgs, Seat};
use self::source::Embedded;
use crate::failure::Failure;
use crate::report::recorder::Guide;

/// The operator that answers a job.
#[derive(Clone)]
pub(crate) enum Engine {
    Watch(Monitor),
    Track(Monitor),
    Sketch(Sketch),
}

impl Engine {
    fn columns(&self) -> &[(String, Kind)] {
        match self {
            Self::Watch(monitor) | Self::Track(monitor) => monitor.columns(),
            Self::Sketch(sketch) => sketch.columns(),
        }
    }

    fn resume(&self, snapshots: Vec<Snapshot>, seat: Seat) -> Result<Self, Failure> {
        let worker_of = move |site| seat.process * seat.workers + seat.worker_of(site);
        Ok(match self {
            Self::Watch(monitor) => Self::Watch(monitor.resume(snapshots, worker_of)?),
            Self::Track(monitor) => Self::Track(monitor.resume(snapshots, worker_of)?),
            Self::Sketch(sketch) => Self::Sketch(sketch.resume(snapshots, worker_of)?),
        })
    }

    fn build<'scope>(&self, batches: Stream<'scope, Tick, Vec<Arc<Batch>>>) -> Stream<'scope, Tick, Vec<Event>> {
        match self {
            Self::Watch(monitor) | Self::Track(monitor) => batches.monitor_batches(monitor),
            Self::Sketch(sketch) => batches.sketch_batches(sketch),
        }
    }
}

pub(crate) struct Job {
    pub(crate) engine: Engine,
    pub(crate) query: QueryArgs,
    pub(crate) run: RunArgs,
    pub(crate) embedded: Option<Embedded>,
    /// The command's own settings, beyond those of `query`.
    pub(crate) settings: Settings,
    /// Each rule's name, and what its plot shows beside its value.
    pub(crate) rules: Vec<(String, Guide)>,
    /// Whether each line says which rule it is for.
    pub(crate) names_rules: bool,
    pub(crate) report: Option<PathBuf>,
}

impl Job {
    fn all_settings(&self) -> Settings {
        [self.settings.clone(), self.query.settings()].concat()
    }

    pub(crate) fn run(mut self) -> Result<(), Failure> {
        self.run.expect_sites(self.query.sites.map_or(self.query.input.files.len(), |sites| sites as usize));
        let cluster = self.run.cluster(&self.all_settings())?;
        let process = Process::new(self, cluster.control())?;
        let shared = process.clone();
        let outcome =
            cluster.execute(move |timely| worker::run(&shared, timely).map_err(|failure| shared.fail(failure)).ok());
        process.progress.get().inspect(|progress| progress.finish());
        if let Some(failure) = process.failure.get() {
            return Err(failure.clone());
        }
        match outcome?.into_iter().flatten().flatten().next() {
            Some(sink) => sink.finish(),
            None => {
                summary::tell_of_input(&process);
                Ok(())
            }
        }
    }
}
