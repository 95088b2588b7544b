//! The coordinator of one bundle and key. Its decisions depend on reports that stand, and on nothing else.

use std::sync::Arc;

use minicbor::bytes::ByteVec;
use serde_bytes::{ByteBuf, Bytes};

use super::alarm::Alarm;
use super::inbox::{FETCHED_AT_ONCE, Message};
use super::readings::{Reading, read_part};
use super::squeeze::{squeeze, unsqueeze};
use super::stand_in::{CachedStandIn, StandIns};
use super::view::View;
use crate::Tick;
use crate::geometry::{Change, Span, Totals};
use crate::job::{LINGER, MonitorError, Settings, SnapshotError, State};
use crate::protocol::run::Scope;
use crate::protocol::strategy::{self, Case, Estimates, Heard, Policy, Scratch};
use crate::protocol::wire::{Broadcast, Command, Presence, Sections};
use crate::query::{Bundle, Purpose};
use crate::snapshot::{from_cache, to_cache};
use crate::window::prefetch_one;

/// The most sites, rows and numbers of a coordinator that is quick to pack.
const FEW_SITES: usize = 16;
const FEW_ROWS: usize = 64;
const FEW_NUMBERS: usize = 256;

pub(super) struct Coordinator {
    pub(super) key: Arc<str>,
    /// One for each of the bundle's questions.
    pub(super) alarms: Vec<Alarm>,
    pub(super) view: View,
    pub(super) stand_ins: StandIns,
    pub(super) policy: Box<dyn Policy>,
}

/// Working space that all coordinators share.
#[derive(Default)]
pub(super) struct Workspace {
    pub(super) scratch: Scratch,
    /// How a stand-in's vector has changed as its rows expired.
    expired: Sections,
    /// The span of each question's goal.
    spans: Vec<Span>,
    /// What the last tick that was settled has to show.
    pub(super) readings: Vec<Reading>,
}

impl Coordinator {
    /// Its alarms are dormant.
    pub(super) fn new(settings: &Settings, bundle: &Bundle) -> Self {
        Self {
            key: "".into(),
            alarms: vec![Alarm { is_dormant: true, ..Alarm::default() }; bundle.questions.len()],
            view: View::new(bundle),
            stand_ins: StandIns::default(),
            policy: strategy::policy(settings, bundle),
        }
    }

    /// For a question that was forgotten with its windows empty, whose last answer therefore stands.
    pub(super) fn recall(&mut self, scope: Scope, question: usize, was_latched: bool) {
        let rule = &scope.run.job.plan.rules[scope.bundle().questions[question].rule];
        let alarm = &mut self.alarms[question];
        if was_latched {
            *alarm = Alarm { latched: true, shown: Some(State::Undefined), is_released: true, ..alarm.clone() };
        } else if let Purpose::Watch { condition, .. } = rule.purpose {
            alarm.shown = Some(alarm.state(Span::exactly(rule.at_nothing().values[condition])));
        }
    }

    /// Has it answer a question at a tick even if no site reports then.
    pub(super) fn start_at(&mut self, question: usize, tick: Tick) {
        self.alarms[question].is_dormant = false;
        let first = *self.view.first_tick.get_or_insert(tick);
        self.view.last_heard = first;
    }

    /// Adds to a part's estimate what belongs to no site.
    pub(super) fn add_base(&mut self, bundle: &Bundle, part: usize, base: &Change) {
        self.view.totals[part].apply(&bundle.parts[part].plan.model, base, 1);
    }

    /// Each part's estimate.
    pub(super) fn totals(&self) -> &[Totals] {
        &self.view.totals
    }

    /// The tick of the last report or row that a site sent.
    pub(super) fn last_heard(&self, site: u64) -> Option<Tick> {
        self.view.members.get(site).map(|member| member.last_heard)
    }

    /// Fetches what it keeps for some sites that are about to be heard.
    pub(super) fn prefetch(&self, sites: impl Iterator<Item = u64>) {
        let mut members = [None; FETCHED_AT_ONCE];
        for (member, site) in members.iter_mut().zip(sites) {
            *member = self.view.members.get(site).inspect(|&member| prefetch_one(member));
        }
        self.stand_ins.prefetch(members.iter().flatten().map(|member| member.stand_in));
    }

