//! The total of all reports, as a policy reads it.

use crate::geometry::{Anchor, Goal, Model, NodeId, Prover, Scene, Span, Spans, Totals};
use crate::query::Bundle;

/// Working space that all coordinators share.
#[derive(Default)]
pub(crate) struct Scratch {
    /// One for each part.
    evaluations: Vec<Evaluation>,
    /// One for each question.
    goals: Vec<Goal>,
    prover: Prover,
    anchor: Anchor,
}

#[derive(Default)]
struct Evaluation {
    anchor: Anchor,
    /// Whether the anchor is at the totals.
    is_current: bool,
}

impl Scratch {
    /// Every node of a function at some totals, without a case.
    #[inline]
    pub(crate) fn evaluate(&mut self, model: &Model, totals: &Totals) -> &Anchor {
        totals.evaluate(model, &mut self.anchor);
        &self.anchor
    }
}

/// Each part's estimate, and each question's goal.
pub(crate) struct Estimates<'a> {
    pub(crate) bundle: &'a Bundle,
    pub(crate) totals: &'a [Totals],
    scratch: &'a mut Scratch,
}

impl<'a> Estimates<'a> {
    pub(crate) fn new(
        bundle: &'a Bundle,
        totals: &'a [Totals],
        goals: impl Iterator<Item = Goal>,
        scratch: &'a mut Scratch,
    ) -> Self {
        let parts = totals.len();
        scratch.evaluations.resize_with(parts.max(scratch.evaluations.len()), Evaluation::default);
        for evaluation in &mut scratch.evaluations[..parts] {
            evaluation.is_current = false;
        }
        scratch.goals.clear();
        scratch.goals.extend(goals);
        Self { bundle, totals, scratch }
    }

    pub(crate) fn set_goal(&mut self, question: usize, goal: Goal) {
        self.scratch.goals[question] = goal;
    }

    pub(crate) fn of(&mut self, part: usize) -> Estimate<'_> {
        let Scratch { evaluations, goals, prover, .. } = &mut *self.scratch;
        let own = &self.bundle.parts[part];
        Estimate {
            model: &own.plan.model,
            totals: &self.totals[part],
            goals: &goals[own.questions.clone()],
            evaluation: &mut evaluations[part],
            prover,
        }
    }

    /// Sets every goal's span, for when no site has any drift.
    pub(crate) fn exactly(&mut self, spans: &mut [Span]) {
        for (place, part) in self.bundle.parts.iter().enumerate() {
            self.of(place).exactly(&mut spans[part.questions.clone()]);
        }
    }
}

/// One part's. Its function is evaluated only when first needed, since a standing proof settles most ticks without it.
pub(crate) struct Estimate<'a> {
    pub(crate) model: &'a Model,
    pub(crate) totals: &'a Totals,
    pub(crate) goals: &'a [Goal],
    evaluation: &'a mut Evaluation,
    prover: &'a mut Prover,
}

impl Estimate<'_> {
    pub(crate) fn anchor(&mut self) -> &Anchor {
        if !self.evaluation.is_current {
            self.totals.evaluate(self.model, &mut self.evaluation.anchor);
            self.evaluation.is_current = true;
        }
        &self.evaluation.anchor
    }

    /// Sets each goal's span, for when no site has any drift.
    pub(super) fn exactly(&mut self, spans: &mut [Span]) {
        let goals = self.goals;
        let anchor = self.anchor();
        for (span, goal) in spans.iter_mut().zip(goals) {
            *span = Span::exactly(anchor.values[goal.node()]);
        }
    }

    /// What some nodes are when no site has any drift.
    pub(super) fn spans_at_itself(&mut self, nodes: &[NodeId]) -> Spans {
        let anchor = self.anchor();
        nodes.iter().map(|&node| Span::exactly(anchor.values[node])).collect()
    }

    pub(super) fn scene(&mut self) -> (Scene<'_>, &mut Prover) {
        self.anchor();
        let anchor = &self.evaluation.anchor;
        (Scene { model: self.model, totals: self.totals, anchor, goals: self.goals }, self.prover)
    }
}
