//! Proves what a function can be over a region.
//!
//! Each node is bounded as `centre + gradient . u + remainder`, with every rounding error put in the remainder.

use super::region::{Region, dot};
use super::relax::{self, Operand, Relaxed, Tangent};
use crate::geometry::arithmetic::interval::{Interval, ROUNDING, Span};
use crate::geometry::function::graph::{Anchor, Function, Node, NodeId, Relation, Unary};

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::geometry) struct Bound {
    pub(in crate::geometry) span: Span,
    /// Nothing that it reads can change, so it has the anchor's value.
    pub(in crate::geometry) still: bool,
    /// The range of `gradient . u`, and a bound on its size.
    pub(in crate::geometry) linear: Interval,
    pub(in crate::geometry) reach: f64,
    pub(in crate::geometry) remainder: Interval,
    /// This node's own step. Its slopes apply to `parents`, and its quadratic terms to `factors`.
    pub(in crate::geometry) tangent: Tangent,
    pub(in crate::geometry) parents: [NodeId; 2],
    pub(in crate::geometry) factors: [NodeId; 2],
}

/// Working space for proofs, which holds the last one's results.
#[derive(Clone, Debug, Default)]
pub(crate) struct Prover {
    pub(in crate::geometry) bounds: Vec<Bound>,
    pub(in crate::geometry) adjoints: Vec<f64>,
    gradients: Vec<f64>,
    pub(in crate::geometry) dimensions: usize,
}

impl Prover {
    /// Bounds every node over the region. Only vectors that real data can produce are covered.
    pub(crate) fn bound(&mut self, function: &Function, anchor: &Anchor, region: &Region) {
        self.dimensions = region.frame.dimensions;
        self.gradients.clear();
        self.gradients.resize(function.nodes.len() * self.dimensions, 0.0);
        self.bounds.clear();
        for (id, node) in function.nodes.iter().enumerate() {
            let mut bound = self.step(id, node, anchor, region);
            if let (Some(range), true, false) = (&mut bound.span.range, function.integral[id], bound.still) {
                *range = range.within(Interval::new(range.low.ceil(), range.high.floor()));
            }
            self.bounds.push(bound);
        }
    }

    pub(crate) fn span(&self, id: NodeId) -> Span {
        self.bounds[id].span
    }

    /// The node's value at the region's centre.
    pub(crate) fn centre(&self, id: NodeId) -> f64 {
        self.bounds[id].tangent.centre
    }

    /// The node's gradient at the region's centre, in the frame's dimensions.
    pub(crate) fn gradient(&self, id: NodeId) -> &[f64] {
        &self.gradients[id * self.dimensions..][..self.dimensions]
    }

    fn step(&mut self, id: NodeId, node: &Node, anchor: &Anchor, region: &Region) -> Bound {
        let still = || Bound { still: true, ..flat(Span::exactly(anchor.values[id])) };
        match *node {
            Node::Constant(_) => still(),
            Node::Statistic(index) => region.statistics.get(index).copied().flatten().map_or_else(still, flat),
            Node::Sum(_) | Node::Count(_) | Node::Deviation { .. } | Node::CoDeviation { .. } => {
                self.coordinates(id, node, anchor, region).unwrap_or_else(still)
            }
            _ if node.operands().iter().all(|&operand| self.bounds[operand].still) => still(),
            Node::Select { condition, then, otherwise } => {
                let condition = self.span(condition);
                match (condition.may_be_true(), condition.may_be_false() || condition.may_be_null) {
                    (true, true) => flat(self.span(then).hull(self.span(otherwise))),
                    (true, false) => self.same_as(id, then, region),
                    (false, _) => self.same_as(id, otherwise, region),
                }
            }
            Node::Greatest { a, b, gap } => self.greatest(id, [a, b, gap], region),
            Node::Compare { relation, a, b, gap } => {
                if self.span(a).range.is_none() || self.span(b).range.is_none() {
                    return flat(Span::NULL);
                }
                let plain = compare(relation, self.span(gap));
                flat(if plain.only().is_some() { plain } else { compare(relation, self.refined(gap, region)) })
            }
            Node::And(a, b) => {
                let (a, b) = (self.span(a), self.span(b));
                let undecided = |x: Span, y: Span| x.may_be_null && (y.may_be_null || y.may_be_true());
                let may_be_null = undecided(a, b) || undecided(b, a);
                flat(Span::truth(a.may_be_false() || b.may_be_false(), a.may_be_true() && b.may_be_true(), may_be_null))
            }
            Node::Not(a) => {
                let a = self.span(a);
                flat(Span::truth(a.may_be_true(), a.may_be_false(), a.may_be_null))
            }
            Node::IsNull(a) => flat(Span::truth(self.span(a).range.is_some(), self.span(a).may_be_null, false)),
            _ => self.arithmetic(id, node, region),
        }
    }

