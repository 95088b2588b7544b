//! Connections between processes: the authenticated link, the mesh of links on which timely runs, and the
//! sockets of a fleet's star.

mod link;
mod mesh;
mod star;

pub(crate) use link::channel::Channel;
pub(crate) use link::greeting::Refusal;
pub use mesh::{Cluster, ClusterControl, ClusterError};
pub(crate) use star::{Signal, Switchboard};
