//! What a site sends, and how the coordinator combines it.

use serde::{Deserialize, Serialize};

use super::{Datum, Question, SketchValue};
use crate::Tick;
use crate::synopses::{
    Ams, CountingSample, DistinctSample, DistinctSum, Estimate, FlajoletMartin, Fuse, HighestBit, Merge, SynopsisError,
    UniformSample,
};

/// A message to the coordinator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Report {
    pub(super) at: Tick,
    pub(super) key: Option<String>,
    /// A site and its encoded [`Summary`]. Without one, this only says that an answer is due.
    pub(super) from: Option<(u64, Result<Vec<u8>, SynopsisError>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Summary {
    Sum(Estimate),
    Distinct(DistinctSample),
    FlajoletMartin(FlajoletMartin),
    HighestBit(HighestBit),
    DistinctSum(DistinctSum),
    Ams(Ams, Option<Ams>),
    HotList(CountingSample),
    Sample(UniformSample<Datum<'static>>),
}

impl Summary {
    pub(super) fn encode(&self) -> Result<Vec<u8>, SynopsisError> {
        postcard::to_stdvec(self).map_err(malformed)
    }

    pub(super) fn absorb(&mut self, encoded: &[u8]) -> Result<(), SynopsisError> {
        match (self, &postcard::from_bytes(encoded).map_err(malformed)?) {
            (Self::Sum(ours), Self::Sum(theirs)) => {
                *ours = *ours + *theirs;
                Ok(())
            }
            (Self::Distinct(ours), Self::Distinct(theirs)) => ours.fuse(theirs),
            (Self::FlajoletMartin(ours), Self::FlajoletMartin(theirs)) => ours.fuse(theirs),
            (Self::HighestBit(ours), Self::HighestBit(theirs)) => ours.fuse(theirs),
            (Self::DistinctSum(ours), Self::DistinctSum(theirs)) => ours.fuse(theirs),
            (Self::Ams(ours, None), Self::Ams(theirs, None)) => ours.merge(theirs),
            (Self::Ams(left, Some(right)), Self::Ams(their_left, Some(their_right))) => {
                left.merge(their_left).and_then(|()| right.merge(their_right))
            }
            (Self::HotList(ours), Self::HotList(theirs)) => ours.merge(theirs),
            (Self::Sample(ours), Self::Sample(theirs)) => ours.fuse(theirs),
            _ => Err(malformed("it answers another question")),
        }
    }

    pub(super) fn evaluate(&self, question: Question) -> Result<SketchValue, SynopsisError> {
        Ok(SketchValue::Estimate(match self {
            Self::Sum(sum) => *sum,
            Self::Distinct(seen) => seen.estimate(),
            Self::FlajoletMartin(seen) => seen.estimate(),
            Self::HighestBit(seen) => seen.estimate(),
            Self::DistinctSum(sum) => sum.estimate(),
            Self::Ams(sketch, None) => sketch.estimate(),
            Self::Ams(left, Some(right)) if question == Question::Distance => left.distance(right)?,
            Self::Ams(left, Some(right)) => left.join(right)?,
            Self::HotList(sample) => {
                let k = if let Question::TopK(k) = question { k } else { sample.capacity() };
                return Ok(SketchValue::HotList(sample.top(k)));
            }
            Self::Sample(sample) => return Ok(SketchValue::Sample(sample.evaluate())),
        }))
    }
}

fn malformed(cause: impl ToString) -> SynopsisError {
    SynopsisError::Malformed(cause.to_string())
}
