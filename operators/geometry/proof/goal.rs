//! What a proof has to show, and which of a function's nodes that puts limits on.

use serde::{Deserialize, Serialize};

use super::bounds::Prover;
use super::region::{Region, norm};
use crate::geometry::arithmetic::interval::{Interval, Span};
use crate::geometry::function::graph::{Anchor, Function, Node, NodeId, Relation, Unary};

/// How far a tracked value may be from the true one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Tolerance {
    /// At most this much, which must not be negative.
    Absolute(f64),
    /// At most this share of the true value's size, from 0 up to but not including 1.
    Relative(f64),
}

impl Tolerance {
    /// Fails, with the reason, if it is out of range.
    pub(crate) fn check(self) -> Result<(), String> {
        match self {
            Self::Absolute(error) if !(0.0..f64::INFINITY).contains(&error) => {
                Err(format!("an absolute error must be 0 or more, not {error}"))
            }
            Self::Relative(share) if !(0.0..1.0).contains(&share) => {
                Err(format!("a relative error must be from 0 to below 1, not {share}"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn at(self, truth: f64) -> f64 {
        match self {
            Self::Absolute(error) => error,
            Self::Relative(share) => share * truth.abs(),
        }
    }

    /// The answers that are close enough to every value of the range.
    pub(crate) fn answers(self, range: Interval) -> Option<Interval> {
        let answers = Interval::new(range.high - self.at(range.high), range.low + self.at(range.low));
        (range.is_finite() && answers.low <= answers.high).then_some(answers)
    }

    /// The values that `answer` is close enough to, less a little for rounding.
    fn truths(self, answer: f64) -> Interval {
        match self {
            Self::Absolute(error) => Interval::around(answer, 0.999 * error),
            Self::Relative(share) => Interval::between(answer / (1.0 + 0.999 * share), answer / (1.0 - 0.999 * share)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Goal {
    /// A condition has one colour: true, false or undefined.
    Decide(NodeId),
    /// Some answer is close enough to a value, or the value is undefined throughout.
    Track(NodeId, Tolerance),
    /// A node stays in a span.
    Keep(NodeId, Span),
}

/// A limit on one node's value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Need {
    pub(crate) node: NodeId,
    pub(crate) allowed: Interval,
    /// It only keeps some operation defined, or undefined.
    pub(crate) for_domain: bool,
}

impl Need {
    pub(crate) fn margin(&self, value: f64) -> f64 {
        (value - self.allowed.low).min(self.allowed.high - value).max(0.0)
    }
}

impl Goal {
    pub(crate) fn node(self) -> NodeId {
        let (Self::Decide(node) | Self::Track(node, _) | Self::Keep(node, _)) = self;
        node
    }

    pub(crate) fn accepts(self, span: Span) -> bool {
        match self {
            Self::Decide(_) => span.only().is_some(),
            Self::Track(_, tolerance) => {
                span.range.is_none_or(|range| !span.may_be_null && tolerance.answers(range).is_some())
            }
            Self::Keep(_, allowed) => span.is_within(allowed),
        }
    }

    /// The goal that the answer at the anchor stays right.
    pub(crate) fn pinned(self, anchor: &Anchor) -> Self {
        let value = anchor.values[self.node()];
        match self {
            Self::Track(node, tolerance) if !value.is_nan() => Self::Keep(node, Span::defined(tolerance.truths(value))),
            Self::Keep(..) => self,
            _ => Self::Keep(self.node(), Span::exactly(value)),
        }
    }

    /// The span of the goal's node over the region, if that meets the goal.
    pub(crate) fn prove(
        self,
        prover: &mut Prover,
        function: &Function,
        anchor: &Anchor,
        region: &Region,
    ) -> Option<Span> {
        prover.bound(function, anchor, region);
        let meets = |span: Span| self.accepts(span).then_some(span);
        meets(prover.span(self.node())).or_else(|| meets(prover.refined(self.node(), region)))
    }

    /// The limits that together keep the goal met near the anchor. They guide a search, and prove nothing.
    /// `prover` holds the gradients at the anchor.
    pub(crate) fn needs(self, function: &Function, anchor: &Anchor, prover: &Prover) -> Vec<Need> {
        let mut search = Search { function, values: &anchor.values, needs: Vec::new(), marks: Vec::new() };
        search.marks.resize(function.nodes.len(), Mark::Unused);
        search.marks[self.node()] = Mark::Value;
        if let Self::Keep(node, Span { range: Some(allowed), .. }) = self.pinned(anchor)
            && !matches!(function.nodes[node], Node::Compare { .. } | Node::And(..) | Node::Not(_) | Node::IsNull(_))
            && !matches!(self, Self::Decide(_))
        {
            search.needs.push(Need { node, allowed, for_domain: false });
        }
        let room = search.room(prover);
        (0..=self.node()).rev().for_each(|id| search.visit(id, &room));
        search.needs
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mark {
    Unused,
    /// Only whether it is NULL matters.
    Nullness,
    Value,
}

struct Search<'a> {
    function: &'a Function,
    values: &'a [f64],
    marks: Vec<Mark>,
    needs: Vec<Need>,
}

impl Search<'_> {
    /// For each condition, roughly how far the vector can move before it changes.
    fn room(&self, prover: &Prover) -> Vec<f64> {
        let mut room: Vec<f64> = Vec::with_capacity(self.values.len());
        for node in &self.function.nodes {
            room.push(match *node {
                Node::Compare { gap, .. } => self.values[gap].abs() / norm(prover.gradient(gap)).max(1e-300),
                Node::Not(a) => room[a],
                Node::And(a, b) => self.reason(a, b, &room).map_or(room[a].min(room[b]), |reason| room[reason]),
                _ => f64::INFINITY,
            });
        }
        room
    }

    /// The safest of the operands that each make an AND false on their own.
    fn reason(&self, a: NodeId, b: NodeId, room: &[f64]) -> Option<NodeId> {
        [a, b].into_iter().filter(|&id| self.values[id] == 0.0).max_by(|&x, &y| room[x].total_cmp(&room[y]))
    }

    fn mark(&mut self, id: NodeId, mark: Mark) {
        if self.marks[id] < mark {
            self.marks[id] = mark;
        }
    }

    /// Keeps a node on its side of zero. `zero_with` is the side that zero itself belongs to, or 0 for neither.
    fn keep_sign(&mut self, node: NodeId, zero_with: f64, for_domain: bool) {
        let value = self.values[node];
        let side = if value == 0.0 { zero_with } else { value.signum() };
        // An integer may rest on its limit, since it cannot pass by less than 1.
        let grace = if self.function.integral[node] && side == zero_with { 0.99 } else { 0.0 };
        let low = if side < 0.0 { f64::NEG_INFINITY } else { -grace };
        let high = if side > 0.0 { f64::INFINITY } else { grace };
        self.needs.push(Need { node, allowed: Interval::new(low, high), for_domain });
    }

    fn visit(&mut self, id: NodeId, room: &[f64]) {
        let (mark, node) = (self.marks[id], self.function.nodes[id]);
        if mark == Mark::Unused {
            return;
        }
        let operands = node.operands();
        match node {
            Node::IsNull(a) => return self.mark(a, Mark::Nullness),
            Node::Select { condition, then, otherwise } => {
                self.mark(condition, Mark::Value);
                return self.mark(if self.values[condition] == 1.0 { then } else { otherwise }, mark);
            }
            Node::And(a, b) if let Some(reason) = self.reason(a, b, room) => return self.mark(reason, mark),
            Node::And(..) | Node::Greatest { .. } => {}
            _ if let Some(&null) = operands.iter().find(|&&operand| self.values[operand].is_nan()) => {
                return self.mark(null, Mark::Nullness);
            }
            Node::Compare { relation, gap, .. } if mark == Mark::Value => {
                let zero_with = match relation {
                    Relation::Above => -1.0,
                    Relation::AtLeast => 1.0,
                    Relation::Equal => 0.0,
                };
                self.keep_sign(gap, zero_with, false);
            }
            Node::Div(_, divisor) => self.keep_sign(divisor, 0.0, true),
            Node::Unary(Unary::Ln, a) | Node::Pow(a, _) => self.keep_sign(a, -1.0, true),
            Node::Unary(Unary::Power(exponent), a) if exponent < 0.0 => self.keep_sign(a, 0.0, true),
            Node::Unary(Unary::Power(exponent), a) if exponent.fract() != 0.0 => self.keep_sign(a, 1.0, true),
            Node::RelativeEntropy(p, q) => [p, q].into_iter().for_each(|a| self.keep_sign(a, 0.0, true)),
            _ => {}
        }
        operands.into_iter().for_each(|operand| self.mark(operand, mark));
    }
}
