//! What a coordinator knows of each of its sites.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::protocol::wire::decode_share;

/// By site. Their shares add up to 1 at most.
pub(crate) type Members = BTreeMap<u64, Member>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Member {
    pub(crate) last_heard: Tick,
    /// Its encoded share of the zone, or `None` while it reports every change.
    pub(crate) share: Option<u16>,
    /// How its reports have moved each sum, and then each statistic, since the last answer.
    pub(crate) moved: Vec<f64>,
    /// Its reports since the last grant.
    reports: f64,
    /// Its earlier reports, each counted as the reports that it would have taken with an even share.
    history: f64,
}

impl Member {
    pub(crate) fn hear(&mut self, tick: Tick) {
        self.last_heard = tick;
        self.reports += 1.0;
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
        self.reports = 0.0;
    }
}