    /// Takes in a site's message.
    #[inline]
    pub(super) fn hear(&mut self, scope: Scope, message: Message) -> Result<(), MonitorError> {
        let Message { site, tick, bytes, report, shipped } = message;
        let settings = &scope.run.job.settings;
        debug_assert!(self.view.first_tick <= Some(tick), "a site spoke before the first tick");
        self.view.last_heard = tick;
        if report.presence.is_new() {
            self.wake_alarms();
            self.view.waiting.remove(&site);
        }
        if report.presence == Presence::Waits {
            self.view.waiting.insert(site);
            return Ok(());
        }

        let is_shipped = shipped.is_some();
        let mut stand_in = 0;
        if let Some(rows) = shipped {
            stand_in = self.stand_ins.add(scope, site, rows, tick, &mut report.sections)?;
        } else if let Some(handover) = &report.handover {
            self.stand_ins.take_over(scope, site, handover, tick)?;
        }
        let place = self.view.admit(settings, site, report.tick);
        let member = self.view.members.at(place);
        member.hear(report, is_shipped);
        member.stand_in = stand_in;
        self.view.apply(scope.bundle(), (site, Some(place)), &report.sections, &mut *self.policy);

        // The size of a row that opens depends on how the ticks were batched, which no decision may.
        let bytes = if is_shipped && report.presence.is_new() { 0 } else { bytes };
        let leaves = report.presence == Presence::Leaves;
        let sites = self.view.members.len() - usize::from(leaves);
        let member = self.view.members.at(place);
        self.policy.hear(settings, Heard { site, member, report, is_shipped, bytes, sites });
        if leaves {
            self.view.members.remove(site);
            self.stand_ins.dismiss(site);
        }
        Ok(())
    }

    fn wake_alarms(&mut self) {
        for alarm in &mut self.alarms {
            alarm.is_dormant = false;
        }
    }

    /// The place in the job of the rule on whose account a message is. A report names the part that caused it.
    pub(super) fn blame(&self, bundle: &Bundle, part: Option<usize>) -> usize {
        bundle.questions[self.policy.blame(bundle, part)].rule
    }

    /// The next tick to settle even if no site reports.
    #[inline]
    pub(super) fn timer(&self, scope: Scope) -> Tick {
        let questions = &scope.bundle().questions;
        let alarms = self.alarms.iter().zip(questions).map(|(alarm, question)| alarm.timer(question.purpose));
        let milestone = self.view.settled.map_or(Tick::MAX, |tick| scope.timing().milestones.after(scope.origin, tick));
        self.view.first_tick.unwrap_or_else(|| alarms.fold(self.stand_ins.next_expiry().min(milestone), Tick::min))
    }

    /// A quick test, without which it is neither released nor forgotten before a tick.
    #[inline]
    pub(super) fn is_long_silent(&self, scope: Scope, tick: Tick) -> bool {
        scope.run.job.settings.spans_after(self.view.last_heard, LINGER) < tick
    }

    /// The tick from which nothing would be lost by starting afresh, if no site reports.
    pub(super) fn forgettable_from(&self, scope: Scope) -> Tick {
        let settled = self.view.settled.unwrap_or(0);
        if self.alarms.iter().any(Alarm::is_open) { Tick::MAX } else { self.vacant_from(scope).max(settled) }
    }

    /// The tick from which its alarms that await release get it, if no site reports.
    pub(super) fn releases_from(&self, scope: Scope) -> Tick {
        if !self.alarms.iter().any(Alarm::awaits_release) {
            return Tick::MAX;
        }
        // One that has resumed cold knows no site, and so has to give them time to join.
        let sites_have_joined = || scope.run.job.settings.spans_after(scope.run.resumed_at, LINGER);
        self.vacant_from(scope).max(self.view.settled.unwrap_or_else(sites_have_joined))
    }

    /// The tick from which its key has long had no row at any site, if none reports.
    fn vacant_from(&self, scope: Scope) -> Tick {
        let settings = &scope.run.job.settings;
        let is_idle = settings.keyed
            && self.timer(scope) == Tick::MAX
            && !self.stand_ins.remember()
            && self.view.members.values().all(|member| member.share.is_none());
        if is_idle { settings.spans_after(self.view.last_heard, LINGER) } else { Tick::MAX }
    }

    /// As [`Policy::calm`].
    pub(super) fn calm(&self) -> Option<f64> {
        self.policy.calm(self.view.members.len())
    }

    /// Answers a tick, all of whose reports it has had, in the workspace's readings. Or it returns a broadcast that the
    /// sites must hear first. The tick is then settled again, with their replies.
    pub(super) fn settle(
        &mut self,
        scope: Scope,
        tick: Tick,
        workspace: &mut Workspace,
    ) -> Result<Option<Broadcast>, MonitorError> {
        let Workspace { scratch, expired, spans, readings } = workspace;
        let settings = &scope.run.job.settings;
        let bundle = scope.bundle();
        readings.clear();
        self.view.first_tick = None;
        self.view.settled = Some(tick);
        while let Some(site) = self.stand_ins.expire(scope, tick, expired)? {
            self.view.apply(bundle, (site, self.view.members.place(site)), expired, &mut *self.policy);
        }
        if !self.view.waiting.is_empty() {
            debug_assert!(self.timer(scope) > tick, "it would be woken at this tick for ever");
            return Ok(None);
        }
        let milestones = &scope.timing().milestones;
        if self.view.grow_to(milestones.age_at(scope.origin, tick)) {
            self.policy.upset();
        }
        self.view.drop_lapsed(settings, tick, |site| self.stand_ins.dismiss(site));

        let goals = self.alarms.iter().zip(&bundle.questions).map(|(alarm, question)| question.goal(alarm.latched));
        let mut case = Case {
            tick,
            estimates: Estimates::new(bundle, &self.view.totals, goals, scratch),
            is_shipping: self.stand_ins.live() == self.view.members.len(),
            members: &mut self.view.members,
            latched: self.alarms[0].latched,
        };
        spans.resize(bundle.questions.len(), Span::NULL);
        let is_warm = milestones.is_warm(scope.origin, tick);
        let decide = if is_warm { decide } else { warm_up };
        if let Err(command) = decide(&mut *self.policy, &mut self.alarms, &mut case, spans) {
            return Ok(Some(self.address(&command)));
        }
        for part in (0..bundle.parts.len()).filter(|_| is_warm) {
            read_part(
                &*self.policy,
                (&mut case, &mut self.view.movers),
                part,
                (&mut self.alarms, spans),
                settings.traced,
                readings,
            );
        }
        Ok(None)
    }

