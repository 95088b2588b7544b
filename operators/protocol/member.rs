//! What a coordinator knows of each of its sites.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::wire::decode_share;
use crate::Tick;

pub(super) type Members = BTreeMap<u64, Member>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Member {
    pub(super) last_heard: Tick,
    /// Its encoded share of the zone, or `None` while it reports every change.
    pub(super) share: Option<u16>,
    /// How its reports have moved each sum, and then each statistic, since the last answer.
    pub(super) moved: Vec<f64>,
    /// Its reports since the last grant.
    pub(super) reports: f64,
    /// Its earlier reports, each counted as the reports that it would have taken with an even share.
    history: f64,
}

impl Member {
    /// How fast its vector wanders, on a scale that all sites share. Silence is not taken for stillness.
    pub(super) fn variance(&self, sites: usize) -> f64 {
        self.history + (self.reports + 1.0) * self.weight(sites)
    }

    fn weight(&self, sites: usize) -> f64 {
        self.share.map_or(1.0, |share| (decode_share(share) * sites as f64).powi(2))
    }

    pub(super) fn grant(&mut self, share: u16, sites: usize, kept: f64) {
        self.history = kept * (self.history + self.reports * self.weight(sites));
        (self.share, self.reports) = (Some(share), 0.0);
    }
}
