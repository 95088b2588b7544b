//! The coordinator worker: it orders the rounds, replays the hosts' reports, and puts the answers in order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::coordinator::{Coordinator, Outcome, Scratch};
use super::event::{Answer, Cost, Event, MonitorError, Snapshot};
use super::host::Host;
use super::job::{Job, Resource, Strategy};
use super::label::Name;
use super::round::{Broadcast, CheckIn, Directive, Scan, Topic};
use super::wire::Report;
use crate::Tick;

/// At least this many forgotten keys are known to have had their first answer, and at most twice as many.
const REMEMBERED_KEYS: usize = 100_000;

/// A tick, a rule and a key.
type Place = (Tick, usize, Option<Arc<str>>);

/// What a snapshot keeps.
#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    /// Every tick before this is answered.
    now: Tick,
    latest: Option<Tick>,
    cost: Cost,
    coordinators: BTreeMap<Topic, Coordinator>,
    names: BTreeMap<u64, Arc<str>>,
    forgotten: [BTreeSet<Topic>; 2],
    assumed: Vec<(Tick, Tick)>,
}

/// A topic that has work in the open epoch.
struct Open {
    /// The hosts scan up to here, unless one stops short.
    horizon: Tick,
    /// A tick that is to be settled again, after a broadcast.
    pending: Option<Tick>,
    /// Where the scan began.
    start: Tick,
    scans: Vec<Scan>,
}

pub(crate) struct Hub {
    job: Arc<Job>,
    ledger: Ledger,
    /// The end of the open epoch.
    until: Tick,
    open: BTreeMap<Topic, Open>,
    /// Each coordinator by the next tick at which it acts unasked, with that tick by topic.
    agenda: BTreeSet<(Tick, Topic)>,
    scheduled: HashMap<Topic, Tick>,
    /// The host of each site.
    homes: HashMap<u64, usize>,
    /// There is more than one host.
    is_spread: bool,
    /// The sites' stand-ins, when they ship their rows.
    replica: Option<Host>,
    scratch: Scratch,
    /// Room for the reports of one replay, each with its size.
    reports: Vec<(usize, Report)>,
    /// What the open epoch has to say of each rule and key, which is put in order at its end.
    findings: Vec<(Place, Event)>,
    /// For the owner to take.
    pub(crate) events: Vec<Event>,
}

impl Hub {
    pub(crate) fn new(job: Arc<Job>) -> Self {
        Self {
            replica: (job.settings.strategy == Strategy::Central).then(|| Host::for_shipped_rows(job.clone())),
            job,
            ledger: Ledger::default(),
            until: 0,
            open: BTreeMap::new(),
            agenda: BTreeSet::new(),
            scheduled: HashMap::default(),
            homes: HashMap::default(),
            is_spread: false,
            scratch: Scratch::default(),
            reports: Vec::new(),
            findings: Vec::new(),
            events: Vec::new(),
        }
    }

    /// Every tick before this is answered.
    pub(crate) fn now(&self) -> Tick {
        self.ledger.now
    }

    /// The greatest tick that any host has had, as of its last check-in.
    pub(crate) fn latest(&self) -> Option<Tick> {
        self.ledger.latest
    }

    pub(crate) fn cost(&self) -> Cost {
        self.ledger.cost
    }

    /// Whether a directive has to tell this host of this site.
    pub(crate) fn is_home(&self, site: u64, host: usize) -> bool {
        self.homes.get(&site).is_none_or(|&home| home == host)
    }

    /// Starts an epoch. Every host must be told to open it too.
    pub(crate) fn open(&mut self, until: Tick) {
        self.until = until;
        while let Some((_, topic)) = self.agenda.first().copied().filter(|&(tick, _)| tick < until) {
            self.agenda.pop_first();
            self.scheduled.remove(&topic);
            self.topic(topic);
        }
        // With no keys, the first tick is answered whether or not it has rows.
        let settings = &self.job.settings;
        if let Some(from) = settings.from.filter(|from| !settings.keyed && (self.ledger.now..until).contains(from)) {
            (0..self.job.plan.rules.len()).for_each(|rule| self.topic((0, rule)).pending = Some(from));
        }
    }

