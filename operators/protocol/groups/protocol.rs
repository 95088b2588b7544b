//! A grouped job as a protocol that runs in rounds, and by relay.

use std::sync::Arc;

use serde_bytes::ByteBuf;

use super::coordinator::GroupHub;
use super::job::GroupRun;
use super::site::GroupHost;
use super::wire::{Reply, Task};
use crate::Tick;
use crate::job::{Batch, MonitorError, Settings};
use crate::protocol::job::MonitorJob;
use crate::protocol::relay::{Entry, Letter, Line, Outpost, Queues, Relayed};
use crate::protocol::rounds::{HubPast, Protocol};
use crate::protocol::simulator::Fed;
use crate::snapshot::{JobStamp, Past, StoredSite};

/// A monitor whose settings say that it is grouped.
pub(crate) struct GroupJob(Arc<MonitorJob>);

impl GroupJob {
    /// `None` unless the monitor is grouped.
    pub(crate) fn of(job: &Arc<MonitorJob>) -> Option<Arc<Self>> {
        job.settings.grouped.then(|| Arc::new(Self(job.clone())))
    }

    pub(in crate::protocol) fn outpost(
        &self,
        past: &Past,
        sites: &[&StoredSite],
        entry: Entry,
    ) -> Result<Box<dyn Outpost>, MonitorError> {
        Ok(Box::new(GroupHost::new(GroupRun::entering(self.0.clone(), Some(past), entry), sites)?))
    }
}

impl Protocol for GroupJob {
    type Task = Task;
    type Reply = Reply;
    type Host = GroupHost;
    type Hub = GroupHub;

    fn settings(&self) -> &Settings {
        &self.0.settings
    }

    fn stamp(&self) -> &JobStamp {
        &self.0.stamp
    }

    /// A site that ships its rows keeps its window too, so that it can stop.
    fn ships_rows(&self) -> bool {
        false
    }

    fn host(self: &Arc<Self>, past: Option<&Past>, sites: &[&StoredSite]) -> Result<GroupHost, MonitorError> {
        GroupHost::new(GroupRun::new(self.0.clone(), past), sites)
    }

    fn hub(self: &Arc<Self>, hosts: usize, past: Option<HubPast>) -> Result<GroupHub, MonitorError> {
        GroupHub::new(GroupRun::new(self.0.clone(), past.as_ref().map(|hub| hub.past)), hosts, past)
    }
}

impl Fed for GroupJob {
    fn enter(host: &mut GroupHost, batch: &Batch, timestamp: Tick) -> Result<(), MonitorError> {
        host.enter(batch, timestamp)
    }
}

impl Relayed for GroupJob {
    fn commands(task: &Task, _queues: &mut Queues) -> Vec<Letter> {
        let letter =
            |(site, body): &(u64, ByteBuf)| Letter::new(Line::of_grouped(*site), task.commanded_at, body.to_vec());
        task.commands.iter().filter_map(letter).collect()
    }

    fn horizon(task: &Task, _until: Tick) -> Tick {
        task.horizon
    }

    /// The hub has queues of its own, so each letter is handed over once.
    fn reply(hub: &mut GroupHub, _task: &Task, reached: Tick, queues: &mut Queues) -> Reply {
        hub.end_round_at(reached);
        let reply = queues.before(.., reached).map(|letter| (letter.line.site, letter.body.clone().into())).collect();
        queues.drop_before(.., reached);
        reply
    }
}
