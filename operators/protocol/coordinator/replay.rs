//! Gives one topic's coordinator its reports and its timers in order of tick, up to its first broadcast.

use std::sync::Arc;

use super::inbox::{Inbox, Received};
use super::topic::{Coordinator, Outcome};
use super::topics::Topics;
use crate::Tick;
use crate::job::{Answer, Event, MonitorError, Resource};
use crate::protocol::job::MonitorJob;
use crate::protocol::rounds::Ledger;
use crate::protocol::strategy::Scratch;
use crate::protocol::wire::{Broadcast, Presence, SHARE_BYTES, Topic};
use crate::query::RulePlan;

/// An event about one rule and key. An epoch's are put in order at its end.
pub(super) struct Finding {
    pub(super) tick: Tick,
    pub(super) rule: usize,
    pub(super) key: Option<Arc<str>>,
    pub(super) event: Event,
}

/// Where a replay stopped.
pub(super) struct Verdict {
    /// What the sites did before this tick stands.
    pub(super) commit: Tick,
    /// For the sites to obey at the tick before that.
    pub(super) broadcast: Option<Broadcast>,
}

pub(super) struct Replay<'a> {
    pub(super) job: &'a MonitorJob,
    pub(super) topic: Topic,
    pub(super) rule: &'a RulePlan,
    pub(super) topics: &'a mut Topics,
    pub(super) ledger: &'a mut Ledger,
    pub(super) scratch: &'a mut Scratch,
    pub(super) findings: &'a mut Vec<Finding>,
}

impl Replay<'_> {
    /// Replays the ticks before `reached`. `unsettled` is a tick that ended in a broadcast, and is to be settled again.
    pub(super) fn run(
        &mut self,
        inbox: &mut Inbox,
        reached: Tick,
        mut unsettled: Option<Tick>,
    ) -> Result<Verdict, MonitorError> {
        let mut held = self.topics.coordinators.remove(&self.topic);
        let verdict = loop {
            let timer = held.as_ref().map_or(Tick::MAX, |coordinator| coordinator.timer(self.rule));
            let is_due = unsettled.is_some() || timer <= inbox.next_tick();
            let tick = unsettled.take().unwrap_or(timer.min(inbox.next_tick()));
            self.forget_if_idle(&mut held, tick.min(reached));
            if tick >= reached {
                break Verdict { commit: reached, broadcast: None };
            }
            let coordinator = held.get_or_insert_with(|| self.topics.create(self.job, self.topic, self.scratch));
            let has_news = self.deliver(coordinator, inbox, tick);
            if (is_due || has_news)
                && let Some(broadcast) = self.settle(coordinator, tick)?
            {
                break Verdict { commit: tick + 1, broadcast: Some(broadcast) };
            }
        };
        if let Some(coordinator) = held {
            self.topics.coordinators.insert(self.topic, coordinator);
        }
        Ok(verdict)
    }

    /// Drops a coordinator that has had nothing to remember since before `tick`.
    fn forget_if_idle(&mut self, held: &mut Option<Coordinator>, tick: Tick) {
        let settings = &self.job.settings;
        let Some(gone) = held.take_if(|known| known.forgettable_from(settings, self.rule) < tick) else { return };
        self.topics.forget(self.topic);
        if settings.traced {
            self.find(tick, Some(gone.key.clone()), Event::Forgotten { tick, rule: self.topic.rule, key: gone.key });
        }
    }

    /// Hands over a tick's reports. Returns whether that makes it a tick to answer, as a site's leaving does not.
    fn deliver(&mut self, coordinator: &mut Coordinator, inbox: &mut Inbox, tick: Tick) -> bool {
        let mut has_news = false;
        while let Some(Received { site, bytes, report }) = inbox.pop_through(tick) {
            has_news |= report.presence != Presence::Leaves;
            coordinator.hear(&self.job.settings, self.rule, *site, report, *bytes);
            self.count(tick, *site, *bytes);
        }
        has_news
    }

    /// Answers a tick, or returns the broadcast that has to come first.
    fn settle(&mut self, coordinator: &mut Coordinator, tick: Tick) -> Result<Option<Broadcast>, MonitorError> {
        let settings = &self.job.settings;
        settings.within(Resource::VectorSize, coordinator.totals().size())?;
        let Topic { key: key_id, rule } = self.topic;
        let outcome = coordinator.settle(settings, self.rule, tick, self.scratch);
        let key = || settings.keyed.then(|| coordinator.key.clone());
        match outcome {
            Outcome::Unchanged => {}
            Outcome::Answer { state, value, sites } => {
                let sites = sites.into_iter().filter_map(|site| self.ledger.name(site).cloned()).collect();
                let partial = self.ledger.is_partial(tick);
                self.find(
                    tick,
                    key(),
                    Event::Answer(Answer { tick, rule, key: key(), key_id, state, value, sites, partial, range: None }),
                );
            }
            Outcome::Broadcast(broadcast) => {
                for &(site, _) in &broadcast.sites {
                    self.count(tick, site, broadcast.body.len() + SHARE_BYTES);
                }
                return Ok(Some(broadcast));
            }
        }
        if settings.traced && !coordinator.is_waiting() {
            let value = coordinator.estimate(self.rule, self.scratch);
            self.find(tick, key(), Event::Estimate { tick, rule, key: key(), value, range: None });
        }
        Ok(None)
    }

    fn find(&mut self, tick: Tick, key: Option<Arc<str>>, event: Event) {
        self.findings.push(Finding { tick, rule: self.topic.rule, key, event });
    }

    /// Counts a message to or from a site. Where rows are shipped, they are the messages, and this one never left the hub.
    fn count(&mut self, tick: Tick, site: u64, bytes: usize) {
        if !self.job.conduct.ships_rows {
            self.ledger.charge_rule(self.topic.rule, 1, bytes);
            if self.job.settings.traced {
                self.ledger.trace(tick, site);
            }
        }
    }
}
