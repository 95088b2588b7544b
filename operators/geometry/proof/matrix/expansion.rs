//! What a proof needs of each function of a matrix.

use super::shift::Shift;
use crate::geometry::arithmetic::interval::Interval;
use crate::geometry::proof::region::Region;

/// A function around its value at the region's centre.
pub(super) trait Expansion {
    fn centre(&self) -> f64;

    /// One for each item.
    fn slopes(&self) -> Vec<f64>;

    /// `None` if it may be NULL. `tangent` is the range of the slopes times the items' deviations.
    fn enclose(&self, tangent: Interval, region: &Region) -> Option<Enclosure>;

    /// Weighted shifts, the sum of whose squares should stay below 1 if the rest is to stay below `allowed`.
    /// They guide a search, and prove nothing.
    fn demands(&self, allowed: f64) -> Vec<(f64, &Shift)>;
}

pub(super) struct Enclosure {
    /// What the function adds to its centre and its tangent.
    pub(super) rest: Interval,
    /// A range of the function that is known by other means.
    pub(super) natural: Interval,
}
