//! One worker's part in a monitor's rounds.

use std::sync::Arc;

use super::scanner::Scanner;
use super::table::SiteTable;
use crate::job::MonitorError;
use crate::protocol::rounds::{Census, Host};
use crate::protocol::run::Run;
use crate::protocol::wire::{Reply, Task};
use crate::snapshot::StoredSite;

pub(crate) struct MonitorHost {
    pub(crate) table: SiteTable,
    /// `None` if it ships its rows, and so keeps nothing from one epoch to the next.
    scanner: Option<Scanner>,
}

impl MonitorHost {
    pub(in crate::protocol) fn new(run: Arc<Run>, sites: &[&StoredSite]) -> Result<Self, MonitorError> {
        if run.job.conduct.ships_rows {
            debug_assert!(sites.is_empty(), "they belong at the hub");
            return Ok(Self { table: SiteTable::of_logs(run), scanner: None });
        }
        let table = SiteTable::new(run, sites)?;
        Ok(Self { scanner: Some(Scanner::new(&table)), table })
    }
}

impl Host<Task, Reply> for MonitorHost {
    fn census(&mut self) -> &mut Census {
        &mut self.table.census
    }

    fn work(&mut self, task: Task) -> Result<Reply, MonitorError> {
        match (&mut self.scanner, task) {
            (Some(scanner), Task::Open { until }) => scanner.open(&mut self.table, until).map(Reply::Scans),
            (Some(scanner), Task::Continue(directives)) => {
                scanner.redirect(&mut self.table, &directives).map(Reply::Scans)
            }
            (None, Task::Open { until }) => Ok(Reply::Shipments(self.table.ship(until))),
            (None, Task::Continue(_)) => Err(MonitorError::Damaged),
        }
    }

    fn save(&mut self) -> Vec<StoredSite> {
        self.scanner.as_mut().map_or(Vec::new(), |scanner| scanner.save(&mut self.table))
    }
}
