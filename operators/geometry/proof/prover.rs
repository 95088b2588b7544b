//! Proves what a function can be over a region.
//!
//! It bounds the nodes in order, each from its operands' bounds.

use multiversion::multiversion;

use super::bounds::{Bound, Bounds};
use super::curvature::{self, Bend, Trace};
use super::matrix;
use super::region::Region;
use super::relax::{self, Operand, Relaxed, Tangent};
use crate::geometry::arithmetic::interval::{Interval, ROUNDING, Span};
use crate::geometry::arithmetic::vector::{dot, taxicab};
use crate::geometry::function::graph::{Anchor, Function, Node, NodeId, Relation, Unary};

/// Working space for proofs, which holds the last one's results.
#[derive(Clone, Debug, Default)]
pub(crate) struct Prover {
    bounds: Bounds,
    trace: Trace,
}

/// The nodes whose deviations a step's quadratic terms multiply.
#[derive(Clone, Copy)]
enum Factors {
    Parents,
    /// A quotient's own and that of this divisor, in which much cancels.
    Quotient(Operand),
    Square(NodeId),
}

impl Prover {
    /// Bounds every node over the region. Only vectors that real data can produce are covered.
    ///
    /// The common steps are inlined, so that a bound is put together in registers and stored once.
    pub(crate) fn bound(&mut self, function: &Function, anchor: &Anchor, region: &Region) {
        bound_nodes(self, function, anchor, region);
    }

    #[inline(always)]
    fn bound_nodes(&mut self, function: &Function, anchor: &Anchor, region: &Region) {
        self.bounds.reset(function.nodes.len(), region.frame.dimensions);
        for id in 0..function.nodes.len() {
            self.step(function, id, anchor, region);
            let bound = &mut self.bounds.nodes[id];
            if function.integral[id]
                && !bound.still
                && let Some(range) = &mut bound.span.range
            {
                *range = range.within(range.whole_numbers());
            }
        }
    }

    pub(crate) fn span(&self, id: NodeId) -> Span {
        self.bounds.nodes[id].span
    }

    /// The node's value at the region's centre.
    pub(crate) fn centre(&self, id: NodeId) -> f64 {
        self.bounds.nodes[id].tangent.centre
    }

    /// The node's gradient at the region's centre, in the frame's dimensions.
    pub(crate) fn gradient(&self, id: NodeId) -> &[f64] {
        self.bounds.gradient(id)
    }

    /// The node's span over the region that was last bounded, narrowed at the price of a second pass.
    pub(crate) fn refined(&mut self, id: NodeId, region: &Region) -> Span {
        curvature::refine(&self.bounds, id, region, &mut self.trace)
    }

    /// Returns the quadratic terms of a node's remainder, and finds its [derivatives](Self::derivatives).
    pub(in crate::geometry) fn trace_back(&mut self, id: NodeId) -> Vec<Bend> {
        curvature::trace_back(&self.bounds, id, &mut self.trace);
        self.trace.bends.clone()
    }

    /// The derivative in each node of the one that was last traced back.
    pub(in crate::geometry) fn derivatives(&self) -> &[f64] {
        &self.trace.derivatives
    }

    /// For a function of a matrix: weighted gradients, the sum of whose squares a zone should keep below 1 if the node
    /// may bend by `allowed`. They take the place of its quadratic terms.
    pub(in crate::geometry) fn demands(&self, function: &Function, id: NodeId, allowed: f64) -> Vec<(f64, Vec<f64>)> {
        let Node::Matrix(of_matrix, list) = function.nodes[id] else { return Vec::new() };
        matrix::demands(of_matrix, &function.items(list), &self.bounds, allowed)
    }

    #[inline(always)]
    fn step(&mut self, function: &Function, id: NodeId, anchor: &Anchor, region: &Region) {
        let node = &function.nodes[id];
        // An operation that is named here gets code of its own, without the terms that it does not have.
        match *node {
            Node::Constant(_) | Node::Aged(_) => self.still(id, anchor),
            Node::Sum(_) | Node::Count(_) | Node::Deviation { .. } | Node::CoDeviation { .. } => {
                self.coordinates(id, node, anchor, region)
            }
            Node::Add(a, b) => self.arithmetic(id, &Node::Add(a, b), anchor, region),
            Node::Sub(a, b) if a != b => self.arithmetic(id, &Node::Sub(a, b), anchor, region),
            Node::Mul(a, b) if a != b => self.arithmetic(id, &Node::Mul(a, b), anchor, region),
            Node::Div(a, b) => self.arithmetic(id, &Node::Div(a, b), anchor, region),
            Node::Unary(Unary::Power(2.0), a) => {
                self.arithmetic(id, &Node::Unary(Unary::Power(2.0), a), anchor, region)
            }
            _ => self.rarer_step(function, id, anchor, region),
        }
    }

