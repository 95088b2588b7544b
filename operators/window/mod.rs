//! A site's rows, and the windows that slide over them. Nothing here knows of zones or messages.

mod counters;
mod cursors;
mod log;
mod moments;
mod pane;
mod simd;
mod summation;
mod waves;

pub(crate) use counters::{Counters, Reading};
pub(crate) use cursors::{Cursors, Windows};
pub(crate) use log::{Cursor, Log};
pub(crate) use moments::Moments;
pub(crate) use pane::{Folding, Pane};
pub(crate) use simd::{Rows, SumArray, prefetch, prefetch_one, with_sum_array};
pub(crate) use waves::{CellStep, Waves};
