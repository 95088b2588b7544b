//! Collects a hub's settings.

use std::fmt;
use std::time::Duration;

use super::state::{Hub, Setup};
use crate::dataflow::monitor::Monitor;
use crate::fleet::error::FleetError;
use crate::fleet::message::{DEFAULT_PEER_TIMEOUT, MOST_BYTES};

const A_DAY: Duration = Duration::from_secs(86_400);
const MOST_AGENTS: usize = 100_000;
const PEER_TIMEOUTS: std::ops::RangeInclusive<Duration> = Duration::from_millis(10)..=A_DAY;

impl Hub {
    /// Starts to describe the hub of a monitor. To go on from a hub's snapshot, give it a monitor that has been
    /// [resumed](Monitor::resume_with) from that.
    pub fn builder(monitor: &Monitor) -> HubBuilder {
        let setup = Setup {
            secret: None,
            awaited_agents: None,
            peer_timeout: DEFAULT_PEER_TIMEOUT,
            forget_after: A_DAY,
            most_agents: MOST_AGENTS,
            most_bytes: MOST_BYTES,
            is_saving: false,
        };
        HubBuilder { monitor: monitor.clone(), notes: Vec::new(), setup }
    }
}

/// The settings of a [`Hub`].
///
/// ```
/// use std::time::Duration;
///
/// use geomon::fleet::Hub;
/// use geomon::{Monitor, Rule};
///
/// let monitor = Monitor::builder().rule(Rule::parse("avg(load) > 5")?).build()?;
/// let hub = Hub::builder(&monitor).secret("a long shared secret").peer_timeout(Duration::from_secs(10)).build()?;
/// assert!(hub.status().agents.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct HubBuilder {
    monitor: Monitor,
    notes: Vec<u8>,
    setup: Setup,
}

impl fmt::Debug for HubBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HubBuilder").field("monitor", &self.monitor).finish_non_exhaustive()
    }
}

impl HubBuilder {
    /// Each agent must prove that it has the same, and its link is then encrypted. Without one, anyone can join.
    pub fn secret(mut self, secret: &str) -> Self {
        self.setup.secret = Some(secret.to_owned());
        self
    }

    /// Gives no answer until so many agents have come, and ends the job once every input has. If none is lost, the
    /// states are those of the monitor on all their rows.
    pub fn agents(mut self, count: usize) -> Self {
        self.setup.awaited_agents = Some(count);
        self
    }

    /// Drops a member that is unreachable, or holds the rest back, for so long: 30 s by default, and from 10 ms to a
    /// day. A silent agent sends three heartbeats in that time.
    pub fn peer_timeout(mut self, timeout: Duration) -> Self {
        self.setup.peer_timeout = timeout;
        self
    }

    /// Stops naming a lost agent in answers after so long: a day by default. Time in which no hub runs does not count.
    pub fn forget_after(mut self, time: Duration) -> Self {
        self.setup.forget_after = time;
        self
    }

    /// Turns new agents away while it knows so many, with the missing ones: 100,000 by default.
    pub fn max_agents(mut self, count: usize) -> Self {
        self.setup.most_agents = count;
        self
    }

    /// Drops an agent whose messages that are still to be read take more than this: 256 MiB by default. One message may
    /// have all the rows of a site's window.
    pub fn max_bytes_of_an_agent(mut self, bytes: usize) -> Self {
        self.setup.most_bytes = bytes;
        self
    }

    /// Bytes of the owner's own, which each agent [is given](crate::fleet::AgentEvent::Job) with the job.
    pub fn notes(mut self, notes: Vec<u8>) -> Self {
        self.notes = notes;
        self
    }

    /// Gives a snapshot ahead of each batch of answers, and about once a heartbeat. Each must be stored before the next
    /// output is acted on. A hub that goes on from it gives the same answers again first, so none need be lost or
    /// repeated, and then answers the ticks that were missed.
    pub fn saving(mut self) -> Self {
        self.setup.is_saving = true;
        self
    }

    /// Fails if the monitor is verified, has another strategy than the default, or was resumed from no hub's snapshot.
    pub fn build(self) -> Result<Hub, FleetError> {
        if !PEER_TIMEOUTS.contains(&self.setup.peer_timeout) {
            return Err(FleetError::settings("a fleet's peer timeout must be from 10 ms to a day"));
        }
        if self.setup.awaited_agents.is_some_and(|count| !(1..=self.setup.most_agents).contains(&count)) {
            return Err(FleetError::settings("a hub can wait for from one agent to as many as its limit"));
        }
        Hub::new(self.setup, &self.monitor, self.notes)
    }
}
