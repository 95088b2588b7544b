//! When a site may stay silent: functions, bounds and zones.

mod block;
mod bounds;
pub(crate) mod cell_bounds;
mod cell_design;
pub(crate) mod cell_zone;
pub(crate) mod covariance;
mod curvature;
pub(crate) mod cylinder;
pub(crate) mod design;
pub(crate) mod exact;
pub(crate) mod function;
pub(crate) mod goal;
pub(crate) mod interval;
pub(crate) mod model;
pub(crate) mod region;
mod relax;
pub(crate) mod surface;
pub(crate) mod totals;
pub(crate) mod traffic;
pub(crate) mod zone;

pub(crate) use bounds::Prover;

#[cfg(test)]
mod tests;
