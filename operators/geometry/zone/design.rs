//! Shapes a zone to the function and to the traffic, and sizes it by proofs.
//!
//! Only the final proof matters for correctness. The rest is a search for a zone that sites will seldom leave.

use nalgebra::{DMatrix, DVector};

use super::cylinder::{Cover, Cylinder, Metric};
use super::scene::{Scene, Zone};
use super::traffic::{Traffic, Whitening};
use crate::geometry::arithmetic::interval::Span;
use crate::geometry::function::graph::{Node, Unary};
use crate::geometry::function::model::Term;
use crate::geometry::function::totals::Change;
use crate::geometry::proof::bounds::Prover;
use crate::geometry::proof::curvature::add_row_sums;
use crate::geometry::proof::goal::Need;
use crate::geometry::proof::region::{Frame, Region, Shape, norm};
use crate::geometry::zone::cells::shape::{CellZone, Gauge, Limit};

/// How much of the way to the edge of an operation's domain a zone aims to go.
const TOWARDS_EDGE: f64 = 0.6;
/// Beyond this many moving sums a proof costs more than the messages that it saves.
const WIDEST: usize = 1024;
/// Only the curvature of the tightest few limits shapes a zone.
const CURVED_NEEDS: usize = 8;

/// The shares of the largest provable zone to use. The rest is room for the estimate to move in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fill {
    pub(crate) along: f64,
    pub(crate) across: f64,
}

/// A recent report, with the share that its site will have.
pub(crate) struct Sample<'a> {
    pub(crate) change: &'a Change,
    pub(crate) share: f64,
    /// The most reports that it could have taken.
    pub(crate) steps: f64,
}

/// A zone over which the scene's goal is proved: a single point if no other is found.
pub(crate) fn design(scene: Scene, traffic: &Traffic, fill: Fill, samples: &[Sample], prover: &mut Prover) -> Zone {
    let mut moving = traffic.moving();
    if moving.len() > WIDEST {
        moving.clear();
    }
    let mut designer = Designer { scene, prover, traffic, moving };
    let widest_share = samples.iter().map(|sample| sample.share).reduce(f64::max).unwrap_or(1.0);
    designer
        .draft(widest_share)
        .and_then(|draft| designer.size(draft, fill, samples))
        .unwrap_or_else(|| Zone::point(scene.model))
}

struct Designer<'a> {
    scene: Scene<'a>,
    prover: &'a mut Prover,
    traffic: &'a Traffic,
    moving: Vec<usize>,
}

/// A quadratic form in whitened units: a matrix, or a diagonal that is at least the matrix.
#[derive(Clone)]
enum Form {
    Full(DMatrix<f64>),
    Diagonal(DVector<f64>),
}

impl Form {
    fn zero(whitening: &Whitening) -> Self {
        let rank = whitening.scales.len();
        if whitening.skew.is_some() {
            Self::Full(DMatrix::zeros(rank, rank))
        } else {
            Self::Diagonal(DVector::zeros(rank))
        }
    }

    /// Adds a form that is at least `factor |(a . u) (b . u)|`.
    fn add(&mut self, factor: f64, a: &[f64], b: &[f64]) {
        let balance = norm(b) / norm(a);
        match self {
            _ if !(factor * balance).is_normal() => {}
            Self::Diagonal(diagonal) => add_row_sums(diagonal.as_mut_slice(), factor, a, b),
            Self::Full(matrix) => {
                for (vector, weight) in [(a, balance), (b, 1.0 / balance)] {
                    let vector = DVector::from_column_slice(vector);
                    matrix.ger(factor * weight / 2.0, &vector, &vector, 1.0);
                }
            }
        }
    }

    fn trace(&self) -> f64 {
        match self {
            Self::Full(matrix) => matrix.trace(),
            Self::Diagonal(diagonal) => diagonal.sum(),
        }
    }

