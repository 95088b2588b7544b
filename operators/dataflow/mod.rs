//! Timely and differential operators, and a launcher for running them on a cluster.
//!
//! The monitor's own items are at the crate's root.

mod cluster;
pub mod diffusion;
pub(crate) mod monitor;
pub mod sketch;

pub use cluster::{Cluster, ClusterControl, ClusterError};
