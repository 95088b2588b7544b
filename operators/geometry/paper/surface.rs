//! The paper's geometry in round coordinates with the estimate at the origin: the nearest point of the threshold
//! surface, the internal reference vector, and proofs that a ball has one colour.
//!
//! Only [`Surface::proves`] matters for correctness. The searches and their constants affect only the cost.

use super::ball::{Ball, Tile};
use crate::geometry::arithmetic::interval::Span;
use crate::geometry::arithmetic::vector::{SLACK, distance, dot, norm, towards};
use crate::geometry::function::graph::{Anchor, Function, NodeId};
use crate::geometry::proof::goal::Goal;
use crate::geometry::proof::needs::Need;
use crate::geometry::proof::prover::Prover;
use crate::geometry::proof::region::{Frame, Region, Shape};

/// How many tiles, times their dimensions and nodes, one proof may bound before it gives up.
const MOST_WORK: usize = 150_000;
/// A proof also gives up at a tile this small beside the ball, which then all but touches the surface.
const SMALLEST_TILE: f64 = 1e-5;
/// A search for the nearest point tries only the sheets whose tangent planes are nearest, as each takes many bounds.
const MOST_SHEETS: usize = 3;
/// A sheet is not tried if its tangent plane is this many times as far as a point already found.
const HOPELESS: f64 = 1.5;
/// A projection ends when a step is this small beside the distance, and gives up after so many steps.
const CONVERGED: f64 = 1e-3;
const MOST_PROJECTIONS: usize = 30;
/// Where the surface bends away, full steps overshoot from side to side. After so many, half steps are taken.
const FULL_STEPS: usize = 3;
/// The parts of the way to the surface by which a site's ball is grown, from the boldest.
const GROWTHS: [f64; 3] = [0.7, 0.15, 0.0];
/// The distance taken for a surface that is not found, in standard deviations of the data if those are the units.
const FAR: f64 = 1e6;
/// How often the reference vector's distance from the surface may double, and is then bisected.
const DOUBLINGS: usize = 10;
const BISECTIONS: usize = 3;
/// These two are parts of the estimate's distance from the surface. The nearest point counts as the same if another is
/// less than the first nearer. A ball around the reference vector stops short by the second, so that it can be proved.
const SAME_FOOT: f64 = 0.05;
const CLEARANCE: f64 = 0.2;
/// When that ball is not proved, the reference vector retreats to this part of its distance.
const RETREAT: f64 = 0.6;
/// A ball around the estimate is first tried at this part of the way to the surface, and then quartered.
const FIRST_RADIUS: f64 = 0.9;
const MOST_RADII: i32 = 12;

/// The part of the surface on which one node is at one of its limits.
#[derive(Clone, Copy)]
struct Sheet {
    node: NodeId,
    level: f64,
}

