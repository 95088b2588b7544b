//! A zone of about the right shape and size, from the function's slopes and curvature at the estimate.
//!
//! The goals put limits, their *needs*, on some of the function's nodes. The nearest limit gets the slab. Every other
//! limit is a wall, and the ellipsoid has to fit between the walls and to leave room for the function's curvature.

use super::cells::open_statistic;
use super::form::Form;
use super::traffic::{Traffic, Whitening};
use crate::geometry::arithmetic::interval::Span;
use crate::geometry::arithmetic::vector::norm;
use crate::geometry::function::graph::{Node, NodeId, Unary};
use crate::geometry::function::model::Term;
use crate::geometry::proof::goal::Goal;
use crate::geometry::proof::needs::Need;
use crate::geometry::proof::prover::Prover;
use crate::geometry::proof::region::{Frame, Region, Shape};
use crate::geometry::zone::cells::shape::CellZone;
use crate::geometry::zone::limit::{Limit, slope_step};
use crate::geometry::zone::scene::{Scene, Zone};
use crate::geometry::zone::sums::cover::Cover;
use crate::geometry::zone::sums::cylinder::{Cylinder, Metric};

/// Beyond this many moving sums a proof costs more than the messages that it saves.
const MOST_MOVING: usize = 1024;
/// How much of the way to the edge of an operation's domain a zone aims to go. Bounds grow loose near such an edge.
const TOWARDS_EDGE: f64 = 0.6;
/// A radius, in typical changes of one row, that no data will reach.
const ENDLESS: f64 = 1e30;
/// Only the curvature of the tightest few limits shapes a zone, since each takes a pass over the function.
const CURVED_NEEDS: usize = 8;
/// A kink counts as a wall at twice its distance, since passing it only loosens a bound.
const KINK_WEIGHT: f64 = 0.25;
/// The slab's part of the nearest limit's margin is tried in twentieths, from a tenth.
const SLAB_STEPS: i32 = 20;
const LEAST_SLAB_STEP: i32 = 2;
/// Even where the function is flat the zone ends, though so far out as to cause only this part of the reports.
const FLAT_REPORTS: f64 = 0.002;
/// Keeps the form invertible when nothing at all limits the zone.
const LEAST_WEIGHT: f64 = 1e-18;
/// How often a diagonal form is corrected by the curvature over its whole ellipsoid. Each time takes a proof.
const CORRECTIONS: usize = 2;
/// The most by which one correction believes an axis to be overloaded, as bounds over too wide a zone exaggerate.
const GREATEST_OVERLOAD: f64 = 16.0;
/// Rounding the slopes tilts the slab, at the ellipsoid's rim by its half width over this. Finer ones take more bytes.
const WIDTH_OVER_TILT: f64 = 50.0;
/// A statistic that no limit depends on may move by half its size, and by this much so that zero is not frozen.
const LEAST_FREE_BUDGET: f64 = 0.1;

/// `widest_share` is the largest share of the zone that a site will have.
pub(super) fn draft(scene: Scene, traffic: &Traffic, widest_share: f64, prover: &mut Prover) -> Option<Zone> {
    let mut drafter = Drafter::new(scene, traffic, prover);
    let mut whitening = traffic.whitening(&drafter.moving);

    let mut reach = drafter.probe_far_and_near(&whitening.frame);
    let needs: Vec<Need> = scene.goals.iter().flat_map(|&goal| drafter.needs(goal)).collect();
    let cells = drafter.open_cells(&needs);
    if drafter.freeze_for(&needs) {
        whitening = traffic.whitening(&drafter.moving);
        reach = drafter.probe_far_and_near(&whitening.frame);
    }
    let cylinder = if drafter.moving.is_empty() {
        Cylinder::point()
    } else {
        drafter.cylinder(drafter.without_idle(needs, &reach), &whitening, widest_share)?
    };
    Some(Zone::new(scene.model, cylinder, cells))
}

