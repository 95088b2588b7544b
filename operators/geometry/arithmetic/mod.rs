//! Exact sums, intervals, and the few operations on vectors that the rest shares.

pub(in crate::geometry) mod exact;
pub(in crate::geometry) mod expansion;
pub(in crate::geometry) mod interval;
pub(in crate::geometry) mod vector;
