//! What to ask and when, and that compiled with a window and an accuracy.

use std::fmt;
use std::sync::Arc;

use crate::dataflow::error::BuildError;
use crate::dataflow::keying::Keying;
use crate::dataflow::resume::Resume;
use crate::dataflow::row::{Arrangement, Declaration};
use crate::job::{Resource, Settings, Snapshot, SnapshotError};
use crate::protocol::sketch::{Feature, FunctionCall, SketchJob, Wording};
use crate::query::{Expr, Kind, QueryError};
use crate::snapshot::Resumption;
use crate::synopses::Decay;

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
pub struct Question(Wording);

impl Question {
    /// Reads a SQL call of a synopsis, which may have a `FILTER`.
    pub fn parse(call: &str) -> Result<Self, QueryError> {
        let call = Expr::parse(call)?;
        FunctionCall::of(&call)?;
        Ok(Self::new(call))
    }

    /// Asks for `call`. Building a sketch fails unless it is one call of a synopsis.
    pub fn new(call: Expr) -> Self {
        Self(Wording { call, step: None, decay: None, separate: false })
    }

    /// Answers at the [first tick](crate::MonitorBuilder::starting_at) and every `step` ticks after it.
    pub fn every(self, step: u64) -> Self {
        Self(Wording { step: Some(step), ..self.0 })
    }

    /// Weighs the rows of a count or sum by their age. An exponential sum with no window takes any finite numbers.
    pub fn decay(self, decay: Decay) -> Self {
        Self(Wording { decay: Some(decay), ..self.0 })
    }

    /// Takes the arguments of a join or distance as two streams: each counts even in a row where the other is NULL.
    pub fn separate_streams(self) -> Self {
        Self(Wording { separate: true, ..self.0 })
    }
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
    pub(in crate::dataflow) job: Arc<SketchJob>,
    pub(in crate::dataflow) keying: Keying,
    pub(super) arrangement: Arc<Arrangement>,
    pub(super) resumption: Option<Arc<Resumption>>,
}

impl fmt::Debug for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sketch").field("stamp", &self.job.stamp).finish_non_exhaustive()
    }
}

impl Sketch {
    pub(in crate::dataflow) fn new(
        question: &Question,
        filter: Option<&Expr>,
        settings: Settings,
        declaration: Option<&Declaration>,
    ) -> Result<Self, BuildError> {
        let function = FunctionCall::of(&question.0.call)?.function;
        if question.0.separate && !function.has(Feature::SeparateStreams) {
            return Err(BuildError::Settings("only approx_join and approx_l2_distance can take separate streams"));
        }
        Self::of_job(SketchJob::new(&question.0, filter, settings)?, filter, declaration)
    }

    pub(super) fn of_job(
        job: SketchJob,
        filter: Option<&Expr>,
        declaration: Option<&Declaration>,
    ) -> Result<Self, BuildError> {
        job.settings.within(Resource::VectorSize, job.fixed_size())?;
        let keying = Keying::new(&job.settings, filter, &job.call.columns)?;
        let arrangement = Arc::new(Arrangement::new(keying.columns(&job.call.columns), declaration)?);
        Ok(Self { job: Arc::new(job), keying, arrangement, resumption: None })
    }

    /// The columns that rows must give, as for a [monitor](crate::Monitor::columns).
    pub fn columns(&self) -> &[(String, Kind)] {
        self.keying.columns(&self.job.call.columns)
    }

    /// Whether its answers are lists, and not estimates with bounds.
    pub fn gives_lists(&self) -> bool {
        self.job.gives_lists()
    }

    /// The same job, carrying on from the parts of one snapshot, as a [monitor](crate::Monitor::resume) does.
    ///
    /// A sketch cannot be changed. Given another job's snapshot, it fails as it starts, with
    /// [`MonitorError::Damaged`](crate::MonitorError::Damaged).
    pub fn resume(
        &self,
        snapshots: Vec<Snapshot>,
        worker_of: impl Fn(u64) -> usize + Send + Sync + 'static,
    ) -> Result<Self, BuildError> {
        let open = |resume: Resume| resume.open(&self.job.stamp, |snapshot| self.job.read_version_1(snapshot));
        let resumption = match open(Resume::new(snapshots, worker_of)) {
            // Programs rely on hearing of this from the running job, which is left to find that it has no parts.
            Err(SnapshotError::OtherJob { .. }) => open(Resume::new(Vec::new(), |_| 0))?,
            opened => opened?,
        };
        Ok(Self { resumption: Some(Arc::new(resumption)), ..self.clone() })
    }
}
