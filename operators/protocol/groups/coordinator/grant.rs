//! One key's own fences. Most keys live at a few sites, and room anywhere else would be wasted.

use serde::{Deserialize, Serialize};

use crate::geometry::{Axis, Fence};
use crate::protocol::groups::wire::sendable;

/// Added to each site's rows of a key, since a few rows say little about where the next will come.
const PRIOR_ROWS: f64 = 0.5;
/// A site gets the whole pattern if it has this part of the busiest site's rows. The best room grows only as the cube
/// root of the rows, so few steps will do.
const BUSY: f64 = 0.2;
/// One that has no row gets no room, once that is less than this part. Its fence then never has to be sent again.
const IDLE: f64 = 0.04;
/// The part of the pattern that any other site gets.
const LESSER_PART: f64 = 0.5;

/// In order of site: how many rows of a key each member has told of, or `None` for one that has told nothing.
pub(super) type Whereabouts = Vec<(u64, Option<f64>)>;

/// Every fence can be sent as it is, and has the pattern's slopes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Grant {
    pub(super) pattern: Fence,
    lesser: Fence,
    /// In order of site: whether each has the whole pattern. One that is not here has the closed fence.
    is_busy: Vec<(u64, bool)>,
}

impl Grant {
    /// The pattern must be [`sendable`].
    pub(super) fn new(axes: &[Axis], pattern: Fence, whereabouts: &Whereabouts) -> Self {
        let most = whereabouts.iter().filter_map(|&(_, rows)| rows).fold(0.0, f64::max);
        let mut is_busy = Vec::with_capacity(whereabouts.len());
        for &(site, rows) in whereabouts {
            let part = (rows.unwrap_or(0.0).abs() + PRIOR_ROWS) / (most + PRIOR_ROWS);
            if rows != Some(0.0) || part >= IDLE {
                is_busy.push((site, part >= BUSY));
            }
        }
        Self { lesser: sendable(axes, &pattern.scaled(LESSER_PART)), pattern, is_busy }
    }

    /// `None` for the closed fence.
    pub(super) fn fence_at(&self, site: u64) -> Option<&Fence> {
        let place = self.is_busy.binary_search_by_key(&site, |&(known, _)| known).ok()?;
        Some(self.fence(self.is_busy[place].1))
    }

    /// Each site whose fence is not the closed one, in order.
    pub(super) fn fences(&self) -> impl Iterator<Item = (u64, &Fence)> {
        self.is_busy.iter().map(|&(site, is_busy)| (site, self.fence(is_busy)))
    }

    fn fence(&self, is_busy: bool) -> &Fence {
        if is_busy { &self.pattern } else { &self.lesser }
    }

    /// The total over the sites of their rows, times the reports that each row causes under their fence.
    pub(super) fn reports(&self, axes: &[Axis], whereabouts: &Whereabouts, rate: impl Fn(&Fence) -> f64) -> f64 {
        let closed = Fence::closed(axes);
        let at_site = |&(site, rows): &(u64, Option<f64>)| {
            rows.unwrap_or(0.0).abs().max(IDLE) * rate(self.fence_at(site).unwrap_or(&closed))
        };
        whereabouts.iter().map(at_site).sum()
    }
}
