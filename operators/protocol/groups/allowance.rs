//! The allowance: the fence of every key at a site for which the coordinator has set none. Both ends work out alike
//! how it stretches for a key that has outgrown it.

use super::layout::Scope;
use crate::geometry::Fence;

/// A key that has outgrown the allowance may grow by this part of it before it is reported again.
const STEP: f64 = 0.34;
/// A key has cooled once it is within this part of the allowance, so that it does not come and go at the edge.
const COOL: f64 = 0.2;

/// The fence around a vector that a site has told, for a key with no fence of its own.
pub(super) fn stretched(allowance: &Fence, scope: &Scope, told: &[f64]) -> Fence {
    let mut fence = allowance.stretched_to(&scope.axes, told, STEP);
    for bag in 0..scope.bags.len() {
        // It may lose all that it was told to have.
        let [gained, lost] = scope.churn_axes(bag);
        fence.0[lost].high.room = told[gained];
    }
    fence
}

/// The fence around zero within which a key has cooled.
pub(super) fn cool_part(allowance: &Fence) -> Fence {
    allowance.scaled(COOL)
}
