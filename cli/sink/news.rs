//! What a sink is told, and what it must do.

use geomon::fleet::HubStatus;
use geomon::{Event, Monitor};

use super::lines::Layout;
use super::stats::Stats;
use crate::checkpoint::stored;
use crate::failure::Failure;
use crate::input::Clock;
use crate::job::Job;
use crate::output::Line;

/// One event of the operator.
pub(super) struct News<'a> {
    pub event: &'a Event,
    /// The event as it is printed, if it is.
    pub line: Option<&'a Line>,
    /// How ticks are spelled. It is known before the first event that has a tick to show.
    pub clock: Option<Clock>,
}

/// The rules that a running job goes on with.
pub(super) struct Revision<'a> {
    pub job: &'a Job,
    pub monitor: &'a Monitor,
    pub layout: &'a Layout,
    /// For each rule, the place that it had before, if its answers so far still stand.
    pub predecessors: &'a [Option<usize>],
}

/// A destination for answers. It runs on worker 0, so the whole job waits while it does.
pub(super) trait Sink: Send {
    /// Takes every event, in order. [`Failure::OutputClosed`] ends the job quietly, and any other failure loudly.
    fn take(&mut self, news: &News) -> Result<(), Failure>;

    /// Takes the events of the monitor that tracks [percentiles](crate::job::Percentiles), which are no answers of the job.
    fn take_from_tracker(&mut self, _news: &News) {}

    /// Takes how a hub's fleet stands, several times a second.
    fn take_fleet(&mut self, _status: &HubStatus) {}

    /// Called between the last event of the old rules and the first of the new.
    fn revise(&mut self, _revision: &Revision) {}

    /// Called when no more news is waiting, which may be often.
    fn flush(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    /// Called on SIGHUP, after which its files may have been rotated.
    fn reopen(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    /// Makes all that it has taken durable, or enters it in `state`, which it gets back when the job resumes.
    fn save(&mut self, _state: &mut stored::Sinks) -> Result<(), Failure> {
        Ok(())
    }

    /// Called once every process has ended well.
    fn finish(self: Box<Self>, _stats: &Stats) -> Result<(), Failure> {
        Ok(())
    }
}
