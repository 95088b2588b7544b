//! The sites on one worker, and how to find each.

use std::sync::Arc;

use foldhash::HashMap;

use super::forwarding::{Address, Forwarding};
use super::hopper::Hopper;
use super::state::{BundleState, SiteState};
use crate::Tick;
use crate::job::{LINGER, Label, MonitorError, Name, Resource, SnapshotError};
use crate::protocol::rounds::Census;
use crate::protocol::run::Run;
use crate::protocol::wire::{Allowance, Sender};
use crate::snapshot::StoredSite;
use crate::window::Log;

/// Sites with smaller ids than this, and no key, are found in a list rather than by hashing.
const NUMBERED_SITES: u64 = 1 << 16;
/// From so many sites and keys on, rows go through a hopper. In tests they nearly always do.
const MANY_SITES: usize = if cfg!(test) { 4 } else { 2048 };
/// A place that is out of range.
const NOWHERE: usize = usize::MAX;

/// A site's *place* is its index in `states`, which it keeps until it is removed.
pub(crate) struct SiteTable {
    pub(crate) run: Arc<Run>,
    pub(super) states: Vec<SiteState>,
    /// Places that can be used again.
    vacant: Vec<usize>,
    /// By key and site.
    places: HashMap<(u64, u64), usize>,
    /// By key: every place in `places` is in just one group, and no group is empty.
    pub(super) groups: HashMap<u64, Group>,
    /// The places of the sites that are touched.
    touched: Vec<usize>,
    /// By place: whether the site has had rows since the last epoch opened. It is apart from the states, which among many
    /// sites are not in the cache.
    is_touched: Vec<bool>,
    /// By id, the places of the numbered sites that are touched. Finding one of these is all that a row needs.
    numbered: Vec<usize>,
    /// The bundles' states at a new site.
    pub(super) blanks: Vec<BundleState>,
    /// If there is one, it takes every new key. A key that has sites here has no forwarders there.
    pub(super) forwarding: Option<Box<Forwarding>>,
    /// Once there is one, it takes every row for the sites here.
    hopper: Option<Box<Hopper>>,
    pub(super) census: Census,
    /// The end of the latest epoch, before which no row may lie.
    pub(super) until: Tick,
}

/// Where a row goes.
#[derive(Clone, Copy)]
pub(crate) enum Destination {
    /// To the site at this place.
    Site(usize),
    Forwarded(Address),
}

/// The sites that have rows for one key.
#[derive(Default)]
pub(super) struct Group {
    pub(super) places: Vec<usize>,
    /// For each bundle, how many reports a site may make in a scan, once the hub has said.
    pub(super) allowances: Vec<Option<Allowance>>,
    /// It takes part in the open epoch.
    pub(super) is_open: bool,
}

/// The logs of the numbered sites that are touched.
pub(super) struct RecentLogs<'a> {
    places: &'a [usize],
    states: &'a mut [SiteState],
}

impl RecentLogs<'_> {
    #[inline(always)]
    pub(super) fn get(&mut self, site: u64) -> Option<&mut Log> {
        let place = *self.places.get(usize::try_from(site).ok()?)?;
        self.states.get_mut(place).map(|state| &mut state.log)
    }
}

impl SiteTable {
    /// A table whose sites follow the rules, starting with those of a snapshot.
    pub(crate) fn new(run: Arc<Run>, stored: &[&StoredSite]) -> Result<Self, MonitorError> {
        let blanks = BundleState::blanks(&run).map_err(|error| MonitorError::mismatch(error.to_string()))?;
        let mut table = Self { blanks, ..Self::of_logs(run) };
        for stored in stored {
            if table.places.contains_key(&(stored.key.id, stored.site.id)) {
                return Err(SnapshotError::Mixed.into());
            }
            table.insert(SiteState::restore(&table.run, stored, table.blanks.clone())?)?;
        }
        Ok(table)
    }

    /// A table whose sites only gather rows.
    pub(super) fn of_logs(run: Arc<Run>) -> Self {
        Self {
            until: run.resumed_at,
            run,
            states: Vec::new(),
            vacant: Vec::new(),
            places: HashMap::default(),
            groups: HashMap::default(),
            touched: Vec::new(),
            is_touched: Vec::new(),
            numbered: Vec::new(),
            blanks: Vec::new(),
            forwarding: None,
            hopper: None,
            census: Census::default(),
        }
    }

