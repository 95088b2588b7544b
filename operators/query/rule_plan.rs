//! One rule, compiled: the vector that sites keep for it, and what is asked of their total.

use std::ops::Range;
use std::sync::Arc;

use super::expr::Expr;
use super::feed::Feed;
use super::lookback::Lookback;
use crate::geometry::{Anchor, Goal, Grid, Interval, Model, NodeId, Tolerance, Totals};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    /// `latched` stands in for the condition once the alert has fired.
    Watch { condition: NodeId, latched: NodeId, hold: u64 },
    /// `value` is the true one rounded to `grid`, and `tolerance` is what that leaves of the rule's.
    Track { value: NodeId, tolerance: Tolerance, grid: Grid },
}

impl Purpose {
    /// What has to be proved at each tick, which for an alert depends on whether it has fired.
    pub(crate) fn goal(self, is_latched: bool) -> Goal {
        match self {
            Self::Watch { latched, .. } if is_latched => Goal::Decide(latched),
            Self::Watch { condition, .. } => Goal::Decide(condition),
            Self::Track { value, tolerance, .. } => Goal::Track(value, tolerance),
        }
    }

    /// The least and the greatest that the value which it shows can be, while that value's node is in a range.
    pub(crate) fn true_range(self, Interval { low, high }: Interval) -> (f64, f64) {
        let Self::Track { grid, .. } = self else { return (low, high) };
        (low - grid.error_at(low), high + grid.error_at(high))
    }

    /// The same purpose, in a function that has its nodes at these places.
    pub(super) fn renumbered(self, places: &[NodeId]) -> Self {
        match self {
            Self::Watch { condition, latched, hold } => {
                Self::Watch { condition: places[condition], latched: places[latched], hold }
            }
            Self::Track { value, tolerance, grid } => Self::Track { value: places[value], tolerance, grid },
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
    /// In the order of their lanes, which between them are all the model's that are not fixed.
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
    /// For each feed, the statistic that reads it. The feeds of one statistic are all overall, or none is.
    pub(crate) feed_statistics: Vec<usize>,
    /// All of the job's, of which the first is its window as it stands. The next four are places among these.
    pub(crate) lookbacks: Arc<[Lookback]>,
    pub(crate) term_lookbacks: Vec<usize>,
    pub(crate) feed_lookbacks: Vec<usize>,
    /// The rule's own window, in which a grouped job's key must have a row.
    pub(crate) home: usize,
    /// All that it needs, each once and in order.
    pub(crate) used: Vec<usize>,
    /// If its first subject is the share of the rows beyond a level: the quantile that this stands for, and the level.
    pub(crate) tested_quantile: Option<(Expr, f64)>,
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

    pub(crate) fn lookback_of_term(&self, coordinate: usize) -> Lookback {
        self.lookbacks[self.term_lookbacks[coordinate]]
    }

    pub(crate) fn lookback_of_feed(&self, feed: usize) -> Lookback {
        self.lookbacks[self.feed_lookbacks[feed]]
    }

    /// Whether a window has to be slid over the rows for one of the job's lookbacks. Waves slide their own.
    pub(crate) fn slides(&self, lookback: usize) -> bool {
        let mut feeds = self.feeds.iter().zip(&self.feed_lookbacks);
        self.term_lookbacks.contains(&lookback) || feeds.any(|(feed, &own)| own == lookback && feed.is_linear())
    }

    /// The feeds that a statistic reads.
    pub(crate) fn feeds_of(&self, statistic: usize) -> impl Iterator<Item = usize> {
        (0..self.feeds.len()).filter(move |&feed| self.feed_statistics[feed] == statistic)
    }

    pub(crate) fn is_overall_statistic(&self, statistic: usize) -> bool {
        self.feeds_of(statistic).any(|feed| self.overall_feeds[feed])
    }

    /// The size of its vector, as far as that is known before any row.
    pub(crate) fn fixed_size(&self) -> usize {
        let cells = |feed: &Feed| match feed {
            Feed::Sketch { slots, hasher, .. } => slots.len() * hasher.depth() * hasher.width(),
            _ => 0,
        };
        self.model.width() + self.model.fixed.len() + self.feeds.iter().map(cells).sum::<usize>()
    }
}
