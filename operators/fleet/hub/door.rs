//! A hub's connections, and the order in which what it says and does leaves it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::event::{HubEvent, HubOutput, Link};
use crate::fleet::message::Down;
use crate::fleet::wire::Wire;
use crate::job::Event;

pub(super) struct Visit {
    pub(super) wire: Wire,
    pub(super) opened_at: Duration,
    /// The name and the instance that it has given.
    pub(super) claim: Option<(Arc<str>, u64)>,
    /// What has crossed it, either way.
    pub(super) bytes: u64,
}

#[derive(Default)]
pub(super) struct Door {
    pub(super) visits: BTreeMap<Link, Visit>,
    /// The links with something to send. That goes out after the events, since it may rest on a snapshot among them.
    unflushed: BTreeSet<Link>,
    pub(super) outputs: VecDeque<HubOutput>,
    /// What has crossed all links.
    pub(super) bytes: u64,
}

impl Door {
    pub(super) fn say(&mut self, link: Link, message: Down) {
        if let Some(visit) = self.visits.get_mut(&link) {
            visit.wire.say(message);
            self.unflushed.insert(link);
        }
    }

    /// Notes bytes that have come, to which a greeting may be owed.
    pub(super) fn count_received(&mut self, link: Link, bytes: usize) {
        self.bytes += bytes as u64;
        if let Some(visit) = self.visits.get_mut(&link) {
            visit.bytes += bytes as u64;
            self.unflushed.insert(link);
        }
    }

    pub(super) fn flush(&mut self) {
        for link in std::mem::take(&mut self.unflushed) {
            self.flush_one(link);
        }
    }

    fn flush_one(&mut self, link: Link) {
        let Some(visit) = self.visits.get_mut(&link) else { return };
        let bytes = visit.wire.flush();
        if !bytes.is_empty() {
            visit.bytes += bytes.len() as u64;
            self.bytes += bytes.len() as u64;
            self.outputs.push_back(HubOutput::Send(link, bytes));
        }
    }

    /// Sends what it was last told, and has it closed.
    pub(super) fn close(&mut self, link: Link) -> Option<Visit> {
        self.flush_one(link);
        self.outputs.push_back(HubOutput::Close(link));
        self.visits.remove(&link)
    }

    pub(super) fn emit(&mut self, event: HubEvent) {
        self.outputs.push_back(HubOutput::Event(event));
    }

    pub(super) fn emit_of_job(&mut self, event: Event) {
        self.emit(HubEvent::Job(event));
    }

    pub(super) fn notify(&mut self, agent: Option<&Arc<str>>, problem: impl Into<String>) {
        self.emit(HubEvent::Notice { agent: agent.cloned(), problem: problem.into() });
    }
}
