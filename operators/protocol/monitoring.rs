//! A monitor as a protocol that runs in rounds.

use std::sync::Arc;

use super::coordinator::MonitorHub;
use super::job::MonitorJob;
use super::rounds::{HubPast, Protocol};
use super::run::Run;
use super::simulator::Fed;
use super::site::MonitorHost;
use super::wire::{Reply, Task};
use crate::Tick;
use crate::job::{Batch, MonitorError, Settings};
use crate::snapshot::{JobStamp, Past, StoredSite};

impl Protocol for MonitorJob {
    type Task = Task;
    type Reply = Reply;
    type Host = MonitorHost;
    type Hub = MonitorHub;

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn stamp(&self) -> &JobStamp {
        &self.stamp
    }

    fn ships_rows(&self) -> bool {
        self.conduct.ships_rows
    }

    fn host(self: &Arc<Self>, past: Option<&Past>, sites: &[&StoredSite]) -> Result<MonitorHost, MonitorError> {
        MonitorHost::new(Run::new(self.clone(), past), sites)
    }

    fn hub(self: &Arc<Self>, hosts: usize, past: Option<HubPast>) -> Result<MonitorHub, MonitorError> {
        MonitorHub::new(Run::new(self.clone(), past.as_ref().map(|hub| hub.past)), hosts, past)
    }
}

impl Fed for MonitorJob {
    fn enter(host: &mut MonitorHost, batch: &Batch, timestamp: Tick) -> Result<(), MonitorError> {
        host.table.enter(batch, timestamp)
    }
}
