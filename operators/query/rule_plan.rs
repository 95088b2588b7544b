//! One rule, compiled: the vector that sites keep for it, and what is asked of their total.

use std::ops::Range;

use super::feed::Feed;
use crate::geometry::{Model, NodeId, Tolerance};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    /// `latched` stands in for the condition once the alert has fired.
    Watch {
        condition: NodeId,
        latched: NodeId,
        hold: u64,
    },
    Track {
        value: NodeId,
        tolerance: Tolerance,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct RulePlan {
    pub(crate) model: Model,
    /// Where its terms start among a row's.
    pub(crate) offset: usize,
    /// In the order of their lanes, which between them are all the model's.
    pub(crate) feeds: Vec<Feed>,
    /// The durable name of each feed. With the same accuracy and seed, equal names mean equal cells, counted from
    /// each feed's first lane.
    pub(crate) feed_names: Vec<String>,
    pub(crate) question: Purpose,
    /// The values that it tests, each with the constant that it is tested against.
    pub(crate) subjects: Vec<(NodeId, Option<f64>)>,
}

impl RulePlan {
    pub(crate) fn terms(&self) -> Range<usize> {
        self.offset..self.offset + self.model.width()
    }

    /// The model's lanes that a feed fills.
    #[allow(dead_code)]
    pub(crate) fn feed_lanes(&self, feed: usize) -> Range<usize> {
        let end = self.feeds.get(feed + 1).map_or(self.model.lanes.len(), Feed::first_lane);
        self.feeds[feed].first_lane()..end
    }

    /// The size of its vector, as far as that is known before any row.
    pub(crate) fn fixed_size(&self) -> usize {
        let cells = |feed: &Feed| match feed {
            Feed::Sketch { slots, hasher, .. } => slots.len() * hasher.depth() * hasher.width(),
            _ => 0,
        };
        self.model.width() + self.feeds.iter().map(cells).sum::<usize>()
    }
}
