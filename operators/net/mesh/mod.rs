//! Starts timely on one process or several, over connections that are checked, quiet and clear in failure.

mod cluster;
mod control;
mod cork;
mod error;
mod hosts;
mod inbox;
mod introduction;
mod join;
mod peer;
mod setup;
mod stream;
mod threads;
mod workers;

pub use cluster::Cluster;
pub use control::ClusterControl;
pub use error::ClusterError;

#[cfg(test)]
mod tests;
