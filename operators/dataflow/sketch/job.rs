//! What to ask, over which rows, and when.

use serde::{Deserialize, Serialize};

use super::kept::Kept;
use crate::synopses::{Accuracy, Clock, Decay, SynopsisError, Window};
use crate::{Kind, Tick};

/// What a [`SketchJob`] asks of the union of all sites' rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Question {
    /// `approx_count(p)`: the rows whose value is neither NULL nor 0, from deterministic waves.
    Count,
    /// `approx_sum(x)`: the sum of whole numbers from 0 up, from deterministic waves.
    Sum,
    /// `approx_count_distinct(x)`, from randomized waves.
    CountDistinct,
    /// `approx_count_distinct_fm(x)`, from Flajolet-Martin bitmaps.
    FlajoletMartin,
    /// `approx_count_distinct_ams(x)`, from highest bits.
    HighestBit,
    /// `approx_count_union(p)`: the positions at which any site has a value that is neither NULL nor 0.
    CountUnion,
    /// `approx_self_join(x)`: the sum of squared frequencies.
    SelfJoin,
    /// `approx_join(x, y)`: the sum of the products of the two sides' frequencies.
    Join,
    /// `approx_l2_distance(x, y)`: the Euclidean distance between the two sides' frequencies.
    Distance,
    /// `approx_count_once(id)`: the readings, each counted once however many rows repeat its id.
    CountOnce,
    /// `approx_sum_once(id, x)`: the sum of whole numbers from 0 up, each `(id, x)` counted once.
    SumOnce,
    /// `approx_top_k(x, k)`: the `k` most frequent values, from counting samples.
    TopK(usize),
    /// `sample(x, k)`: the values of `k` rows, chosen uniformly.
    Sample(usize),
}

impl Question {
    /// Every question, with `k` for those that take one.
    pub fn all(k: usize) -> impl Iterator<Item = Self> {
        use Question::*;
        let windowed = [Count, Sum, CountDistinct, CountUnion, SelfJoin, Join, Distance];
        windowed.into_iter().chain([FlajoletMartin, HighestBit, CountOnce, SumOnce, TopK(k), Sample(k)])
    }

    /// The name of its function in an expression.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Count => "approx_count",
            Self::Sum => "approx_sum",
            Self::CountDistinct => "approx_count_distinct",
            Self::FlajoletMartin => "approx_count_distinct_fm",
            Self::HighestBit => "approx_count_distinct_ams",
            Self::CountUnion => "approx_count_union",
            Self::SelfJoin => "approx_self_join",
            Self::Join => "approx_join",
            Self::Distance => "approx_l2_distance",
            Self::CountOnce => "approx_count_once",
            Self::SumOnce => "approx_sum_once",
            Self::TopK(_) => "approx_top_k",
            Self::Sample(_) => "sample",
        }
    }

    /// The values that it reads from each row. Where this says text, any [`Datum`](super::Datum) will do.
    pub fn arguments(&self) -> &'static [Kind] {
        match self {
            Self::Count | Self::CountUnion => &[Kind::Flag],
            Self::Sum => &[Kind::Number],
            Self::Join | Self::Distance => &[Kind::Text, Kind::Text],
            Self::SumOnce => &[Kind::Text, Kind::Number],
            _ => &[Kind::Text],
        }
    }

    fn uses_ams(&self) -> bool {
        matches!(self, Self::SelfJoin | Self::Join | Self::Distance)
    }

    fn serves_windows(&self) -> bool {
        self.uses_ams() || matches!(self, Self::Count | Self::Sum | Self::CountDistinct | Self::CountUnion)
    }

    fn serves_decay(&self) -> bool {
        matches!(self, Self::Count | Self::Sum)
    }
}

/// A question, with its accuracy, window and schedule.
///
/// Unless told otherwise it has the default accuracy, covers every row, and is answered once, at the last row's tick.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct SketchJob {
    pub(super) question: Question,
    pub(super) accuracy: Accuracy,
    pub(super) shape: Option<(usize, usize)>,
    pub(super) window: Window,
    pub(super) decay: Option<Decay>,
    pub(super) start: Option<Tick>,
    pub(super) step: Option<u64>,
}

impl SketchJob {
    /// A job that asks `question`.
    pub fn new(question: Question) -> Self {
        let (accuracy, window) = Default::default();
        Self { question, accuracy, shape: None, window, decay: None, start: None, step: None }
    }

    /// Sets the error, confidence and seed.
    pub fn accuracy(self, accuracy: Accuracy) -> Self {
        Self { accuracy, ..self }
    }

    /// Sets the rows and columns of an AMS sketch, in place of the error.
    pub fn shape(self, depth: usize, width: usize) -> Self {
        Self { shape: Some((depth, width)), ..self }
    }

    /// Covers only each site's window.
    pub fn window(self, window: Window) -> Self {
        Self { window, ..self }
    }

    /// Weighs the rows of a count or sum by their age. An exponential sum with no window takes any finite numbers.
    pub fn decay(self, decay: Decay) -> Self {
        Self { decay: Some(decay), ..self }
    }

    /// Gives no answer before `tick`, and starts the schedule there instead of at the first row's tick.
    pub fn starting_at(self, tick: Tick) -> Self {
        Self { start: Some(tick), ..self }
    }

    /// Answers at the start and every `step` ticks after it, up to the last row's tick.
    pub fn every(self, step: u64) -> Self {
        Self { step: Some(step), ..self }
    }

    /// Fails if a setting is out of range, or if the question's synopsis cannot serve it.
    pub fn check(&self) -> Result<(), SynopsisError> {
        let refuse = |setting: &str, alternatives: String| {
            Err(SynopsisError::Unsupported {
                function: self.question.name().into(),
                setting: setting.into(),
                alternatives,
            })
        };
        let those_that = |serves: fn(&Question) -> bool| {
            let names: Vec<_> = Question::all(1).filter(serves).map(|question| question.name()).collect();
            format!("these can: {}", names.join(", "))
        };
        if self.window != Window::All && !self.question.serves_windows() {
            return refuse("a window", those_that(Question::serves_windows));
        }
        if self.decay.is_some() && !self.question.serves_decay() {
            return refuse("decay", those_that(Question::serves_decay));
        }
        if self.decay.is_some() && matches!(self.window, Window::Rows(_)) {
            return refuse("decay in a window of rows", "it can in a window of time, or with no window".into());
        }
        if self.shape.is_some() && !self.question.uses_ams() {
            return refuse("a size in rows and columns", those_that(Question::uses_ams));
        }
        if let Question::TopK(k) | Question::Sample(k) = self.question {
            SynopsisError::require(k > 0, "k", "at least 1", 0.0)?;
        }
        SynopsisError::require(self.step != Some(0), "the step between answers", "at least 1", 0.0)?;
        self.decay.as_ref().map_or(Ok(()), Decay::check)?;
        Clock::new(self.window)?;
        Kept::new(self).map(drop)
    }
}
