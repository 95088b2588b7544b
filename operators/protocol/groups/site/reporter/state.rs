//! All that a site is, and the ways in which one starts.

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::geometry::Fence;
use crate::protocol::groups::handles::Handles;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::site::account::Account;
use crate::protocol::groups::site::keys::Link;
use crate::protocol::groups::site::window::KeyedWindow;
use crate::protocol::groups::tally::Tally;
use crate::protocol::groups::wire::{ShippedRow, Transfer};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Mode {
    /// Unknown to the coordinator. It joins at this tick if it has rows by then, and otherwise with its first.
    Absent { from: Tick },
    /// Silent while every tally is inside its fence.
    Reporting,
    /// It sends each row, and a stand-in at the hub reports for it.
    Shipping,
}

/// What a message can change, besides the keys in play.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Standing {
    pub(super) mode: Mode,
    /// The tick of its last message.
    pub(super) clock: Tick,
    pub(super) account: Account,
    /// How many rows it had at its last profile, and what they lacked.
    pub(super) profiled: u64,
    pub(super) lacks_through: Option<Tick>,
    /// The handle at which the next sweep starts.
    pub(super) sweep: usize,
}

/// What a site was before it spoke at a tick.
pub(super) struct Undo {
    pub(super) tick: Tick,
    pub(super) standing: Standing,
    pub(super) links: Vec<(u32, Option<Box<Link>>)>,
    pub(super) overall_drift: Option<Tally>,
}

#[derive(Serialize, Deserialize)]
pub(in crate::protocol::groups) struct Site {
    pub(in crate::protocol::groups::site) window: KeyedWindow,
    pub(super) standing: Standing,
    /// `None` from when it joins until the coordinator answers, which is at the same tick.
    pub(super) allowance: Option<Fence>,
    pub(super) overall_fence: Fence,
    pub(super) handles: Handles<u32>,
    /// It runs at the hub, so what it says costs nothing.
    pub(super) is_stand_in: bool,
    /// In order of tick, since the last commit.
    #[serde(skip)]
    pub(super) journal: Vec<Undo>,
    /// Keys that have gone out of play since then.
    #[serde(skip)]
    pub(super) unlinked: Vec<u32>,
}

impl Site {
    /// A site that has had no rows.
    pub(in crate::protocol::groups) fn new(run: &GroupRun) -> Self {
        let mode = if run.ships_rows() { Mode::Shipping } else { Mode::Absent { from: run.start } };
        Self::with(KeyedWindow::new(run), mode, Account::new())
    }

    /// A site of which the hub knows nothing, whose window stands as it did before a snapshot's tick.
    pub(in crate::protocol::groups::site) fn rejoining(run: &GroupRun, window: KeyedWindow) -> Self {
        let from = if run.ships_rows() { run.settings().tick_from(run.resumed_at) } else { run.start };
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
        self.window.receive_transfer(run, tick, lacked)?;
        self.window.slide_to(run, tick);
        self.leave(tick.max(run.start));
        Some(())
    }

    /// Forgets all that it was told and has told, as the coordinator has.
    pub(super) fn leave(&mut self, rejoins_at: Tick) {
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

    pub(super) fn has_rows(&self) -> bool {
        self.window.rows() > 0 || self.window.key_bits > 0 || !self.window.overall.is_zero()
    }

    /// How many keys it holds.
    pub(in crate::protocol::groups) fn key_count(&self) -> usize {
        self.window.keys.len()
    }

    /// About the bytes that it would take to put its keys in play again, from a fresh start.
    pub(in crate::protocol::groups) fn bytes_in_play(&self, run: &GroupRun) -> u64 {
        let fence_and_tally = 2 * run.layout.own.axes.len() as u64;
        self.handles
            .iter()
            .map(|slot| u64::from(self.window.keys.tabs[slot as usize].text_bits) / 8 + fence_and_tally)
            .sum()
    }
}
