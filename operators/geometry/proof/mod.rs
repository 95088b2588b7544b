//! What a function can be over a region of vectors, and whether that meets a goal.

pub(in crate::geometry) mod bounds;
pub(in crate::geometry) mod curvature;
pub(in crate::geometry) mod goal;
pub(in crate::geometry) mod region;
mod relax;
