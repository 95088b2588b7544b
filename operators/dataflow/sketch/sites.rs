//! The sites of one worker, with no I/O or timely.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::config::Job;
use super::kept::Kept;
use super::round::{Arrival, CheckIn, Report, Round, widen};
use crate::protocol::batch::{Entry, ROWS_AT_ONCE, check_tick};
use crate::protocol::job::LINGER;
use crate::protocol::label::Name;
use crate::synopses::{Item, SynopsisError};
use crate::{Batch, Label, MonitorError, Resource, Snapshot, Tick};

/// One site's synopsis for one key.
#[derive(Serialize, Deserialize)]
struct Site {
    name: Name,
    key: Name,
    kept: Kept,
    rows: u64,
    /// The tick from which it has been silent for so long that it no longer reports.
    dormant_from: Tick,
}

impl Site {
    fn blame(&self, tick: Tick, error: SynopsisError) -> Stop {
        (tick, MonitorError::BadRow { tick, site: self.name.to_string(), problem: error.to_string() })
    }
}

/// An error, and the first tick that it leaves with no answer.
type Stop = (Tick, MonitorError);

pub(super) struct Sites {
    job: Arc<Job>,
    /// By key, and then by site.
    groups: HashMap<u64, HashMap<u64, Site>>,
    announced: HashSet<u64>,
    /// Sorted batches, each with its first row not yet taken in: by that row's tick, and then in order of arrival.
    waiting: BTreeMap<(Tick, u64), (Arc<Batch>, usize)>,
    arrivals: u64,
    /// The end of the latest round, before which no row may lie.
    until: Tick,
    next_sweep: Tick,
    news: CheckIn,
}

impl Sites {
    pub(super) fn new(job: Arc<Job>) -> Self {
        let (groups, announced, waiting, news) = Default::default();
        Self { job, groups, announced, waiting, arrivals: 0, until: 0, next_sweep: 0, news }
    }

    /// Holds a batch until a round takes its rows, and notes it in `arrival`.
    pub(super) fn enter(
        &mut self,
        mut batch: Arc<Batch>,
        timestamp: Tick,
        arrival: &mut Arrival,
    ) -> Result<(), MonitorError> {
        batch.check_columns(&self.job.call.columns)?;
        arrival.halts |= batch.halts;
        arrival.assumed.extend(batch.assumed);
        if !batch.ticks().is_sorted() {
            let mut order: Vec<usize> = (0..batch.ticks().len()).collect();
            order.sort_by_key(|&row| batch.ticks()[row]);
            batch = Arc::new(batch.pick(&order));
        }
        let Some((&first, &last)) = batch.ticks().first().zip(batch.ticks().last()) else { return Ok(()) };
        if batch.keys.is_some() != self.job.settings.keyed {
            return Err(MonitorError::Mismatch { problem: "they must have keys just if the sketch is keyed".into() });
        }
        let floor = timestamp.max(self.until);
        widen(&mut arrival.extent, Some((check_tick(first, floor)?, check_tick(last, floor)?)));
        self.arrivals += 1;
        self.waiting.insert((first, self.arrivals), (batch, 0));
        Ok(())
    }

    pub(super) fn open(&mut self, round: &Round) -> CheckIn {
        self.until = round.until;
        let reported = round.due.iter().try_for_each(|&tick| {
            self.take_rows(round.until.min(tick.saturating_add(1)))?;
            self.report(tick)
        });
        self.news.failure = reported.and_then(|()| self.take_rows(round.until)).err();
        std::mem::take(&mut self.news)
    }

    /// Takes in the rows before `until`, in order of tick and then of arrival.
    fn take_rows(&mut self, until: Tick) -> Result<(), Stop> {
        while let Some(entry) = self.waiting.first_entry().filter(|entry| entry.key().0 < until) {
            let ((_, turn), (batch, start)) = entry.remove_entry();
            let bound = self.waiting.keys().next().map_or((until, 0), |&next| next.min((until, 0)));
            let run = batch.ticks()[start..].partition_point(|&tick| (tick, turn) < bound);
            let end = start + run.min(ROWS_AT_ONCE);
            self.update(&batch, start..end)?;
            if let Some(&next) = batch.ticks().get(end) {
                self.waiting.insert((next, turn), (batch, end));
            }
        }
        Ok(())
    }

