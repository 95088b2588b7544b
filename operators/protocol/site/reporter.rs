//! One site's side of the protocol, for one rule and key.
//!
//! Its state is a function of its rows and the commands that it got, however the ticks were batched. So a host can
//! run it ahead on a guess, and go back by replaying a copy.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::constraint::Constraint;
use super::context::{Context, Outbox};
use super::slide::{Course, slide};
use super::unreported::Unreported;
use crate::Tick;
use crate::geometry::{CellZone, Change, Zone};
use crate::job::LINGER;
use crate::protocol::strategy::Conduct;
use crate::protocol::wire::{Command, Presence, Promise, Report, Scatter};
use crate::query::RulePlan;
use crate::synopses::Window;
use crate::window::{Cursor, Moments};

/// Enough for a few reports, so that an outbox seldom grows twice.
const OUTBOX_BYTES: usize = 128;
/// A row number that never comes.
const NO_ROW: u64 = u64::MAX;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Mode {
    /// Unknown to the coordinator.
    Absent,
    /// It has said that its window is not whole, and will join once it is.
    Waiting,
    /// Reports every change. The coordinator expires the rows from `promised` on by itself.
    Forwarding { promised: u64 },
    /// Silent while its drift is within its share of the zone.
    Zoned { zone: Arc<Zone>, share: f64 },
    /// Silent while one of the paper's constraints holds.
    Constrained(Box<Constraint>),
}

/// Between ticks, the site's true vector is what the coordinator has of it plus what is unreported.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Reporter {
    mode: Mode,
    pub(super) window: Cursor,
    unreported: Unreported,
    /// For a strategy whose reports say how the rows spread.
    moments: Option<Box<Moments>>,
    /// In a window of rows: how many of the site's first rows are missing from the rule's sums, until those have left.
    pub(super) gap: Option<u64>,
    /// How many of the epoch's wave steps it has applied.
    wave_steps: usize,
    /// How many rows its reports have accounted for.
    told: u64,
    pub(super) last_row: Tick,
    last_report: Tick,
    /// It has applied nothing at this tick or later.
    pub(super) frontier: Tick,
}

/// Where a site stands that the coordinator has no record of, after a cold start.
pub(super) struct Standing {
    pub(super) window: Cursor,
    /// What its vector has besides the sums of that window.
    pub(super) extra: Change,
    pub(super) last_row: Tick,
    pub(super) gap: Option<u64>,
    /// Whether it has anything to tell.
    pub(super) joins: bool,
}

impl Reporter {
    pub(super) fn new(rule: &RulePlan, conduct: Conduct) -> Self {
        Self {
            mode: Mode::Absent,
            window: Cursor::default(),
            unreported: Unreported::new(&rule.model, Cursor::default(), Change::zero(&rule.model)),
            moments: conduct.spread.map(|_| Box::new(Moments::new(rule.model.width()))),
            gap: None,
            wave_steps: 0,
            told: 0,
            last_row: 0,
            last_report: 0,
            frontier: 0,
        }
    }

    /// A reporter that has applied the ticks before `frontier` without ever speaking.
    pub(super) fn rejoining(at: &Context, standing: Standing, frontier: Tick) -> Self {
        let Standing { window, extra, last_row, gap, joins } = standing;
        // Its first report accounts for more than one row, so that it is not taken for a sample of one row's change.
        let untold = if joins { (window.arrived - window.departed).max(2) } else { 0 };
        let told = window.arrived.saturating_sub(untold);
        let unreported = Unreported::new(&at.rule.model, Cursor::empty_at(window.departed), extra);
        let mut reporter = Self { window, unreported, gap, told, last_row, frontier, ..Self::new(at.rule, at.conduct) };
        if let Some(moments) = &mut reporter.moments {
            moments.release(window);
        }
        reporter
    }

    /// The next tick at which it has something to do, as far as its rows so far go.
    pub(super) fn next_tick(&self, at: &Context) -> Tick {
        let arrival = at.log.tick(self.window.arrived);
        let departure = if self.has_promised_all() { Tick::MAX } else { at.log.next_departure(self.window, at.window) };
        let wave_step = at.wave_steps.get(self.wave_steps).map_or(Tick::MAX, |step| step.tick);
        arrival.min(departure).min(wave_step).min(self.deadline(at))
    }

    /// When it has to speak even if nothing changes: to join at the first tick, when its window empties, or to leave.
    fn deadline(&self, at: &Context) -> Tick {
        match self.mode {
            Mode::Absent if self.has_untold_rows() && at.start >= self.frontier => at.start,
            Mode::Absent | Mode::Waiting | Mode::Forwarding { .. } => Tick::MAX,
            Mode::Zoned { .. } | Mode::Constrained(_) => match at.settings.spans_after(self.last_row, 1) {
                empty if empty >= self.frontier => empty,
                _ => at.settings.spans_after(self.last_row, LINGER).max(self.frontier),
            },
        }
    }

