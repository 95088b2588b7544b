//! A convex set of drifts around zero. If each site stays in its share of it, the global drift stays in the whole.

use serde::{Deserialize, Serialize};

use super::cells::bounds::Survey;
use super::cells::drift::CellDrift;
use super::cells::shape::CellZone;
use super::limit::Gauge;
use super::sums::cover::Cover;
use super::sums::cylinder::Cylinder;
use super::sums::ruler::Ruler;
use crate::geometry::arithmetic::interval::Span;
use crate::geometry::function::graph::Anchor;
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

    pub(crate) fn is_point(&self) -> bool {
        self.cylinder.moving.is_empty() && self.cells.limits.iter().all(|limit| limit.half_width + limit.radius == 0.0)
    }

    /// Roughly how much of the zone it takes to hold a change.
    pub(crate) fn gauge(&self, model: &Model, change: &Change) -> Gauge {
        let mut cells = CellDrift::default();
        cells.add_change(model, &self.cells, change);
        self.ruler.gauge(&change.rounded(), |_| 0.0).max(cells.gauge(model, &self.cells))
    }
}

/// The coordinator's estimate, and what is to be proved of the vectors around it.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub(crate) model: &'a Model,
    pub(crate) totals: &'a Totals,
    pub(crate) anchor: &'a Anchor,
    pub(crate) goal: Goal,
}

impl<'a> Scene<'a> {
    pub(crate) fn survey(&self, cells: &CellZone) -> Survey<'a> {
        Survey::new(self.model, self.totals, cells)
    }

    /// The goal's span over the estimate plus `scale` times the zone, if that meets the goal.
    pub(crate) fn prove(
        &self,
        prover: &mut Prover,
        zone: &Zone,
        cover: &Cover,
        survey: &Survey,
        scale: f64,
    ) -> Option<Span> {
        let statistics = survey.spans(&zone.cells.limits, scale);
        let region = Region {
            frame: &cover.frame,
            centre: &[],
            shape: cover.shape(zone.cylinder.limit, scale),
            statistics: &statistics,
        };
        self.goal.prove(prover, &self.model.function, self.anchor, &region)
    }
}
