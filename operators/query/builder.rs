//! One rule's model as it is being built: its terms, its cells and the nodes of its function.

use std::ops::Range;

use super::error::QueryError;
use super::feed::{Feed, Sketching};
use super::kernel::Type;
use super::lookback::Lookback;
use super::rows::compiler::{Inputs, RowCompiler, place_in};
use super::rows::step::{Register, Step};
use super::rule_plan::{Purpose, RulePlan};
use crate::geometry::{
    BlockKind, Cell, Interner, MatrixFunction, MatrixKind, Model, Node, NodeId, Relation, Statistic, Term, Unary,
};

/// Nothing is added twice: asking again for a term or a node gives the first one's place.
pub(super) struct ModelBuilder<'a> {
    /// Shared by all of a job's rules.
    pub(super) rows: &'a mut RowCompiler,
    pub(super) sketching: &'a Sketching,
    /// The values that comparisons test, in the order written, each with the constant that it is tested against.
    pub(super) subjects: Vec<(NodeId, Option<f64>)>,
    /// Whether the terms and feeds now being added are of all keys' rows. Those are kept apart from a key's own.
    pub(super) is_overall: bool,
    /// Which rows the terms and feeds now being added are over.
    pub(super) lookback: Lookback,
    model: Model,
    /// What each of the model's terms sums.
    registers: Vec<Register>,
    /// These are as in [`RulePlan`]: three with one for each term, and four with one for each feed.
    overall_terms: Vec<bool>,
    bases: Vec<Option<usize>>,
    term_lookbacks: Vec<usize>,
    feeds: Vec<Feed>,
    overall_feeds: Vec<bool>,
    feed_lookbacks: Vec<usize>,
    feed_statistics: Vec<usize>,
    nodes: Interner,
}

impl<'a> ModelBuilder<'a> {
    pub(super) fn new(rows: &'a mut RowCompiler, sketching: &'a Sketching, lookback: Lookback) -> Self {
        Self {
            rows,
            sketching,
            subjects: Vec::new(),
            is_overall: false,
            lookback,
            model: Model::default(),
            registers: Vec::new(),
            overall_terms: Vec::new(),
            bases: Vec::new(),
            term_lookbacks: Vec::new(),
            feeds: Vec::new(),
            overall_feeds: Vec::new(),
            feed_lookbacks: Vec::new(),
            feed_statistics: Vec::new(),
            nodes: Interner::default(),
        }
    }

    /// Whether sites would keep nothing for it.
    pub(super) fn is_empty(&self) -> bool {
        self.model.terms.is_empty() && self.model.blocks.is_empty()
    }

    /// The places among the job's of the lookbacks that its terms and feeds read, and of the present one if asked.
    pub(super) fn used_lookbacks(&mut self, with_present: bool) -> Vec<usize> {
        let present = with_present.then(|| self.place_of(self.lookback));
        let mut used: Vec<usize> =
            self.term_lookbacks.iter().chain(&self.feed_lookbacks).copied().chain(present).collect();
        used.sort_unstable();
        used.dedup();
        used
    }

    fn place_of(&mut self, lookback: Lookback) -> usize {
        place_in(&mut self.rows.lookbacks, lookback)
    }

    /// The rule's plan, less what depends on the job's other rules, and the registers that its terms sum.
    pub(super) fn finish(mut self, purpose: Purpose, is_grouped: bool) -> (RulePlan, Vec<Register>) {
        debug_assert_eq!(self.registers.len(), self.model.terms.len());
        let plan = RulePlan {
            home: self.place_of(self.lookback),
            used: self.used_lookbacks(is_grouped),
            model: self.model,
            offset: 0,
            feeds: self.feeds,
            feed_names: Vec::new(),
            purpose,
            subjects: self.subjects,
            overall_terms: self.overall_terms,
            overall_feeds: self.overall_feeds,
            bases: self.bases,
            feed_statistics: self.feed_statistics,
            lookbacks: [].into(),
            term_lookbacks: self.term_lookbacks,
            feed_lookbacks: self.feed_lookbacks,
            tested_quantile: None,
        };
        (plan, self.registers)
    }
}

