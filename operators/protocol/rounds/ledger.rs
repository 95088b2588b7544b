//! What the hub of any job keeps count of: how far it has answered, its sites and its cost.

use std::sync::Arc;

use foldhash::HashMap;

use super::census::News;
use crate::Tick;
use crate::job::{Cost, Event, MonitorError, Resource, Settings, SnapshotError};
use crate::snapshot::{StoredLedger, StoredName};

#[derive(Default)]
pub(crate) struct Ledger {
    now: Tick,
    earliest: Option<Tick>,
    latest: Option<Tick>,
    rows: u64,
    messages: u64,
    payload_bytes: u64,
    sites: HashMap<u64, Listing>,
    /// Ranges of ticks that a silent input was assumed to have passed, as far as they are still to be answered.
    assumed: Vec<(Tick, Tick)>,
    /// What is to be emitted when the epoch ends.
    pub(crate) events: Vec<Event>,
}

struct Listing {
    name: Arc<str>,
    /// The host that has rows of the site in this run.
    home: Option<usize>,
    /// The site was on some worker's roster when this run began.
    was_held: bool,
}

impl Ledger {
    /// Every tick before this is answered.
    pub(crate) fn now(&self) -> Tick {
        self.now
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
        }
    }

    pub(crate) fn name(&self, site: u64) -> Option<&Arc<str>> {
        self.sites.get(&site).map(|listing| &listing.name)
    }

    /// Whether a site may be on a host, which therefore has to hear what is said to it.
    pub(crate) fn may_host(&self, host: usize, site: u64) -> bool {
        self.sites.get(&site).and_then(|listing| listing.home).is_none_or(|home| home == host)
    }

    /// Whether a tick was reached by assuming that a silent input had no rows.
    pub(crate) fn is_partial(&self, tick: Tick) -> bool {
        self.assumed.iter().any(|&(from, until)| (from..until).contains(&tick))
    }

    /// Counts transfers between one site and the coordinator.
    pub(crate) fn charge(&mut self, messages: u64, bytes: usize) {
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
        for site in news.sites {
            let listing = self.sites.entry(site.id).or_insert(Listing { name: "".into(), home: None, was_held: false });
            if listing.home.replace(host).is_some_and(|other| other != host) {
                return Err(MonitorError::SplitSite { site: site.to_string() });
            }
            listing.name = site.text;
        }
        self.rows += news.rows;
        self.earliest = self.earliest.into_iter().chain(news.earliest).min();
        self.latest = self.latest.max(news.latest);
        self.assumed.extend(news.assumed);
        settings.within(Resource::Sites, self.sites.len())
    }

    pub(super) fn end_epoch(&mut self, until: Tick) {
        debug_assert!(until >= self.now, "an epoch cannot end before it began");
        self.now = until;
        self.assumed.retain(|&(_, end)| end > until);
        self.events.push(Event::Progress { until, cost: self.cost() });
    }

    pub(super) fn store(&self) -> StoredLedger {
        let stored = |(&id, listing): (&u64, &Listing)| {
            (StoredName { id, text: listing.name.to_string() }, listing.was_held || listing.home.is_some())
        };
        let mut sites: Vec<_> = self.sites.iter().map(stored).collect();
        sites.sort_unstable_by_key(|(site, _)| site.id);
        let Self { rows, messages, payload_bytes, .. } = *self;
        StoredLedger { rows, messages, payload_bytes, sites, assumed: self.assumed.clone() }
    }

    /// `is_held` says whether some worker has a site on its roster. Fails if one that should be is not.
    pub(super) fn restore(
        stored: &StoredLedger,
        now: Tick,
        is_held: impl Fn(u64) -> bool,
    ) -> Result<Self, SnapshotError> {
        let StoredLedger { rows, messages, payload_bytes, .. } = *stored;
        let mut ledger =
            Self { now, rows, messages, payload_bytes, assumed: stored.assumed.clone(), ..Self::default() };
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
