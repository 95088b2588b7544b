//! One topic's reports from one round, decoded and put in order.

use std::ops::Range;

use crate::Tick;
use crate::geometry::Model;
use crate::job::MonitorError;
use crate::protocol::wire::{Report, Scan};

/// Reports are large, so they stay where they were decoded and only `order` is sorted. It is reused for every topic.
#[derive(Default)]
pub(super) struct Inbox {
    reports: Vec<Received>,
    /// Each report's tick, site and place, of which the first `taken` have been handed out.
    order: Vec<(Tick, u64, usize)>,
    taken: usize,
    /// For each site, the places of its reports.
    by_site: Vec<Range<usize>>,
}

#[derive(Default)]
pub(super) struct Received {
    pub(super) site: u64,
    /// Its encoded size.
    pub(super) bytes: usize,
    pub(super) report: Report,
}

impl Inbox {
    /// Decodes the reports that can stand, which are those before `reached`, and at most one more for each site.
    /// `last_heard` gives the tick of a site's last report that stood.
    pub(super) fn fill(
        &mut self,
        model: &Model,
        scans: &[Scan],
        reached: Tick,
        last_heard: impl Fn(u64) -> Option<Tick>,
    ) -> Result<(), MonitorError> {
        self.reports.clear();
        self.order.clear();
        self.by_site.clear();
        self.taken = 0;
        for (site, encoded) in scans.iter().flat_map(|scan| &scan.reports) {
            let first = self.reports.len();
            let mut rest = &encoded[..];
            let mut previous = last_heard(*site);
            while !rest.is_empty() && previous.is_none_or(|tick| tick < reached) {
                previous = Some(self.decode(model, *site, previous, &mut rest)?);
            }
            self.by_site.push(first..self.reports.len());
        }
        self.order.sort_unstable();
        Ok(())
    }

    /// Decodes the first report of `rest`, moves past it, and returns its tick.
    #[inline]
    fn decode(
        &mut self,
        model: &Model,
        site: u64,
        previous: Option<Tick>,
        rest: &mut &[u8],
    ) -> Result<Tick, MonitorError> {
        let place = self.reports.len();
        let length = rest.len();
        let received = self.reports.push_mut(Received::default());
        received.report.decode(model, previous, rest).ok_or(MonitorError::Damaged)?;
        received.site = site;
        received.bytes = length - rest.len();
        self.order.push((received.report.tick, site, place));
        Ok(received.report.tick)
    }

    /// The tick of the next report, or the last tick of all.
    pub(super) fn next_tick(&self) -> Tick {
        self.order.get(self.taken).map_or(Tick::MAX, |&(tick, ..)| tick)
    }

    /// The next report, if it is at `tick` or before.
    pub(super) fn pop_through(&mut self, tick: Tick) -> Option<&mut Received> {
        let &(_, _, place) = self.order.get(self.taken).filter(|&&(at, ..)| at <= tick)?;
        self.taken += 1;
        Some(&mut self.reports[place])
    }

    /// The most reports that any one site made before a tick.
    pub(super) fn most_before(&self, tick: Tick) -> usize {
        let before =
            |own: &Range<usize>| self.reports[own.clone()].partition_point(|received| received.report.tick < tick);
        self.by_site.iter().map(before).max().unwrap_or(0)
    }
}
