//! The total of what sites have told of one vector, and its statistics.

use serde::{Deserialize, Serialize};

use super::churn::{Churn, span_after};
use crate::geometry::{Model, Span, Totals};
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::layout::{Scope, Statistic};
use crate::protocol::groups::tally::Tally;
use crate::query::NO_ITEM;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Estimate {
    pub(super) tally: Tally,
    /// For each statistic, its cells in the model of the first rule that reads it.
    cells: Vec<Totals>,
}

fn model_of<'a>(run: &'a GroupRun, statistic: &Statistic) -> &'a Model {
    &run.plan().rules[statistic.rule].model
}

impl Estimate {
    pub(super) fn zero(run: &GroupRun, scope: &Scope) -> Self {
        Self {
            tally: Tally::zero(scope),
            cells: scope.statistics.iter().map(|statistic| Totals::new(model_of(run, statistic))).collect(),
        }
    }

    /// Adds `sign` times a change.
    pub(super) fn add(&mut self, run: &GroupRun, scope: &Scope, change: &Tally, sign: i64) {
        self.tally.add(change, sign);
        for (statistic, cells) in scope.statistics.iter().zip(&mut self.cells) {
            let rule = &run.plan().rules[statistic.rule];
            let mut items = vec![NO_ITEM; run.plan().widths().1];
            for &(feed, bag) in &statistic.feeds {
                let feed = &rule.feeds[feed];
                for (pair, count) in change.bags[bag].iter() {
                    for (&slot, item) in feed.slots().iter().zip(pair) {
                        items[slot] = item;
                    }
                    let add = |cell, step: i64| cells.add_to_cell(&rule.model, cell, (step * sign).wrapping_mul(count));
                    feed.held_cells(run.sampler.as_ref(), &items, add);
                }
            }
        }
    }

    pub(super) fn statistic(&self, run: &GroupRun, scope: &Scope, index: usize) -> f64 {
        let statistic = &scope.statistics[index];
        self.cells[index].statistic(model_of(run, statistic), statistic.index)
    }

    /// All that a statistic can be, or `None` if it cannot change.
    pub(super) fn span(
        &self,
        run: &GroupRun,
        scope: &Scope,
        index: usize,
        churn_of: impl Fn(usize) -> Churn,
    ) -> Option<Span> {
        let statistic = &scope.statistics[index];
        let rule = &run.plan().rules[statistic.rule];
        let first_lane = rule.model.blocks[rule.model.block_of(statistic.index)].first_lane;
        let mut churns = [Churn::default(); 2];
        for &(feed, bag) in &statistic.feeds {
            churns[usize::from(rule.feeds[feed].lanes().start > first_lane)] = churn_of(bag);
        }
        if churns.iter().all(|churn| churn.steps() == 0.0) {
            return None;
        }
        // A collection's retraction can be told before the row that it retracts, and no bound allows for that.
        if statistic.feeds.iter().any(|&(_, bag)| self.tally.bags[bag].has_negatives()) {
            return Some(Span::ANY);
        }
        Some(span_after(&rule.model, &self.cells[index], statistic.index, churns))
    }
}
