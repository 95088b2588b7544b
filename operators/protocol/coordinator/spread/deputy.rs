//! The coordinators of one worker's keys.

use std::sync::Arc;

use super::message::{Briefing, Docket, Heritage, Outcome, Parcel};
use crate::Tick;
use crate::job::MonitorError;
use crate::protocol::coordinator::epoch::Epoch;
use crate::protocol::coordinator::topics::Topics;
use crate::protocol::rounds::Ledger;
use crate::protocol::run::Run;
use crate::snapshot::{StoredHub, decode};

pub(super) struct Deputy {
    run: Arc<Run>,
    topics: Topics,
    epoch: Epoch,
    /// It follows the hub's in all that a replay reads, and has only the bytes that the hub has yet to be told of.
    ledger: Ledger,
}

impl Deputy {
    /// It has no keys until it is briefed.
    pub(super) fn new(run: Arc<Run>, hosts: usize) -> Self {
        let ledger = Ledger::new(run.job.plan.rules.len());
        Self { topics: Topics::default(), epoch: Epoch::new(&run, hosts), ledger, run }
    }

    pub(super) fn hear(&mut self, briefing: Briefing) -> Result<(), MonitorError> {
        if let Some(Heritage { stored, matches }) = briefing.heritage {
            self.topics = Topics::start(&self.run, Some((&decode(&stored)?, &matches)))?;
        }
        self.ledger.follow(briefing.digest, &self.run.job.settings)
    }

    /// Replays one round, which is the first of an epoch if that is given its end.
    pub(super) fn replay(&mut self, opens_until: Option<Tick>, parcels: Vec<Parcel>) -> Result<Outcome, MonitorError> {
        let Self { run, topics, epoch, ledger } = self;
        if let Some(until) = opens_until {
            epoch.open(topics, ledger.now(), until);
        }
        for Parcel { host, scans } in parcels {
            epoch.file(host, scans);
        }
        if topics.start_from(run, ledger.origin()) {
            epoch.take_due(topics);
        }
        let directives = epoch.replay(run, topics, ledger)?;
        let docket = Docket { topics: topics.len(), next_due: topics.next_due() };
        Ok(Outcome { directives, extract: epoch.minutes.take_extract(ledger), docket })
    }

    pub(super) fn store(&mut self) -> StoredHub {
        self.topics.store(&self.run)
    }
}
