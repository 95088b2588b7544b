//! The paper's geometry in round coordinates with the estimate at the origin: the nearest point of the threshold
//! surface, the internal reference vector, and proofs that a ball has one colour.

use serde::{Deserialize, Serialize};

use crate::geometry::arithmetic::interval::Span;
use crate::geometry::function::graph::{Anchor, Function};
use crate::geometry::proof::bounds::Prover;
use crate::geometry::proof::goal::{Goal, Need};
use crate::geometry::proof::region::{Frame, Region, SLACK, Shape, dot, norm};

/// How many boxes, times their dimensions and nodes, one proof may bound before it gives up.
const WORK: usize = 150_000;
/// How often the reference vector's distance from the surface may double.
const DOUBLINGS: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ball {
    pub(crate) centre: Vec<f64>,
    pub(crate) radius: f64,
}

pub(crate) fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(x, y)| (x - y) * (x - y)).sum::<f64>().sqrt()
}

/// The point `share` of the way from `from` to `to`.
pub(crate) fn towards(from: &[f64], to: &[f64], share: f64) -> Vec<f64> {
    from.iter().zip(to).map(|(a, b)| a + share * (b - a)).collect()
}

impl Ball {
    /// A site's bounding region: the ball that has the reference vector and its drift vector at opposite ends.
    pub(crate) fn spanning(reference: &[f64], drift: &[f64]) -> Self {
        Self { centre: towards(reference, drift, 0.5), radius: distance(reference, drift) / 2.0 }
    }

    pub(crate) fn holds(&self, centre: &[f64], radius: f64) -> bool {
        (distance(&self.centre, centre) + radius) * (1.0 + SLACK) <= self.radius
    }
}

/// The threshold surface of a pinned goal.
pub(crate) struct Surface<'a> {
    function: &'a Function,
    anchor: &'a Anchor,
    frame: &'a Frame,
    statistics: &'a [Option<Span>],
    goal: Goal,
    needs: Vec<Need>,
    prover: Prover,
}

impl<'a> Surface<'a> {
    pub(crate) fn new(
        function: &'a Function,
        anchor: &'a Anchor,
        frame: &'a Frame,
        statistics: &'a [Option<Span>],
        goal: Goal,
    ) -> Self {
        let mut surface = Self {
            function,
            anchor,
            frame,
            statistics,
            goal: goal.pinned(anchor),
            needs: Vec::new(),
            prover: Prover::default(),
        };
        surface.visit(&[]);
        surface.needs = goal.needs(function, anchor, &surface.prover);
        surface
    }

    fn visit(&mut self, point: &[f64]) {
        let region = Region { frame: self.frame, centre: point, shape: Shape::ball(0.0), statistics: &[] };
        self.prover.bound(self.function, self.anchor, &region);
    }

    /// Searches for the surface's nearest point by projecting onto its tangent planes. It may miss a nearer one,
    /// so nothing that it finds is trusted without a proof.
    pub(crate) fn nearest(&mut self, from: &[f64]) -> Option<Vec<f64>> {
        self.visit(from);
        let sides = self.needs.iter().flat_map(|need| [(need.node, need.allowed.low), (need.node, need.allowed.high)]);
        let reach =
            |&(node, level): &(usize, f64)| (self.prover.centre(node) - level).abs() / norm(self.prover.gradient(node));
        let mut sides: Vec<_> = sides.map(|side| (reach(&side), side)).filter(|(reach, _)| reach.is_finite()).collect();
        sides.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut best: Option<(f64, Vec<f64>)> = None;
        for (rough, (node, level)) in sides.into_iter().take(3) {
            if best.as_ref().is_none_or(|(found, _)| rough < 1.5 * found)
                && let Some(point) = self.project(from, node, level)
                && best.as_ref().is_none_or(|(found, _)| distance(from, &point) < *found)
            {
                best = Some((distance(from, &point), point));
            }
        }
        best.map(|(_, point)| point)
    }

    fn project(&mut self, from: &[f64], node: usize, level: f64) -> Option<Vec<f64>> {
        let (mut point, mut last) = (from.to_vec(), from.to_vec());
        for round in 0..30 {
            self.visit(&point);
            let gradient = self.prover.gradient(node);
            let excess = self.prover.centre(node) - level + dot(gradient, from) - dot(gradient, &point);
            let steps = excess / dot(gradient, gradient);
            if !steps.is_finite() {
                point = towards(&last, &point, 0.5);
                continue;
            }
            let next: Vec<f64> = from.iter().zip(gradient).map(|(x, slope)| x - steps * slope).collect();
            if distance(&next, &point) <= 1e-3 * distance(&next, from) {
                return Some(next);
            }
            // Where the surface bends away, full steps overshoot from side to side.
            let next = towards(&point, &next, if round < 3 { 1.0 } else { 0.5 });
            last = std::mem::replace(&mut point, next);
        }
        None
    }

