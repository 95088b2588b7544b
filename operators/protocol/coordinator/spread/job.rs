//! Such a monitor as a protocol that runs in rounds.

use std::sync::Arc;

use super::host::SpreadHost;
use super::message::{Reply, Task};
use super::moderator::Moderator;
use crate::Tick;
use crate::job::{Batch, MonitorError, Settings};
use crate::protocol::job::MonitorJob;
use crate::protocol::rounds::{HubPast, Protocol};
use crate::protocol::run::Run;
use crate::protocol::simulator::Fed;
use crate::protocol::site::MonitorHost;
use crate::snapshot::{JobStamp, Past, StoredSite};

/// There are at least two deputies, and no more than there are hosts.
pub(crate) struct SpreadJob {
    job: Arc<MonitorJob>,
    hosts: usize,
    deputies: usize,
}

impl SpreadJob {
    /// `None` unless the monitor, on so many workers, is to have its keys spread.
    pub(crate) fn of(job: &Arc<MonitorJob>, hosts: usize) -> Option<Arc<Self>> {
        let deputies = job.settings.coordinators.min(hosts);
        let can_spread = job.settings.keyed && !job.settings.grouped && job.conduct.falls_back;
        (can_spread && deputies > 1).then(|| Arc::new(Self { job: job.clone(), hosts, deputies }))
    }
}

impl Protocol for SpreadJob {
    type Task = Task;
    type Reply = Reply;
    type Host = SpreadHost;
    type Hub = Moderator;

    fn settings(&self) -> &Settings {
        &self.job.settings
    }

    fn stamp(&self) -> &JobStamp {
        &self.job.stamp
    }

    fn fingerprint(&self) -> Vec<(String, String)> {
        let mut settings = self.job.stamp.fingerprint();
        settings.push(("the number of coordinators".to_owned(), self.deputies.to_string()));
        settings
    }

    fn parcels_for(task: &Task) -> usize {
        if let Task::Replay { parcels, .. } = *task { parcels } else { 0 }
    }

    fn ships_rows(&self) -> bool {
        false
    }

    fn host(self: &Arc<Self>, past: Option<&Past>, sites: &[&StoredSite]) -> Result<SpreadHost, MonitorError> {
        let sites = MonitorHost::new(Run::new(self.job.clone(), past), sites)?;
        Ok(SpreadHost::new(sites, self.hosts, self.deputies))
    }

    fn hub(self: &Arc<Self>, _hosts: usize, past: Option<HubPast>) -> Result<Moderator, MonitorError> {
        let run = Run::new(self.job.clone(), past.as_ref().map(|hub| hub.past));
        Ok(Moderator::new(run, self.deputies, past))
    }
}

impl Fed for SpreadJob {
    fn enter(host: &mut SpreadHost, batch: &Batch, timestamp: Tick) -> Result<(), MonitorError> {
        host.sites.table.enter(batch, timestamp)
    }
}
