//! When a site speaks, and what it reports.

use super::state::{Mode, Site, Standing};
use crate::Tick;
use crate::geometry::{Fence, Leeway, Point};
use crate::protocol::groups::allowance::{cool_part, stretched};
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::site::keys::{Key, Link};
use crate::protocol::groups::site::tab::runs_tabs;
use crate::protocol::groups::tally::Tally;
use crate::protocol::groups::wire::{Entry, KeyName, Message, Report};

/// With each report, so many of the keys in play are looked at in turn, for news that would not be worth a message.
const SWEPT: usize = 12;
/// An overall drift that has used this part of its fence goes along with any report.
const WORTH_TELLING: f64 = 0.3;
/// A profile goes along with a report once the rows are so many times those of the last, or so many more.
const PROFILE_GROWTH: u64 = 4;
const MOST_ROWS_BETWEEN_PROFILES: u64 = 1 << 13;

impl Site {
    /// Applies the ticks before `until`, and appends what it says.
    pub(in crate::protocol::groups) fn advance(&mut self, run: &GroupRun, until: Tick, outbox: &mut Vec<u8>) {
        while let tick = self.next_tick(run)
            && tick < until
        {
            self.window.slide_to(run, tick);
            self.check(run, tick, outbox);
        }
    }

    /// The same, but it stops after the first tick at which it speaks. Returns the last tick that it applied.
    pub(in crate::protocol::groups) fn advance_until_it_speaks(
        &mut self,
        run: &GroupRun,
        until: Tick,
        outbox: &mut Vec<u8>,
    ) -> Option<Tick> {
        let mut last = None;
        while let tick = self.next_tick(run)
            && tick < until
            && outbox.is_empty()
        {
            self.window.slide_to(run, tick);
            self.check(run, tick, outbox);
            last = Some(tick);
        }
        last
    }

    /// Says whatever the coordinator has to hear at a tick.
    pub(super) fn check(&mut self, run: &GroupRun, tick: Tick, outbox: &mut Vec<u8>) {
        let mut outside = Vec::new();
        let scope = &run.layout.own;
        let allowance = self.allowance.as_ref();
        let runs_tabs = runs_tabs(run);
        self.window.drain_touched(|slot, keys| {
            let key = keys.post(slot);
            if allowance.is_some_and(|allowance| !is_inside(scope, allowance, key)) {
                outside.push(slot);
            } else if runs_tabs {
                // A site that gets an allowance touches all its keys.
                let leeway = allowance.map_or(Leeway::ANY, |allowance| leeway(scope, allowance, key));
                keys.tab(slot).open(leeway);
            }
        });
        match self.standing.mode {
            Mode::Absent { from } if tick < from || !self.has_rows() => {}
            Mode::Absent { .. } if run.ships_rows() && !self.is_stand_in => self.surrender(run, tick, outbox),
            Mode::Absent { .. } => self.join(run, tick, outbox),
            Mode::Reporting => {
                let lacks_less = self.window.lacks_through(run) != self.standing.lacks_through;
                if !outside.is_empty() || lacks_less || !self.holds_overall(run, 1.0) {
                    self.report(run, tick, outside, outbox);
                }
            }
            Mode::Shipping => self.ship(run, tick, outbox),
        }
        if !run.horizon().keeps_rows {
            self.give_up_unshipped_rows(run, tick);
        }
    }

    /// Whether so much of its fence holds the overall drift.
    fn holds_overall(&self, run: &GroupRun, part: f64) -> bool {
        let drift: Point = self.window.overall_drift.point().into_iter().map(|drift| drift / part).collect();
        let far_from_zero = Point::from_elem(f64::INFINITY, drift.len());
        self.overall_fence.holds(&run.layout.overall.axes, &far_from_zero, &drift)
    }

    pub(super) fn covers(&self, run: &GroupRun, bytes: u64) -> bool {
        self.is_stand_in || self.standing.account.covers(run.horizon(), &self.window, bytes)
    }

    /// Appends a message. If it cannot pay for that, it surrenders instead and returns false.
    pub(super) fn send(&mut self, run: &GroupRun, tick: Tick, message: &Message, outbox: &mut Vec<u8>) -> bool {
        let start = outbox.len();
        message.encode(&run.layout, tick - self.standing.clock, self.handles.bound(), outbox);
        let bytes = outbox.len() - start;
        if !self.covers(run, bytes as u64) {
            outbox.truncate(start);
            self.surrender(run, tick, outbox);
            return false;
        }
        self.remember(tick);
        self.standing.clock = tick;
        self.standing.account.spend(bytes);
        true
    }

    fn join(&mut self, run: &GroupRun, tick: Tick, outbox: &mut Vec<u8>) {
        let scope = &run.layout.overall;
        let overall = (!scope.is_unused()).then(|| self.window.overall.shown(scope));
        let report = Report { profile: Some(self.window.profile(run)), overall, ..Report::default() };
        if self.send(run, tick, &Message::Report(report), outbox) {
            self.note_profile(run);
            self.note_overall(run);
            self.standing.mode = Mode::Reporting;
        }
    }