/// The places of the scene's goals, from the one that typical rows would end soonest.
pub(super) fn nearest_first(scene: Scene, traffic: &Traffic, prover: &mut Prover) -> Vec<usize> {
    let mut order: Vec<usize> = (0..scene.goals.len()).collect();
    if order.len() > 1 {
        let mut drafter = Drafter::new(scene, traffic, prover);
        drafter.probe(&traffic.whitening(&drafter.moving).frame, 0.0);
        let distances: Vec<f64> = scene.goals.iter().map(|&goal| drafter.distance_to(goal)).collect();
        order.sort_by(|&a, &b| distances[a].total_cmp(&distances[b]));
    }
    order
}

struct Drafter<'a> {
    scene: Scene<'a>,
    /// It holds the bounds and gradients of the last probe.
    prover: &'a mut Prover,
    /// The sums that the zone will let change, in order.
    moving: Vec<usize>,
}

impl<'a> Drafter<'a> {
    fn new(scene: Scene<'a>, traffic: &Traffic, prover: &'a mut Prover) -> Self {
        let mut moving = traffic.moving();
        if moving.len() > MOST_MOVING {
            moving.clear();
        }
        Self { scene, prover, moving }
    }

    /// A goal's needs, by the gradients of the last probe.
    fn needs(&self, goal: Goal) -> Vec<Need> {
        Need::all(goal, &self.scene.model.function, self.scene.anchor, self.prover)
    }

    /// How far the sums and the statistics can move before one of a goal's own limits is reached.
    fn distance_to(&mut self, goal: Goal) -> f64 {
        let mut least = f64::INFINITY;
        for need in self.needs(goal).iter().filter(|need| !need.for_domain) {
            let steepness = norm(self.prover.gradient(need.node)) + self.slope_in_statistics(need.node);
            least = least.min(self.margin(need) / steepness);
        }
        least
    }

    fn slope_in_statistics(&mut self, id: NodeId) -> f64 {
        let model = self.scene.model;
        if model.statistics.is_empty() {
            return 0.0;
        }
        self.prover.trace_back(id);
        let slopes = model.function.nodes.iter().zip(self.prover.derivatives());
        slopes.filter(|(node, _)| matches!(node, Node::Statistic(_))).map(|(_, slope)| slope.abs()).sum()
    }

    /// Runs the prover over a ball in the frame, with every statistic marked as able to move.
    fn probe(&mut self, frame: &Frame, radius: f64) {
        let Scene { model, totals, anchor, .. } = self.scene;
        let statistics: Vec<_> =
            (0..model.statistics.len()).map(|index| Some(Span::exactly(totals.statistic(model, index)))).collect();
        let region = Region { frame, centre: &[], shape: Shape::ball(radius), statistics: &statistics };
        self.prover.bound(&model.function, anchor, &region);
    }

    /// Returns all that each node can ever be in the frame, and then probes at the estimate itself.
    fn probe_far_and_near(&mut self, frame: &Frame) -> Vec<Span> {
        self.probe(frame, ENDLESS);
        let reach = (0..self.scene.model.function.nodes.len()).map(|id| self.prover.span(id)).collect();
        self.probe(frame, 0.0);
        reach
    }

    /// How far the zone may move a need's node.
    fn margin(&self, need: &Need) -> f64 {
        let margin = need.margin(self.scene.anchor.values[need.node]);
        if need.for_domain { margin * TOWARDS_EDGE } else { margin }
    }

    /// How far the vector can move before it uses up that margin, in the frame of the last probe.
    fn distance(&self, need: &Need) -> f64 {
        self.margin(need) / norm(self.prover.gradient(need.node))
    }

    /// Divides the margins evenly among the statistics, and the sums as one more.
    fn open_cells(&mut self, needs: &[Need]) -> CellZone {
        let Scene { model, totals, .. } = self.scene;
        let parts = model.statistics.len() + usize::from(!self.moving.is_empty());
        let mut cells = CellZone::frozen(model);
        for (id, node) in model.function.nodes.iter().enumerate() {
            if let Node::Statistic(index) = *node {
                let budget = self.budget(id, needs, parts as f64);
                open_statistic(&mut cells, model, totals, index, budget);
            }
        }
        cells
    }

