//! The fast paths that most ticks take. Each does just what the steps of [`Reporter::advance`] would.

use super::state::{Mode, Reporter};
use crate::Tick;
use crate::protocol::site::abreast::Stretch;
use crate::protocol::site::context::{Context, Outbox};
use crate::protocol::site::vector::Leave;
use crate::protocol::wire::{Arrival, Head, routine_model};

/// Fewer rows are as quick to test as to pass over.
const ROWS_WORTH_COASTING: u64 = 24;

impl Reporter {
    /// The fast path, for a site that ships: sends the rows before `until`, as far as a pause or the end of its
    /// allowance, and only then moves its windows. Returns the tick of the last.
    #[inline]
    pub(super) fn ship_steadily(&mut self, at: &Context, until: Tick, outbox: &mut Outbox) -> Option<Tick> {
        let lacks_through = at.timing.gap_through.max(at.timing.skips_through);
        if !matches!(self.mode, Mode::Shipping) || at.has_waves() || Some(self.frontier) <= lacks_through {
            return None;
        }
        let first = self.arrived();
        let mut row = first;
        let mut last_row = self.last_row;
        while let tick = at.log.tick(row)
            && tick < until.min(at.format.opens_from(last_row))
            && outbox.allowance != Some(0)
        {
            let is_sent = outbox.take_turn(false, false);
            while at.log.tick(row) == tick {
                if is_sent {
                    at.format.encode(at.log, row, Arrival { tick, previous: Some(self.last_sent) }, &mut outbox.bytes);
                }
                self.last_sent = tick;
                row += 1;
            }
            last_row = tick;
        }
        if row == first {
            return None;
        }
        at.timing.windows.advance(at.log, &mut self.vector.window, last_row);
        self.passed(at, first, last_row);
        self.vector.skip(at, last_row);
        self.tell(at);
        self.has_spoken_in_epoch = at.timing.shares_epochs;
        Some(last_row)
    }

    /// The fast path, for sums in zones: applies ticks for as long as the drifts are plainly inside. Returns the last
    /// of them, if it stopped because one may be outside there, and whether that is sure.
    #[inline]
    pub(super) fn slide_inside(&mut self, at: &Context, until: Tick) -> Option<(Tick, bool)> {
        self.slide(at, until, false)
    }

    /// Applies the ticks before `until` once more, without speaking. `reported` has those at which it spoke the first time,
    /// in order, so that the others need no test.
    pub(in crate::protocol::site) fn retrace(&mut self, at: &Context, until: Tick, reported: &[Tick]) {
        let mut outbox = Outbox::default();
        for &tick in reported.iter().take_while(|&&tick| tick < until) {
            if at.log.tick(self.arrived() + ROWS_WORTH_COASTING) < tick {
                self.slide(at, tick, true);
            }
            self.advance(at, tick + 1, &mut outbox);
        }
        self.slide(at, until, true);
        self.advance(at, until, &mut outbox);
    }

    /// `is_known_inside` says that it has been silent over these ticks before.
    fn slide(&mut self, at: &Context, until: Tick, is_known_inside: bool) -> Option<(Tick, bool)> {
        let Mode::Silent(Leave::Zoned { zones, share }) = &self.mode else { return None };
        let (sole, window) = at.timing.windows.sole()?;
        if at.parts.iter().any(|part| !part.plan.feeds.is_empty()) {
            return None;
        }
        let stretch =
            Stretch { at, window, zones, share: *share, is_known_inside, until: until.min(self.deadline(at)) };
        let arrived = self.arrived();
        let stop = self.vector.slide(&stretch, sole);
        self.passed(at, arrived, stop.last_tick?);
        stop.last_tick.filter(|_| stop.may_be_outside).map(|tick| (tick, stop.is_outside))
    }

    /// The fast path, for one part of sums in a zone: reports them if they are outside it, which may be known, as
    /// [`Self::send`] would.
    /// It returns false, having done nothing, in any other case.
    #[inline]
    pub(super) fn report_routinely(&mut self, at: &Context, tick: Tick, is_outside: bool, outbox: &mut Outbox) -> bool {
        let Mode::Silent(Leave::Zoned { zones, share }) = &self.mode else { return false };
        let Some(model) = routine_model(at.parts) else { return false };
        if at.settings.traced || self.moments.is_some() || tick >= at.settings.spans_after(self.last_row, 1) {
            return false;
        }
        if !is_outside && !self.vector.exceeds(at, 0, &zones[0], *share) {
            return true;
        }
        let head = Head { tick, rows: self.tell(at), credit: self.take_credit(at, tick, true) };
        let previous = self.note_sent(at, tick, outbox);
        let is_sent = outbox.take_turn(false, at.conduct.awaits_reply);
        self.vector.spend(at, |sums| {
            if is_sent {
                head.encode_routine(model, sums, previous, &mut outbox.bytes);
            }
        });
        true
    }
}