/// Terms. Each is known by its coordinate in the rule's vector.
impl ModelBuilder<'_> {
    pub(super) fn term(&mut self, register: Register, term: Term) -> usize {
        let lookback = self.place_of(self.lookback);
        let is_same = |&coordinate: &usize| {
            self.registers[coordinate] == register
                && self.model.terms[coordinate] == term
                && self.overall_terms[coordinate] == self.is_overall
                && self.term_lookbacks[coordinate] == lookback
        };
        if let Some(known) = (0..self.registers.len()).find(is_same) {
            return known;
        }
        self.registers.push(register);
        self.model.terms.push(term);
        self.overall_terms.push(self.is_overall);
        self.bases.push(None);
        self.term_lookbacks.push(lookback);
        self.registers.len() - 1
    }

    /// A term that is zero in all rows but those that the coordinate `base` counts.
    pub(super) fn based_term(&mut self, register: Register, term: Term, base: usize) -> usize {
        let coordinate = self.term(register, term);
        debug_assert_eq!(self.overall_terms[coordinate], self.overall_terms[base]);
        self.bases[coordinate].get_or_insert(base);
        coordinate
    }

    /// Terms for the number of rows that an aggregate takes, and for the sum of each of its inputs over those rows.
    pub(super) fn count_and_sums(&mut self, inputs: &Inputs) -> Result<(usize, Vec<usize>), QueryError> {
        let values = self.rows.values(inputs)?;
        let gate = self.rows.gate(inputs)?;
        let count = self.term(gate, Term::Count);
        let mut sums = Vec::new();
        for (value, &(arg, read_as)) in values.into_iter().zip(&inputs.args) {
            let is_condition = self.rows.types.infer(arg).unwrap_or(read_as) == Type::Condition;
            let masked = self.rows.step(Step::Mask(gate, value));
            sums.push(self.based_term(masked, if is_condition { Term::Count } else { Term::Value }, count));
        }
        Ok((count, sums))
    }

    /// The term for the product of two others, of the rows that `count` counts.
    pub(super) fn product_term(&mut self, count: usize, a: usize, b: usize) -> usize {
        let both_count = self.model.terms[a] == Term::Count && self.model.terms[b] == Term::Count;
        if both_count && a == b {
            // 0 and 1 are their own squares.
            return a;
        }
        let product = self.rows.node(Node::Mul(self.registers[a], self.registers[b]));
        self.based_term(product, if both_count { Term::Count } else { Term::Product { count, a, b } }, count)
    }

    /// Has zones measure the drift of a sum, and of its products, from its mean over the rows that `count` counts.
    pub(super) fn centre(&mut self, count: usize, sum: usize) {
        if count < sum && self.model.terms[sum] == Term::Value {
            place_in(&mut self.model.centred, (count, sum));
        }
    }

    /// The node that reads a term's total.
    pub(super) fn total(&mut self, coordinate: usize) -> NodeId {
        match self.model.terms[coordinate] {
            Term::Count => self.node(Node::Count(coordinate)),
            Term::Value | Term::Product { .. } => self.node(Node::Sum(coordinate)),
        }
    }

    /// The number of rows that pass a gate.
    pub(super) fn count(&mut self, gate: Register) -> NodeId {
        let coordinate = self.term(gate, Term::Count);
        self.total(coordinate)
    }
}

/// Cells.
impl ModelBuilder<'_> {
    /// The first lane of the next blocks to be added.
    pub(super) fn next_lane(&self) -> usize {
        self.model.lanes.len()
    }

    pub(super) fn add_blocks(&mut self, kind: BlockKind, count: usize) -> Range<usize> {
        self.model.add_blocks(kind, count)
    }

    /// The node that reads a statistic of the blocks that were added last, which `feed` fills.
    pub(super) fn statistic(&mut self, feed: Feed, statistic: Statistic) -> NodeId {
        self.add_feed(feed, self.lookback);
        self.add_statistic(statistic)
    }

    /// Adds a feed of the next statistic.
    pub(super) fn add_feed(&mut self, feed: Feed, lookback: Lookback) {
        debug_assert!(feed.lanes().end <= self.next_lane());
        let lookback = self.place_of(lookback);
        self.feeds.push(feed);
        self.overall_feeds.push(self.is_overall);
        self.feed_lookbacks.push(lookback);
        self.feed_statistics.push(self.model.statistics.len());
    }

    /// Gives a count to a cell that no feed fills.
    pub(super) fn fix(&mut self, cell: Cell, count: i64) {
        self.model.fixed.push((cell, count));
    }

    pub(super) fn add_statistic(&mut self, statistic: Statistic) -> NodeId {
        self.model.statistics.push(statistic);
        self.node(Node::Statistic(self.model.statistics.len() - 1))
    }
}

