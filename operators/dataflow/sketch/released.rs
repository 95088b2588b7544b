//! The operator under a `u64` timestamp only, which programs rely on to infer that.

use std::sync::Arc;

use timely::dataflow::StreamVec;

use super::config::Sketch;
use super::stream::{Sketching, answers};
use crate::Tick;
use crate::dataflow::row::{Row, Values};
use crate::job::{Batch, Event, Label, MonitorError, SketchAnswer};

/// [`Sketching`], for a stream whose timestamp is a `u64`. Import one of the two.
pub trait SketchStream<'scope, D>: Sized {
    /// As [`Sketching::sketch`].
    fn sketch<S: Label, V: Values, K: Label>(
        self,
        sketch: &Sketch,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> StreamVec<'scope, Tick, Result<SketchAnswer, MonitorError>> {
        answers(self.sketch_events(sketch, row))
    }

    /// As [`Sketching::sketch_events`].
    fn sketch_events<S: Label, V: Values, K: Label>(
        self,
        sketch: &Sketch,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> StreamVec<'scope, Tick, Event>;

    /// As [`Sketching::sketch_batches`].
    fn sketch_batches(self, sketch: &Sketch) -> StreamVec<'scope, Tick, Event>
    where
        D: Into<Arc<Batch>>;
}

impl<'scope, D: 'static> SketchStream<'scope, D> for StreamVec<'scope, Tick, D> {
    fn sketch_events<S: Label, V: Values, K: Label>(
        self,
        sketch: &Sketch,
        row: impl FnMut(D) -> Row<S, V, K> + 'static,
    ) -> StreamVec<'scope, Tick, Event> {
        Sketching::sketch_events(self, sketch, row)
    }

    fn sketch_batches(self, sketch: &Sketch) -> StreamVec<'scope, Tick, Event>
    where
        D: Into<Arc<Batch>>,
    {
        Sketching::sketch_batches(self, sketch)
    }
}
