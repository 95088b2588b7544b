//! What rows are typically like, from the sites' profiles. It shapes fences, and no proof rests on it.

use serde::{Deserialize, Serialize};

use crate::geometry::{Axis, Fence, Sides};
use crate::protocol::groups::layout::{Layout, Scope};
use crate::protocol::groups::wire::{Profile, sendable};

/// A value that has not varied so far is taken to vary by this part of its size, or if it is 0 by 1.
const UNSEEN_DEVIATION: f64 = 0.01;
/// A count that has not varied so far, or hardly, is taken to vary by this much a row.
const LEAST_COUNT_DEVIATION: f64 = 0.1;

/// What one row of an axis's base adds to the axis. The deviation is positive.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Habit {
    pub(super) mean: f64,
    pub(super) deviation: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Habits {
    /// How many rows the windows have in all.
    pub(super) rows: f64,
    /// One for each axis.
    pub(super) own: Vec<Habit>,
    overall: Vec<Habit>,
}

impl Habits {
    pub(super) fn of(layout: &Layout, profiles: &[&Profile]) -> Self {
        Self {
            rows: profiles.iter().map(|profile| profile.window as f64).sum(),
            own: habits(&layout.own, profiles, 0),
            overall: habits(&layout.overall, profiles, layout.own.sums.len()),
        }
    }

    /// The fence that one row typically moves the overall vector to. All of its sides have room.
    pub(super) fn overall_unit(&self, scope: &Scope) -> Fence {
        let sides = |(axis, habit): (&Axis, &Habit)| match axis {
            Axis::Rows | Axis::Churn => Sides::around(0.0, 1.0),
            Axis::Count { .. } => Sides::around(0.0, habit.mean.sqrt().max(LEAST_COUNT_DEVIATION)),
            Axis::Value { .. } => Sides::around(habit.mean, habit.deviation),
        };
        let mut unit = Fence(scope.axes.iter().zip(&self.overall).map(sides).collect());
        // Its multiples are sent, so it must have the slopes that they will.
        let sent = sendable(&scope.axes, &unit);
        for (sides, sent) in unit.0.iter_mut().zip(sent.0) {
            *sides = Sides::around(sent.high.slope, sides.high.room);
        }
        unit
    }
}

/// `first` is the place of the scope's first sum among a profile's spreads.
fn habits(scope: &Scope, profiles: &[&Profile], first: usize) -> Vec<Habit> {
    let habit = |(index, axis): (usize, &Axis)| match axis {
        Axis::Rows | Axis::Churn => Habit { mean: 1.0, deviation: 1.0 },
        Axis::Count { .. } => {
            let Habit { mean, deviation } = pooled(profiles, first + index - 1);
            Habit { mean, deviation: deviation.max(LEAST_COUNT_DEVIATION) }
        }
        Axis::Value { .. } => {
            let Habit { mean, deviation } = pooled(profiles, first + index - 1);
            let unseen = if mean == 0.0 { 1.0 } else { UNSEEN_DEVIATION * mean.abs() };
            Habit { mean, deviation: if deviation > 0.0 { deviation } else { unseen } }
        }
    };
    scope.axes.iter().enumerate().map(habit).collect()
}

fn pooled(profiles: &[&Profile], place: usize) -> Habit {
    let rows: f64 = profiles.iter().map(|profile| profile.window as f64).sum();
    let weighted = || profiles.iter().map(|profile| (profile.window as f64 / rows.max(1.0), profile.spreads[place]));
    let mean: f64 = weighted().map(|(weight, spread)| weight * f64::from(spread.mean)).sum();
    // Weights that add up to 1 but for rounding must not move a mean that all sites agree on.
    let mean = f64::from(mean as f32);
    let mut variance = 0.0;
    for (weight, spread) in weighted() {
        variance += weight * (f64::from(spread.deviation).powi(2) + (f64::from(spread.mean) - mean).powi(2));
    }
    Habit { mean, deviation: variance.sqrt() }
}
