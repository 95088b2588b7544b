//! Every function that a sketch answers: the settings that it serves, and what a site keeps for it.

use Feature::{Decay, Length, SeparateStreams, Shape, Window};

use super::kept::Kept;
use super::kinds::{distinct, join, sum, whole};
use super::recipe::Recipe;
use crate::query::{Expr, QueryError};
use crate::synopses::{self, Clock, SynopsisError};

/// How its arguments are read is in the table of `query/functions`.
pub(crate) struct Function {
    pub(super) name: &'static str,
    features: &'static [Feature],
    blank: fn(&Recipe) -> Result<Box<dyn Kept>, SynopsisError>,
}

/// Something that only some functions take.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Feature {
    Window,
    Decay,
    Shape,
    SeparateStreams,
    /// Its second argument is the length of a list.
    Length,
}

static FUNCTIONS: &[Function] = &[
    Function { name: "approx_count", features: &[Window, Decay], blank: sum::blank },
    Function { name: "approx_sum", features: &[Window, Decay], blank: sum::blank },
    Function { name: "approx_count_distinct", features: &[Window], blank: distinct::of_items },
    Function { name: "approx_count_union", features: &[Window], blank: distinct::of_positions },
    Function { name: "approx_self_join", features: &[Window, Shape], blank: join::self_join },
    Function { name: "approx_join", features: &[Window, Shape, SeparateStreams], blank: join::join },
    Function { name: "approx_l2_distance", features: &[Window, Shape, SeparateStreams], blank: join::distance },
    Function { name: "approx_count_distinct_fm", features: &[], blank: whole::flajolet_martin },
    Function { name: "approx_count_distinct_ams", features: &[], blank: whole::highest_bit },
    Function { name: "approx_count_once", features: &[], blank: whole::flajolet_martin },
    Function { name: "approx_sum_once", features: &[], blank: whole::distinct_sum },
    Function { name: "approx_top_k", features: &[Length], blank: whole::hot_list },
    Function { name: "sample", features: &[Length], blank: whole::sample },
];

/// A call of one of the functions.
pub(crate) struct FunctionCall<'a> {
    pub(crate) function: &'static Function,
    /// The arguments that it reads from rows, and its `FILTER`.
    pub(super) args: &'a [Expr],
    pub(super) filter: &'a Expr,
    pub(super) length: Option<usize>,
}

impl<'a> FunctionCall<'a> {
    pub(crate) fn of(expr: &'a Expr) -> Result<Self, QueryError> {
        let known = |name: &str| FUNCTIONS.iter().find(|function| function.name == name);
        let Some((function, call)) = expr.as_aggregate().and_then(|call| Some((known(call.name)?, call))) else {
            let names = names_of(|_| true);
            return Err(
                expr.invalid(format!("a sketch answers just one call of a synopsis ({names}); this is not one"))
            );
        };
        if !function.has(Length) {
            return Ok(Self { function, args: call.args, filter: call.filter, length: None });
        }
        let Some(length) = call.args[1].as_number().filter(|&length| length >= 1.0 && length.fract() == 0.0) else {
            return Err(
                call.args[1].invalid(format!("the length of {}'s list must be a whole number from 1", function.name))
            );
        };
        Ok(Self { function, args: &call.args[..1], filter: call.filter, length: Some(length as usize) })
    }
}

impl Function {
    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// What a site with no rows keeps. Fails if a setting is out of range, or is one that the function cannot serve.
    pub(super) fn blank(&self, recipe: &Recipe) -> Result<Box<dyn Kept>, SynopsisError> {
        self.require(recipe.window != synopses::Window::All, Window, "a window")?;
        self.require(recipe.decay.is_some(), Decay, "decay")?;
        if recipe.decay.is_some() && matches!(recipe.window, synopses::Window::Rows(_)) {
            return Err(
                self.unsupported("decay in a window of rows", "it can in a window of time, or with no window".into())
            );
        }
        self.require(recipe.shape.is_some(), Shape, "a size in rows and columns")?;
        if let Some(decay) = &recipe.decay {
            decay.check()?;
        }
        Clock::new(recipe.window)?;
        (self.blank)(recipe)
    }

    fn require(&self, is_asked: bool, feature: Feature, setting: &str) -> Result<(), SynopsisError> {
        if is_asked && !self.has(feature) {
            return Err(self.unsupported(setting, format!("these can: {}", names_of(|function| function.has(feature)))));
        }
        Ok(())
    }

    fn unsupported(&self, setting: &str, alternatives: String) -> SynopsisError {
        SynopsisError::Unsupported { function: self.name.into(), setting: setting.into(), alternatives }
    }
}

fn names_of(is_wanted: impl Fn(&Function) -> bool) -> String {
    let names: Vec<_> = FUNCTIONS.iter().filter(|function| is_wanted(function)).map(|function| function.name).collect();
    names.join(", ")
}
