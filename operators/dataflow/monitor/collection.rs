//! Monitors a differential collection.

use std::collections::HashSet;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use differential_dataflow::{AsCollection, VecCollection};
use serde::{Deserialize, Serialize};
use timely::dataflow::StreamVec;
use timely::dataflow::operators::vec::Map;

use super::config::Monitor;
use super::stream::{Monitoring, answers, into_batches};
use crate::dataflow::operator::{Sealed, in_rounds};
use crate::dataflow::row::{IntoRow, Values, batch, noting_halt};
use crate::dataflow::time::Ticked;
use crate::job::{Event, Label, MonitorError, State};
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

/// Monitors a collection, whose retractions take the place of a window. Its differences are `isize`, `i64` or `i32`.
pub trait MonitoringUpdates<'scope, T: Ticked, D, Diff: 'static>: Sealed + Sized {
    /// The alerts that are firing at each time, and the error that stopped the monitor if one did.
    ///
    /// A row's tick is the time of its update. Updates may arise on any worker and stay there: each worker's part of
    /// a site acts as a site. No row may be retracted more often than it was added. The monitor must have no window,
    /// lag or step, and no `increase`, `approx_count`, `approx_sum` or `approx_count_distinct`, which cannot retract.
    ///
    /// ```
    /// use geomon::differential_dataflow::input::Input;
    /// use geomon::timely::dataflow::operators::{Capture, capture::Extract};
    /// use geomon::prelude::*;
    ///
    /// let monitor = Monitor::builder().rule(Rule::parse("avg(price) > 5")?).build()?;
    /// let changes = geomon::timely::execute_directly(move |worker| {
    ///     let (mut stock, firing) = worker.dataflow::<u32, _, _>(|scope| {
    ///         let (input, stock) = scope.new_collection::<(u32, u32), i64>();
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
    fn firing<R: IntoRow<Cells: Values>>(
        self,
        monitor: &Monitor,
        row: impl FnMut(D) -> R + 'static,
    ) -> (VecCollection<'scope, T, Firing, Diff>, StreamVec<'scope, T, MonitorError>) {
        let (firing, events) = self.firing_events(monitor, row);
        (firing, answers(events).flat_map(Result::err))
    }

    /// As [`Self::firing`], with everything that the monitor says in place of its error alone. Each
    /// [`Event::Progress`] has the cost so far. The `wall_clock` example reads that.
    fn firing_events<R: IntoRow<Cells: Values>>(
        self,
        monitor: &Monitor,
        row: impl FnMut(D) -> R + 'static,
    ) -> (VecCollection<'scope, T, Firing, Diff>, StreamVec<'scope, T, Event>);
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

impl<'scope, T: Ticked, D: Clone + 'static, Diff> MonitoringUpdates<'scope, T, D, Diff>
    for VecCollection<'scope, T, D, Diff>
where
    Diff: Copy + From<i8> + TryInto<i64> + 'static,
{
    fn firing_events<R: IntoRow<Cells: Values>>(
        self,
        monitor: &Monitor,
        mut row: impl FnMut(D) -> R + 'static,
    ) -> (VecCollection<'scope, T, Firing, Diff>, StreamVec<'scope, T, Event>) {
        let job = &monitor.job;
        let arrangement = monitor.arrangement.clone();
        let worker = self.scope().index();
        let retracts = !job.settings.horizon.keeps_rows
            && !job.plan.is_summed
            && job.plan.counters.is_empty()
            && job.plan.rules.iter().flat_map(|rule| &rule.feeds).all(|feed| feed.is_linear());
        let batches = into_batches(self.inner, move |updates, _| {
            let mut weights = Vec::new();
            let mut halts = false;
            let made = updates.drain(..).map(|(record, time, diff)| {
                let Some(row) = row(record).into_row() else { return ControlFlow::Break(()) };
                // The monitor refuses a weight that is too large.
                weights.push(diff.try_into().unwrap_or(i64::MAX));
                ControlFlow::Continue(row.at(time.to_tick()).map_site(|site| Shard(site, worker)))
            });
            let mut rows = batch(&arrangement, noting_halt(made, &mut halts), 0);
            rows.weights = weights;
            rows.halts = halts;
            [rows]
        });
        let events = if retracts {
            batches.monitor_batches(monitor)
        } else {
            let problem = "a collection's retractions are its window, so the monitor can have no window, lag, step, counter or wave";
            in_rounds(batches, &monitor.job, None, move |_, _, _| Err(MonitorError::mismatch(problem)))
        };
        let mut firing = HashSet::new();
        let updates = answers(events.clone()).flat_map(move |answer| {
            let answer = answer.ok()?;
            let alert = Firing { rule: answer.rule, key: answer.key };
            let diff = if answer.state == State::Firing {
                i8::from(firing.insert(alert.clone()))
            } else {
                -i8::from(firing.remove(&alert))
            };
            (diff != 0).then(|| (alert, T::from_tick(answer.tick), Diff::from(diff)))
        });
        (updates.as_collection(), events)
    }
}