    /// A node that is linear in the coordinates, unless none of them can change.
    fn coordinates(&mut self, id: NodeId, node: &Node, anchor: &Anchor, region: &Region) -> Option<Bound> {
        let gradient = &mut self.gradients[id * self.dimensions..][..self.dimensions];
        let (mut moves, mut size) = (false, 0.0);
        for (coordinate, slope) in anchor.slopes(node) {
            if let Some(row) = &region.frame.rows[coordinate] {
                gradient.iter_mut().zip(row).for_each(|(sum, entry)| *sum += slope * entry);
                size += slope.abs() * row.iter().map(|entry| entry.abs()).sum::<f64>();
                moves = true;
            }
        }
        if !moves {
            return None;
        } else if anchor.values[id].is_nan() {
            return Some(flat(Span::ANY));
        }
        let centre = anchor.values[id] + dot(gradient, region.centre);
        let extent = region.shape.squared_radius().sqrt() + region.centre.iter().map(|u| u.abs()).sum::<f64>();
        let rest = Interval::around(0.0, ROUNDING * (anchor.values[id].abs() + size * extent));
        let (linear, reach) = region.shape.reach(gradient);
        let known = if matches!(node, Node::Count(_)) { Interval::NOT_NEGATIVE } else { Interval::ALL };
        let span = Span::defined((linear + rest + centre).within(known));
        let tangent = Tangent { rest, ..Tangent::linear(centre, [0.0; 2]) };
        Some(Bound { span, still: false, linear, reach, remainder: rest, tangent, parents: [id; 2], factors: [id; 2] })
    }

    fn arithmetic(&mut self, id: NodeId, node: &Node, region: &Region) -> Bound {
        let operands = node.operands();
        let parents = [operands[0], operands[operands.len() - 1]];
        let (Some(x), Some(y)) = (self.operand(parents[0]), self.operand(parents[1])) else { return flat(Span::NULL) };
        if !x.range.is_finite() || !y.range.is_finite() {
            return flat(Span::ANY);
        }
        let linear = |range, centre, slopes| (Span::defined(range), Some(Tangent::linear(centre, slopes)));
        let (mut span, tangent): Relaxed = match *node {
            Node::Add(..) => linear(x.range + y.range, x.centre + y.centre, [1.0, 1.0]),
            Node::Sub(a, b) if a == b => (Span::exactly(0.0), None),
            Node::Sub(..) => linear(x.range - y.range, x.centre - y.centre, [1.0, -1.0]),
            Node::Mul(a, b) if a == b => relax::unary(Unary::Power(2.0), x),
            Node::Mul(..) => {
                let tangent = Tangent::linear(x.centre * y.centre, [y.centre, x.centre]);
                (Span::defined(x.range * y.range), Some(Tangent { xy: Interval::point(1.0), ..tangent }))
            }
            Node::Div(..) if y.range == Interval::ZERO => (Span::NULL, None),
            Node::Div(..) if y.range.contains(0.0) => (Span::ANY, None),
            Node::Div(..) => {
                let (quotient, inverse) = (x.centre / y.centre, 1.0 / y.centre);
                let tangent = Tangent::linear(quotient, [inverse, -quotient * inverse]);
                let xy = Interval::point(-inverse);
                (Span::defined(x.range * y.range.reciprocal()), Some(Tangent { xy, ..tangent }))
            }
            Node::Pow(..) => relax::pow(x, y),
            Node::RelativeEntropy(..) => relax::relative_entropy(x, y),
            Node::Unary(function, _) => relax::unary(function, x),
            Node::Bounded(_, known) => linear(x.range.within(known), x.centre, [1.0, 0.0]),
            _ => (Span::ANY, None),
        };
        if !matches!(node, Node::Bounded(..)) {
            span.range = span.range.map(Interval::outward);
        }
        span.may_be_null |= parents.iter().any(|&parent| self.span(parent).may_be_null);
        let divisor = matches!(node, Node::Div(..)).then_some(y);
        self.compose(id, (span, tangent), parents, divisor, region)
    }

