//! Bounds on the functions of a matrix.
//!
//! Each is a tangent in the matrix's entries, and a rest that is bounded by the norms of a few vectors of `shift`s.
//! Bounding those norms over the whole region at once is what keeps a proof tight in tens of dimensions.

mod eigenvalue;
mod expansion;
mod inverse;
mod shift;

use self::eigenvalue::Eigenvalue;
use self::expansion::{Enclosure, Expansion};
use self::inverse::Inverse;
use self::shift::Shift;
use super::bounds::{Bound, Bounds};
use super::region::Region;
use super::relax::Tangent;
use crate::geometry::arithmetic::interval::{Interval, ROUNDING, Span};
use crate::geometry::function::graph::NodeId;
use crate::geometry::function::matrix::{MatrixFunction, MatrixKind};

/// `None` unless the function is defined at the centre, and its items are throughout.
fn expand(function: MatrixFunction, items: &[NodeId], bounds: &Bounds) -> Option<Box<dyn Expansion>> {
    let spans = items.iter().map(|&item| bounds.nodes[item].span);
    if !spans.into_iter().all(|span| !span.may_be_null && span.range.is_some_and(Interval::is_finite)) {
        return None;
    }
    let centres: Vec<f64> = items.iter().map(|&item| bounds.nodes[item].tangent.centre).collect();
    let shifts: Vec<Shift> = items.iter().map(|&item| Shift::of(item, bounds)).collect();
    Some(match function.kind {
        MatrixKind::LargestEigenvalue => {
            let fewest_rows = bounds.nodes[items[0]].span.range?.low;
            Box::new(Eigenvalue::new(function, &centres, &shifts, fewest_rows)?)
        }
        MatrixKind::InverseProduct | MatrixKind::InverseNorm => Box::new(Inverse::new(function, &centres, &shifts)?),
    })
}

/// Bounds the node `id`, whose items have been.
pub(super) fn bound(
    id: NodeId,
    function: MatrixFunction,
    items: &[NodeId],
    bounds: &mut Bounds,
    region: &Region,
) -> Bound {
    if items.iter().any(|&item| bounds.nodes[item].span.range.is_none()) {
        return Bound::flat(Span::NULL);
    }
    let Some(expansion) = expand(function, items, bounds) else { return Bound::flat(Span::ANY) };
    let slopes: Vec<(NodeId, f64)> = items.iter().copied().zip(expansion.slopes()).collect();
    let mut gradient = vec![0.0; bounds.dimensions];
    let mut inherited = Interval::ZERO;
    let mut size = 0.0;
    for &(item, slope) in &slopes {
        shift::add_multiple(&mut gradient, slope, bounds.gradient(item));
        inherited = inherited + bounds.nodes[item].remainder * slope;
        size += slope.abs() * bounds.nodes[item].size();
    }
    let (linear, reach) = region.shape.reach(&gradient);
    let noise = ROUNDING * function.size as f64 * size;

    let centre = expansion.centre();
    let Some(Enclosure { rest, natural }) = expansion.enclose((linear + inherited).widened(noise), region) else {
        return Bound::flat(Span::ANY);
    };
    let rest = rest.outward().widened(noise);
    let remainder = inherited + rest;
    let range = (linear + remainder + centre).outward();
    if !range.is_finite() {
        return Bound::flat(Span::ANY);
    }
    bounds.gradient_mut(id).copy_from_slice(&gradient);
    bounds.many_slopes.push((id, slopes));
    let span = Span::defined(range.within(natural.outward()));
    let tangent = Tangent { rest, ..Tangent::linear(centre, [0.0; 2]) };
    Bound { span, still: false, linear, reach, remainder, tangent, parents: [id; 2], factors: [id; 2] }
}

/// Weighted gradients, the sum of whose squares a zone should keep below 1 if the node may bend by `allowed`.
pub(super) fn demands(
    function: MatrixFunction,
    items: &[NodeId],
    bounds: &Bounds,
    allowed: f64,
) -> Vec<(f64, Vec<f64>)> {
    let Some(expansion) = expand(function, items, bounds) else { return Vec::new() };
    expansion.demands(allowed).into_iter().map(|(weight, shift)| (weight, shift.gradient.clone())).collect()
}