    fn update(&mut self, batch: &Batch, rows: Range<usize>) -> Result<(), Stop> {
        let job = self.job.clone();
        let evaluated = job.call.evaluate(&batch.table, rows.clone());
        self.news.latest = batch.ticks()[rows.clone()].last().copied();
        for (index, row) in rows.enumerate() {
            let Some(arguments) = evaluated.row(index) else { continue };
            let (tick, name) = (batch.ticks()[row], batch.sites.get(row));
            let key = batch.keys.as_ref().map(|keys| keys.get(row));
            self.news.rows += 1;
            let site =
                match self.groups.get_mut(&key.map_or(0, |key| key.id())).and_then(|sites| sites.get_mut(&name.id())) {
                    Some(site) => site,
                    None => self.admit(tick, name, key).map_err(|error| (tick, error))?,
                };
            let id = || Item::from(site.name.id).and(site.rows);
            if let Err(error) = site.kept.update(job.recipe.function, tick, arguments, id) {
                return Err(site.blame(tick, error));
            }
            (site.rows, site.dormant_from) = (site.rows + 1, job.settings.spans_after(tick, LINGER));
        }
        Ok(())
    }

    /// Only a new site or key takes more room, so this is also when dormant ones are forgotten.
    #[cold]
    fn admit(&mut self, tick: Tick, name: Entry, key: Option<Entry>) -> Result<&mut Site, MonitorError> {
        let is_full = self.job.settings.within(Resource::Keys, self.groups.len() + 1).is_err();
        let key = key.as_ref().map(Name::of).unwrap_or_default();
        if !self.job.blank.0.remembers() && (tick >= self.next_sweep || is_full && !self.groups.contains_key(&key.id)) {
            self.next_sweep = self.job.settings.spans_after(tick, 1);
            self.groups.retain(|_, sites| {
                sites.retain(|_, site| tick < site.dormant_from);
                !sites.is_empty()
            });
        }
        self.house(Site { name: Name::of(&name), key, kept: self.job.blank.0.clone(), rows: 0, dormant_from: tick })
    }

    fn house(&mut self, site: Site) -> Result<&mut Site, MonitorError> {
        if self.announced.insert(site.name.id) {
            self.news.new_sites.push(site.name.clone());
        }
        self.job.settings.within(Resource::Sites, self.announced.len())?;
        self.job
            .settings
            .within(Resource::Keys, self.groups.len() + usize::from(!self.groups.contains_key(&site.key.id)))?;
        Ok(self.groups.entry(site.key.id).or_default().entry(site.name.id).or_insert(site))
    }

    fn report(&mut self, tick: Tick) -> Result<(), Stop> {
        for site in self.groups.values_mut().flat_map(HashMap::values_mut).filter(|site| tick < site.dormant_from) {
            let summary = site.kept.summarize(tick, self.job.recipe.decay).and_then(|summary| summary.encode());
            let summary = summary.map_err(|error| site.blame(tick, error))?;
            self.news.reports.push(Report { tick, key: site.key.text.clone(), site: site.name.id, summary });
        }
        Ok(())
    }

    pub(super) fn save(&self, coordinator: Option<Vec<u8>>) -> Snapshot {
        let mut sites: Vec<&Site> = self.groups.values().flat_map(HashMap::values).collect();
        sites.sort_unstable_by_key(|site| (site.key.id, site.name.id));
        let sites = sites.iter().map(|site| (site.name.id, postcard::to_stdvec(site).unwrap_or_default())).collect();
        Snapshot { version: Snapshot::VERSION, tick: self.until, sites, coordinator }
    }

    /// Takes from a snapshot the sites that `is_here` picks.
    pub(super) fn restore(&mut self, snapshot: &Snapshot, is_here: impl Fn(u64) -> bool) -> Result<(), MonitorError> {
        self.until = snapshot.tick;
        let kind = std::mem::discriminant(&self.job.blank.0);
        snapshot.sites.iter().filter(|(site, _)| is_here(*site)).try_for_each(|(_, bytes)| {
            let site =
                postcard::from_bytes::<Site>(bytes).ok().filter(|site| std::mem::discriminant(&site.kept) == kind);
            self.house(site.ok_or(MonitorError::Damaged)?).map(drop)
        })
    }
}