    fn greatest(&mut self, id: NodeId, [a, b, gap]: [NodeId; 3], region: &Region) -> Bound {
        let (left, right) = (self.span(a), self.span(b));
        match (left.range, right.range, self.operand(gap)) {
            (None, ..) => self.same_as(id, b, region),
            (_, None, _) => self.same_as(id, a, region),
            (Some(x), Some(y), Some(excess)) if !self.span(gap).may_be_null => {
                if excess.range.low >= 0.0 || excess.range.high <= 0.0 {
                    return self.same_as(id, if excess.range.low >= 0.0 { a } else { b }, region);
                }
                let ramp = relax::ramp(excess);
                let tangent = Tangent { centre: self.centre(b) + ramp.centre, slopes: [1.0, ramp.slopes[0]], ..ramp };
                let span = Span::defined(Interval::new(x.low.max(y.low), x.high.max(y.high)));
                self.compose(id, (span, Some(tangent)), [b, gap], None, region)
            }
            _ => flat(Span { may_be_null: left.may_be_null && right.may_be_null, ..left.hull(right) }),
        }
    }

    fn same_as(&mut self, id: NodeId, parent: NodeId, region: &Region) -> Bound {
        let tangent = Tangent::linear(self.centre(parent), [1.0, 0.0]);
        self.compose(id, (self.span(parent), Some(tangent)), [parent; 2], None, region)
    }

    fn operand(&self, id: NodeId) -> Option<Operand> {
        let centre = self.centre(id);
        self.span(id).range.map(|range| Operand { centre, range: range.hull(Interval::point(centre)) })
    }

    /// How far a node can be from its value at the centre.
    pub(in crate::geometry) fn deviation(&self, id: NodeId) -> Interval {
        self.span(id).range.map_or(Interval::ZERO, |range| range + -self.centre(id))
    }

    /// Chains a node's own step to the bounds of its parents.
    fn compose(
        &mut self,
        id: NodeId,
        (span, tangent): Relaxed,
        parents: [NodeId; 2],
        divisor: Option<Operand>,
        region: &Region,
    ) -> Bound {
        let (Some(natural), Some(mut tangent)) = (span.range.filter(|range| range.is_finite()), tangent) else {
            return flat(span);
        };
        let (width, [p, q]) = (self.dimensions, tangent.slopes);
        let (earlier, own) = self.gradients.split_at_mut(id * width);
        let inputs = earlier[parents[0] * width..][..width].iter().zip(&earlier[parents[1] * width..][..width]);
        own.iter_mut().zip(inputs).for_each(|(slope, (x, y))| *slope = p * x + q * y);
        let (linear, reach) = region.shape.reach(&own[..width]);

        let [a, b] = parents.map(|parent| &self.bounds[parent]);
        let size = |bound: &Bound| bound.tangent.centre.abs() + bound.reach + bound.remainder.magnitude();
        let inherited = a.remainder * p + b.remainder * q;
        let (mut x, y) = (self.deviation(parents[0]), self.deviation(parents[1]));
        let mut factors = parents;
        let noise = ROUNDING * (p.abs() * size(a) + q.abs() * size(b) + natural.magnitude());
        if let Some(divisor) = divisor {
            // A quotient's remainder is its own deviation times the divisor's, in which much cancels.
            x = ((linear + inherited).widened(noise) * (divisor.range.reciprocal() * divisor.centre)).outward();
            factors[0] = id;
        }
        let mut quadratic = tangent.xx * x.square() + tangent.xy * (x * y) + tangent.yy * y.square();
        if tangent.convex {
            quadratic.low = quadratic.low.max(0.0);
        }
        tangent.rest = tangent.rest.widened(noise + ROUNDING * quadratic.magnitude());
        let remainder = inherited + quadratic + tangent.rest;
        let range = linear + remainder + tangent.centre;
        if !range.is_finite() {
            self.gradients[id * width..][..width].fill(0.0);
            return flat(span);
        }
        let span = Span { range: Some(natural.within(range)), ..span };
        Bound { span, still: false, linear, reach, remainder, tangent, parents, factors }
    }
}

/// A node of which only the span is known. One that may overflow may be NULL.
fn flat(span: Span) -> Bound {
    let (span, centre, rest) = match span.range {
        None => (span, f64::NAN, Interval::ZERO),
        Some(range) if range.is_finite() => {
            let centre = range.low + range.width() / 2.0;
            (span, centre, (range + -centre).outward())
        }
        Some(_) => (Span::ANY, 0.0, Interval::ALL),
    };
    Bound { span, remainder: rest, tangent: Tangent { centre, rest, ..Tangent::default() }, ..Bound::default() }
}

fn compare(relation: Relation, gap: Span) -> Span {
    let Some(Interval { low, high }) = gap.range else { return Span::NULL };
    let (always, never) = match relation {
        Relation::Above => (low > 0.0, high <= 0.0),
        Relation::AtLeast => (low >= 0.0, high < 0.0),
        Relation::Equal => (low == 0.0 && high == 0.0, low > 0.0 || high < 0.0),
    };
    Span::truth(!always, !never, gap.may_be_null)
}
