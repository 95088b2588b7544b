//! Why a command stopped, and the exit status that says so.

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
}
