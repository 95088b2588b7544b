//! The paper's constraints: spheres and ellipsoids, and the reference vector.

pub(in crate::geometry) mod ball;
pub(in crate::geometry) mod covariance;
pub(in crate::geometry) mod surface;
