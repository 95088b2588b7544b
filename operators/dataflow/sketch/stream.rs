//! Sketches a stream of records or of batches.

use std::sync::Arc;

use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;
use timely::dataflow::operators::vec::{Filter, Map};

use super::config::Sketch;
use super::own::{Merged, OwnSketch};
use crate::dataflow::operator::{Sealed, in_rounds};
use crate::dataflow::row::{IntoRow, Labelled, Values, batch, noting_halt};
use crate::dataflow::time::{Ticked, no_sooner};
use crate::job::{Batch, Event, MonitorError, SketchAnswer};

/// The merged synopses, and the error that stopped their job if one did.
type MergedStream<'scope, T, S> = StreamVec<'scope, T, Result<Merged<S>, MonitorError>>;

/// Answers a question about the rows of many sites from a small synopsis of each, under
/// [any totally ordered timestamp](Ticked).
pub trait Sketching<'scope, T: Ticked, D>: Sealed + Sized {
    /// Gives the answers on worker 0, in order of tick and key. An error is the last record.
    ///
    /// Rows are given as to a [monitor](crate::prelude::Monitoring::monitor): all of a site's on one worker, at timestamps
    /// no later than their ticks. A row is kept only until the input's frontier has passed it, and only synopses cross
    /// between workers. The answers and the cost do not depend on the number of workers or on how records are batched.
    ///
    /// A scheduled answer comes once the frontier has passed its tick, with that tick as its timestamp; when the input
    /// closes, those up to the last row's tick do. With no schedule, the one answer comes when the input closes, at a
    /// timestamp that may be later than its tick.
    ///
    /// ```
    /// use geomon::prelude::*;
    /// use geomon::timely::dataflow::operators::{Capture, capture::Extract, vec::{Map, ToStream}};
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
    fn sketch<R: IntoRow<Cells: Values>>(
        self,
        sketch: &Sketch,
        row: impl FnMut(D) -> R + 'static,
    ) -> StreamVec<'scope, T, Result<SketchAnswer, MonitorError>> {
        answers(self.sketch_events(sketch, row))
    }

    /// As [`Self::sketch`], with everything that the sketch says, in order: its cost and its snapshots, too.
    fn sketch_events<R: IntoRow<Cells: Values>>(
        self,
        sketch: &Sketch,
        row: impl FnMut(D) -> R + 'static,
    ) -> StreamVec<'scope, T, Event>;

    /// As [`Self::sketch_events`], for rows that are already in the sketch's [`columns`](Sketch::columns).
    ///
    /// After a [`Batch::halt`], a sketch with no schedule gives its snapshot and then answers for the rows so far.
    fn sketch_batches(self, sketch: &Sketch) -> StreamVec<'scope, T, Event>
    where
        D: Into<Arc<Batch>>;

    /// As [`Self::sketch`], with a synopsis of your own at each site. Each answer is all of them combined, and each row
    /// is a [`Row::reading`](crate::Row::reading). [`OwnSynopsis`](super::OwnSynopsis) has an example.
    fn sketch_own<S: 'static, R: IntoRow<Cells: 'static>>(
        self,
        sketch: &OwnSketch<S, R::Cells>,
        row: impl FnMut(D) -> R + 'static,
    ) -> MergedStream<'scope, T, S> {
        self.sketch_own_events(sketch, row).0
    }

    /// As [`Self::sketch_own`], beside all else that the sketch says: its cost and its snapshots.
    fn sketch_own_events<S: 'static, R: IntoRow<Cells: 'static>>(
        self,
        sketch: &OwnSketch<S, R::Cells>,
        row: impl FnMut(D) -> R + 'static,
    ) -> (MergedStream<'scope, T, S>, StreamVec<'scope, T, Event>);
}

impl<'scope, T: Ticked, D: 'static> Sketching<'scope, T, D> for StreamVec<'scope, T, D> {
    fn sketch_events<R: IntoRow<Cells: Values>>(
        self,
        sketch: &Sketch,
        mut row: impl FnMut(D) -> R + 'static,
    ) -> StreamVec<'scope, T, Event> {
        let arrangement = sketch.arrangement.clone();
        let keying = sketch.keying.clone();
        in_rounds(self, &sketch.job, sketch.resumption.clone(), move |host, timestamp, records| {
            let mut halts = false;
            let rows = batch(&arrangement, noting_halt(records.drain(..).map(&mut row), &mut halts), timestamp);
            host.enter(keying.apply_to_shared(Arc::new(rows))?, timestamp).map(|()| halts)
        })
    }

    fn sketch_batches(self, sketch: &Sketch) -> StreamVec<'scope, T, Event>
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

    fn sketch_own_events<S: 'static, R: IntoRow<Cells: 'static>>(
        self,
        own: &OwnSketch<S, R::Cells>,
        mut row: impl FnMut(D) -> R + 'static,
    ) -> (MergedStream<'scope, T, S>, StreamVec<'scope, T, Event>) {
        let events =
            in_rounds(self, &own.sketch.job, own.sketch.resumption.clone(), move |host, timestamp, records| {
                let mut halts = false;
                let mut rows: Vec<_> = noting_halt(records.drain(..).map(&mut row), &mut halts).collect();
                rows.sort_by_key(|row| row.tick_or(timestamp));
                let mut labelled = Labelled::default();
                let readings: Vec<R::Cells> = rows.into_iter().map(|row| labelled.push(row, timestamp)).collect();
                host.enter_readings(labelled.with(Vec::new()), Box::new(readings), timestamp).map(|()| halts)
            });
        let own = own.clone();
        let merged = answers(events.clone()).map(move |answer| own.merged(answer?));
        (merged, events.filter(|event| !matches!(event, Event::Sketch(_))))
    }
}

/// Each answer at the timestamp of its tick, if that has not passed, and any error.
pub(super) fn answers<T: Ticked>(
    events: StreamVec<'_, T, Event>,
) -> StreamVec<'_, T, Result<SketchAnswer, MonitorError>> {
    events.unary(Pipeline, "SketchAnswers", |_, _| {
        |events, output| {
            events.for_each(|held, events| {
                for event in events.drain(..) {
                    let (tick, outcome) = match event {
                        Event::Sketch(answer) => (answer.tick, Ok(answer)),
                        Event::Failed(error @ MonitorError::BadRow { tick, .. }) => (tick, Err(error)),
                        Event::Failed(error) => (0, Err(error)),
                        _ => continue,
                    };
                    output.session(&held.delayed(&no_sooner(tick, &held), 0)).give(outcome);
                }
            });
        }
    })
}
