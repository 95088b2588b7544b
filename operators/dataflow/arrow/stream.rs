//! Monitors a stream of record batches.

use arrow_array::RecordBatch;
use timely::dataflow::StreamVec;

use super::layout::Layout;
use crate::dataflow::monitor::{Monitor, Monitoring, into_batches};
use crate::dataflow::operator::Sealed;
use crate::dataflow::time::Ticked;
use crate::job::{Batch, Event};

/// Monitors a stream of Arrow's record batches.
pub trait MonitorArrow<'scope, T: Ticked>: Sealed {
    /// As [`Monitoring::monitor_batches`], with each record batch read as [`Layout::batch`] reads it. One that does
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
    fn monitor_arrow(self, monitor: &Monitor, layout: Layout) -> StreamVec<'scope, T, Event>;
}

impl<'scope, T: Ticked> MonitorArrow<'scope, T> for StreamVec<'scope, T, RecordBatch> {
    fn monitor_arrow(self, monitor: &Monitor, layout: Layout) -> StreamVec<'scope, T, Event> {
        let reader = monitor.clone();
        let batches = into_batches(self, move |record_batches, timestamp| {
            let convert = |records| layout.batch(&reader, &records, timestamp).unwrap_or_else(Batch::refused);
            record_batches.drain(..).map(convert).collect::<Vec<_>>()
        });
        batches.monitor_batches(monitor)
    }
}