    /// Reports the keys that are outside their fences, and whatever else is worth its bytes.
    fn report(&mut self, run: &GroupRun, tick: Tick, mut told: Vec<u32>, outbox: &mut Vec<u8>) {
        let scope = &run.layout.own;
        told.sort_unstable_by_key(|&slot| self.window.keys[slot].name.id);
        let cooled = self.sweep(scope, &mut told);
        let Standing { profiled, lacks_through, .. } = self.standing;
        let profile_at = (profiled * PROFILE_GROWTH).min(profiled + MOST_ROWS_BETWEEN_PROFILES);
        let has_profile = self.window.arrived.row >= profile_at || self.window.lacks_through(run) != lacks_through;
        let has_overall = !self.holds_overall(run, WORTH_TELLING);
        let report = Report {
            profile: has_profile.then(|| self.window.profile(run)),
            overall: has_overall.then(|| self.window.overall_drift.clone()),
            entries: told.iter().map(|&slot| entry(scope, &self.window.keys[slot])).collect(),
            cooled: cooled.clone(),
        };
        if !self.send(run, tick, &Message::Report(report), outbox) {
            return;
        }

        self.standing.sweep = (self.standing.sweep + SWEPT) % self.handles.bound().max(1);
        if has_profile {
            self.note_profile(run);
        }
        if has_overall {
            self.note_overall(run);
        }
        for slot in told {
            self.note_told(scope, slot);
        }
        for handle in cooled {
            self.unlink(handle);
        }
    }

    /// Adds to `told` the keys that the coordinator could let go of if it knew, and returns the handles of those that
    /// the site can let go of itself.
    fn sweep(&mut self, scope: &Scope, told: &mut Vec<u32>) -> Vec<usize> {
        let mut cooled = Vec::new();
        let Some(cool) = self.allowance.as_ref().map(cool_part) else { return cooled };
        let bound = self.handles.bound();
        let first = self.standing.sweep % bound.max(1);
        let swept = (first..bound).chain(0..first).take(SWEPT);
        self.window.keys.prefetch(swept.clone().filter_map(|handle| self.handles.get(handle)));
        for handle in swept {
            let Some(slot) = self.handles.get(handle).filter(|slot| !told.contains(slot)) else { continue };
            let key = self.window.keys.post(slot);
            let Some(link) = &key.link else { continue };
            if link.is_granted {
                if key.tally.is_zero() && !link.drift.is_zero() {
                    told.push(slot);
                }
            } else if is_around_zero(scope, &cool, &key.tally) {
                cooled.push(handle);
            }
        }
        cooled
    }

    fn note_profile(&mut self, run: &GroupRun) {
        self.standing.profiled = self.window.arrived.row;
        self.standing.lacks_through = self.window.lacks_through(run);
    }

    fn note_overall(&mut self, run: &GroupRun) {
        let drift = std::mem::replace(&mut self.window.overall_drift, Tally::zero(&run.layout.overall));
        if let Some(undo) = self.journal.last_mut() {
            undo.overall_drift = Some(drift);
        }
    }

    fn note_told(&mut self, scope: &Scope, slot: u32) {
        let key = &mut self.window.keys[slot];
        let told = key.tally.shown_point(scope);
        let before = key.link.take();
        let granted = before.as_ref().filter(|link| link.is_granted).map(|link| link.fence.clone());
        let is_granted = granted.is_some();
        let fence = granted.or_else(|| self.allowance.as_ref().map(|allowance| stretched(allowance, scope, &told)));
        let handle = before.as_ref().map_or_else(|| self.handles.assign(slot), |link| link.handle);
        key.link = fence.map(|fence| Box::new(Link { handle, told, drift: Tally::zero(scope), fence, is_granted }));
        if let Some(undo) = self.journal.last_mut() {
            undo.links.push((slot, before));
        }
    }

    /// Takes a key out of play.
    pub(super) fn unlink(&mut self, handle: usize) -> Option<u32> {
        let slot = self.handles.get(handle)?;
        self.handles.release(handle);
        self.unlinked.push(slot);
        let before = self.window.keys[slot].link.take();
        if let Some(undo) = self.journal.last_mut() {
            undo.links.push((slot, before));
        }
        Some(slot)
    }
}

#[inline]
fn is_inside(scope: &Scope, allowance: &Fence, key: &Key) -> bool {
    match &key.link {
        Some(link) if scope.bags.is_empty() => link.drift.is_within(&link.fence, scope, &link.told),
        Some(link) => link.fence.holds(&scope.axes, &link.told, &link.drift.point()),
        None => is_around_zero(scope, allowance, &key.tally),
    }
}

/// Whether a fence around zero holds what a tally shows.
#[inline]
fn is_around_zero(scope: &Scope, fence: &Fence, tally: &Tally) -> bool {
    if scope.bags.is_empty() {
        tally.is_within(fence, scope, &[])
    } else {
        fence.holds(&scope.axes, &[], &tally.shown_point(scope))
    }
}

/// How far a key of a few counts, which is inside its fence, can move and stay so.
#[inline]
fn leeway(scope: &Scope, allowance: &Fence, key: &Key) -> Leeway {
    match &key.link {
        Some(link) => Leeway::of(&link.fence, &scope.axes, &link.told, |axis| link.drift.sums[axis].value()),
        None => Leeway::of(allowance, &scope.axes, &[], |axis| key.tally.sums[axis].value()),
    }
}

fn entry(scope: &Scope, key: &Key) -> Entry {
    match &key.link {
        Some(link) => Entry { key: KeyName::Handle(link.handle), change: link.drift.clone() },
        None => Entry { key: KeyName::Text(key.name.text.clone()), change: key.tally.shown(scope) },
    }
}
