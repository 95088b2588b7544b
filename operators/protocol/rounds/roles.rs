//! What a kind of job supplies to be run in rounds.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::census::Census;
use super::ledger::Ledger;
use crate::Tick;
use crate::job::{MonitorError, Settings};
use crate::snapshot::{JobStamp, Match, Past, Retained, Series, StoredHub, StoredSite};

/// A compiled job, which every worker has a copy of.
pub(crate) trait Protocol: Sized + 'static {
    /// What the hub asks of a host in a round, and what it gets back.
    type Task: Serialize + DeserializeOwned;
    type Reply: Serialize + DeserializeOwned;
    type Host: Host<Self::Task, Self::Reply>;
    type Hub: Hub<Self::Task, Self::Reply>;

    fn settings(&self) -> &Settings;

    fn stamp(&self) -> &JobStamp;

    /// Each setting that all workers must share, with its value.
    fn fingerprint(&self) -> Vec<(String, String)> {
        self.stamp().fingerprint()
    }

    /// How many parcels from other hosts a task has to wait for.
    fn parcels_for(_task: &Self::Task) -> usize {
        0
    }

    /// Whether the sites' windows are at the hub, and not at their hosts.
    fn ships_rows(&self) -> bool;

    /// A worker's host. A job that resumes has a past, and may have sites to take over.
    fn host(self: &Arc<Self>, past: Option<&Past>, sites: &[&StoredSite]) -> Result<Self::Host, MonitorError>;

    fn hub(self: &Arc<Self>, hosts: usize, past: Option<HubPast>) -> Result<Self::Hub, MonitorError>;
}

/// All that the hub of a resumed job takes over.
pub(crate) struct HubPast<'a> {
    pub(crate) past: &'a Past,
    pub(crate) stored: &'a StoredHub,
    /// For each rule, the saved one that it carries on.
    pub(crate) matches: &'a [Option<Match>],
    /// Every site, if the job ships rows.
    pub(crate) sites: &'a [&'a StoredSite],
}

/// The sites on one worker.
pub(crate) trait Host<Task, Reply> {
    fn census(&mut self) -> &mut Census;

    fn work(&mut self, task: Task) -> Result<Reply, MonitorError>;

    /// What its last task has left to be sent straight to other hosts, each with its worker.
    fn take_parcels(&mut self) -> Vec<(usize, Vec<u8>)> {
        Vec::new()
    }

    /// Takes another host's parcel, just before the task that waits for it.
    fn receive(&mut self, _parcel: &[u8]) -> Result<(), MonitorError> {
        Err(MonitorError::Damaged)
    }

    /// Its sites as the last epoch left them, without any later rows, in order of key and site.
    fn save(&mut self) -> Vec<StoredSite>;
}

/// What gathers the hosts' replies and gives the answers, on worker 0.
pub(crate) trait Hub<Task, Reply> {
    /// Starts an epoch. Every row before `until` has arrived.
    fn open(&mut self, ledger: &Ledger, until: Tick);

    /// Starts the epoch that follows the last snapshot, if there is anything left to answer, and says whether it did.
    /// A halt leaves the last row's tick unanswered, since more of its rows may come.
    fn open_last(&mut self, ledger: &Ledger, is_halting: bool) -> bool {
        let Some(last) = ledger.latest().filter(|&last| !is_halting && last >= ledger.now()) else { return false };
        self.open(ledger, last + 1);
        true
    }

    /// Whether a host has any part in the next round.
    fn involves(&self, _host: usize) -> bool {
        true
    }

    /// A host's part in the next round.
    fn task(&self, ledger: &Ledger, host: usize) -> Task;

    fn hear(&mut self, ledger: &mut Ledger, host: usize, reply: Reply) -> Result<(), MonitorError>;

    /// Ends a round in which every host has replied. Returns the tick at which the epoch has ended, which may be short
    /// of what was asked, or `None` if it takes another round.
    fn conclude(&mut self, ledger: &mut Ledger) -> Result<Option<Tick>, MonitorError>;

    /// What the contents of its keys and of all sites are.
    fn series(&self) -> &[Series];

    /// The windows whose rows the sites have, unless that is just the job's own.
    fn retained(&self) -> Option<Vec<Retained>> {
        None
    }

    /// Between two epochs: starts a round that fetches what it needs to save, if it lacks any, and says whether it did.
    fn gather(&mut self, _ledger: &Ledger) -> bool {
        false
    }

    /// Its state between two epochs, less the ledger.
    fn save(&mut self) -> StoredHub;
}
