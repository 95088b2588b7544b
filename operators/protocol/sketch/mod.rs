//! A sketch: each site keeps a synopsis, and on a schedule sends what the hub needs to combine them.

mod host;
mod hub;
mod job;
mod kept;
mod recipe;
mod round;
mod sketching;
mod summary;
mod windowed_ams;

pub(crate) use job::{SketchJob, Wording};
pub(crate) use recipe::Function;