/// The threshold surface of a pinned goal.
pub(crate) struct Surface<'a> {
    function: &'a Function,
    anchor: &'a Anchor,
    frame: &'a Frame,
    statistics: &'a [Option<Span>],
    goal: Goal,
    needs: Vec<Need>,
    /// It holds the bounds of the point or region last visited.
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
        surface.needs = Need::all(goal, function, anchor, &surface.prover);
        surface
    }

    fn visit(&mut self, point: &[f64]) {
        let region = Region { frame: self.frame, centre: point, shape: Shape::ball(0.0), statistics: &[] };
        self.prover.bound(self.function, self.anchor, &region);
    }

    /// Searches for the surface's nearest point by projecting onto its tangent planes. It may miss a nearer one,
    /// so nothing that it finds is trusted without a proof.
    pub(crate) fn nearest(&mut self, from: &[f64]) -> Option<Vec<f64>> {
        let mut best: Option<Vec<f64>> = None;
        for (rough_distance, sheet) in self.sheets_from(from).into_iter().take(MOST_SHEETS) {
            let found = best.as_ref().map(|point| distance(from, point));
            if found.is_none_or(|found| rough_distance < HOPELESS * found)
                && let Some(point) = self.project(from, sheet)
                && found.is_none_or(|found| distance(from, &point) < found)
            {
                best = Some(point);
            }
        }
        best
    }

    /// The sheets, each with the distance to its tangent plane, from the nearest.
    fn sheets_from(&mut self, point: &[f64]) -> Vec<(f64, Sheet)> {
        self.visit(point);
        let mut sheets = Vec::new();
        for &Need { node, allowed, .. } in &self.needs {
            for level in [allowed.low, allowed.high] {
                let rough_distance = (self.prover.centre(node) - level).abs() / norm(self.prover.gradient(node));
                if rough_distance.is_finite() {
                    sheets.push((rough_distance, Sheet { node, level }));
                }
            }
        }
        sheets.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        sheets
    }

    fn project(&mut self, from: &[f64], sheet: Sheet) -> Option<Vec<f64>> {
        let mut point = from.to_vec();
        let mut last_defined = from.to_vec();
        for round in 0..MOST_PROJECTIONS {
            let Some(foot) = self.foot_on_tangent(from, sheet, &point) else {
                point = towards(&last_defined, &point, 0.5);
                continue;
            };
            if distance(&foot, &point) <= CONVERGED * distance(&foot, from) {
                return Some(foot);
            }
            let next = towards(&point, &foot, if round < FULL_STEPS { 1.0 } else { 0.5 });
            last_defined = std::mem::replace(&mut point, next);
        }
        None
    }

    /// The point nearest to `from` at which the node's tangent at `point` has the sheet's level, if it has a tangent.
    fn foot_on_tangent(&mut self, from: &[f64], sheet: Sheet, point: &[f64]) -> Option<Vec<f64>> {
        self.visit(point);
        let gradient = self.prover.gradient(sheet.node);
        let excess = self.prover.centre(sheet.node) - sheet.level + dot(gradient, from) - dot(gradient, point);
        let steps = excess / dot(gradient, gradient);
        steps.is_finite().then(|| from.iter().zip(gradient).map(|(x, slope)| x - steps * slope).collect())
    }

    /// Whether branch and bound proves, within its budget, that the whole ball has the estimate's colour.
    pub(crate) fn proves(&mut self, ball: &Ball) -> bool {
        let radius = ball.radius * (1.0 + SLACK) + SLACK * norm(&ball.centre);
        if self.holds(&ball.centre, Shape::ball(radius)) {
            return true;
        }
        let dimensions = self.frame.dimensions;
        // Between them they cover the part of the ball that is not proved yet.
        let mut tiles = vec![Tile { centre: ball.centre.clone(), half_widths: vec![radius; dimensions] }];
        for _ in 0..MOST_WORK / (self.function.nodes.len() * dimensions.max(1)) {
            let Some(tile) = tiles.pop() else { return true };
            if tile.misses(&ball.centre, radius) || self.holds_in_ball(&tile, &ball.centre, radius) {
                continue;
            }
            // That is a point of the other colour, which no finer tile would mend.
            if distance(&tile.centre, &ball.centre) <= radius && self.centre_is_beyond_a_limit() {
                return false;
            }
            let Some(halves) = tile.halves(SMALLEST_TILE * radius) else { return false };
            tiles.extend(halves);
        }
        tiles.is_empty()
    }

    fn holds(&mut self, centre: &[f64], shape: Shape) -> bool {
        let region = Region { frame: self.frame, centre, shape, statistics: self.statistics };
        self.goal.prove(&mut self.prover, self.function, self.anchor, &region).is_some()
    }

    /// The ball lies on one side of its tangent plane that faces the tile, so only that side of the tile is bounded.
    fn holds_in_ball(&mut self, tile: &Tile, centre: &[f64], radius: f64) -> bool {
        let offset: Vec<f64> = tile.centre.iter().zip(centre).map(|(x, from)| x - from).collect();
        let length = norm(&offset);
        let normal: Vec<f64> = offset.iter().map(|x| if length > 0.0 { x / length } else { 0.0 }).collect();
        let cut = radius * (1.0 + SLACK) - length;
        self.holds(&tile.centre, Shape::CutBox { half_widths: &tile.half_widths, normal: &normal, cut })
    }

    /// For the centre of the region last bounded.
    fn centre_is_beyond_a_limit(&self) -> bool {
        let is_beyond = |need: &Need| {
            !self.prover.span(need.node).may_be_null && !need.allowed.contains(self.prover.centre(need.node))
        };
        self.needs.iter().any(is_beyond)
    }

    /// A proven ball at the same centre and at least as large, so that the next few rows need no proof.
    pub(crate) fn roomy(&mut self, ball: &Ball) -> Option<Ball> {
        let spare = match self.nearest(&ball.centre) {
            Some(point) => distance(&point, &ball.centre) - ball.radius,
            None => ball.radius + 1.0,
        };
        let growths: &[f64] = if spare > 0.0 { &GROWTHS } else { &[] };
        let grown = |growth: &f64| Ball { centre: ball.centre.clone(), radius: ball.radius + growth * spare };
        growths.iter().map(grown).find(|larger| self.proves(larger))
    }

    /// The reference vector, with a proven ball around it that holds the estimate. By Lemma 1 a drift vector in that
    /// ball is safe. It is the estimate itself unless `internal`, and a single point if nothing can be proved.
    pub(crate) fn reference(&mut self, internal: bool) -> Ball {
        let estimate = vec![0.0; self.frame.dimensions];
        let foot = self.nearest(&estimate);
        if internal
            && let Some(foot) = &foot
            && let Some(ball) = self.internal_reference(foot)
        {
            return ball;
        }
        let margin = foot.as_deref().map_or(FAR, norm);
        let radii = (0..MOST_RADII).map(|quarterings| FIRST_RADIUS * margin * 0.25f64.powi(quarterings));
        let proved = radii.map(|radius| Ball { centre: estimate.clone(), radius }).find(|ball| self.proves(ball));
        proved.unwrap_or(Ball { centre: estimate, radius: 0.0 })
    }

    /// A proven ball whose centre lies beyond the estimate, seen from the surface's nearest point.
    fn internal_reference(&mut self, foot: &[f64]) -> Option<Ball> {
        let estimate = vec![0.0; foot.len()];
        let mut depth = self.deepest(foot);
        while depth > 1.0 {
            let ball = Ball { centre: towards(foot, &estimate, depth), radius: (depth - CLEARANCE) * norm(foot) };
            if self.proves(&ball) {
                return Some(ball);
            }
            depth *= RETREAT;
        }
        None
    }

    /// How many times as far from `foot` as the estimate a vector can lie, and still have `foot` nearest.
    fn deepest(&mut self, foot: &[f64]) -> f64 {
        let doublings = (1..=DOUBLINGS).take_while(|&times| self.keeps_foot(foot, f64::from(1 << times))).count();
        let mut depth = f64::from(1 << doublings);
        if doublings == DOUBLINGS {
            return depth;
        }
        let mut step = depth;
        for _ in 0..BISECTIONS {
            step /= 2.0;
            if self.keeps_foot(foot, depth + step) {
                depth += step;
            }
        }
        depth
    }

    fn keeps_foot(&mut self, foot: &[f64], depth: f64) -> bool {
        let candidate = towards(foot, &vec![0.0; foot.len()], depth);
        self.visit(&candidate);
        if !self.goal.accepts(self.prover.span(self.goal.node())) {
            return false;
        }
        let least_distance = (depth - SAME_FOOT) * norm(foot);
        self.nearest(&candidate).is_none_or(|point| distance(&point, &candidate) >= least_distance)
    }
}
