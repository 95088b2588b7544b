//! A fleet's agent.
//!
//! Rows wait in the `backlog` until the hub has let their ticks stand, and then go to the `keeper`, whose windows are
//! therefore as of a tick that the hub can always start again from. While the agent is a member, its `seat` has a
//! second copy of those windows, which runs ahead and speaks.

mod backlog;
mod builder;
mod event;
mod hearing;
mod keeper;
mod seat;
mod speaking;
mod state;

pub use backlog::Rows;
pub use builder::AgentBuilder;
pub use event::{AgentEvent, AgentOutput};
pub use state::Agent;
