//! All of a job's sinks, as one.

use geomon::fleet::HubStatus;
use geomon::{Event, Monitor};

use super::board::BoardSink;
use super::chronicle::Chronicle;
use super::delivery::{Courier, DeliverySink};
use super::lines::Layout;
use super::metrics::{Metrics, MetricsSink};
use super::news::{News, Revision, Sink};
use super::output::{OutputSink, file_of_fixed_columns};
use super::report::ReportSink;
use super::stats::Stats;
use super::stats_file::StatsFile;
use crate::checkpoint::stored;
use crate::failure::Failure;
use crate::input::Clock;
use crate::job::{Engine, Job, Percentiles};
use crate::output::Bar;

/// What the process already has when the sinks open.
pub(crate) struct Surroundings<'a> {
    /// The default, for a job that does not resume.
    pub saved: &'a stored::Sinks,
    /// What each rule was called then, if its answers still stand.
    pub former_labels: &'a [Option<String>],
    /// An earlier run has answered some ticks.
    pub resumes: bool,
    pub percentiles: Option<&'a Percentiles>,
    pub metrics: Option<&'a Metrics>,
    pub courier: Option<&'a Courier>,
    pub bar: Option<&'a Bar>,
}

pub(crate) struct Sinks {
    layout: Layout,
    sinks: Vec<Box<dyn Sink>>,
    /// Whether the reader of some sink has gone away, and the sink with it.
    is_closed: bool,
}

impl Sinks {
    pub(crate) fn open(job: &Job, engine: &Engine, surroundings: &Surroundings) -> Result<Self, Failure> {
        let Surroundings { saved, former_labels, resumes, percentiles, metrics, courier, bar } = *surroundings;
        let destinations = &job.destinations;
        let layout = Layout::new(job, engine, saved.output.names_rules);
        let mut sinks: Vec<Box<dyn Sink>> = Vec::new();
        if let Some(metrics) = metrics {
            sinks.push(Box::new(MetricsSink::new(metrics.clone(), job, &saved.metrics, courier)));
        }
        if let Some(path) = &destinations.stats {
            sinks.push(Box::new(StatsFile(path.clone())));
        }
        if let (Some(path), Engine::Monitor(monitor)) = (&destinations.report, engine) {
            sinks.push(Box::new(ReportSink {
                path: path.clone(),
                chronicle: Chronicle::new(job, monitor, percentiles, resumes),
            }));
        }
        if let (Some(board), Engine::Monitor(monitor)) = (metrics.and_then(Metrics::board), engine) {
            sinks.push(Box::new(BoardSink::new(board, Chronicle::new(job, monitor, None, resumes))));
        }
        let follows = job.input.follow || job.hosting.is_some();
        // These come last, since one cuts its file short and the other posts, which a job that is refused must not do.
        let output = OutputSink::open(&destinations.output, &layout, &saved.output, bar, follows)?;
        if courier.is_some() || job.saving.is_some() {
            sinks.push(Box::new(DeliverySink::open(job, courier.cloned(), &saved.delivery, former_labels)));
        }
        // In this order, an alert is on its way before a full disk or a blocked pipe can stop it.
        sinks.push(Box::new(output));
        Ok(Self { layout, sinks, is_closed: false })
    }

    /// Whether an event has a tick to show, and so must wait until some process has said how ticks are spelled.
    pub(crate) fn needs_clock(event: &Event) -> bool {
        matches!(
            event,
            Event::Answer(_)
                | Event::Sketch(_)
                | Event::Estimate { .. }
                | Event::Message { .. }
                | Event::Membership { .. }
                | Event::Released { .. }
        )
    }

    pub(crate) fn take(&mut self, event: &Event, clock: Option<Clock>) -> Result<(), Failure> {
        debug_assert!(clock.is_some() || !Self::needs_clock(event));
        let line = self.layout.line(event, clock.unwrap_or(Clock::Rows));
        let news = News { event, line: line.as_ref(), clock };
        self.for_each(|sink| sink.take(&news))
    }

    pub(crate) fn take_from_tracker(&mut self, event: &Event, clock: Option<Clock>) {
        for sink in &mut self.sinks {
            sink.take_from_tracker(&News { event, line: None, clock });
        }
    }

    pub(crate) fn take_fleet(&mut self, status: &HubStatus) {
        for sink in &mut self.sinks {
            sink.take_fleet(status);
        }
    }

    /// Why the running job cannot go on as `job`.
    pub(crate) fn objection(&self, job: &Job) -> Option<String> {
        let gains_column = job.ask.names_rules() && !self.layout.names_rules;
        let path = file_of_fixed_columns(&job.destinations.output).filter(|_| gains_column)?;
        Some(format!("the changed rules need a column \"rule\", which the header of {} lacks", path.display()))
    }

    /// Goes on with other rules. Each has the place that it had before, if its answers so far still stand.
    pub(crate) fn revise(&mut self, job: &Job, monitor: &Monitor, predecessors: &[Option<usize>]) {
        self.layout = Layout::new(job, &Engine::Monitor(monitor.clone()), self.layout.names_rules);
        for sink in &mut self.sinks {
            sink.revise(&Revision { job, monitor, layout: &self.layout, predecessors });
        }
    }

    pub(crate) fn flush(&mut self) -> Result<(), Failure> {
        self.for_each(|sink| sink.flush())
    }

    pub(crate) fn reopen(&mut self) -> Result<(), Failure> {
        self.for_each(|sink| sink.reopen())
    }

    /// Fails if lines were lost, which no checkpoint may cover.
    pub(crate) fn save(&mut self) -> Result<stored::Sinks, Failure> {
        let mut state = stored::Sinks::default();
        self.for_each(|sink| sink.save(&mut state))?;
        if self.is_closed { Err(Failure::OutputClosed) } else { Ok(state) }
    }

    pub(crate) fn finish(self, stats: &Stats) -> Result<(), Failure> {
        self.sinks.into_iter().try_for_each(|sink| sink.finish(stats))
    }

    /// If so, the job should end as on a signal, but quietly.
    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed
    }

    fn for_each(&mut self, mut action: impl FnMut(&mut dyn Sink) -> Result<(), Failure>) -> Result<(), Failure> {
        let mut index = 0;
        while let Some(sink) = self.sinks.get_mut(index) {
            match action(sink.as_mut()) {
                Ok(()) => index += 1,
                Err(Failure::OutputClosed) => {
                    self.sinks.remove(index);
                    self.is_closed = true;
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }
}
