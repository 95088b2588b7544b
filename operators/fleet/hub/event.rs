//! What a hub gives its owner.

use std::sync::Arc;
use std::time::Duration;

use crate::Tick;
use crate::job::Event;

/// A connection to the hub, under a number that its owner never uses for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link(usize);

impl Link {
    /// The connection of this number.
    pub fn new(number: usize) -> Self {
        Self(number)
    }

    /// Its number.
    pub fn number(self) -> usize {
        self.0
    }
}

/// What [`Hub::poll`](super::Hub::poll) asks of its owner, to be done in order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum HubOutput {
    /// Send these on a connection.
    Send(Link, Vec<u8>),
    /// Close a connection.
    Close(Link),
    /// Something has happened. A snapshot must be stored before any later output is acted on.
    Event(HubEvent),
}

/// What happens at a hub.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum HubEvent {
    /// What a monitor would emit, and who its members are. [`Event::Finished`] is the hub's last event.
    Job(Event),
    /// The monitor that was last given to [`Hub::change`](super::Hub::change) is in force. Later events are of its rules.
    Changed,
    /// What an agent's owner has [set](crate::fleet::Agent::set_notes), once for each connection.
    #[non_exhaustive]
    Notes { agent: Arc<str>, notes: Vec<u8> },
    /// A visitor was turned away or an agent is in trouble, and the job goes on. The problem reads on from the agent's
    /// name, as in "has fallen silent".
    #[non_exhaustive]
    Notice { agent: Option<Arc<str>>, problem: String },
}

/// How a fleet stands.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HubStatus {
    /// Every tick before this is answered. In silence it moves with the heartbeats.
    pub answered_until: Tick,
    /// The rows that agents have been fed, as far as they have said. They do so every few heartbeats, and at the end.
    pub rows: u64,
    /// Likewise those that they have left out.
    pub rejected_rows: u64,
    /// All that has crossed the hub's connections, either way, since the job first started.
    pub socket_bytes: u64,
    /// Those that are members, missing or connected, in order of name.
    pub agents: Vec<AgentStatus>,
}

/// How an agent stands.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AgentStatus {
    /// The name that it gave.
    pub name: Arc<str>,
    /// Whether its rows count.
    pub is_member: bool,
    /// Whether it is named in answers as lost.
    pub is_missing: bool,
    /// Whether it has a connection.
    pub is_connected: bool,
    /// The tick that its input has reached, as far as it has said on this connection.
    pub frontier: Option<Tick>,
    /// How many ticks that is behind the foremost agent's. In silence it is out by up to a heartbeat.
    pub lag: Option<u64>,
    /// How long ago it last spoke, or the hub started.
    pub silent_for: Duration,
    /// What has crossed its connections, either way, since the hub started.
    pub bytes: u64,
}
