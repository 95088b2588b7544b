//! One site's side of the protocol.
//!
//! Its state is a function of its rows and the commands that it got, however the ticks were batched. So a host can run
//! it ahead on a guess, and take it back.

use serde::{Deserialize, Serialize};

use super::account::Account;
use super::keys::{Key, Link};
use super::window::KeyedWindow;
use crate::Tick;
use crate::geometry::{Fence, Point};
use crate::job::Label;
use crate::protocol::groups::allowance::{is_cool, stretched};
use crate::protocol::groups::handles::Handles;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::tally::Tally;
use crate::protocol::groups::wire::{Command, Entry, KeyName, Message, Orders, Report, Shipment, ShippedRow, Transfer};
use crate::synopses::Window;

/// With each report, so many of the keys in play are looked at in turn, for news that would not be worth a message.
const SWEPT: usize = 32;
/// An overall drift that has used this part of its fence goes along with any report.
const WORTH_TELLING: f64 = 0.5;
/// A profile goes along with a report once the rows are so many times those of the last, or so many more.
const PROFILE_GROWTH: u64 = 4;
const MOST_ROWS_BETWEEN_PROFILES: u64 = 1 << 13;
/// With no window, a site keeps so many rows that it has not shipped before it leaves their place to its tallies.
const UNSHIPPED_ROWS_KEPT: u64 = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Mode {
    /// Unknown to the coordinator. It joins at this tick if it has rows by then, and otherwise with its first.
    Absent { from: Tick },
    /// Silent while every tally is inside its fence.
    Reporting,
    /// It sends each row, and a stand-in at the hub reports for it.
    Shipping,
}

/// What a message can change, besides the keys in play.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Standing {
    mode: Mode,
    /// The tick of its last message.
    clock: Tick,
    account: Account,
    /// How many rows it had at its last profile, and what they lacked.
    profiled: u64,
    lacks_through: Option<Tick>,
    /// The handle at which the next sweep starts.
    sweep: usize,
}

/// What a site was before it spoke at a tick.
struct Undo {
    tick: Tick,
    standing: Standing,
    links: Vec<(u32, Option<Box<Link>>)>,
    overall_drift: Option<Tally>,
}

#[derive(Serialize, Deserialize)]
pub(in crate::protocol::groups) struct Site {
    pub(super) window: KeyedWindow,
    standing: Standing,
    /// `None` from when it joins until the coordinator answers, which is at the same tick.
    allowance: Option<Fence>,
    overall_fence: Fence,
    handles: Handles<u32>,
    /// It runs at the hub, so what it says costs nothing.
    is_stand_in: bool,
    /// In order of tick, since the last commit.
    #[serde(skip)]
    journal: Vec<Undo>,
    /// Keys that have gone out of play since then.
    #[serde(skip)]
    unlinked: Vec<u32>,
}

impl Site {
    /// A site that has had no rows.
    pub(in crate::protocol::groups) fn new(run: &GroupRun) -> Self {
        let mode = if run.ships_rows() { Mode::Shipping } else { Mode::Absent { from: run.start } };
        Self::with(KeyedWindow::new(run), mode, Account::new())
    }

    /// A site of which the hub knows nothing, whose window stands as it did before a snapshot's tick.
    pub(super) fn rejoining(run: &GroupRun, window: KeyedWindow) -> Self {
        let from = if run.ships_rows() { run.resumed_at } else { run.start };
        let mut account = Account::new();
        account.shipped = None;
        Self::with(window, Mode::Absent { from }, account)
    }

    /// One that takes the rows of a site that ships them.
    pub(in crate::protocol::groups) fn stand_in(run: &GroupRun) -> Self {
        Self {
            is_stand_in: true,
            ..Self::with(KeyedWindow::new(run), Mode::Absent { from: run.start }, Account::new())
        }
    }

