//! What a job may hold only so many of.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something of which a job may hold only so many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Resource {
    /// Sites that the job has seen: 100,000 by default.
    Sites,
    /// Keys that the job holds at one time: 1,000,000 by default.
    Keys,
    /// Sums, categories and sketch counters in one rule's vector: 1,000,000 by default.
    VectorSize,
}

impl Resource {
    /// The limit that holds unless another is set.
    pub const fn default_limit(self) -> usize {
        match self {
            Self::Sites => 100_000,
            Self::Keys | Self::VectorSize => 1_000_000,
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sites => "sites",
            Self::Keys => "keys",
            Self::VectorSize => "numbers in a vector",
        })
    }
}
