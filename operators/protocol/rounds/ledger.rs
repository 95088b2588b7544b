//! What the hub of any job keeps count of: how far it has answered, its sites and its cost.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::census::News;
use crate::Tick;
use crate::job::{Cost, Event, MonitorError, Name, Resource, RuleCost, Settings, SnapshotError};
use crate::snapshot::{Header, Match, StoredLedger, StoredName};

#[derive(Default)]
pub(crate) struct Ledger {
    now: Tick,
    origin: Option<Tick>,
    /// The job had rows before its origin was recorded.
    is_ancient: bool,
    earliest: Option<Tick>,
    latest: Option<Tick>,
    rows: u64,
    messages: u64,
    payload_bytes: u64,
    shipping_bytes: u64,
    /// The part of `payload_bytes` from before `shipping_bytes` was counted.
    uncompared_bytes: u64,
    /// One for each rule. They add up to no more than the whole.
    rules: Vec<RuleCost>,
    /// A copy of `rules` that events share, until a part changes.
    published: Option<Arc<[RuleCost]>>,
    sites: HashMap<u64, Listing>,
    /// For each host, its sites in the order that it told of them.
    rosters: Vec<Vec<u64>>,
    /// Ranges of ticks that a silent input was assumed to have passed, as far as they are still to be answered.
    assumed: Vec<(Tick, Tick)>,
    /// What is to be emitted when the epoch ends.
    pub(crate) events: Vec<Event>,
    /// The site whose message was read last, to be blamed if the hub fails.
    pub(crate) speaker: Option<u64>,
}

struct Listing {
    name: Arc<str>,
    /// The host that has rows of the site in this run.
    home: Option<usize>,
    /// The site was on some worker's roster when this run began.
    was_held: bool,
}

/// What a coordinator on another worker has to know of the hub's ledger, besides what earlier digests have told it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Digest {
    now: Tick,
    origin: Option<Tick>,
    assumed: Vec<(Tick, Tick)>,
    /// The sites of earlier runs, and then the new ones of each host's roster.
    former_sites: Vec<Name>,
    rosters: Vec<Vec<Name>>,
}

/// What the digests so far have had.
#[derive(Default)]
pub(crate) struct Told {
    has_begun: bool,
    /// How much of each host's roster.
    lengths: Vec<usize>,
    origin: Option<Tick>,
}

impl Ledger {
    pub(in crate::protocol) fn new(rules: usize) -> Self {
        Self { rules: vec![RuleCost::default(); rules], ..Self::default() }
    }

    /// Every tick before this is answered.
    pub(crate) fn now(&self) -> Tick {
        self.now
    }

    /// The tick of the job's first row in any run. It may yet fall, but never to a tick in an epoch that is under way.
    /// If it was not recorded it is 0, which is safe as rules that read it then wait out their lags.
    pub(crate) fn origin(&self) -> Option<Tick> {
        if self.is_ancient { Some(0) } else { self.origin }
    }

    /// The same as a snapshot has it, whose later rows will be fed again.
    pub(in crate::protocol) fn stored_origin(&self) -> Option<Tick> {
        self.origin.filter(|&origin| origin < self.now && !self.is_ancient)
    }

    /// The least tick of the batches that any host has had in this run, as of its last check-in.
    pub(crate) fn earliest(&self) -> Option<Tick> {
        self.earliest
    }

    /// The greatest tick that any host has had in this run, as of its last check-in.
    pub(crate) fn latest(&self) -> Option<Tick> {
        self.latest
    }

    pub(crate) fn cost(&self) -> Cost {
        Cost {
            rows: self.rows,
            sites: self.sites.len() as u64,
            messages: self.messages,
            payload_bytes: self.payload_bytes,
            shipping_bytes: self.shipping_bytes,
            uncompared_bytes: self.uncompared_bytes,
        }
    }

    pub(crate) fn name(&self, site: u64) -> Option<&Arc<str>> {
        self.sites.get(&site).map(|listing| &listing.name)
    }

