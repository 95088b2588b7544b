//! What a reporter reads, and where it writes.

use super::tariff::Tariff;
use crate::Tick;
use crate::job::Settings;
use crate::protocol::run::Timing;
use crate::protocol::strategy::Conduct;
use crate::protocol::wire::RowFormat;
use crate::query::Part;
use crate::window::{Log, Waves};

/// Enough for a few reports, so that an outbox seldom grows twice.
const OUTBOX_BYTES: usize = 128;

/// All that a reporter reads.
pub(super) struct Context<'a> {
    pub(super) settings: &'a Settings,
    pub(super) conduct: Conduct,
    pub(super) format: &'a RowFormat,
    pub(super) parts: &'a [Part],
    pub(super) timing: &'a Timing,
    pub(super) log: &'a Log,
    pub(super) tariff: &'a Tariff,
    /// Each part's, with their changes in this epoch, or none at all if no part has any.
    pub(super) waves: &'a [Waves],
    pub(super) earlier_waves: Option<&'a EarlierWaves>,
}

/// Each part's waves as they were before the open epoch.
#[derive(Clone, Debug)]
pub(super) struct EarlierWaves {
    pub(super) waves: Vec<Waves>,
    /// The first row that they have not had.
    pub(super) first_row: u64,
}

impl EarlierWaves {
    /// Moves them on to a later start of the epoch, whose rows end at `end`.
    pub(super) fn run_to(&mut self, log: &Log, end: u64, skips_through: Option<Tick>, tick: Tick) {
        let rows = self.first_row..log.first_from(tick, self.first_row..end);
        self.first_row = rows.end;
        for waves in &mut self.waves {
            let outcome = waves.run(log, rows.clone(), skips_through, tick);
            debug_assert!(outcome.is_ok(), "they have had these rows before");
            waves.forget_before(Tick::MAX);
        }
    }
}

impl Context<'_> {
    pub(super) fn has_waves(&self) -> bool {
        !self.waves.is_empty()
    }
}

/// Where a reporter's encoded messages go.
#[derive(Default)]
pub(super) struct Outbox {
    pub(super) bytes: Vec<u8>,
    /// How many more it may send before it stops. `None` in a replay, which sends nothing and never stops.
    pub(super) allowance: Option<u32>,
    /// One of them may be the first that the coordinator hears of the key.
    pub(super) joins: bool,
    /// The tick of each report, whether or not it was written.
    pub(super) reported: Vec<Tick>,
}

impl Outbox {
    /// Counts a message against the allowance. Returns whether it is to be written.
    #[inline]
    pub(super) fn take_turn(&mut self, joins: bool, is_answered: bool) -> bool {
        let Some(allowance) = &mut self.allowance else { return false };
        *allowance = if is_answered { 0 } else { allowance.saturating_sub(1) };
        self.joins |= joins;
        self.bytes.reserve(OUTBOX_BYTES);
        true
    }
}
