//! A monitor as a protocol that runs in rounds, and by relay.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::coordinator::MonitorHub;
use super::job::MonitorJob;
use super::relay::{Letter, Line, Queues, Relayed};
use super::rounds::{HubPast, Protocol};
use super::run::Run;
use super::simulator::Fed;
use super::site::MonitorHost;
use super::wire::{Directive, Reply, Scan, Sender, Task, Topic};
use crate::Tick;
use crate::job::{Batch, MonitorError, Settings};
use crate::snapshot::{JobStamp, Past, StoredSite};

impl Protocol for MonitorJob {
    type Task = Task;
    type Reply = Reply;
    type Host = MonitorHost;
    type Hub = MonitorHub;

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn stamp(&self) -> &JobStamp {
        &self.stamp
    }

    fn ships_rows(&self) -> bool {
        self.conduct.ships_rows
    }

    fn host(self: &Arc<Self>, past: Option<&Past>, sites: &[&StoredSite]) -> Result<MonitorHost, MonitorError> {
        MonitorHost::new(Run::new(self.clone(), past), sites)
    }

    fn hub(self: &Arc<Self>, hosts: usize, past: Option<HubPast>) -> Result<MonitorHub, MonitorError> {
        MonitorHub::new(Run::new(self.clone(), past.as_ref().map(|hub| hub.past)), hosts, past)
    }
}

impl Fed for MonitorJob {
    fn enter(host: &mut MonitorHost, batch: &Batch, timestamp: Tick) -> Result<(), MonitorError> {
        host.table.enter(batch, timestamp)
    }
}

impl Relayed for MonitorJob {
    fn commands(task: &Task, queues: &mut Queues) -> Vec<Letter> {
        let Task::Continue(directives) = task else { return Vec::new() };
        let mut commands = Vec::new();
        for Directive { topic, commit, broadcast, .. } in directives {
            queues.drop_before(lines_of(*topic), *commit);
            let Some(broadcast) = broadcast else { continue };
            for &(site, share) in &broadcast.sites {
                let line = Line { key: topic.key, bundle: topic.bundle, site };
                commands.extend(Letter::new(line, commit - 1, [&share.to_le_bytes()[..], &broadcast.body].concat()));
            }
        }
        commands
    }

    fn horizon(task: &Task, until: Tick) -> Tick {
        match task {
            Task::Open { .. } => until,
            Task::Continue(directives) => directives.iter().map(|it| it.horizon(until)).max().unwrap_or(until),
        }
    }

    /// The letters stay queued, as the hub drops those beyond its first broadcast.
    fn reply(_hub: &mut MonitorHub, task: &Task, reached: Tick, queues: &mut Queues) -> Reply {
        let Task::Continue(directives) = task else { return Reply::Scans(scans_of(queues.before(.., reached))) };
        let mut scans = Vec::new();
        for directive in directives {
            let stopped = directive.horizon(reached).max(directive.commit);
            scans.extend(scans_of(queues.before(lines_of(directive.topic), stopped)));
            scans.push(Scan { stopped: Some(stopped), ..Scan::new(directive.topic) });
        }
        Reply::Scans(scans)
    }
}

fn lines_of(Topic { key, bundle }: Topic) -> RangeInclusive<Line> {
    Line { key, bundle, site: 0 }..=Line { key, bundle, site: u64::MAX }
}

/// The letters of each topic come together, and among those each site's.
fn scans_of<'a>(letters: impl Iterator<Item = &'a Letter>) -> Vec<Scan> {
    let letters: Vec<&Letter> = letters.collect();
    let mut scans: Vec<Scan> = Vec::new();
    let mut encoded = Vec::new();
    for own in letters.chunk_by(|a, b| a.line == b.line) {
        let Line { key, bundle, site } = own[0].line;
        let topic = Topic { key, bundle };
        let known = scans.pop_if(|scan| scan.topic == topic);
        let scan = scans.push_mut(known.unwrap_or(Scan::new(topic)));
        scan.key = scan.key.take().or_else(|| own.iter().find_map(|letter| letter.key_text.clone()));
        encoded.clear();
        encoded.extend(own.iter().flat_map(|letter| &letter.body));
        scan.reports.push(Sender::Id(site), &encoded);
    }
    scans
}
