//! One rule, compiled: the vector that sites keep for it, and what is asked of their total.

use std::ops::Range;

use super::feed::Feed;
use crate::geometry::{Anchor, Goal, Model, NodeId, Tolerance, Totals};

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

impl Purpose {
    /// What has to be proved at each tick, which for an alert depends on whether it has fired.
    pub(crate) fn goal(self, is_latched: bool) -> Goal {
        match self {
            Self::Watch { latched, .. } if is_latched => Goal::Decide(latched),
            Self::Watch { condition, .. } => Goal::Decide(condition),
            Self::Track { value, tolerance } => Goal::Track(value, tolerance),
        }
    }

    /// The same, in a function that has its nodes at these places.
    pub(super) fn renumbered(self, places: &[NodeId]) -> Self {
        match self {
            Self::Watch { condition, latched, hold } => {
                Self::Watch { condition: places[condition], latched: places[latched], hold }
            }
            Self::Track { value, tolerance } => Self::Track { value: places[value], tolerance },
        }
    }
}

pub(super) fn first_defined(mut nodes: impl Iterator<Item = NodeId>, anchor: &Anchor) -> Option<NodeId> {
    nodes.find(|&node| !anchor.values[node].is_nan())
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
    pub(crate) purpose: Purpose,
    /// The values that it tests, each with the constant that it is tested against.
    pub(crate) subjects: Vec<(NodeId, Option<f64>)>,
    /// For each coordinate, whether it sums the rows of all keys, and not only those of one.
    pub(crate) overall_terms: Vec<bool>,
    /// The same for each feed.
    pub(crate) overall_feeds: Vec<bool>,
    /// For each coordinate that is a sum, a product or a counted condition: the coordinate, in the same scope, that
    /// counts the rows which its aggregate takes. `None` if the model has no such count.
    pub(crate) bases: Vec<Option<usize>>,
}

impl RulePlan {
    /// Whether it reads the rows of all keys.
    pub(crate) fn reads_overall(&self) -> bool {
        self.overall_terms.contains(&true) || self.overall_feeds.contains(&true)
    }

    pub(crate) fn terms(&self) -> Range<usize> {
        self.offset..self.offset + self.model.width()
    }

    pub(crate) fn goal(&self, is_latched: bool) -> Goal {
        self.purpose.goal(is_latched)
    }

    /// Its function where there are no rows.
    pub(crate) fn at_nothing(&self) -> Anchor {
        let mut anchor = Anchor::default();
        Totals::new(&self.model).evaluate(&self.model, &mut anchor);
        anchor
    }

    /// Whether it is an alert whose condition is true where there are no rows.
    pub(crate) fn holds_of_nothing(&self) -> bool {
        let Purpose::Watch { condition, .. } = self.purpose else { return false };
        self.at_nothing().values[condition] == 1.0
    }

    /// The first of its tested values that is defined, which is the one that an answer shows.
    pub(crate) fn subject(&self, anchor: &Anchor) -> Option<NodeId> {
        first_defined(self.subjects.iter().map(|&(node, _)| node), anchor)
    }

    /// The model's lanes that a feed fills.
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
