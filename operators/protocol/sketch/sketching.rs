//! A sketch as a protocol that runs in rounds.

use std::sync::Arc;

use super::host::SketchHost;
use super::hub::SketchHub;
use super::job::SketchJob;
use super::round::{Returns, Round};
use crate::job::{MonitorError, Settings};
use crate::protocol::rounds::{HubPast, Protocol};
use crate::snapshot::{JobStamp, Past, StoredSite};

impl Protocol for SketchJob {
    type Task = Round;
    type Reply = Returns;
    type Host = SketchHost;
    type Hub = SketchHub;

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn stamp(&self) -> &JobStamp {
        &self.stamp
    }

    fn ships_rows(&self) -> bool {
        false
    }

    fn host(self: &Arc<Self>, past: Option<&Past>, sites: &[&StoredSite]) -> Result<SketchHost, MonitorError> {
        SketchHost::new(self.clone(), past.map_or(0, |past| past.header.tick), sites)
    }

    fn hub(self: &Arc<Self>, _hosts: usize, past: Option<HubPast>) -> Result<SketchHub, MonitorError> {
        Ok(SketchHub::new(self.clone(), past.and_then(|past| past.stored.extent)))
    }
}