    fn topic(&mut self, topic: Topic) -> &mut Open {
        self.open.entry(topic).or_insert(Open {
            horizon: self.until,
            pending: None,
            start: self.ledger.now,
            scans: Vec::new(),
        })
    }

    /// Takes in one host's part of a round.
    pub(crate) fn handle(&mut self, host: usize, check_in: CheckIn) -> Result<(), MonitorError> {
        self.is_spread |= host > 0;
        let ledger = &mut self.ledger;
        for Name { id, text } in check_in.new_sites {
            if self.homes.insert(id, host).is_some_and(|other| other != host) {
                return Err(MonitorError::SplitSite { site: text.to_string() });
            }
            ledger.names.insert(id, text);
        }
        self.job.settings.within(Resource::Sites, ledger.names.len())?;
        (ledger.cost.sites, ledger.cost.rows) = (ledger.names.len() as u64, ledger.cost.rows + check_in.rows);
        ledger.latest = ledger.latest.max(check_in.latest);
        ledger.assumed.extend(check_in.assumed);
        for shipment in check_in.shipments {
            let (replica, text) =
                self.replica.as_mut().zip(ledger.names.get(&shipment.site)).ok_or(MonitorError::Damaged)?;
            ledger.cost.payload_bytes += shipment.rows.len() as u64;
            replica.receive(&shipment, &Name { id: shipment.site, text: text.clone() }, |tick| {
                ledger.cost.messages += 1;
                self.events.extend(self.job.settings.traced.then(|| Event::Message { tick, site: text.clone() }));
            })?;
        }
        self.file(check_in.scans);
        Ok(())
    }

    fn file(&mut self, scans: Vec<Scan>) {
        scans.into_iter().for_each(|scan| self.topic(scan.topic).scans.push(scan));
    }

    /// Ends a round in which every host has checked in. Returns the next round's directives, or none if the epoch is done.
    pub(crate) fn conclude(&mut self) -> Result<Vec<Directive>, MonitorError> {
        let mut directives = Vec::new();
        if let Some(mut replica) = self.replica.take() {
            let mut check_in = replica.open(self.until)?;
            loop {
                self.file(check_in.scans);
                match self.replay_all(false)? {
                    more if more.is_empty() => break,
                    more => check_in = replica.resume(&more)?,
                }
            }
            self.replica = Some(replica);
        } else {
            directives = self.replay_all(true)?;
        }
        if directives.is_empty() {
            self.findings.sort_by(|a, b| a.0.cmp(&b.0));
            self.events.extend(self.findings.drain(..).map(|(_, event)| event));
            self.ledger.now = self.until;
            self.ledger.assumed.retain(|&(_, until)| until > self.until);
            self.events.push(Event::Progress { until: self.until, cost: self.ledger.cost });
        }
        Ok(directives)
    }

    fn replay_all(&mut self, counted: bool) -> Result<Vec<Directive>, MonitorError> {
        let mut directives = Vec::new();
        for (topic, open) in std::mem::take(&mut self.open) {
            let start = open.start;
            let (commit, broadcast, reports) = self.replay(topic, open, counted)?;
            if commit == self.until && broadcast.is_none() {
                self.schedule(topic);
                continue;
            }
            // What is scanned beyond the next broadcast is wasted, so look about as far ahead as the last run went.
            // Plain sums in a zone are so quick to scan that another round between workers would cost more.
            let growth = if broadcast.is_some() { 1 } else { 2 };
            let polls = broadcast.as_ref().is_some_and(|broadcast| broadcast.polls);
            let run = commit.saturating_sub(start).max(1);
            let is_quick = self.is_spread
                && self.job.plan.rules[topic.1].feeds.is_empty()
                && !self.job.settings.strategy.is_papers();
            let stride = if polls { 0 } else { run.saturating_mul(growth * if is_quick { 4 } else { 1 }) };
            let allowance = (3 + 2 * reports as u32 * growth as u32).min(1 << 12);
            let (horizon, pending) =
                (commit.saturating_add(stride).min(self.until), broadcast.as_ref().map(|_| commit - 1));
            self.open
                .insert(topic, Open { horizon, pending, start: if polls { start } else { commit }, scans: Vec::new() });
            directives.push(Directive { topic, commit, broadcast, stride, allowance });
        }
        self.job.settings.within(Resource::Keys, self.ledger.coordinators.len() / self.job.plan.rules.len())?;
        Ok(directives)
    }

