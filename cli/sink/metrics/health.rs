//! Whether the job is stalled: it has something to answer, and has been kept from it for a while.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A wait that is no longer than this is no stall.
const PATIENCE: Duration = Duration::from_secs(5);

/// What can keep a job waiting.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Reading,
    Agents,
    Answering,
}

/// That a stage is waiting.
#[derive(Clone)]
pub(crate) struct Wait {
    /// How far it has got. The wait starts anew whenever this changes.
    pub progress: u64,
    /// How long it takes in the ordinary course of things.
    pub usual: Duration,
    pub cause: std::borrow::Cow<'static, str>,
}

#[derive(Clone, Default)]
pub(super) struct Health {
    /// Each with its start.
    waits: BTreeMap<Stage, (Wait, Instant)>,
}

impl Health {
    pub(super) fn note(&mut self, stage: Stage, wait: Option<Wait>) {
        let before = self.waits.remove(&stage);
        let Some(wait) = wait else { return };
        let unbroken = before.filter(|(before, _)| before.progress == wait.progress);
        self.waits.insert(stage, (wait, unbroken.map_or_else(Instant::now, |(_, since)| since)));
    }

    /// Why the job is stalled, if it is.
    pub(super) fn stall(&self) -> Option<String> {
        let is_overdue = |(wait, since): &&(Wait, Instant)| since.elapsed() > PATIENCE.saturating_add(wait.usual);
        let (wait, since) = self.waits.values().find(is_overdue)?;
        Some(format!("stalled for {} s: {}", since.elapsed().as_secs(), wait.cause))
    }
}
