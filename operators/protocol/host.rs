//! The sites on one worker.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::event::{MonitorError, Snapshot};
use super::job::{Job, Resource, Strategy};
use super::label::{Label, Name};
use super::log::Log;
use super::resident::Resident;
use super::round::{CheckIn, Directive, Scan, Shipment, Topic};
use super::site::Outbox;
use super::wire::{Command, decode_row, decode_share};
use crate::Tick;

/// A site's first allowance is small, as its first reports are soon answered with a zone.
const FIRST_ALLOWANCE: u32 = 8;
/// Sites with small numbers and no key are found in a table rather than by hashing.
const NUMBERED_SITES: u64 = 1 << 16;

/// The sites that have rows for one key.
struct Group {
    residents: Vec<usize>,
    allowances: Vec<u32>,
    /// Its place in the host's agenda.
    wake: Tick,
    is_open: bool,
}

pub(crate) struct Host {
    job: Arc<Job>,
    /// Whether it ships rows instead of running the protocol.
    ships: bool,
    residents: Vec<Resident>,
    /// Places in `residents` that can be used again.
    vacant: Vec<usize>,
    places: HashMap<(u64, u64), usize>,
    /// By site, the places of those with small numbers that are already in `dirty`. Other entries are out of range.
    numbered: Vec<usize>,
    groups: HashMap<u64, Group>,
    /// Each group by the next tick at which it has work, so that an epoch costs nothing for the others.
    agenda: BTreeSet<(Tick, u64)>,
    dirty: Vec<usize>,
    open: Vec<u64>,
    sites: HashSet<u64>,
    /// The end of the latest epoch.
    until: Tick,
    latest: Option<Tick>,
    /// What the next check-in will say besides its scans.
    news: CheckIn,
}

impl Host {
    pub(crate) fn new(job: Arc<Job>) -> Self {
        Self { ships: job.settings.strategy == Strategy::Central, ..Self::for_shipped_rows(job) }
    }

    /// The coordinator's own host, for the rows that others ship.
    pub(super) fn for_shipped_rows(job: Arc<Job>) -> Self {
        Self {
            job,
            ships: false,
            residents: Vec::new(),
            vacant: Vec::new(),
            places: HashMap::default(),
            numbered: Vec::new(),
            groups: HashMap::default(),
            agenda: BTreeSet::new(),
            dirty: Vec::new(),
            open: Vec::new(),
            sites: HashSet::default(),
            until: 0,
            latest: None,
            news: CheckIn::default(),
        }
    }

    /// The log to which to add a row, whose tick must not be in an epoch that has been opened.
    #[inline(always)]
    pub(crate) fn log<K: Label + ?Sized>(
        &mut self,
        key: Option<&K>,
        site: &(impl Label + ?Sized),
    ) -> Result<&mut Log, MonitorError> {
        self.place(key, site).map(|place| self.log_at(place))
    }

    /// The log of a site with no key, if it can be had without a search.
    #[inline(always)]
    pub(crate) fn recent_log(&mut self, site: u64) -> Option<&mut Log> {
        let place = *self.numbered.get(usize::try_from(site).ok()?)?;
        self.residents.get_mut(place).map(|resident| &mut resident.log)
    }

    #[inline(always)]
    pub(super) fn log_at(&mut self, place: usize) -> &mut Log {
        &mut self.residents[place].log
    }

    /// Where that log is, until the next epoch opens.
    #[inline(always)]
    pub(super) fn place<K: Label + ?Sized>(
        &mut self,
        key: Option<&K>,
        site: &(impl Label + ?Sized),
    ) -> Result<usize, MonitorError> {
        let id = site.id();
        Ok(match usize::try_from(id).ok().and_then(|id| self.numbered.get(id)) {
            Some(&place) if key.is_none() && place < self.residents.len() => place,
            _ => match self.find(key.map(Label::id), id) {
                Some(place) => place,
                None => self.admit(Name::of(site), key.map(Name::of))?,
            },
        })
    }

