//! When to look for a better zone although the one in force still proves the answer.

use serde::{Deserialize, Serialize};

use crate::geometry::Zone;

/// How many reports for each site a new zone gets before its first review, at the least and at the most.
const LEAST_PATIENCE: f64 = 2.0;
const MOST_PATIENCE: f64 = 50.0;
/// How patience grows with each review that finds nothing.
const PATIENCE_GROWTH: f64 = 1.2;
/// The longest wait between reviews is so many times the wait for the first, and at least so many reports.
const LONGEST_WAIT: f64 = 4.0;
const LONGEST_WAIT_FLOOR: f64 = 64.0;
/// A roomy proof brings a review forward, but only once the reports have grown by this factor since the last.
const ROOMY_GROWTH: f64 = 1.1;
/// What a message costs besides its payload, in bytes: about a packet's headers.
const MESSAGE_OVERHEAD: f64 = 100.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Reviews {
    /// The reports since the last broadcast, and their bytes.
    reports: f64,
    bytes: f64,
    /// How many of those there were at the last review, and will be at the next.
    last: f64,
    next: f64,
    patience: f64,
}

impl Reviews {
    pub(super) fn new() -> Self {
        Self { reports: 0.0, bytes: 0.0, last: 0.0, next: 0.0, patience: LEAST_PATIENCE }
    }

    /// Starts counting anew, after a broadcast to so many sites.
    pub(super) fn restart(&mut self, sites: usize) {
        *self = Self { next: self.patience * sites as f64, patience: self.patience, ..Self::new() };
    }

    pub(super) fn count(&mut self, bytes: usize) {
        self.reports += 1.0;
        self.bytes += bytes as f64;
    }

    /// How many reports there have been since the last broadcast.
    pub(super) fn reports(&self) -> f64 {
        self.reports
    }

    /// `is_roomy` says that far more than the zone has been proved.
    pub(super) fn is_due(&self, sites: usize, is_roomy: bool) -> bool {
        let sites = sites as f64;
        let is_early = is_roomy && self.reports >= self.last * ROOMY_GROWTH + sites / 2.0;
        // With fewer reports than sites, no zone could have paid for its broadcast.
        (self.reports >= self.next || is_early) && self.reports >= sites.max(2.0)
    }

    pub(super) fn reports_until_due(&self) -> f64 {
        self.next - self.reports
    }

    /// Notes a review, and schedules the next. Each takes time in step with the vector's size.
    pub(super) fn begin(&mut self, sites: usize, vector_size: usize) {
        let for_sites = (self.patience * LONGEST_WAIT * sites as f64).max(LONGEST_WAIT_FLOOR);
        let longest = for_sites + self.patience * vector_size as f64;
        self.last = self.reports;
        self.next = self.reports + (self.reports / 2.0).min(longest);
    }

    /// Reviews come less often the longer they find nothing.
    pub(super) fn end(&mut self, found_better: bool) {
        self.patience =
            if found_better { LEAST_PATIENCE } else { (self.patience * PATIENCE_GROWTH).min(MOST_PATIENCE) };
    }

    /// The mean size of those reports.
    pub(super) fn report_bytes(&self) -> f64 {
        self.bytes / self.reports.max(1.0)
    }

    /// A broadcast's cost in reports, counting messages and, where a zone is far larger than a report, bytes.
    pub(super) fn price<'a>(&self, sites: usize, zones: impl IntoIterator<Item = &'a Zone>) -> f64 {
        // A listed cell takes about a byte.
        let listed: usize = zones.into_iter().flat_map(|zone| &zone.cells.lanes).map(|lane| lane.listed.len()).sum();
        sites as f64 * (listed as f64 / (self.report_bytes() + MESSAGE_OVERHEAD)).max(1.0)
    }
}
