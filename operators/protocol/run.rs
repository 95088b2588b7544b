//! One run of a monitor's job: from its first row, or from a snapshot.

use std::sync::Arc;

use super::job::MonitorJob;
use crate::Tick;
use crate::snapshot::{Catalog, Past};
use crate::synopses::Window;

/// Every host and the hub work this out alike, from the job and its past.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) job: Arc<MonitorJob>,
    /// The snapshot's tick, or 0.
    pub(super) resumed_at: Tick,
    /// The same build and job wrote the snapshot, so the protocol goes on from its caches. Otherwise the start is
    /// *cold*: each site joins afresh with its whole window, by the path that a new site takes.
    pub(super) is_warm: bool,
    pub(super) catalog: Catalog,
    /// For each rule, the first tick that it can answer, as far as that is the same for all sites.
    pub(super) first_ticks: Vec<Tick>,
}

impl Run {
    pub(crate) fn new(job: Arc<MonitorJob>, past: Option<&Past>) -> Arc<Self> {
        let MonitorJob { plan, settings, stamp, .. } = &*job;
        let catalog = match past {
            Some(past) => Catalog::new(plan, settings, &past.header.series, past.new_lack),
            None => Catalog::fresh(plan, settings),
        };
        let first_tick = |lacks_through: Option<Tick>| {
            let whole = lacks_through.map(|through| match settings.window {
                Window::Span(span) => through.saturating_add(span),
                // In a window of rows, each site then says for itself when its own is whole.
                Window::Rows(_) | Window::All => through.saturating_add(1),
            });
            whole.max(settings.from).unwrap_or(0)
        };
        Arc::new(Self {
            resumed_at: past.map_or(0, |past| past.header.tick),
            is_warm: past.is_some_and(|past| past.header.cache_stamp == Some(stamp.cache_stamp())),
            first_ticks: catalog.rules.iter().map(|series| first_tick(series.lacks_through)).collect(),
            catalog,
            job,
        })
    }

    /// The tick at which a rule's sites join in this run, if they have rows by then and are not members yet.
    pub(super) fn start(&self, rule: usize) -> Tick {
        self.first_ticks[rule].max(self.resumed_at)
    }

    /// The last tick whose rows are missing from a rule's sums, if a change of rules added them.
    pub(super) fn lacks_through(&self, rule: usize) -> Option<Tick> {
        self.catalog.rules[rule].lacks_through
    }
}
