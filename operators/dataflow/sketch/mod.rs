//! Keeps a synopsis at each site, and combines them at the coordinator. See [`Sketching`](crate::prelude::Sketching).

mod config;
mod own;
mod released;
// Its trait is public only in the prelude, since a glob of this module must not bring in two with the same methods.
pub(crate) mod stream;

pub use config::{Question, Sketch};
pub use own::{Merged, OwnSketch, OwnSynopsis};
pub use released::SketchStream;

pub use crate::job::{Sampled, SketchAnswer, SketchValue};
