//! What the coordinator knows of a job, and how it combines the sites' reports into answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::SketchAnswer;
use super::config::Job;
use super::recipe::Recipe;
use super::round::Report;
use crate::protocol::label::Name;
use crate::{Cost, Event, MonitorError, Resource, Tick};

/// The coordinator's part of a snapshot.
#[derive(Serialize, Deserialize)]
pub(super) struct Ledger {
    pub(super) recipe: Recipe,
    /// The rows before this tick have been taken in.
    pub(super) now: Tick,
    /// The least and greatest ticks of the rows that have arrived, and the greatest of those taken in.
    pub(super) extent: Option<(Tick, Tick)>,
    pub(super) latest: Option<Tick>,
    pub(super) assumed: Vec<(Tick, Tick)>,
    pub(super) cost: Cost,
    sites: BTreeMap<u64, Arc<str>>,
    /// Each site's worker, which may be another after a restart.
    #[serde(skip)]
    homes: BTreeMap<u64, usize>,
    /// When tracing: the keys of the latest answers.
    #[serde(skip)]
    keys: BTreeSet<Arc<str>>,
}

impl Ledger {
    pub(super) fn new(recipe: Recipe) -> Self {
        let (assumed, cost, sites, homes, keys) = Default::default();
        Self { recipe, now: 0, extent: None, latest: None, assumed, cost, sites, homes, keys }
    }

    pub(super) fn enrol(&mut self, job: &Job, site: Name, worker: usize) -> Result<(), MonitorError> {
        if self.homes.insert(site.id, worker).is_some_and(|home| home != worker) {
            return Err(MonitorError::SplitSite { site: site.to_string() });
        }
        self.sites.insert(site.id, site.text);
        self.cost.sites = self.sites.len() as u64;
        job.settings.within(Resource::Sites, self.sites.len())
    }

    /// Answers a tick from all of its reports, in order of key and then of site.
    pub(super) fn answer(
        &mut self,
        job: &Job,
        tick: Tick,
        reports: &[Report],
        events: &mut Vec<Event>,
    ) -> Result<(), MonitorError> {
        if !job.settings.keyed {
            events.push(self.combine(job, tick, None, reports)?);
            return Ok(());
        }
        let groups: Vec<_> = reports.chunk_by(|a, b| a.key == b.key).collect();
        job.settings.within(Resource::Keys, groups.len())?;
        for group in &groups {
            events.push(self.combine(job, tick, Some(group[0].key.clone()), group)?);
        }
        if job.settings.traced {
            let before = std::mem::replace(&mut self.keys, groups.iter().map(|group| group[0].key.clone()).collect());
            events.extend(before.difference(&self.keys).map(|key| Event::Forgotten { rule: 0, key: key.clone() }));
        }
        Ok(())
    }

    fn combine(
        &mut self,
        job: &Job,
        tick: Tick,
        key: Option<Arc<str>>,
        reports: &[Report],
    ) -> Result<Event, MonitorError> {
        let mut total = job.blank.1.clone();
        for report in reports {
            total.absorb(&report.summary).map_err(|error| {
                let site = self.sites.get(&report.site).map(|name| name.to_string()).unwrap_or_default();
                MonitorError::BadRow { tick, site, problem: error.to_string() }
            })?;
            self.cost.messages += 1;
            self.cost.payload_bytes += postcard::to_stdvec(report).map_or(0, |bytes| bytes.len() as u64);
        }
        let value = total.evaluate(self.recipe.function).map_err(|_| MonitorError::Damaged)?;
        let partial = self.assumed.iter().any(|&(from, until)| (from..until).contains(&tick));
        Ok(Event::Sketch(SketchAnswer { tick, key, value, partial }))
    }
}
