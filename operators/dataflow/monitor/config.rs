//! A monitoring job, and ways to run it without a dataflow.

use std::fmt;
use std::sync::Arc;

use crate::Tick;
use crate::dataflow::sketch::{Question, Sketch};
use crate::protocol::batch::Batch;
use crate::protocol::event::{Answer, Cost, MonitorError, Snapshot};
use crate::protocol::job::{Job, Resource, Settings, Strategy};
use crate::protocol::simulator::Simulator;
use crate::protocol::sketcher::Sketcher;
use crate::protocol::yardstick;
use crate::query::{Expr, Kind, Plan, QueryError, Rule, Sketching};
use crate::synopses::{Accuracy, Random, Window};

/// Why a monitor cannot be built.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// An expression is wrong.
    #[error(transparent)]
    Query(#[from] QueryError),
    /// The settings make no sense, alone or together.
    #[error("{0}")]
    Settings(&'static str),
    /// The job is beyond a limit before it has a row, or its snapshots do not belong together.
    #[error(transparent)]
    Monitor(#[from] MonitorError),
}

/// Snapshots to resume from, and the worker that each site is now on.
pub(crate) struct Resumption {
    pub(crate) snapshots: Vec<Snapshot>,
    pub(crate) worker_of: Box<dyn Fn(u64) -> usize + Send + Sync>,
}

impl Resumption {
    pub(crate) fn new(
        snapshots: Vec<Snapshot>,
        worker_of: impl Fn(u64) -> usize + Send + Sync + 'static,
    ) -> Result<Arc<Self>, MonitorError> {
        if snapshots.iter().any(|part| part.version != Snapshot::VERSION || part.tick != snapshots[0].tick) {
            return Err(MonitorError::Damaged);
        }
        Ok(Arc::new(Self { snapshots, worker_of: Box::new(worker_of) }))
    }
}

/// Rules, compiled together with their window and strategy. Clones are cheap, and every worker uses the same one.
///
/// ```
/// use geomon::{Kind, Monitor, Rule, Window};
///
/// let monitor = Monitor::builder()
///     .rule(Rule::parse("corr(dep_delay, arr_delay) < 0.85")?)
///     .window(Window::Span(7 * 24 * 3600))
///     .build()?;
/// assert_eq!(monitor.columns()[1], ("arr_delay".to_owned(), Kind::Number));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Monitor {
    pub(crate) job: Arc<Job>,
    pub(super) verified: bool,
    pub(super) resumption: Option<Arc<Resumption>>,
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor")
            .field("columns", &self.columns())
            .field("settings", &self.job.settings)
            .finish_non_exhaustive()
    }
}

impl Monitor {
    /// A builder with no rule, no window, no keys and the default strategy.
    pub fn builder() -> MonitorBuilder {
        MonitorBuilder::default()
    }

    /// The columns that rows must give, in the order in which the rules and then the filter first name them.
    /// A column that is read in two ways comes twice.
    pub fn columns(&self) -> &[(String, Kind)] {
        &self.job.plan.columns
    }

    /// The constants that a rule compares the value in its answers with.
    pub fn thresholds(&self, rule: usize) -> Vec<f64> {
        let subjects = self.job.plan.rules.get(rule).map_or(&[][..], |rule| &rule.subjects);
        subjects.iter().filter(|subject| subject.0 == subjects[0].0).filter_map(|&(_, threshold)| threshold).collect()
    }

    /// Runs the same protocol as the dataflow does, in memory, and gives the same answers and cost.
    ///
    /// The seed picks how sites are spread over workers and how ticks are batched, neither of which changes anything.
    pub fn simulate(&self, rows: &[Batch], seed: u64) -> Result<(Vec<Answer>, Cost), MonitorError> {
        let mut random = Random::new(seed);
        Simulator::new(self.job.clone(), 1 + (seed % 4) as usize).run(rows, || 1 << (random.bits() % 15))
    }

    /// What the paper's theoretic optimum would cost, for a monitor of one condition on sums: a synchronization of
    /// all sites just when the convex hull of their drift vectors has two colours. No real protocol can know when.
    pub fn hull_optimum(&self, rows: &[Batch]) -> Result<Cost, MonitorError> {
        yardstick::hull(&self.job, rows)
    }

    /// For a monitor of one condition: the cost of sites reporting in turn, `messages` times in all, and the number
    /// of ticks at which their reports give the wrong state.
    pub fn periodic_reporting(&self, rows: &[Batch], messages: u64) -> Result<(Cost, u64), MonitorError> {
        yardstick::periodic(&self.job, rows, messages)
    }

