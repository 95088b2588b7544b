//! Gives one topic's coordinator its messages and its timers in order of tick, up to its first broadcast.

use std::sync::Arc;

use super::cruise::PlainSums;
use super::inbox::{Inbox, LoneRow, Message};
use super::minutes::{Finding, Found, Minutes};
use super::postage::Transfer;
use super::readings::{News, Reading};
use super::topic::{Coordinator, Workspace};
use super::topics::Topics;
use crate::Tick;
use crate::geometry::Totals;
use crate::job::{Answer, MonitorError, Resource};
use crate::protocol::rounds::Ledger;
use crate::protocol::run::Scope;
use crate::protocol::wire::{Broadcast, Presence, SHARE_BYTES, Topic};

/// A turn of the sites to speak.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) tick: Tick,
    /// How many broadcasts there have been at the tick.
    pub(super) broadcasts: u32,
}

/// Where a replay stopped.
pub(super) struct Verdict {
    /// What the sites did before this tick stands.
    pub(super) commit: Tick,
    /// For the sites to obey at the tick before that, with the moment of their replies.
    pub(super) broadcast: Option<(Broadcast, Moment)>,
}

pub(super) struct Replay<'a> {
    pub(super) scope: Scope<'a>,
    pub(super) topic: Topic,
    /// The key's text, if a site joins in this round.
    pub(super) key: Option<Arc<str>>,
    pub(super) topics: &'a mut Topics,
    pub(super) ledger: &'a mut Ledger,
    pub(super) workspace: &'a mut Workspace,
    pub(super) minutes: &'a mut Minutes,
}

