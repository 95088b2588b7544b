//! One worker's part in a monitor's rounds.

use std::sync::Arc;

use super::forwarding::Forwarding;
use super::scanner::Scanner;
use super::shipping::Shipper;
use super::table::SiteTable;
use crate::Tick;
use crate::job::MonitorError;
use crate::protocol::rounds::{Census, Host};
use crate::protocol::run::Run;
use crate::protocol::wire::{Reply, Task};
use crate::snapshot::StoredSite;

pub(crate) struct MonitorHost {
    pub(crate) table: SiteTable,
    runner: Runner,
    /// The first tick of the open epoch.
    start: Tick,
}

/// What takes the table's sites through an epoch.
enum Runner {
    Scanner(Scanner),
    Shipper(Shipper),
}

impl MonitorHost {
    pub(in crate::protocol) fn new(run: Arc<Run>, sites: &[&StoredSite]) -> Result<Self, MonitorError> {
        if run.job.conduct.ships_rows {
            debug_assert!(sites.is_empty(), "they belong at the hub");
            return Ok(Self { table: SiteTable::of_logs(run), runner: Runner::Shipper(Shipper::default()), start: 0 });
        }
        let mut table = SiteTable::new(run, sites)?;
        table.forwarding = Forwarding::of(&table.run).map(Box::new);
        Ok(Self { runner: Runner::Scanner(Scanner::new(&table)), table, start: 0 })
    }
}

impl Host<Task, Reply> for MonitorHost {
    fn census(&mut self) -> &mut Census {
        &mut self.table.census
    }

    fn work(&mut self, task: Task) -> Result<Reply, MonitorError> {
        let table = &mut self.table;
        match (&mut self.runner, task) {
            (Runner::Scanner(scanner), Task::Open { until }) => {
                self.start = table.until;
                table.promote_leaving()?;
                let mut scans = scanner.open(table, until)?;
                table.forward(&mut scans);
                Ok(Reply::Scans(scans))
            }
            (Runner::Scanner(scanner), Task::Continue(directives)) => {
                table.promote_directed(&directives, self.start)?;
                scanner.redirect(table, &directives).map(Reply::Scans)
            }
            (Runner::Shipper(shipper), Task::Open { until }) => Ok(Reply::Shipments(shipper.ship(table, until))),
            (Runner::Shipper(_), Task::Continue(_)) => Err(MonitorError::Damaged),
        }
    }

    fn save(&mut self) -> Vec<StoredSite> {
        match &mut self.runner {
            Runner::Scanner(scanner) => {
                let mut sites = scanner.save(&mut self.table);
                sites.extend(self.table.store_forwarders());
                sites.sort_by_key(|stored| (stored.key.id, stored.site.id));
                sites
            }
            Runner::Shipper(_) => Vec::new(),
        }
    }
}
