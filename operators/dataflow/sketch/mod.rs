//! Keeps a synopsis at each site, and combines them at the coordinator. See [`SketchStream`].

mod config;
mod stream;

pub use config::{Question, Sketch};
pub use stream::SketchStream;

pub use crate::job::{Sampled, SketchAnswer, SketchValue};
