//! What a coordinator knows of its sites.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use serde::{Deserialize, Serialize};

use super::movers::{Movers, apply_for};
use crate::Tick;
use crate::geometry::Totals;
use crate::job::{LINGER, Settings};
use crate::protocol::run::Scope;
use crate::protocol::strategy::{Member, Members, Policy};
use crate::protocol::wire::Section;
use crate::query::{Bundle, Purpose};

/// Each part's true vector is its `totals` plus what each site has yet to report, once the stand-ins' expiries that
/// are due have been taken away.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct View {
    pub(super) totals: Vec<Totals>,
    pub(super) members: Members,
    /// Sites whose windows are not whole yet. There is no answer while there are any.
    pub(super) waiting: BTreeSet<u64>,
    /// Its first tick, if that is to be answered whether or not any site reports. Nothing is before it.
    pub(super) first_tick: Option<Tick>,
    pub(super) last_heard: Tick,
    /// The last tick that it began to settle.
    pub(super) settled: Option<Tick>,
    pub(super) movers: Movers,
    /// In time windows: each member, after the tick that it is listed under. It lapses no sooner than if it had been
    /// silent since then.
    lapses: BinaryHeap<Reverse<(Tick, u64)>>,
}

impl View {
    pub(super) fn new(bundle: &Bundle) -> Self {
        Self {
            totals: bundle.parts.iter().map(|part| Totals::new(&part.plan.model)).collect(),
            members: Members::default(),
            waiting: BTreeSet::new(),
            first_tick: None,
            last_heard: 0,
            settled: None,
            movers: Movers::new(bundle.parts.len()),
            lapses: BinaryHeap::new(),
        }
    }

    /// Moves the estimates on to the job's age. Returns whether that changes their functions.
    pub(super) fn grow_to(&mut self, age: u64) -> bool {
        let has_grown = self.totals[0].age != age;
        for totals in self.totals.iter_mut().filter(|_| has_grown) {
            totals.age = age;
        }
        has_grown
    }

    /// Whether a tick is to be answered, with no site waiting or lapsing, and with the functions of the last.
    #[inline]
    pub(super) fn is_routine(&self, scope: Scope, tick: Tick) -> bool {
        let settings = &scope.run.job.settings;
        let milestones = &scope.timing().milestones;
        let has_lapse =
            self.lapses.peek().is_some_and(|&Reverse((listed, _))| tick >= settings.spans_after(listed, LINGER));
        let is_as_before =
            milestones.is_warm(scope.origin, tick) && milestones.age_at(scope.origin, tick) == self.totals[0].age;
        !settings.traced && !has_lapse && self.waiting.is_empty() && is_as_before
    }

    /// The place among the members of a site that is heard of a tick. It becomes one if it is not.
    #[inline]
    pub(super) fn admit(&mut self, settings: &Settings, site: u64, tick: Tick) -> usize {
        self.members.place(site).unwrap_or_else(|| {
            let place = self.members.add(site, Member::default());
            if settings.span().is_some() {
                self.list(place, site, tick);
            }
            place
        })
    }

    fn list(&mut self, place: usize, site: u64, tick: Tick) {
        self.members.at(place).listed = tick;
        self.lapses.push(Reverse((tick, site)));
    }

    /// A site that has no share, and has long been silent, may no longer exist. So it must be gone before any broadcast.
    #[inline]
    pub(super) fn drop_lapsed(&mut self, settings: &Settings, tick: Tick, mut dropped: impl FnMut(u64)) {
        let has_lapsed = |silent_since| tick >= settings.spans_after(silent_since, LINGER);
        while let Some(&Reverse((listed, site))) = self.lapses.peek()
            && has_lapsed(listed)
        {
            self.lapses.pop();
            let Some(place) = self.members.place(site) else { continue };
            let member = self.members.at(place);
            // One that loses its share has to answer that, so it is not silent from any earlier tick than this.
            let silent_since = if member.share.is_some() { tick } else { member.last_heard };
            if member.listed != listed {
                continue;
            }
            if has_lapsed(silent_since) {
                self.members.remove(site);
                dropped(site);
            } else {
                self.list(place, site, silent_since);
            }
        }
    }

    /// Adds a site's changes to the estimate, and tells the policy. `place` is the site's among the members.
    #[inline]
    pub(super) fn apply(
        &mut self,
        bundle: &Bundle,
        (site, place): (u64, Option<usize>),
        sections: &[Section],
        policy: &mut dyn Policy,
    ) {
        for &Section { part, ref change, .. } in sections.iter().filter(|section| !section.change.is_zero()) {
            let own = &bundle.parts[part];
            let model = &own.plan.model;
            policy.moved(part, model, change);
            // Only an alert names the sites that moved its value.
            let mut questions = bundle.questions[own.questions.clone()].iter();
            let has_alert = questions.any(|question| matches!(question.purpose, Purpose::Watch { .. }));
            let Some(place) = place.filter(|_| has_alert) else {
                self.totals[part].apply(model, change, 1);
                continue;
            };
            let numbers = model.width() + model.statistics.len();
            let moved = self.movers.moved_by(&mut self.members, (site, place), part, numbers);
            apply_for(moved, model, &mut self.totals[part], change);
        }
    }
}
