//! The frozen reader of version 1, which release 0.1.0 wrote. It turns a snapshot into a part of the current version.
//!
//! Version 1 is that release's own structs in postcard, field by field, so `layout` mirrors every one of them and must
//! never change. It does not say which job wrote it, and knows a term, item or lane only by its place in the plan. So
//! it is read as the work of the job that resumes it, whose order `query/released_order.rs` holds to the release's.

mod layout;
mod monitor;
mod part;
mod sketch;

pub(crate) use monitor::read_monitor;
pub(crate) use sketch::{SketchRecipe, read_sketch};
