//! The total of all reports, as a policy reads it.

use crate::geometry::{Anchor, Goal, Model, Prover, Scene, Span, Totals};

/// Working space that all coordinators share.
#[derive(Default)]
pub(crate) struct Scratch {
    anchor: Anchor,
    prover: Prover,
}

/// The function is evaluated only when first needed, since a standing proof settles most ticks without it.
pub(crate) struct Estimate<'a> {
    pub(crate) model: &'a Model,
    pub(crate) totals: &'a Totals,
    scratch: &'a mut Scratch,
    /// Whether the scratch's anchor is at `totals`.
    is_evaluated: bool,
}

impl<'a> Estimate<'a> {
    pub(crate) fn new(model: &'a Model, totals: &'a Totals, scratch: &'a mut Scratch) -> Self {
        Self { model, totals, scratch, is_evaluated: false }
    }

    pub(crate) fn anchor(&mut self) -> &Anchor {
        if !self.is_evaluated {
            self.totals.evaluate(self.model, &mut self.scratch.anchor);
            self.is_evaluated = true;
        }
        &self.scratch.anchor
    }

    /// The goal's span when no site has any drift.
    pub(crate) fn exactly(&mut self, goal: Goal) -> Span {
        Span::exactly(self.anchor().values[goal.node()])
    }

    pub(super) fn scene(&mut self, goal: Goal) -> (Scene<'_>, &mut Prover) {
        self.anchor();
        let scene = Scene { model: self.model, totals: self.totals, anchor: &self.scratch.anchor, goal };
        (scene, &mut self.scratch.prover)
    }
}