    /// Whether branch and bound proves, within its budget, that the whole ball has the estimate's colour.
    pub(crate) fn proves(&mut self, ball: &Ball) -> bool {
        let radius = ball.radius * (1.0 + SLACK) + SLACK * norm(&ball.centre);
        if self.holds(&ball.centre, Shape::ball(radius)) {
            return true;
        }
        let dimensions = self.frame.dimensions;
        let mut boxes = vec![(ball.centre.clone(), vec![radius; dimensions])];
        for _ in 0..WORK / (self.function.nodes.len() * dimensions.max(1)) {
            let Some((centre, mut half_widths)) = boxes.pop() else { return true };
            let offset: Vec<f64> = centre.iter().zip(&ball.centre).map(|(x, c)| x - c).collect();
            let gap = offset.iter().zip(&half_widths).map(|(x, half)| (x.abs() - half).max(0.0).powi(2)).sum::<f64>();
            if gap > radius * radius * (1.0 + SLACK) {
                continue;
            }
            // The ball lies on one side of its tangent plane that faces this box.
            let length = norm(&offset);
            let normal: Vec<f64> = offset.iter().map(|x| if length > 0.0 { x / length } else { 0.0 }).collect();
            let cut = radius * (1.0 + SLACK) - length;
            if self.holds(&centre, Shape::CutBox { half_widths: &half_widths, normal: &normal, cut }) {
                continue;
            }
            // A centre that is beyond a limit is a point of the other colour, which no finer box would mend.
            let is_beyond = |need: &Need| {
                !self.prover.span(need.node).may_be_null && !need.allowed.contains(self.prover.centre(need.node))
            };
            if length <= radius && self.needs.iter().any(is_beyond) {
                return false;
            }
            let widest = (0..dimensions).max_by(|&a, &b| half_widths[a].total_cmp(&half_widths[b]));
            let Some(axis) = widest.filter(|&axis| half_widths[axis] > 1e-5 * radius) else { return false };
            half_widths[axis] *= 0.5 + SLACK;
            for side in [-1.0, 1.0] {
                let mut centre = centre.clone();
                centre[axis] += side * half_widths[axis] * (1.0 - 3.0 * SLACK);
                boxes.push((centre, half_widths.clone()));
            }
        }
        boxes.is_empty()
    }

    fn holds(&mut self, centre: &[f64], shape: Shape) -> bool {
        let region = Region { frame: self.frame, centre, shape, statistics: self.statistics };
        self.goal.prove(&mut self.prover, self.function, self.anchor, &region).is_some()
    }

    /// A proven ball at the same centre and at least as large, so that the next few rows need no proof.
    pub(crate) fn roomy(&mut self, ball: &Ball) -> Option<Ball> {
        let spare =
            self.nearest(&ball.centre).map_or(ball.radius + 1.0, |point| distance(&point, &ball.centre) - ball.radius);

        let shares: &[f64] = if spare > 0.0 { &[0.7, 0.15, 0.0] } else { &[] };
        let mut larger =
            shares.iter().map(|share| Ball { centre: ball.centre.clone(), radius: ball.radius + share * spare });
        larger.find(|larger| self.proves(larger))
    }

    /// The reference vector, with a proven ball around it that holds the estimate. By Lemma 1 a drift vector in that
    /// ball is safe. It is the estimate itself unless `internal`, and a single point if nothing can be proved.
    pub(crate) fn reference(&mut self, internal: bool) -> Ball {
        let estimate = vec![0.0; self.frame.dimensions];
        let foot = self.nearest(&estimate);

        let margin = foot.as_deref().map_or(1e6, norm);
        let mut factor = foot.as_ref().filter(|_| internal).map_or(1.0, |foot| self.deepest(foot));
        while let Some(foot) = foot.as_ref().filter(|_| factor > 1.0) {
            let ball = Ball { centre: towards(foot, &estimate, factor), radius: (factor - 0.2) * margin };
            if self.proves(&ball) {
                return ball;
            }
            factor *= 0.6;
        }
        let mut balls =
            (0..12).map(|quarters| Ball { centre: estimate.clone(), radius: 0.9 * margin * 0.25f64.powi(quarters) });
        balls.find(|ball| self.proves(ball)).unwrap_or(Ball { centre: estimate.clone(), radius: 0.0 })
    }

    /// How many times as far from `foot` as the estimate a vector can lie, and still have `foot` nearest.
    fn deepest(&mut self, foot: &[f64]) -> f64 {
        let (estimate, margin) = (vec![0.0; foot.len()], norm(foot));
        let mut keeps_foot = |factor: f64| {
            let candidate = towards(foot, &estimate, factor);
            self.visit(&candidate);
            self.goal.accepts(self.prover.span(self.goal.node()))
                && self.nearest(&candidate).is_none_or(|point| distance(&point, &candidate) >= (factor - 0.05) * margin)
        };
        let doublings = (1..=DOUBLINGS).take_while(|&times| keeps_foot(f64::from(1 << times))).count();
        let mut factor = f64::from(1 << doublings);
        let mut step = if doublings < DOUBLINGS { factor } else { return factor };
        for _ in 0..3 {
            step /= 2.0;
            if keeps_foot(factor + step) {
                factor += step;
            }
        }
        factor
    }
}
