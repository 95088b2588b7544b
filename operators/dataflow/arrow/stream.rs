//! Monitors a stream of record batches.

use arrow_array::RecordBatch;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;

use super::layout::Layout;
use crate::Tick;
use crate::dataflow::monitor::{Monitor, MonitorStream};
use crate::job::{Batch, Event};

/// Monitors a stream of Arrow's record batches.
pub trait MonitorArrow<'scope>: sealed::Sealed {
    /// As [`MonitorStream::monitor_batches`], with each record batch read as [`Layout::batch`] reads it. One that does
    /// not fit ends the job with [`Event::Failed`].
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use geomon::dataflow::arrow::arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray, UInt64Array};
    /// use geomon::dataflow::arrow::{Layout, MonitorArrow};
    /// use geomon::timely::dataflow::operators::{Capture, ToStream, capture::Extract, vec::Map};
    /// use geomon::{Event, Monitor, Rule, State};
    ///
    /// let records = RecordBatch::try_from_iter([
    ///     ("tick", Arc::new(UInt64Array::from(vec![1, 2, 3])) as ArrayRef),
    ///     ("host", Arc::new(StringArray::from(vec!["east", "east", "west"]))),
    ///     ("load", Arc::new(Float64Array::from(vec![0.0, 0.0, 10.0]))),
    /// ])?;
    /// let monitor = Monitor::builder().rule(Rule::parse("var_pop(load) > 8")?).build()?;
    /// let changes = geomon::timely::example(move |scope| {
    ///     [records]
    ///         .to_stream(scope)
    ///         .container::<Vec<_>>()
    ///         .monitor_arrow(&monitor, Layout::new("host").time("tick"))
    ///         .flat_map(|event| if let Event::Answer(answer) = event { Some((answer.tick, answer.state)) } else { None })
    ///         .capture()
    /// });
    /// let changes: Vec<_> = changes.extract().into_iter().flat_map(|(_, changes)| changes).collect();
    /// assert_eq!(changes, [(1, State::Ok), (3, State::Firing)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn monitor_arrow(self, monitor: &Monitor, layout: Layout) -> Stream<'scope, Tick, Vec<Event>>;
}

mod sealed {
    pub trait Sealed {}
}

impl sealed::Sealed for Stream<'_, Tick, Vec<RecordBatch>> {}

impl<'scope> MonitorArrow<'scope> for Stream<'scope, Tick, Vec<RecordBatch>> {
    fn monitor_arrow(self, monitor: &Monitor, layout: Layout) -> Stream<'scope, Tick, Vec<Event>> {
        let reader = monitor.clone();
        let batches: Stream<Tick, Vec<Batch>> = self.unary(Pipeline, "Columns", move |_, _| {
            move |input, output| {
                input.for_each(|capability, record_batches| {
                    let timestamp = capability.least().copied().unwrap_or(0);
                    for records in record_batches.drain(..) {
                        let batch = layout.batch(&reader, &records, timestamp).unwrap_or_else(Batch::refused);
                        output.session(&capability).give(batch);
                    }
                });
            }
        });
        batches.monitor_batches(monitor)
    }
}
