//! Sketches a stream of records or of batches.

use std::sync::Arc;

use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;

use super::config::Sketch;
use crate::Tick;
use crate::dataflow::operator::in_rounds;
use crate::dataflow::row::{Row, Values, batch};
use crate::job::{Batch, Event, Label, MonitorError, SketchAnswer};

/// Answers a question about the rows of many sites from a small synopsis of each.
pub trait SketchStream<'scope, D>: Sized {
    /// Gives the answers on worker 0, in order of tick and key. An error is the last record.
    ///
    /// Rows are given as to a [monitor](crate::MonitorStream::monitor): all of a site's on one worker, at timestamps
    /// no later than their ticks. A row is kept only until the input's frontier has passed it, and only synopses cross
    /// between workers. The answers and the cost do not depend on the number of workers or on how records are batched.
    ///
    /// A scheduled answer comes once the frontier has passed its tick, with that tick as its timestamp; when the input
    /// closes, those up to the last row's tick do. With no schedule, the one answer comes when the input closes, at a
    /// timestamp that may be later than its tick.
    ///
    /// ```
    /// use geomon::dataflow::sketch::{Question, SketchStream};
    /// use geomon::timely::dataflow::operators::{Capture, capture::Extract, vec::{Map, ToStream}};
    /// use geomon::{Monitor, Row, Value};
    ///
    /// let sketch = Monitor::builder().build_sketch(&Question::parse("approx_count_distinct(name)")?.every(2))?;
    /// let counts = geomon::timely::example(move |scope| {
    ///     [(1, "east", "ann"), (2, "west", "bob"), (3, "west", "ann")]
    ///         .to_stream(scope)
    ///         .sketch(&sketch, |(tick, site, name)| Row::new(site, [Value::from(name)]).at(tick))
    ///         .flat_map(|answer| Some(answer.ok()?.value.estimate()?.value as u64))
    ///         .capture()
    /// });
    /// assert_eq!(counts.extract(), [(1, vec![1]), (3, vec![2])]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn sketch<S: Label, V: Values, K: Label>(
        self,
        sketch: &Sketch,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> StreamVec<'scope, Tick, Result<SketchAnswer, MonitorError>> {
        self.sketch_events(sketch, row).unary(Pipeline, "SketchAnswers", |_, _| {
            |events, output| {
                events.for_each(|held, events| {
                    let earliest = held.least().copied().unwrap_or(0);
                    for event in events.drain(..) {
                        let (tick, outcome) = match event {
                            Event::Sketch(answer) => (answer.tick.max(earliest), Ok(answer)),
                            Event::Failed(error @ MonitorError::BadRow { tick, .. }) => {
                                (tick.max(earliest), Err(error))
                            }
                            Event::Failed(error) => (earliest, Err(error)),
                            _ => continue,
                        };
                        output.session(&held.delayed(&tick, 0)).give(outcome);
                    }
                });
            }
        })
    }

    /// As [`Self::sketch`], with everything that the sketch says, in order: its cost and its snapshots, too.
    fn sketch_events<S: Label, V: Values, K: Label>(
        self,
        sketch: &Sketch,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> StreamVec<'scope, Tick, Event>;

    /// As [`Self::sketch_events`], for rows that are already in the sketch's [`columns`](Sketch::columns).
    ///
    /// After a [`Batch::halt`], a sketch with no schedule gives its snapshot and then answers for the rows so far.
    fn sketch_batches(self, sketch: &Sketch) -> StreamVec<'scope, Tick, Event>
    where
        D: Into<Arc<Batch>>;
}

impl<'scope, D: 'static> SketchStream<'scope, D> for StreamVec<'scope, Tick, D> {
    fn sketch_events<S: Label, V: Values, K: Label>(
        self,
        sketch: &Sketch,
        mut row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> StreamVec<'scope, Tick, Event> {
        let columns = sketch.columns().to_vec();
        let keying = sketch.keying.clone();
        in_rounds(self, &sketch.job, sketch.resumption.clone(), move |host, timestamp, records| {
            let rows = batch(&columns, records.drain(..).map(&mut row), timestamp);
            host.enter(keying.apply_to_shared(Arc::new(rows))?, timestamp).map(|()| false)
        })
    }

    fn sketch_batches(self, sketch: &Sketch) -> StreamVec<'scope, Tick, Event>
    where
        D: Into<Arc<Batch>>,
    {
        let keying = sketch.keying.clone();
        in_rounds(self, &sketch.job, sketch.resumption.clone(), move |host, timestamp, batches| {
            let mut halts = false;
            for batch in batches.drain(..).map(Into::into) {
                halts |= batch.halts;
                host.enter(keying.apply_to_shared(batch)?, timestamp)?;
            }
            Ok(halts)
        })
    }
}
