//! What a coordinator knows of each of its sites.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Tick;
use crate::protocol::site_map::SiteMap;
use crate::protocol::wire::{Report, decode_share};

/// By site. Their shares add up to 1 at most.
pub(crate) type Members = SiteMap<Member>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Member {
    /// The tick of the last report or row that it sent.
    pub(crate) last_heard: Tick,
    /// The tick under which it is listed to lapse.
    pub(crate) listed: Tick,
    /// Its encoded share of the zones, or `None` while it ships its rows or reports every change.
    pub(crate) share: Option<u16>,
    pub(crate) ships: bool,
    /// The place at which its stand-in was last found. It only saves a search.
    #[serde(skip)]
    pub(crate) stand_in: usize,
    /// How many rows its messages have accounted for.
    rows: u64,
    /// For the first so many parts.
    parts: SmallVec<[MemberPart; 1]>,
    /// Its reports since the last grant.
    reports: f64,
    /// Its earlier reports, each counted as the reports that it would have taken with an even share.
    history: f64,
}

/// How a site has moved each sum, and then each statistic, since a part's last answer. Empty if it has not reported.
type Moved = SmallVec<[f64; 3]>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct MemberPart {
    moved: Moved,
    /// The site's rows as of its last report of the part.
    rows: u64,
}

impl Member {
    pub(crate) fn hear(&mut self, report: &Report, is_shipped: bool) {
        self.last_heard = report.tick;
        self.ships = is_shipped || report.handover.is_some();
        self.rows += report.rows;
        self.reports += 1.0;
    }

    /// The same for one shipped row.
    #[inline]
    pub(super) fn hear_row(&mut self, tick: Tick) {
        self.last_heard = tick;
        self.ships = true;
        self.rows += 1;
        self.reports += 1.0;
    }

    #[inline]
    fn part(&mut self, part: usize) -> &mut MemberPart {
        if self.parts.len() <= part {
            self.parts.resize_with(part + 1, MemberPart::default);
        }
        &mut self.parts[part]
    }

    #[inline]
    pub(crate) fn moved(&mut self, part: usize) -> &mut Moved {
        &mut self.part(part).moved
    }

    /// How many rows it has had since this was last asked for a part.
    #[inline]
    pub(super) fn take_rows(&mut self, part: usize) -> u64 {
        let rows = self.rows;
        rows - std::mem::replace(&mut self.part(part).rows, rows)
    }

    /// How fast its vector wanders, on a scale that all sites share. Silence is not taken for stillness.
    pub(super) fn variance(&self, sites: usize) -> f64 {
        self.history + (self.reports + 1.0) * self.weight(sites)
    }

    /// How many reports with an even share one of its own stands for.
    fn weight(&self, sites: usize) -> f64 {
        self.share.map_or(1.0, |share| (decode_share(share) * sites as f64).powi(2))
    }

    /// Gives it a share, and keeps so much of its history.
    pub(super) fn grant(&mut self, share: u16, sites: usize, kept: f64) {
        self.history = kept * (self.history + self.reports * self.weight(sites));
        self.share = Some(share);
        self.ships = false;
        self.reports = 0.0;
    }
}