    fn has_untold_rows(&self) -> bool {
        self.told < self.window.arrived
    }

    /// Whether the coordinator expires every row of the window by itself.
    fn has_promised_all(&self) -> bool {
        matches!(self.mode, Mode::Forwarding { promised } if self.window.departed >= promised)
    }

    /// The tick from which a new reporter would behave just as this one, if it gets no more rows.
    pub(super) fn forgettable_from(&self, at: &Context) -> Tick {
        let joins = if self.has_untold_rows() { at.start } else { 0 };
        at.settings.spans_after(self.last_row.max(self.last_report).max(joins), LINGER + 1)
    }

    /// Applies the ticks before `until`. Returns the first tick that it has not applied, if it stopped short.
    pub(super) fn advance(&mut self, at: &Context, until: Tick, outbox: &mut Outbox) -> Option<Tick> {
        loop {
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

    /// The fast path, for sums in a zone: applies ticks for as long as the drift is plainly inside. Returns the last of
    /// them, if it stopped because the drift may be outside there.
    fn slide_inside(&mut self, at: &Context, until: Tick) -> Option<Tick> {
        let Mode::Zoned { zone, share } = &self.mode else { return None };
        if !at.rule.feeds.is_empty() {
            return None;
        }
        let course = Course {
            log: at.log,
            terms: &at.rule.model.terms,
            offset: at.rule.offset,
            window: at.window,
            until: until.min(self.deadline(at)),
            ruler: &zone.ruler,
            share: *share,
        };
        let before = self.window;
        let stop = slide(&mut self.unreported.drift, &course, &mut self.window);
        self.passed(at, before, stop.last_tick?);
        if stop.may_be_outside {
            self.unreported.refresh(at, self.window);
        }
        stop.last_tick.filter(|_| stop.may_be_outside)
    }

    /// Notes that the window has moved on from `before`, up to and including a tick.
    fn passed(&mut self, at: &Context, before: Cursor, tick: Tick) {
        self.frontier = tick + 1;
        if self.window.arrived > before.arrived {
            self.last_row = at.log.tick(self.window.arrived - 1);
        }
    }

    /// Applies every change at its next tick.
    pub(super) fn step(&mut self, at: &Context, tick: Tick) {
        self.drop_promised(at, tick);
        let before = self.window;
        self.window = at.log.window_at(before, at.window, tick);
        self.passed(at, before, tick);
        if at.lacks_through.is_some_and(|through| tick <= through) {
            match at.settings.window {
                Window::Rows(_) => self.gap = Some(self.window.arrived),
                // These rows will have left by the rule's first tick.
                Window::Span(_) => {}
                // They never leave, so the rule counts from after them.
                Window::All => {
                    self.unreported.skip_to(self.window);
                    self.told = self.window.arrived;
                    return;
                }
            }
        }
        if matches!(self.mode, Mode::Zoned { .. } | Mode::Constrained(_)) {
            self.unreported.drift.follow(at.log, at.rule, before, self.window);
        }
        self.follow_cells(at, before, tick);
    }

    fn follow_cells(&mut self, at: &Context, before: Cursor, tick: Tick) {
        let model = &at.rule.model;
        let zone = self.mode.cells();
        let cells = &mut self.unreported.cells;
        for (rows, sign) in before.until(self.window) {
            at.log.cells(at.rule, rows, sign, |cell, step| cells.add(model, zone, cell, step));
        }
        while let Some(step) = at.wave_steps.get(self.wave_steps).filter(|step| step.tick == tick) {
            cells.add(model, zone, step.cell, step.step);
            self.wave_steps += 1;
        }
    }

    /// Passes over the rows that the coordinator has expired by itself.
    fn drop_promised(&mut self, at: &Context, tick: Tick) {
        if self.has_promised_all() {
            while at.log.next_departure(self.window, at.window) <= tick {
                self.window.departed += 1;
            }
            self.unreported.skip_to(self.window);
        }
    }

    /// Reports, unless the coordinator's last command lets it be silent.
    fn check(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        match self.mode {
            Mode::Absent | Mode::Waiting => self.join(at, tick, outbox),
            Mode::Forwarding { .. } => self.forward(at, tick, false, outbox),
            Mode::Zoned { .. } | Mode::Constrained(_) => self.check_silence(at, tick, outbox),
        }
    }

    /// Starts to forward, once it has rows and they may be answered for.
    fn join(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        if tick < at.start || !self.has_untold_rows() {
            return;
        }
        if self.has_gap(at) {
            if matches!(self.mode, Mode::Absent) {
                self.mode = Mode::Waiting;
                let presence = Presence::Waits(at.key.clone());
                let change = Change::zero(&at.rule.model);
                self.post(at, &Report { tick, presence, change, ..Report::default() }, outbox);
            }
            return;
        }
        self.gap = None;
        let promised = if at.promises_expiries() { self.rows_at(at, tick).start } else { NO_ROW };
        self.mode = Mode::Forwarding { promised };
        self.forward(at, tick, true, outbox);
    }

    /// Whether its window of rows has any that are missing from the rule's sums.
    fn has_gap(&self, at: &Context) -> bool {
        matches!((self.gap, at.settings.window), (Some(missing), Window::Rows(size)) if self.window.arrived - missing < size)
    }

    /// In a time window, the rows that arrived at `tick`, which is the last that it has applied. Otherwise none.
    fn rows_at(&self, at: &Context, tick: Tick) -> Range<u64> {
        let arrived = self.window.arrived;
        let has_any = self.last_row == tick && at.settings.span().is_some();
        if has_any { at.log.first_from(tick, at.log.held().start..arrived)..arrived } else { arrived..arrived }
    }

    /// Reports a tick's change, if there is any, and promises the expiry of its rows.
    fn forward(&mut self, at: &Context, tick: Tick, is_new: bool, outbox: &mut Outbox) {
        let fresh = self.rows_at(at, tick);
        let mut promises = Vec::new();
        if at.promises_expiries() {
            promises.extend(promise(at, fresh.clone(), 0));
        }
        // The coordinator forgets a site that it has not heard from, so one with rows joins again in time.
        let is_lapsing = !fresh.is_empty() && tick >= at.settings.spans_after(self.last_report, LINGER - 1);
        if is_lapsing {
            self.told = self.told.max(fresh.start);
        }
        let joins = is_new || is_lapsing;
        let change = self.take_change(at);
        if joins || !promises.is_empty() || !change.is_zero() {
            let presence = if joins { Presence::Joins(at.key.clone()) } else { Presence::Stays };
            self.send(at, Report { tick, presence, change, promises, ..Report::default() }, outbox);
        }
    }

    /// Reports if it can no longer prove that its silence is harmless, or if its time window has emptied.
    fn check_silence(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        if tick == at.settings.spans_after(self.last_row, 1) {
            // It reports as its window empties, so that leaving, which is at no tick, changes no answer.
            let change = self.take_change(at);
            if !change.is_zero() {
                self.send(at, Report { tick, change, ..Report::default() }, outbox);
            }
        } else if tick >= at.settings.spans_after(self.last_row, LINGER) {
            self.mode = Mode::Absent;
            let change = self.take_change(at);
            self.send(at, Report { tick, presence: Presence::Leaves, change, ..Report::default() }, outbox);
        } else if !self.may_be_silent(at, outbox) {
            self.report(at, tick, outbox);
        }
    }

    fn may_be_silent(&mut self, at: &Context, outbox: &Outbox) -> bool {
        // In a replay the paper's constraints are known to hold, up to a synchronization that replaces them.
        let is_known = outbox.allowance.is_none() && matches!(self.mode, Mode::Constrained(_));
        // A drift that seems to be outside may be so only by its rounding error.
        is_known || self.is_inside(at) || (self.unreported.refresh(at, self.window) && self.is_inside(at))
    }

    fn is_inside(&mut self, at: &Context) -> bool {
        match &mut self.mode {
            Mode::Zoned { zone, share } => {
                let Unreported { drift, cells, .. } = &self.unreported;
                let sums = zone.ruler.gauge(&drift.values, |j| drift.error(j));
                sums.max(cells.gauge(&at.rule.model, &zone.cells)).size() <= *share
            }
            Mode::Constrained(constraint) => constraint.holds(at.rule, &self.unreported),
            Mode::Absent | Mode::Waiting | Mode::Forwarding { .. } => false,
        }
    }

    /// The exact change since it was last taken.
    pub(super) fn take_change(&mut self, at: &Context) -> Change {
        if matches!(self.mode, Mode::Zoned { .. }) {
            self.unreported.trust_drift(self.window);
        }
        self.unreported.take(at, self.window, self.mode.cells())
    }

    /// All that it has yet to report, which it goes on holding.
    pub(super) fn peek_change(&self, at: &Context) -> Change {
        self.unreported.clone().take(at, self.window, None)
    }

    fn report(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        let change = self.take_change(at);
        self.send(at, Report { tick, change, ..Report::default() }, outbox);
    }

    /// Completes a report with the rows that it accounts for, and posts it.
    fn send(&mut self, at: &Context, mut report: Report, outbox: &mut Outbox) {
        report.rows = self.window.arrived - self.told;
        self.told = self.window.arrived;
        if report.presence != Presence::Leaves {
            report.scatter = self.scatter(at);
        }
        self.post(at, &report, outbox);
    }

    fn post(&mut self, at: &Context, report: &Report, outbox: &mut Outbox) {
        if let Some(allowance) = &mut outbox.allowance {
            let is_answered = at.conduct.awaits_reply && report.presence != Presence::Leaves;
            *allowance = if is_answered { 0 } else { allowance.saturating_sub(1) };
            outbox.bytes.reserve(OUTBOX_BYTES);
            report.encode(&at.rule.model, self.last_report, &mut outbox.bytes);
        }
        self.last_report = report.tick;
    }

    fn scatter(&mut self, at: &Context) -> Option<Box<Scatter>> {
        let (moments, spread) = self.moments.as_mut().zip(at.conduct.spread)?;
        moments.follow(at.log, at.rule, self.window);
        // In a full window of rows, one leaves for each that arrives, so only the spread about the mean is drift.
        let is_centred = at.settings.window == Window::Rows(moments.rows());
        let covariance = spread.of(at.rule.model.width(), |a, b| moments.second(a, b, is_centred));
        Some(Box::new(Scatter { rows: moments.rows(), covariance }))
    }

    /// Obeys a command at `tick`, all of whose changes it has applied.
    pub(super) fn obey(&mut self, at: &Context, command: &Command, share: f64, tick: Tick, outbox: &mut Outbox) {
        debug_assert!(self.frontier <= tick + 1, "it has run past the command");
        self.drop_promised(at, tick);
        self.frontier = tick + 1;
        match command {
            Command::Grant(zone) => {
                self.unreported.cells.measure(&at.rule.model, &zone.cells);
                self.mode = Mode::Zoned { zone: zone.clone(), share };
                self.check(at, tick, outbox);
            }
            Command::Forward if matches!(self.mode, Mode::Zoned { .. }) => self.give_up_zone(at, tick, outbox),
            Command::Forward => {}
            Command::Poll => {
                self.mode = Mode::Forwarding { promised: NO_ROW };
                self.report(at, tick, outbox);
            }
            Command::Synchronize(state) => {
                self.unreported.cells.measure(&at.rule.model, &state.cells);
                self.mode = Mode::Constrained(Box::new(Constraint::new(state.clone())));
            }
        }
    }

    /// Goes back to forwarding. In a time window it promises every row, tick by tick, so that no expiry costs a message.
    fn give_up_zone(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        let promised = if at.promises_expiries() { self.window.departed } else { NO_ROW };
        self.mode = Mode::Forwarding { promised };
        let mut report = Report { tick, change: self.take_change(at), ..Report::default() };
        let mut row = promised;
        while row < self.window.arrived {
            let arrival = at.log.tick(row);
            let end = at.log.first_from(arrival + 1, row..self.window.arrived);
            report.promises.extend(promise(at, row..end, tick - arrival));
            row = end;
        }
        self.send(at, report, outbox);
    }

    /// Ends an epoch, which can no longer be undone, and lets go of as many rows as it can.
    pub(super) fn settle(&mut self, at: &Context) {
        self.wave_steps = 0;
        if at.window == Window::All {
            // Nothing will ever leave, so once the rows are added up the window may as well start here.
            self.unreported.fold(at, self.window);
            if let Some(moments) = &mut self.moments {
                moments.follow(at.log, at.rule, self.window);
                moments.keep_for_ever();
            }
            self.window.departed = self.window.arrived;
            self.unreported.skip_to(self.window);
        } else {
            self.unreported.release(at, self.window);
        }
        if let Some(moments) = &mut self.moments {
            moments.release(self.window);
        }
    }

    /// The first row that it may yet read.
    pub(super) fn first_needed(&self) -> u64 {
        let for_moments = self.moments.as_ref().map_or(NO_ROW, |moments| moments.first_needed());
        self.unreported.first_needed().min(for_moments)
    }
}

/// The promise for some rows of one tick, unless they add nothing.
fn promise(at: &Context, rows: Range<u64>, age: u64) -> Option<Promise> {
    let change = at.log.change(at.rule, rows);
    (!change.is_zero()).then_some(Promise { age, change })
}

impl Mode {
    fn cells(&self) -> Option<&CellZone> {
        match self {
            Self::Zoned { zone, .. } => Some(&zone.cells),
            Self::Constrained(constraint) => Some(constraint.cells()),
            Self::Absent | Self::Waiting | Self::Forwarding { .. } => None,
        }
    }
}