    /// How far a node can move and use no more than one of `parts` equal parts of any need's margin.
    fn budget(&mut self, id: NodeId, needs: &[Need], parts: f64) -> f64 {
        let mut budget = f64::INFINITY;
        for need in needs {
            self.prover.trace_back(need.node);
            budget = budget.min(self.margin(need) / self.prover.derivatives()[id].abs() / parts);
        }
        if budget.is_finite() {
            return budget;
        }
        let value = self.scene.anchor.values[id];
        let size = if value.is_nan() { 0.0 } else { value.abs() };
        size / 2.0 + LEAST_FREE_BUDGET
    }

    /// Freezes the sums that would move a node that rests on its limit. Returns whether there were any.
    fn freeze_for(&mut self, needs: &[Need]) -> bool {
        let Scene { model, anchor, .. } = self.scene;
        let before = self.moving.len();
        for need in needs.iter().filter(|need| need.margin(anchor.values[need.node]) == 0.0) {
            self.prover.trace_back(need.node);
            for (node, &derivative) in model.function.nodes.iter().zip(self.prover.derivatives()) {
                for &(coordinate, slope) in anchor.slopes(node).iter() {
                    if derivative != 0.0 && slope != 0.0 {
                        self.moving.retain(|&other| other != coordinate);
                    }
                }
            }
        }
        self.moving.len() < before
    }

    /// The last probe must be at the estimate, in the whitening's frame.
    fn cylinder(&mut self, mut needs: Vec<Need>, whitening: &Whitening, widest_share: f64) -> Option<Cylinder> {
        needs.sort_by(|a, b| a.for_domain.cmp(&b.for_domain).then(self.distance(a).total_cmp(&self.distance(b))));
        let nearest = needs.first().copied().filter(|need| !need.for_domain && self.distance(need).is_normal());
        let room = nearest.map_or(f64::INFINITY, |need| self.distance(&need));

        let walls = self.walls(&needs[usize::from(nearest.is_some())..], whitening);
        let bends = self.curvature(&needs, whitening);
        let (slab_part, reports) = divide_margin(room, bends.trace())?;
        let ellipsoid_part = 1.0 - slab_part;
        let floor = (FLAT_REPORTS * (reports + walls.trace()) / self.moving.len() as f64).max(LEAST_WEIGHT);
        let mut form = bends.blend(1.0 / ellipsoid_part, &walls, floor);
        if matches!(form, Form::Diagonal(_)) && self.moving.len() > 1 {
            for _ in 0..CORRECTIONS {
                self.correct(&mut form, &needs, whitening, ellipsoid_part)?;
            }
        }

        let mut cylinder = self.ellipsoid(&form, whitening)?;
        self.freeze_cramped_counts(&mut cylinder, widest_share);
        if let Some(need) = nearest {
            self.cut_slab(&mut cylinder, need.node, slab_part * self.margin(&need))?;
        }
        Some(cylinder)
    }

    /// Drops the needs that freezing has met, and the edges that no vector reaches, such as that of `ln(count + 1)`.
    fn without_idle(&self, mut needs: Vec<Need>, reach: &[Span]) -> Vec<Need> {
        needs.retain(|need| {
            let range = reach[need.node].range;
            let stays_clear = range.is_some_and(|range| range.low > need.allowed.low && range.high < need.allowed.high);
            !(need.for_domain && stays_clear) && self.margin(need) > 0.0
        });
        needs
    }

    /// The form that reaches 1 no later than any of the needs' tangents uses up its margin.
    fn walls(&self, needs: &[Need], whitening: &Whitening) -> Form {
        let mut walls = Form::zero(whitening);
        for need in needs {
            let gradient = self.prover.gradient(need.node);
            walls.add(self.margin(need).powi(-2), gradient, gradient);
        }
        walls
    }

