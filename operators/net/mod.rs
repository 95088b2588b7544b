//! Connections between processes: the authenticated link, and the mesh of links on which timely runs.

mod link;
mod mesh;

pub use mesh::{Cluster, ClusterControl, ClusterError};
