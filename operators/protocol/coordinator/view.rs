//! What a coordinator knows of its sites.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::movers::apply_for;
use crate::Tick;
use crate::geometry::Totals;
use crate::job::{LINGER, Settings};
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
    /// No site without a share lapses before this tick.
    next_lapse: Tick,
}

impl View {
    pub(super) fn new(bundle: &Bundle) -> Self {
        Self {
            totals: bundle.parts.iter().map(|part| Totals::new(&part.plan.model)).collect(),
            members: Members::new(),
            waiting: BTreeSet::new(),
            first_tick: None,
            last_heard: 0,
            settled: None,
            next_lapse: 0,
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

    /// A site that has no share, and has long been silent, may no longer exist. So it must be gone before any broadcast.
    pub(super) fn drop_lapsed(&mut self, settings: &Settings, tick: Tick, mut dropped: impl FnMut(u64)) {
        if settings.span().is_none() || tick < self.next_lapse {
            return;
        }
        let lapse = |last_heard| settings.spans_after(last_heard, LINGER);
        self.members.retain(|&site, member| {
            let stays = member.share.is_some() || tick < lapse(member.last_heard);
            if !stays {
                dropped(site);
            }
            stays
        });
        let unshared = self.members.values().filter(|member| member.share.is_none());
        self.next_lapse = lapse(unshared.map(|member| member.last_heard).min().unwrap_or(tick));
    }
}

/// Adds a site's changes to the estimate, and tells the policy.
pub(super) fn apply(
    bundle: &Bundle,
    totals: &mut [Totals],
    mut member: Option<&mut Member>,
    sections: &[Section],
    policy: &mut dyn Policy,
) {
    for Section { part, change, .. } in sections.iter().filter(|section| !section.change.is_zero()) {
        let own = &bundle.parts[*part];
        let model = &own.plan.model;
        policy.moved(*part, model, change);
        // Only an alert names the sites that moved its value.
        let mut questions = bundle.questions[own.questions.clone()].iter();
        let has_alert = questions.any(|question| matches!(question.purpose, Purpose::Watch { .. }));
        match member.as_deref_mut().filter(|_| has_alert) {
            Some(member) => apply_for(member.moved(*part), model, &mut totals[*part], change),
            None => totals[*part].apply(model, change, 1),
        }
    }
}
