//! Timely and differential operators, and a launcher for running them on a cluster.
//!
//! The monitor's own items are at the crate's root.

#[cfg(feature = "arrow")]
pub mod arrow;
mod build;
pub(crate) mod builder;
pub(crate) mod check;
pub mod diffusion;
pub(crate) mod error;
mod keying;
pub(crate) mod monitor;
mod operator;
pub(crate) mod resume;
pub(crate) mod row;
pub mod sketch;
pub(crate) mod time;

pub use crate::net::{Cluster, ClusterControl, ClusterError};
