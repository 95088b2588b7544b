//! A second pass over a proof, from a result back to the coordinates.
//!
//! A result's remainder is the sum of each step's own remainder times the result's derivative in that step. The
//! first pass lets every step be at its worst at once. Here they share one ball, which matters in a sum of many terms.

use super::bounds::Bounds;
use super::region::Region;
use crate::geometry::arithmetic::interval::{Interval, Span};
use crate::geometry::arithmetic::vector::{SLACK, add_row_sums};
use crate::geometry::function::graph::NodeId;

/// The product of two nodes' deviations, as it enters a result's remainder.
#[derive(Clone, Copy, Debug)]
pub(in crate::geometry) struct Bend {
    pub(in crate::geometry) coefficient: Interval,
    pub(in crate::geometry) factors: [NodeId; 2],
    /// Whether it can help to lower, and to raise, the result.
    lowers: bool,
    raises: bool,
}

/// A result's remainder, as its quadratic terms and the rest.
pub(super) struct Remainder {
    pub(super) bends: Vec<Bend>,
    rest: Interval,
}

/// Also sets `derivatives` to those of `result` in each node.
pub(super) fn trace_back(bounds: &Bounds, result: NodeId, derivatives: &mut Vec<f64>) -> Remainder {
    derivatives.clear();
    derivatives.resize(bounds.nodes.len(), 0.0);
    derivatives[result] = 1.0;
    let mut remainder = Remainder { bends: Vec::new(), rest: Interval::ZERO };
    for id in (0..=result).rev() {
        let bound = &bounds.nodes[id];
        let derivative = derivatives[id];
        if derivative == 0.0 || bound.still {
            continue;
        }
        let tangent = &bound.tangent;
        for (&parent, slope) in bound.parents.iter().zip(tangent.slopes) {
            derivatives[parent] += derivative * slope;
        }
        for &(parent, slope) in bounds.many_slopes.iter().filter(|(own, _)| *own == id).flat_map(|(_, slopes)| slopes) {
            derivatives[parent] += derivative * slope;
        }
        remainder.rest = remainder.rest + tangent.rest * derivative;

        let lowers = !tangent.convex || derivative < 0.0;
        let raises = !tangent.convex || derivative > 0.0;
        let [x, y] = bound.factors;
        for (coefficient, factors) in [(tangent.xx, [x, x]), (tangent.xy, [x, y]), (tangent.yy, [y, y])] {
            if coefficient != Interval::ZERO && factors.iter().all(|&factor| !bounds.nodes[factor].still) {
                remainder.bends.push(Bend { coefficient: coefficient * derivative, factors, lowers, raises });
            }
        }
    }
    remainder
}

/// The result's span, narrowed by bounding its quadratic terms together with Gershgorin's circles.
pub(super) fn refine(bounds: &Bounds, result: NodeId, region: &Region, derivatives: &mut Vec<f64>) -> Span {
    let bound = &bounds.nodes[result];
    let span = bound.span;
    let Some(range) = span.range.filter(|range| range.is_finite() && bounds.dimensions > 1) else { return span };
    let Remainder { bends, rest } = trace_back(bounds, result, derivatives);

    // The forward pass rounded each gradient, by no more than the `rest` of its step allows for.
    let mut rest = rest.widened(SLACK * bound.reach);
    // Diagonal forms that bound how far the bends together lower and raise the result.
    let mut down = vec![0.0; bounds.dimensions];
    let mut up = vec![0.0; bounds.dimensions];
    for bend in &bends {
        rest = rest + bend.beyond_gradients(bounds);
        bend.add_gradients(bounds, &mut down, &mut up);
    }
    // A sum keeps any NaN, which `max` would drop.
    if !(down.iter().chain(&up).sum::<f64>().is_finite() && rest.is_finite()) {
        return span;
    }

    let worst = |form: &[f64]| form.iter().copied().fold(0.0, f64::max) * region.shape.squared_radius();
    let remainder = Interval::new(-worst(&down), worst(&up)) + rest;
    let deviation = bound.linear + remainder.widened(SLACK * remainder.magnitude());
    let refined = (deviation + bound.tangent.centre).outward();
    Span { range: Some(range.within(refined)), ..span }
}

impl Bend {
    /// The part of it that comes from its factors' own remainders.
    fn beyond_gradients(&self, bounds: &Bounds) -> Interval {
        let [first, second] = self.factors.map(|factor| &bounds.nodes[factor]);
        let product = first.remainder * second.linear + (first.linear + first.remainder) * second.remainder;
        let part = self.coefficient * product;
        Interval::new(if self.lowers { part.low } else { 0.0 }, if self.raises { part.high } else { 0.0 })
    }

    /// Adds the part of it that comes from its factors' gradients.
    fn add_gradients(&self, bounds: &Bounds, down: &mut [f64], up: &mut [f64]) {
        let [x, y] = self.factors;
        // A square has the sign of its coefficient, and any other product may have either.
        let range = if x == y { self.coefficient } else { Interval::around(0.0, self.coefficient.magnitude()) };
        if self.lowers && range.low < 0.0 {
            add_row_sums(down, -range.low, bounds.gradient(x), bounds.gradient(y));
        }
        if self.raises && range.high > 0.0 {
            add_row_sums(up, range.high, bounds.gradient(x), bounds.gradient(y));
        }
    }
}
