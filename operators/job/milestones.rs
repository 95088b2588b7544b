//! The ticks that are counted from a job's first row: where `ago` first has a past, and where the warm-up ends.

use super::settings::Settings;
use crate::Tick;
use crate::query::{RulePlan, Steps};

/// The *origin* that its methods take is the tick of the first row, if there has been one.
#[derive(Clone, Debug)]
pub(crate) struct Milestones {
    /// Each age at which some rules' functions change, in order.
    ages: Vec<u64>,
    warm_up: Option<u64>,
    steps: Option<Steps>,
}

impl Milestones {
    pub(crate) fn new<'a>(rules: impl IntoIterator<Item = &'a RulePlan>, settings: &Settings) -> Self {
        let mut ages: Vec<u64> = rules.into_iter().flat_map(|rule| rule.model.function.ages()).collect();
        ages.sort_unstable();
        ages.dedup();
        Self { ages, warm_up: settings.warm_up, steps: settings.steps }
    }

    /// The job's age as far as the functions tell it apart, so that it changes only at a milestone.
    #[inline]
    pub(crate) fn age_at(&self, origin: Option<Tick>, tick: Tick) -> u64 {
        let age = origin.map_or(0, |origin| tick.saturating_sub(origin));
        self.ages.iter().find(|&&next| age < next).map_or(u64::MAX, |next| next - 1)
    }

    /// Whether a tick is answered.
    #[inline]
    pub(crate) fn is_warm(&self, origin: Option<Tick>, tick: Tick) -> bool {
        self.warm_up.is_none_or(|length| origin.is_some_and(|origin| tick >= origin.saturating_add(length)))
    }

    /// The first that is later than a tick, or the last tick of all.
    #[inline]
    pub(crate) fn after(&self, origin: Option<Tick>, tick: Tick) -> Tick {
        if self.ages.is_empty() && self.warm_up.is_none() {
            return Tick::MAX;
        }
        self.ticks(origin).filter(|&milestone| milestone > tick).min().unwrap_or(Tick::MAX)
    }

    #[inline]
    pub(crate) fn ticks(&self, origin: Option<Tick>) -> impl Iterator<Item = Tick> {
        let ticks = self.ages.iter().chain(&self.warm_up).filter_map(move |&age| Some(origin?.saturating_add(age)));
        ticks.map(|tick| self.steps.map_or(tick, |steps| steps.at_or_after(tick)))
    }
}
