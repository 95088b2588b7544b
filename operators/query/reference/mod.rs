//! What rules ask of the reference rows, such as a model's training data.
//!
//! Each `inquiry` has a fact for its answer. `resolve` puts the facts into the trees, so no compiler needs the rows.

mod facts;
mod inquiry;
mod resolve;

pub(crate) use facts::{Facts, Survey};
