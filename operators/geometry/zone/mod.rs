//! The drifts at which a site stays silent: how they are limited, measured and chosen.

pub(in crate::geometry) mod cells;
pub(in crate::geometry) mod design;
pub(in crate::geometry) mod limit;
pub(in crate::geometry) mod scene;
pub(in crate::geometry) mod sums;
