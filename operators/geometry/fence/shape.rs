//! A fence: limits on each axis of a drift, which may rise with the count of the rows behind that axis.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::geometry::arithmetic::interval::{Interval, greatest, least};

/// One number for each axis.
pub(crate) type Point = SmallVec<[f64; 8]>;

/// One number of a vector. The first axis of any vector counts rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Axis {
    /// All the rows of one window.
    Rows,
    /// Some of the rows that an earlier axis, its base, counts.
    Count { base: usize },
    /// A sum over the rows that its base counts.
    Value { base: usize },
    /// How many items a bag has gained, or lost. Only a drift has these.
    Churn,
}

impl Axis {
    #[inline]
    pub(crate) fn base(self) -> Option<usize> {
        match self {
            Self::Count { base } | Self::Value { base } => Some(base),
            Self::Rows | Self::Churn => None,
        }
    }

    #[inline]
    pub(crate) fn is_whole(self) -> bool {
        !matches!(self, Self::Value { .. })
    }

    /// The drift of its base.
    #[inline]
    pub(crate) fn base_of(self, drift: &[f64]) -> f64 {
        self.base().map_or(0.0, |base| drift[base])
    }

    /// The least drift that a site may keep silent about, whatever its fence. Counts are seldom negative.
    #[inline]
    pub(super) fn floor(self, told: f64) -> f64 {
        match self {
            Self::Rows | Self::Count { .. } => least(0.0, -told),
            Self::Churn => 0.0,
            Self::Value { .. } => f64::NEG_INFINITY,
        }
    }

    /// Where it can be between some sides, while its base is in a range. `told` is as for [`Fence::holds`].
    #[inline(always)]
    pub(super) fn extent(self, sides: &Sides, base: Interval, told: f64) -> Interval {
        let mut range = sides.range(base).outward();
        range.low = greatest(range.low, self.floor(told));
        if self.is_whole() { range.whole_numbers() } else { range }
    }
}

/// A limit that lies `room` beyond `slope` times the drift of an axis's base. The room is never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Side {
    pub(crate) room: f64,
    pub(crate) slope: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sides {
    pub(crate) low: Side,
    pub(crate) high: Side,
}

impl Sides {
    pub(crate) fn around(slope: f64, room: f64) -> Self {
        Self { low: Side { room, slope }, high: Side { room, slope } }
    }

    /// Whether its base makes no difference to it.
    #[inline(always)]
    pub(super) fn are_flat(&self) -> bool {
        self.have_slope(0.0)
    }

    #[inline(always)]
    pub(super) fn have_slope(&self, slope: f64) -> bool {
        self.low.slope == slope && self.high.slope == slope
    }

    /// Where the axis can be, while its base is in a range.
    #[inline(always)]
    pub(super) fn range(&self, base: Interval) -> Interval {
        if self.are_flat() {
            return Interval::new(-self.low.room, self.high.room);
        }
        Interval::new((base * self.low.slope).low - self.low.room, (base * self.high.slope).high + self.high.room)
    }
}

/// The drifts that are between the sides of each axis. Zero is always one of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fence(pub(crate) SmallVec<[Sides; 3]>);

impl Fence {
    /// The fence that holds only zero.
    pub(crate) fn closed(axes: &[Axis]) -> Self {
        Self(SmallVec::from_elem(Sides::default(), axes.len()))
    }

    /// Whether it holds a drift from the vector that was last `told`, which is empty for zero.
    ///
    /// The test rounds. A proof allows for that by widening what it covers.
    #[inline]
    pub(crate) fn holds(&self, axes: &[Axis], told: &[f64], drift: &[f64]) -> bool {
        self.holds_each(axes, told, |axis| drift[axis])
    }

    /// The same for a drift that is given axis by axis.
    #[inline(always)]
    pub(crate) fn holds_each(&self, axes: &[Axis], told: &[f64], drift: impl Fn(usize) -> f64) -> bool {
        axes.iter().zip(&self.0).enumerate().all(|(index, (axis, Sides { low, high }))| {
            let own = drift(index);
            let base = axis.base().map_or(0.0, &drift);
            let is_above_floor = own >= 0.0 || own >= axis.floor(told.get(index).copied().unwrap_or(0.0));
            is_above_floor && low.slope * base - low.room <= own && own <= high.slope * base + high.room
        })
    }

    /// The same slopes, with so many times the room.
    pub(crate) fn scaled(&self, factor: f64) -> Self {
        let scaled = |side: Side| Side { room: side.room * factor, ..side };
        Self(self.0.iter().map(|sides| Sides { low: scaled(sides.low), high: scaled(sides.high) }).collect())
    }

    /// A fence around `vector` that holds all that this one holds around zero, and leaves `step` times its room.
    pub(crate) fn stretched_to(&self, axes: &[Axis], vector: &[f64], step: f64) -> Self {
        let mut stretched = self.clone();
        for (index, (axis, Sides { low, high })) in axes.iter().zip(&mut stretched.0).enumerate() {
            let base = axis.base_of(vector);
            let below = low.slope * base - vector[index];
            let above = vector[index] - high.slope * base;
            low.room = (low.room - below).max(step * low.room);
            high.room = (high.room - above).max(step * high.room);
        }
        stretched
    }

    /// The least multiple of a fence with even sides that holds a drift.
    pub(crate) fn gauge(&self, axes: &[Axis], drift: &[f64]) -> f64 {
        let used = |(index, (axis, sides)): (usize, (&Axis, &Sides))| {
            debug_assert!(sides.low == sides.high && sides.high.room > 0.0);
            (drift[index] - sides.high.slope * axis.base_of(drift)).abs() / sides.high.room
        };
        axes.iter().zip(&self.0).enumerate().map(used).fold(0.0, f64::max)
    }
}
