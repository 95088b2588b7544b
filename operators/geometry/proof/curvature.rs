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

/// What the second pass finds, kept as room for the next.
#[derive(Clone, Debug, Default)]
pub(super) struct Trace {
    /// The result's derivative in each node.
    pub(super) derivatives: Vec<f64>,
    /// The quadratic terms of its remainder.
    pub(super) bends: Vec<Bend>,
    /// Two diagonal forms, which bound how far the bends together lower and raise the result.
    forms: Vec<f64>,
}

/// Returns the part of the result's remainder that is not in the trace's bends.
pub(super) fn trace_back(bounds: &Bounds, result: NodeId, Trace { derivatives, bends, .. }: &mut Trace) -> Interval {
    derivatives.clear();
    derivatives.resize(bounds.nodes.len(), 0.0);
    derivatives[result] = 1.0;
    bends.clear();
    let mut rest = Interval::ZERO;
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
        rest = rest + tangent.rest * derivative;

        let lowers = !tangent.convex || derivative < 0.0;
        let raises = !tangent.convex || derivative > 0.0;
        let [x, y] = bound.factors;
        for (coefficient, factors) in [(tangent.xx, [x, x]), (tangent.xy, [x, y]), (tangent.yy, [y, y])] {
            if coefficient != Interval::ZERO && factors.iter().all(|&factor| !bounds.nodes[factor].still) {
                bends.push(Bend { coefficient: coefficient * derivative, factors, lowers, raises });
            }
        }
    }
    rest
}

/// The result's span, narrowed by bounding its quadratic terms together with Gershgorin's circles.
pub(super) fn refine(bounds: &Bounds, result: NodeId, region: &Region, trace: &mut Trace) -> Span {
    let bound = &bounds.nodes[result];
    let span = bound.span;
    let Some(range) = span.range.filter(|range| range.is_finite() && bounds.dimensions > 1) else { return span };
    let has_no_steps = bound.tangent.slopes == [0.0; 2] && bound.tangent.is_straight() && bounds.many_slopes.is_empty();
    if has_no_steps {
        return span;
    }
    let rest = trace_back(bounds, result, trace);

    // The forward pass rounded each gradient, by no more than the `rest` of its step allows for.
    let mut rest = rest.widened(SLACK * bound.reach);
    trace.forms.clear();
    let length = bounds.padded_gradient(result).len();
    trace.forms.resize(2 * length, 0.0);
    let (down, up) = trace.forms.split_at_mut(length);
    for bend in &trace.bends {
        rest = rest + bend.beyond_gradients(bounds);
        bend.add_gradients(bounds, down, up);
    }
    // A sum keeps any NaN, which `max` would drop.
    if !(down.iter().chain(&*up).sum::<f64>().is_finite() && rest.is_finite()) {
        return span;
    }

    let worst = |form: &[f64]| form.iter().copied().fold(0.0, f64::max) * region.shape.squared_radius();
    let remainder = Interval::new(-worst(down), worst(up)) + rest;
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
            add_row_sums(down, -range.low, bounds.padded_gradient(x), bounds.padded_gradient(y));
        }
        if self.raises && range.high > 0.0 {
            add_row_sums(up, range.high, bounds.padded_gradient(x), bounds.padded_gradient(y));
        }
    }
}