    fn with(window: KeyedWindow, mode: Mode, account: Account) -> Self {
        Self {
            window,
            standing: Standing { mode, clock: 0, account, profiled: 0, lacks_through: None, sweep: 0 },
            allowance: None,
            overall_fence: Fence::default(),
            handles: Handles::default(),
            is_stand_in: false,
            journal: Vec::new(),
            unlinked: Vec::new(),
        }
    }

    /// For a stand-in. `None` if the row is impossible.
    pub(in crate::protocol::groups) fn receive(&mut self, run: &GroupRun, tick: Tick, row: &ShippedRow) -> Option<()> {
        self.window.receive(run, tick, row)
    }

    /// For a stand-in: takes what it lacks of a window, and joins afresh. `None` if the transfer is impossible.
    pub(in crate::protocol::groups) fn take_over(
        &mut self,
        run: &GroupRun,
        tick: Tick,
        lacked: Transfer,
    ) -> Option<()> {
        if !lacked.continues {
            *self = Self::stand_in(run);
        }
        self.window.receive_transfer(run, lacked)?;
        self.window.slide_to(run, tick);
        self.leave(tick.max(run.start));
        Some(())
    }

    /// Forgets all that it was told and has told, as the coordinator has.
    fn leave(&mut self, rejoins_at: Tick) {
        for slot in std::mem::take(&mut self.handles).iter() {
            self.window.keys[slot].link = None;
            self.unlinked.push(slot);
        }
        self.allowance = None;
        self.standing.mode = Mode::Absent { from: rejoins_at };
    }

    /// The next tick at which it has something to do, as far as its rows so far go.
    pub(in crate::protocol::groups) fn next_tick(&self, run: &GroupRun) -> Tick {
        match self.standing.mode {
            Mode::Absent { from } if self.has_rows() => self.window.next_tick(run).min(from),
            Mode::Reporting if self.allowance.is_none() => Tick::MAX,
            _ => self.window.next_tick(run),
        }
    }

    fn has_rows(&self) -> bool {
        self.window.rows() > 0 || self.window.key_bits > 0 || !self.window.overall.is_zero()
    }

    /// Applies the ticks before `until`, and appends what it says.
    pub(in crate::protocol::groups) fn advance(&mut self, run: &GroupRun, until: Tick, outbox: &mut Vec<u8>) {
        while let tick = self.next_tick(run)
            && tick < until
        {
            self.window.slide_to(run, tick);
            self.check(run, tick, outbox);
        }
    }

