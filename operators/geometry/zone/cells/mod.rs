//! The part of a zone that limits cells.

mod block;
pub(in crate::geometry) mod bounds;
mod design;
pub(in crate::geometry) mod shape;
