//! Fences: convex sets with flat sides, for the many small vectors of a job that groups its rows.
//!
//! A zone is symmetric and lies around an estimate. A fence may be one-sided and may start from nothing, so that one
//! proof covers every key of which there is no estimate at all.

pub(in crate::geometry) mod atlas;
pub(in crate::geometry) mod leeway;
pub(in crate::geometry) mod reach;
pub(in crate::geometry) mod shape;
pub(in crate::geometry) mod surveyor;
pub(in crate::geometry) mod territory;
