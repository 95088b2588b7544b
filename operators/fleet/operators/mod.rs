//! The two ends of a fleet as timely operators, over TCP. Each has one more thread, for its sockets.

mod agent;
mod alarm;
mod hub;

pub use agent::AgentHandle;
pub use hub::HubHandle;
