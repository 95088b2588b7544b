//! One worker's part in a grouped job's rounds.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::arrivals::Arrivals;
use super::intake::Intake;
use super::reporter::Site;
use crate::Tick;
use crate::job::{Batch, Label, MonitorError, Name, ReadyRow, Resource, SnapshotError, check_tick};
use crate::protocol::agenda::Agenda;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::wire::{Reply, Task};
use crate::protocol::rounds::{Census, Host};
use crate::snapshot::StoredSite;

/// A site's *place* is its index in `sites`.
pub(crate) struct GroupHost {
    pub(super) run: Arc<GroupRun>,
    pub(super) sites: Vec<Hosted>,
    pub(super) places: HashMap<u64, usize>,
    /// The places of the sites that have arrivals or open panes, and of those that have done anything in the open epoch.
    fed: Vec<usize>,
    pub(super) active: Vec<usize>,
    /// Each site, by the next tick at which it has work.
    pub(super) agenda: Agenda<usize>,
    pub(super) census: Census,
    /// The end of the latest epoch, before which no row may lie.
    pub(super) until: Tick,
}

pub(super) struct Hosted {
    pub(super) name: Name,
    pub(super) site: Site,
    arrivals: Arrivals,
    intake: Intake,
    /// In a fleet: the last tick that it has applied on a guess.
    pub(super) guessed_through: Option<Tick>,
    /// Whether it is on each of the host's two lists.
    is_fed: bool,
    pub(super) is_active: bool,
}

impl GroupHost {
    pub(in crate::protocol::groups) fn new(run: Arc<GroupRun>, stored: &[&StoredSite]) -> Result<Self, MonitorError> {
        let mut host = Self {
            until: run.resumed_at,
            run,
            sites: Vec::new(),
            places: HashMap::default(),
            fed: Vec::new(),
            active: Vec::new(),
            agenda: Agenda::default(),
            census: Census::default(),
        };
        for stored in stored {
            if host.places.contains_key(&stored.site.id) {
                return Err(SnapshotError::Mixed.into());
            }
            let place = host.insert((&stored.site).into(), Site::restore(&host.run, stored)?)?;
            host.sites[place].intake = Intake::restore(&host.run, stored)?;
            host.feed(place);
            host.schedule(place);
        }
        Ok(host)
    }

    fn insert(&mut self, name: Name, site: Site) -> Result<usize, MonitorError> {
        self.census.enrol(&name, self.run.settings())?;
        self.places.insert(name.id, self.sites.len());
        self.sites.push(Hosted {
            name,
            site,
            arrivals: Arrivals::default(),
            intake: Intake::default(),
            guessed_through: None,
            is_fed: false,
            is_active: false,
        });
        Ok(self.sites.len() - 1)
    }

    /// Takes the rows that pass the job's filter. None may lie before `timestamp`, or in an epoch that has been opened.
    pub(crate) fn enter(&mut self, batch: &Batch, timestamp: Tick) -> Result<(), MonitorError> {
        let ticks = batch.ticks();
        if let Some((&first, &last)) = ticks.iter().min().zip(ticks.iter().max()) {
            self.census.begin(check_tick(first, timestamp.max(self.until))?);
            self.census.reach(check_tick(last, timestamp)?);
            if batch.keys.is_none() {
                return Err(MonitorError::mismatch("a row has no key"));
            }
        }
        self.census.assume(batch.assumed);

        let run = self.run.clone();
        let mut outcome = Ok(());
        batch.for_each(run.plan(), |row| {
            if outcome.is_ok() {
                outcome = self.enter_row(batch, &row);
            }
        })?;
        outcome
    }