    #[inline(always)]
    fn rarer_step(&mut self, function: &Function, id: NodeId, anchor: &Anchor, region: &Region) {
        let node = &function.nodes[id];
        match *node {
            Node::Statistic(index) => match region.statistics.get(index).copied().flatten() {
                Some(span) => self.flatten(id, span),
                None => self.still(id, anchor),
            },
            Node::Compare { a, b, .. } if self.bounds.nodes[a].still && self.bounds.nodes[b].still => {
                self.still(id, anchor)
            }
            Node::Cleared { .. } => self.arithmetic(id, node, anchor, region),
            _ if node.operands().iter().all(|&operand| self.bounds.nodes[operand].still) => self.still(id, anchor),
            Node::Select { condition, then, otherwise } => self.select(id, [condition, then, otherwise], region),
            Node::Greatest { a, b, gap } => self.greatest(id, [a, b, gap], region),
            Node::Compare { relation, a, b, gap } => {
                let span = self.comparison(relation, [a, b, gap], region);
                self.flatten(id, span);
            }
            Node::And(a, b) => self.flatten(id, self.span(a).and(self.span(b))),
            Node::Not(a) => self.flatten(id, self.span(a).denied()),
            Node::IsNull(a) => self.flatten(id, self.span(a).null_test()),
            Node::Link(..) => self.flatten(id, Span { may_be_null: true, ..Span::exactly(0.0) }),
            Node::Matrix(of_matrix, list) => {
                self.bounds.nodes[id] = matrix::bound(id, of_matrix, &function.items(list), &mut self.bounds, region);
            }
            _ => self.arithmetic(id, node, anchor, region),
        }
    }

    /// A node that is linear in the coordinates.
    #[inline(always)]
    fn coordinates(&mut self, id: NodeId, node: &Node, anchor: &Anchor, region: &Region) {
        let gradient = self.bounds.gradient_mut(id);
        let mut moves = false;
        // What the gradient's length would be if nothing in it cancelled.
        let mut size = 0.0;
        for &(coordinate, slope) in anchor.slopes(node).iter() {
            let Some(row) = &region.frame.rows[coordinate] else { continue };
            for (sum, entry) in gradient.iter_mut().zip(row) {
                *sum += slope * entry;
            }
            size += slope.abs() * taxicab(row);
            moves = true;
        }
        if !moves {
            return self.still(id, anchor);
        }
        let anchored = anchor.values[id];
        if anchored.is_nan() {
            return self.flatten(id, Span::ANY);
        }

        let gradient = self.bounds.padded_gradient(id);
        let centre = anchored + dot(gradient, region.centre);
        let extent = region.shape.squared_radius().sqrt() + taxicab(region.centre);
        let rest = Interval::around(0.0, ROUNDING * (anchored.abs() + size * extent));
        let (linear, reach) = region.shape.reach(gradient);
        let known = if matches!(node, Node::Count(_)) { Interval::NOT_NEGATIVE } else { Interval::ALL };
        let span = Span::defined((linear + rest + centre).within(known));
        let tangent = Tangent { rest, ..Tangent::linear(centre, [0.0; 2]) };
        self.bounds.nodes[id] =
            Bound { span, still: false, linear, reach, remainder: rest, tangent, parents: [id; 2], factors: [id; 2] };
    }

    fn select(&mut self, id: NodeId, [condition, then, otherwise]: [NodeId; 3], region: &Region) {
        let condition = self.span(condition);
        if !condition.may_be_true() {
            self.same_as(id, otherwise, region)
        } else if condition.may_be_false() || condition.may_be_null {
            self.flatten(id, self.span(then).hull(self.span(otherwise)))
        } else {
            self.same_as(id, then, region)
        }
    }

    /// The second pass is made only if the first leaves it open.
    fn comparison(&mut self, relation: Relation, [a, b, gap]: [NodeId; 3], region: &Region) -> Span {
        if self.span(a).range.is_none() || self.span(b).range.is_none() {
            return Span::NULL;
        }
        // A cleared gap is defined even where its divisor is 0.
        let may_be_null = self.span(a).may_be_null || self.span(b).may_be_null;
        let compare = |gap: Span| compare(relation, Span { may_be_null: may_be_null || gap.may_be_null, ..gap });
        let plain = compare(self.span(gap));
        if plain.only().is_some() { plain } else { compare(self.refined(gap, region)) }
    }

    /// It is `b + max(gap, 0)`.
    fn greatest(&mut self, id: NodeId, [a, b, gap]: [NodeId; 3], region: &Region) {
        let left = self.span(a);
        let right = self.span(b);
        let Some(x) = left.range else { return self.same_as(id, b, region) };
        let Some(y) = right.range else { return self.same_as(id, a, region) };
        let Some(excess) = self.bounds.nodes[gap].operand().filter(|_| !self.span(gap).may_be_null) else {
            return self.flatten(id, Span { may_be_null: left.may_be_null && right.may_be_null, ..left.hull(right) });
        };
        if excess.range.low >= 0.0 {
            return self.same_as(id, a, region);
        }
        if excess.range.high <= 0.0 {
            return self.same_as(id, b, region);
        }
        let ramp = relax::ramp(excess);
        let tangent = Tangent { centre: self.centre(b) + ramp.centre, slopes: [1.0, ramp.slopes[0]], ..ramp };
        let span = Span::defined(Interval::new(x.low.max(y.low), x.high.max(y.high)));
        self.compose(id, (span, Some(tangent)), [b, gap], Factors::Parents, region)
    }