    /// The id of the site that a host has this alias for.
    #[inline]
    pub(crate) fn site_of(&self, host: usize, alias: u32) -> Option<u64> {
        self.rosters.get(host)?.get(alias as usize).copied()
    }

    /// Whether a site may be on a host, which therefore has to hear what is said to it.
    pub(crate) fn may_host(&self, host: usize, site: u64) -> bool {
        self.sites.get(&site).and_then(|listing| listing.home).is_none_or(|home| home == host)
    }

    /// Whether a tick was reached by assuming that a silent input had no rows.
    pub(crate) fn is_partial(&self, tick: Tick) -> bool {
        self.assumed.iter().any(|&(from, until)| (from..until).contains(&tick))
    }

    /// Counts transfers between one site and the coordinator that serve all rules. A lone rule has them as its part.
    pub(crate) fn charge(&mut self, messages: u64, bytes: usize) {
        if self.rules.len() == 1 {
            self.charge_rule(0, messages, bytes);
        } else {
            self.add_to_whole(messages, bytes);
        }
    }

    /// Counts transfers between one site and the coordinator on one rule's account.
    #[inline]
    pub(crate) fn charge_rule(&mut self, rule: usize, messages: u64, bytes: usize) {
        self.add_to_whole(messages, bytes);
        let part = &mut self.rules[rule];
        part.messages += messages;
        part.payload_bytes += bytes as u64;
        self.published = None;
    }

    fn add_to_whole(&mut self, messages: u64, bytes: usize) {
        self.messages += messages;
        self.payload_bytes += bytes as u64;
    }

    /// Emits the event of a message, for a job that is traced.
    pub(crate) fn trace(&mut self, tick: Tick, site: u64) {
        if let Some(name) = self.name(site) {
            self.events.push(Event::Message { tick, site: name.clone() });
        }
    }

    pub(super) fn hear(&mut self, host: usize, news: News, settings: &Settings) -> Result<(), MonitorError> {
        self.rosters.resize(self.rosters.len().max(host + 1), Vec::new());
        for site in news.sites {
            self.rosters[host].push(site.id);
            self.enrol(host, site, settings)?;
        }
        self.rows += news.rows;
        self.shipping_bytes += news.shipping_bytes;
        if let Some(tick) = news.earliest {
            self.note_earliest(tick);
        }
        self.latest = self.latest.max(news.latest);
        self.assumed.extend(news.assumed);
        settings.within(Resource::Sites, self.sites.len())
    }

    pub(in crate::protocol) fn enrol(
        &mut self,
        host: usize,
        site: Name,
        settings: &Settings,
    ) -> Result<(), MonitorError> {
        let listing = self.sites.entry(site.id).or_insert(Listing { name: "".into(), home: None, was_held: false });
        if listing.home.replace(host).is_some_and(|other| other != host) {
            return Err(MonitorError::SplitSite { site: site.to_string() });
        }
        listing.name = site.text;
        settings.within(Resource::Sites, self.sites.len())
    }

    fn note_earliest(&mut self, tick: Tick) {
        self.earliest = self.earliest.into_iter().chain([tick]).min();
        self.origin = self.origin.into_iter().chain([tick.max(self.now)]).min();
    }

    /// Notes that the input began at a tick, whether or not it had a row there.
    pub(in crate::protocol) fn begin_at(&mut self, tick: Tick) {
        self.note_earliest(tick);
        self.assumed.push((tick, tick.saturating_add(1)));
    }

    pub(in crate::protocol) fn end_epoch(&mut self, until: Tick) {
        debug_assert!(until >= self.now, "an epoch cannot end before it began");
        self.now = until;
        self.assumed.retain(|&(_, end)| end > until);
        let rules = self.published.get_or_insert_with(|| self.rules.as_slice().into()).clone();
        self.events.push(Event::Progress { until, cost: self.cost(), rules });
    }

    /// Whether the coordinators have been told of the job's first row, from which their timers count.
    pub(in crate::protocol) fn has_told_origin(&self, told: &Told) -> bool {
        told.has_begun && told.origin == self.origin()
    }

