//! The topics that have work in the open epoch, and how far ahead their sites are to guess in each round.

use std::collections::BTreeMap;

use super::guess::{Guess, Outlook};
use super::inbox::{Inbox, sent_in};
use super::minutes::Minutes;
use super::replay::{Moment, Replay, Verdict};
use super::topic::Workspace;
use super::topics::Topics;
use crate::Tick;
use crate::job::MonitorError;
use crate::protocol::rounds::Ledger;
use crate::protocol::run::{Run, Scope};
use crate::protocol::wire::{Directive, Scan, Topic};

pub(super) struct Epoch {
    start: Tick,
    pub(super) until: Tick,
    open: BTreeMap<Topic, OpenTopic>,
    pub(super) minutes: Minutes,
    /// There is more than one host, so a round costs more than a call.
    is_spread: bool,
    inbox: Inbox,
    workspace: Workspace,
}

struct OpenTopic {
    /// Where the scan since the last broadcast began.
    start: Tick,
    /// The hosts scan up to here, unless one stops short.
    horizon: Tick,
    /// At a tick that is to be settled again, after a broadcast.
    unsettled: Option<Moment>,
    scans: Vec<Scan>,
    /// In time windows: the tick of what each site last sent in this epoch, which its coordinator may have forgotten.
    last_heard: BTreeMap<u64, Tick>,
}

impl Epoch {
    pub(super) fn new(run: &Run, hosts: usize) -> Self {
        Self {
            start: 0,
            until: 0,
            open: BTreeMap::new(),
            minutes: Minutes::new(run),
            is_spread: hosts > 1,
            inbox: Inbox::new(&run.job.format),
            workspace: Workspace::default(),
        }
    }

    /// Begins anew, with the topics that act unasked in these ticks.
    pub(super) fn open(&mut self, topics: &mut Topics, start: Tick, until: Tick) {
        debug_assert!(self.open.is_empty() && self.minutes.findings.is_empty(), "the last epoch has not ended");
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
            last_heard: BTreeMap::new(),
        })
    }

    pub(super) fn file(&mut self, host: usize, scans: Vec<Scan>) {
        for scan in scans {
            let scans = &mut self.topic(scan.topic).scans;
            // Most topics hear from one host, and there can be very many topics.
            scans.reserve_exact(1);
            scans.push(Scan { host, ..scan });
        }
    }

    /// Replays a round in which every host has scanned. Returns a directive for each topic that needs another.
    pub(super) fn replay(
        &mut self,
        run: &Run,
        topics: &mut Topics,
        ledger: &mut Ledger,
    ) -> Result<Vec<Directive>, MonitorError> {
        let mut directives = Vec::new();
        for (topic, open) in std::mem::take(&mut self.open) {
            if topic.bundle >= run.bundles.len() {
                let first_sent = open.scans.iter().flat_map(|scan| sent_in(scan, ledger)).flatten().next();
                ledger.speaker = first_sent.map(|(site, _)| site);
                return Err(MonitorError::Damaged);
            }
            let scope = topics.scope(run, topic.bundle);
            let reached = open.scans.iter().filter_map(|scan| scan.stopped).fold(open.horizon, Tick::min);
            let mut held = topics.take(run, topic);
            let last_heard = |site| open.last_heard.get(&site).copied().or_else(|| held.as_ref()?.last_heard(site));
            self.inbox.fill(scope, &open.scans, reached, last_heard, ledger)?;

            let key = open.scans.iter().find_map(|scan| scan.key.clone());
            let Self { workspace, minutes, inbox, .. } = self;
            let mut replay = Replay { scope, topic, key, topics, ledger, workspace, minutes };
            let verdict = replay.run(&mut held, inbox, reached, open.unsettled)?;
            if verdict.commit == self.until && verdict.broadcast.is_none() {
                topics.rest(run, topic, held);
            } else {
                let calm = held.as_ref().and_then(|coordinator| coordinator.calm());
                if let Some(coordinator) = held {
                    topics.put(topic, coordinator);
                }
                directives.push(self.redirect(scope, topic, open, verdict, calm));
            }
        }
        Ok(directives)
    }

    /// Keeps a topic open for another round.
    fn redirect(
        &mut self,
        scope: Scope,
        topic: Topic,
        open: OpenTopic,
        verdict: Verdict,
        calm: Option<f64>,
    ) -> Directive {
        let OpenTopic { start, mut last_heard, .. } = open;
        let commit = verdict.commit;
        if scope.run.job.settings.span().is_some() {
            last_heard.extend(self.inbox.last_before(commit));
        }
        let (broadcast, unsettled) = verdict.broadcast.unzip();
        let has_only_sums = scope.bundle().parts.iter().all(|part| part.plan.feeds.is_empty());
        let scans_quickly = has_only_sums && !scope.run.job.conduct.awaits_reply;
        let last = self.inbox.round(start..commit, broadcast.is_some());
        let outlook =
            Outlook { is_spread: self.is_spread, is_keyed: scope.run.job.settings.keyed, scans_quickly, calm };
        let Guess { stride, allowance } = Guess::after(&last, &outlook);
        let polls = broadcast.as_ref().is_some_and(|broadcast| broadcast.polls);
        let stride = if polls { 0 } else { stride };

        let open = OpenTopic {
            start: if polls { start } else { commit },
            horizon: commit.saturating_add(stride).min(self.until),
            unsettled,
            scans: Vec::new(),
            last_heard,
        };
        self.open.insert(topic, open);
        Directive { topic, commit, broadcast, stride, allowance }
    }
}
