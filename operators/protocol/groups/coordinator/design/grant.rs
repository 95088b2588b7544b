//! A fence for one key, around what each site has told of it.

use super::search::largest_between;
use crate::geometry::{Axis, Fence, Sides};
use crate::protocol::groups::coordinator::estimate::Estimate;
use crate::protocol::groups::coordinator::habits::Habits;
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::wire::sendable;

/// A fence of more than so many times a key's rows, and a few more, would save nothing further.
const WIDEST: f64 = 4.0;
const FEW_ROWS: f64 = 16.0;
const BISECTIONS: usize = 5;
/// Once the whole has its size, an axis that the rules care less about is widened by this factor, up to so many times.
const AXIS_WIDENING: f64 = 4.0;
const AXIS_WIDENINGS: usize = 3;
/// So is a side that faces away from the threshold, but only once: the estimate would only ever move towards that.
const SIDE_WIDENING: f64 = 4.0;
/// Room that is seldom used only takes margin from the other axes, so a widening must leave less than this part of the
/// reports.
const WORTH_WIDENING: f64 = 0.99;

/// The fence that one of a key's rows typically moves its vector to.
pub(in super::super) fn unit_of(scope: &Scope, habits: &Habits, estimate: &Estimate) -> Fence {
    let totals = estimate.tally.point();
    let rows = estimate.tally.rows(scope);
    let sides = |(index, axis): (usize, &Axis)| {
        let habit = habits.own[index];
        let part_of_rows = |axis: usize| (totals[axis].max(1.0) / rows.max(1.0)).sqrt();
        match *axis {
            Axis::Rows | Axis::Churn => Sides::around(0.0, 1.0),
            Axis::Count { base } if totals[index] == totals[base] && habit.mean > 0.5 => {
                Sides::around(1.0, habit.deviation)
            }
            Axis::Count { .. } => Sides::around(0.0, part_of_rows(index)),
            Axis::Value { base } => {
                let mean = if totals[base] > 0.0 { totals[index] / totals[base] } else { habit.mean };
                Sides::around(mean, habit.deviation * part_of_rows(base))
            }
        }
    };
    Fence(scope.axes.iter().enumerate().map(sides).collect())
}

/// A key's unit, but with a whole row in each count, however rare such rows are.
pub(in super::super) fn any_row(scope: &Scope, unit: &Fence) -> Fence {
    let sides =
        |(axis, sides): (&Axis, &Sides)| if axis.is_whole() { Sides::around(sides.high.slope, 1.0) } else { *sides };
    Fence(scope.axes.iter().zip(&unit.0).map(sides).collect())
}

/// About how often a site leaves a fence, for each of the key's rows. A walk stays between two walls for about the
/// product of its distances from them.
pub(in super::super) fn rate_of_reports(unit: &Fence, fence: &Fence) -> f64 {
    let rate = |(unit, sides): (&Sides, &Sides)| {
        let step = unit.high.room;
        let reach = step.max(1.0).min(step * FEW_ROWS);
        step * step / ((sides.low.room + reach) * (sides.high.room + reach))
    };
    unit.0.iter().zip(&fence.0).map(rate).sum()
}

/// A wide fence that passes a test, or else the closed one. `rows` is how many the key has.
pub(in super::super) fn design_grant(
    scope: &Scope,
    unit: &Fence,
    rows: f64,
    mut passes: impl FnMut(&Fence) -> bool,
) -> Fence {
    let multiple = |size: f64| sendable(&scope.axes, &unit.scaled(size));
    let mut fence = Fence::closed(&scope.axes);
    if passes(&multiple(1.0)) {
        let widest = WIDEST * (rows.max(0.0) + FEW_ROWS);
        fence = multiple(largest_between(1.0, widest, BISECTIONS, |size| passes(&multiple(size))));
    }

    let mut widen = |fence: &mut Fence, index: usize, factors: [f64; 2]| {
        let mut wider = fence.clone();
        let Sides { low, high } = &mut wider.0[index];
        let step = if scope.axes[index].is_whole() { 1.0 } else { unit.0[index].high.room };
        for (side, factor) in [low, high].into_iter().zip(factors).filter(|&(_, factor)| factor > 1.0) {
            side.room = (factor * side.room).max(side.room + step);
        }
        let wider = sendable(&scope.axes, &wider);
        let is_worthwhile = rate_of_reports(unit, &wider) < WORTH_WIDENING * rate_of_reports(unit, fence);
        let is_taken = is_worthwhile && passes(&wider);
        if is_taken {
            *fence = wider;
        }
        is_taken
    };
    // With one axis, that has just been done.
    for index in (0..scope.axes.len()).filter(|_| scope.axes.len() > 1) {
        for _ in 0..AXIS_WIDENINGS {
            if !widen(&mut fence, index, [AXIS_WIDENING; 2]) {
                break;
            }
        }
    }
    for index in (0..scope.axes.len()).filter(|&index| scope.axes[index] != Axis::Churn) {
        if !widen(&mut fence, index, [SIDE_WIDENING, 1.0]) {
            widen(&mut fence, index, [1.0, SIDE_WIDENING]);
        }
    }
    fence
}
