//! Timely and differential operators.

mod cluster;

pub use cluster::{Cluster, ClusterControl, ClusterError};
