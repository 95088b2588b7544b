//! What to ask and when, and that compiled with a window and an accuracy.

use std::fmt;
use std::sync::Arc;

use super::kept::Kept;
use super::recipe::{Function, Recipe};
use super::summary::Summary;
use crate::dataflow::monitor::Resumption;
use crate::protocol::job::Settings;
use crate::query::{Call, CallSyntax};
use crate::synopses::{Decay, SynopsisError};
use crate::{BuildError, Expr, Kind, QueryError, Resource, Snapshot};

/// One call of a synopsis, and when to answer it: unless told otherwise once, at the last row's tick.
///
/// The functions are `approx_count(p)`, `approx_sum(x)`, `approx_count_distinct(x)`, `approx_count_union(p)`,
/// `approx_self_join(x)`, `approx_join(x, y)` and `approx_l2_distance(x, y)`; and, with no window,
/// `approx_count_distinct_fm(x)`, `approx_count_distinct_ams(x)`, `approx_count_once(id)`, `approx_sum_once(id, x)`,
/// `approx_top_k(x, k)` and `sample(x, k)`.
///
/// ```
/// use geomon::dataflow::sketch::Question;
/// use geomon::synopses::Decay;
///
/// let recent_bytes = Question::parse("approx_sum(bytes) FILTER (WHERE port = 443)")?
///     .decay(Decay::Exponential { half_life: 300.0 })
///     .every(60);
/// assert!(Question::parse("avg(bytes)").is_err());
/// # Ok::<(), geomon::QueryError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Question {
    call: Expr,
    step: Option<u64>,
    decay: Option<Decay>,
    separate: bool,
}

impl Question {
    /// Reads a SQL call of a synopsis, which may have a `FILTER`.
    pub fn parse(call: &str) -> Result<Self, QueryError> {
        let call = Expr::parse(call)?;
        Function::of(&call)?;
        Ok(Self::new(call))
    }

    /// Asks for `call`. Building a sketch fails unless it is one call of a synopsis.
    pub fn new(call: Expr) -> Self {
        Self { call, step: None, decay: None, separate: false }
    }

    /// Answers at the [first tick](crate::MonitorBuilder::starting_at) and every `step` ticks after it.
    pub fn every(self, step: u64) -> Self {
        Self { step: Some(step), ..self }
    }

    /// Weighs the rows of a count or sum by their age. An exponential sum with no window takes any finite numbers.
    pub fn decay(self, decay: Decay) -> Self {
        Self { decay: Some(decay), ..self }
    }

    /// Takes the arguments of a join or distance as two streams: each counts even in a row where the other is NULL.
    pub fn separate_streams(self) -> Self {
        Self { separate: true, ..self }
    }
}

/// What every site and the coordinator agree on before the first row.
pub(super) struct Job {
    pub(super) recipe: Recipe,
    pub(super) call: Call,
    pub(super) settings: Settings,
    /// What a site with no rows keeps, and what it would report.
    pub(super) blank: (Kept, Summary),
}

/// A question, compiled with its window and accuracy by [`build_sketch`](crate::MonitorBuilder::build_sketch).
///
/// A synopsis in a monitor's rule stands for the value that a sketch with the same settings gives at that tick.
/// Clones are cheap, and every worker uses the same one.
///
/// ```
/// use geomon::dataflow::sketch::Question;
/// use geomon::{Kind, Monitor, Window};
///
/// let in_an_hour = Monitor::builder().window(Window::Span(3600));
/// let sketch = in_an_hour.clone().build_sketch(&Question::parse("approx_self_join(host)")?)?;
/// assert_eq!(sketch.columns(), [("host".to_owned(), Kind::Text)]);
/// assert!(in_an_hour.build_sketch(&Question::parse("sample(host, 10)")?).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Sketch {
    pub(super) job: Arc<Job>,
    pub(super) resumption: Option<Arc<Resumption>>,
}

impl fmt::Debug for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sketch").field("recipe", &self.job.recipe).finish_non_exhaustive()
    }
}

impl Sketch {
    pub(crate) fn new(
        question: &Question,
        job_filter: Option<&Expr>,
        shape: Option<(usize, usize)>,
        settings: Settings,
    ) -> Result<Self, BuildError> {
        let Question { ref call, step, decay, separate } = *question;
        let (function, args) = Function::of(call)?;
        if separate && !function.has_two_sides() {
            return Err(BuildError::Settings("only approx_join and approx_l2_distance can take separate streams"));
        }
        let recipe = Recipe { function, accuracy: settings.accuracy, shape, window: settings.window, decay, step };
        let blank = || -> Result<_, SynopsisError> {
            recipe.check()?;
            let kept = Kept::new(&recipe)?;
            Ok((kept.clone(), { kept }.summarize(0, decay)?))
        };
        let blank = blank().map_err(QueryError::from)?;
        settings.within(Resource::VectorSize, blank.0.fixed_size(function))?;
        let own_filter = call.as_aggregate().map(|call| call.filter);
        let call = Call::new(CallSyntax { name: function.name(), args, own_filter, job_filter, separate })?;
        Ok(Self { job: Arc::new(Job { recipe, call, settings, blank }), resumption: None })
    }

    /// The columns that rows must give, as for a [monitor](crate::Monitor::columns).
    pub fn columns(&self) -> &[(String, Kind)] {
        &self.job.call.columns
    }

    /// Whether its answers are lists, and not estimates with bounds.
    pub fn gives_lists(&self) -> bool {
        matches!(self.job.recipe.function, Function::TopK(_) | Function::Sample(_))
    }

    /// The same job, carrying on from snapshots of one tick, as a [monitor](crate::Monitor::resume) does.
    pub fn resume(
        &self,
        snapshots: Vec<Snapshot>,
        worker_of: impl Fn(u64) -> usize + Send + Sync + 'static,
    ) -> Result<Self, BuildError> {
        Ok(Self { job: self.job.clone(), resumption: Some(Resumption::new(snapshots, worker_of)?) })
    }
}
