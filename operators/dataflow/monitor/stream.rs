//! Monitors a stream of records or of batches.

use std::borrow::Borrow;
use std::sync::Arc;

use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;

use super::config::Monitor;
use super::verify;
use crate::Tick;
use crate::dataflow::operator::{Sealed, in_rounds};
use crate::dataflow::row::{IntoRow, Row, Values, batch, noting_halt};
use crate::dataflow::time::{Ticked, no_sooner, tick_of};
use crate::job::{Answer, Batch, Event, MonitorError};
use crate::protocol::{Fed, GroupJob, SiteTable, SpreadJob};

/// Monitors a stream of records, under [any totally ordered timestamp](Ticked).
pub trait Monitoring<'scope, T: Ticked, D>: Sealed + Sized {
    /// Gives each change of each rule's answer, on worker 0 and at the timestamp of its tick.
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
    /// use geomon::prelude::*;
    ///
    /// let monitor = Monitor::builder().columns(["load"]).rule(Rule::parse("var_pop(load) > 8")?).build()?;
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
    fn monitor<R: IntoRow<Cells: Values>>(
        self,
        monitor: &Monitor,
        row: impl FnMut(D) -> R + 'static,
    ) -> StreamVec<'scope, T, Result<Answer, MonitorError>> {
        answers(self.monitor_events(monitor, row))
    }

    /// As [`Self::monitor`], with everything that the monitor says: its cost and its snapshots, too. Events come in
    /// order, each at a timestamp no later than its tick.
    fn monitor_events<R: IntoRow<Cells: Values>>(
        self,
        monitor: &Monitor,
        row: impl FnMut(D) -> R + 'static,
    ) -> StreamVec<'scope, T, Event>;

    /// As [`Self::monitor_events`], for rows that are already in columns.
    fn monitor_batches(self, monitor: &Monitor) -> StreamVec<'scope, T, Event>
    where
        D: Borrow<Batch> + Clone;
}

impl<'scope, T: Ticked, D: 'static> Monitoring<'scope, T, D> for StreamVec<'scope, T, D> {
    fn monitor_events<R: IntoRow<Cells: Values>>(
        self,
        monitor: &Monitor,
        mut row: impl FnMut(D) -> R + 'static,
    ) -> StreamVec<'scope, T, Event> {
        let arrangement = monitor.arrangement.clone();
        let is_plain = monitor.job.plan.is_plain
            && monitor.keying.program().is_none()
            && arrangement.is_as_compiled()
            && Row::<R::Site, R::Cells, R::Key>::IS_POSITIONAL;
        let to_batch = move |records: &mut Vec<D>, timestamp: Tick, row: &mut dyn FnMut(D) -> R| {
            let mut halts = false;
            let mut rows = batch(&arrangement, noting_halt(records.drain(..).map(row), &mut halts), timestamp);
            rows.halts = halts;
            rows
        };
        if monitor.verified {
            let batches = into_batches(self, move |records, timestamp| [to_batch(records, timestamp, &mut row)]);
            return batches.monitor_batches(monitor);
        }
        // Whatever the rules, the dataflow has one shape, so workers with different rules can still tell each other.
        let keying = monitor.keying.clone();
        if let Some(job) = GroupJob::of(&monitor.job) {
            return in_rounds(self, &job, monitor.resumption.clone(), move |host, timestamp, records| {
                let rows = to_batch(records, timestamp, &mut row);
                host.enter(&*keying.apply(&rows)?, timestamp).map(|()| rows.halts)
            });
        }
        let width = monitor.columns().len();
        let mut feed = move |table: &mut SiteTable, timestamp: Tick, records: &mut Vec<D>| {
            if !is_plain {
                let rows = to_batch(records, timestamp, &mut row);
                return table.enter(&*keying.apply(&rows)?, timestamp).map(|()| rows.halts);
            }
            let floor = table.floor(timestamp);
            let mut halts = false;
            for record in records.drain(..) {
                match row(record).into_row() {
                    Some(row) => row.enter_plain(table, width, timestamp, floor)?,
                    None => halts = true,
                }
            }
            Ok(halts)
        };
        let resumption = monitor.resumption.clone();
        match SpreadJob::of(&monitor.job, self.scope().peers()) {
            Some(job) => in_rounds(self, &job, resumption, move |host, at, rows| feed(&mut host.sites.table, at, rows)),
            None => in_rounds(self, &monitor.job, resumption, move |host, at, rows| feed(&mut host.table, at, rows)),
        }
    }

    fn monitor_batches(self, monitor: &Monitor) -> StreamVec<'scope, T, Event>
    where
        D: Borrow<Batch> + Clone,
    {
        let copy = monitor.verified.then(|| self.clone());
        let events = match (GroupJob::of(&monitor.job), SpreadJob::of(&monitor.job, self.scope().peers())) {
            (Some(job), _) => batches_in_rounds(self, &job, monitor),
            (_, Some(job)) => batches_in_rounds(self, &job, monitor),
            (None, None) => batches_in_rounds(self, &monitor.job, monitor),
        };
        match copy {
            Some(batches) => verify::check(events, batches, monitor),
            None => events,
        }
    }
}

/// `convert` takes some records of one timestamp, and the tick of that.
pub(in crate::dataflow) fn into_batches<T: Ticked, D: 'static, B: IntoIterator<Item = Batch>>(
    records: StreamVec<'_, T, D>,
    mut convert: impl FnMut(&mut Vec<D>, Tick) -> B + 'static,
) -> StreamVec<'_, T, Batch> {
    records.unary(Pipeline, "Rows", move |_, _| {
        move |input, output| {
            input.for_each(|capability, records| {
                output.session(&capability).give_iterator(convert(records, tick_of(&capability)).into_iter());
            });
        }
    })
}

/// `job` is the monitor's.
fn batches_in_rounds<'scope, T: Ticked, P: Fed, D: Borrow<Batch> + 'static>(
    batches: StreamVec<'scope, T, D>,
    job: &Arc<P>,
    monitor: &Monitor,
) -> StreamVec<'scope, T, Event> {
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
pub(super) fn answers<T: Ticked>(events: StreamVec<'_, T, Event>) -> StreamVec<'_, T, Result<Answer, MonitorError>> {
    events.unary(Pipeline, "Answers", |_, _| {
        |input, output| {
            input.for_each(|capability, events| {
                for event in events.drain(..) {
                    match event {
                        Event::Answer(answer) => output
                            .session(&capability.delayed(&no_sooner(answer.tick, &capability), 0))
                            .give(Ok(answer)),
                        Event::Failed(error) => output.session(&capability).give(Err(error)),
                        _ => {}
                    }
                }
            });
        }
    })
}
