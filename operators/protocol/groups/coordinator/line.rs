//! The hub's end of one site's link: the messages that wait there, and the stand-in of a site that ships its rows.

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::site::{EARNED_BEYOND_SHIPPING, Site};
use crate::protocol::groups::wire::gap_of;

/// A stand-in is judged on so many shipped rows, and on twice as many each time that its site has had to surrender.
const FIRST_TRIAL: u64 = 64;
const LONGEST_TRIAL: u64 = 1 << 16;
/// A site reports again once its stand-in takes no more than these parts of the messages and bytes of shipping.
const SAVES_MESSAGES: f64 = 0.7;
const SAVES_BYTES: f64 = 0.9;
/// It must also have saved so many times the bytes of joining again, which are at least so many.
const SPARE: f64 = 1.5;
const LEAST_BYTES_TO_JOIN: u64 = 64;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Traffic {
    messages: u64,
    bytes: u64,
}

impl Traffic {
    pub(super) fn add(&mut self, messages: u64, bytes: usize) {
        self.messages += messages;
        self.bytes += bytes as u64;
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Line {
    /// The tick of the site's last message that stood.
    pub(super) clock: Tick,
    /// Its later messages, of which the bytes before `taken` have been read. They stand unless it gets a command first.
    queue: Vec<u8>,
    taken: usize,
    pub(super) is_shipping: bool,
    /// It is kept while the site reports, since a later transfer may go on from its rows.
    pub(super) stand_in: Option<Site>,
    /// A command that has been offered, and its rule.
    pub(super) withheld: Option<(Vec<u8>, usize)>,
    /// In the present trial: what the site has shipped, and what its stand-in would have cost in its place.
    pub(super) shipped: Traffic,
    pub(super) spared: Traffic,
    /// The bytes that it shipped in earlier trials since it surrendered, and how often it has done that.
    shipped_before: u64,
    surrenders: u32,
}

impl Line {
    pub(super) fn new(run: &GroupRun) -> Self {
        Self { is_shipping: run.ships_rows(), ..Self::default() }
    }

    pub(super) fn enqueue(&mut self, messages: &[u8]) {
        self.queue.drain(..std::mem::take(&mut self.taken));
        self.queue.extend_from_slice(messages);
    }

    pub(super) fn waiting(&self) -> &[u8] {
        &self.queue[self.taken..]
    }

    /// Moves past the first message that waits, which is at this tick and has so many bytes.
    pub(super) fn take(&mut self, tick: Tick, bytes: usize) {
        self.clock = tick;
        self.taken += bytes;
    }

    /// Drops what the site said on the guess that it would get no command.
    pub(super) fn discard(&mut self) {
        self.queue.clear();
        self.taken = 0;
    }

    /// The tick of the first message that waits, or the last tick of all. `None` if that message is damaged.
    pub(super) fn next_message(&self) -> Option<Tick> {
        if self.waiting().is_empty() {
            return Some(Tick::MAX);
        }
        self.clock.checked_add(gap_of(self.waiting())?).filter(|&tick| tick < Tick::MAX)
    }

    /// The next tick at which its stand-in has work, if that is in use.
    pub(super) fn next_of_stand_in(&self, run: &GroupRun) -> Tick {
        self.stand_in.as_ref().filter(|_| self.is_shipping).map_or(Tick::MAX, |site| site.next_tick(run))
    }

    pub(super) fn note_surrender(&mut self) {
        self.is_shipping = true;
        self.withheld = None;
        self.shipped = Traffic::default();
        self.spared = Traffic::default();
        self.shipped_before = 0;
        self.surrenders = self.surrenders.saturating_add(1);
    }

    /// Ends a trial that has had its rows, and says whether the site would now do better to report.
    pub(super) fn should_resume(&mut self, run: &GroupRun) -> bool {
        let trial = FIRST_TRIAL.saturating_mul(2u64.saturating_pow(self.surrenders)).min(LONGEST_TRIAL);
        if run.ships_rows() || self.shipped.messages < trial {
            return false;
        }
        let shipped = std::mem::take(&mut self.shipped);
        let spared = std::mem::take(&mut self.spared);
        self.shipped_before += shipped.bytes;
        let to_join = LEAST_BYTES_TO_JOIN + self.stand_in.as_ref().map_or(0, |site| site.bytes_in_play(run));
        spared.messages as f64 <= SAVES_MESSAGES * shipped.messages as f64
            && spared.bytes as f64 <= SAVES_BYTES * shipped.bytes as f64
            && EARNED_BEYOND_SHIPPING * self.shipped_before as f64 >= SPARE * to_join as f64
    }
}
