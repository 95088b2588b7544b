//! When a site may stay silent: functions, bounds and zones.
//!
//! Each folder uses only those before it: `arithmetic`, `function`, `proof`, and then `zone` and `paper`.

mod arithmetic;
mod function;
mod paper;
mod proof;
mod zone;

pub(crate) use arithmetic::exact::{Exact, two_sum};
pub(crate) use arithmetic::interval::{Interval, ROUNDING, Span, greatest, least};
pub(crate) use function::graph::{Anchor, Node, NodeId, Relation, Unary, and, finite_or_null};
pub(crate) use function::model::{BlockKind, Cell, Model, Statistic, Term};
pub(crate) use function::totals::{Change, Sums, Totals};
pub(crate) use paper::covariance::{Covariance, Isotropy, LEADING_TERMS};
pub(crate) use paper::surface::{Ball, Surface, towards};
pub(crate) use proof::bounds::Prover;
pub(crate) use proof::goal::Goal;
pub use proof::goal::Tolerance;
pub(crate) use zone::cells::shape::{CellDrift, CellZone, LaneZone, Limit, Measure};
pub(crate) use zone::cylinder::{ABREAST, Cover, Cylinder, Metric, Ruler};
pub(crate) use zone::design::{Fill, Sample, design};
pub(crate) use zone::scene::{Scene, Zone};
pub(crate) use zone::traffic::Traffic;

#[cfg(test)]
mod tests;
