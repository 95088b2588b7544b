//! A convex set of drifts around zero. If each site stays in its share of it, the global drift stays in the whole.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::cells::bounds::Survey;
use super::cells::drift::CellDrift;
use super::cells::shape::CellZone;
use super::limit::Gauge;
use super::sums::cover::Cover;
use super::sums::cylinder::Cylinder;
use super::sums::ruler::Ruler;
use crate::geometry::arithmetic::interval::Span;
use crate::geometry::function::graph::{Anchor, NodeId};
use crate::geometry::function::model::Model;
use crate::geometry::function::totals::{Change, Totals};
use crate::geometry::proof::goal::Goal;
use crate::geometry::proof::prover::Prover;
use crate::geometry::proof::region::Region;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Zone {
    pub(crate) cylinder: Cylinder,
    pub(crate) cells: CellZone,
    /// Made from the cylinder.
    pub(crate) ruler: Ruler,
}

impl Zone {
    pub(crate) fn new(model: &Model, cylinder: Cylinder, cells: CellZone) -> Self {
        Self { ruler: Ruler::new(&cylinder, model.width()), cylinder, cells }
    }

    /// The zone in which every change is reported.
    pub(crate) fn point(model: &Model) -> Self {
        Self::new(model, Cylinder::point(), CellZone::frozen(model))
    }

    /// So many times this zone.
    pub(crate) fn scaled(mut self, model: &Model, scale: f64) -> Self {
        self.cylinder.limit = self.cylinder.limit.scaled(scale, scale);
        for limit in &mut self.cells.limits {
            *limit = limit.scaled(scale, scale);
        }
        Self::new(model, self.cylinder, self.cells)
    }

    pub(crate) fn is_point(&self) -> bool {
        self.cylinder.moving.is_empty() && self.cells.limits.iter().all(|limit| limit.half_width + limit.radius == 0.0)
    }

    /// A region that holds `scale` times the zone, whose cells leave the statistics in these spans.
    fn region<'a>(&self, cover: &'a Cover, scale: f64, statistics: &'a [Option<Span>]) -> Region<'a> {
        Region { frame: &cover.frame, centre: &[], shape: cover.shape(self.cylinder.limit, scale), statistics }
    }

    /// Roughly how much of the zone it takes to hold a change.
    pub(crate) fn gauge(&self, model: &Model, change: &Change) -> Gauge {
        let sums = self.ruler.gauge_of_sums(&change.sums);
        if change.cells.is_empty() {
            return sums;
        }
        let mut cells = CellDrift::default();
        cells.add_change(model, &self.cells, change);
        sums.max(cells.gauge(model, &self.cells))
    }
}

/// One for each goal of a scene.
pub(crate) type Spans = SmallVec<[Span; 1]>;

/// The coordinator's estimate, and what is to be proved of the vectors around it.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub(crate) model: &'a Model,
    pub(crate) totals: &'a Totals,
    pub(crate) anchor: &'a Anchor,
    pub(crate) goals: &'a [Goal],
}

impl<'a> Scene<'a> {
    pub(crate) fn survey(&self, cells: &CellZone) -> Survey<'a> {
        Survey::new(self.model, self.totals, cells)
    }

    /// Each goal's span over the estimate plus `scale` times the zone, or the place of the first that is not met.
    pub(crate) fn prove(
        &self,
        prover: &mut Prover,
        zone: &Zone,
        cover: &Cover,
        survey: &Survey,
        scale: f64,
    ) -> Result<Spans, usize> {
        let statistics = survey.spans(&zone.cells.limits, scale);
        let region = zone.region(cover, scale, &statistics);
        prover.bound(&self.model.function, self.anchor, &region);
        self.goals.iter().enumerate().map(|(place, goal)| goal.met(prover, &region).ok_or(place)).collect()
    }

    /// All that each of some nodes can be over the estimate plus the zone.
    pub(crate) fn spans_of(&self, nodes: &[NodeId], prover: &mut Prover, zone: &Zone, cover: &Cover) -> Spans {
        let statistics = self.survey(&zone.cells).spans(&zone.cells.limits, 1.0);
        let region = zone.region(cover, 1.0, &statistics);
        prover.bound(&self.model.function, self.anchor, &region);
        nodes.iter().map(|&node| prover.refined(node, &region)).collect()
    }
}
