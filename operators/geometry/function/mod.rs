//! The vector that sites keep, and the function of its total.

pub(in crate::geometry) mod contrast;
mod few;
pub(in crate::geometry) mod graph;
pub(in crate::geometry) mod grid;
pub(in crate::geometry) mod matrix;
pub(in crate::geometry) mod model;
pub(in crate::geometry) mod ranking;
pub(in crate::geometry) mod totals;
