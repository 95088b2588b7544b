//! One worker's part: its sites, and its deputy.

use super::deputy::Deputy;
use super::message::{Parcel, Reply, Task, deputy_of};
use crate::job::MonitorError;
use crate::protocol::rounds::{Census, Host, pack, unpack};
use crate::protocol::site::MonitorHost;
use crate::protocol::wire::{self, Scan};
use crate::snapshot::{StoredSite, encode};

pub(crate) struct SpreadHost {
    pub(crate) sites: MonitorHost,
    /// On a worker beyond the first so many, it is never given anything to do.
    deputy: Deputy,
    deputies: usize,
    /// For its own deputy's next replay.
    received: Vec<Parcel>,
    unsent: Vec<(usize, Vec<u8>)>,
}

impl SpreadHost {
    pub(super) fn new(sites: MonitorHost, hosts: usize, deputies: usize) -> Self {
        let deputy = Deputy::new(sites.table.run.clone(), hosts);
        Self { sites, deputy, deputies, received: Vec::new(), unsent: Vec::new() }
    }

    /// Makes a parcel for each deputy that has a key among the scans, and returns those deputies.
    fn address(&mut self, host: usize, all: Vec<Scan>) -> Vec<usize> {
        let mut by_deputy = vec![Vec::new(); self.deputies];
        for scan in all {
            by_deputy[deputy_of(scan.topic.key, self.deputies)].push(scan);
        }
        let mut addressed = Vec::new();
        for (deputy, scans) in by_deputy.into_iter().enumerate().filter(|(_, scans)| !scans.is_empty()) {
            let parcel = Parcel { host, scans };
            if deputy == host {
                self.received.push(parcel);
            } else {
                self.unsent.push((deputy, pack(&parcel)));
            }
            addressed.push(deputy);
        }
        addressed
    }
}

impl Host<Task, Reply> for SpreadHost {
    fn census(&mut self) -> &mut Census {
        self.sites.census()
    }

    fn work(&mut self, task: Task) -> Result<Reply, MonitorError> {
        match task {
            Task::Scan { task, host } => {
                let wire::Reply::Scans(scans) = self.sites.work(task)? else { return Err(MonitorError::Damaged) };
                Ok(Reply::Scanned(self.address(host, scans)))
            }
            Task::Replay { briefing, opens_until, .. } => {
                self.deputy.hear(briefing)?;
                let outcome = self.deputy.replay(opens_until, std::mem::take(&mut self.received))?;
                Ok(Reply::Replayed(Box::new(outcome)))
            }
            Task::Store(briefing) => {
                self.deputy.hear(briefing)?;
                Ok(Reply::Stored(encode(&self.deputy.store()).into()))
            }
        }
    }

    fn take_parcels(&mut self) -> Vec<(usize, Vec<u8>)> {
        std::mem::take(&mut self.unsent)
    }

    fn receive(&mut self, parcel: &[u8]) -> Result<(), MonitorError> {
        self.received.push(unpack(parcel)?);
        Ok(())
    }

    fn save(&mut self) -> Vec<StoredSite> {
        self.sites.save()
    }
}