    /// The least tick that a row may have at a timestamp.
    #[inline(always)]
    pub(crate) fn floor(&self, timestamp: Tick) -> Tick {
        timestamp.max(self.until)
    }

    /// The log of a site with no key, in a job with no step, if it can be had without a search.
    #[inline(always)]
    pub(crate) fn recent_log(&mut self, site: u64) -> Option<&mut Log> {
        let place = self.numbered_place(site).filter(|_| self.hopper.is_none())?;
        self.states.get_mut(place).map(|state| &mut state.log)
    }

    /// The same for many rows in turn.
    #[inline(always)]
    pub(super) fn recent_logs(&mut self) -> RecentLogs<'_> {
        let places = if self.hopper.is_none() { &self.numbered[..] } else { &[] };
        RecentLogs { places, states: &mut self.states }
    }

    #[inline(always)]
    fn numbered_place(&self, site: u64) -> Option<usize> {
        self.numbered.get(usize::try_from(site).ok()?).copied()
    }

    /// The log to which just one row for a destination must then be added.
    #[inline(always)]
    pub(crate) fn log_for_row(&mut self, destination: Destination) -> &mut Log {
        match destination {
            Destination::Site(place) => match &mut self.hopper {
                Some(hopper) => hopper.log_for_row(place),
                None => self.states[place].arrivals().0,
            },
            Destination::Forwarded(address) => {
                self.forwarding.as_mut().expect("only a forwarding gives addresses").log_for_row(address)
            }
        }
    }

    /// Where a row that is about to be added goes. Its site and key are admitted if they are new.
    #[inline(always)]
    pub(crate) fn place<K: Label + ?Sized>(
        &mut self,
        key: Option<&K>,
        site: &(impl Label + ?Sized),
    ) -> Result<Destination, MonitorError> {
        let id = site.id();
        if let Some(place) = self.numbered_place(id).filter(|&place| key.is_none() && place != NOWHERE) {
            return Ok(Destination::Site(place));
        }
        let key_id = key.map(Label::id);
        if let (Some(forwarding), Some((key, key_id))) = (&mut self.forwarding, key.zip(key_id)) {
            let is_new = || !self.groups.contains_key(&key_id);
            if let Some(slot) = forwarding.slot(key_id).or_else(|| is_new().then(|| forwarding.admit(Name::of(key)))) {
                return forwarding.address(slot, site, (&self.run, &mut self.census)).map(Destination::Forwarded);
            }
        }
        match self.find(key_id, id) {
            Some(place) => Ok(Destination::Site(place)),
            None => self.admit(Name::of(site), key.map(Name::of)).map(Destination::Site),
        }
    }

    fn find(&mut self, key: Option<u64>, site: u64) -> Option<usize> {
        let fits = key.is_some() == self.run.job.settings.keyed;
        let place = *self.places.get(&(key.unwrap_or(0), site)).filter(|_| fits)?;
        self.touch(place);
        Some(place)
    }

    #[inline]
    fn touch(&mut self, place: usize) {
        if std::mem::replace(&mut self.is_touched[place], true) {
            return;
        }
        let state = &self.states[place];
        self.touched.push(place);
        if !self.run.job.settings.keyed && state.site.id < NUMBERED_SITES {
            let site = state.site.id as usize;
            self.numbered.resize(self.numbered.len().max(site + 1), NOWHERE);
            self.numbered[site] = place;
        }
    }

    #[cold]
    fn admit(&mut self, site: Name, key: Option<Name>) -> Result<usize, MonitorError> {
        match (key.is_some(), self.run.job.settings.keyed) {
            (true, false) => return Err(MonitorError::mismatch("a row has a key, but the monitor is not keyed")),
            (false, true) => return Err(MonitorError::mismatch("a row has no key")),
            _ => {}
        }
        let log = Log::new(&self.run.job.plan, 0);
        let place = self.insert(SiteState::new(&self.run, site, key.unwrap_or_default(), log, self.blanks.clone()))?;
        self.touch(place);
        Ok(place)
    }

    pub(super) fn insert(&mut self, mut state: SiteState) -> Result<usize, MonitorError> {
        let alias = self.census.enrol(&state.site, &self.run.job.settings)?;
        // Where rows are shipped, the sites that report are the hub's own, and no host's.
        if !self.run.job.conduct.ships_rows {
            state.sender = Sender::Alias(alias);
        }
        let place = self.vacant.pop().unwrap_or(self.states.len());
        self.places.insert((state.key.id, state.site.id), place);
        self.groups.entry(state.key.id).or_default().places.push(place);
        if place == self.states.len() {
            self.states.push(state);
            self.is_touched.push(false);
            if self.states.len() == MANY_SITES {
                self.hopper = Some(Box::new(Hopper::new(&self.run.job.plan)));
            }
        } else {
            self.states[place] = state;
        }
        Ok(place)
    }

    /// Fails if too many keys are held at the end of the latest epoch. Rows that lie beyond it do not count.
    pub(super) fn check_keys(&self) -> Result<(), MonitorError> {
        let settings = &self.run.job.settings;
        let is_held = |&place: &usize| {
            self.states[place].tariff.last_row.is_some_and(|last| settings.spans_after(last, LINGER) >= self.until)
        };
        settings.within(Resource::Keys, self.groups.len()).or_else(|_| {
            settings
                .within(Resource::Keys, self.groups.values().filter(|group| group.places.iter().any(is_held)).count())
        })
    }

    /// Puts the new rows of the touched sites in order, and visits each of those.
    pub(super) fn sort_touched(&mut self, mut visit: impl FnMut(&SiteState)) {
        if let Some(hopper) = &mut self.hopper {
            hopper.empty(self.states.len(), |place, rows, row| {
                self.states[place].arrivals().0.push_from(rows, row, rows.tick(row))
            });
        }
        // In this order, the states at least are read one after another.
        self.touched.sort_unstable();
        for place in self.touched.drain(..) {
            let state = &mut self.states[place];
            self.is_touched[place] = false;
            if state.site.id < self.numbered.len() as u64 {
                self.numbered[state.site.id as usize] = NOWHERE;
            }
            let (log, unseen) = state.arrivals();
            log.sort_from(unseen);
            if let new_ticks @ [first, ..] = &log.ticks()[log.place(unseen)..] {
                self.census.begin(*first);
                self.census.reach(new_ticks[new_ticks.len() - 1]);
            }
            visit(state);
        }
    }

    /// Visits a key's sites, none of them touched, and removes those that are not to be kept.
    pub(super) fn retain(&mut self, key: u64, mut keep: impl FnMut(&Run, &mut SiteState) -> bool) {
        let Some(group) = self.groups.get_mut(&key) else { return };
        group.is_open = false;
        group.places.retain(|&place| {
            let state = &mut self.states[place];
            debug_assert!(!self.is_touched[place], "its place would be found after it was reused");
            if keep(&self.run, state) {
                return true;
            }
            self.places.remove(&(key, state.site.id));
            self.vacant.push(place);
            state.log = Log::new(&self.run.job.plan, 0);
            state.panes = None;
            false
        });
        if group.places.is_empty() {
            self.groups.remove(&key);
        }
    }

    pub(super) fn place_of(&self, key: u64, site: u64) -> Option<usize> {
        self.places.get(&(key, site)).copied()
    }

    /// Its sites, which have been settled, in order of key and site.
    pub(super) fn store(&mut self) -> Vec<StoredSite> {
        let mut places: Vec<_> = self.places.iter().collect();
        places.sort_unstable();
        places.into_iter().filter_map(|(_, &place)| self.states[place].store(&self.run)).collect()
    }

    /// For a baseline: every site with its rows sorted, in order of key and site. None may have been removed.
    pub(crate) fn into_sites(mut self) -> Vec<SiteState> {
        debug_assert!(self.vacant.is_empty());
        self.sort_touched(|_| {});
        self.states.sort_by_key(|state| (state.key.id, state.site.id));
        self.states
    }
}