    fn find(&mut self, key: Option<u64>, site: u64) -> Option<usize> {
        let place = *self.places.get(&(key.unwrap_or(0), site)).filter(|_| key.is_some() == self.job.settings.keyed)?;
        self.touch(place);
        Some(place)
    }

    #[inline]
    fn touch(&mut self, place: usize) {
        let resident = &mut self.residents[place];
        if !std::mem::replace(&mut resident.dirty, true) {
            self.dirty.push(place);
            if !self.job.settings.keyed && resident.site.id < NUMBERED_SITES {
                let site = resident.site.id as usize;
                self.numbered.resize(self.numbered.len().max(site + 1), usize::MAX);
                self.numbered[site] = place;
            }
        }
    }

    #[cold]
    fn admit(&mut self, site: Name, key: Option<Name>) -> Result<usize, MonitorError> {
        if key.is_some() != self.job.settings.keyed {
            let problem =
                if key.is_some() { "a row has a key, but the monitor is not keyed" } else { "a row has no key" };
            return Err(MonitorError::Mismatch { problem: problem.into() });
        }
        let resident = Resident::new(&self.job, site, key.unwrap_or_default());
        self.house(resident.map_err(|error| MonitorError::Mismatch { problem: error.to_string() })?)
            .inspect(|&place| self.touch(place))
    }

    fn house(&mut self, resident: Resident) -> Result<usize, MonitorError> {
        let (key, site) = (resident.key.id, resident.site.id);
        if self.sites.insert(site) {
            self.news.new_sites.push(resident.site.clone());
        }
        let place = self.vacant.pop().unwrap_or(self.residents.len());
        if place == self.residents.len() {
            self.residents.push(resident);
        } else {
            self.residents[place] = resident;
        }
        self.places.insert((key, site), place);

        let allowances = || vec![FIRST_ALLOWANCE; self.job.plan.rules.len()];
        let group = self.groups.entry(key).or_insert_with(|| Group {
            residents: Vec::new(),
            allowances: allowances(),
            wake: Tick::MAX,
            is_open: false,
        });
        group.residents.push(place);
        self.job.settings.within(Resource::Sites, self.sites.len())?;
        self.job.settings.within(Resource::Keys, self.groups.len()).map(|()| place)
    }

    /// Notes that the input has reached a tick, with or without a row.
    pub(crate) fn reach(&mut self, tick: Tick) {
        if self.latest < Some(tick) {
            (self.latest, self.news.latest) = (Some(tick), Some(tick));
        }
    }

    /// Notes that a silent input was assumed to have no rows in a range of ticks.
    pub(crate) fn assume(&mut self, from: Tick, until: Tick) {
        self.news.assumed.push((from, until));
    }

    /// The end of the latest epoch, before which no row may lie.
    pub(crate) fn until(&self) -> Tick {
        self.until
    }

    fn wake(&mut self, key: u64, tick: Tick) {
        if let Some(group) = self.groups.get_mut(&key).filter(|group| tick < group.wake) {
            self.agenda.remove(&(group.wake, key));
            self.agenda.insert((tick, key));
            group.wake = tick;
        }
    }

