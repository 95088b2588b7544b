//! What an agent gives its owner.

use crate::Tick;
use crate::dataflow::monitor::Monitor;
use crate::fleet::error::FleetError;
use crate::job::MonitorError;

/// What [`Agent::poll`](super::Agent::poll) asks of its owner, to be done in order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum AgentOutput {
    /// Open a connection to the hub. Then call `connect`, or `disconnect` if that fails.
    Dial,
    /// Send these on the connection.
    Send(Vec<u8>),
    /// Close the connection.
    Close,
    /// Something has happened.
    Event(AgentEvent),
}

/// What happens to an agent.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum AgentEvent {
    /// The hub's job, at first and whenever it differs. The agent cannot join until it is fed the monitor's columns.
    /// `notes` are those of [the hub's owner](crate::fleet::HubBuilder::notes).
    #[non_exhaustive]
    Job { monitor: Monitor, notes: Vec<u8> },
    /// Its whole window counts from this tick. This comes again whenever the hub has its members start afresh.
    #[non_exhaustive]
    Joined { tick: Tick },
    /// The hub has dropped it for holding the others back. It joins again once it has caught up.
    Left,
    /// The hub cannot be reached. The agent will dial again.
    #[non_exhaustive]
    Disconnected { problem: String },
    /// The job cannot compute from a row, which has been left out.
    BadRow(MonitorError),
    /// The rows through a tick do not fit the hub's job, and have been dropped. The agent stays out until its windows
    /// of time are whole again. A new agent that is fed every row need not wait.
    #[non_exhaustive]
    Forgot { through: Tick, until: Tick },
    /// It cannot go on. This is its last event.
    Failed(FleetError),
    /// The hub has answered every tick of the [agents that it waited for](crate::fleet::HubBuilder::agents), or the
    /// agent was halted. This is its last event.
    Finished,
}