    /// Replays a topic's reports up to its first broadcast. Returns the first tick that does not stand, the broadcast,
    /// and the most reports of one site that do.
    fn replay(
        &mut self,
        topic: Topic,
        open: Open,
        counted: bool,
    ) -> Result<(Tick, Option<Broadcast>, usize), MonitorError> {
        let job = self.job.clone();
        let (settings, rule) = (&job.settings, job.plan.rules.get(topic.1).ok_or(MonitorError::Damaged)?);
        let reached = open.scans.iter().filter_map(|scan| scan.stopped).fold(open.horizon, Tick::min);
        let mut coordinator = self.ledger.coordinators.remove(&topic);
        let (mut reports, mut order, mut spans) = (std::mem::take(&mut self.reports), Vec::new(), Vec::new());
        for (site, bytes) in open.scans.iter().flat_map(|scan| &scan.reports) {
            let (mut bytes, before) = (&bytes[..], reports.len());
            let mut previous = coordinator.as_ref().and_then(|known| known.last_heard(*site));
            while !bytes.is_empty() && previous.is_none_or(|tick| tick < reached) {
                let (index, length) = (reports.len(), bytes.len());
                let (size, report) = reports.push_mut(Default::default());
                report.decode(&rule.model, previous, &mut bytes).ok_or(MonitorError::Damaged)?;
                (*size, previous) = (length - bytes.len(), Some(report.tick));
                order.push((report.tick, *site, index));
            }
            spans.push(before..reports.len());
        }

        order.sort_unstable();

        let (mut order, mut pending) = (order.into_iter().peekable(), open.pending);
        let (commit, broadcast) = loop {
            let report = order.peek().map_or(Tick::MAX, |&(tick, ..)| tick);
            let timer = coordinator.as_ref().map_or(Tick::MAX, |known| known.timer(rule));
            let mut is_tick = pending.is_some() || timer <= report;
            let tick = pending.take().unwrap_or(report.min(timer));
            if let Some(gone) = coordinator.take_if(|known| known.forgettable_from(settings, rule) < tick.min(reached))
            {
                self.forget(topic, gone.key, tick.min(reached));
            }
            if tick >= reached {
                break (reached, None);
            }
            let known = coordinator.get_or_insert_with(|| {
                let returning =
                    self.ledger.forgotten.iter_mut().fold(false, |found, topics| topics.remove(&topic) | found);
                Coordinator::new(settings, rule, returning, &mut self.scratch)
            });
            while let Some((_, site, index)) = order.next_if(|&(at, ..)| at <= tick) {
                let (size, report) = &mut reports[index];
                is_tick |= !report.leaves;
                known.handle(settings, rule, site, report, *size);
                self.count(tick, site, *size, counted);
            }
            if !is_tick {
                continue;
            }
            settings.within(Resource::VectorSize, known.totals.size())?;
            let key = settings.keyed.then(|| known.key.clone());
            match known.settle(settings, rule, tick, &mut self.scratch) {
                Outcome::Unchanged => {}
                Outcome::Answer { state, value, sites } => {
                    let sites = sites.iter().filter_map(|site| self.ledger.names.get(site).cloned()).collect();
                    let partial = self.ledger.assumed.iter().any(|&(from, until)| (from..until).contains(&tick));
                    let answer =
                        Answer { tick, rule: topic.1, key: key.clone(), key_id: topic.0, state, value, sites, partial };
                    self.findings.push(((tick, topic.1, key.clone()), Event::Answer(answer)));
                }
                Outcome::Broadcast(broadcast) => {
                    // Each site gets the command and two bytes for its share.
                    broadcast
                        .sites
                        .iter()
                        .for_each(|&(site, _)| self.count(tick, site, broadcast.body.len() + 2, counted));
                    break (tick + 1, Some(broadcast));
                }
            }
            if settings.traced {
                let (value, rule) = (known.estimate(rule, &mut self.scratch), topic.1);
                self.findings.push(((tick, rule, key.clone()), Event::Estimate { tick, rule, key, value }));
            }
        };
        self.ledger.coordinators.extend(coordinator.map(|known| (topic, known)));
        let standing = |own: Range<usize>| reports[own].partition_point(|(_, report)| report.tick < commit);
        let most = spans.into_iter().map(standing).max().unwrap_or(0);
        reports.clear();
        self.reports = reports;
        Ok((commit, broadcast, most))
    }

