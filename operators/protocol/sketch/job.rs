//! What every site and the hub of a sketch agree on before the first row.

use std::ops::Range;

use super::functions::FunctionCall;
use super::kept::Kept;
use super::kinds::own::Blank;
use super::recipe::Recipe;
use crate::job::{Settings, Snapshot, SnapshotError};
use crate::query::{Call, CallSyntax, Column, Expr, QueryError};
use crate::snapshot::v1::{self, SketchRecipe};
use crate::snapshot::{JobStamp, Part, describe_accuracy};
use crate::synopses::{Decay, SynopsisError, whole_number};

/// A question as it was put.
#[derive(Clone, Debug)]
pub(crate) struct Wording {
    pub(crate) call: Expr,
    /// The ticks between answers. With none, there is one answer at the end.
    pub(crate) step: Option<u64>,
    pub(crate) decay: Option<Decay>,
    /// Whether an argument counts even where another is NULL.
    pub(crate) separate: bool,
}

pub(crate) struct SketchJob {
    function: &'static str,
    recipe: Recipe,
    /// The ticks between answers, which is at least 1.
    pub(super) step: Option<u64>,
    pub(crate) call: Call,
    pub(crate) settings: Settings,
    pub(crate) stamp: JobStamp,
    /// What a site with no rows keeps.
    pub(super) blank: Box<dyn Kept>,
}

impl SketchJob {
    pub(crate) fn new(wording: &Wording, job_filter: Option<&Expr>, settings: Settings) -> Result<Self, QueryError> {
        let Wording { ref call, step, decay, separate } = *wording;
        let FunctionCall { function, args, filter, length } = FunctionCall::of(call)?;
        let Settings { accuracy, shape, window, .. } = settings;
        let recipe = Recipe { accuracy, shape, window, decay, length };
        let blank = function.blank(&recipe)?;
        check_step(step)?;
        let call = Call::new(
            CallSyntax { name: function.name, args, own_filter: Some(filter), job_filter, separate },
            &settings.typing,
        )?;
        let stamp = stamp(wording, job_filter, &settings);
        Ok(Self { function: function.name, recipe, step, call, settings, stamp, blank })
    }

    /// For a synopsis of the caller's own, which reads no columns.
    pub(crate) fn of_own(
        name: &str,
        Blank(blank): Blank,
        step: Option<u64>,
        settings: Settings,
    ) -> Result<Self, QueryError> {
        check_step(step)?;
        let Settings { accuracy, shape, window, .. } = settings;
        let recipe = Recipe { accuracy, shape, window, decay: None, length: None };
        let mut stamp = JobStamp::new("a sketch", &settings, None);
        stamp.strategy.clear();
        stamp.fix("the synopsis", Some(name));
        stamp.fix("the step", step);
        Ok(Self { function: "", recipe, step, call: Call::of_nothing(&settings.typing)?, settings, stamp, blank })
    }

    pub(crate) fn can_fault(&self) -> bool {
        self.call.can_fault() || self.blank.whole_argument().is_some()
    }

    /// What is wrong with one of some rows that no site could take, if there is any.
    pub(crate) fn fault_among(&self, table: &[Column], rows: Range<usize>) -> Option<String> {
        let evaluated = self.call.evaluate(table, rows.clone());
        if let Some((_, problem)) = evaluated.first_fault() {
            return Some(problem.to_owned());
        }
        let argument = self.blank.whole_argument()?;
        let mut amounts = (0..rows.len()).filter_map(|row| evaluated.row(row)?.number(argument));
        amounts.find_map(|amount| whole_number(amount).err()).map(|error| error.to_string())
    }

    pub(crate) fn gives_lists(&self) -> bool {
        self.recipe.length.is_some()
    }

    /// How many counters or list entries a site needs, where the user has chosen that.
    pub(crate) fn fixed_size(&self) -> usize {
        self.blank.size()
    }

    pub(crate) fn read_version_1(&self, snapshot: &Snapshot) -> Result<Part, SnapshotError> {
        let Recipe { length, decay, .. } = self.recipe;
        let recipe = SketchRecipe { function: self.function, length, decay, step: self.step };
        v1::read_sketch(snapshot, recipe, &self.settings, &self.stamp)
    }
}

fn check_step(step: Option<u64>) -> Result<(), SynopsisError> {
    SynopsisError::require(step != Some(0), "the step between answers", "at least 1", 0.0)
}

/// All of a question decides what its sites keep, so none of it can change. A strategy plays no part.
fn stamp(wording: &Wording, filter: Option<&Expr>, settings: &Settings) -> JobStamp {
    let decay = wording.decay.map(|decay| match decay {
        Decay::Exponential { half_life } => format!("exponential, with a half-life of {half_life}"),
        Decay::Polynomial { exponent, scale } => format!("polynomial, with the power {exponent} and the scale {scale}"),
    });
    let mut stamp = JobStamp::new("a sketch", settings, filter.map(Expr::canonical).as_deref());
    stamp.strategy.clear();
    stamp.fix("the question", Some(wording.call.canonical()));
    stamp.fix("the accuracy", Some(describe_accuracy(settings)));
    stamp.fix("the step", wording.step);
    stamp.fix("the decay", decay);
    stamp.fix("separate streams", wording.separate.then_some("set"));
    stamp
}