    /// How much of their margins the needs' curvature uses, in the frame of the last probe.
    fn curvature(&mut self, needs: &[Need], whitening: &Whitening) -> Form {
        let Scene { model, anchor, .. } = self.scene;
        let mut form = Form::zero(whitening);
        for need in needs.iter().filter(|need| !need.for_domain).take(CURVED_NEEDS) {
            let margin = self.margin(need);
            for bend in self.prover.trace_back(need.node) {
                let [a, b] = bend.factors.map(|factor| self.prover.gradient(factor));
                form.add(bend.coefficient.magnitude() / margin, a, b);
            }
            for (id, (node, derivative)) in model.function.nodes.iter().zip(self.prover.derivatives()).enumerate() {
                for (weight, gradient) in self.prover.demands(&model.function, id, margin / derivative.abs()) {
                    form.add(weight, &gradient, &gradient);
                }
                if let Node::Unary(Unary::Abs, kink) | Node::Greatest { gap: kink, .. } = *node {
                    let distance = anchor.values[kink].abs() + margin / derivative.abs();
                    let gradient = self.prover.gradient(kink);
                    form.add(KINK_WEIGHT * distance.powi(-2), gradient, gradient);
                }
            }
        }
        form
    }

    /// Narrows the axes along which the function bends more over the whole ellipsoid than at its centre.
    fn correct(&mut self, form: &mut Form, needs: &[Need], whitening: &Whitening, ellipsoid_part: f64) -> Option<()> {
        let cover = Cover::new(&self.ellipsoid(form, whitening)?, self.scene.model.width())?;
        self.probe(&cover.frame, 1.0);
        if let (Form::Diagonal(weights), Form::Diagonal(loads)) = (form, self.curvature(needs, whitening)) {
            for (weight, load) in weights.iter_mut().zip(&loads) {
                // The root goes only part of the way, since narrowing one axis also relieves the others.
                *weight *= (load / ellipsoid_part).clamp(1.0, GREATEST_OVERLOAD).sqrt();
            }
        }
        Some(())
    }

    /// The ellipsoid on which the form is 1, with no slab.
    fn ellipsoid(&self, form: &Form, whitening: &Whitening) -> Option<Cylinder> {
        Some(Cylinder {
            moving: self.moving.clone(),
            metric: form.metric(whitening)?,
            centring: whitening.centring.clone(),
            slopes: vec![0; self.moving.len()],
            limit: Limit::new(0.0, 1.0),
        })
    }

    /// A count that no site may change by 1 is better frozen, which frees the proof of it.
    fn freeze_cramped_counts(&self, cylinder: &mut Cylinder, widest_share: f64) {
        let Metric::Diagonal(grades) = &mut cylinder.metric else { return };
        cylinder.moving.clear();
        for (&coordinate, grade) in self.moving.iter().zip(std::mem::take(grades)) {
            let has_room = (f64::from(grade) / Metric::GRADES_PER_OCTAVE).exp2() < widest_share;
            if has_room || self.scene.model.terms[coordinate] != Term::Count {
                cylinder.moving.push(coordinate);
                grades.push(grade);
            }
        }
        cylinder.slopes.truncate(grades.len());
    }

    /// Cuts an ellipsoid down to where the tangent of a node moves by at most `half_width`.
    fn cut_slab(&mut self, cylinder: &mut Cylinder, node: NodeId, half_width: f64) -> Option<()> {
        let cover = Cover::new(cylinder, self.scene.model.width())?;
        self.probe(&cover.frame, 0.0);
        let gradient = self.prover.gradient(node);
        let step = slope_step(half_width / WIDTH_OVER_TILT, 1.0, gradient.len() as f64, norm(gradient));
        cylinder.slopes = gradient.iter().map(|slope| (slope / step).round() as i32).collect();
        cylinder.limit.half_width = (half_width / step) as f32;
        Some(())
    }
}

/// The part of the nearest limit's margin that is best given to the slab, and the rate of reports with it.
///
/// Reports come at a rate of 1 / width^2 from the slab, and of the trace of its form from the ellipsoid. `room` and
/// `curvature` are the width and the trace that each would have with the whole margin.
fn divide_margin(room: f64, curvature: f64) -> Option<(f64, f64)> {
    let parts = (LEAST_SLAB_STEP..SLAB_STEPS).map(|step| f64::from(step) / f64::from(SLAB_STEPS));
    let reports = |part: f64| (part * room).powi(-2) + curvature / (1.0 - part);
    parts.map(|part| (part, reports(part))).min_by(|(_, a), (_, b)| a.total_cmp(b))
}
