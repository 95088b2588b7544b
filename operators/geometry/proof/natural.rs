//! Bounds a function over a box by interval arithmetic alone.
//!
//! That is many times quicker than a [`Prover`](super::prover::Prover), and nearly as tight where little cancels, as in
//! ratios of counts. So it is worth trying first. It knows only the commonest operations, and nothing of NULL.

use super::relax::{signed_weights, sum_of_terms};
use crate::geometry::arithmetic::interval::{Interval, Span, greatest, least};
use crate::geometry::function::graph::{Function, Node, NodeId, Relation, Unary};

const FALSE: Interval = Interval::point(0.0);
const TRUE: Interval = Interval::point(1.0);
const EITHER: Interval = Interval::new(0.0, 1.0);
/// Of a node that may be anything, NULL too.
const UNKNOWN: Interval = Interval::ALL;

/// Working space, which holds the last results.
#[derive(Debug, Default)]
pub(in crate::geometry) struct Natural {
    /// For each node: a finite range in which it is never NULL, or else [`UNKNOWN`].
    ranges: Vec<Interval>,
    values: Vec<f64>,
    derivatives: Vec<f64>,
}

impl Natural {
    /// All that a node can be while each coordinate is in its range. `None` if an operation before it needs a prover.
    pub(in crate::geometry) fn bound(
        &mut self,
        function: &Function,
        result: NodeId,
        range_of: impl Fn(usize) -> Interval,
    ) -> Option<Span> {
        self.ranges.resize(result + 1, UNKNOWN);
        let ranges = &mut self.ranges[..];
        for (id, node) in function.nodes[..=result].iter().enumerate() {
            let range = match *node {
                Node::Constant(value) => Interval::point(value),
                Node::Sum(x) | Node::Count(x) => range_of(x),
                Node::Add(a, b) => (ranges[a] + ranges[b]).outward(),
                Node::Sub(a, b) => (ranges[a] - ranges[b]).outward(),
                Node::Mul(a, b) => product(ranges[a], ranges[b]).outward(),
                Node::Div(_, b) if ranges[b].contains(0.0) => UNKNOWN,
                Node::Div(a, b) => {
                    product(ranges[a], Interval::new(1.0 / ranges[b].high, 1.0 / ranges[b].low)).outward()
                }
                Node::Unary(Unary::Power(2.0), a) => ranges[a].square().outward(),
                Node::Select { condition, then, otherwise } => {
                    choose(ranges[condition], ranges[then], ranges[otherwise])
                }
                Node::Cleared { a, b, weights } => cleared(ranges[a], ranges[b], weights),
                Node::Compare { a, b, .. } if ranges[a] == UNKNOWN || ranges[b] == UNKNOWN => UNKNOWN,
                Node::Compare { relation, gap, .. } => compare(relation, ranges[gap]),
                Node::And(a, b) if ranges[a] == FALSE || ranges[b] == FALSE => FALSE,
                Node::And(a, b) => ranges[a] * ranges[b],
                Node::Not(a) => TRUE - ranges[a],
                Node::IsNull(a) if ranges[a] == UNKNOWN => EITHER,
                Node::IsNull(_) => FALSE,
                _ => return None,
            };
            ranges[id] = if range.is_finite() { range } else { UNKNOWN };
        }
        Some(if ranges[result] == UNKNOWN { Span::ANY } else { Span::defined(ranges[result]) })
    }

    /// If the last bound left just one comparison open, and no more than that: the difference of its sides.
    pub(in crate::geometry) fn open_gap(&self, function: &Function) -> Option<NodeId> {
        let open = |(node, &range): (&Node, &Interval)| match *node {
            Node::Compare { gap, .. } if range != TRUE && range != FALSE => Some(gap),
            _ => None,
        };
        let mut gaps = function.nodes.iter().zip(&self.ranges).filter_map(open);
        gaps.next().filter(|&gap| self.ranges[gap] != UNKNOWN && gaps.next().is_none())
    }

    /// Roughly what each node that was last bounded is at a point. Like the slopes, it serves a search and no proof.
    pub(in crate::geometry) fn evaluate(&mut self, function: &Function, point: impl Fn(usize) -> f64) -> &[f64] {
        self.values.resize(self.ranges.len(), 0.0);
        let values = &mut self.values[..];
        for (id, node) in function.nodes[..values.len()].iter().enumerate() {
            values[id] = match *node {
                Node::Sum(x) | Node::Count(x) => point(x),
                _ => node.apply(|operand| values[operand]),
            };
        }
        values
    }

    /// Visits the parts of a node's slope in each coordinate, at the point that was last evaluated.
    pub(in crate::geometry) fn slopes(
        &mut self,
        function: &Function,
        result: NodeId,
        mut visit: impl FnMut(usize, f64),
    ) {
        let values = &self.values;
        self.derivatives.clear();
        self.derivatives.resize(result + 1, 0.0);
        self.derivatives[result] = 1.0;
        for id in (0..=result).rev() {
            let derivative = self.derivatives[id];
            let [(a, along_a), (b, along_b)] = match function.nodes[id] {
                _ if derivative == 0.0 => continue,
                Node::Add(a, b) => [(a, 1.0), (b, 1.0)],
                Node::Sub(a, b) => [(a, 1.0), (b, -1.0)],
                Node::Mul(a, b) => [(a, values[b]), (b, values[a])],
                Node::Div(a, b) => [(a, 1.0 / values[b]), (b, -values[id] / values[b])],
                Node::Cleared { a, b, weights: [p, q] } => [(a, p * values[b].signum()), (b, q * values[b].signum())],
                Node::Unary(Unary::Power(2.0), a) => [(a, values[a]); 2],
                Node::Select { condition, then, .. } if values[condition] == 1.0 => [(then, 0.5); 2],
                Node::Select { otherwise, .. } => [(otherwise, 0.5); 2],
                Node::Sum(x) | Node::Count(x) => {
                    visit(x, derivative);
                    continue;
                }
                _ => continue,
            };
            self.derivatives[a] += derivative * along_a;
            self.derivatives[b] += derivative * along_b;
        }
    }
}

/// As `a * b` but with no branch, and only so far as that is finite: otherwise it may be NaN.
#[inline(always)]
fn product(a: Interval, b: Interval) -> Interval {
    let [p, q, r, s] = [a.low * b.low, a.high * b.high, a.low * b.high, a.high * b.low];
    Interval::new(least(least(p, q), least(r, s)), greatest(greatest(p, q), greatest(r, s)))
}

#[inline]
fn cleared(a: Interval, b: Interval, weights: [f64; 2]) -> Interval {
    let Some([p, q]) = signed_weights(weights, b) else { return UNKNOWN };
    let (range, doubt) = sum_of_terms(a * p, b * q);
    range.widened(doubt)
}

#[inline]
fn choose(condition: Interval, then: Interval, otherwise: Interval) -> Interval {
    match condition {
        TRUE => then,
        FALSE => otherwise,
        _ => then.hull(otherwise),
    }
}

#[inline]
fn compare(relation: Relation, gap: Interval) -> Interval {
    match relation.over(gap) {
        _ if gap == UNKNOWN => UNKNOWN,
        Some(truth) => Interval::point(truth.into()),
        None => EITHER,
    }
}
