//! One topic's messages from one round, decoded and put in order.

use std::ops::Range;

use smallvec::SmallVec;

use super::guess::Round;
use crate::Tick;
use crate::geometry::Exact;
use crate::job::MonitorError;
use crate::protocol::rounds::Ledger;
use crate::protocol::run::Scope;
use crate::protocol::sorting::sort_by_tick;
use crate::protocol::wire::{Head, Presence, Report, RowFormat, Scan, Section, Sender, is_row, routine_model};
use crate::window::{Log, prefetch, prefetch_one};

/// Among so many sites, all that a message needs has left the cache. It is then fetched for several at once, so that
/// the waits overlap.
const MANY_SITES: usize = 256;
pub(super) const FETCHED_AT_ONCE: usize = 32;

/// Messages stay where they were decoded, and only `order` is sorted. It is reused for every topic.
pub(super) struct Inbox {
    messages: Vec<Received>,
    /// The sums of the routine reports among them, the other reports, and all the rows that the rest ship.
    sums: Vec<Exact>,
    reports: Vec<Report>,
    rows: Log,
    /// Room for what is made of the routine report, and of the shipped rows, that were last handed out.
    of_sums: Report,
    of_rows: Report,
    /// Each message's tick and place, of which the first `taken` have been handed out. Places are in order of site.
    order: Vec<(Tick, usize)>,
    taken: usize,
    /// For each site, the places of its messages.
    by_site: Vec<Range<usize>>,
}

/// All that a site sent at one tick.
struct Received {
    site: u64,
    tick: Tick,
    /// The tick of its report or of its last row, which may be earlier.
    dated: Tick,
    bytes: usize,
    body: Body,
}

enum Body {
    /// A routine report, with the places of its sums.
    Sums { places: Range<u32>, rows: u64, credit: i64 },
    /// Its place among the reports.
    Report(usize),
    /// `count` is how many messages they stand for. The site may join with them.
    Rows { rows: Range<u64>, count: u64, joins: bool },
}

/// A message as its coordinator takes it.
pub(super) struct Message<'a> {
    pub(super) site: u64,
    pub(super) tick: Tick,
    /// Its encoded size.
    pub(super) bytes: usize,
    /// For shipped rows it has their number, the last one's tick, and whether the site joins with them. Its sections
    /// are then left over from another message.
    pub(super) report: &'a mut Report,
    pub(super) shipped: Option<(&'a Log, Range<u64>)>,
}

/// A message of one shipped row.
#[derive(Clone, Copy)]
pub(super) struct LoneRow<'a> {
    pub(super) site: u64,
    pub(super) tick: Tick,
    pub(super) bytes: usize,
    pub(super) log: &'a Log,
    pub(super) row: u64,
}

impl Inbox {
    pub(super) fn new(format: &RowFormat) -> Self {
        Self {
            messages: Vec::new(),
            sums: Vec::new(),
            reports: Vec::new(),
            rows: format.empty_log(),
            of_sums: Report { sections: [Section::default()].into(), ..Report::default() },
            of_rows: Report::default(),
            order: Vec::new(),
            taken: 0,
            by_site: Vec::new(),
        }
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
        self.sums.clear();
        self.reports.clear();
        self.rows.release(self.rows.held().end);
        self.rows.is_whole = !self.rows.is_summed();
        self.by_site.clear();
        let sent: Option<SmallVec<[_; 8]>> = scans.iter().flat_map(|scan| sent_in(scan, ledger)).collect();
        let mut sent = sent.ok_or(MonitorError::Damaged)?;
        sent.sort_by_key(|&(site, _)| site);
        for (site, mut rest) in sent {
            ledger.speaker = Some(site);
            let first = self.messages.len();
            let mut previous = last_heard(site);
            while !rest.is_empty() && previous.is_none_or(|tick| tick < reached) {
                previous = Some(self.decode(scope, site, previous, &mut rest).ok_or(MonitorError::Damaged)?);
            }
            if self.messages[first..].iter().any(|message| message.tick < ledger.now()) {
                return Err(MonitorError::Damaged);
            }
            self.by_site.push(first..self.messages.len());
        }
        self.put_in_order(reached);
        Ok(())
    }

