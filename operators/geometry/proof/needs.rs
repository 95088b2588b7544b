//! The limits on a function's nodes that together keep a goal met near the anchor.
//!
//! They guide a search, and prove nothing.

use super::goal::Goal;
use super::prover::Prover;
use crate::geometry::arithmetic::interval::{Interval, Span};
use crate::geometry::arithmetic::vector::norm;
use crate::geometry::function::graph::{Anchor, Function, Node, NodeId, Relation, Unary};

/// An integer may rest on its limit and be allowed this far past it, since it cannot pass by less than 1.
const INTEGER_GRACE: f64 = 0.99;
/// Stands in for the slope of a comparison that nothing moves, so that its room is huge and never NaN.
const LEAST_SLOPE: f64 = 1e-300;

/// A limit on one node's value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Need {
    pub(crate) node: NodeId,
    pub(crate) allowed: Interval,
    /// It only keeps some operation defined, or undefined.
    pub(crate) for_domain: bool,
}

impl Need {
    /// `prover` holds the gradients at the anchor.
    pub(crate) fn all(goal: Goal, function: &Function, anchor: &Anchor, prover: &Prover) -> Vec<Self> {
        let marks = vec![Mark::Unused; function.nodes.len()];
        let mut search = Search { function, values: &anchor.values, needs: Vec::new(), marks };
        search.marks[goal.node()] = Mark::Value;
        // A condition's limits are those of its comparisons, which the search finds.
        let is_condition = matches!(goal, Goal::Decide(_))
            || matches!(
                function.nodes[goal.node()],
                Node::Compare { .. } | Node::And(..) | Node::Not(_) | Node::IsNull(_)
            );
        if !is_condition && let Goal::Keep(node, Span { range: Some(allowed), .. }) = goal.pinned(anchor) {
            search.needs.push(Self { node, allowed, for_domain: false });
        }
        let room = search.room(prover);
        for id in (0..=goal.node()).rev() {
            search.visit(id, &room);
        }
        search.needs
    }

    /// How far a value is inside the limit.
    pub(crate) fn margin(&self, value: f64) -> f64 {
        (value - self.allowed.low).min(self.allowed.high - value).max(0.0)
    }
}

/// How much of a node the goal depends on, from the least.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mark {
    Unused,
    /// Only whether it is NULL matters.
    Nullness,
    Value,
}

/// Goes from the goal's node to earlier ones, so a node's mark is final when it is visited.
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
                Node::Compare { gap, .. } => self.values[gap].abs() / norm(prover.gradient(gap)).max(LEAST_SLOPE),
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
        let grace = if self.function.integral[node] && side == zero_with { INTEGER_GRACE } else { 0.0 };
        let low = if side < 0.0 { f64::NEG_INFINITY } else { -grace };
        let high = if side > 0.0 { f64::INFINITY } else { grace };
        self.needs.push(Need { node, allowed: Interval::new(low, high), for_domain });
    }

    /// Keeps a node between -1 and 1, or beyond the one that it is beyond.
    fn keep_side_of_one(&mut self, node: NodeId) {
        let value = self.values[node];
        let beyond = Interval::between(value.signum(), value * f64::INFINITY);
        let allowed = if value.abs() <= 1.0 { Interval::around(0.0, 1.0) } else { beyond };
        self.needs.push(Need { node, allowed, for_domain: true });
    }

    fn visit(&mut self, id: NodeId, room: &[f64]) {
        let mark = self.marks[id];
        let node = self.function.nodes[id];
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
            Node::Unary(Unary::Acos, a) => self.keep_side_of_one(a),
            // An angle jumps where y changes sign and x is negative.
            Node::Atan2(y, x) if self.values[x] < self.values[y].abs() => self.keep_sign(y, 0.0, true),
            Node::Atan2(_, x) => self.keep_sign(x, 0.0, true),
            Node::GeometricMean { a, b, .. } => {
                self.keep_sign(a, 1.0, true);
                self.keep_sign(b, 1.0, true);
            }
            Node::RelativeEntropy(p, q) => {
                self.keep_sign(p, 0.0, true);
                self.keep_sign(q, 0.0, true);
            }
            _ => {}
        }
        for &operand in operands.iter() {
            self.mark(operand, mark);
        }
    }
}