    /// `self * factor + other + floor * I`.
    fn blend(&self, factor: f64, other: &Self, floor: f64) -> Self {
        match (self, other) {
            (Self::Full(a), Self::Full(b)) => {
                Self::Full(a * factor + b + DMatrix::identity(a.nrows(), a.nrows()) * floor)
            }
            (Self::Diagonal(a), Self::Diagonal(b)) => Self::Diagonal((a * factor + b).add_scalar(floor)),
            _ => self.clone(),
        }
    }
}

impl Designer<'_> {
    /// Runs the prover over a ball in the frame, with every statistic marked as able to move.
    fn probe(&mut self, frame: &Frame, radius: f64) {
        let Scene { model, totals, anchor, .. } = self.scene;
        let statistics: Vec<_> =
            (0..model.statistics.len()).map(|i| Some(Span::exactly(totals.statistic(model, i)))).collect();
        let region = Region { frame, centre: &[], shape: Shape::ball(radius), statistics: &statistics };
        self.prover.bound(&model.function, anchor, &region);
    }

    fn margin(&self, need: &Need) -> f64 {
        need.margin(self.scene.anchor.values[need.node]) * if need.for_domain { TOWARDS_EDGE } else { 1.0 }
    }

    /// A zone of about the right shape and size.
    fn draft(&mut self, widest_share: f64) -> Option<Zone> {
        let Scene { model, anchor, goal, .. } = self.scene;
        let mut whitening = self.traffic.whitening(&self.moving);
        self.probe(&whitening.frame, 0.0);
        let mut needs = goal.needs(&model.function, anchor, self.prover);
        let cells = self.open_cells(&needs);
        if self.freeze_for(&needs) {
            whitening = self.traffic.whitening(&self.moving);
        }
        if self.moving.is_empty() {
            return Some(Zone::new(model, Cylinder::point(), cells));
        }

        // An edge that no vector reaches, as that of ln(count + 1), is no limit.
        self.probe(&whitening.frame, 1e30);
        let clear = |need: &Need| {
            self.prover.span(need.node).range.is_some_and(|r| r.low > need.allowed.low && r.high < need.allowed.high)
        };
        needs.retain(|need| !(need.for_domain && clear(need)) && self.margin(need) > 0.0);
        self.probe(&whitening.frame, 0.0);
        let distance = |need: &Need| self.margin(need) / norm(self.prover.gradient(need.node));
        needs.sort_by(|a, b| a.for_domain.cmp(&b.for_domain).then(distance(a).total_cmp(&distance(b))));
        let critical = needs.first().copied().filter(|need| !need.for_domain && distance(need).is_normal());
        let room = critical.as_ref().map_or(f64::INFINITY, distance);

        let mut walls = Form::zero(&whitening);
        for need in &needs[usize::from(critical.is_some())..] {
            let gradient = self.prover.gradient(need.node);
            walls.add(self.margin(need).powi(-2), gradient, gradient);
        }
        let bends = self.curvature(&needs, &whitening);
        // Reports come at a rate of 1 / width^2 from the slab, plus the trace of the form from the ellipsoid.
        let cost = |share: &f64| (share * room).powi(-2) + bends.trace() / (1.0 - share);
        let slab_share = (2..20).map(|step| f64::from(step) / 20.0).min_by(|a, b| cost(a).total_cmp(&cost(b)))?;
        // Even where the function is flat the zone ends, though too far out to cause more than one report in 500.
        let floor = (0.002 * (cost(&slab_share) + walls.trace()) / self.moving.len() as f64).max(1e-18);
        let mut form = bends.blend(1.0 / (1.0 - slab_share), &walls, floor);

        // Over a wide zone a function bends more than at its centre, and by more in some coordinates than in others.
        for _ in 0..if matches!(form, Form::Diagonal(_)) && self.moving.len() > 1 { 2 } else { 0 } {
            let cover = Cover::new(&self.cylinder(&form, &whitening)?, model.width())?;
            self.probe(&cover.frame, 1.0);
            if let (Form::Diagonal(now), Form::Diagonal(wide)) = (&mut form, self.curvature(&needs, &whitening)) {
                now.zip_apply(&wide, |weight, load| *weight *= (load / (1.0 - slab_share)).clamp(1.0, 16.0).sqrt());
            }
        }

        let mut cylinder = self.cylinder(&form, &whitening)?;
        if let Metric::Diagonal(grades) = &mut cylinder.metric {
            // A count that no site may change by 1 is better frozen, which frees the proof of it.
            let open = |&(j, grade): &(usize, i32)| {
                model.terms[j] != Term::Count || (f64::from(grade) / 4.0).exp2() < widest_share
            };
            (cylinder.moving, *grades) = self.moving.iter().copied().zip(grades.iter().copied()).filter(open).unzip();
            cylinder.slopes.truncate(grades.len());
        }
        if let Some(need) = critical {
            self.probe(&Cover::new(&cylinder, model.width())?.frame, 0.0);
            let (gradient, half_width) = (self.prover.gradient(need.node), slab_share * self.margin(&need));
            // Rounding the slopes tilts the slab, by a fiftieth of its width at the ellipsoid's rim.
            let step = (half_width / 50.0 / (gradient.len() as f64 / 12.0).sqrt()).max(norm(gradient) / 1e6);
            cylinder.slopes = gradient.iter().map(|slope| (slope / step).round() as i32).collect();
            cylinder.limit.half_width = (half_width / step) as f32;
        }
        Some(Zone::new(model, cylinder, cells))
    }

    /// Shares the margins among the statistics.
    fn open_cells(&mut self, needs: &[Need]) -> CellZone {
        let Scene { model, totals, anchor, .. } = self.scene;
        let parts = (model.statistics.len() + usize::from(!self.moving.is_empty())) as f64;
        let mut cells = CellZone::frozen(model);
        for (id, node) in model.function.nodes.iter().enumerate() {
            let Node::Statistic(index) = *node else { continue };
            let mut budget = f64::INFINITY;
            for need in needs {
                self.prover.bends(need.node);
                budget = budget.min(self.margin(need) / self.prover.adjoints[id].abs() / parts);
            }
            let size = if anchor.values[id].is_nan() { 0.0 } else { anchor.values[id].abs() };
            cells.design(
                model,
                totals,
                &model.statistics[index],
                if budget.is_finite() { budget } else { size / 2.0 + 0.1 },
            );
        }
        cells
    }

    /// Freezes the sums that would move a node that rests on its limit. Returns whether there were any.
    fn freeze_for(&mut self, needs: &[Need]) -> bool {
        let (Scene { model, anchor, .. }, before) = (self.scene, self.moving.len());
        for need in needs.iter().filter(|need| need.margin(anchor.values[need.node]) == 0.0) {
            self.prover.bends(need.node);
            for (node, _) in
                model.function.nodes.iter().zip(&self.prover.adjoints).filter(|(_, weight)| **weight != 0.0)
            {
                self.moving.retain(|&j| !anchor.slopes(node).iter().any(|&(x, slope)| x == j && slope != 0.0));
            }
        }
        self.moving.len() < before
    }

    /// How much of their margins the needs' curvature uses, in the frame of the last probe.
    fn curvature(&mut self, needs: &[Need], whitening: &Whitening) -> Form {
        let Scene { model, anchor, .. } = self.scene;
        let mut form = Form::zero(whitening);
        for need in needs.iter().filter(|need| !need.for_domain).take(CURVED_NEEDS) {
            let margin = self.margin(need);
            for bend in self.prover.bends(need.node).0 {
                let [a, b] = bend.factors.map(|factor| self.prover.gradient(factor));
                form.add(bend.coefficient.magnitude() / margin, a, b);
            }
            for (node, weight) in model.function.nodes.iter().zip(&self.prover.adjoints) {
                if let Node::Unary(Unary::Abs, kink) | Node::Greatest { gap: kink, .. } = *node {
                    let (distance, gradient) =
                        (anchor.values[kink].abs() + margin / weight.abs(), self.prover.gradient(kink));
                    form.add(0.25 * distance.powi(-2), gradient, gradient);
                }
            }
        }
        form
    }

    /// The ellipsoid on which the form is 1.
    fn cylinder(&self, form: &Form, whitening: &Whitening) -> Option<Cylinder> {
        let rank = self.moving.len();
        let metric = match (form, &whitening.skew) {
            (Form::Full(matrix), Some(skew)) => {
                // With form = F F' and drift = skew u, the map is F' / skew, of which the triangular factor will do.
                let map =
                    skew.transpose().solve_upper_triangular(&matrix.clone().cholesky()?.l())?.transpose().qr().r();
                Metric::Triangular(
                    (0..rank).flat_map(|r| (r..rank).map(move |c| (r, c))).map(|at| map[at] as f32).collect(),
                )
            }
            (Form::Diagonal(weights), _) => {
                let grade = |(weight, scale): (&f64, &f64)| {
                    (4.0 * (weight.sqrt() / scale).log2()).round().clamp(-4000.0, 4000.0) as i32
                };
                Metric::Diagonal(weights.iter().zip(&whitening.scales).map(grade).collect())
            }
            _ => return None,
        };
        Some(Cylinder { moving: self.moving.clone(), metric, slopes: vec![0; rank], limit: Limit::new(0.0, 1.0) })
    }

    /// Grows or shrinks a draft to what can be proved: as a whole, then its slabs against its ellipsoids.
    fn size(&mut self, mut zone: Zone, fill: Fill, samples: &[Sample]) -> Option<Zone> {
        let gauges: Vec<_> = samples.iter().map(|sample| zone.gauge(self.scene.model, sample.change)).collect();
        // A random walk leaves a slab or a ball at a rate that goes with its variance over the squared width,
        // but no more often than it steps.
        let reports = |along: f64, across: f64| -> f64 {
            let each = |(sample, gauge): (&Sample, &Gauge)| {
                let rate =
                    ((gauge.along / along).powi(2) + 1.4 * (gauge.across / across).powi(2)) / sample.share.powi(2);
                1.0 / (1.0 / rate + 0.5 / sample.steps)
            };
            samples.iter().zip(&gauges).map(each).sum()
        };
        let (scene, cover) = (self.scene, Cover::new(&zone.cylinder, self.scene.model.width())?);
        let (cylinder, cells, survey) = (zone.cylinder.limit, zone.cells.limits.clone(), scene.survey(&zone.cells));
        let mut proved = |along: f64, across: f64| {
            zone.cylinder.limit = cylinder.scaled(along, across);
            zone.cells.limits.iter_mut().zip(&cells).for_each(|(limit, draft)| *limit = draft.scaled(along, across));
            scene.prove(self.prover, &zone, &cover, &survey, 1.0).is_some()
        };
        let least = (0..14).map(|halvings| 2.0 * 0.5f64.powi(halvings)).find(|&scale| proved(scale, scale))?;
        let whole = largest(least, 2.0, 2, |scale| proved(scale, scale));
        // Slab and ellipsoid draw on one margin. Walk along the trade between them while the reports fall.
        let mut widest = |across: f64, from: f64, range: f64| {
            let along = proved(from, across).then(|| largest(from, range, 4, |along| proved(along, across)))?;
            Some((reports(along * fill.along, across * fill.across), along, across))
        };
        let mut best = widest(whole, whole, (1.6 / whole).max(1.6))?;
        for step in [1.25, 0.8] {
            let start = best.2;
            for _ in 0..4 {
                let (cost, along, across) = best;
                match widest(across * step, along * if step > 1.0 { 0.55 } else { 1.0 }, 1.8) {
                    Some(next) if next.0 < 0.98 * cost => best = next,
                    _ => break,
                }
            }
            if best.2 != start {
                break;
            }
        }
        let (_, along, across) = best;
        // The last call leaves the zone at the size that it proved.
        proved(along * fill.along, across * fill.across).then(|| Zone::new(scene.model, zone.cylinder, zone.cells))
    }
}

/// Bisects on a log scale for the largest value that holds, from one that does up to `range` times it.
fn largest(mut value: f64, mut range: f64, steps: usize, mut holds: impl FnMut(f64) -> bool) -> f64 {
    for _ in 0..steps {
        range = range.sqrt();
        if holds(value * range) {
            value *= range;
        }
    }
    value
}