    fn put_in_order(&mut self, reached: Tick) {
        self.taken = 0;
        self.order.clear();
        self.order.extend(self.messages.iter().enumerate().map(|(place, message)| (message.tick, place)));
        sort_by_tick(&mut self.order, reached);
    }

    /// Decodes the first report or row of `rest`, moves past it, and returns its tick.
    #[inline]
    fn decode(&mut self, scope: Scope, site: u64, previous: Option<Tick>, rest: &mut &[u8]) -> Option<Tick> {
        let length = rest.len();
        let message = if is_row(rest) {
            self.decode_row(scope, site, previous, rest)?
        } else if let Some(message) = self.decode_routine(scope, site, previous, rest) {
            self.messages.push_mut(message)
        } else {
            let body = Body::Report(self.reports.len());
            let report = self.reports.push_mut(Report::default());
            report.decode(&scope.bundle().parts, &scope.run.job.format, previous, rest)?;
            self.messages.push_mut(Received { site, tick: report.tick, dated: report.tick, bytes: 0, body })
        };
        message.bytes += length - rest.len();
        Some(message.dated)
    }

    /// The short cut for the commonest report. A job that is traced does not take it.
    #[inline]
    fn decode_routine(
        &mut self,
        scope: Scope,
        site: u64,
        previous: Option<Tick>,
        rest: &mut &[u8],
    ) -> Option<Received> {
        let model = routine_model(&scope.bundle().parts).filter(|_| !scope.run.job.settings.traced)?;
        let first = self.sums.len();
        let end = u32::try_from(first + model.width()).ok()?;
        let Head { tick, rows, credit } = Head::decode_routine(model, previous?, rest, &mut self.sums)?;
        Some(Received {
            site,
            tick,
            dated: tick,
            bytes: 0,
            body: Body::Sums { places: first as u32..end, rows, credit },
        })
    }

    /// Adds a row to the message that its site sent at its tick.
    #[inline]
    fn decode_row(
        &mut self,
        scope: Scope,
        site: u64,
        previous: Option<Tick>,
        rest: &mut &[u8],
    ) -> Option<&mut Received> {
        let format = &scope.run.job.format;
        let row = self.rows.held().end;
        let arrival = format.decode(previous, rest, &mut self.rows)?;
        let opens = format.opens(arrival.tick, arrival.previous);
        // Rows from before the bundle's first tick were sent at that one.
        let tick = arrival.tick.max(scope.timing().start);
        let last = self.messages.last_mut().filter(|last| last.site == site && last.tick == tick);
        if let Some(Received { dated, body: Body::Rows { rows, count, joins }, .. }) = last {
            let is_more_of_a_pane = self.rows.is_summed() && *dated == arrival.tick;
            rows.end += 1;
            *count += u64::from(!is_more_of_a_pane);
            *joins |= opens;
            *dated = arrival.tick;
        } else {
            let body = Body::Rows { rows: row..row + 1, count: 1, joins: opens };
            self.messages.push(Received { site, tick, dated: arrival.tick, bytes: 0, body });
        }
        self.messages.last_mut()
    }

    /// The tick of the next message, or the last tick of all.
    #[inline]
    pub(super) fn next_tick(&self) -> Tick {
        self.order.get(self.taken).map_or(Tick::MAX, |&(tick, _)| tick)
    }

    /// Before each [`FETCHED_AT_ONCE`] messages among many sites: fetches those, and gives the sites that sent them.
    #[inline]
    pub(super) fn upcoming(&self) -> Option<impl Iterator<Item = u64>> {
        if self.by_site.len() < MANY_SITES || !self.taken.is_multiple_of(FETCHED_AT_ONCE) {
            return None;
        }
        let messages = self.order[self.taken..].iter().map(|&(_, place)| &self.messages[place]);
        for later in messages.clone().skip(FETCHED_AT_ONCE).take(FETCHED_AT_ONCE) {
            prefetch_one(later);
        }
        let messages = messages.take(FETCHED_AT_ONCE);
        for message in messages.clone() {
            match &message.body {
                Body::Sums { places, .. } => prefetch(&self.sums[places.start as usize..places.end as usize]),
                Body::Report(place) => prefetch_one(&self.reports[*place]),
                Body::Rows { rows, .. } => self.rows.prefetch_row(rows.start),
            }
        }
        Some(messages.map(|message| message.site))
    }

