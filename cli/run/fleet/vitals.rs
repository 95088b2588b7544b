//! What a hub is waiting for.

use std::time::Duration;

use geomon::fleet::{AgentStatus, HubStatus};

use super::notices::from_peer;
use crate::sink::Wait;

/// In silence, the hub hears how far an agent has got only this often in a `--peer-timeout`.
const HEARTBEATS_IN_A_TIMEOUT: u32 = 3;

/// `None` if nothing keeps it from answering. A hub that no agent has dialled has nothing to answer.
pub(super) fn wait_for_agents(status: &HubStatus, peer_timeout: Duration) -> Option<Wait> {
    let is_behind = |agent: &&AgentStatus| !agent.is_connected || agent.lag.is_some_and(|lag| lag > 0);
    let mut members = status.agents.iter().filter(|agent| agent.is_member).peekable();
    let cause = match members.peek() {
        None if status.agents.is_empty() => return None,
        None => "no agent counts".into(),
        Some(_) => {
            let hindmost = members.filter(is_behind).max_by_key(|agent| (!agent.is_connected, agent.lag))?;
            format!("waiting for the agent {}", from_peer(&hindmost.name)).into()
        }
    };
    Some(Wait { progress: status.answered_until, usual: peer_timeout / HEARTBEATS_IN_A_TIMEOUT, cause })
}
