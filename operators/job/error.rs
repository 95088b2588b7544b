//! Why a job stops, or cannot resume.

use serde::{Deserialize, Serialize};

use super::resource::Resource;
use crate::Tick;

/// Why a monitor stopped. Its earlier answers stand, and it gives no more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum MonitorError {
    /// A row came with a tick before the timestamp that it was sent at, or with the last tick of all.
    #[error("a row has tick {tick}, but was sent at timestamp {timestamp}")]
    BadTick { tick: Tick, timestamp: Tick },
    /// A row has a value that its aggregate cannot take.
    #[error("site {site:?}: {problem}")]
    BadRow { tick: Tick, site: String, problem: String },
    /// Rows do not have the columns, or the keys, that the monitor needs.
    #[error("the rows do not fit the monitor: {problem}")]
    Mismatch { problem: String },
    /// Rows of one site were fed to two workers.
    #[error("the site {site:?} has rows in two places; all of a site's rows must go to one worker of one process")]
    SplitSite { site: String },
    /// The job outgrew a limit.
    #[error("the job needs more than the limit of {limit} {resource}")]
    Limit { resource: Resource, limit: usize },
    /// A message or snapshot did not decode, the parts of a snapshot are of different ticks, worker 0's part is
    /// missing, or a sketch was given the snapshot of another.
    #[error("a message or snapshot is damaged, or belongs to another job")]
    Damaged,
    /// A central computation gave another answer.
    #[error("rule {rule}{}: {difference}", key.as_ref().map(|key| format!(", key {key:?}")).unwrap_or_default())]
    Disproved { tick: Tick, rule: usize, key: Option<String>, difference: String },
    /// The job cannot go on from the snapshot that it was given.
    #[error(transparent)]
    Snapshot(SnapshotError),
    /// Two workers were given different jobs. The values are worker 0's, and the other's.
    #[error("the workers run different jobs: {setting} is {} on one, and {} on another", values[0], values[1])]
    Different { setting: String, values: [String; 2] },
}

impl MonitorError {
    pub(crate) fn mismatch(problem: impl Into<String>) -> Self {
        Self::Mismatch { problem: problem.into() }
    }

    #[cold]
    pub(crate) fn bad_row(tick: Tick, site: impl ToString, problem: impl ToString) -> Self {
        Self::BadRow { tick, site: site.to_string(), problem: problem.to_string() }
    }
}

/// Why a [`Snapshot`](crate::Snapshot) cannot be read, or a job cannot go on from it.
///
/// ```
/// use geomon::{Snapshot, SnapshotError};
///
/// assert_eq!(Snapshot::from_bytes(b"something else"), Err(SnapshotError::Damaged));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SnapshotError {
    /// Its checksum is wrong, or its content is impossible. As a [`MonitorError`] it is [`MonitorError::Damaged`].
    #[error("the snapshot is damaged")]
    Damaged,
    /// A later release wrote it.
    #[error("the snapshot has format version {version}, which this release of geomon cannot read")]
    #[non_exhaustive]
    UnknownVersion { version: u32 },
    /// It was saved by a job with another setting, or with other rules while changes are not allowed.
    #[error("the snapshot belongs to another job: {setting} was {saved}, and is now {now}")]
    #[non_exhaustive]
    OtherJob { setting: String, saved: String, now: String },
    /// The parts were not all saved together.
    #[error("the parts belong to different snapshots")]
    Mixed,
    /// No worker was given the part that holds a site.
    #[error("no worker was given the part of the snapshot that holds the site {site:?}")]
    #[non_exhaustive]
    MissingPart { site: String },
    /// `worker_of` put a site, by its [`Label::id`](crate::Label::id), on a worker that the job does not have.
    #[error("the site with id {site} was put on worker {worker}, but the job has {workers}")]
    #[non_exhaustive]
    NoSuchWorker { site: u64, worker: usize, workers: usize },
}

impl From<SnapshotError> for MonitorError {
    fn from(error: SnapshotError) -> Self {
        match error {
            SnapshotError::Damaged => Self::Damaged,
            other => Self::Snapshot(other),
        }
    }
}