    /// Says whatever the coordinator has to hear at a tick.
    fn check(&mut self, run: &GroupRun, tick: Tick, outbox: &mut Vec<u8>) {
        let mut outside = Vec::new();
        let allowance = self.allowance.as_ref().filter(|_| self.standing.mode == Mode::Reporting);
        self.window.drain_touched(|slot, key| {
            if allowance.is_some_and(|allowance| !is_inside(&run.layout.own, allowance, key)) {
                outside.push(slot);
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
        if run.window() == Window::All {
            self.give_up_unshipped_rows(run, tick);
        }
    }

    /// Whether so much of its fence holds the overall drift.
    fn holds_overall(&self, run: &GroupRun, part: f64) -> bool {
        let drift: Point = self.window.overall_drift.point().into_iter().map(|drift| drift / part).collect();
        let far_from_zero = Point::from_elem(f64::INFINITY, drift.len());
        self.overall_fence.holds(&run.layout.overall.axes, &far_from_zero, &drift)
    }

    fn remember(&mut self, tick: Tick) -> &mut Undo {
        self.journal.push_mut(Undo { tick, standing: self.standing, links: Vec::new(), overall_drift: None })
    }

    fn covers(&self, run: &GroupRun, bytes: u64) -> bool {
        self.is_stand_in || self.standing.account.covers(run.window(), &self.window, bytes)
    }

    /// Appends a message. If it cannot pay for that, it surrenders instead and returns false.
    fn send(&mut self, run: &GroupRun, tick: Tick, message: &Message, outbox: &mut Vec<u8>) -> bool {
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
    fn sweep(&self, scope: &Scope, told: &mut Vec<u32>) -> Vec<usize> {
        let mut cooled = Vec::new();
        let bound = self.handles.bound();
        for handle in (0..SWEPT.min(bound)).map(|turn| (self.standing.sweep + turn) % bound) {
            let Some(slot) = self.handles.get(handle).filter(|slot| !told.contains(slot)) else { continue };
            let key = &self.window.keys[slot];
            let (Some(link), Some(allowance)) = (&key.link, &self.allowance) else { continue };
            if link.is_granted {
                if key.tally.is_zero() && !link.drift.is_zero() {
                    told.push(slot);
                }
            } else if is_cool(allowance, scope, &key.tally.shown_point(scope)) {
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
    fn unlink(&mut self, handle: usize) -> Option<u32> {
        let slot = self.handles.get(handle)?;
        self.handles.release(handle);
        self.unlinked.push(slot);
        let before = self.window.keys[slot].link.take();
        if let Some(undo) = self.journal.last_mut() {
            undo.links.push((slot, before));
        }
        Some(slot)
    }

    /// Starts to ship its rows, with those of its window that the hub lacks.
    fn surrender(&mut self, run: &GroupRun, tick: Tick, outbox: &mut Vec<u8>) {
        self.remember(tick);
        let start = outbox.len();
        let transfer = self.window.transfer(run, self.standing.account.continuation(&self.window));
        let gap = tick - self.standing.clock;
        if run.ships_rows() {
            Shipment::Transfer(transfer).encode(&run.layout, gap, outbox);
        } else {
            Message::Surrender(transfer).encode(&run.layout, gap, self.handles.bound(), outbox);
        }
        self.standing.mode = Mode::Shipping;
        self.note_shipped(tick, outbox.len() - start);
    }

    fn ship(&mut self, run: &GroupRun, tick: Tick, outbox: &mut Vec<u8>) {
        let rows = self.standing.account.shipped.map_or(0, |shipped| shipped.row)..self.window.arrived.row;
        if rows.is_empty() {
            return;
        }
        self.remember(tick);
        let start = outbox.len();
        let mut gap = tick - self.standing.clock;
        for row in rows {
            Shipment::Row(self.window.shipped_row(row, 0)).encode(&run.layout, std::mem::take(&mut gap), outbox);
        }
        self.note_shipped(tick, outbox.len() - start);
    }

    fn note_shipped(&mut self, tick: Tick, bytes: usize) {
        self.standing.clock = tick;
        self.standing.account.spend(bytes);
        self.standing.account.shipped = Some(self.window.arrived);
    }

    /// With no window, rows are kept only for a transfer, until the site could pay to send all its tallies instead.
    fn give_up_unshipped_rows(&mut self, run: &GroupRun, tick: Tick) {
        let mut without = self.standing.account;
        let Some(shipped) = without.shipped.take() else { return };
        if self.window.arrived.row - shipped.row > UNSHIPPED_ROWS_KEPT && without.covers(run.window(), &self.window, 0)
        {
            self.remember(tick);
            self.standing.account = without;
        }
    }

    /// Obeys an encoded command at a tick, and appends any reply. `None` if the command is impossible.
    pub(in crate::protocol::groups) fn obey(
        &mut self,
        run: &GroupRun,
        tick: Tick,
        command: &[u8],
        outbox: &mut Vec<u8>,
    ) -> Option<()> {
        self.rewind(run, tick);
        self.standing.account.spend(command.len());
        match Command::decode(&run.layout, self.handles.bound(), command)? {
            Command::Offer(bytes) if self.covers(run, bytes) => _ = self.send(run, tick, &Message::Accept, outbox),
            Command::Obey(orders) if self.covers(run, 0) => {
                self.carry_out(&run.layout.own, orders)?;
                self.check(run, tick, outbox);
            }
            Command::Offer(_) | Command::Obey(_) => self.surrender(run, tick, outbox),
            Command::Resume => {
                self.leave(tick.max(run.start));
                self.check(run, tick, outbox);
            }
        }
        Some(())
    }

    fn carry_out(&mut self, scope: &Scope, Orders { terms, grants, releases }: Orders) -> Option<()> {
        if let Some(fence) = terms.overall {
            self.overall_fence = fence;
        }
        if let Some(allowance) = terms.allowance {
            self.allowance = Some(allowance);
            for slot in self.window.keys.slots().collect::<Vec<_>>() {
                self.window.touch(slot);
            }
        }
        for (key, fence) in grants {
            let slot = match key {
                KeyName::Handle(handle) => self.handles.get(handle)?,
                KeyName::Text(text) => self.window.keys.slot_of(scope, text.id(), &text),
            };
            self.grant(scope, slot, fence);
            self.window.touch(slot);
        }
        for handle in releases {
            let slot = self.unlink(handle)?;
            self.window.touch(slot);
        }
        Some(())
    }

    fn grant(&mut self, scope: &Scope, slot: u32, fence: Fence) {
        let key = &mut self.window.keys[slot];
        if let Some(link) = &mut key.link {
            link.fence = fence;
            link.is_granted = true;
        } else {
            let handle = self.handles.assign(slot);
            let drift = key.tally.shown(scope);
            key.link = Some(Box::new(Link { handle, told: Point::new(), drift, fence, is_granted: true }));
        }
    }

    /// Undoes all that it did after a tick. What it did before then stands.
    fn rewind(&mut self, run: &GroupRun, tick: Tick) {
        while let Some(undo) = self.journal.pop_if(|undo| undo.tick > tick) {
            self.window.slide_back_to(run, undo.tick);
            self.standing = undo.standing;
            if let Some(drift) = undo.overall_drift {
                self.window.overall_drift = drift;
            }
            for (slot, link) in undo.links.into_iter().rev() {
                if let Some(undone) = self.window.keys[slot].link.take() {
                    self.handles.release(undone.handle);
                }
                if let Some(link) = &link {
                    self.handles.set(link.handle, slot);
                }
                self.window.keys[slot].link = link;
            }
        }
        self.window.slide_back_to(run, tick);
        self.journal.clear();
    }

    /// Lets all that it has done stand, and lets go of the rows and keys that it no longer needs.
    pub(in crate::protocol::groups) fn commit(&mut self, run: &GroupRun) {
        self.journal.clear();
        let first_needed = match (run.window(), self.standing.account.shipped) {
            (Window::All, Some(shipped)) if !self.is_stand_in => shipped.row.min(self.window.first_sampled(run)),
            (Window::All, _) => self.window.first_sampled(run),
            _ => self.window.departed.row,
        };
        self.window.release(first_needed);
        for slot in self.unlinked.drain(..) {
            self.window.keys.free_if_idle(slot);
        }
    }

    /// How many keys it holds.
    pub(in crate::protocol::groups) fn key_count(&self) -> usize {
        self.window.keys.len()
    }

    /// About the bytes that it would take to put its keys in play again, from a fresh start.
    pub(in crate::protocol::groups) fn bytes_in_play(&self, run: &GroupRun) -> u64 {
        let fence_and_tally = 2 * run.layout.own.axes.len() as u64;
        self.handles.iter().map(|slot| u64::from(self.window.keys[slot].text_bits) / 8 + fence_and_tally).sum()
    }
}

#[inline]
fn is_inside(scope: &Scope, allowance: &Fence, key: &Key) -> bool {
    match &key.link {
        Some(link) => link.fence.holds(&scope.axes, &link.told, &link.drift.point()),
        None => allowance.holds(&scope.axes, &[], &key.tally.shown_point(scope)),
    }
}

fn entry(scope: &Scope, key: &Key) -> Entry {
    match &key.link {
        Some(link) => Entry { key: KeyName::Handle(link.handle), change: link.drift.clone() },
        None => Entry { key: KeyName::Text(key.name.text.clone()), change: key.tally.shown(scope) },
    }
}
