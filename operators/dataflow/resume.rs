//! How a job is to go on from a snapshot.

use std::fmt;

use crate::Tick;
use crate::job::{Snapshot, SnapshotError};
use crate::snapshot::{JobStamp, Part, Resumption};

/// The parts of one snapshot, and how a monitor is to [go on](crate::Monitor::resume_with) from them.
///
/// Each process passes the parts that hold its sites, and the first passes worker 0's too. A part that is given twice
/// counts once.
///
/// ```
/// use geomon::timely::dataflow::operators::{Capture, ToStream, capture::Extract, vec::Map};
/// use geomon::{Amendment, Batch, Column, Event, Monitor, MonitorStream, Resume, Rule, Snapshot, State, Window};
///
/// let monitor = |condition| {
///     let rule = Rule::parse(condition)?.named("hot");
///     Monitor::builder().rule(rule).window(Window::Rows(4)).snapshot_every(1_000).build()
/// };
/// let rows = |ticks: std::ops::Range<u64>, x| {
///     let count = ticks.clone().count();
///     Batch::new(ticks.collect(), vec![0; count], vec![Column::Number(vec![x; count])])
/// };
///
/// // A job ends, and its last snapshot leaves out the last tick.
/// let (first, early) = (monitor("avg(x) > 90")?, rows(0..11, 50.0));
/// let stored = geomon::timely::example(move |scope| {
///     let events = [early].to_stream(scope).container::<Vec<_>>().monitor_batches(&first);
///     events.flat_map(|event| if let Event::Snapshot(part) = event { Some(part.to_bytes()) } else { None }).capture()
/// });
/// let part = Snapshot::from_bytes(&stored.extract()[0].1[0])?;
/// assert_eq!(part.tick(), 10);
///
/// // It goes on with another threshold, and the window that it had.
/// let second = monitor("avg(x) > 60")?.resume_with(Resume::new(vec![part], |_| 0).allow_changes())?;
/// assert!(matches!(second.amendments(), [Amendment::Changed { rule: 0, .. }]));
/// let (answers, _) = second.simulate(&[rows(10..20, 70.0)], 0)?;
/// assert_eq!(answers.iter().map(|a| (a.tick, a.state)).collect::<Vec<_>>(), [(12, State::Firing)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Resume {
    snapshots: Vec<Snapshot>,
    worker_of: Box<dyn Fn(u64) -> usize + Send + Sync>,
    may_change: bool,
    lacks_through: Option<Tick>,
}

impl fmt::Debug for Resume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resume")
            .field("parts", &self.snapshots.len())
            .field("may_change", &self.may_change)
            .finish_non_exhaustive()
    }
}

impl Resume {
    /// The number of workers may have changed: `worker_of` gives the worker that a site, by its
    /// [`Label::id`](crate::Label::id), is fed to now.
    pub fn new(snapshots: Vec<Snapshot>, worker_of: impl Fn(u64) -> usize + Send + Sync + 'static) -> Self {
        Self { snapshots, worker_of: Box::new(worker_of), may_change: false, lacks_through: None }
    }

    /// Lets the rules and the strategy differ from the saved job's. The job's window, the step, the filter, the
    /// keying, the typing and the time zone never can.
    ///
    /// Rules are matched by [name](crate::Rule::named), and otherwise by condition.
    ///
    /// - An unchanged rule keeps its state and gives no answer again. A changed one answers when its state differs.
    /// - A rule that needs only sums that were kept is exact from the snapshot's tick on.
    /// - A rule that needs new sums gives no answer until a whole window has passed, which in a window of rows it must
    ///   have done at every site. With no window, it counts from the snapshot's tick on.
    /// - A window that reaches further back than any did before waits for the rows that it lacks to pass out of it.
    pub fn allow_changes(self) -> Self {
        Self { may_change: true, ..self }
    }

    /// Says that rows up to and including this tick will be fed without real values in the columns that the saved job
    /// did not read, as when they were stored beside the snapshot. New sums then start after the greatest such tick of
    /// any process.
    pub fn lacking_columns_through(self, tick: Tick) -> Self {
        Self { lacks_through: Some(tick), ..self }
    }

    /// Decodes the parts, and checks that `job` can go on from them.
    pub(super) fn open(
        self,
        job: &JobStamp,
        read_version_1: impl Fn(&Snapshot) -> Result<Part, SnapshotError>,
    ) -> Result<Resumption, SnapshotError> {
        let mut parts = Vec::new();
        for snapshot in &self.snapshots {
            snapshot.check_version()?;
            parts.push(if snapshot.version == 1 { read_version_1(snapshot)? } else { Part::unseal(snapshot)? });
        }
        let parts = Resumption::distinct(parts)?;
        let matches = match parts.first() {
            Some(part) => Resumption::compare(&part.header.job, job, self.may_change)?,
            None => Vec::new(),
        };
        Ok(Resumption { parts, matches, lacks_through: self.lacks_through, worker_of: self.worker_of })
    }
}
