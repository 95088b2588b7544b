//! Exact alerts and tracked values over a stream or a collection.

mod collection;
mod config;
mod released;
mod stream;
#[cfg(test)]
mod tests;
mod verify;

pub use collection::{Firing, MonitoringUpdates};
pub use config::Monitor;
pub use released::{MonitorCollection, MonitorStream};
pub use stream::Monitoring;
#[cfg(feature = "arrow")]
pub(super) use stream::into_batches;
