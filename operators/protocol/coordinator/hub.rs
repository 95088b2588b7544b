//! Worker 0's part in a monitor's rounds.

use std::sync::Arc;

use super::epoch::Epoch;
use super::topics::Topics;
use crate::Tick;
use crate::job::{MonitorError, Name};
use crate::protocol::rounds::{Hub, HubPast, Ledger};
use crate::protocol::run::Run;
use crate::protocol::site::{Scanner, SiteTable};
use crate::protocol::wire::{Directive, Reply, Shipment, Task};
use crate::query::RulePlan;
use crate::snapshot::{Retained, Series, StoredHub};

pub(crate) struct MonitorHub {
    run: Arc<Run>,
    topics: Topics,
    epoch: Epoch,
    /// For the next round. With none, that round opens the epoch.
    directives: Vec<Directive>,
    replica: Option<Replica>,
    /// An epoch has reached this run's first row, or the first tick that was passed without one.
    has_begun: bool,
}

/// The sites' stand-ins, where they ship their rows.
struct Replica {
    table: SiteTable,
    scanner: Scanner,
}

impl MonitorHub {
    pub(in crate::protocol) fn new(run: Arc<Run>, hosts: usize, past: Option<HubPast>) -> Result<Self, MonitorError> {
        let topics = Topics::start(&run, past.as_ref().map(|past| (past.stored, past.matches)))?;
        let mut replica = None;
        if run.job.conduct.ships_rows {
            let table = SiteTable::new(run.clone(), past.map_or(&[], |past| past.sites))?;
            replica = Some(Replica { scanner: Scanner::new(&table), table });
        }
        let epoch = Epoch::new(&run, hosts);
        Ok(Self { run, topics, epoch, directives: Vec::new(), replica, has_begun: false })
    }

    /// An alert on rows that do not come cannot wait for one to reach a window, so it starts when the input does.
    fn begin(&mut self, ledger: &Ledger) {
        let Some(first) = ledger.earliest().filter(|&first| first < self.epoch.until) else { return };
        self.has_begun = true;
        let job = &*self.run.job;
        let may_lack_rows = job.plan.filter_name().is_some() || ledger.is_partial(first);
        if job.settings.keyed || !may_lack_rows {
            return;
        }
        self.topics.begin_at(&self.run, job.settings.tick_from(first.max(ledger.now())), RulePlan::holds_of_nothing);
        self.epoch.take_due(&mut self.topics);
    }

    /// Each shipped row is a message.
    fn receive(&mut self, ledger: &mut Ledger, shipment: &Shipment) -> Result<(), MonitorError> {
        let (replica, text) = self.replica.as_mut().zip(ledger.name(shipment.site)).ok_or(MonitorError::Damaged)?;
        let site = Name { id: shipment.site, text: text.clone() };
        ledger.charge(0, shipment.rows.len());
        replica.table.receive(shipment, &site, |tick| {
            ledger.charge(1, 0);
            if self.run.job.settings.traced {
                ledger.trace(tick, site.id);
            }
        })
    }
}

impl Hub<Task, Reply> for MonitorHub {
    fn open(&mut self, ledger: &Ledger, until: Tick) {
        self.epoch.open(&mut self.topics, ledger.now(), until);
    }

    fn task(&self, ledger: &Ledger, host: usize) -> Task {
        Task::for_host(self.epoch.until, &self.directives, |site| ledger.may_host(host, site))
    }

    fn hear(&mut self, ledger: &mut Ledger, host: usize, reply: Reply) -> Result<(), MonitorError> {
        match reply {
            Reply::Scans(scans) => self.epoch.file(host, scans),
            Reply::Shipments(shipments) => {
                for shipment in &shipments {
                    self.receive(ledger, shipment)?;
                }
            }
        }
        Ok(())
    }

    fn conclude(&mut self, ledger: &mut Ledger) -> Result<Option<Tick>, MonitorError> {
        if self.topics.start_from(&self.run, ledger.origin()) {
            self.epoch.take_due(&mut self.topics);
        }
        if !self.has_begun {
            self.begin(ledger);
        }
        let Self { run, topics, epoch, directives, replica, .. } = self;
        if let Some(Replica { table, scanner }) = replica {
            epoch.file(0, scanner.open(table, epoch.until)?);
        }
        loop {
            *directives = epoch.replay(run, topics, ledger)?;
            if directives.is_empty() {
                epoch.minutes.end_epoch(run, topics.len(), ledger)?;
                return Ok(Some(epoch.until));
            }
            // The stand-ins are right here, so their rounds need no other worker.
            let Some(Replica { table, scanner }) = replica else { return Ok(None) };
            epoch.file(0, scanner.redirect(table, directives)?);
        }
    }

    fn series(&self) -> &[Series] {
        &self.run.catalog.series
    }

    fn retained(&self) -> Option<Vec<Retained>> {
        Some(self.run.catalog.retained.clone())
    }

    fn save(&mut self) -> StoredHub {
        let sites = self.replica.as_mut().map_or(Vec::new(), |Replica { table, scanner }| scanner.save(table));
        StoredHub { sites, ..self.topics.store(&self.run) }
    }
}
