//! One site's side of the protocol, for one rule and key.
//!
//! Its state is a function of its rows and the commands that it got, however the ticks were batched. So a host can
//! run it ahead on a guess, and go back by replaying a copy.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::drift::Drift;
use super::glide::{Run, glide};
use super::job::{LINGER, Settings};
use super::log::{Cursor, Log};
use super::paper_site::{Constraint, Moments};
use super::wire::{Command, Report};
use crate::Tick;
use crate::geometry::{Cell, CellDrift, CellZone, Change, Exact, Sums, Zone};
use crate::query::RulePlan;
use crate::synopses::Window;

/// All that a site reads.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) settings: &'a Settings,
    pub(super) rule: &'a RulePlan,
    pub(super) key: &'a Arc<str>,
    pub(super) log: &'a Log,
    /// Its waves' changes in this epoch.
    pub(super) events: &'a [(Tick, Cell, i64)],
}

impl Context<'_> {
    /// Waves keep their own windows, so a rule of waves alone lets the log drop each row at once.
    fn window(&self) -> Window {
        let reads_log = self.rule.model.width() > 0 || self.rule.feeds.iter().any(|feed| feed.is_linear());
        if reads_log { self.settings.window } else { Window::All }
    }

    fn change(&self, rows: Range<u64>) -> Change {
        let mut change = Change::zero(&self.rule.model);
        self.log.add_up(self.rule, rows.clone(), 1.0, &mut change.sums);
        self.log.cells(self.rule, rows, 1.0, |cell, step| change.cells.push((cell, step)));
        change.tidy();
        change
    }
}

