//! A second pass over a proof, from a result back to the coordinates.
//!
//! A result's remainder is the sum of each step's own remainder times the result's derivative in that step. The
//! first pass lets every step be at its worst at once. Here they share one ball, which matters in a sum of many terms.

use super::bounds::Prover;
use super::region::{Region, SLACK};
use crate::geometry::arithmetic::interval::{Interval, Span};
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

impl Prover {
    /// Sets `adjoints` to the derivatives of `result`. Returns its quadratic terms, and the rest of its remainder.
    pub(in crate::geometry) fn bends(&mut self, result: NodeId) -> (Vec<Bend>, Interval) {
        self.adjoints.clear();
        self.adjoints.resize(self.bounds.len(), 0.0);
        self.adjoints[result] = 1.0;
        let (mut bends, mut rest) = (Vec::new(), Interval::ZERO);
        for id in (0..=result).rev() {
            let (bound, weight) = (&self.bounds[id], self.adjoints[id]);
            if weight == 0.0 || bound.still {
                continue;
            }
            let (tangent, [x, y]) = (&bound.tangent, bound.factors);
            for (&parent, slope) in bound.parents.iter().zip(tangent.slopes) {
                self.adjoints[parent] += weight * slope;
            }
            rest = rest + tangent.rest * weight;
            let (lowers, raises) = (!tangent.convex || weight < 0.0, !tangent.convex || weight > 0.0);
            for (coefficient, factors) in [(tangent.xx, [x, x]), (tangent.xy, [x, y]), (tangent.yy, [y, y])] {
                if coefficient != Interval::ZERO && factors.iter().all(|&factor| !self.bounds[factor].still) {
                    bends.push(Bend { coefficient: coefficient * weight, factors, lowers, raises });
                }
            }
        }
        (bends, rest)
    }

    /// The result's span, narrowed by bounding its quadratic terms together with Gershgorin's circles.
    pub(crate) fn refined(&mut self, result: NodeId, region: &Region) -> Span {
        let span = self.span(result);
        let Some(range) = span.range.filter(|range| range.is_finite() && self.dimensions > 1) else { return span };
        let (bends, rest) = self.bends(result);
        // The forward pass rounded each gradient, by no more than the `rest` of its step allows for.
        let mut rest = rest.widened(SLACK * self.bounds[result].reach);
        let (mut down, mut up) = (vec![0.0; self.dimensions], vec![0.0; self.dimensions]);
        for Bend { coefficient, factors: [x, y], lowers, raises } in bends {
            let (first, second) = (&self.bounds[x], &self.bounds[y]);
            let beyond_linear = first.remainder * second.linear + (first.linear + first.remainder) * second.remainder;
            let extra = coefficient * beyond_linear;
            rest = rest + Interval::new(if lowers { extra.low } else { 0.0 }, if raises { extra.high } else { 0.0 });

            let size = coefficient.magnitude();
            let (fall, rise) = if x == y { (-coefficient.low, coefficient.high) } else { (size, size) };
            let (a, b) = (self.gradient(x), self.gradient(y));
            for (rows, factor) in
                [(&mut down, if lowers { fall } else { 0.0 }), (&mut up, if raises { rise } else { 0.0 })]
            {
                if factor > 0.0 {
                    add_row_sums(rows, factor, a, b);
                }
            }
        }
        // A sum keeps any NaN, which `max` would drop.
        if !(down.iter().chain(&up).sum::<f64>().is_finite() && rest.is_finite()) {
            return span;
        }
        let worst = |rows: &[f64]| rows.iter().copied().fold(0.0, f64::max) * region.shape.squared_radius();
        let remainder = Interval::new(-worst(&down), worst(&up)) + rest;
        let deviation = self.bounds[result].linear + remainder.widened(SLACK * remainder.magnitude());
        Span { range: Some(range.within((deviation + self.centre(result)).outward())), ..span }
    }
}

/// Adds a diagonal form that is at least `factor |(a . u) (b . u)|` for every `u`.
pub(in crate::geometry) fn add_row_sums(rows: &mut [f64], factor: f64, a: &[f64], b: &[f64]) {
    let length = |vector: &[f64]| vector.iter().map(|entry| entry.abs()).sum::<f64>() * factor / 2.0;
    let (length_a, length_b) = (length(a), length(b));
    for ((row, a), b) in rows.iter_mut().zip(a).zip(b) {
        *row += a.abs() * length_b + b.abs() * length_a;
    }
}