    /// Ends the open epoch, lets go of the rows and sites that are no longer needed, and schedules the new rows.
    fn settle(&mut self) {
        for place in std::mem::take(&mut self.dirty) {
            let resident = &mut self.residents[place];
            resident.dirty = false;
            self.numbered.get_mut(resident.site.id as usize).into_iter().for_each(|known| *known = usize::MAX);
            resident.sort();
            let (key, next, last) = (resident.key.id, resident.next_row(), resident.log.ticks.last().copied());
            self.wake(key, next);
            last.into_iter().for_each(|tick| self.reach(tick));
        }
        for key in std::mem::take(&mut self.open) {
            let Some(group) = self.groups.get_mut(&key) else { continue };
            let mut wake = Tick::MAX;
            group.is_open = false;
            group.residents.retain(|&place| {
                let resident = &mut self.residents[place];
                let (next, forgettable) =
                    if self.ships { (resident.next_row(), self.until) } else { resident.settle(&self.job) };
                if next < Tick::MAX || forgettable > self.until {
                    wake = wake.min(if next < Tick::MAX { next } else { forgettable });
                    return true;
                }
                self.places.remove(&(key, resident.site.id));

                resident.log = Log::new(&self.job.plan);
                self.vacant.push(place);
                false
            });
            if group.residents.is_empty() {
                self.agenda.remove(&(group.wake, key));
                self.groups.remove(&key);
            }
            self.wake(key, wake);
        }
    }

    /// Starts an epoch: the groups that have work in it, each with its sites' waves run.
    fn begin(&mut self, until: Tick) -> Result<(), MonitorError> {
        self.settle();
        self.until = until;
        while let Some((_, key)) = self.agenda.first().copied().filter(|&(wake, _)| wake < until) {
            self.agenda.pop_first();
            self.open.push(key);
            let Some(group) = self.groups.get_mut(&key) else { continue };
            (group.wake, group.is_open) = (Tick::MAX, true);
            for &place in &group.residents {
                let resident = &mut self.residents[place];
                if self.ships {
                    let mut rows = Vec::new();
                    self.news.rows += resident.ship(until, &mut rows);
                    let shipment = Shipment { key: resident.key.clone(), site: resident.site.id, rows };
                    self.news.shipments.extend(Some(shipment).filter(|shipment| !shipment.rows.is_empty()));
                } else {
                    self.news.rows += resident.open(until)?;
                }
            }
        }
        Ok(())
    }

    /// Scans a new epoch.
    pub(crate) fn open(&mut self, until: Tick) -> Result<CheckIn, MonitorError> {
        self.begin(until)?;
        for index in 0..if self.ships { 0 } else { self.open.len() } {
            for rule in 0..self.job.plan.rules.len() {
                self.scan((self.open[index], rule), until, Vec::new());
            }
        }
        Ok(std::mem::take(&mut self.news))
    }

    /// Goes back on some topics, and scans on from there.
    pub(crate) fn resume(&mut self, directives: &[Directive]) -> Result<CheckIn, MonitorError> {
        for &Directive { topic: (key, rule), commit, ref broadcast, stride, allowance } in directives {
            let model = &self.job.plan.rules.get(rule).ok_or(MonitorError::Damaged)?.model;
            let Some(group) = self.groups.get_mut(&key) else { continue };
            group.allowances[rule] = allowance.max(1);
            let command = broadcast
                .as_ref()
                .map(|broadcast| Command::decode(model, &broadcast.body).ok_or(MonitorError::Damaged))
                .transpose()?;
            let sites = broadcast.as_ref().map_or(&[][..], |broadcast| &broadcast.sites);
            let replies = group.residents.iter().map(|&place| {
                let (resident, mut outbox) =
                    (&mut self.residents[place], Outbox { bytes: Vec::new(), allowance: Some(1) });
                let share = sites
                    .binary_search_by_key(&resident.site.id, |&(site, _)| site)
                    .map(|index| decode_share(sites[index].1));
                resident.rewind(&self.job, rule, commit, command.as_ref().zip(share.ok()), &mut outbox);
                outbox.bytes
            });
            let replies = replies.collect();
            // A command can give work to a group that had none in this epoch.
            if !std::mem::replace(&mut group.is_open, true) {
                self.open.push(key);
            }
            self.scan((key, rule), commit.saturating_add(stride).min(self.until), replies);
        }
        Ok(CheckIn { scans: std::mem::take(&mut self.news.scans), ..CheckIn::default() })
    }

