//! What a running sketch answers.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::synopses::{Estimate, HotItem};

/// A sketch's answer for one tick and key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SketchAnswer {
    /// The tick. Every row up to and including it is counted.
    pub tick: Tick,
    /// The key, if the sketch has keys.
    pub key: Option<Arc<str>>,
    /// The answer.
    pub value: SketchValue,
    /// Whether this tick was reached by assuming that a silent input had no rows.
    pub partial: bool,
}

/// What a synopsis gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SketchValue {
    /// A number with its bounds.
    Estimate(Estimate),
    /// From `approx_top_k`: the most frequent values, first to last.
    HotList(Vec<HotItem>),
    /// From `sample`: values in random order.
    Sample(Vec<Sampled>),
    /// From a synopsis of your own, on its way to being a [`Merged`](crate::dataflow::sketch::Merged).
    #[doc(hidden)]
    Encoded(Vec<u8>),
}

impl SketchValue {
    /// The number, unless this is a list.
    pub fn estimate(&self) -> Option<Estimate> {
        if let Self::Estimate(estimate) = self { Some(*estimate) } else { None }
    }
}

/// A value in a sample. A bare column is text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Sampled {
    /// A number, or a condition as 1 or 0.
    Number(f64),
    /// Text.
    Text(String),
}

impl fmt::Display for Sampled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}
