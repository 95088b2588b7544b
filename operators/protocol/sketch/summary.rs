//! What a site sends, and how the coordinator combines it.

use serde::{Deserialize, Serialize};

use super::recipe::Function;
use crate::job::{Sampled, SketchValue};
use crate::synopses::{
    Ams, CountingSample, DistinctSample, DistinctSum, Estimate, FlajoletMartin, Fuse, HighestBit, Merge, SynopsisError,
    UniformSample,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Summary {
    Sum(Estimate),
    Distinct(DistinctSample),
    FlajoletMartin(FlajoletMartin),
    HighestBit(HighestBit),
    DistinctSum(DistinctSum),
    Ams(Ams, Option<Ams>),
    HotList(CountingSample),
    Sample(UniformSample<Sampled>),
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
            _ => Err(malformed("it answers another function")),
        }
    }

    pub(super) fn evaluate(&self, function: Function) -> Result<SketchValue, SynopsisError> {
        Ok(SketchValue::Estimate(match self {
            Self::Sum(sum) => *sum,
            Self::Distinct(seen) => seen.estimate(),
            Self::FlajoletMartin(seen) => seen.estimate(),
            Self::HighestBit(seen) => seen.estimate(),
            Self::DistinctSum(sum) => sum.estimate(),
            Self::Ams(sketch, None) => sketch.estimate(),
            Self::Ams(left, Some(right)) if function == Function::Distance => left.distance(right)?,
            Self::Ams(left, Some(right)) => left.join(right)?,
            Self::HotList(sample) => {
                return Ok(SketchValue::HotList(sample.top(function.list_length().unwrap_or(sample.capacity()))));
            }
            Self::Sample(sample) => return Ok(SketchValue::Sample(sample.evaluate())),
        }))
    }
}

fn malformed(cause: impl ToString) -> SynopsisError {
    SynopsisError::Malformed(cause.to_string())
}
