//! What a proof has to show.

use serde::{Deserialize, Serialize};

use super::prover::Prover;
use super::region::Region;
use crate::geometry::arithmetic::interval::{Interval, Span};
use crate::geometry::function::graph::{Anchor, Function, NodeId};

/// The part of a tolerance that a pinned goal uses. The rest covers the rounding of its ends.
const USABLE: f64 = 0.999;

/// How far a tracked value may be from the true one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Tolerance {
    /// At most this much, which must not be negative.
    Absolute(f64),
    /// At most this share of the true value's size, from 0 up to but not including 1.
    Relative(f64),
}

impl Tolerance {
    /// Fails, with the reason, if it is out of range.
    pub(crate) fn check(self) -> Result<(), String> {
        match self {
            Self::Absolute(error) if !(0.0..f64::INFINITY).contains(&error) => {
                Err(format!("an absolute error must be 0 or more, not {error}"))
            }
            Self::Relative(share) if !(0.0..1.0).contains(&share) => {
                Err(format!("a relative error must be from 0 to below 1, not {share}"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn at(self, truth: f64) -> f64 {
        match self {
            Self::Absolute(error) => error,
            Self::Relative(share) => share * truth.abs(),
        }
    }

    /// The answers that are close enough to every value of the range.
    pub(crate) fn answers(self, range: Interval) -> Option<Interval> {
        let answers = Interval::new(range.high - self.at(range.high), range.low + self.at(range.low));
        (range.is_finite() && answers.low <= answers.high).then_some(answers)
    }

    /// The values that `answer` is close enough to, less a little for rounding.
    fn truths(self, answer: f64) -> Interval {
        match self {
            Self::Absolute(error) => Interval::around(answer, USABLE * error),
            Self::Relative(share) => {
                Interval::between(answer / (1.0 + USABLE * share), answer / (1.0 - USABLE * share))
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Goal {
    /// A condition has one colour: true, false or undefined.
    Decide(NodeId),
    /// Some answer is close enough to a value, or the value is undefined throughout.
    Track(NodeId, Tolerance),
    /// A node stays in a span.
    Keep(NodeId, Span),
}

impl Goal {
    pub(crate) fn node(self) -> NodeId {
        let (Self::Decide(node) | Self::Track(node, _) | Self::Keep(node, _)) = self;
        node
    }

    pub(crate) fn accepts(self, span: Span) -> bool {
        match self {
            Self::Decide(_) => span.only().is_some(),
            Self::Track(_, tolerance) => {
                span.range.is_none_or(|range| !span.may_be_null && tolerance.answers(range).is_some())
            }
            Self::Keep(_, allowed) => span.is_within(allowed),
        }
    }

    /// The goal that the answer at the anchor stays right.
    pub(crate) fn pinned(self, anchor: &Anchor) -> Self {
        let value = anchor.values[self.node()];
        match self {
            Self::Track(node, tolerance) if !value.is_nan() => Self::Keep(node, Span::defined(tolerance.truths(value))),
            Self::Keep(..) => self,
            _ => Self::Keep(self.node(), Span::exactly(value)),
        }
    }

    /// The span of the goal's node over the region, if that meets the goal.
    pub(crate) fn prove(
        self,
        prover: &mut Prover,
        function: &Function,
        anchor: &Anchor,
        region: &Region,
    ) -> Option<Span> {
        prover.bound(function, anchor, region);
        self.met(prover, region)
    }

    /// As [`Self::prove`], for the region that the prover has last bounded.
    pub(in crate::geometry) fn met(self, prover: &mut Prover, region: &Region) -> Option<Span> {
        let meets = |span: Span| self.accepts(span).then_some(span);
        meets(prover.span(self.node())).or_else(|| meets(prover.refined(self.node(), region)))
    }
}
