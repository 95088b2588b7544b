//! When a site may stay silent: functions, bounds and zones.
//!
//! Each folder uses only those before it: `arithmetic`, `function`, `proof`, and then `zone`, `fence` and `paper`.
//!
//! | Word | Meaning |
//! |---|---|
//! | Sum, or coordinate | One of the few real numbers of a rule's vector. Each row adds a *term* to it. |
//! | Cell | One of its many integers. Cells lie in *lanes*, and a *block* of lanes gives a value. |
//! | Anchor | The function's nodes, evaluated at one exact vector |
//! | Span | All that a value can be over a region, NULL included |
//! | Goal, need | What a proof has to show; a limit on one node that follows from it |
//! | Drift | The change of a site's vector since its last report |
//! | Zone, share | A convex set of drifts; the multiple of it that one site may use |
//! | Along, across | Towards the faces of a zone's slab; in any direction, as limited by its ellipsoid |
//! | Gauge | The least multiple of a zone that holds a drift |
//! | Frozen | Not allowed to drift at all |

mod arithmetic;
mod fence;
mod function;
mod paper;
mod proof;
mod zone;

pub(crate) use arithmetic::exact::Exact;
pub(crate) use arithmetic::expansion::two_sum;
pub(crate) use arithmetic::interval::{Interval, ROUNDING, Span, greatest, least};
pub(crate) use arithmetic::vector::towards;
pub(crate) use fence::atlas::Atlas;
pub(crate) use fence::leeway::Leeway;
pub(crate) use fence::reach::Reach;
pub(crate) use fence::shape::{Axis, Fence, Point, Side, Sides};
pub(crate) use fence::surveyor::{Reading, Surveyor};
pub(crate) use fence::territory::Territory;
pub(crate) use function::contrast::{Category, Contrast, share_range};
pub(crate) use function::graph::{Anchor, Function, Interner, Node, NodeId, Relation, Unary, and, finite_or_null};
pub(crate) use function::grid::Grid;
pub(crate) use function::matrix::{MatrixFunction, MatrixKind, is_invertible, triangle};
pub(crate) use function::model::{BlockKind, Cell, Model, Statistic, Term};
pub(crate) use function::ranking::Rank;
pub(crate) use function::totals::{Change, Sums, Totals};
pub(crate) use paper::ball::Ball;
pub(crate) use paper::covariance::{Covariance, Isotropy, LEADING_TERMS};
pub(crate) use paper::surface::Surface;
pub(crate) use proof::goal::Goal;
pub use proof::goal::Tolerance;
pub(crate) use proof::prover::Prover;
pub(crate) use zone::cells::cuts::Cuts;
pub(crate) use zone::cells::drift::CellDrift;
pub(crate) use zone::cells::shape::{CellZone, LaneZone, Measure};
pub(crate) use zone::design::search::{Commission, Design, design, design_for_nearest};
pub(crate) use zone::design::size::{Fill, Sample, Scale};
pub(crate) use zone::design::traffic::Traffic;
pub(crate) use zone::limit::Gauge;
pub(crate) use zone::limit::Limit;
pub(crate) use zone::scene::{Scene, Spans, Zone};
pub(crate) use zone::sums::centring::Centring;
pub(crate) use zone::sums::cover::Cover;
pub(crate) use zone::sums::cylinder::{Cylinder, Metric};
pub(crate) use zone::sums::ruler::{ABREAST, Exit, FAR, Ruler};

#[cfg(test)]
mod tests;
