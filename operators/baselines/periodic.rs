//! Sites that report in turn at even intervals, whatever their vectors do.

use std::sync::Arc;

use super::history::{History, Moment, accumulate, for_each_key, same_colour};
use crate::geometry::{Anchor, Change, Totals};
use crate::job::{Batch, Cost, MonitorError};
use crate::protocol::MonitorJob;
use crate::query::RulePlan;

/// Spends `messages` in all. Returns the cost, and the number of ticks at which the state that the reports give is wrong.
pub(crate) fn periodic(job: &Arc<MonitorJob>, batches: &[Batch], messages: u64) -> Result<(Cost, u64), MonitorError> {
    let mut histories = Vec::new();
    let cost = for_each_key(job, batches, |history| histories.push(history))?;
    let all_ticks = histories.iter().map(|history| history.ticks.len() as u64).sum();
    let mut schedule = Schedule { messages, all_ticks, ticks: 0, cost };
    let wrong_ticks = histories.iter().map(|history| schedule.follow(&job.plan.rules[0], history)).sum();
    Ok((schedule.cost, wrong_ticks))
}

/// Spreads the messages evenly over the ticks of all keys.
struct Schedule {
    messages: u64,
    all_ticks: u64,
    /// So far.
    ticks: u64,
    cost: Cost,
}

impl Schedule {
    /// Each site's first report comes at once, as far as the messages go.
    fn is_due(&self, is_first: bool) -> bool {
        let spent = u128::from(self.cost.messages) * u128::from(self.all_ticks);
        let earned = u128::from(self.messages) * u128::from(self.ticks);
        self.cost.messages < self.messages && (is_first || spent < earned)
    }

    /// Returns how many of one key's ticks are wrong.
    fn follow(&mut self, rule: &RulePlan, history: &History) -> u64 {
        let model = &rule.model;
        let mut anchor = Anchor::default();
        let mut colour = |totals: &Totals| {
            totals.evaluate(model, &mut anchor);
            anchor.values[rule.goal(false).node()]
        };
        let mut truth = Totals::new(model);
        let mut known = Totals::new(model);
        let mut unsent = vec![Change::zero(model); history.sites.len()];
        let mut turn = 0;
        let mut wrong_ticks = 0;
        for Moment { age, is_warm, changes, .. } in &history.ticks {
            truth.age = *age;
            known.age = *age;
            for (site, change) in changes {
                truth.apply(model, change, 1);
                accumulate(&mut unsent[*site], change);
            }
            self.ticks += 1;
            while self.is_due(turn < history.sites.len()) {
                let mut change = std::mem::replace(&mut unsent[turn % history.sites.len()], Change::zero(model));
                change.tidy();
                known.apply(model, &change, 1);
                self.cost.messages += 1;
                self.cost.payload_bytes += history.run.report_bytes(change);
                turn += 1;
            }
            wrong_ticks += u64::from(*is_warm && !same_colour(colour(&truth), colour(&known)));
        }
        wrong_ticks
    }
}
