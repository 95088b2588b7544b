//! Which synopsis answers each function, and which settings it can serve.

use serde::{Deserialize, Serialize};

use crate::query::{AggregateCall, Expr, QueryError};
use crate::synopses::{Accuracy, Clock, Decay, SynopsisError, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Function {
    Count,
    Sum,
    CountDistinct,
    FlajoletMartin,
    HighestBit,
    CountUnion,
    SelfJoin,
    Join,
    Distance,
    CountOnce,
    SumOnce,
    TopK(usize),
    Sample(usize),
}

impl Function {
    /// Every function, with `k` for those that take one.
    fn all(k: usize) -> impl Iterator<Item = Self> {
        use Function::*;
        let windowed = [Count, Sum, CountDistinct, CountUnion, SelfJoin, Join, Distance];
        windowed.into_iter().chain([FlajoletMartin, HighestBit, CountOnce, SumOnce, TopK(k), Sample(k)])
    }

    /// The function that `call` calls, and the arguments that it reads from rows.
    pub(super) fn of(call: &Expr) -> Result<(Self, &[Expr]), QueryError> {
        let aggregate = call.as_aggregate();
        let called = |k| Self::all(k).find(|function| aggregate.is_some_and(|call| call.name == function.name()));
        let (Some(function), Some(AggregateCall { args, .. })) = (called(1), aggregate) else {
            let names: Vec<_> = Self::all(1).map(|function| function.name()).collect();
            let problem =
                format!("a sketch answers just one call of a synopsis ({}); this is not one", names.join(", "));
            return Err(call.invalid(problem));
        };
        if !matches!(function, Self::TopK(_) | Self::Sample(_)) {
            return Ok((function, args));
        }
        match args[1].as_number() {
            Some(k) if k >= 1.0 && k.fract() == 0.0 => Ok((called(k as usize).unwrap_or(function), &args[..1])),
            _ => {
                Err(args[1].invalid(format!("the length of {}'s list must be a whole number from 1", function.name())))
            }
        }
    }

    /// The name of its function in an expression.
    pub(super) fn name(&self) -> &'static str {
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

    pub(super) fn has_two_sides(&self) -> bool {
        matches!(self, Self::Join | Self::Distance)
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

/// All that decides what a site keeps and when it reports. A snapshot fits only a job with the same.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Recipe {
    pub(super) function: Function,
    pub(super) accuracy: Accuracy,
    pub(super) shape: Option<(usize, usize)>,
    pub(super) window: Window,
    pub(super) decay: Option<Decay>,
    pub(super) step: Option<u64>,
}

impl Recipe {
    /// Fails if a setting is out of range, or if the function's synopsis cannot serve it.
    pub(super) fn check(&self) -> Result<(), SynopsisError> {
        let refuse = |setting: &str, alternatives: String| {
            Err(SynopsisError::Unsupported {
                function: self.function.name().into(),
                setting: setting.into(),
                alternatives,
            })
        };
        let those_that = |serves: fn(&Function) -> bool| {
            let names: Vec<_> = Function::all(1).filter(serves).map(|function| function.name()).collect();
            format!("these can: {}", names.join(", "))
        };
        if self.window != Window::All && !self.function.serves_windows() {
            return refuse("a window", those_that(Function::serves_windows));
        }
        if self.decay.is_some() && !self.function.serves_decay() {
            return refuse("decay", those_that(Function::serves_decay));
        }
        if self.decay.is_some() && matches!(self.window, Window::Rows(_)) {
            return refuse("decay in a window of rows", "it can in a window of time, or with no window".into());
        }
        if self.shape.is_some() && !self.function.uses_ams() {
            return refuse("a size in rows and columns", those_that(Function::uses_ams));
        }
        SynopsisError::require(self.step != Some(0), "the step between answers", "at least 1", 0.0)?;
        self.decay.as_ref().map_or(Ok(()), Decay::check)?;
        Clock::new(self.window).map(drop)
    }
}