/// Where a site's encoded reports go.
#[derive(Default)]
pub(super) struct Outbox {
    pub(super) bytes: Vec<u8>,
    /// How many more it may send before it stops. `None` in a replay, which sends nothing and never stops.
    pub(super) allowance: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Mode {
    /// Unknown to the coordinator.
    Absent,
    /// Reports every change. The coordinator expires the rows from `promised` on by itself.
    Forwarding {
        promised: u64,
    },
    Zoned {
        zone: Arc<Zone>,
        share: f64,
    },
    /// Under one of the paper's constraints.
    Constrained(Box<Constraint>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Site {
    mode: Mode,
    pub(super) window: Cursor,
    /// The exact drift of the sums is `carry` plus the change of the window since `base`.
    base: Cursor,
    carry: Sums,
    drift: Drift,
    cells: CellDrift,
    moments: Option<Box<Moments>>,
    /// How many of the epoch's events it has applied, and how many rows its reports have accounted for.
    event: usize,
    told: u64,
    last_row: Tick,
    last_report: Tick,
    /// It has applied nothing at this tick or later.
    pub(super) frontier: Tick,
}

impl Site {
    pub(super) fn new(settings: &Settings, rule: &RulePlan) -> Self {
        Self {
            mode: Mode::Absent,
            window: Cursor::default(),
            base: Cursor::default(),
            carry: Change::zero(&rule.model).sums,
            drift: Drift::new(&rule.model),
            cells: CellDrift::default(),
            moments: settings.strategy.is_papers().then(|| Box::new(Moments::new(rule.model.width()))),
            event: 0,
            told: 0,
            last_row: 0,
            last_report: 0,
            frontier: 0,
        }
    }

    /// The next tick at which it has something to do, as far as its rows so far go.
    pub(super) fn next_tick(&self, at: Context) -> Tick {
        let departure = match self.mode {
            Mode::Forwarding { promised } if self.window.departed >= promised => Tick::MAX,
            _ => at.log.next_departure(self.window, at.window()),
        };
        let event = at.events.get(self.event).map_or(Tick::MAX, |&(tick, ..)| tick);
        at.log.tick(self.window.arrived).min(departure).min(event).min(self.deadline(at.settings))
    }

    /// When it has to speak even if nothing changes: to join at the first tick, when its window empties, or to leave.
    fn deadline(&self, settings: &Settings) -> Tick {
        match self.mode {
            Mode::Absent if self.told < self.window.arrived => {
                settings.from.filter(|&from| from >= self.frontier).unwrap_or(Tick::MAX)
            }
            Mode::Absent | Mode::Forwarding { .. } => Tick::MAX,
            Mode::Zoned { .. } | Mode::Constrained(_) => match settings.spans_after(self.last_row, 1) {
                empty if empty >= self.frontier => empty,
                _ => settings.spans_after(self.last_row, LINGER).max(self.frontier),
            },
        }
    }

    /// The tick from which a new site would behave just as this one, if it gets no more rows.
    pub(super) fn forgettable_from(&self, settings: &Settings) -> Tick {
        let joined = if self.told < self.window.arrived { settings.from.unwrap_or(0) } else { 0 };
        settings.spans_after(self.last_row.max(self.last_report).max(joined), LINGER + 1)
    }

    /// Applies the ticks before `until`. Returns the first tick that it has not applied, if it stopped short.
    pub(super) fn advance(&mut self, at: Context, until: Tick, outbox: &mut Outbox) -> Option<Tick> {
        loop {
            let deadline = self.deadline(at.settings);
            let tick = match &self.mode {
                Mode::Zoned { zone, share } if at.rule.feeds.is_empty() => {
                    let run = Run {
                        log: at.log,
                        terms: &at.rule.model.terms,
                        offset: at.rule.offset,
                        window: at.window(),
                        until: until.min(deadline),
                        ruler: &zone.ruler,
                        share: *share,
                    };
                    let arrived = self.window.arrived;
                    let (last, outside) = glide(&mut self.drift, &run, &mut self.window);
                    last.inspect(|&tick| self.passed(at.log, arrived, tick)).filter(|_| outside)
                }
                _ => None,
            };
            let tick = match tick {
                Some(tick) => {
                    self.refresh(at);
                    tick
                }
                None => match self.next_tick(at) {
                    tick if tick < until => self.step(at, tick),
                    _ => return None,
                },
            };
            self.check(at, tick, outbox);
            if outbox.allowance == Some(0) {
                return Some(tick + 1);
            }
        }
    }

    fn passed(&mut self, log: &Log, arrived_before: u64, tick: Tick) {
        self.frontier = tick + 1;
        if self.window.arrived > arrived_before {
            self.last_row = log.tick(self.window.arrived - 1);
        }
    }

    /// Applies every change at its next tick, and returns that tick.
    pub(super) fn step(&mut self, at: Context, tick: Tick) -> Tick {
        self.drop_promised(at, tick);
        let (before, model) = (self.window, &at.rule.model);
        self.window = at.log.slide(before, at.window(), tick);
        self.passed(at.log, before.arrived, tick);
        if matches!(self.mode, Mode::Zoned { .. } | Mode::Constrained(_)) {
            self.drift.follow(at.log, at.rule, before, self.window);
        }
        let zone = self.mode.cells();
        for (rows, sign) in before.until(self.window) {
            at.log.cells(at.rule, rows, sign, |cell, step| self.cells.add(model, zone, cell, step));
        }
        while let Some(&(_, cell, step)) = at.events.get(self.event).filter(|event| event.0 == tick) {
            self.cells.add(model, zone, cell, step);
            self.event += 1;
        }
        tick
    }

    /// Passes over the rows that the coordinator has expired by itself.
    fn drop_promised(&mut self, at: Context, tick: Tick) {
        if matches!(self.mode, Mode::Forwarding { promised } if self.window.departed >= promised) {
            while at.log.next_departure(self.window, at.window()) <= tick {
                self.window.departed += 1;
            }
            self.base = self.window;
        }
    }

    /// Reports, unless the coordinator's last command lets it be silent.
    fn check(&mut self, at: Context, tick: Tick, outbox: &mut Outbox) {
        let fresh = || at.log.row_at(tick, at.log.first..self.window.arrived)..self.window.arrived;
        match self.mode {
            Mode::Absent if at.settings.from.is_some_and(|from| tick < from) || self.told == self.window.arrived => {}
            Mode::Absent | Mode::Forwarding { .. } => {
                let promising = matches!(at.window(), Window::Span(_)) && !at.settings.strategy.is_papers();
                let fresh = if self.last_row == tick && at.settings.span().is_some() { fresh() } else { 0..0 };
                let promise = promising.then(|| at.change(fresh.clone())).filter(|promise| !promise.is_zero());
                // The coordinator forgets a site that it has not heard from, so one with rows speaks in time.
                let lapsing = !fresh.is_empty() && tick >= at.settings.spans_after(self.last_report, LINGER - 1);
                let joins = lapsing || matches!(self.mode, Mode::Absent);
                if lapsing {
                    self.told = self.told.max(fresh.start);
                }
                if matches!(self.mode, Mode::Absent) {
                    let first_promised = if fresh.is_empty() { self.window.arrived } else { fresh.start };
                    self.mode = Mode::Forwarding { promised: if promising { first_promised } else { u64::MAX } };
                }
                let change = self.take_change(at);
                if joins || promise.is_some() || !change.is_zero() {
                    let promises = promise.into_iter().map(|promise| (0, promise)).collect();
                    self.send(
                        at,
                        Report { tick, joins: joins.then(|| at.key.clone()), change, promises, ..Report::default() },
                        outbox,
                    );
                }
            }
            // It reports its drift when its window empties, so that leaving, which is at no tick, changes no answer.
            _ if tick == at.settings.spans_after(self.last_row, 1) => {
                let change = self.take_change(at);
                if !change.is_zero() {
                    self.send(at, Report { tick, change, ..Report::default() }, outbox);
                }
            }
            _ if tick >= at.settings.spans_after(self.last_row, LINGER) => {
                self.mode = Mode::Absent;
                let change = self.take_change(at);
                self.send(at, Report { tick, leaves: true, change, ..Report::default() }, outbox);
            }
            // In a replay the paper's constraints are known to hold, up to a synchronization that replaces them.
            Mode::Constrained(_) if outbox.allowance.is_none() => {}
            _ => {
                if !(self.is_inside(at) || self.refresh(at) && self.is_inside(at)) {
                    let change = self.take_change(at);
                    self.send(at, Report { tick, change, ..Report::default() }, outbox);
                }
            }
        }
    }

    fn is_inside(&mut self, at: Context) -> bool {
        let (model, drift) = (&at.rule.model, &self.drift);
        match &mut self.mode {
            Mode::Zoned { zone, share, .. } => {
                zone.ruler.gauge(&drift.values, |j| drift.error(j)).max(self.cells.gauge(model, &zone.cells)).size()
                    <= *share
            }
            Mode::Constrained(constraint) => constraint.holds(at.rule, drift, &self.cells),
            Mode::Absent | Mode::Forwarding { .. } => false,
        }
    }

    /// Recomputes the drift exactly. Returns whether it had any rounding error to lose.
    fn refresh(&mut self, at: Context) -> bool {
        let was_rough = self.drift.is_rough;
        if was_rough {
            self.fold(at);
            self.drift.reset(&self.carry);
        }
        was_rough
    }

    fn fold(&mut self, at: Context) {
        for (rows, sign) in self.base.until(self.window) {
            at.log.add_up(at.rule, rows, sign, &mut self.carry);
        }
        self.base = self.window;
    }

    /// The exact change since it was last taken.
    pub(super) fn take_change(&mut self, at: Context) -> Change {
        if matches!(self.mode, Mode::Zoned { .. }) && self.drift.is_exact() {
            self.carry.iter_mut().zip(&self.drift.values).for_each(|(sum, &value)| *sum = value.into());
            self.base = self.window;
        }
        self.fold(at);
        let sums = self.carry.iter_mut().map(std::mem::take::<Exact>).collect();
        self.drift.clear();
        Change { sums, cells: self.cells.take(&at.rule.model, self.mode.cells()) }
    }

    fn send(&mut self, at: Context, mut report: Report, outbox: &mut Outbox) {
        report.rows = self.window.arrived - std::mem::replace(&mut self.told, self.window.arrived);
        let previous = std::mem::replace(&mut self.last_report, report.tick);
        if let Some(moments) = self.moments.as_mut().filter(|_| !report.leaves) {
            report.scatter = Some(Box::new(moments.scatter(at, self.window)));
        }
        if let Some(allowance) = &mut outbox.allowance {
            // Under the paper's strategies every report is answered, so there is no point in going on.
            *allowance = if report.scatter.is_some() { 0 } else { allowance.saturating_sub(1) };
            outbox.bytes.reserve(128);
            report.encode(&at.rule.model, previous, &mut outbox.bytes);
        }
    }

    /// Obeys a command at `tick`, all of whose changes it has applied.
    pub(super) fn handle(&mut self, at: Context, command: &Command, share: f64, tick: Tick, outbox: &mut Outbox) {
        self.drop_promised(at, tick);
        self.frontier = tick + 1;
        match command {
            Command::Grant(zone) => {
                self.cells.measure(&at.rule.model, &zone.cells);
                self.mode = Mode::Zoned { zone: zone.clone(), share };
                self.check(at, tick, outbox);
            }
            Command::Forward if !matches!(self.mode, Mode::Zoned { .. }) => {}
            Command::Forward => {
                let promising = matches!(at.window(), Window::Span(_));
                self.mode = Mode::Forwarding { promised: if promising { self.window.departed } else { u64::MAX } };
                let mut report = Report { tick, change: self.take_change(at), ..Report::default() };
                let mut row = if promising { self.window.departed } else { self.window.arrived };
                while row < self.window.arrived {
                    let (arrival, start) = (at.log.tick(row), row);
                    row = at.log.row_at(arrival + 1, row..self.window.arrived);
                    report
                        .promises
                        .extend(Some((tick - arrival, at.change(start..row))).filter(|(_, part)| !part.is_zero()));
                }
                self.send(at, report, outbox);
            }
            Command::Poll => {
                self.mode = Mode::Forwarding { promised: u64::MAX };
                let change = self.take_change(at);
                self.send(at, Report { tick, change, ..Report::default() }, outbox);
            }
            Command::Synchronize(state) => {
                self.cells.measure(&at.rule.model, &state.cells);
                self.mode = Mode::Constrained(Box::new(Constraint::new(state.clone())));
            }
        }
    }

    /// Ends an epoch, which can no longer be undone. Returns the first row that it still needs.
    pub(super) fn settle(&mut self, at: Context) -> u64 {
        self.event = 0;
        if at.window() == Window::All {
            self.fold(at);
            self.moments.iter_mut().for_each(|moments| moments.follow(at, self.window));
            // Nothing will ever leave, so the window may as well start here.
            self.window.departed = self.window.arrived;
            self.base = self.window;
            self.moments.iter_mut().for_each(|moments| moments.window = self.window);
        } else if self.base.arrived <= self.window.departed {
            // A window that has wholly passed costs one sum, however many more pass in silence.
            at.log.add_up(at.rule, self.base.departed..self.base.arrived, -1.0, &mut self.carry);
            self.base = Cursor { departed: self.window.departed, arrived: self.window.departed };
        }
        let moments = self.moments.as_mut().map_or(u64::MAX, |moments| moments.release(self.window));
        self.base.departed.min(moments)
    }
}

impl Mode {
    fn cells(&self) -> Option<&CellZone> {
        match self {
            Self::Zoned { zone, .. } => Some(&zone.cells),
            Self::Constrained(constraint) => Some(constraint.cells()),
            Self::Absent | Self::Forwarding { .. } => None,
        }
    }
}
