//! What a host has seen of the input, which it tells the hub as it checks in.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::job::{MonitorError, Name, Resource, Settings};

/// What is new since a host's last check-in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct News {
    pub(crate) sites: Vec<Name>,
    /// Rows that have reached a window.
    pub(crate) rows: u64,
    /// What shipping them would have taken.
    pub(crate) shipping_bytes: u64,
    /// The greatest tick of any row that the host has had, if that has changed.
    pub(super) latest: Option<Tick>,
    /// The least tick of a batch's rows or of what it assumed.
    pub(super) earliest: Option<Tick>,
    /// Ranges of ticks that a silent input was assumed to have passed.
    pub(super) assumed: Vec<(Tick, Tick)>,
}

#[derive(Debug, Default)]
pub(crate) struct Census {
    /// By id, the [alias](crate::protocol::wire::Sender::Alias) of each site.
    sites: HashMap<u64, u32>,
    latest: Option<Tick>,
    news: News,
}

impl Census {
    /// Returns the site's alias.
    pub(crate) fn enrol(&mut self, site: &Name, settings: &Settings) -> Result<u32, MonitorError> {
        let next = self.sites.len() as u32;
        let alias = *self.sites.entry(site.id).or_insert(next);
        if alias == next {
            self.news.sites.push(site.clone());
        }
        settings.within(Resource::Sites, self.sites.len()).map(|()| alias)
    }

    /// Notes that the input has reached a tick, even with a row that the filter drops.
    pub(crate) fn reach(&mut self, tick: Tick) {
        if self.latest < Some(tick) {
            self.latest = Some(tick);
            self.news.latest = Some(tick);
        }
    }

    pub(crate) fn assume(&mut self, ticks: Option<(Tick, Tick)>) {
        self.news.assumed.extend(ticks);
        if let Some((from, _)) = ticks.filter(|(from, until)| from < until) {
            self.begin(from);
        }
    }

    /// Notes that the input had begun by a tick, even with a row that the filter drops.
    pub(crate) fn begin(&mut self, tick: Tick) {
        self.news.earliest = Some(self.news.earliest.map_or(tick, |known| known.min(tick)));
    }

    pub(crate) fn count_rows(&mut self, rows: u64) {
        self.news.rows += rows;
    }

    /// Counts what `central` sends, or would have sent, for rows that have reached a window.
    pub(crate) fn count_shipping(&mut self, bytes: u64) {
        self.news.shipping_bytes += bytes;
    }

    pub(crate) fn take_news(&mut self) -> News {
        std::mem::take(&mut self.news)
    }

    /// The id of every site so far, in no order.
    pub(super) fn sites(&self) -> impl Iterator<Item = u64> {
        self.sites.keys().copied()
    }
}
