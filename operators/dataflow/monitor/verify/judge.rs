//! Lines the central totals up with the monitor's answers, and has each tick checked in turn.

use std::rc::Rc;
use std::sync::Arc;

use super::counter::Counter;
use super::grouped::Groups;
use super::moment::{Moments, Now};
use super::ungrouped::Records;
use super::windows::Seen;
use crate::Tick;
use crate::job::{Event, Milestones, MonitorError};
use crate::protocol::MonitorJob;

/// The totals as they stand, and what the monitor has said of them.
enum Truth {
    Ungrouped(Records),
    Grouped(Groups),
}

pub(super) struct Judge {
    job: Arc<MonitorJob>,
    moments: Moments,
    truth: Truth,
    seen: Rc<Seen>,
    /// The tick of the first row, once the ticks up to that are being checked.
    origin: Option<Tick>,
}

impl Judge {
    pub(super) fn new(job: Arc<MonitorJob>, seen: Rc<Seen>) -> Self {
        let mut moments = Moments::new();
        if let Some(from) = job.settings.from {
            let first = moments.entry(from).or_default();
            first.is_milestone = true;
            first.due.extend((0..job.plan.rules.len()).filter(|_| !job.settings.keyed).map(|rule| (0, rule)));
        }
        let truth = match job.settings.grouped {
            true => Truth::Grouped(Groups::new(&job, seen.clone())),
            false => Truth::Ungrouped(Records::default()),
        };
        Self { job, moments, truth, seen, origin: None }
    }

    /// Takes in the totals that appear, and those that they replace.
    pub(super) fn learn(&mut self, totals: impl Iterator<Item = ((Counter, i128), Tick, isize)>) {
        for ((counter, total), tick, diff) in totals {
            self.moments.entry(tick).or_default().changes.push((counter, total * diff as i128));
        }
    }

    /// Checks every tick that the events answer. The totals for those ticks must be complete.
    pub(super) fn examine(&mut self, events: &[Event]) -> Result<(), MonitorError> {
        for event in events {
            match event {
                Event::Answer(answer) => self.moments.entry(answer.tick).or_default().answers.push(answer.clone()),
                Event::Progress { until, .. } => self.check_ticks_before(*until)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn check_ticks_before(&mut self, until: Tick) -> Result<(), MonitorError> {
        let settings = &self.job.settings;
        if self.origin.is_none() {
            self.origin = self.seen.origin.get().filter(|&origin| origin < until);
            for tick in Milestones::new(&self.job.plan.rules, settings).ticks(self.origin) {
                self.moments.entry(tick).or_default().is_milestone = true;
            }
        }
        while let Some(next) = self.moments.first_entry().filter(|next| *next.key() < until) {
            let (tick, moment) = next.remove_entry();
            let age = self.origin.map_or(0, |origin| tick.saturating_sub(origin));
            let now = Now { tick, age, is_answered: Some(tick) >= settings.from && Some(age) >= settings.warm_up };
            match &mut self.truth {
                Truth::Ungrouped(records) => records.check(&self.job, now, moment, &mut self.moments)?,
                Truth::Grouped(groups) => groups.check(&self.job, now, moment, &mut self.moments)?,
            }
        }
        Ok(())
    }
}
