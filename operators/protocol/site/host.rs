//! One worker's part in a monitor's rounds.

use std::sync::Arc;

use super::scanner::Scanner;
use super::shipping::Shipper;
use super::table::SiteTable;
use crate::job::MonitorError;
use crate::protocol::rounds::{Census, Host};
use crate::protocol::run::Run;
use crate::protocol::wire::{Reply, Task};
use crate::snapshot::StoredSite;

pub(crate) struct MonitorHost {
    pub(crate) table: SiteTable,
    runner: Runner,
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
            return Ok(Self { table: SiteTable::of_logs(run), runner: Runner::Shipper(Shipper::default()) });
        }
        let table = SiteTable::new(run, sites)?;
        Ok(Self { runner: Runner::Scanner(Scanner::new(&table)), table })
    }
}

impl Host<Task, Reply> for MonitorHost {
    fn census(&mut self) -> &mut Census {
        &mut self.table.census
    }

    fn work(&mut self, task: Task) -> Result<Reply, MonitorError> {
        let table = &mut self.table;
        match (&mut self.runner, task) {
            (Runner::Scanner(scanner), Task::Open { until }) => scanner.open(table, until).map(Reply::Scans),
            (Runner::Scanner(scanner), Task::Continue(directives)) => {
                scanner.redirect(table, &directives).map(Reply::Scans)
            }
            (Runner::Shipper(shipper), Task::Open { until }) => Ok(Reply::Shipments(shipper.ship(table, until))),
            (Runner::Shipper(_), Task::Continue(_)) => Err(MonitorError::Damaged),
        }
    }

    fn save(&mut self) -> Vec<StoredSite> {
        match &mut self.runner {
            Runner::Scanner(scanner) => scanner.save(&mut self.table),
            Runner::Shipper(_) => Vec::new(),
        }
    }
}