/// Nodes.
impl ModelBuilder<'_> {
    /// An operation on constants becomes a constant.
    pub(super) fn node(&mut self, mut node: Node) -> NodeId {
        let operands = node.operands();
        if !operands.is_empty() && operands.iter().all(|&operand| self.as_constant(operand).is_some()) {
            node = Node::Constant(node.apply(|operand| self.as_constant(operand).unwrap_or(f64::NAN)));
        }
        self.nodes.place(&mut self.model.function, node)
    }

    /// A function of the matrix of this size, and perhaps of vectors, whose entries are `items`. There are several.
    pub(super) fn of_matrix(&mut self, kind: MatrixKind, size: usize, items: &[NodeId]) -> NodeId {
        // A list of constants must stay a list.
        let link = |rest: NodeId, first: NodeId| self.nodes.place(&mut self.model.function, Node::Link(first, rest));
        let list = items.iter().rev().copied().reduce(link).unwrap_or_default();
        self.node(Node::Matrix(MatrixFunction { kind, size }, list))
    }

    pub(super) fn get(&self, id: NodeId) -> Node {
        self.model.function.nodes[id]
    }

    pub(super) fn as_constant(&self, id: NodeId) -> Option<f64> {
        if let Node::Constant(value) = self.get(id) { Some(value) } else { None }
    }

    pub(super) fn constant(&mut self, value: f64) -> NodeId {
        self.node(Node::Constant(value))
    }

    pub(super) fn sqrt(&mut self, x: NodeId) -> NodeId {
        self.node(Node::Unary(Unary::Power(0.5), x))
    }

    /// `sqrt(a) sqrt(b)`.
    pub(super) fn geometric_mean(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let imbalance = self.node(Node::Imbalance(a, b));
        self.node(Node::GeometricMean { a, b, imbalance })
    }

    pub(super) fn compare(&mut self, relation: Relation, a: NodeId, b: NodeId) -> NodeId {
        let gap = self.gap(relation, a, b);
        self.node(Node::Compare { relation, a, b, gap })
    }

    pub(super) fn greatest(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let gap = self.node(Node::Sub(a, b));
        self.node(Node::Greatest { a, b, gap })
    }

    pub(super) fn if_positive(&mut self, size: NodeId, then: NodeId, otherwise: f64) -> NodeId {
        let zero = self.constant(0.0);
        let otherwise = self.constant(otherwise);
        let condition = self.compare(Relation::Above, size, zero);
        self.node(Node::Select { condition, then, otherwise })
    }

    /// `a b`, as a relative entropy if it is one.
    pub(super) fn product(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let entropy = self.relative_entropy(a, b).or_else(|| self.relative_entropy(b, a));
        entropy.unwrap_or_else(|| self.node(Node::Mul(a, b)))
    }

    /// Recognises `p ln(p / q)` and `p ln p`, the terms of every divergence and entropy, under constant factors.
    fn relative_entropy(&mut self, a: NodeId, b: NodeId) -> Option<NodeId> {
        let (weight, weights_factor) = self.unscaled(a);
        let (logarithm, logarithms_factor) = self.unscaled(b);
        let Node::Unary(Unary::Ln, ratio) = self.get(logarithm) else { return None };
        let (p, q) = match self.get(ratio) {
            Node::Div(p, q) if self.unscaled(p).0 == weight => (p, q),
            _ if self.unscaled(ratio).0 == weight => (ratio, self.constant(1.0)),
            _ => return None,
        };
        let factor = weights_factor * logarithms_factor / self.unscaled(p).1;
        if !factor.is_normal() || self.as_constant(p).is_some() {
            return None;
        }
        let entropy = self.node(Node::RelativeEntropy(p, q));
        let factor = self.constant(factor);
        Some(self.node(Node::Mul(entropy, factor)))
    }

    /// A node as another times a constant.
    fn unscaled(&self, id: NodeId) -> (NodeId, f64) {
        let (inner, factor) = match self.get(id) {
            Node::Mul(a, b) if let Some(factor) = self.as_constant(b) => (a, factor),
            Node::Mul(a, b) if let Some(factor) = self.as_constant(a) => (b, factor),
            Node::Div(a, b) if let Some(divisor) = self.as_constant(b) => (a, 1.0 / divisor),
            _ => return (id, 1.0),
        };
        let (innermost, inner_factor) = self.unscaled(inner);
        (innermost, factor * inner_factor)
    }
}
