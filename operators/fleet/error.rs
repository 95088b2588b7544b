//! Why a hub or an agent cannot start, or cannot go on.

use crate::dataflow::error::BuildError;
use crate::job::{MonitorError, SnapshotError};

/// Why a hub or an agent cannot start, or cannot go on. A lost connection is no such reason.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum FleetError {
    /// The job or a setting makes no sense for a fleet, or does not go with the snapshot.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// The rows do not fit the job, or it is beyond a limit.
    #[error(transparent)]
    Monitor(#[from] MonitorError),
    /// The hub has another secret, or just one of the two ends has any.
    #[error("the hub {problem}")]
    #[non_exhaustive]
    Secret { problem: &'static str },
    /// An agent of the same name is connected, and has just answered the hub.
    #[error("the hub has another agent named {name:?}")]
    #[non_exhaustive]
    NameInUse { name: String },
    /// The two releases cannot work together on this job.
    #[error("this agent cannot serve the hub: {problem}")]
    #[non_exhaustive]
    Incompatible { problem: String },
}

impl FleetError {
    pub(super) fn settings(problem: &'static str) -> Self {
        BuildError::Settings(problem).into()
    }
}

impl From<SnapshotError> for FleetError {
    fn from(error: SnapshotError) -> Self {
        Self::Build(error.into())
    }
}
