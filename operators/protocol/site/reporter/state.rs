//! What a reporter keeps, and when it has work.

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::geometry::Change;
use crate::job::LINGER;
use crate::protocol::site::backlog::Backlog;
use crate::protocol::site::context::Context;
use crate::protocol::site::vector::{Leave, SiteVector};
use crate::protocol::strategy::Conduct;
use crate::query::{Part, RulePlan};
use crate::window::{Cursor, Cursors, Moments, Windows};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Mode {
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
pub(in crate::protocol::site) struct Reporter {
    pub(super) mode: Mode,
    pub(in crate::protocol::site) vector: SiteVector,
    /// It means something only under a strategy that falls back to shipping, and not while the site ships.
    pub(super) backlog: Backlog,
    /// For a strategy whose reports say how the rows spread.
    pub(super) moments: Option<Box<Moments>>,
    /// In a window of rows: how many of the site's first rows are missing from the sums, until those have left.
    pub(in crate::protocol::site) gap: Option<u64>,
    /// How many rows its messages have accounted for, and in a job with a step how many panes have come since.
    pub(super) told: u64,
    pub(super) untold_panes: u64,
    pub(in crate::protocol::site) last_row: Tick,
    /// The tick of the last report or row that it sent.
    pub(super) last_sent: Tick,
    /// That was in the open epoch, so the hub knows its tick however long ago it was.
    pub(super) has_spoken_in_epoch: bool,
    /// It has applied nothing at this tick or later.
    pub(in crate::protocol::site) frontier: Tick,
}

/// Where a site stands that the coordinator has no record of, after a cold start.
pub(in crate::protocol::site) struct Standing {
    pub(in crate::protocol::site) window: Cursors,
    /// What each part's vector has besides the sums of that window.
    pub(in crate::protocol::site) extras: Vec<Change>,
    pub(in crate::protocol::site) last_row: Tick,
    pub(in crate::protocol::site) gap: Option<u64>,
    /// Whether it has anything to tell.
    pub(in crate::protocol::site) joins: bool,
}

impl Reporter {
    pub(in crate::protocol::site) fn new(parts: &[Part], windows: &Windows, conduct: Conduct) -> Self {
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
    pub(in crate::protocol::site) fn rejoining(at: &Context, standing: Standing, frontier: Tick) -> Self {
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
    pub(in crate::protocol::site) fn shipping(at: &Context, last_row: Tick) -> Self {
        let mut reporter = Self::new(at.parts, &at.timing.windows, at.conduct);
        reporter.vector.window = at.timing.windows.at(at.log, last_row);
        reporter.vector.skip(at, last_row);
        let told = reporter.arrived();
        Self { mode: Mode::Shipping, told, last_row, last_sent: last_row, frontier: last_row + 1, ..reporter }
    }

    /// How many rows have come.
    pub(super) fn arrived(&self) -> u64 {
        self.vector.window.arrived()
    }

    /// The rows that have yet to enter or leave some window.
    pub(super) fn live(&self, at: &Context) -> Cursor {
        at.timing.windows.live(&self.vector.window)
    }

    /// Accounts for the rows so far. Returns how many messages shipping the new ones takes.
    pub(super) fn tell(&mut self, at: &Context) -> u64 {
        let rows = self.arrived() - self.told;
        let panes = std::mem::take(&mut self.untold_panes);
        self.told += rows;
        if at.log.is_summed() { panes } else { rows }
    }

    /// The next tick at which it has something to do, as far as its rows so far go.
    pub(in crate::protocol::site) fn next_tick(&self, at: &Context) -> Tick {
        let arrival = at.log.tick(self.arrived());
        if matches!(self.mode, Mode::Shipping) {
            return arrival;
        }
        arrival.min(self.vector.next_expiry(at)).min(self.deadline(at))
    }

    /// When it has to speak even if nothing changes: to join at the first tick, when its window empties, or to leave.
    pub(super) fn deadline(&self, at: &Context) -> Tick {
        match self.mode {
            Mode::Absent if self.has_untold_rows() && at.timing.start >= self.frontier => at.timing.start,
            Mode::Absent | Mode::Waiting | Mode::Shipping | Mode::Reporting => Tick::MAX,
            Mode::Silent(_) => match at.settings.spans_after(self.last_row, 1) {
                empty if empty >= self.frontier => empty,
                _ => at.settings.spans_after(self.last_row, LINGER).max(self.frontier),
            },
        }
    }

    pub(super) fn has_untold_rows(&self) -> bool {
        self.told < self.arrived()
    }

    /// The tick from which a new reporter would behave just as this one, if it gets no more rows.
    pub(in crate::protocol::site) fn forgettable_from(&self, at: &Context) -> Tick {
        let joins = if self.has_untold_rows() && at.timing.start < Tick::MAX { at.timing.start } else { 0 };
        at.settings.spans_after(self.last_row.max(self.last_sent).max(joins), LINGER + 1)
    }

    /// Notes that the windows have moved on, up to and including a tick, since so many rows had come.
    pub(super) fn passed(&mut self, at: &Context, arrived: u64, tick: Tick) {
        self.frontier = tick + 1;
        if self.arrived() > arrived {
            self.last_row = at.log.tick(self.arrived() - 1);
        }
        if at.log.is_summed() {
            self.untold_panes += at.log.ticks_among(arrived..self.arrived());
        }
    }

    /// Ends an epoch, which can no longer be undone, and lets go of as many rows as it can.
    pub(in crate::protocol::site) fn settle(&mut self, at: &Context) {
        self.has_spoken_in_epoch = false;
        let plan = &at.parts[0].plan;
        if let Some(moments) = self.moments.as_mut().filter(|_| at.timing.windows.is_total(sampled_lookback(plan))) {
            moments.follow(at.log, plan, self.vector.window[sampled_lookback(plan)]);
            moments.keep_for_ever();
        }
        self.vector.settle(at, matches!(self.mode, Mode::Silent(_)));
        if let Some(moments) = &mut self.moments {
            moments.release(self.vector.window[sampled_lookback(plan)]);
        }
    }

    /// The first row that it may yet read.
    pub(in crate::protocol::site) fn first_needed(&self, has_waves: bool) -> u64 {
        let for_moments = self.moments.as_ref().map_or(u64::MAX, |moments| moments.first_needed());
        let is_shipping = matches!(self.mode, Mode::Shipping);
        let for_backlog = if is_shipping { u64::MAX } else { self.backlog.first_needed(has_waves) };
        self.vector.first_needed().min(for_moments).min(for_backlog)
    }
}

/// The lookback whose rows stand for all of a rule's, in how they spread.
pub(super) fn sampled_lookback(rule: &RulePlan) -> usize {
    rule.used[0]
}