    /// The next message.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<Message<'_>> {
        let &(_, place) = self.order.get(self.taken)?;
        self.taken += 1;
        let Received { site, tick, dated, bytes, ref body } = self.messages[place];
        let (report, shipped) = match *body {
            Body::Sums { ref places, rows, credit } => {
                self.of_sums.tick = tick;
                self.of_sums.rows = rows;
                self.of_sums.credit = credit;
                let sums = &mut self.sums[places.start as usize..places.end as usize];
                let room = &mut self.of_sums.sections[0].change.sums;
                if room.len() != sums.len() {
                    room.resize_with(sums.len(), Exact::default);
                }
                room.swap_with_slice(sums);
                (&mut self.of_sums, None)
            }
            Body::Report(place) => (&mut self.reports[place], None),
            Body::Rows { ref rows, count, joins } => {
                self.of_rows.tick = dated;
                self.of_rows.rows = count;
                self.of_rows.presence = if joins { Presence::Joins } else { Presence::Stays };
                (&mut self.of_rows, Some((&self.rows, rows.clone())))
            }
        };
        Some(Message { site, tick, bytes, report, shipped })
    }

    /// The next message, if it is one row from a site that has joined, and is all that there is at its tick.
    #[inline]
    pub(super) fn lone_row(&self) -> Option<LoneRow<'_>> {
        let &(tick, place) = self.order.get(self.taken)?;
        let Received { site, dated, bytes, body: Body::Rows { ref rows, joins: false, .. }, .. } = self.messages[place]
        else {
            return None;
        };
        let is_alone = self.order.get(self.taken + 1).is_none_or(|&(next, _)| next != tick);
        let row = LoneRow { site, tick, bytes, log: &self.rows, row: rows.start };
        (is_alone && dated == tick && rows.end == rows.start + 1).then_some(row)
    }

    /// Passes over the next message, which has been heard.
    #[inline]
    pub(super) fn skip(&mut self) {
        self.taken += 1;
    }

    /// Each site's messages before a tick.
    fn each_before(&self, tick: Tick) -> impl Iterator<Item = &[Received]> {
        self.by_site.iter().map(move |own| {
            let own = &self.messages[own.clone()];
            &own[..own.partition_point(|message| message.tick < tick)]
        })
    }

    /// What the sites sent at some ticks, which are all that stand of this round.
    pub(super) fn round(&self, ticks: Range<Tick>, ended_in_a_broadcast: bool) -> Round {
        let rows_of = |message: &Received| match message.body {
            // The rows of a handover came in earlier rounds too.
            Body::Report(place) if self.reports[place].handover.is_some() => 0,
            Body::Report(place) => self.reports[place].rows,
            Body::Sums { rows, .. } | Body::Rows { count: rows, .. } => rows,
        };
        let counts = || self.each_before(ticks.end).map(<[Received]>::len);
        Round {
            ticks: ticks.end.saturating_sub(ticks.start),
            sites: counts().filter(|&count| count > 0).count(),
            messages: counts().sum(),
            most_messages: counts().max().unwrap_or(0),
            rows: self.each_before(ticks.end).flatten().map(rows_of).fold(0, u64::saturating_add),
            ended_in_a_broadcast,
        }
    }

    /// Each site that spoke before a tick, with the tick of its last report or row then.
    pub(super) fn last_before(&self, tick: Tick) -> impl Iterator<Item = (u64, Tick)> {
        self.each_before(tick).filter_map(<[Received]>::last).map(|last| (last.site, last.dated))
    }
}

/// Each site's id and its encoded messages. It ends with a `None` if the scan is damaged.
pub(super) fn sent_in<'a>(scan: &'a Scan, ledger: &Ledger) -> impl Iterator<Item = Option<(u64, &'a [u8])>> {
    scan.reports.iter().map(move |sent| match sent? {
        (Sender::Alias(alias), encoded) => Some((ledger.site_of(scan.host, alias)?, encoded)),
        (Sender::Id(site), encoded) => Some((site, encoded)),
    })
}
