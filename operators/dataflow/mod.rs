//! Timely and differential operators, and a launcher for running them on a cluster.
//!
//! The monitor's own items are at the crate's root.

pub mod diffusion;
pub(crate) mod monitor;
pub mod sketch;

pub use crate::net::{Cluster, ClusterControl, ClusterError};
