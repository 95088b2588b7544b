//! Numbers that do not lose what rounding would: exact sums, and intervals.

pub(in crate::geometry) mod exact;
pub(in crate::geometry) mod interval;
