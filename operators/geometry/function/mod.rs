//! The vector that sites keep, and the function of its total.

pub(in crate::geometry) mod graph;
pub(in crate::geometry) mod model;
pub(in crate::geometry) mod totals;