    fn address(&mut self, command: &Command) -> Broadcast {
        let members = self.view.members.in_order();
        let addressed = members.filter(|(site, member)| self.policy.is_addressed(*site, member, command));
        let sites = addressed.map(|(site, member)| (site, member.share.unwrap_or(0))).collect();
        if matches!(command, Command::Grant(_)) {
            self.stand_ins.stand_down();
        }
        Broadcast { body: command.encode(), sites, polls: *command == Command::Poll }
    }

    /// Whether its sites all ship their rows, and it holds so little that it is quick to pack.
    pub(super) fn is_slight(&self) -> bool {
        let sites = self.view.members.len();
        let numbers: usize = self.view.totals.iter().map(Totals::size).sum();
        sites <= FEW_SITES
            && self.stand_ins.live() == sites
            && self.stand_ins.rows() <= FEW_ROWS
            && numbers <= FEW_NUMBERS
    }

    /// The whole of it, in a small part of the memory.
    pub(super) fn pack(&self) -> Box<[u8]> {
        squeeze(&to_cache(&(&self.key, &self.alarms, Bytes::new(&self.to_cache()))))
    }

    /// The bytes must be those of a coordinator of the same run and bundle.
    pub(super) fn unpack(scope: Scope, packed: &[u8]) -> Box<Self> {
        let mut coordinator = Box::new(Self::new(&scope.run.job.settings, scope.bundle()));
        let restored = from_cache(Some(&unsqueeze(packed).into())).and_then(|(key, alarms, cache): (_, _, ByteBuf)| {
            coordinator.key = key;
            coordinator.alarms = alarms;
            coordinator.restore(scope, Some(&cache.into_vec().into()))
        });
        restored.expect("the bytes have never left this process");
        coordinator
    }

    /// All but its key and what its alarms store, for the same build and job to go on from.
    pub(super) fn to_cache(&self) -> ByteVec {
        let dormant: Vec<bool> = self.alarms.iter().map(|alarm| alarm.is_dormant).collect();
        to_cache(&(&self.view, self.stand_ins.to_cache(), dormant, Bytes::new(&self.policy.to_cache())))
    }

    pub(super) fn restore(&mut self, scope: Scope, cache: Option<&ByteVec>) -> Result<(), SnapshotError> {
        let (view, stand_ins, dormant, policy): (View, Vec<CachedStandIn>, Vec<bool>, ByteBuf) = from_cache(cache)?;
        self.view = view;
        self.stand_ins = StandIns::from_cache(scope, stand_ins).ok_or(SnapshotError::Damaged)?;
        for (alarm, is_dormant) in self.alarms.iter_mut().zip(dormant) {
            alarm.is_dormant = is_dormant;
        }
        self.policy.restore(&policy.into_vec().into())
    }
}

/// Moves the alarms on to a tick, and sets the span of the goal that each ends with. Fails with the command that must
/// go out first.
fn decide(policy: &mut dyn Policy, alarms: &mut [Alarm], case: &mut Case, spans: &mut [Span]) -> Result<(), Command> {
    let questions = &case.estimates.bundle.questions;
    let mut has_new_goals = true;
    // An alarm that latches or lets go has another goal, which needs its own proof at this same tick.
    while has_new_goals {
        policy.establish(case, spans)?;
        has_new_goals = false;
        for (place, (alarm, question)) in alarms.iter_mut().zip(questions).enumerate() {
            if alarm.observe(question.purpose, spans[place], case.tick) {
                case.estimates.set_goal(place, question.goal(alarm.latched));
                has_new_goals = true;
            }
        }
        case.latched = alarms[0].latched;
    }
    policy.review(case).map_or(Ok(()), Err)
}

/// The same before the first answer. Zones are kept up, so that sites need not ship their rows meanwhile.
fn warm_up(policy: &mut dyn Policy, alarms: &mut [Alarm], case: &mut Case, spans: &mut [Span]) -> Result<(), Command> {
    for alarm in alarms {
        alarm.since = None;
    }
    policy.establish(case, spans)?;
    policy.review(case).map_or(Ok(()), Err)
}
