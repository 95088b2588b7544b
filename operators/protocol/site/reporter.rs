//! One site's side of the protocol, for one bundle and key.
//!
//! Its state is a function of its rows and the commands that it got, however the ticks were batched. So a host can
//! run it ahead on a guess, and go back by replaying a copy.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::abreast::Stretch;
use super::backlog::Backlog;
use super::constraint::Constraint;
use super::context::{Context, Outbox};
use super::vector::{Leave, SiteVector};
use crate::Tick;
use crate::geometry::{Change, Zone};
use crate::job::LINGER;
use crate::protocol::strategy::{Conduct, ROWS_WORTH_A_VECTOR};
use crate::protocol::wire::{Arrival, CREDIT_UNIT, Command, Presence, Report, Scatter, Section, Sections};
use crate::query::{Part, RulePlan};
use crate::synopses::Window;
use crate::window::{Cursor, Cursors, Moments, Waves, Windows};

/// Enough for a few reports, so that an outbox seldom grows twice.
const OUTBOX_BYTES: usize = 128;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Mode {
    /// Unknown to the coordinator.
    Absent,
    /// It has said that its window is not whole, and will join once it is.
    Waiting,
    /// Sends each row. The coordinator has its window, and expires the rows by itself.
    Shipping,
    /// Reports every change.
    Reporting,
    Silent(Leave),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Reporter {
    mode: Mode,
    pub(super) vector: SiteVector,
    /// It means something only under a strategy that falls back to shipping, and not while the site ships.
    backlog: Backlog,
    /// For a strategy whose reports say how the rows spread.
    moments: Option<Box<Moments>>,
    /// In a window of rows: how many of the site's first rows are missing from the sums, until those have left.
    pub(super) gap: Option<u64>,
    /// How many rows its messages have accounted for, and in a job with a step how many panes have come since.
    told: u64,
    untold_panes: u64,
    pub(super) last_row: Tick,
    /// The tick of the last report or row that it sent.
    last_sent: Tick,
    /// That was in the open epoch, so the hub knows its tick however long ago it was.
    has_spoken_in_epoch: bool,
    /// It has applied nothing at this tick or later.
    pub(super) frontier: Tick,
}

/// Where a site stands that the coordinator has no record of, after a cold start.
pub(super) struct Standing {
    pub(super) window: Cursors,
    /// What each part's vector has besides the sums of that window.
    pub(super) extras: Vec<Change>,
    pub(super) last_row: Tick,
    pub(super) gap: Option<u64>,
    /// Whether it has anything to tell.
    pub(super) joins: bool,
}

impl Reporter {
    pub(super) fn new(parts: &[Part], windows: &Windows, conduct: Conduct) -> Self {
        let zeros = parts.iter().map(|part| Change::zero(&part.plan.model));
        Self {
            mode: Mode::Absent,
            vector: SiteVector::new(parts, windows.empty_at(0), zeros),
            backlog: Backlog::new(),
            moments: conduct.spread.map(|_| Box::new(Moments::new(parts[0].plan.model.width()))),
            gap: None,
            told: 0,
            untold_panes: 0,
            last_row: 0,
            last_sent: 0,
            has_spoken_in_epoch: false,
            frontier: 0,
        }
    }

    /// A reporter that has applied the ticks before `frontier` without ever speaking.
    pub(super) fn rejoining(at: &Context, standing: Standing, frontier: Tick) -> Self {
        let Standing { window, extras, last_row, gap, joins } = standing;
        let live = at.timing.windows.live(&window);
        // Its first report accounts for more than one row, so that it is not taken for a sample of one row's change.
        let untold = if joins { (live.arrived - live.departed).max(2) } else { 0 };
        let told = live.arrived.saturating_sub(untold);
        let mut backlog = Backlog::starting_at(at, if joins { live.departed } else { live.arrived });
        if joins || at.has_waves() {
            backlog.lose_history();
        }
        let vector = SiteVector::new(at.parts, window, extras);
        let blank = Self::new(at.parts, &at.timing.windows, at.conduct);
        let mut reporter = Self { vector, backlog, gap, told, untold_panes: untold, last_row, frontier, ..blank };
        if let Some(moments) = &mut reporter.moments {
            moments.release(reporter.vector.window[sampled_lookback(&at.parts[0].plan)]);
        }
        reporter
    }

    /// A reporter that has shipped every row of the log, up to and including those of a tick.
    pub(super) fn shipping(at: &Context, last_row: Tick) -> Self {
        let mut reporter = Self::new(at.parts, &at.timing.windows, at.conduct);
        reporter.vector.window = at.timing.windows.at(at.log, last_row);
        reporter.vector.skip(at, last_row);
        let told = reporter.arrived();
        Self { mode: Mode::Shipping, told, last_row, last_sent: last_row, frontier: last_row + 1, ..reporter }
    }

    /// How many rows have come.
    fn arrived(&self) -> u64 {
        self.vector.window.arrived()
    }

    /// The rows that have yet to enter or leave some window.
    fn live(&self, at: &Context) -> Cursor {
        at.timing.windows.live(&self.vector.window)
    }

    /// Accounts for the rows so far. Returns how many messages shipping the new ones takes.
    fn tell(&mut self, at: &Context) -> u64 {
        let rows = self.arrived() - self.told;
        let panes = std::mem::take(&mut self.untold_panes);
        self.told += rows;
        if at.log.is_summed() { panes } else { rows }
    }

    /// The next tick at which it has something to do, as far as its rows so far go.
    pub(super) fn next_tick(&self, at: &Context) -> Tick {
        let arrival = at.log.tick(self.arrived());
        if matches!(self.mode, Mode::Shipping) {
            return arrival;
        }
        arrival.min(self.vector.next_expiry(at)).min(self.deadline(at))
    }

    /// When it has to speak even if nothing changes: to join at the first tick, when its window empties, or to leave.
    fn deadline(&self, at: &Context) -> Tick {
        match self.mode {
            Mode::Absent if self.has_untold_rows() && at.timing.start >= self.frontier => at.timing.start,
            Mode::Absent | Mode::Waiting | Mode::Shipping | Mode::Reporting => Tick::MAX,
            Mode::Silent(_) => match at.settings.spans_after(self.last_row, 1) {
                empty if empty >= self.frontier => empty,
                _ => at.settings.spans_after(self.last_row, LINGER).max(self.frontier),
            },
        }
    }

    fn has_untold_rows(&self) -> bool {
        self.told < self.arrived()
    }

    /// The tick from which a new reporter would behave just as this one, if it gets no more rows.
    pub(super) fn forgettable_from(&self, at: &Context) -> Tick {
        let joins = if self.has_untold_rows() && at.timing.start < Tick::MAX { at.timing.start } else { 0 };
        at.settings.spans_after(self.last_row.max(self.last_sent).max(joins), LINGER + 1)
    }

    /// Applies the ticks before `until`. Returns the first tick that it has not applied, if it stopped short.
    pub(super) fn advance(&mut self, at: &Context, until: Tick, outbox: &mut Outbox) -> Option<Tick> {
        loop {
            if let Some(tick) = self.ship_steadily(at, until, outbox)
                && outbox.allowance == Some(0)
            {
                return Some(tick + 1);
            }
            let tick = match self.slide_inside(at, until) {
                Some(tick) => tick,
                None => {
                    let tick = Some(self.next_tick(at)).filter(|&tick| tick < until)?;
                    self.step(at, tick);
                    tick
                }
            };
            self.check(at, tick, outbox);
            if outbox.allowance == Some(0) {
                return Some(tick + 1);
            }
        }
    }

    /// The fast path, for a site that ships: sends the rows before `until`, as far as a pause or the end of its
    /// allowance, and only then moves its windows. Returns the tick of the last.
    #[inline]
    fn ship_steadily(&mut self, at: &Context, until: Tick, outbox: &mut Outbox) -> Option<Tick> {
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
            let is_sent = take_turn(outbox, false, false);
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
    /// of them, if it stopped because one may be outside there.
    fn slide_inside(&mut self, at: &Context, until: Tick) -> Option<Tick> {
        let Mode::Silent(Leave::Zoned { zones, share }) = &self.mode else { return None };
        let (sole, window) = at.timing.windows.sole()?;
        if at.parts.iter().any(|part| !part.plan.feeds.is_empty()) {
            return None;
        }
        let stretch = Stretch { at, window, zones, share: *share, until: until.min(self.deadline(at)) };
        let arrived = self.arrived();
        let stop = self.vector.slide(&stretch, sole);
        self.passed(at, arrived, stop.last_tick?);
        stop.last_tick.filter(|_| stop.may_be_outside)
    }

    /// Notes that the windows have moved on, up to and including a tick, since so many rows had come.
    fn passed(&mut self, at: &Context, arrived: u64, tick: Tick) {
        self.frontier = tick + 1;
        if self.arrived() > arrived {
            self.last_row = at.log.tick(self.arrived() - 1);
        }
        if at.log.is_summed() {
            self.untold_panes += at.log.ticks_among(arrived..self.arrived());
        }
    }

    /// Applies every change at its next tick.
    pub(super) fn step(&mut self, at: &Context, tick: Tick) {
        if tick >= at.format.opens_from(self.last_row) && at.log.tick(self.arrived()) == tick {
            self.return_after_a_pause(at, tick);
        }
        let before = self.vector.window.clone();
        at.timing.windows.advance(at.log, &mut self.vector.window, tick);
        self.passed(at, before.arrived(), tick);
        if Some(tick) <= at.timing.gap_through {
            self.gap = Some(self.arrived());
        }
        // Rows that no window will ever have are not worth telling of.
        if Some(tick) <= at.timing.skips_through && !at.settings.horizon.keeps_rows {
            self.vector.skip(at, tick);
            self.tell(at);
            self.backlog = Backlog::starting_at(at, self.told);
            return;
        }
        match &self.mode {
            Mode::Shipping => return self.vector.skip(at, tick),
            Mode::Silent(leave) => self.vector.follow(at, &before, tick, Some(leave)),
            Mode::Absent | Mode::Waiting | Mode::Reporting => self.vector.follow(at, &before, tick, None),
        }
        self.backlog.follow(at, self.live(at), tick);
    }

    /// Before the rows of a tick that follow a long pause. The coordinator forgets a site that has no share, and so may
    /// its host, so it goes on just as a new one would.
    fn return_after_a_pause(&mut self, at: &Context, tick: Tick) {
        match self.mode {
            Mode::Silent(_) | Mode::Waiting => return,
            Mode::Absent if self.has_untold_rows() => return,
            Mode::Shipping => self.stop_shipping(at, tick - 1),
            Mode::Absent | Mode::Reporting => {}
        }
        self.mode = Mode::Absent;
        self.tell(at);
        if at.waves.iter().any(Waves::remembers) {
            self.backlog.restart_credit(at, self.told);
        } else {
            self.backlog = Backlog::starting_at(at, self.told);
        }
    }

    /// Catches up with what the coordinator has expired by itself, up to and including a tick with no unshipped row.
    fn stop_shipping(&mut self, at: &Context, tick: Tick) {
        at.timing.windows.advance(at.log, &mut self.vector.window, tick);
        self.vector.skip(at, tick);
        self.backlog = Backlog::starting_at(at, self.arrived());
    }

    /// Speaks, unless the coordinator's last command lets it be silent.
    fn check(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        match self.mode {
            Mode::Absent | Mode::Waiting => self.join(at, tick, outbox),
            Mode::Shipping => self.ship(at, self.told..self.arrived(), tick, Some(self.last_sent), outbox),
            Mode::Reporting => self.report_any_change(at, tick, outbox),
            Mode::Silent(_) => self.check_silence(at, tick, outbox),
        }
    }

    /// Makes itself known, once it has rows and they may be answered for.
    fn join(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        if !self.has_untold_rows() {
            return;
        }
        if tick < at.timing.start || self.has_gap(at) {
            return self.wait(at, tick, outbox);
        }
        // While other sites wait, no zone can come to end the reports of every change.
        let has_waited = self.gap.take().is_some();
        self.mode = Mode::Reporting;
        let is_new = self.backlog.is_all_at(at, tick);
        let must_ship = is_new || has_waited || at.log.is_summed();
        if at.conduct.falls_back && (must_ship || !self.can_pay_for_its_vector(at, tick)) {
            return self.join_by_shipping(at, tick, outbox);
        }
        let sections = self.vector.take_all(at, None);
        self.send(at, Report { tick, presence: Presence::Joins, sections, ..Report::default() }, outbox);
    }

    fn wait(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        if !at.has_waves() {
            self.backlog.lose_history();
        }
        if tick >= at.timing.start && matches!(self.mode, Mode::Absent) {
            self.mode = Mode::Waiting;
            let zero = Section { change: Change::zero(&at.parts[0].plan.model), ..Section::default() };
            let sections = Sections::from([zero]);
            self.post(at, &Report { tick, presence: Presence::Waits, sections, ..Report::default() }, outbox);
        }
    }

    /// Whether a window of rows has any that are missing from the sums.
    fn has_gap(&self, at: &Context) -> bool {
        let Some(missing) = self.gap else { return false };
        let mut windows = at.timing.row_windows.iter();
        windows.any(|&(lookback, size)| self.vector.window[lookback].arrived.saturating_sub(missing) < size)
    }

    /// Whether the rows that it has had before joining have saved enough to send their total in their place.
    fn can_pay_for_its_vector(&self, at: &Context, tick: Tick) -> bool {
        // With no keys, each site's loan covers the messages.
        if at.settings.keyed && self.arrived() - self.told < ROWS_WORTH_A_VECTOR {
            return false;
        }
        let sections = self.vector.clone().take_all(at, None);
        let mut bytes = Vec::new();
        let report = Report { tick, presence: Presence::Joins, sections, ..Report::default() };
        report.encode(at.parts, at.format, 0, &mut bytes);
        self.backlog.clone().take_credit(at, self.live(at), tick) * CREDIT_UNIT >= bytes.len() as i64
    }

    fn join_by_shipping(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        // Rows that have their own ticks are taken to be sent at those, or else at the bundle's first.
        let is_on_time = |rows: &Range<u64>| {
            !at.settings.horizon.is_timed || at.log.tick(rows.start).max(at.timing.hub_start) == tick
        };
        let Some(rows) = self.backlog.telling_rows(at, self.live(at), self.told).filter(is_on_time) else {
            return self.hand_over(at, tick, Presence::Joins, outbox);
        };
        self.mode = Mode::Shipping;
        self.vector.discard(at);
        // The coordinator takes a long gap for a join, just as it does a whole tick.
        let has_paused = at.format.opens(at.log.tick(rows.start), Some(self.last_sent));
        let previous = (has_paused && self.has_spoken_in_epoch).then_some(self.last_sent);
        self.ship(at, rows, tick, previous, outbox);
    }

    /// Sends rows in one message. `previous` is the tick of its last, if the coordinator is sure to know that.
    fn ship(&mut self, at: &Context, rows: Range<u64>, tick: Tick, mut previous: Option<Tick>, outbox: &mut Outbox) {
        debug_assert!(!rows.is_empty() && rows.end == self.arrived());
        let is_sent = take_turn(outbox, at.format.opens(tick, previous), false);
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
    fn hand_over(&mut self, at: &Context, tick: Tick, presence: Presence, outbox: &mut Outbox) {
        self.mode = Mode::Shipping;
        let sections = self.vector.take_all(at, None);
        let handover = Some(Box::new(self.backlog.hand_over(at, self.live(at), tick)));
        self.send(at, Report { tick, presence, sections, handover, ..Report::default() }, outbox);
    }

    fn report_any_change(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        // The coordinator forgets a site that it has not heard from, so one with rows joins again in time.
        let is_lapsing = self.last_row == tick && tick >= at.format.opens_from(self.last_sent);
        let sections = self.vector.take_all(at, None);
        if is_lapsing || has_any_change(&sections) {
            let presence = if is_lapsing { Presence::Joins } else { Presence::Stays };
            self.send(at, Report { tick, presence, sections, ..Report::default() }, outbox);
        }
    }

    /// Reports if it can no longer prove that its silence is harmless, or if its time window has emptied.
    fn check_silence(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        let Mode::Silent(leave) = &mut self.mode else { return };
        // In a replay the paper's constraints are known to hold, up to a synchronization that replaces them.
        let is_known_to_hold = outbox.allowance.is_none() && matches!(leave, Leave::Constrained(_));
        if tick == at.settings.spans_after(self.last_row, 1) {
            // It reports as its window empties, so that leaving, which is at no tick, changes no answer.
            let sections = self.vector.take_all(at, Some(leave));
            if has_any_change(&sections) {
                self.send(at, Report { tick, sections, ..Report::default() }, outbox);
            }
        } else if tick >= at.settings.spans_after(self.last_row, LINGER) {
            self.mode = Mode::Absent;
            let sections = self.vector.take_all(at, None);
            self.send(at, Report { tick, presence: Presence::Leaves, sections, ..Report::default() }, outbox);
        } else if !is_known_to_hold && let Some(sections) = self.vector.take_excess(at, leave) {
            self.send(at, Report { tick, sections, ..Report::default() }, outbox);
        }
    }

    /// Completes a report with the rows that it accounts for, and posts it.
    fn send(&mut self, at: &Context, mut report: Report, outbox: &mut Outbox) {
        report.rows = self.tell(at);
        let is_routine = report.presence == Presence::Stays && report.handover.is_none();
        if at.conduct.falls_back && (!is_routine || self.backlog.is_credit_due(at, self.live(at))) {
            report.credit = self.backlog.take_credit(at, self.live(at), report.tick);
        }
        if report.presence != Presence::Leaves {
            report.scatter = self.scatter(at);
        }
        self.post(at, &report, outbox);
    }

    fn post(&mut self, at: &Context, report: &Report, outbox: &mut Outbox) {
        let is_answered = at.conduct.awaits_reply && report.presence != Presence::Leaves;
        if take_turn(outbox, report.presence.is_new(), is_answered) {
            report.encode(at.parts, at.format, self.last_sent, &mut outbox.bytes);
        }
        self.last_sent = report.tick;
        self.has_spoken_in_epoch = at.timing.shares_epochs;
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

    /// Obeys a command at `tick`, all of whose changes it has applied.
    pub(super) fn obey(&mut self, at: &Context, command: &Command, share: f64, tick: Tick, outbox: &mut Outbox) {
        debug_assert!(self.frontier <= tick + 1, "it has run past the command");
        self.frontier = tick + 1;
        match command {
            Command::Grant(zones) => {
                self.take_zones(at, zones, share, tick);
                self.check(at, tick, outbox);
            }
            Command::Ship if matches!(self.mode, Mode::Shipping) => {}
            Command::Ship => self.hand_over(at, tick, Presence::Stays, outbox),
            Command::Poll => {
                self.mode = Mode::Reporting;
                let sections = self.vector.take_all(at, None);
                self.send(at, Report { tick, sections, ..Report::default() }, outbox);
            }
            Command::Synchronize(state) => {
                self.fall_silent(at, Leave::Constrained(Box::new(Constraint::new(state.clone()))));
            }
        }
    }

    fn take_zones(&mut self, at: &Context, granted: &[Option<Arc<Zone>>], share: f64, tick: Tick) {
        if matches!(self.mode, Mode::Shipping) {
            self.stop_shipping(at, tick);
        }
        let held = if let Mode::Silent(Leave::Zoned { zones, .. }) = &self.mode { &zones[..] } else { &[] };
        let zone_of = |(place, part): (usize, &Part)| {
            let known = granted[place].as_ref().or(held.get(place)).cloned();
            debug_assert!(known.is_some(), "a site with no share is sent every zone");
            known.unwrap_or_else(|| Zone::point(&part.plan.model).into())
        };
        let zones = at.parts.iter().enumerate().map(zone_of).collect();
        self.fall_silent(at, Leave::Zoned { zones, share });
    }

    fn fall_silent(&mut self, at: &Context, leave: Leave) {
        self.vector.measure(at, &leave);
        self.mode = Mode::Silent(leave);
    }

    /// Ends an epoch, which can no longer be undone, and lets go of as many rows as it can.
    pub(super) fn settle(&mut self, at: &Context) {
        self.has_spoken_in_epoch = false;
        let plan = &at.parts[0].plan;
        if let Some(moments) = self.moments.as_mut().filter(|_| at.timing.windows.is_total(sampled_lookback(plan))) {
            moments.follow(at.log, plan, self.vector.window[sampled_lookback(plan)]);
            moments.keep_for_ever();
        }
        self.vector.settle(at);
        if let Some(moments) = &mut self.moments {
            moments.release(self.vector.window[sampled_lookback(plan)]);
        }
    }

    /// The first row that it may yet read.
    pub(super) fn first_needed(&self, has_waves: bool) -> u64 {
        let for_moments = self.moments.as_ref().map_or(u64::MAX, |moments| moments.first_needed());
        let is_shipping = matches!(self.mode, Mode::Shipping);
        let for_backlog = if is_shipping { u64::MAX } else { self.backlog.first_needed(has_waves) };
        self.vector.first_needed().min(for_moments).min(for_backlog)
    }
}

/// The lookback whose rows stand for all of a rule's, in how they spread.
fn sampled_lookback(rule: &RulePlan) -> usize {
    rule.used[0]
}

/// Counts a message against an outbox's allowance. Returns whether it is to be written there.
fn take_turn(outbox: &mut Outbox, joins: bool, is_answered: bool) -> bool {
    let Some(allowance) = &mut outbox.allowance else { return false };
    *allowance = if is_answered { 0 } else { allowance.saturating_sub(1) };
    outbox.joins |= joins;
    outbox.bytes.reserve(OUTBOX_BYTES);
    true
}

fn has_any_change(sections: &[Section]) -> bool {
    sections.iter().any(|section| !section.change.is_zero())
}
