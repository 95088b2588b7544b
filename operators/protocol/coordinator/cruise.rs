//! A coordinator's fast paths, for messages that move its estimate and change nothing else.
//!
//! They do just what [`Coordinator::hear`] and [`Coordinator::settle`] would. A job that is traced takes neither, and so
//! tests hold them to those.

use std::ops::Range;

use super::inbox::LoneRow;
use super::topic::{Coordinator, Workspace};
use crate::Tick;
use crate::geometry::{Goal, Span, Term, two_sum};
use crate::protocol::run::Scope;
use crate::protocol::strategy::Receipt;
use crate::query::{Bundle, Purpose};
use crate::synopses::Window;

/// A bundle whose one vector is some sums over one window.
pub(super) struct PlainSums {
    window: Window,
    /// Their places among a row's terms.
    terms: Range<usize>,
    /// A log has those rounded, unless its rows are whole.
    has_products: bool,
    /// Only an alert names the sites that moved its value.
    has_alert: bool,
}

impl PlainSums {
    pub(super) fn of(scope: Scope) -> Option<Self> {
        let job = &*scope.run.job;
        let bundle = scope.bundle();
        let [part] = &bundle.parts[..] else { return None };
        let window = scope.timing().windows.only()?;
        let has_only_sums = part.plan.feeds.is_empty() && part.plan.model.statistics.is_empty();
        if !has_only_sums || job.plan.is_summed || job.settings.traced {
            return None;
        }
        Some(Self {
            window,
            terms: part.plan.terms(),
            has_products: part.plan.model.terms.iter().any(|term| matches!(term, Term::Product { .. })),
            has_alert: bundle.questions.iter().any(|question| matches!(question.purpose, Purpose::Watch { .. })),
        })
    }
}

impl Coordinator {
    /// Takes in a row at a tick that has no timer. It returns false, having done nothing, if there is more to do than to
    /// move the sums.
    #[inline(always)]
    pub(super) fn hear_row(&mut self, scope: Scope, sums: &PlainSums, row: LoneRow) -> bool {
        let LoneRow { site, tick, bytes, log, .. } = row;
        let Some(member) = self.view.members.place(site) else { return false };
        let last_found = &mut self.view.members.at(member).stand_in;
        let Some((stand_in, is_whole)) = self.stand_ins.find_live(site, *last_found) else { return false };
        *last_found = stand_in;
        if sums.has_products && !(is_whole && log.is_whole) {
            return false;
        }
        let receipt = Receipt::of_a_row(tick, bytes, self.view.members.len());
        if !self.policy.hear_row(&scope.run.job.settings, self.view.members.at(member), receipt) {
            return false;
        }
        self.view.last_heard = tick;

        let (new, old) = self.stand_ins.add_row(stand_in, sums.window, row);
        let new = &new[sums.terms.clone()];
        let old = |sum: usize| old.map_or(0.0, |old| old[sums.terms.start + sum]);
        let mut has_moved = false;
        for (sum, total) in self.view.totals[0].sums.iter_mut().enumerate() {
            let (step, lost) = two_sum(new[sum], -old(sum));
            total.add(step);
            if lost != 0.0 {
                total.add(lost);
            }
            has_moved |= step != 0.0;
        }
        if has_moved && sums.has_alert {
            let moved = self.view.movers.moved_by(&mut self.view.members, (site, member), 0, new.len());
            for (sum, moved) in moved.iter_mut().enumerate() {
                *moved += new[sum] - old(sum);
            }
        }
        true
    }

    /// The fast path of [`Self::settle`], for a tick that has no timer. It returns false, having done nothing, if there
    /// may be anything to answer or to decide.
    #[inline(always)]
    pub(super) fn passes_over(&mut self, scope: Scope, tick: Tick, workspace: &mut Workspace) -> bool {
        if !self.view.is_routine(scope, tick) {
            return false;
        }
        let is_steady = if self.stand_ins.live() == self.view.members.len() {
            self.is_steady_while_shipping(scope.bundle(), workspace)
        } else {
            self.is_steady_in_zones(scope.bundle())
        };
        if is_steady {
            self.view.settled = Some(tick);
        }
        is_steady
    }

    #[inline(always)]
    fn is_steady_while_shipping(&self, bundle: &Bundle, workspace: &mut Workspace) -> bool {
        if !self.policy.is_idle(bundle, self.view.members.len()) {
            return false;
        }
        for (part, totals) in bundle.parts.iter().zip(&self.view.totals) {
            let values = &workspace.scratch.evaluate(&part.plan.model, totals).values;
            let own = part.questions.clone();
            for (question, alarm) in bundle.questions[own.clone()].iter().zip(&self.alarms[own]) {
                if !alarm.is_steady(question.purpose, Span::exactly(values[question.goal(alarm.latched).node()])) {
                    return false;
                }
            }
        }
        true
    }

    fn is_steady_in_zones(&self, bundle: &Bundle) -> bool {
        let is_steady = |place: usize, goal: Goal, span: Span| {
            let question = &bundle.questions[place];
            let alarm = &self.alarms[place];
            goal == question.goal(alarm.latched) && alarm.is_steady(question.purpose, span)
        };
        self.policy.rests_on_proofs(bundle, self.view.members.len(), &is_steady)
    }
}
