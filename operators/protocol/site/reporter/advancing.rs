//! How a reporter goes from tick to tick, and when it has to speak.

use super::state::{Mode, Reporter};
use crate::Tick;
use crate::job::LINGER;
use crate::protocol::site::backlog::Backlog;
use crate::protocol::site::context::{Context, Outbox};
use crate::protocol::site::vector::Leave;
use crate::protocol::wire::{Presence, Report, Section};
use crate::window::Waves;

impl Reporter {
    /// Applies the ticks before `until`. Returns the first tick that it has not applied, if it stopped short.
    pub(in crate::protocol::site) fn advance(
        &mut self,
        at: &Context,
        until: Tick,
        outbox: &mut Outbox,
    ) -> Option<Tick> {
        loop {
            if let Some(tick) = self.ship_steadily(at, until, outbox)
                && outbox.allowance == Some(0)
            {
                return Some(tick + 1);
            }
            let (tick, is_outside) = match self.slide_inside(at, until) {
                Some(stop) => stop,
                None => {
                    let tick = Some(self.next_tick(at)).filter(|&tick| tick < until)?;
                    self.step(at, tick);
                    (tick, false)
                }
            };
            if !self.report_routinely(at, tick, is_outside, outbox) {
                self.check(at, tick, outbox);
            }
            if outbox.allowance == Some(0) {
                return Some(tick + 1);
            }
        }
    }

    /// Applies every change at its next tick.
    pub(in crate::protocol::site) fn step(&mut self, at: &Context, tick: Tick) {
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
    pub(super) fn stop_shipping(&mut self, at: &Context, tick: Tick) {
        at.timing.windows.advance(at.log, &mut self.vector.window, tick);
        self.vector.skip(at, tick);
        self.backlog = Backlog::starting_at(at, self.arrived());
    }

    /// Speaks, unless the coordinator's last command lets it be silent.
    pub(super) fn check(&mut self, at: &Context, tick: Tick, outbox: &mut Outbox) {
        match self.mode {
            Mode::Absent | Mode::Waiting => self.join(at, tick, outbox),
            Mode::Shipping => self.ship(at, self.told..self.arrived(), tick, Some(self.last_sent), outbox),
            Mode::Reporting => self.report_any_change(at, tick, outbox),
            Mode::Silent(_) => self.check_silence(at, tick, outbox),
        }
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
}

fn has_any_change(sections: &[Section]) -> bool {
    sections.iter().any(|section| !section.change.is_zero())
}
