//! A sketch: each site keeps a synopsis, and on a schedule sends what the hub needs to combine them.

mod functions;
mod host;
mod hub;
mod job;
mod kept;
mod kinds;
mod recipe;
mod round;
mod sketching;

pub(crate) use functions::{Feature, FunctionCall};
pub(crate) use job::{SketchJob, Wording};
pub(crate) use kinds::own::Blank;
