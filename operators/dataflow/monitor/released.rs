//! The operators under a `u64` timestamp only. They stay apart from the general ones because programs rely on them to
//! infer that timestamp, and the type of a collection's differences.

use std::borrow::Borrow;

use differential_dataflow::VecCollection;
use timely::dataflow::StreamVec;

use super::collection::{Firing, MonitoringUpdates};
use super::config::Monitor;
use super::stream::{Monitoring, answers};
use crate::Tick;
use crate::dataflow::row::{Row, Values};
use crate::job::{Answer, Batch, Event, Label, MonitorError};

/// [`Monitoring`], for a stream whose timestamp is a `u64`. Import one of the two.
///
/// ```
/// use geomon::timely::dataflow::operators::{Inspect, vec::ToStream};
/// use geomon::{Monitor, MonitorStream, Row, Rule};
///
/// let monitor = Monitor::builder().rule(Rule::parse("avg(x) > 8")?).build()?;
/// geomon::timely::execute_directly(move |worker| {
///     // The trait settles the timestamp's type.
///     worker.dataflow(|scope| {
///         [9.0].to_stream(scope).monitor(&monitor, |x| Row::new("east", [x])).inspect(|answer| assert!(answer.is_ok()));
///     });
/// });
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait MonitorStream<'scope, D> {
    /// As [`Monitoring::monitor`].
    fn monitor<S: Label, V: Values, K: Label>(
        self,
        monitor: &Monitor,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> StreamVec<'scope, Tick, Result<Answer, MonitorError>>
    where
        Self: Sized,
    {
        answers(self.monitor_events(monitor, row))
    }

    /// As [`Monitoring::monitor_events`].
    fn monitor_events<S: Label, V: Values, K: Label>(
        self,
        monitor: &Monitor,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> StreamVec<'scope, Tick, Event>;

    /// As [`Monitoring::monitor_batches`].
    fn monitor_batches(self, monitor: &Monitor) -> StreamVec<'scope, Tick, Event>
    where
        D: Borrow<Batch> + Clone;
}

impl<'scope, D: 'static> MonitorStream<'scope, D> for StreamVec<'scope, Tick, D> {
    fn monitor_events<S: Label, V: Values, K: Label>(
        self,
        monitor: &Monitor,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> StreamVec<'scope, Tick, Event> {
        Monitoring::monitor_events(self, monitor, row)
    }

    fn monitor_batches(self, monitor: &Monitor) -> StreamVec<'scope, Tick, Event>
    where
        D: Borrow<Batch> + Clone,
    {
        Monitoring::monitor_batches(self, monitor)
    }
}

/// [`MonitoringUpdates`], for a collection whose times are `u64` and whose differences are `isize`. Import one of the two.
pub trait MonitorCollection<'scope, D> {
    /// As [`MonitoringUpdates::firing`].
    fn firing<S: Label, V: Values, K: Label>(
        self,
        monitor: &Monitor,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> (VecCollection<'scope, Tick, Firing>, StreamVec<'scope, Tick, MonitorError>);
}

impl<'scope, D: Clone + 'static> MonitorCollection<'scope, D> for VecCollection<'scope, Tick, D> {
    fn firing<S: Label, V: Values, K: Label>(
        self,
        monitor: &Monitor,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> (VecCollection<'scope, Tick, Firing>, StreamVec<'scope, Tick, MonitorError>) {
        MonitoringUpdates::firing(self, monitor, row)
    }
}
