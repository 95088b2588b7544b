//! A site's rows, and the windows that slide over them. Nothing here knows of zones or messages.

mod log;
mod moments;
mod simd;
mod summation;
mod waves;

pub(crate) use log::{Cursor, Log};
pub(crate) use moments::Moments;
pub(crate) use simd::{Rows, SumArray, in_groups, with_sum_array};
pub(crate) use waves::{CellStep, Waves};
