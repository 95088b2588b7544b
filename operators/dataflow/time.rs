//! Timestamps other than ticks.

use std::hash::Hash;
use std::time::Duration;

use differential_dataflow::lattice::Lattice;
use timely::dataflow::operators::InputCapability;
use timely::order::TotalOrder;
use timely::progress::Timestamp;

use crate::Tick;

/// A totally ordered timestamp, which the [prelude's](crate::prelude) operators can run under.
///
/// Windows, periods and answers are all in ticks. An unsigned integer is its own tick, and a `Duration` is its
/// nanoseconds. For a type of your own, later timestamps must never have earlier ticks, and each tick must have a
/// timestamp, up to the greatest that the job will reach.
///
/// ```
/// use std::time::Duration;
///
/// use geomon::{Ticked, Window};
///
/// let a_minute = Window::Span(Duration::from_secs(60).to_tick());
/// assert_eq!(Duration::from_tick(1_500_000_000), Duration::from_millis(1_500));
/// ```
pub trait Ticked: Timestamp + TotalOrder + Lattice + Hash {
    /// The tick that it lies in.
    fn to_tick(&self) -> Tick;

    /// The least timestamp that lies in a tick, or the greatest of all if the tick is beyond it.
    fn from_tick(tick: Tick) -> Self;
}

macro_rules! own_ticks {
    ($($integer:ty),*) => {$(
        impl Ticked for $integer {
            #[inline]
            fn to_tick(&self) -> Tick {
                Tick::try_from(*self).unwrap_or(Tick::MAX)
            }

            #[inline]
            fn from_tick(tick: Tick) -> Self {
                Self::try_from(tick).unwrap_or(Self::MAX)
            }
        }
    )*};
}
own_ticks!(u16, u32, u64, u128, usize);

impl Ticked for Duration {
    fn to_tick(&self) -> Tick {
        self.as_nanos().to_tick()
    }

    fn from_tick(tick: Tick) -> Self {
        Self::from_nanos(tick)
    }
}

/// The tick of the timestamp that some records came at.
pub(super) fn tick_of<T: Ticked>(capability: &InputCapability<T>) -> Tick {
    capability.least().map_or(0, T::to_tick)
}

/// The timestamp of a tick, unless that of some records is later.
pub(super) fn no_sooner<T: Ticked>(tick: Tick, capability: &InputCapability<T>) -> T {
    capability.least().into_iter().cloned().fold(T::from_tick(tick), T::max)
}
