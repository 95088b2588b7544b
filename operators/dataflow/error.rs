//! Why a job cannot be built.

use crate::job::{MonitorError, SnapshotError};
use crate::query::QueryError;

/// Why a monitor cannot be built.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// An expression is wrong.
    #[error(transparent)]
    Query(#[from] QueryError),
    /// The settings make no sense, alone or together.
    #[error("{0}")]
    Settings(&'static str),
    /// The job is beyond a limit before it has a row, or cannot go on from the snapshots given.
    #[error(transparent)]
    Monitor(#[from] MonitorError),
    /// The job reads a column that the [declared](crate::MonitorBuilder::columns) ones lack, or have as another kind.
    #[error("column {name:?}: {problem}")]
    #[non_exhaustive]
    #[allow(missing_docs)]
    Column { name: String, problem: String },
}

impl From<SnapshotError> for BuildError {
    fn from(error: SnapshotError) -> Self {
        Self::Monitor(error.into())
    }
}
