//! A name on the command line whose inputs are found as the job runs: a followed pattern, or a Kafka topic.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::pattern::FilePattern;
use super::source::kafka::{Address, Topic, is_kafka};
use crate::failure::Failure;

pub(super) enum Finder {
    /// With its name.
    Files(String, FilePattern),
    Partitions(Address, Arc<Topic>),
}

impl Finder {
    /// The inputs that it stands for now, in order.
    pub(super) fn paths(&self) -> Result<Vec<PathBuf>, Failure> {
        match self {
            Self::Files(_, pattern) => Ok(pattern.files()),
            Self::Partitions(address, topic) => {
                Ok(topic.partitions()?.into_iter().map(|partition| address.path_of(partition)).collect())
            }
        }
    }

    /// Whether it knows, without a search, that its paths have changed.
    pub(super) fn has_news(&self) -> bool {
        matches!(self, Self::Partitions(_, topic) if topic.has_news())
    }

    /// Its own path for an input that an earlier run found, if it would find that too. Brokers may have moved since.
    pub(super) fn own_path(&self, earlier: &Path) -> Option<PathBuf> {
        match self {
            Self::Files(_, pattern) => (!is_kafka(earlier) && pattern.matches(earlier)).then(|| earlier.into()),
            Self::Partitions(address, _) => {
                let earlier = Address::parse(earlier).ok().filter(|earlier| address.covers(earlier))?;
                Some(address.path_of(earlier.partition?))
            }
        }
    }

    /// What a job that has no input yet is waiting for.
    pub(super) fn awaited(&self) -> String {
        match self {
            Self::Files(name, _) => format!("a file in {name}"),
            Self::Partitions(address, _) => format!("a partition of {address}"),
        }
    }
}
