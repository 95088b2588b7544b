//! Exact alerts and tracked values over a stream or a collection.

mod collection;
mod config;
mod stream;
#[cfg(test)]
mod tests;
mod verify;

pub use collection::{Firing, MonitorCollection};
pub use config::Monitor;
pub use stream::MonitorStream;