    /// What has yet to be told, which it then counts as having been.
    pub(in crate::protocol) fn digest(&self, told: &mut Told) -> Digest {
        let named = |&id: &u64| Some(Name { id, text: self.name(id)?.clone() });
        let mut digest =
            Digest { now: self.now, origin: self.origin(), assumed: self.assumed.clone(), ..Digest::default() };
        if !told.has_begun {
            let former = self.sites.iter().filter(|(_, listing)| listing.home.is_none());
            digest.former_sites = former.filter_map(|(id, _)| named(id)).collect();
        }
        for (host, roster) in self.rosters.iter().enumerate() {
            let known = told.lengths.get(host).copied().unwrap_or(0);
            digest.rosters.push(roster[known..].iter().filter_map(named).collect());
        }
        let lengths = self.rosters.iter().map(Vec::len).collect();
        *told = Told { has_begun: true, lengths, origin: digest.origin };
        digest
    }

    /// For the ledger of a worker that has some of the coordinators.
    pub(in crate::protocol) fn follow(&mut self, digest: Digest, settings: &Settings) -> Result<(), MonitorError> {
        self.now = digest.now;
        self.origin = digest.origin;
        self.assumed = digest.assumed;
        for Name { id, text } in digest.former_sites {
            self.sites.insert(id, Listing { name: text, home: None, was_held: true });
        }
        let mut rosters = digest.rosters.into_iter().enumerate();
        rosters.try_for_each(|(host, sites)| self.hear(host, News { sites, ..News::default() }, settings))
    }

    /// The bytes that each rule has been charged since this was last asked.
    pub(in crate::protocol) fn take_bytes(&mut self) -> Vec<u64> {
        self.rules.iter_mut().map(|part| std::mem::take(&mut part.payload_bytes)).collect()
    }

    pub(in crate::protocol) fn store(&self) -> StoredLedger {
        let stored = |(&id, listing): (&u64, &Listing)| {
            (StoredName { id, text: listing.name.to_string() }, listing.was_held || listing.home.is_some())
        };
        let mut sites: Vec<_> = self.sites.iter().map(stored).collect();
        sites.sort_unstable_by_key(|(site, _)| site.id);
        StoredLedger {
            rows: self.rows,
            messages: self.messages,
            payload_bytes: self.payload_bytes,
            sites,
            assumed: self.assumed.clone(),
            shipping_bytes: Some(self.shipping_bytes),
            uncompared_bytes: Some(self.uncompared_bytes),
            rules: Some(self.rules.iter().map(|part| (part.messages, part.payload_bytes)).collect()),
        }
    }

    /// `matches` has, for each rule, the saved one whose part of the cost it takes over.
    /// `is_held` says whether some worker has a site on its roster. Fails if one that should be is not.
    pub(in crate::protocol) fn restore(
        stored: &StoredLedger,
        header: &Header,
        matches: &[Option<Match>],
        is_held: impl Fn(u64) -> bool,
    ) -> Result<Self, SnapshotError> {
        let part_of = |found: &Option<Match>| {
            let &(messages, payload_bytes) = stored.rules.as_ref()?.get(found.as_ref()?.saved)?;
            Some(RuleCost { messages, payload_bytes })
        };
        let mut ledger = Self {
            now: header.tick,
            origin: header.origin,
            is_ancient: header.has_rows && header.origin.is_none(),
            rows: stored.rows,
            messages: stored.messages,
            payload_bytes: stored.payload_bytes,
            shipping_bytes: stored.shipping_bytes.unwrap_or(0),
            uncompared_bytes: stored.uncompared_bytes.unwrap_or(stored.payload_bytes),
            rules: matches.iter().map(|found| part_of(found).unwrap_or_default()).collect(),
            assumed: stored.assumed.clone(),
            ..Self::default()
        };
        for (site, must_be_held) in &stored.sites {
            let was_held = is_held(site.id);
            if *must_be_held && !was_held {
                return Err(SnapshotError::MissingPart { site: site.text.clone() });
            }
            ledger.sites.insert(site.id, Listing { name: site.text.as_str().into(), home: None, was_held });
        }
        Ok(ledger)
    }
}
