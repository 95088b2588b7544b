//! Monitors a differential collection.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use differential_dataflow::{AsCollection, VecCollection};
use serde::{Deserialize, Serialize};
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;
use timely::dataflow::operators::vec::Map;

use super::config::Monitor;
use super::stream::{MonitorStream, answers};
use crate::Tick;
use crate::dataflow::operator::in_rounds;
use crate::dataflow::row::{Row, Values, batch};
use crate::job::{Batch, Label, MonitorError, State};
use crate::synopses::Item;

/// An alert that is firing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Firing {
    /// The rule's place among the monitor's, from 0.
    pub rule: usize,
    /// The key, if the monitor has keys.
    pub key: Option<Arc<str>>,
}

/// Monitors a collection, whose retractions take the place of a window.
pub trait MonitorCollection<'scope, D> {
    /// The alerts that are firing at each time, and the error that stopped the monitor if one did.
    ///
    /// A row's tick is the time of its update. Updates may arise on any worker and stay there: each worker's part of
    /// a site acts as a site. No row may be retracted more often than it was added. The monitor must have no window,
    /// lag or step, and no `increase`, `approx_count`, `approx_sum` or `approx_count_distinct`, which cannot retract.
    ///
    /// ```
    /// use geomon::differential_dataflow::input::Input;
    /// use geomon::timely::dataflow::operators::{Capture, capture::Extract};
    /// use geomon::{Monitor, MonitorCollection, Row, Rule};
    ///
    /// let monitor = Monitor::builder().rule(Rule::parse("avg(price) > 5")?).build()?;
    /// let changes = geomon::timely::execute_directly(move |worker| {
    ///     let (mut stock, firing) = worker.dataflow(|scope| {
    ///         let (input, stock) = scope.new_collection::<(u32, u32), isize>();
    ///         let (firing, _errors) = stock.firing(&monitor, |(shop, price)| Row::new(shop, [f64::from(price)]));
    ///         (input, firing.map(|alert| alert.rule).inner.capture())
    ///     });
    ///     stock.update_at((1, 2), 0, 1);
    ///     stock.update_at((2, 20), 1, 1);
    ///     stock.update_at((2, 20), 2, -1);
    ///     firing
    /// });
    /// assert_eq!(changes.extract(), [(1, vec![(0, 1, 1)]), (2, vec![(0, 2, -1)])]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn firing<S: Label, V: Values, K: Label>(
        self,
        monitor: &Monitor,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> (VecCollection<'scope, Tick, Firing>, Stream<'scope, Tick, Vec<MonitorError>>);
}

/// One worker's part of a site.
struct Shard<S>(S, usize);

impl<S: Label> Label for Shard<S> {
    fn id(&self) -> u64 {
        Item::from(self.0.id()).and(self.1).to_hash()
    }
}

impl<S: Label> fmt::Display for Shard<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'scope, D: Clone + 'static> MonitorCollection<'scope, D> for VecCollection<'scope, Tick, D> {
    fn firing<S: Label, V: Values, K: Label>(
        self,
        monitor: &Monitor,
        mut row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> (VecCollection<'scope, Tick, Firing>, Stream<'scope, Tick, Vec<MonitorError>>) {
        let job = &monitor.job;
        let columns = monitor.columns().to_vec();
        let worker = self.scope().index();
        let retracts = !job.settings.horizon.keeps_rows
            && !job.plan.is_summed
            && job.plan.counters.is_empty()
            && job.plan.rules.iter().flat_map(|rule| &rule.feeds).all(|feed| feed.is_linear());
        let batches: Stream<_, Vec<Batch>> = self.inner.unary(Pipeline, "Updates", |_, _| {
            move |input, output| {
                input.for_each(|capability, updates| {
                    let weights = updates.iter().map(|&(_, _, diff)| diff as i64).collect();
                    let rows = updates
                        .drain(..)
                        .map(|(record, time, _)| row(record).at(time).map_site(|site| Shard(site, worker)));
                    let mut rows = batch(&columns, rows, 0);
                    rows.weights = weights;
                    output.session(&capability).give(rows);
                });
            }
        });
        let events = if retracts {
            batches.monitor_batches(monitor)
        } else {
            let problem = "a collection's retractions are its window, so the monitor can have no window, lag, step, counter or wave";
            in_rounds(batches, &monitor.job, None, move |_, _, _| Err(MonitorError::mismatch(problem)))
        };
        let answers = answers(events);
        let mut firing = HashSet::new();
        let errors = answers.clone().flat_map(Result::err);
        let updates = answers.flat_map(move |answer| {
            let answer = answer.ok()?;
            let alert = Firing { rule: answer.rule, key: answer.key };
            let diff = if answer.state == State::Firing {
                isize::from(firing.insert(alert.clone()))
            } else {
                -isize::from(firing.remove(&alert))
            };
            (diff != 0).then_some((alert, answer.tick, diff))
        });
        (updates.as_collection(), errors)
    }
}