    /// The same job, carrying on from snapshots of one tick. Feed it the rows from that tick on.
    ///
    /// Each process passes the snapshots that hold its sites, and the first passes worker 0's too. The number of
    /// workers may have changed: `worker_of` gives the worker that a site, by its [`Label::id`](crate::Label::id),
    /// is fed to now.
    pub fn resume(
        &self,
        snapshots: Vec<Snapshot>,
        worker_of: impl Fn(u64) -> usize + Send + Sync + 'static,
    ) -> Result<Self, BuildError> {
        if self.verified {
            return Err(BuildError::Settings("a resumed job cannot be verified, as its earlier rows are gone"));
        }
        Ok(Self { resumption: Some(Resumption::new(snapshots, worker_of)?), ..self.clone() })
    }
}

/// Collects a [`Monitor`]'s rules and settings.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MonitorBuilder {
    rules: Vec<Rule>,
    filter: Option<Expr>,
    shape: Option<(usize, usize)>,
    settings: Settings,
    verified: bool,
}

impl MonitorBuilder {
    /// Adds a rule. All rules share the rows and the windows.
    pub fn rule(mut self, rule: Rule) -> Self {
        self.rules.push(rule);
        self
    }

    /// Which of each site's rows count.
    pub fn window(mut self, window: Window) -> Self {
        self.settings.window = window;
        self
    }

    /// The first tick to answer. Earlier rows only fill the windows. By default it is the first row's.
    pub fn starting_at(mut self, tick: Tick) -> Self {
        self.settings.from = Some(tick);
        self
    }

    /// Gives each key its own windows and answers. Every row must then have a key.
    pub fn keyed(mut self) -> Self {
        self.settings.keyed = true;
        self
    }

    /// Drops the rows for which a condition is not true, before they reach a window.
    pub fn filter(mut self, condition: Expr) -> Self {
        self.filter = Some(condition);
        self
    }

    /// How sites decide when to speak.
    pub fn strategy(mut self, strategy: Strategy) -> Self {
        self.settings.strategy = strategy;
        self
    }

    /// The error, confidence and seed of any synopses in the rules.
    pub fn accuracy(mut self, accuracy: Accuracy) -> Self {
        self.settings.accuracy = accuracy;
        self
    }

    /// The depth and width of AMS sketches, in place of those that the accuracy calls for.
    pub fn sketch_shape(mut self, depth: usize, width: usize) -> Self {
        self.shape = Some((depth, width));
        self
    }

    /// Changes a limit, past which the job stops with an error.
    pub fn limit(mut self, resource: Resource, limit: usize) -> Self {
        self.settings.limits[resource as usize] = Some(limit);
        self
    }

    /// Also emits an event for each message and each new estimate.
    pub fn traced(mut self) -> Self {
        self.settings.traced = true;
        self
    }

    /// Has every worker emit a snapshot whenever the job has taken about so many more rows, and at its end.
    pub fn snapshot_every(mut self, rows: u64) -> Self {
        self.settings.snapshot_every = Some(rows);
        self
    }

    /// Also ships every row to worker 0, computes each tick's answer there with differential dataflow, and fails on
    /// any difference. What is shipped for this is not part of the cost.
    pub fn verified(mut self) -> Self {
        self.verified = true;
        self
    }

    /// Compiles a [`Sketch`] that answers `question` with these settings. It has no use for a strategy, and takes
    /// neither rules nor verification.
    pub fn build_sketch(self, question: &Question) -> Result<Sketch, BuildError> {
        if self.verified || !self.rules.is_empty() {
            return Err(BuildError::Settings("a sketch has no rules, and cannot be verified"));
        }
        Sketch::new(question, self.filter.as_ref(), self.shape, self.settings)
    }

    /// Compiles the rules.
    pub fn build(self) -> Result<Monitor, BuildError> {
        if self.rules.is_empty() {
            return Err(BuildError::Settings("a monitor needs a rule"));
        } else if matches!(self.settings.window, Window::Rows(0) | Window::Span(0)) {
            return Err(BuildError::Settings("a window cannot be empty"));
        }
        let plan = Plan::new(
            &self.rules,
            self.filter.as_ref(),
            &Sketching { accuracy: self.settings.accuracy, shape: self.shape },
        )?;
        for rule in &plan.rules {
            self.settings.within(Resource::VectorSize, rule.fixed_size())?;
            Sketcher::new(rule, &self.settings).map_err(QueryError::from)?;
        }
        Ok(Monitor { job: Arc::new(Job { plan, settings: self.settings }), verified: self.verified, resumption: None })
    }
}
