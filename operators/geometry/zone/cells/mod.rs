//! The part of a zone that limits cells.

pub(in crate::geometry) mod block;
pub(in crate::geometry) mod bounds;
pub(in crate::geometry) mod cuts;
pub(in crate::geometry) mod drift;
pub(in crate::geometry) mod shape;
mod slopes;
mod spreads;
