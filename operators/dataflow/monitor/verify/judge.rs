//! Lines the central totals up with the monitor's answers, and has each tick checked in turn.

use std::sync::Arc;

use super::counter::Counter;
use super::grouped::Groups;
use super::moment::Moments;
use super::ungrouped::Records;
use super::windows::KeyNames;
use crate::Tick;
use crate::job::{Event, MonitorError};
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
}

impl Judge {
    pub(super) fn new(job: Arc<MonitorJob>, names: KeyNames) -> Self {
        let mut moments = Moments::new();
        if let Some(from) = job.settings.from.filter(|_| !job.settings.keyed) {
            moments.entry(from).or_default().due.extend((0..job.plan.rules.len()).map(|rule| (0, rule)));
        }
        let truth = match job.settings.grouped {
            true => Truth::Grouped(Groups::new(&job, names)),
            false => Truth::Ungrouped(Records::default()),
        };
        Self { job, moments, truth }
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
        while let Some(next) = self.moments.first_entry().filter(|next| *next.key() < until) {
            let (tick, moment) = next.remove_entry();
            match &mut self.truth {
                Truth::Ungrouped(records) => records.check(&self.job, tick, moment, &mut self.moments)?,
                Truth::Grouped(groups) => groups.check(&self.job, tick, moment, &mut self.moments)?,
            }
        }
        Ok(())
    }
}
