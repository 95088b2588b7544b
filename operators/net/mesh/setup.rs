//! This process's place in a cluster, and what it expects of the others.

use std::time::Duration;

use super::control::ClusterControl;
use super::introduction::Introduction;
use crate::net::link::handshake::MAX_INTRODUCTION_BYTES;

const MAX_WORKERS: usize = 1024;
/// The rest of an introduction is room for the settings' lengths, and for those that are built in.
const MAX_SETTINGS_BYTES: usize = MAX_INTRODUCTION_BYTES / 2;

/// Nothing is started with one until it has passed [`Self::check`].
pub(super) struct Setup {
    pub(super) workers: usize,
    pub(super) hosts: Vec<String>,
    pub(super) process: usize,
    pub(super) secret: Option<String>,
    pub(super) settings: Vec<(String, String)>,
    pub(super) connect_timeout: Duration,
    pub(super) peer_timeout: Duration,
    pub(super) control: ClusterControl,
}

impl Setup {
    pub(super) fn check(&self) -> Result<(), String> {
        let processes = self.hosts.len().max(1);
        let settings_bytes: usize = self.settings.iter().map(|(name, value)| name.len() + value.len()).sum();
        if !(1..=MAX_WORKERS).contains(&self.workers) {
            Err(format!("a process needs from 1 worker to the limit of {MAX_WORKERS}, not {}", self.workers))
        } else if self.process >= processes {
            Err(format!("there is no process {}: the numbers run from 0 to {}", self.process, processes - 1))
        } else if self.peer_timeout.is_zero() {
            Err("the peer timeout must be longer than zero".to_owned())
        } else if processes > 1 && settings_bytes > MAX_SETTINGS_BYTES {
            Err(format!("the job's settings are beyond the limit of {MAX_SETTINGS_BYTES} bytes"))
        } else {
            Ok(())
        }
    }

    pub(super) fn introduction(&self) -> Introduction {
        let built_in = [
            ("geomon's version", env!("CARGO_PKG_VERSION").to_owned()),
            ("the number of processes", self.hosts.len().to_string()),
            // Timely finds a worker's process by dividing its index by the local number of workers.
            ("the number of workers", self.workers.to_string()),
        ];
        let settings = built_in.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(self.settings.clone());
        Introduction { process: self.process, peer_timeout: self.peer_timeout, settings: settings.collect() }
    }
}