    fn count(&mut self, tick: Tick, site: u64, bytes: usize, counted: bool) {
        if counted {
            self.ledger.cost.messages += 1;
            self.ledger.cost.payload_bytes += bytes as u64;
            let name = self.job.settings.traced.then(|| self.ledger.names.get(&site)).flatten();
            self.events.extend(name.map(|name| Event::Message { tick, site: name.clone() }));
        }
    }

    fn forget(&mut self, topic: Topic, key: Arc<str>, tick: Tick) {
        self.ledger.forgotten[0].insert(topic);
        if self.job.settings.traced {
            self.findings.push(((tick, topic.1, Some(key.clone())), Event::Forgotten { rule: topic.1, key }));
        }
    }

    fn schedule(&mut self, topic: Topic) {
        if let Some(tick) = self.scheduled.remove(&topic) {
            self.agenda.remove(&(tick, topic));
        }
        let rule = &self.job.plan.rules[topic.1];
        let next = self
            .ledger
            .coordinators
            .get(&topic)
            .map(|known| known.timer(rule).min(known.forgettable_from(&self.job.settings, rule)));
        if let Some(tick) = next.filter(|&tick| tick < Tick::MAX) {
            self.agenda.insert((tick, topic));
            self.scheduled.insert(topic, tick);
        }
        if self.ledger.forgotten[0].len() >= REMEMBERED_KEYS {
            self.ledger.forgotten[1] = std::mem::take(&mut self.ledger.forgotten[0]);
        }
    }

    /// Its state between two epochs.
    pub(crate) fn save(&mut self) -> Option<Vec<u8>> {
        postcard::to_stdvec(&(&self.ledger, self.replica.as_mut().map(Host::save))).ok()
    }

    pub(crate) fn restore(&mut self, bytes: &[u8]) -> Result<(), MonitorError> {
        let (ledger, shipped): (Ledger, Option<Snapshot>) =
            postcard::from_bytes(bytes).map_err(|_| MonitorError::Damaged)?;
        let fits = |(&(_, rule), known): (&Topic, &Coordinator)| {
            self.job.plan.rules.get(rule).is_some_and(|rule| {
                (rule.model.width(), rule.model.lanes.len()) == (known.totals.sums.len(), known.totals.lanes.len())
            })
        };
        if !ledger.coordinators.iter().all(fits) {
            return Err(MonitorError::Damaged);
        }
        if let Some((replica, snapshot)) = self.replica.as_mut().zip(shipped) {
            replica.restore(&snapshot, |_| true)?;
        }
        let topics: Vec<Topic> = ledger.coordinators.keys().copied().collect();
        (self.until, self.ledger) = (ledger.now, ledger);
        topics.into_iter().for_each(|topic| self.schedule(topic));
        Ok(())
    }
}
