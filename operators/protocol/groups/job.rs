//! One run of a grouped job: what every host and the hub work out alike, from the job and its past.

use std::sync::Arc;

use super::layout::Layout;
use crate::Tick;
use crate::job::{Milestones, Settings, Strategy};
use crate::protocol::job::MonitorJob;
use crate::protocol::relay::Entry;
use crate::query::{Horizon, Plan};
use crate::snapshot::{Catalog, Past, Series};
use crate::synopses::{RandomizedWave, Window};
use crate::window::Folding;

pub(super) struct GroupRun {
    job: Arc<MonitorJob>,
    pub(super) catalog: Catalog,
    pub(super) layout: Layout,
    /// The snapshot's tick, or 0.
    pub(super) resumed_at: Tick,
    /// The same build and job wrote the snapshot. Otherwise each site joins afresh.
    pub(super) is_warm: bool,
    /// What the contents of that snapshot are.
    pub(super) saved_series: Vec<Series>,
    /// The first tick of this run at which each rule may be answered, and at which any may.
    pub(super) starts: Vec<Tick>,
    pub(super) start: Tick,
    pub(super) milestones: Milestones,
    /// Each tick through which a change of rules left some rule's window of rows without its sums, in order.
    pub(super) lacks: Vec<Tick>,
    /// It holds nothing, and only says which levels of a distinct count's sample an item is on.
    pub(super) sampler: Option<RandomizedWave>,
}

impl GroupRun {
    pub(super) fn new(job: Arc<MonitorJob>, past: Option<&Past>) -> Arc<Self> {
        Self::entering(job, past, Entry::InRounds)
    }

    pub(super) fn entering(job: Arc<MonitorJob>, past: Option<&Past>, entry: Entry) -> Arc<Self> {
        let MonitorJob { plan, settings, stamp, .. } = &*job;
        let catalog = Catalog::new(plan, settings, past);
        let resumed_at = past.map_or(0, |past| past.header.tick);
        let starts: Vec<Tick> =
            catalog.rules.iter().map(|rule| rule.first_tick.max(settings.tick_from(resumed_at))).collect();
        let mut lacks: Vec<Tick> = catalog.rules.iter().filter_map(|rule| rule.gap_through).collect();
        lacks.sort_unstable();
        Arc::new(Self {
            layout: Layout::new(plan, &catalog),
            resumed_at,
            is_warm: past.is_some_and(|past| past.is_warm_for(stamp)),
            saved_series: past.map_or(Vec::new(), |past| past.header.series.clone()),
            start: if entry == Entry::Never { Tick::MAX } else { starts.iter().copied().min().unwrap_or(0) },
            starts,
            milestones: Milestones::new(&plan.rules, settings),
            lacks,
            sampler: RandomizedWave::new(settings.accuracy, Window::All).ok(),
            catalog,
            job,
        })
    }

    pub(super) fn plan(&self) -> &Plan {
        &self.job.plan
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.job.settings
    }

    #[inline]
    pub(super) fn horizon(&self) -> Horizon {
        self.settings().horizon
    }

    pub(super) fn folding(&self) -> &Folding {
        &self.job.folding
    }

    /// What the contents of its own snapshots are.
    pub(super) fn series(&self) -> &[Series] {
        &self.catalog.series
    }

    /// Whether sites ship their rows from the first on, and never stop.
    pub(super) fn ships_rows(&self) -> bool {
        self.settings().strategy == Strategy::Central
    }
}
