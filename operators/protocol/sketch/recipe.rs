//! Which synopsis answers each function, and which settings it can serve.

use crate::query::{Expr, QueryError};
use crate::synopses::{Accuracy, Clock, Decay, SynopsisError, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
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
    /// Every function, with lists of one.
    fn all() -> impl Iterator<Item = Self> {
        use Function::*;
        let windowed = [Count, Sum, CountDistinct, CountUnion, SelfJoin, Join, Distance];
        windowed.into_iter().chain([FlajoletMartin, HighestBit, CountOnce, SumOnce, TopK(1), Sample(1)])
    }

    /// The function that `call` calls, and the arguments that it reads from rows.
    pub(crate) fn of(call: &Expr) -> Result<(Self, &[Expr]), QueryError> {
        let known = |name: &str| Self::all().find(|function| function.name() == name);
        let Some((function, args)) = call.as_aggregate().and_then(|call| Some((known(call.name)?, call.args))) else {
            let names: Vec<_> = Self::all().map(|function| function.name()).collect();
            let names = names.join(", ");
            return Err(
                call.invalid(format!("a sketch answers just one call of a synopsis ({names}); this is not one"))
            );
        };
        let with_length: fn(usize) -> Self = match function {
            Self::TopK(_) => Self::TopK,
            Self::Sample(_) => Self::Sample,
            _ => return Ok((function, args)),
        };
        match args[1].as_number() {
            Some(length) if length >= 1.0 && length.fract() == 0.0 => Ok((with_length(length as usize), &args[..1])),
            _ => {
                Err(args[1].invalid(format!("the length of {}'s list must be a whole number from 1", function.name())))
            }
        }
    }

    /// How long its answers are, if they are lists.
    pub(crate) fn list_length(&self) -> Option<usize> {
        if let Self::TopK(length) | Self::Sample(length) = *self { Some(length) } else { None }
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

    pub(crate) fn has_two_sides(&self) -> bool {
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

/// All that decides what a site keeps and when it reports.
#[derive(Clone, Copy, Debug, PartialEq)]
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
            let names: Vec<_> = Function::all().filter(serves).map(|function| function.name()).collect();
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
