//! An agent's windows as of a tick that stands, from which it can join afresh whenever the hub asks.

use super::backlog::{Backlog, Rows};
use crate::Tick;
use crate::dataflow::monitor::Monitor;
use crate::fleet::error::FleetError;
use crate::fleet::message::Counts;
use crate::job::{MonitorError, Snapshot};
use crate::protocol::relay::{Entry, Outpost};
use crate::protocol::{MonitorJob, outpost};
use crate::snapshot::{Catalog, Content, Header, Part, Past, StoredSite};

/// It has had every row before `tick` since it last forgot any, and no other.
#[derive(Default)]
pub(super) struct Keeper {
    pub(super) tick: Tick,
    /// Before this tick, its windows would need rows that it has forgotten.
    pub(super) whole_from: Tick,
    /// Says what its sites' contents are, once it has had a job.
    header: Option<Header>,
    sites: Sites,
}

enum Sites {
    /// Until the hub has given its terms.
    Stored(Vec<StoredSite>),
    Running(Monitor, Box<dyn Outpost>),
}

impl Default for Sites {
    fn default() -> Self {
        Self::Stored(Vec::new())
    }
}

impl Keeper {
    pub(super) fn restore(snapshot: &Snapshot) -> Result<Self, FleetError> {
        snapshot.check_version()?;
        let Part { header, sites, whole_from, .. } = Part::unseal(snapshot)?;
        let whole_from = whole_from.ok_or(FleetError::settings("the snapshot is not that of an agent"))?;
        Ok(Self { tick: header.tick, whole_from, header: Some(header), sites: Sites::Stored(sites) })
    }

    pub(super) fn snapshot(&mut self) -> Option<Snapshot> {
        let sites = self.stored_sites();
        let header = Header { tick: self.tick, has_rows: !sites.is_empty(), origin: None, ..self.header.clone()? };
        let part =
            Part { header, index: Some(0), roster: Vec::new(), sites, hub: None, whole_from: Some(self.whole_from) };
        Some(part.seal())
    }

    fn stored_sites(&mut self) -> Vec<StoredSite> {
        let mut sites = match &mut self.sites {
            Sites::Stored(sites) => sites.clone(),
            Sites::Running(_, outpost) => outpost.save(),
        };
        for site in &mut sites {
            site.cache = None;
        }
        sites
    }

    /// The past of a cold start at its tick.
    fn past(&self, header: &Header, job: &MonitorJob) -> Past {
        let has_rows = header.has_rows && self.tick > 0;
        Past::new(&Header { tick: self.tick, has_rows, cache_stamp: None, ..header.clone() }, &job.settings, None)
    }

    /// Takes up a job on the hub's terms. If its rows cannot meet those it forgets them, and returns their last tick.
    pub(super) fn adopt(
        &mut self,
        monitor: &Monitor,
        terms: Header,
        backlog: &Backlog,
    ) -> Result<Option<Tick>, MonitorError> {
        let lacking = backlog.lacks_through(monitor).filter(|&through| Some(through) > lack_of(&terms));
        let is_the_same =
            |own: &Header| (&own.job, &own.series, &own.retained) == (&terms.job, &terms.series, &terms.retained);
        if lacking.is_none()
            && self.header.as_ref().is_some_and(is_the_same)
            && matches!(self.sites, Sites::Running(..))
        {
            return Ok(None);
        }
        let converted = if lacking.is_none() { self.convert(monitor, &terms)? } else { None };
        let forgotten = converted.is_none().then(|| lacking.unwrap_or(0).max(self.tick.saturating_sub(1)));
        if let Some(through) = forgotten {
            let reaches = monitor.job.plan.lookbacks.iter().map(|lookback| lookback.reach().unwrap_or(lookback.lag));
            self.whole_from = through.saturating_add(reaches.max().unwrap_or(0).max(1));
        }
        let past = self.past(&terms, &monitor.job);
        let running = outpost(&monitor.job, &past, &converted.unwrap_or_default(), Entry::Never)?;
        self.sites = Sites::Running(monitor.clone(), running);
        self.header = Some(terms);
        Ok(forgotten)
    }

    /// Its sites with the contents that the terms list. `None` if they lack more than the terms allow for.
    fn convert(&mut self, monitor: &Monitor, terms: &Header) -> Result<Option<Vec<StoredSite>>, MonitorError> {
        let job = &monitor.job;
        let sites = self.stored_sites();
        let Some(own) = self.header.clone().filter(|_| !sites.is_empty()) else { return Ok(Some(sites)) };
        if own.job.fixed != terms.job.fixed {
            return Ok(None);
        }
        let own = Header { has_rows: true, origin: terms.origin, ..own };
        let past = Past { new_lack: lack_of(terms).max(self.tick.checked_sub(1)), ..self.past(&own, job) };
        let has = Catalog::new(&job.plan, &job.settings, Some(&past));
        let needs = Catalog::new(&job.plan, &job.settings, Some(&self.past(terms, job)));
        let suffices = has.rules.iter().zip(&needs.rules).all(|(has, needs)| {
            let is_in_time = has.first_tick <= needs.first_tick && has.gap_through <= needs.gap_through;
            is_in_time && has.skips_through == needs.skips_through
        });
        if !suffices {
            return Ok(None);
        }

        let mut sites = outpost(job, &past, &sites, Entry::Never)?.save();
        let places = needs.places_in(&has);
        let reorder =
            |contents: &mut Vec<Content>| *contents = places.iter().map(|&place| contents[place].clone()).collect();
        for site in &mut sites {
            reorder(&mut site.contents);
            for (_, contents) in site.groups.iter_mut().flat_map(|groups| &mut groups.tallies) {
                reorder(contents);
            }
        }
        Ok(Some(sites))
    }

    /// Moves on to a tick, given all the rows before it. Returns what they come to, and those that were bad.
    pub(super) fn advance(&mut self, until: Tick, rows: &[Rows]) -> Result<(Counts, Vec<MonitorError>), MonitorError> {
        let mut bad_rows = Vec::new();
        let Sites::Running(monitor, outpost) = &mut self.sites else { return Err(MonitorError::Damaged) };
        for rows in rows {
            outpost.enter(&*rows.fit(monitor, |bad| bad_rows.push(bad))?)?;
        }
        outpost.admit(until)?;
        let letter = outpost.next_letter();
        debug_assert!(letter.is_none(), "its sites never join");
        outpost.stand(until)?;
        self.tick = until;

        let news = outpost.census().take_news();
        let counts = Counts {
            rows: (rows.iter().map(|rows| rows.batch.ticks().len()).sum::<usize>() - bad_rows.len()) as u64,
            rejected_rows: bad_rows.len() as u64,
            windowed_rows: news.rows,
            shipping_bytes: news.shipping_bytes,
        };
        Ok((counts, bad_rows))
    }

    /// A copy of its sites, which join a hub at its tick.
    pub(super) fn join(&mut self, monitor: &Monitor, hub_began: Tick) -> Result<Box<dyn Outpost>, MonitorError> {
        let sites = self.stored_sites();
        let past = self.past(self.header.as_ref().ok_or(MonitorError::Damaged)?, &monitor.job);
        outpost(&monitor.job, &past, &sites, Entry::Relayed { hub_began })
    }
}

/// The last tick whose rows any rule does without.
fn lack_of(terms: &Header) -> Option<Tick> {
    let of_windows = terms.retained.iter().flatten().map(|retained| retained.lacks_through);
    terms.series.iter().map(|series| series.lacks_through).chain(of_windows).max().flatten()
}
