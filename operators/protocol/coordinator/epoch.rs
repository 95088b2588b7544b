//! The topics that have work in the open epoch, and how far ahead their sites are to guess in each round.

use std::collections::BTreeMap;

use super::inbox::Inbox;
use super::replay::{Finding, Replay, Verdict};
use super::topics::Topics;
use crate::Tick;
use crate::job::{MonitorError, Resource};
use crate::protocol::job::MonitorJob;
use crate::protocol::rounds::Ledger;
use crate::protocol::strategy::Scratch;
use crate::protocol::wire::{Directive, Scan, Topic};

/// Plain sums in a zone are so quick to scan that, between workers, guessing this many times further beats another round.
const QUICK_SCAN_REACH: u64 = 4;
/// A site may make twice the reports that last stood and a few more, which bounds what a broadcast can waste.
const LEAST_ALLOWANCE: u32 = 3;
const MOST_ALLOWANCE: u32 = 1 << 12;

#[derive(Default)]
pub(super) struct Epoch {
    start: Tick,
    pub(super) until: Tick,
    open: BTreeMap<Topic, OpenTopic>,
    findings: Vec<Finding>,
    /// There is more than one host, so a round costs more than a call.
    is_spread: bool,
    inbox: Inbox,
    scratch: Scratch,
}

struct OpenTopic {
    /// Where the scan since the last broadcast began.
    start: Tick,
    /// The hosts scan up to here, unless one stops short.
    horizon: Tick,
    /// A tick that is to be settled again, after a broadcast.
    unsettled: Option<Tick>,
    scans: Vec<Scan>,
}

impl Epoch {
    pub(super) fn new(hosts: usize) -> Self {
        Self { is_spread: hosts > 1, ..Self::default() }
    }

    /// Begins anew, with the topics that act unasked in these ticks.
    pub(super) fn open(&mut self, topics: &mut Topics, start: Tick, until: Tick) {
        debug_assert!(self.open.is_empty() && self.findings.is_empty(), "the last epoch has not ended");
        self.start = start;
        self.until = until;
        self.take_due(topics);
    }

    /// Opens the topics that act unasked in this epoch. Its first round must not have been replayed.
    pub(super) fn take_due(&mut self, topics: &mut Topics) {
        while let Some(topic) = topics.pop_due(self.until) {
            self.topic(topic);
        }
    }

    fn topic(&mut self, topic: Topic) -> &mut OpenTopic {
        self.open.entry(topic).or_insert(OpenTopic {
            start: self.start,
            horizon: self.until,
            unsettled: None,
            scans: Vec::new(),
        })
    }

    pub(super) fn file(&mut self, scans: Vec<Scan>) {
        for scan in scans {
            self.topic(scan.topic).scans.push(scan);
        }
    }

    /// Replays a round in which every host has scanned. Returns a directive for each topic that needs another.
    pub(super) fn replay(
        &mut self,
        job: &MonitorJob,
        topics: &mut Topics,
        ledger: &mut Ledger,
    ) -> Result<Vec<Directive>, MonitorError> {
        let mut directives = Vec::new();
        for (topic, open) in std::mem::take(&mut self.open) {
            let rule = job.plan.rules.get(topic.rule).ok_or(MonitorError::Damaged)?;
            let reached = open.scans.iter().filter_map(|scan| scan.stopped).fold(open.horizon, Tick::min);
            let coordinator = topics.coordinators.get(&topic);
            self.inbox.fill(&rule.model, &open.scans, reached, |site| coordinator?.last_heard(site))?;

            let Self { scratch, findings, inbox, .. } = self;
            let mut replay = Replay { job, topic, rule, topics, ledger, scratch, findings };
            let verdict = replay.run(inbox, reached, open.unsettled)?;
            if verdict.commit == self.until && verdict.broadcast.is_none() {
                topics.schedule(job, topic);
            } else {
                directives.push(self.redirect(job, topic, open.start, verdict));
            }
        }
        job.settings.within(Resource::Keys, topics.coordinators.len() / job.plan.rules.len())?;
        Ok(directives)
    }

    /// Keeps a topic open for another round. What is scanned beyond the next broadcast is wasted, so its sites are to
    /// look about as far ahead as the last run went, or twice as far if that ended without one.
    fn redirect(&mut self, job: &MonitorJob, topic: Topic, start: Tick, verdict: Verdict) -> Directive {
        let Verdict { commit, broadcast } = verdict;
        let growth: u32 = if broadcast.is_some() { 1 } else { 2 };
        let is_quick = self.is_spread && job.plan.rules[topic.rule].feeds.is_empty() && !job.conduct.awaits_reply;
        let reach = u64::from(growth) * if is_quick { QUICK_SCAN_REACH } else { 1 };
        let polls = broadcast.as_ref().is_some_and(|broadcast| broadcast.polls);
        let stride = if polls { 0 } else { commit.saturating_sub(start).max(1).saturating_mul(reach) };
        let allowance = (LEAST_ALLOWANCE + 2 * growth * self.inbox.most_before(commit) as u32).min(MOST_ALLOWANCE);

        let open = OpenTopic {
            start: if polls { start } else { commit },
            horizon: commit.saturating_add(stride).min(self.until),
            unsettled: broadcast.is_some().then(|| commit - 1),
            scans: Vec::new(),
        };
        self.open.insert(topic, open);
        Directive { topic, commit, broadcast, stride, allowance }
    }

    /// Gives what was found to the ledger, in order of tick, rule and key.
    pub(super) fn end(&mut self, ledger: &mut Ledger) {
        self.findings.sort_by(|a, b| (a.tick, a.rule, &a.key).cmp(&(b.tick, b.rule, &b.key)));
        ledger.events.extend(self.findings.drain(..).map(|finding| finding.event));
    }
}
