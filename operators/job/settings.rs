//! What a job is told besides its rules.

use std::time::Duration;

use super::error::MonitorError;
use super::resource::Resource;
use super::strategy::Strategy;
use crate::Tick;
use crate::query::{Expr, Horizon, Steps, Typing};
use crate::synopses::{Accuracy, Window};

/// A site with no row for this many time windows drops out, so that it and its key can be forgotten.
pub(crate) const LINGER: u64 = 4;

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// That of a rule which names no other.
    pub(crate) window: Window,
    /// Of all the windows that the rules do read.
    pub(crate) horizon: Horizon,
    pub(crate) steps: Option<Steps>,
    /// It is one of the steps, if there are any.
    pub(crate) from: Option<Tick>,
    /// For so many ticks after the first row, nothing is answered.
    pub(crate) warm_up: Option<u64>,
    pub(crate) strategy: Strategy,
    pub(crate) accuracy: Accuracy,
    /// An AMS sketch's depth and width, where they are not to follow from the accuracy.
    pub(crate) shape: Option<(usize, usize)>,
    /// Rows have keys, so there is no answer until a row brings one.
    pub(crate) keyed: bool,
    /// Each site has one window, whose rows are grouped by key. It implies `keyed`.
    pub(crate) grouped: bool,
    /// What computes each row's keys. Empty if rows bring their own, or have none.
    pub(crate) key_parts: Vec<Expr>,
    pub(crate) typing: Typing,
    pub(crate) traced: bool,
    /// How many workers are to share the keys' coordinators, if more than one.
    pub(crate) coordinators: usize,
    pub(crate) saving: Saving,
    /// By resource, where it is not the default.
    pub(crate) limits: [Option<usize>; 3],
}

impl Settings {
    /// Fails if so many of a resource are more than the job may hold.
    #[inline]
    pub(crate) fn within(&self, resource: Resource, count: usize) -> Result<(), MonitorError> {
        let limit = self.limits[resource as usize].unwrap_or(resource.default_limit());
        if count <= limit { Ok(()) } else { Err(MonitorError::Limit { resource, limit }) }
    }

    /// If all windows are of time: how long after its tick a row leaves the last.
    pub(crate) fn span(&self) -> Option<u64> {
        self.horizon.span
    }

    /// The first tick from this one on that the job has.
    #[inline]
    pub(crate) fn tick_from(&self, tick: Tick) -> Tick {
        self.steps.map_or(tick, |steps| steps.at_or_after(tick))
    }

    /// The tick so many time windows after `tick`, which never comes if there is no time window.
    #[inline]
    pub(crate) fn spans_after(&self, tick: Tick, spans: u64) -> Tick {
        self.span().map_or(Tick::MAX, |span| tick.saturating_add(span.saturating_mul(spans)))
    }
}

/// When the workers give snapshots.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Saving {
    pub(crate) every_rows: Option<u64>,
    pub(crate) interval: Option<Duration>,
    pub(crate) at_start: bool,
}

impl Saving {
    /// A job that saves at any time also saves when it ends.
    pub(crate) fn is_on(self) -> bool {
        self.every_rows.is_some() || self.interval.is_some() || self.at_start
    }
}
