//! One run of a monitor's job: from its first row, or from a snapshot.

use std::sync::Arc;

use super::job::MonitorJob;
use super::relay::Entry;
use super::wire::{Report, Section};
use crate::Tick;
use crate::geometry::Change;
use crate::job::{Milestones, Settings};
use crate::query::{Bundle, Part, RulePlan};
use crate::snapshot::{Catalog, Past, RuleSeries};
use crate::synopses::{SynopsisError, Window};
use crate::window::{Waves, Windows};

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
    /// Every rule is in just one. Normally that is the same for all.
    pub(super) bundles: Vec<Bundle>,
    /// One for each bundle.
    pub(super) timings: Vec<Timing>,
}

/// Which rows a bundle's rules count, and from when they are answered.
#[derive(Clone, Debug)]
pub(super) struct Timing {
    /// If a change of rules added its sums: the last tick whose rows are missing from its windows of rows.
    pub(super) gap_through: Option<Tick>,
    /// The same for its totals, which then count from after those rows.
    pub(super) skips_through: Option<Tick>,
    /// The first tick that it can answer, as far as that is the same for all sites.
    pub(super) first_tick: Tick,
    /// The tick at which its sites join in this run, if they have rows by then and are not members yet.
    pub(super) start: Tick,
    /// The same as the hub has it. Rows that are shipped with earlier ticks are taken to have been sent then.
    pub(super) hub_start: Tick,
    /// Its sites go through the hub's own epochs.
    pub(super) shares_epochs: bool,
    pub(super) windows: Windows,
    /// The place and the size of each window of rows that it uses.
    pub(super) row_windows: Vec<(usize, u64)>,
    pub(super) milestones: Milestones,
}

impl Timing {
    fn new(bundle: &Bundle, series: &RuleSeries, settings: &Settings, resumed_at: Tick, entry: Entry) -> Self {
        let plans: Vec<&RulePlan> = bundle.parts.iter().map(|part| &part.plan).collect();
        let mut row_windows = Vec::new();
        for (place, lookback) in plans[0].lookbacks.iter().enumerate() {
            if let Window::Rows(size) = lookback.window
                && plans.iter().any(|plan| plan.used.contains(&place))
            {
                row_windows.push((place, size));
            }
        }
        let start_from = |tick| series.first_tick.max(settings.tick_from(tick));
        let (start, hub_start) = match entry {
            Entry::InRounds => (start_from(resumed_at), start_from(resumed_at)),
            Entry::Relayed { hub_began } => (start_from(resumed_at), start_from(hub_began)),
            Entry::Never => (Tick::MAX, Tick::MAX),
        };
        Self {
            gap_through: series.gap_through,
            skips_through: series.skips_through,
            first_tick: series.first_tick,
            start,
            hub_start,
            shares_epochs: entry == Entry::InRounds,
            windows: Windows::new(&plans, series.skips_through),
            row_windows,
            milestones: Milestones::new(plans, settings),
        }
    }
}

/// One of a run's bundles.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) run: &'a Run,
    pub(super) bundle: usize,
    /// The tick of the job's first row, if it has had one.
    pub(super) origin: Option<Tick>,
}

impl<'a> Scope<'a> {
    pub(super) fn bundle(self) -> &'a Bundle {
        &self.run.bundles[self.bundle]
    }

    pub(super) fn timing(self) -> &'a Timing {
        &self.run.timings[self.bundle]
    }
}

impl Run {
    pub(crate) fn new(job: Arc<MonitorJob>, past: Option<&Past>) -> Arc<Self> {
        Self::entering(job, past, Entry::InRounds)
    }

    pub(super) fn entering(job: Arc<MonitorJob>, past: Option<&Past>, entry: Entry) -> Arc<Self> {
        let MonitorJob { plan, settings, stamp, .. } = &*job;
        let catalog = Catalog::new(plan, settings, past);
        let resumed_at = past.map_or(0, |past| past.header.tick);
        let bundles: Vec<Bundle> = alike_rules(&job, &catalog).iter().map(|rules| Bundle::new(plan, rules)).collect();
        let timing =
            |bundle: &Bundle| Timing::new(bundle, &catalog.rules[bundle.first_rule(0)], settings, resumed_at, entry);
        Arc::new(Self {
            resumed_at,
            is_warm: past.is_some_and(|past| past.is_warm_for(stamp)),
            timings: bundles.iter().map(timing).collect(),
            bundles,
            catalog,
            job,
        })
    }

    /// Each part's waves at a site that has had no rows, or none at all if no part has any.
    pub(super) fn blank_waves(&self, bundle: usize) -> Result<Vec<Waves>, SynopsisError> {
        let blank = |part: &Part| Waves::new(&part.plan, &self.job.settings);
        let waves: Vec<Waves> = self.bundles[bundle].parts.iter().map(blank).collect::<Result<_, _>>()?;
        Ok(if waves.iter().all(Waves::is_empty) { Vec::new() } else { waves })
    }

    /// For a baseline: the size of a report of a change in the first rule's vector, one tick after the last.
    pub(crate) fn report_bytes(&self, change: Change) -> u64 {
        let sections = [Section { change, ..Section::default() }].into();
        let mut bytes = Vec::new();
        Report { tick: 1, sections, ..Report::default() }.encode(
            &self.bundles[0].parts,
            &self.job.format,
            0,
            &mut bytes,
        );
        bytes.len() as u64
    }
}

/// The rules that can share messages, which are those whose sums are whole from the same tick.
fn alike_rules(job: &MonitorJob, catalog: &Catalog) -> Vec<Vec<usize>> {
    let times_of = |series: &RuleSeries| (series.first_tick, series.gap_through, series.skips_through);
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (rule, series) in catalog.rules.iter().enumerate() {
        let is_alike = |group: &&mut Vec<usize>| times_of(&catalog.rules[group[0]]) == times_of(series);
        match groups.iter_mut().find(is_alike).filter(|_| !job.conduct.keeps_topics_apart) {
            Some(group) => group.push(rule),
            None => groups.push(vec![rule]),
        }
    }
    groups
}