    /// `replies` holds what each of the group's sites has said already, or is empty.
    fn scan(&mut self, topic @ (key, rule): Topic, until: Tick, replies: Vec<Vec<u8>>) {
        let Some(group) = self.groups.get(&key) else { return };
        let (mut scan, mut replies) = (Scan { topic, stopped: None, reports: Vec::new() }, replies.into_iter());
        for (turn, &place) in group.residents.iter().enumerate() {
            group.residents.get(turn + 1).inspect(|&&next| self.residents[next].prefetch(rule));
            let resident = &mut self.residents[place];
            let mut outbox =
                Outbox { bytes: replies.next().unwrap_or_default(), allowance: Some(group.allowances[rule]) };
            let limit = scan.stopped.unwrap_or(until);
            scan.stopped =
                resident.scan(&self.job, rule, limit, &mut outbox).filter(|&stop| stop < limit).or(scan.stopped);
            if !outbox.bytes.is_empty() {
                scan.reports.push((resident.site.id, outbox.bytes.into()));
            }
        }
        if scan.stopped.is_some() || !scan.reports.is_empty() {
            self.news.scans.push(scan);
        }
    }

    /// Takes in shipped rows, and calls `shipped` with each one's tick.
    pub(super) fn receive(
        &mut self,
        shipment: &Shipment,
        site: &Name,
        mut shipped: impl FnMut(Tick),
    ) -> Result<(), MonitorError> {
        let ((width, slots), mut bytes, mut tick) = (self.job.plan.widths(), &shipment.rows[..], 0u64);
        let (mut terms, mut items) = (vec![0.0; width], vec![0; slots + usize::from(slots > 0)]);
        let (key, floor) = (Some(&shipment.key).filter(|_| self.job.settings.keyed), self.until);
        while !bytes.is_empty() {
            let gap = decode_row(&mut terms, &mut items, &mut bytes);
            tick =
                gap.and_then(|gap| tick.checked_add(gap)).filter(|&tick| tick >= floor).ok_or(MonitorError::Damaged)?;
            let log = self.log(key, site)?;
            log.is_whole = false;
            log.push(tick, &terms, &items[..slots], items.last().map_or(1, |&weight| weight as i64));
            shipped(tick);
        }
        Ok(())
    }

    /// Takes in one epoch that is never undone, and returns each key's sites, for a yardstick to step through.
    pub(super) fn into_groups(mut self, until: Tick) -> Result<Vec<Vec<Resident>>, MonitorError> {
        self.begin(until)?;
        let mut residents = self.residents;
        residents.sort_by_key(|resident| (resident.key.id, resident.site.id));
        let mut groups: Vec<Vec<Resident>> = Vec::new();
        for resident in residents {
            match groups.last_mut().filter(|group| group[0].key == resident.key) {
                Some(group) => group.push(resident),
                None => groups.push(vec![resident]),
            }
        }
        Ok(groups)
    }

    pub(crate) fn save(&mut self) -> Snapshot {
        self.settle();
        let mut places: Vec<_> = self.places.iter().collect();
        places.sort_unstable();
        let sites =
            places.into_iter().filter_map(|(&(_, site), &place)| Some((site, self.residents[place].save()?))).collect();
        Snapshot { version: Snapshot::VERSION, tick: self.until, sites, coordinator: None }
    }

    /// Takes from a snapshot the sites that `is_here` picks.
    pub(crate) fn restore(&mut self, snapshot: &Snapshot, is_here: impl Fn(u64) -> bool) -> Result<(), MonitorError> {
        self.until = snapshot.tick;
        for (_, bytes) in snapshot.sites.iter().filter(|&&(site, _)| is_here(site)) {
            let resident = postcard::from_bytes::<Resident>(bytes).ok().filter(|resident| resident.fits(&self.job));
            let place = self.house(resident.ok_or(MonitorError::Damaged)?)?;
            self.wake(self.residents[place].key.id, 0);
        }
        Ok(())
    }
}
