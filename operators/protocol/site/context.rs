//! What a reporter reads, and where it writes.

use std::sync::Arc;

use crate::Tick;
use crate::job::Settings;
use crate::protocol::strategy::Conduct;
use crate::query::RulePlan;
use crate::synopses::Window;
use crate::window::{CellStep, Log};

/// All that a reporter reads.
pub(super) struct Context<'a> {
    pub(super) settings: &'a Settings,
    pub(super) conduct: Conduct,
    pub(super) rule: &'a RulePlan,
    /// The window over the log. Waves keep their own, so a rule of waves alone lets the log drop each row at once.
    pub(super) window: Window,
    /// It says nothing before this tick.
    pub(super) start: Tick,
    /// The rows up to this tick are missing from the rule's sums. It is before `start`.
    pub(super) lacks_through: Option<Tick>,
    pub(super) key: &'a Arc<str>,
    pub(super) log: &'a Log,
    /// Its waves' changes in this epoch.
    pub(super) wave_steps: &'a [CellStep],
}

impl Context<'_> {
    /// Whether a site that forwards leaves it to the coordinator to take rows away as they expire.
    pub(super) fn promises_expiries(&self) -> bool {
        matches!(self.window, Window::Span(_)) && !self.conduct.awaits_reply
    }
}

/// Where a reporter's encoded reports go.
#[derive(Default)]
pub(super) struct Outbox {
    pub(super) bytes: Vec<u8>,
    /// How many more it may send before it stops. `None` in a replay, which sends nothing and never stops.
    pub(super) allowance: Option<u32>,
}