    fn same_as(&mut self, id: NodeId, parent: NodeId, region: &Region) {
        let tangent = Tangent::linear(self.centre(parent), [1.0, 0.0]);
        self.compose(id, (self.span(parent), Some(tangent)), [parent; 2], Factors::Parents, region)
    }

    /// A node of one operand has it as both of its parents.
    #[inline(always)]
    fn arithmetic(&mut self, id: NodeId, node: &Node, anchor: &Anchor, region: &Region) {
        let operands = node.operands();
        let parents = [operands[0], operands[operands.len() - 1]];
        let first = &self.bounds.nodes[parents[0]];
        let last = &self.bounds.nodes[parents[1]];
        // Even at rest, a cleared gap does not tell its comparison to the last digit.
        if first.still && last.still && !matches!(node, Node::Cleared { .. }) {
            return self.still(id, anchor);
        }
        let (Some(x), Some(y)) = (first.operand(), last.operand()) else { return self.flatten(id, Span::NULL) };
        if !x.range.is_finite() || !y.range.is_finite() {
            return self.flatten(id, Span::ANY);
        }
        let (mut span, tangent) = relax::node(node, x, y);
        // A clamp does not round.
        if !matches!(node, Node::Bounded(..)) {
            span.range = span.range.map(Interval::outward);
        }
        span.may_be_null |= first.span.may_be_null | last.span.may_be_null;
        match *node {
            Node::Div(..) => self.compose(id, (span, tangent), parents, Factors::Quotient(y), region),
            Node::GeometricMean { imbalance, .. } => {
                // One that is known only by its span is not measured from 0.
                let tangent = tangent.filter(|_| self.centre(imbalance) == 0.0);
                self.compose(id, (span, tangent), parents, Factors::Square(imbalance), region);
            }
            _ => self.compose(id, (span, tangent), parents, Factors::Parents, region),
        }
    }

    /// Chains a node's own step to the bounds of its parents.
    #[inline(always)]
    fn compose(
        &mut self,
        id: NodeId,
        (span, tangent): Relaxed,
        parents: [NodeId; 2],
        factors: Factors,
        region: &Region,
    ) {
        let Some(natural) = span.range.filter(|range| range.is_finite()) else { return self.flatten(id, span) };
        let Some(mut tangent) = tangent else { return self.flatten(id, span) };
        self.bounds.chain(id, parents, tangent.slopes);
        let (linear, reach) = region.shape.reach(self.bounds.padded_gradient(id));

        let a = &self.bounds.nodes[parents[0]];
        let b = &self.bounds.nodes[parents[1]];
        let [p, q] = tangent.slopes;
        let inherited = a.remainder * p + b.remainder * q;
        let noise = ROUNDING * (p.abs() * a.size() + q.abs() * b.size() + natural.magnitude());

        let (factors, quadratic) = match factors {
            _ if tangent.is_straight() => (parents, Interval::ZERO),
            Factors::Parents => (parents, tangent.quadratic(a.deviation(), b.deviation())),
            Factors::Quotient(divisor) => {
                let stretch = divisor.range.reciprocal() * divisor.centre;
                let own = ((linear + inherited).widened(noise) * stretch).outward();
                ([id, parents[1]], tangent.quadratic(own, b.deviation()))
            }
            Factors::Square(root) => ([root; 2], tangent.xx * self.bounds.nodes[root].deviation().square()),
        };
        tangent.rest = tangent.rest.widened(noise + ROUNDING * quadratic.magnitude());

        let remainder = inherited + quadratic + tangent.rest;
        let range = linear + remainder + tangent.centre;
        if !range.is_finite() {
            self.bounds.gradient_mut(id).fill(0.0);
            return self.flatten(id, span);
        }
        let span = Span { range: Some(natural.within(range)), ..span };
        self.bounds.nodes[id] = Bound { span, still: false, linear, reach, remainder, tangent, parents, factors };
    }

    /// A node of which only the span is known.
    #[inline(always)]
    fn flatten(&mut self, id: NodeId, span: Span) {
        self.bounds.nodes[id] = Bound::flat(span);
    }

    /// A node that reads nothing that can change.
    #[inline(always)]
    fn still(&mut self, id: NodeId, anchor: &Anchor) {
        self.flatten(id, Span::exactly(anchor.values[id]));
        self.bounds.nodes[id].still = true;
    }
}

/// Nothing is fused or reordered, so every processor gives the same bounds.
#[multiversion(targets("x86_64+avx2"))]
fn bound_nodes(prover: &mut Prover, function: &Function, anchor: &Anchor, region: &Region) {
    prover.bound_nodes(function, anchor, region);
}

/// What a comparison can be, from the difference of its two sides.
fn compare(relation: Relation, gap: Span) -> Span {
    let Some(range) = gap.range else { return Span::NULL };
    let truth = relation.over(range);
    Span::truth(truth != Some(true), truth != Some(false), gap.may_be_null)
}
