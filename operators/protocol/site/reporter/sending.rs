//! How rows and reports are sent.

use std::ops::Range;

use super::state::{Mode, Reporter, sampled_lookback};
use crate::Tick;
use crate::protocol::site::context::{Context, Outbox};
use crate::protocol::wire::{Arrival, Presence, Report, Scatter};
use crate::synopses::Window;

impl Reporter {
    /// Sends rows in one message. `previous` is the tick of its last, if the coordinator is sure to know that.
    pub(super) fn ship(
        &mut self,
        at: &Context,
        rows: Range<u64>,
        tick: Tick,
        mut previous: Option<Tick>,
        outbox: &mut Outbox,
    ) {
        debug_assert!(!rows.is_empty() && rows.end == self.arrived());
        let is_sent = outbox.take_turn(at.format.opens(tick, previous), false);
        self.has_spoken_in_epoch = at.timing.shares_epochs;
        self.tell(at);
        for row in rows {
            // A row is sent after its tick only as its site joins, and only a time window needs to know that.
            let tick = if at.settings.horizon.is_timed { at.log.tick(row) } else { tick };
            if is_sent {
                at.format.encode(at.log, row, Arrival { tick, previous }, &mut outbox.bytes);
            }
            previous = Some(tick);
            self.last_sent = tick;
        }
    }

    /// Reports all that is unreported, with all that the coordinator needs to follow the window, and ships from then on.
    pub(super) fn hand_over(&mut self, at: &Context, tick: Tick, presence: Presence, outbox: &mut Outbox) {
        self.mode = Mode::Shipping;
        let sections = self.vector.take_all(at, None);
        let handover = Some(Box::new(self.backlog.hand_over(at, self.live(at), tick)));
        self.send(at, Report { tick, presence, sections, handover, ..Report::default() }, outbox);
    }

    /// Completes a report with the rows that it accounts for, and posts it.
    pub(super) fn send(&mut self, at: &Context, mut report: Report, outbox: &mut Outbox) {
        report.rows = self.tell(at);
        let is_routine = report.presence == Presence::Stays && report.handover.is_none();
        report.credit = self.take_credit(at, report.tick, is_routine);
        if report.presence != Presence::Leaves {
            report.scatter = self.scatter(at);
        }
        self.post(at, &report, outbox);
    }

    /// What a report at a tick passes on to the coordinator's account. If it `may_wait`, that may be left for a later one.
    #[inline]
    pub(super) fn take_credit(&mut self, at: &Context, tick: Tick, may_wait: bool) -> i64 {
        let live = self.live(at);
        let is_due = at.conduct.falls_back && (!may_wait || self.backlog.is_credit_due(at, live));
        if is_due { self.backlog.take_credit(at, live, tick) } else { 0 }
    }

    pub(super) fn post(&mut self, at: &Context, report: &Report, outbox: &mut Outbox) {
        let is_answered = at.conduct.awaits_reply && report.presence != Presence::Leaves;
        let previous = self.note_sent(at, report.tick, outbox);
        if outbox.take_turn(report.presence.is_new(), is_answered) {
            report.encode(at.parts, at.format, previous, &mut outbox.bytes);
        }
    }

    /// Notes a report at a tick, and returns the tick of what it sent before.
    #[inline]
    pub(super) fn note_sent(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) -> Tick {
        outbox.reported.push(tick);
        self.has_spoken_in_epoch = at.timing.shares_epochs;
        std::mem::replace(&mut self.last_sent, tick)
    }

    fn scatter(&mut self, at: &Context) -> Option<Box<Scatter>> {
        let (moments, spread) = self.moments.as_mut().zip(at.conduct.spread)?;
        let plan = &at.parts[0].plan;
        let sampled = sampled_lookback(plan);
        moments.follow(at.log, plan, self.vector.window[sampled]);
        // In a full window of rows, one leaves for each that arrives, so only the spread about the mean is drift.
        let is_centred = plan.lookbacks[sampled].window == Window::Rows(moments.rows());
        // The sums of different windows are moved by different rows.
        let go_together = |a: usize, b: usize| plan.term_lookbacks[a] == plan.term_lookbacks[b];
        let moment = |a, b| if go_together(a, b) { moments.second(a, b, is_centred) } else { 0.0 };
        let covariance = spread.of(plan.model.width(), moment);
        Some(Box::new(Scatter { rows: moments.rows(), covariance }))
    }
}
