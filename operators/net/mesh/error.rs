//! Why a job failed, in words that hold in every process.

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::net::link::frame::MAX_DATA;
use crate::net::link::greeting::WIRE_VERSION;
use crate::net::link::seal::malformed;

/// So many characters fit in a frame with room to spare, whatever their length in bytes.
const LONGEST_REASON: usize = MAX_DATA / 8;

/// Why [`Cluster::execute`](super::Cluster::execute) failed. Each process reports the first cause that it learns of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// The description of the cluster cannot work.
    #[error("{0}")]
    Invalid(String),
    /// The operating system refused a socket or a thread.
    #[error("{0}")]
    Io(String),
    /// Two processes do not run the same job.
    #[error(
        "the processes run different jobs: {setting} differs\n  process {}: {}\n  process {}: {}",
        .values[0].0, .values[0].1, .values[1].0, .values[1].1
    )]
    Different {
        /// The name of the first setting that differs.
        setting: String,
        /// Each of the two processes, with its value.
        values: [(usize, String); 2],
    },
    /// Some processes had not joined by the deadline.
    #[error("{} did not join within {waited:?}{}", list(.peers), .note.iter().map(|n| format!("\n{n}")).collect::<String>())]
    Missing {
        /// The number and address of each.
        peers: Vec<(usize, String)>,
        /// How long they were awaited.
        waited: Duration,
        /// The last thing that went wrong meanwhile, such as a visitor with another secret.
        note: Option<String>,
    },
    /// A peer has another secret, or only one side has any.
    #[error("process {process} at {address} {problem}")]
    Secret {
        /// The peer's number.
        process: usize,
        /// The peer's address.
        address: String,
        /// Which of these it is.
        problem: String,
    },
    /// A peer went away, fell silent or sent something malformed.
    #[error("lost process {process} at {address}: {cause}")]
    Lost {
        /// The peer's number.
        process: usize,
        /// The peer's address.
        address: String,
        /// What was seen.
        cause: String,
    },
    /// A worker's closure or one of its operators panicked.
    #[error("worker {worker} failed: {message}")]
    Worker {
        /// The worker's index among all processes.
        worker: usize,
        /// The panic's message.
        message: String,
    },
    /// A process called [`ClusterControl::abort`](super::ClusterControl::abort).
    #[error("{}{reason}", .process.map(|p| format!("process {p} stopped: ")).unwrap_or_default())]
    Aborted {
        /// The process that did, or `None` for this one.
        process: Option<usize>,
        /// The reason that it gave.
        reason: String,
        /// Whether it blamed its input.
        invalid_input: bool,
    },
}

impl ClusterError {
    /// Whether the settings or the input are at fault, so that running the same job again cannot help.
    pub fn is_invalid_input(&self) -> bool {
        matches!(self, Self::Invalid(_) | Self::Different { .. } | Self::Aborted { invalid_input: true, .. })
    }

    /// This error as the peers of process `sender` should read it.
    pub(super) fn for_peers(self, sender: usize) -> Self {
        let invalid_input = self.is_invalid_input();
        match self {
            Self::Invalid(reason) | Self::Io(reason) | Self::Aborted { process: None, reason, .. } => {
                Self::Aborted { process: Some(sender), reason, invalid_input }
            }
            other => other,
        }
    }

    /// At most a frame's data. An error that is too long for that is sent as the start of its message.
    pub(super) fn encode(&self) -> Vec<u8> {
        match postcard::to_stdvec(self) {
            Ok(whole) if whole.len() <= MAX_DATA => whole,
            _ => {
                let reason = self.to_string().chars().take(LONGEST_REASON).collect();
                let cut = Self::Aborted { process: None, reason, invalid_input: self.is_invalid_input() };
                postcard::to_stdvec(&cut).unwrap_or_default()
            }
        }
    }

    pub(super) fn decode(bytes: &[u8]) -> io::Result<Self> {
        postcard::from_bytes(bytes).map_err(|_| malformed("an unreadable error"))
    }

    /// Process `peer` speaks version `theirs` of the link's protocol, unlike this one, which is number `process`.
    pub(super) fn other_version(theirs: u8, peer: usize, process: usize) -> Self {
        let values = [(peer, theirs.to_string()), (process, WIRE_VERSION.to_string())];
        Self::Different { setting: "the protocol's version".to_owned(), values }
    }

    pub(super) fn no_thread(cause: impl std::fmt::Display) -> Self {
        Self::Io(format!("cannot start a thread: {cause}"))
    }
}

fn list(peers: &[(usize, String)]) -> String {
    peers.iter().map(|(process, address)| format!("process {process} at {address}")).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_reason_is_cut_to_fit() {
        let error = ClusterError::Aborted { process: Some(2), reason: "é".repeat(MAX_DATA), invalid_input: true };
        let bytes = error.encode();
        assert!(bytes.len() <= MAX_DATA);
        let received = ClusterError::decode(&bytes).unwrap();
        assert!(received.is_invalid_input() && received.to_string().starts_with("process 2 stopped: éé"));
    }
}
