//! The agents that a hub knows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::event::Link;
use super::pace::Mark;
use crate::Tick;

/// By name. An outsider stays on it only while it is connected or barred.
pub(super) type Roll = BTreeMap<Arc<str>, Peer>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    /// It has not been a member, or has been forgotten.
    Outsider,
    Member,
    /// It stops being named at this time.
    Missing {
        until: Duration,
    },
}

pub(super) struct Peer {
    pub(super) standing: Standing,
    pub(super) last_heard: Duration,
    /// What has crossed its earlier connections.
    pub(super) bytes: u64,
    /// After it has held the others back, it may not join before its frontier is here.
    pub(super) owes_frontier: Tick,
    /// After it has broken the protocol, it is turned away until this time.
    pub(super) barred_until: Duration,
    pub(super) session: Option<Session>,
}

/// What an agent has said and been told on its present connection.
pub(super) struct Session {
    pub(super) link: Link,
    pub(super) instance: u64,
    /// Another process that has given the same name, and waits to see whether this one still answers.
    pub(super) rival: Option<Link>,
    pub(super) readiness: Readiness,
    /// When it was last sent a job or its terms.
    pub(super) briefed_at: Duration,
    pub(super) began: Option<Tick>,
    /// Once its input has ended: the tick of its last row, if it had any.
    pub(super) ended: Option<Option<Tick>>,
    pub(super) frontier: Tick,
    pub(super) is_full: bool,
    /// While it is no member: the frontier at which it has been asked to speak.
    pub(super) asked: Tick,
    /// The last tick that it was told stands, and when.
    pub(super) told: (Tick, Duration),
    /// While it is behind: how things stood when that was noticed.
    pub(super) mark: Option<Mark>,
}

/// How far an agent is with the latest job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Readiness {
    Unprepared,
    Prepared {
        lacks_through: Option<Tick>,
    },
    /// It can join at this tick or later.
    Ready {
        floor: Tick,
    },
}

impl Peer {
    pub(super) fn new(standing: Standing, now: Duration) -> Self {
        Self { standing, last_heard: now, bytes: 0, owes_frontier: 0, barred_until: Duration::ZERO, session: None }
    }

    pub(super) fn is_member(&self) -> bool {
        self.standing == Standing::Member
    }

    pub(super) fn is_outsider(&self) -> bool {
        self.standing == Standing::Outsider
    }

    pub(super) fn is_missing(&self) -> bool {
        matches!(self.standing, Standing::Missing { .. })
    }

    pub(super) fn floor(&self) -> Option<Tick> {
        if let Readiness::Ready { floor } = self.session.as_ref()?.readiness { Some(floor) } else { None }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.ended.is_some())
    }
}

impl Session {
    pub(super) fn new(link: Link, instance: u64, now: Duration) -> Self {
        Self {
            link,
            instance,
            rival: None,
            readiness: Readiness::Unprepared,
            briefed_at: now,
            began: None,
            ended: None,
            frontier: 0,
            is_full: false,
            asked: 0,
            told: (0, now),
            mark: None,
        }
    }

    /// The tick that its input has really got to, which an input that has ended does not go beyond.
    pub(super) fn reached(&self) -> Option<Tick> {
        self.ended.unwrap_or(Some(self.frontier).filter(|&frontier| frontier > 0))
    }
}
