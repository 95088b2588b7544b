//! Rules that are monitored together, with one message for all of them.

use std::ops::Range;

use super::plan::Plan;
use super::rule_plan::{Purpose, RulePlan, first_defined};
use crate::geometry::{Anchor, Function, Goal, Interner, NodeId};

/// Its questions are in order of part, and there is at least one.
#[derive(Clone, Debug)]
pub(crate) struct Bundle {
    pub(crate) parts: Vec<Part>,
    pub(crate) questions: Vec<Question>,
}

/// The rules of a bundle that read the same vector, and so share its reports, its zone and its proofs.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    /// That of its first rule, whose function goes on with the nodes that the others add.
    pub(crate) plan: RulePlan,
    /// Its places among the bundle's questions.
    pub(crate) questions: Range<usize>,
}

/// What one rule asks of its part's function.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    /// The rule's place in the job.
    pub(crate) rule: usize,
    pub(crate) purpose: Purpose,
    subjects: Vec<NodeId>,
}

impl Bundle {
    /// Of the plan's rules at these places.
    pub(crate) fn new(plan: &Plan, rules: &[usize]) -> Self {
        let mut alike: Vec<Vec<usize>> = Vec::new();
        for &rule in rules {
            match alike.iter_mut().find(|known| have_one_vector(&plan.rules[known[0]], &plan.rules[rule])) {
                Some(known) => known.push(rule),
                None => alike.push(vec![rule]),
            }
        }
        let mut bundle = Self { parts: Vec::new(), questions: Vec::new() };
        for rules in alike {
            bundle.add_part(plan, &rules);
        }
        bundle
    }

    fn add_part(&mut self, plan: &Plan, rules: &[usize]) {
        let first_question = self.questions.len();
        let mut merger = Merger::default();
        for &rule in rules {
            let own = &plan.rules[rule];
            let places = merger.absorb(&own.model.function);
            let subjects = own.subjects.iter().map(|&(node, _)| places[node]).collect();
            self.questions.push(Question { rule, purpose: own.purpose.renumbered(&places), subjects });
        }
        let mut merged = plan.rules[rules[0]].clone();
        debug_assert!(merger.function.nodes.len() >= merged.model.function.nodes.len());
        merged.model.function = merger.function;
        self.parts.push(Part { plan: merged, questions: first_question..self.questions.len() });
    }

    /// The place in the job of a part's first rule, whose series are those of all its rules.
    pub(crate) fn first_rule(&self, part: usize) -> usize {
        self.questions[self.parts[part].questions.start].rule
    }
}

impl Question {
    pub(crate) fn goal(&self, is_latched: bool) -> Goal {
        self.purpose.goal(is_latched)
    }

    /// The first of its tested values that is defined, which is the one that an answer shows.
    pub(crate) fn subject(&self, anchor: &Anchor) -> Option<NodeId> {
        first_defined(self.subjects.iter().copied(), anchor)
    }
}

fn have_one_vector(a: &RulePlan, b: &RulePlan) -> bool {
    let has_same_sums = a.terms() == b.terms() && a.model.terms == b.model.terms && a.model.centred == b.model.centred;
    let has_same_cells = a.feed_names == b.feed_names && a.model.blocks == b.model.blocks;
    let has_same_rows = a.term_lookbacks == b.term_lookbacks && a.feed_lookbacks == b.feed_lookbacks;
    let has_same_statistics = a.model.statistics == b.model.statistics && a.model.fixed == b.model.fixed;
    has_same_sums && has_same_cells && has_same_rows && has_same_statistics
}

/// Joins functions of one vector into one, in which no node repeats.
#[derive(Default)]
struct Merger {
    function: Function,
    nodes: Interner,
}

impl Merger {
    /// Returns the new place of each of the function's nodes. Those of the first function stay as they are, since it
    /// has none twice.
    fn absorb(&mut self, function: &Function) -> Vec<NodeId> {
        let mut places = Vec::new();
        for node in &function.nodes {
            places.push(self.nodes.place(&mut self.function, node.renumbered(&places)));
        }
        places
    }
}