    fn enter_row(&mut self, batch: &Batch, row: &ReadyRow) -> Result<(), MonitorError> {
        if i32::try_from(row.weight).is_err() {
            return Err(MonitorError::bad_row(row.tick, row.site, "a row's multiplicity is above the limit of 2^31"));
        }
        if row.weight == 0 {
            return Ok(());
        }
        let place = match self.places.get(&row.site.id()) {
            Some(&place) => place,
            None => self.insert(Name::of(&row.site), Site::new(&self.run))?,
        };
        self.feed(place).push(batch, row);
        Ok(())
    }

    fn feed(&mut self, place: usize) -> &mut Arrivals {
        let hosted = &mut self.sites[place];
        if !std::mem::replace(&mut hosted.is_fed, true) {
            self.fed.push(place);
        }
        &mut hosted.arrivals
    }

    /// Lets the last epoch stand.
    fn commit(&mut self) -> Result<(), MonitorError> {
        for place in self.active.drain(..) {
            let hosted = &mut self.sites[place];
            hosted.is_active = false;
            hosted.site.commit(&self.run);
            self.run.settings().within(Resource::Keys, hosted.site.key_count())?;
        }
        Ok(())
    }

    /// Moves an epoch's rows into their sites' logs.
    pub(super) fn admit(&mut self, until: Tick) {
        self.until = until;
        let run = self.run.clone();
        for place in std::mem::take(&mut self.fed) {
            let Hosted { site, arrivals, intake, is_fed, .. } = &mut self.sites[place];
            arrivals.take_before(run.plan(), until, |row, keys| {
                intake.take(&run, &mut site.window, row, keys);
                self.census.count_rows(1);
            });
            intake.close_before(&run, &mut site.window, until);
            self.census.count_shipping(std::mem::take(&mut intake.shipping_bytes));
            *is_fed = !arrivals.is_empty() || intake.has_open_panes();
            if *is_fed {
                self.fed.push(place);
            }
            self.schedule(place);
        }
    }

    pub(super) fn schedule(&mut self, place: usize) {
        self.agenda.set(place, self.sites[place].site.next_tick(&self.run));
    }

    pub(super) fn activate(&mut self, place: usize) -> &mut Site {
        let hosted = &mut self.sites[place];
        if !std::mem::replace(&mut hosted.is_active, true) {
            self.active.push(place);
        }
        &mut hosted.site
    }
}

impl Host<Task, Reply> for GroupHost {
    fn census(&mut self) -> &mut Census {
        &mut self.census
    }

    fn work(&mut self, task: Task) -> Result<Reply, MonitorError> {
        if let Some(until) = task.opens_until {
            self.commit()?;
            self.admit(until);
        }
        let run = self.run.clone();
        let mut outboxes = BTreeMap::<usize, Vec<u8>>::new();
        for (site, command) in &task.commands {
            // Until a site of an earlier run has had a row in this one, the hub does not know whose it is.
            let Some(&place) = self.places.get(site) else { continue };
            let outbox = outboxes.entry(place).or_default();
            self.activate(place).obey(&run, task.commanded_at, command, outbox).ok_or(MonitorError::Damaged)?;
            self.schedule(place);
        }
        while let Some(place) = self.agenda.pop_before(task.horizon) {
            self.activate(place).advance(&run, task.horizon, outboxes.entry(place).or_default());
            self.schedule(place);
        }
        let said = outboxes.into_iter().filter(|(_, outbox)| !outbox.is_empty());
        Ok(said.map(|(place, outbox)| (self.sites[place].name.id, outbox.into())).collect())
    }

    fn save(&mut self) -> Vec<StoredSite> {
        for &place in &self.active {
            self.sites[place].site.commit(&self.run);
        }
        let store = |Hosted { name, site, intake, .. }: &Hosted| {
            intake.store(&self.run, self.until, site.store(&self.run, name))
        };
        let has_anything = |hosted: &&Hosted| hosted.site.has_had_rows() || hosted.intake.has_open_panes();
        let mut stored: Vec<StoredSite> = self.sites.iter().filter(has_anything).map(store).collect();
        stored.sort_unstable_by_key(|stored| stored.site.id);
        stored
    }
}
