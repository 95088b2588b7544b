//! What a proof has found of each node: it is `centre + gradient . u + remainder`, at each point `u` of the region.

use super::relax::{Operand, Tangent};
use crate::geometry::arithmetic::interval::{Interval, Span};
use crate::geometry::arithmetic::vector::LANES;
use crate::geometry::function::graph::NodeId;

/// The remainder holds every rounding error.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bound {
    pub(super) span: Span,
    /// Nothing that it reads can change, so it has the anchor's value.
    pub(super) still: bool,
    /// The range of `gradient . u`, and a bound on its size.
    pub(super) linear: Interval,
    pub(super) reach: f64,
    pub(super) remainder: Interval,
    /// This node's own step. Its slopes apply to `parents`, and its quadratic terms to `factors`.
    pub(super) tangent: Tangent,
    pub(super) parents: [NodeId; 2],
    pub(super) factors: [NodeId; 2],
}

impl Bound {
    /// A node of which only the span is known. One that may overflow may be NULL.
    #[inline(always)]
    pub(super) fn flat(span: Span) -> Self {
        let around = |span: Span, centre: f64, rest: Interval| Self {
            span,
            remainder: rest,
            tangent: Tangent { centre, rest, ..Tangent::default() },
            ..Self::default()
        };
        match span.range {
            None => around(span, f64::NAN, Interval::ZERO),
            Some(range) if range.is_finite() => {
                let centre = range.low + range.width() / 2.0;
                around(span, centre, (range + -centre).outward())
            }
            Some(_) => around(Span::ANY, 0.0, Interval::ALL),
        }
    }

    /// A bound on the size of its value, and of each of the three parts of that.
    #[inline(always)]
    pub(super) fn size(&self) -> f64 {
        self.tangent.centre.abs() + self.reach + self.remainder.magnitude()
    }

    /// How far it can be from its value at the centre.
    #[inline(always)]
    pub(super) fn deviation(&self) -> Interval {
        self.span.range.map_or(Interval::ZERO, |range| range + -self.tangent.centre)
    }

    /// `None` if it is NULL throughout.
    #[inline(always)]
    pub(super) fn operand(&self) -> Option<Operand> {
        let centre = self.tangent.centre;
        self.span.range.map(|range| Operand { centre, range: range.hull(Interval::point(centre)) })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Bounds {
    /// During a proof, those that it has yet to reach are left over from the last.
    pub(super) nodes: Vec<Bound>,
    /// So many groups of slopes for each of the function's nodes. They stay zero beyond its `dimensions`, and for a
    /// node that has no tangent.
    gradients: Vec<[f64; LANES]>,
    groups: usize,
    pub(super) dimensions: usize,
    /// The slopes of each node that has more parents than its tangent can hold.
    pub(super) many_slopes: Vec<(NodeId, Vec<(NodeId, f64)>)>,
}

impl Bounds {
    pub(super) fn reset(&mut self, nodes: usize, dimensions: usize) {
        self.dimensions = dimensions;
        self.groups = dimensions.div_ceil(LANES);
        self.gradients.clear();
        self.gradients.resize(nodes * self.groups, [0.0; LANES]);
        self.nodes.resize(nodes, Bound::default());
        self.many_slopes.clear();
    }

    #[inline(always)]
    pub(super) fn padded_gradient(&self, id: NodeId) -> &[f64] {
        self.gradients[id * self.groups..][..self.groups].as_flattened()
    }

    #[inline]
    pub(super) fn gradient(&self, id: NodeId) -> &[f64] {
        &self.padded_gradient(id)[..self.dimensions]
    }

    #[inline]
    pub(super) fn gradient_mut(&mut self, id: NodeId) -> &mut [f64] {
        &mut self.gradients[id * self.groups..].as_flattened_mut()[..self.dimensions]
    }

    /// Sets a node's gradient by the chain rule, from its slopes in two earlier nodes.
    #[inline(always)]
    pub(super) fn chain(&mut self, id: NodeId, [first, second]: [NodeId; 2], [p, q]: [f64; 2]) {
        let groups = self.groups;
        for group in 0..groups {
            let x = self.gradients[first * groups + group];
            let y = self.gradients[second * groups + group];
            self.gradients[id * groups + group] = std::array::from_fn(|lane| p * x[lane] + q * y[lane]);
        }
    }
}
