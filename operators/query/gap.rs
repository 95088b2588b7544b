//! The node by whose sign a comparison is proved.
//!
//! A ratio bends even where its value stays the same, and so would confine a zone for no reason. Where one is compared
//! with a constant, the gap is therefore cleared of the divisor: `a / b > c` is proved as `a - c b > 0`.

use std::ops::Range;

use super::builder::ModelBuilder;
use crate::geometry::{Node, NodeId, Relation, Unary};

/// A ratio is sought only through so few steps, and with constants of such sizes, that all their rounding is within what
/// a bound allows for.
const MOST_STEPS: usize = 4;
const ORDINARY: Range<f64> = 1e-50..1e50;

/// A node, and the constant that it is compared with.
#[derive(Clone, Copy)]
struct Test {
    value: NodeId,
    level: f64,
}

impl ModelBuilder<'_> {
    pub(super) fn gap(&mut self, relation: Relation, a: NodeId, b: NodeId) -> NodeId {
        let cleared = match (self.as_constant(a), self.as_constant(b)) {
            _ if relation == Relation::Equal => None,
            (None, Some(level)) => self.cleared(Test { value: a, level }, 1.0),
            (Some(level), None) => self.cleared(Test { value: b, level }, -1.0),
            _ => None,
        };
        self.node(cleared.unwrap_or(Node::Sub(a, b)))
    }

    /// A gap that has `sign` where a value is above its level, if the value comes down to a ratio.
    fn cleared(&self, test: Test, sign: f64) -> Option<Node> {
        let tests = std::iter::successors(Some(test), |&test| self.unwrapped(test)).take(1 + MOST_STEPS);
        let Test { value, level } = tests.take_while(|test| ORDINARY.contains(&test.level.abs())).last()?;
        match self.get(value) {
            Node::Div(a, b) if self.as_constant(b).is_none() => {
                Some(Node::Cleared { a, b, weights: [sign, -sign * level] })
            }
            _ => None,
        }
    }

    /// A test of the value's operand that comes out the same wherever the value is defined.
    fn unwrapped(&self, Test { value, level }: Test) -> Option<Test> {
        let positive = |id: NodeId| self.as_constant(id).filter(|constant| ORDINARY.contains(constant));
        let (value, level) = match self.get(value) {
            Node::Mul(a, b) if let Some(factor) = positive(b) => (a, level / factor),
            Node::Mul(a, b) if let Some(factor) = positive(a) => (b, level / factor),
            Node::Div(a, b) if let Some(divisor) = positive(b) => (a, level * divisor),
            Node::Unary(Unary::Power(0.5), a) if level > 0.0 => (a, level * level),
            Node::Bounded(a, range) if range.low < level && level < range.high => (a, level),
            Node::Select { then, otherwise, .. } if self.as_constant(otherwise).is_some_and(f64::is_nan) => {
                (then, level)
            }
            _ => return None,
        };
        Some(Test { value, level })
    }
}
