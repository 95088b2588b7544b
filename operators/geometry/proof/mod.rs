//! What a function can be over a region of vectors, and whether that meets a goal.

mod bounds;
mod curvature;
pub(in crate::geometry) mod goal;
mod matrix;
pub(in crate::geometry) mod natural;
pub(in crate::geometry) mod needs;
pub(in crate::geometry) mod prover;
pub(in crate::geometry) mod region;
mod relax;
