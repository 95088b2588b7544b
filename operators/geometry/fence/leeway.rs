//! How far a few counts can move and be sure to stay inside a fence, so that a site need not test them at every row.

use super::shape::{Axis, Fence, Sides};
use crate::geometry::arithmetic::interval::{Interval, greatest, least};

/// Moves of whole numbers, after any of which the fence [holds](Fence::holds) the drift.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Leeway {
    /// How far each axis may move. A tied one has no limit of its own.
    pub(crate) ranges: [Interval; Self::MOST_AXES],
    /// A bit for each axis that has to move just as its base does. A count of the rows that are not NULL is such.
    pub(crate) tied: u8,
}

impl Leeway {
    pub(crate) const MOST_AXES: usize = 4;
    pub(crate) const ANY: Self = Self { ranges: [Interval::ALL; Self::MOST_AXES], tied: 0 };

    /// For a drift of whole numbers that the fence holds. `told` is as for [`Fence::holds`].
    #[inline]
    pub(crate) fn of(fence: &Fence, axes: &[Axis], told: &[f64], drift: impl Fn(usize) -> f64) -> Self {
        let told = |axis: usize| told.get(axis).copied().unwrap_or(0.0);
        let mut leeway = Self::ANY;
        // For each axis, the one whose range it moves by.
        let mut leaders: [usize; Self::MOST_AXES] = std::array::from_fn(|axis| axis);
        for (index, (axis, sides)) in axes.iter().zip(&fence.0).enumerate() {
            let own = drift(index);
            let floor = axis.floor(told(index));
            let allowed = match axis.base().filter(|_| !sides.are_flat()) {
                None => Interval::new(greatest(floor, -sides.low.room), sides.high.room),
                Some(base) if told(index) + own == told(base) + drift(base) && can_tie(sides, own - drift(base)) => {
                    leeway.tied |= 1 << index;
                    leaders[index] = leaders[base];
                    let lowest = if sides.low.slope == 0.0 { greatest(floor, -sides.low.room) } else { floor };
                    Interval::new(lowest, if sides.high.slope == 0.0 { sides.high.room } else { f64::INFINITY })
                }
                Some(base) => {
                    let between = share_slack(sides, [drift(base), own], &mut leeway.ranges[leaders[base]]);
                    Interval::new(greatest(floor, between.low), between.high)
                }
            };
            narrow(&mut leeway.ranges[leaders[index]], allowed.whole_numbers() + -own);
        }
        leeway
    }
}

fn narrow(range: &mut Interval, limit: Interval) {
    *range = Interval::new(greatest(range.low, limit.low), least(range.high, limit.high));
}

/// Whether each side is flat, or else is never reached by an axis that keeps so far above its base.
fn can_tie(Sides { low, high }: &Sides, lead: f64) -> bool {
    (low.slope == 0.0 || low.slope == 1.0 && lead >= -low.room)
        && (high.slope == 0.0 || high.slope == 1.0 && lead <= high.room)
}

/// Leaves half of each side's slack for the base to move against it. Returns where the axis may then be.
#[inline]
fn share_slack(Sides { low, high }: &Sides, [base, own]: [f64; 2], base_moves: &mut Interval) -> Interval {
    let slacks = [own - (low.slope * base - low.room), high.slope * base + high.room - own];
    for (slack, loss_going_up) in slacks.into_iter().zip([low.slope, -high.slope]) {
        let steps = 0.5 * slack / loss_going_up;
        if loss_going_up > 0.0 {
            narrow(base_moves, Interval::new(f64::NEG_INFINITY, steps).whole_numbers());
        } else if loss_going_up < 0.0 {
            narrow(base_moves, Interval::new(steps, f64::INFINITY).whole_numbers());
        }
    }
    // These round just as the fence's test does, and so are at their tightest at one end of the base.
    let bases = [base + base_moves.low, base + base_moves.high];
    let lowest = bases.iter().fold(f64::NEG_INFINITY, |lowest, base| greatest(lowest, low.slope * base - low.room));
    let highest = bases.iter().fold(f64::INFINITY, |highest, base| least(highest, high.slope * base + high.room));
    Interval::new(lowest, highest)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand::seq::IndexedRandom;

    use super::*;
    use crate::geometry::Side;
    use crate::testing::seeded;

    #[test]
    fn a_fence_holds_every_move_that_is_within_its_leeway() {
        let axes = [Axis::Rows, Axis::Count { base: 0 }, Axis::Count { base: 1 }];
        let mut moves_with_ties = [0; 2];
        for mut rng in seeded(3_000) {
            let mut side = |axis: Axis| {
                let slopes = if axis.base().is_some() { &[0.0, 0.0, 1.0, 1.0, 0.3, 0.7, -0.2][..] } else { &[0.0] };
                Side { room: f64::from(rng.random_range(0..60)) / 10.0, slope: *slopes.choose(&mut rng).unwrap() }
            };
            let fence = Fence(axes.iter().map(|&axis| Sides { low: side(axis), high: side(axis) }).collect());
            let told = axes.map(|_| f64::from(rng.random_range(2..5)));
            let drift = axes.map(|_| f64::from(rng.random_range(-1..=1)));
            if !fence.holds(&axes, &told, &drift) {
                continue;
            }
            let leeway = Leeway::of(&fence, &axes, &told, |axis| drift[axis]);
            for _ in 0..40 {
                let mut step = [0.0; 3];
                for axis in 0..axes.len() {
                    let is_tied = leeway.tied >> axis & 1 == 1;
                    step[axis] = if is_tied { step[axis - 1] } else { f64::from(rng.random_range(-4..=4)) };
                }
                if (0..axes.len()).all(|axis| leeway.ranges[axis].contains(step[axis])) {
                    let moved = [0, 1, 2].map(|axis| drift[axis] + step[axis]);
                    assert!(fence.holds(&axes, &told, &moved), "{fence:?} at {told:?} + {drift:?} leaves {leeway:?}");
                    moves_with_ties[usize::from(leeway.tied > 0)] += 1;
                }
            }
        }
        assert!(moves_with_ties.iter().all(|&moves| moves > 500), "{moves_with_ties:?}");
    }
}
