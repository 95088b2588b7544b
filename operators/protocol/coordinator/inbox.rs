//! One topic's messages from one round, decoded and put in order.

use std::ops::Range;

use crate::Tick;
use crate::job::MonitorError;
use crate::protocol::rounds::Ledger;
use crate::protocol::run::Scope;
use crate::protocol::wire::{Presence, Report, RowFormat, Scan, is_row};
use crate::window::Log;

/// Messages are large, so they stay where they were decoded and only `order` is sorted. It is reused for every topic.
pub(super) struct Inbox {
    messages: Vec<Received>,
    /// All the rows that they ship.
    rows: Log,
    /// Each message's tick, site and place, of which the first `taken` have been handed out.
    order: Vec<(Tick, u64, usize)>,
    taken: usize,
    /// For each site, the places of its messages.
    by_site: Vec<Range<usize>>,
}

/// All that a site sent at one tick.
#[derive(Default)]
pub(super) struct Received {
    pub(super) site: u64,
    pub(super) tick: Tick,
    /// Its encoded size.
    pub(super) bytes: usize,
    /// For shipped rows it has only their number, the last one's tick, and whether the site joins with them.
    pub(super) report: Report,
    pub(super) shipped: Range<u64>,
}

impl Inbox {
    pub(super) fn new(format: &RowFormat) -> Self {
        Self { messages: Vec::new(), rows: format.empty_log(), order: Vec::new(), taken: 0, by_site: Vec::new() }
    }

    /// Decodes the messages that can stand, which are those before `reached`, and a little more for each site.
    /// `last_heard` gives the tick of the last report or row of a site that stood.
    pub(super) fn fill(
        &mut self,
        scope: Scope,
        scans: &[Scan],
        reached: Tick,
        last_heard: impl Fn(u64) -> Option<Tick>,
        ledger: &mut Ledger,
    ) -> Result<(), MonitorError> {
        self.messages.clear();
        self.rows.release(self.rows.held().end);
        self.rows.is_whole = !self.rows.is_summed();
        self.by_site.clear();
        for (site, encoded) in scans.iter().flat_map(|scan| &scan.reports) {
            ledger.speaker = Some(*site);
            let first = self.messages.len();
            let mut rest = &encoded[..];
            let mut previous = last_heard(*site);
            while !rest.is_empty() && previous.is_none_or(|tick| tick < reached) {
                previous = Some(self.decode(scope, *site, previous, &mut rest).ok_or(MonitorError::Damaged)?);
            }
            if self.messages[first..].iter().any(|message| message.tick < ledger.now()) {
                return Err(MonitorError::Damaged);
            }
            self.by_site.push(first..self.messages.len());
        }
        self.order.clear();
        self.order.extend(self.messages.iter().enumerate().map(|(place, message)| (message.tick, message.site, place)));
        self.order.sort_unstable();
        self.taken = 0;
        Ok(())
    }

    /// Decodes the first report or row of `rest`, moves past it, and returns its tick.
    #[inline]
    fn decode(&mut self, scope: Scope, site: u64, previous: Option<Tick>, rest: &mut &[u8]) -> Option<Tick> {
        let length = rest.len();
        let message = if is_row(rest) {
            self.decode_row(scope, site, previous, rest)?
        } else {
            let message = self.messages.push_mut(Received::default());
            message.report.decode(&scope.bundle().parts, &scope.run.job.format, previous, rest)?;
            message.site = site;
            message.tick = message.report.tick;
            message
        };
        message.bytes += length - rest.len();
        Some(message.report.tick)
    }

    /// Adds a row to the message that its site sent at its tick.
    fn decode_row(
        &mut self,
        scope: Scope,
        site: u64,
        previous: Option<Tick>,
        rest: &mut &[u8],
    ) -> Option<&mut Received> {
        let row = self.rows.held().end;
        let arrival = scope.run.job.format.decode(previous, rest, &mut self.rows)?;
        // Rows from before the bundle's first tick were sent at that one.
        let tick = arrival.tick.max(scope.timing().start);
        let goes_on = |last: &Received| last.site == site && last.tick == tick && !last.shipped.is_empty();
        if !self.messages.last().is_some_and(goes_on) {
            self.messages.push(Received { site, tick, shipped: row..row, ..Received::default() });
        }
        let message = self.messages.last_mut()?;
        let is_more_of_a_pane =
            self.rows.is_summed() && !message.shipped.is_empty() && message.report.tick == arrival.tick;
        message.shipped.end += 1;
        message.report.rows += u64::from(!is_more_of_a_pane);
        message.report.tick = arrival.tick;
        if scope.run.job.format.opens(arrival.tick, arrival.previous) {
            message.report.presence = Presence::Joins;
        }
        Some(message)
    }

    /// The tick of the next message, or the last tick of all.
    pub(super) fn next_tick(&self) -> Tick {
        self.order.get(self.taken).map_or(Tick::MAX, |&(tick, ..)| tick)
    }

    /// The next message, if it is at `tick` or before, and the log that its rows are in.
    pub(super) fn pop_through(&mut self, tick: Tick) -> Option<(&mut Received, &Log)> {
        let &(_, _, place) = self.order.get(self.taken).filter(|&&(at, ..)| at <= tick)?;
        self.taken += 1;
        Some((&mut self.messages[place], &self.rows))
    }

    /// Each site's messages before a tick.
    fn each_before(&self, tick: Tick) -> impl Iterator<Item = &[Received]> {
        self.by_site.iter().map(move |own| {
            let own = &self.messages[own.clone()];
            &own[..own.partition_point(|message| message.tick < tick)]
        })
    }

    /// The most messages that any one site sent before a tick.
    pub(super) fn most_before(&self, tick: Tick) -> usize {
        self.each_before(tick).map(<[Received]>::len).max().unwrap_or(0)
    }

    /// Each site that spoke before a tick, with the tick of its last report or row then.
    pub(super) fn last_before(&self, tick: Tick) -> impl Iterator<Item = (u64, Tick)> {
        self.each_before(tick).filter_map(<[Received]>::last).map(|last| (last.site, last.report.tick))
    }
}