impl Replay<'_> {
    /// Replays the ticks before `reached`. `unsettled` is at a tick that ended in a broadcast, and is to be settled again.
    pub(super) fn run(
        &mut self,
        held: &mut Option<Box<Coordinator>>,
        inbox: &mut Inbox,
        reached: Tick,
        mut unsettled: Option<Moment>,
    ) -> Result<Verdict, MonitorError> {
        let plain_sums = PlainSums::of(self.scope);
        loop {
            if let (Some(coordinator), Some(sums), None) = (held.as_mut(), &plain_sums, unsettled) {
                unsettled = self.cruise(coordinator, sums, inbox, reached);
            }
            let timer = held.as_ref().map_or(Tick::MAX, |coordinator| coordinator.timer(self.scope));
            let is_due = unsettled.is_some() || timer <= inbox.next_tick();
            let moment = unsettled.take().unwrap_or(Moment { tick: timer.min(inbox.next_tick()), broadcasts: 0 });
            let tick = moment.tick;
            let silent_until = tick.min(reached);
            if let Some(coordinator) = held.as_mut().filter(|known| known.is_long_silent(self.scope, silent_until)) {
                self.release_if_gone(coordinator, silent_until);
                self.forget_if_idle(held, silent_until);
            }
            if tick >= reached {
                return Ok(Verdict { commit: reached, broadcast: None });
            }
            let coordinator = held.get_or_insert_with(|| self.create(tick));
            let has_news = self.deliver(coordinator, inbox, moment)?;
            let largest = coordinator.totals().iter().map(Totals::size).max().unwrap_or(0);
            self.scope.run.job.settings.within(Resource::VectorSize, largest)?;
            if !is_due && (!has_news || coordinator.passes_over(self.scope, tick, self.workspace)) {
                continue;
            }
            if let Some(broadcast) = self.settle(coordinator, moment)? {
                let replies = Moment { tick, broadcasts: moment.broadcasts + 1 };
                return Ok(Verdict { commit: tick + 1, broadcast: Some((broadcast, replies)) });
            }
        }
    }

    /// Hands over lone rows for as long as the fast paths take them. Returns the last one's moment, if that has yet to be
    /// settled.
    #[inline(never)]
    fn cruise(
        &mut self,
        coordinator: &mut Coordinator,
        sums: &PlainSums,
        inbox: &mut Inbox,
        reached: Tick,
    ) -> Option<Moment> {
        let scope = self.scope;
        inbox.lone_row()?;
        let until = coordinator.timer(scope).min(reached);
        let rule = coordinator.blame(scope.bundle(), None);
        while let Some(row) = inbox.lone_row()
            && row.tick < until.min(coordinator.stand_ins.next_expiry())
        {
            if let Some(sites) = inbox.upcoming() {
                coordinator.prefetch(sites);
            }
            if !coordinator.hear_row(scope, sums, row) {
                break;
            }
            let LoneRow { site, tick, bytes, .. } = row;
            inbox.skip();
            self.ledger.speaker = Some(site);
            self.minutes.postage.charge(self.ledger, Transfer { tick, turn: 0, site, rule }, bytes);
            if !coordinator.passes_over(scope, tick, self.workspace) {
                return Some(Moment { tick, broadcasts: 0 });
            }
        }
        None
    }

    fn create(&mut self, tick: Tick) -> Box<Coordinator> {
        self.minutes.occupancy.begun.push(tick);
        let mut coordinator = self.topics.create(self.scope, self.topic.key);
        if let Some(key) = &self.key {
            coordinator.key = key.clone();
        }
        coordinator
    }

    /// Tells of the alerts that are undefined because their key was gone before `before`. They stay latched, even
    /// once the key is forgotten.
    fn release_if_gone(&mut self, coordinator: &mut Coordinator, before: Tick) {
        let tick = coordinator.releases_from(self.scope);
        if tick >= before {
            return;
        }
        let questions = self.scope.bundle().questions.iter();
        for (question, alarm) in questions.zip(&mut coordinator.alarms).filter(|(_, alarm)| alarm.awaits_release()) {
            alarm.is_released = true;
            let rule = question.rule;
            self.minutes.findings.push(Finding {
                tick,
                rule,
                key: Some(coordinator.key.clone()),
                found: Found::Released,
            });
        }
    }

    /// Drops a coordinator that has had nothing to remember since before `tick`.
    fn forget_if_idle(&mut self, held: &mut Option<Box<Coordinator>>, tick: Tick) {
        let settings = &self.scope.run.job.settings;
        let bundle = self.scope.bundle();
        let Some(gone) = held.take_if(|known| known.forgettable_from(self.scope) < tick) else { return };
        self.minutes.occupancy.ended.push(gone.forgettable_from(self.scope) + 1);
        for (question, alarm) in bundle.questions.iter().zip(&gone.alarms).filter(|(_, alarm)| !alarm.is_blank()) {
            let rule = question.rule;
            self.topics.forget(self.topic.key, rule, alarm.latched);
            if settings.traced {
                self.minutes.findings.push(Finding {
                    tick,
                    rule,
                    key: Some(gone.key.clone()),
                    found: Found::Forgotten,
                });
            }
        }
    }

    /// Hands over a tick's messages. Returns whether that makes it a tick to answer, as a site's leaving does not.
    fn deliver(
        &mut self,
        coordinator: &mut Coordinator,
        inbox: &mut Inbox,
        moment: Moment,
    ) -> Result<bool, MonitorError> {
        let mut has_news = false;
        while inbox.next_tick() <= moment.tick {
            if let Some(sites) = inbox.upcoming() {
                coordinator.prefetch(sites);
            }
            let Some(message) = inbox.pop() else { break };
            let Message { site, bytes, ref report, ref shipped, .. } = message;
            self.ledger.speaker = Some(site);
            has_news |= report.presence != Presence::Leaves;
            let sections = if shipped.is_some() { &[][..] } else { &report.sections };
            let cause = sections.iter().find(|section| !section.is_early).map(|section| section.part);
            let rule = coordinator.blame(self.scope.bundle(), cause);
            coordinator.hear(self.scope, message)?;
            let transfer = Transfer { tick: moment.tick, turn: 2 * moment.broadcasts, site, rule };
            self.minutes.postage.charge(self.ledger, transfer, bytes);
        }
        Ok(has_news)
    }

    /// Answers a tick, or returns the broadcast that has to come first.
    #[inline(never)]
    fn settle(&mut self, coordinator: &mut Coordinator, moment: Moment) -> Result<Option<Broadcast>, MonitorError> {
        let tick = moment.tick;
        let Some(broadcast) = coordinator.settle(self.scope, tick, self.workspace)? else {
            if !self.workspace.readings.is_empty() {
                self.publish(coordinator, tick);
            }
            return Ok(None);
        };
        let rule = coordinator.blame(self.scope.bundle(), None);
        for &(site, _) in &broadcast.sites {
            let transfer = Transfer { tick, turn: 2 * moment.broadcasts + 1, site, rule };
            self.minutes.postage.charge(self.ledger, transfer, broadcast.body.len() + SHARE_BYTES);
        }
        Ok(Some(broadcast))
    }

    /// Makes events of the readings of a tick that has been answered.
    fn publish(&mut self, coordinator: &Coordinator, tick: Tick) {
        let settings = &self.scope.run.job.settings;
        let key = || settings.keyed.then(|| coordinator.key.clone());
        for Reading { rule, estimate, range, news, .. } in self.workspace.readings.drain(..) {
            let mut find = |found| self.minutes.findings.push(Finding { tick, rule, key: key(), found });
            if let Some(News { state, value, sites }) = news {
                let sites = sites.into_iter().filter_map(|site| self.ledger.name(site).cloned()).collect();
                let partial = self.ledger.is_partial(tick);
                let range = range.filter(|_| value.is_some());
                let key_id = self.topic.key;
                find(Found::Answer(Answer {
                    tick,
                    rule,
                    key: key(),
                    key_id,
                    state,
                    value,
                    sites,
                    partial,
                    range,
                    missing: Vec::new(),
                }));
            }
            if settings.traced {
                find(Found::Estimate { value: estimate, range });
            }
        }
    }
}
