//! Monitors a stream of records or of batches.

use std::borrow::Borrow;
use std::sync::Arc;

use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;

use super::config::Monitor;
use super::verify;
use crate::Tick;
use crate::dataflow::operator::in_rounds;
use crate::dataflow::row::{Row, Values, batch};
use crate::job::{Answer, Batch, Event, Label, MonitorError};
use crate::protocol::{Fed, GroupJob};

/// Monitors a stream of records.
pub trait MonitorStream<'scope, D> {
    /// Gives each change of each rule's answer, on worker 0 and at the timestamp that equals its tick.
    ///
    /// `row` says where and when a record arose and what its columns are. A site lives on the worker that its records
    /// are fed to, and only messages leave that worker; so feed all of a site's records to one worker, or `exchange`
    /// them by site first. A tick is answered once the input's frontier has passed it, and when the input closes, the
    /// ticks up to the last row's are. An error is the last record.
    ///
    /// The answers and the messages do not depend on the number of workers or on how records are batched. Every worker
    /// must be given the same monitor, or the job fails with [`MonitorError::Different`].
    ///
    /// ```
    /// use geomon::timely::dataflow::operators::{Capture, ToStream, capture::Extract, vec::Map};
    /// use geomon::{Monitor, MonitorStream, Row, Rule, State, Window};
    ///
    /// let monitor = Monitor::builder().rule(Rule::parse("var_pop(load) > 8")?).window(Window::Span(60)).build()?;
    /// let readings = [(1, "east", 0.0), (2, "east", 0.0), (3, "west", 10.0)];
    /// let states = geomon::timely::example(move |scope| {
    ///     readings
    ///         .to_stream(scope)
    ///         .container::<Vec<_>>()
    ///         .monitor(&monitor, |(tick, site, load)| Row::new(site, [load]).at(tick))
    ///         .flat_map(|answer| answer.map(|answer| answer.state))
    ///         .capture()
    /// });
    /// assert_eq!(states.extract(), [(1, vec![State::Ok]), (3, vec![State::Firing])]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn monitor<S: Label, V: Values, K: Label>(
        self,
        monitor: &Monitor,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> Stream<'scope, Tick, Vec<Result<Answer, MonitorError>>>
    where
        Self: Sized,
    {
        answers(self.monitor_events(monitor, row))
    }

    /// As [`Self::monitor`], with everything that the monitor says: its cost, too. Events come in order, each at a
    /// timestamp no later than its tick.
    fn monitor_events<S: Label, V: Values, K: Label>(
        self,
        monitor: &Monitor,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> Stream<'scope, Tick, Vec<Event>>;

    /// As [`Self::monitor_events`], for rows that are already in columns.
    fn monitor_batches(self, monitor: &Monitor) -> Stream<'scope, Tick, Vec<Event>>
    where
        D: Borrow<Batch> + Clone;
}

impl<'scope, D: 'static> MonitorStream<'scope, D> for Stream<'scope, Tick, Vec<D>> {
    fn monitor_events<S: Label, V: Values, K: Label>(
        self,
        monitor: &Monitor,
        mut row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> Stream<'scope, Tick, Vec<Event>> {
        let columns = monitor.columns().to_vec();
        if monitor.verified {
            let batches: Stream<Tick, Vec<Batch>> = self.unary(Pipeline, "Rows", move |_, _| {
                move |input, output| {
                    input.for_each(|capability, records| {
                        let timestamp = capability.least().copied().unwrap_or(0);
                        output.session(&capability).give(batch(&columns, records.drain(..).map(&mut row), timestamp));
                    });
                }
            });
            return batches.monitor_batches(monitor);
        }
        // Whatever the rules, the dataflow has one shape, so workers with different rules can still tell each other.
        let keying = monitor.keying.clone();
        if let Some(job) = GroupJob::of(&monitor.job) {
            return in_rounds(self, &job, monitor.resumption.clone(), move |host, timestamp, records| {
                let rows = batch(&columns, records.drain(..).map(&mut row), timestamp);
                host.enter(&*keying.apply(&rows)?, timestamp).map(|()| false)
            });
        }
        let is_plain = monitor.job.plan.is_plain && keying.program().is_none();
        in_rounds(self, &monitor.job, monitor.resumption.clone(), move |host, timestamp, records| {
            let table = &mut host.table;
            if is_plain {
                let floor = table.floor(timestamp);
                for record in records.drain(..) {
                    row(record).enter_plain(table, columns.len(), timestamp, floor)?;
                }
            } else {
                let rows = batch(&columns, records.drain(..).map(&mut row), timestamp);
                table.enter(&*keying.apply(&rows)?, timestamp)?;
            }
            Ok(false)
        })
    }

    fn monitor_batches(self, monitor: &Monitor) -> Stream<'scope, Tick, Vec<Event>>
    where
        D: Borrow<Batch> + Clone,
    {
        let copy = monitor.verified.then(|| self.clone());
        let events = match GroupJob::of(&monitor.job) {
            Some(job) => batches_in_rounds(self, &job, monitor),
            None => batches_in_rounds(self, &monitor.job, monitor),
        };
        match copy {
            Some(batches) => verify::check(events, batches, monitor),
            None => events,
        }
    }
}

/// `job` is the monitor's.
fn batches_in_rounds<'scope, P: Fed, D: Borrow<Batch> + 'static>(
    batches: Stream<'scope, Tick, Vec<D>>,
    job: &Arc<P>,
    monitor: &Monitor,
) -> Stream<'scope, Tick, Vec<Event>> {
    let keying = monitor.keying.clone();
    in_rounds(batches, job, monitor.resumption.clone(), move |host, timestamp, batches| {
        let mut halts = false;
        for batch in batches.drain(..) {
            P::enter(host, &*keying.apply(batch.borrow())?, timestamp)?;
            halts |= batch.borrow().halts;
        }
        Ok(halts)
    })
}

/// Each answer at the timestamp of its tick, and any error.
pub(super) fn answers(events: Stream<'_, Tick, Vec<Event>>) -> Stream<'_, Tick, Vec<Result<Answer, MonitorError>>> {
    events.unary(Pipeline, "Answers", |_, _| {
        |input, output| {
            input.for_each(|capability, events| {
                for event in events.drain(..) {
                    match event {
                        Event::Answer(answer) => output.session(&capability.delayed(&answer.tick, 0)).give(Ok(answer)),
                        Event::Failed(error) => output.session(&capability).give(Err(error)),
                        _ => {}
                    }
                }
            });
        }
    })
}
