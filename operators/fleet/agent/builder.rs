//! Collects an agent's settings.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

use super::keeper::Keeper;
use super::state::{Agent, Setup};
use crate::fleet::error::FleetError;
use crate::fleet::message::LONGEST_NAME;
use crate::job::{Resource, Snapshot};

const MOST_HELD_ROWS: usize = 1 << 18;

impl Agent {
    /// Starts to describe an agent, whose name is its own in the fleet.
    pub fn builder(name: impl Into<String>) -> AgentBuilder {
        let name = name.into();
        let instance = RandomState::new().hash_one(&name);
        let setup = Setup { name, instance, secret: None, limits: Vec::new(), most_held_rows: MOST_HELD_ROWS };
        AgentBuilder { setup, snapshot: None }
    }
}

/// The settings of an [`Agent`]. The job itself comes from the hub.
///
/// ```
/// use geomon::Resource;
/// use geomon::fleet::Agent;
///
/// let agent = Agent::builder("web1").secret("a long shared secret").limit(Resource::Keys, 10_000).build()?;
/// assert!(agent.wants_rows());
/// # Ok::<(), geomon::fleet::FleetError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct AgentBuilder {
    setup: Setup,
    snapshot: Option<Snapshot>,
}

impl fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder").field("name", &self.setup.name).finish_non_exhaustive()
    }
}

impl AgentBuilder {
    /// The hub must prove that it has the same, and the link is then encrypted.
    pub fn secret(mut self, secret: &str) -> Self {
        self.setup.secret = Some(secret.to_owned());
        self
    }

    /// Goes on from what [`Agent::snapshot`] gave. Feed it the rows from the snapshot's tick on.
    pub fn resume(mut self, snapshot: Snapshot) -> Self {
        self.snapshot = Some(snapshot);
        self
    }

    /// Holds it to a limit, in place of the one that the hub's job has.
    pub fn limit(mut self, resource: Resource, limit: usize) -> Self {
        self.setup.limits.push((resource, limit));
        self
    }

    /// It [wants](Agent::wants_rows) no more once it has so many rows that the hub may yet ask about: 262,144 by default.
    pub fn most_held_rows(mut self, rows: usize) -> Self {
        self.setup.most_held_rows = rows;
        self
    }

    /// In place of a random number, so that a simulation can be repeated.
    #[cfg(test)]
    pub(in crate::fleet) fn instance(mut self, instance: u64) -> Self {
        self.setup.instance = instance;
        self
    }

    /// Fails if the name is empty or has over 255 bytes, or if the snapshot is damaged or no agent's.
    pub fn build(self) -> Result<Agent, FleetError> {
        if !(1..=LONGEST_NAME).contains(&self.setup.name.len()) {
            return Err(FleetError::settings("an agent's name takes from 1 to 255 bytes"));
        }
        let keeper = self.snapshot.as_ref().map_or_else(|| Ok(Keeper::default()), Keeper::restore)?;
        Ok(Agent::new(self.setup, keeper))
    }
}
