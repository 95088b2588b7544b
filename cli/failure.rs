//! Why a command stopped, and the exit status that says so.

use geomon::dataflow::ClusterError;
use geomon::fleet::FleetError;
use geomon::synopses::SynopsisError;
use geomon::{BuildError, MonitorError, QueryError, Resource};

/// The message is a few plain lines that name the cause.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// I/O failed, or a peer is missing, lost or lacks the secret.
    #[error("{0}")]
    Io(String),
    /// Bad arguments or input, or peers with different jobs.
    #[error("{0}")]
    Invalid(String),
    /// `--verify` found a difference.
    #[error("{0}")]
    Mismatch(String),
    /// The reader of our output went away, which ends the job quietly.
    #[error("the output was closed")]
    OutputClosed,
}

impl Failure {
    pub(crate) fn status(&self) -> u8 {
        match self {
            Self::OutputClosed => 0,
            Self::Io(_) => 1,
            Self::Invalid(_) => 2,
            Self::Mismatch(_) => 3,
        }
    }

    /// The same, led by the flag that it is about.
    pub(crate) fn about(mut self, flag: &str) -> Self {
        if let Self::Io(message) | Self::Invalid(message) | Self::Mismatch(message) = &mut self {
            *message = format!("{flag}: {message}");
        }
        self
    }
}

impl From<QueryError> for Failure {
    fn from(error: QueryError) -> Self {
        let advice = if matches!(error, QueryError::TooDeep { .. }) { "; --max-depth raises it" } else { "" };
        Self::Invalid(format!("{error}{advice}"))
    }
}

impl From<MonitorError> for Failure {
    fn from(error: MonitorError) -> Self {
        let flag = match error {
            MonitorError::Disproved { .. } => return Self::Mismatch(format!("--verify found a difference: {error}")),
            MonitorError::Limit { resource: Resource::Sites, .. } => "--max-sites",
            MonitorError::Limit { resource: Resource::Keys, .. } => "--max-keys",
            MonitorError::Limit { .. } => "--max-vector",
            _ => return Self::Invalid(error.to_string()),
        };
        Self::Invalid(format!("{error}; {flag} raises it"))
    }
}

impl From<BuildError> for Failure {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Query(error) => error.into(),
            BuildError::Monitor(error) => error.into(),
            other => Self::Invalid(other.to_string()),
        }
    }
}

impl From<SynopsisError> for Failure {
    fn from(error: SynopsisError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<FleetError> for Failure {
    fn from(error: FleetError) -> Self {
        match error {
            FleetError::Build(error) => error.into(),
            FleetError::Monitor(error) => error.into(),
            FleetError::Secret { .. } => Self::Io(format!("{error}\nBoth ends take it from GEOMON_SECRET.")),
            FleetError::NameInUse { .. } => Self::Invalid(format!("{error}\n--id gives this agent another name.")),
            _ => Self::Invalid(error.to_string()),
        }
    }
}

impl From<ClusterError> for Failure {
    fn from(error: ClusterError) -> Self {
        if error.is_invalid_input() { Self::Invalid(error.to_string()) } else { Self::Io(error.to_string()) }
    }
}
