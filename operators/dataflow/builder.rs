//! Collects the settings of a monitor or a sketch, and compiles it.

use std::time::Duration;

use super::error::BuildError;
use super::keying::Keying;
use super::monitor::Monitor;
use super::sketch::{Question, Sketch};
use crate::Tick;
use crate::job::{Resource, Settings, Strategy};
use crate::protocol::MonitorJob;
use crate::query::{Expr, Plan, QueryError, Rule, Sketching};
use crate::synopses::{Accuracy, Window};
use crate::window::Waves;

const NEEDS_GROUPS: &str = "overall(...), and chi2 and mutual_info of one argument, compare a key with all the rows, so \
    they need a grouped job: --having with --by, or grouped() in the library";

impl Monitor {
    /// A builder with no rule, no window, no keys and the default strategy.
    pub fn builder() -> MonitorBuilder {
        MonitorBuilder::default()
    }
}

/// Collects a [`Monitor`]'s rules and settings.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MonitorBuilder {
    rules: Vec<Rule>,
    filter: Option<Expr>,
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

    /// The first tick to answer. Earlier rows only fill the windows.
    ///
    /// By default it is that of the first row to pass the filter. Without keys, an alert that is true of empty windows
    /// starts sooner: at the first row of all, or the first tick that a batch [assumes](crate::Batch::assuming).
    pub fn starting_at(mut self, tick: Tick) -> Self {
        self.settings.from = Some(tick);
        self
    }

    /// Gives each key its own windows and answers. Every row must then have a key.
    pub fn keyed(mut self) -> Self {
        self.settings.keyed = true;
        self
    }

    /// Has the job compute each row's key, which is the texts of these expressions joined by ", ". Rows then bring none
    /// of their own. It works for a monitor, a [grouped](Self::grouped) one and a sketch. With no expression, it is
    /// [`Self::keyed`].
    ///
    /// One of them may be `unnest(list)`, with which a row counts once for each distinct item that is not empty. A part
    /// that is NULL is the empty text, except in a grouped job, where a row with a NULL or empty part has no key.
    ///
    /// ```
    /// use geomon::{Batch, Column, Expr, Monitor, Rule, State};
    ///
    /// let builder = Monitor::builder().rule(Rule::parse("count(*) >= 2")?);
    /// let monitor = builder.keyed_by(Expr::parse_list("unnest(words(title))")?).build()?;
    /// let titles = Column::Text(["Oil, oil and gas", "Oil falls"].into_iter().collect());
    /// let (answers, _) = monitor.simulate(&[Batch::new(vec![1, 2], vec![0, 1], vec![titles])], 0)?;
    /// let firing: Vec<_> = answers.iter().filter(|answer| answer.state == State::Firing).collect();
    /// assert_eq!((firing.len(), firing[0].tick, firing[0].key.as_deref()), (1, 2, Some("oil")));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn keyed_by(mut self, parts: impl IntoIterator<Item = Expr>) -> Self {
        self.settings.key_parts = parts.into_iter().collect();
        self.keyed()
    }

    /// Groups the window's rows by key, as SQL's `GROUP BY` does, and takes each rule as a `HAVING` condition.
    ///
    /// Each site has one window for all its rows, whatever their keys. A key fires while it has a row there and the
    /// condition is true, and is answered only when that starts and when it stops. [`Expr::overall`] reads the rows of
    /// all keys, and of none. The rules must be alerts, and the strategy `Auto` or `Central`.
    ///
    /// ```
    /// use geomon::{Monitor, Rule};
    ///
    /// let hog = Rule::parse("count(*) / overall(count(*)) > 0.001")?;
    /// let monitor = Monitor::builder().rule(hog).grouped().build()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn grouped(mut self) -> Self {
        self.settings.grouped = true;
        self.keyed()
    }

    /// Drops the rows for which a condition is not true, before they reach a window.
    pub fn filter(mut self, condition: Expr) -> Self {
        self.filter = Some(condition);
        self
    }

    /// Lets the cells settle a column's type wherever the expression leaves it open, so that no rule changes what
    /// another reads, 1 equals 1.0, and times and 64-bit integers compare exactly. Texts are to be in Unicode's form NFC.
    ///
    /// [`Monitor::columns`] may then ask for [`Any`](crate::Kind::Any), [`Exact`](crate::Kind::Exact) and
    /// [`Time`](crate::Kind::Time). Without it, such a column is read as text, or as a number if some rule reads it so.
    ///
    /// ```
    /// use geomon::{Kind, Monitor, Rule};
    ///
    /// let builder = Monitor::builder().rule(Rule::parse("count(x) > 0")?);
    /// assert_eq!(builder.clone().build()?.columns(), [("x".to_owned(), Kind::Text)]);
    /// assert_eq!(builder.typed_by_cells().build()?.columns(), [("x".to_owned(), Kind::Any)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn typed_by_cells(mut self) -> Self {
        self.settings.typing.by_cells = true;
        self
    }

    /// The zone in which `hour(t)` and its like take times apart, and in which a literal that names no zone is meant:
    /// a name such as `Europe/Berlin`, or an offset such as `+05:30`. It is UTC by default.
    ///
    /// ```
    /// use geomon::{Monitor, Rule};
    ///
    /// let at_night = Monitor::builder().rule(Rule::parse("count(*) FILTER (WHERE hour(t) < 6) > 100")?);
    /// assert!(at_night.clone().time_zone("+05:30").build().is_ok());
    /// assert!(at_night.time_zone("Atlantis").build().is_err());
    /// # Ok::<(), geomon::QueryError>(())
    /// ```
    pub fn time_zone(mut self, zone: &str) -> Self {
        self.settings.typing.zone_name = Some(zone.to_owned());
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
        self.settings.shape = Some((depth, width));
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
        self.settings.saving.every_rows = Some(rows);
        self
    }

    /// Has every worker emit a snapshot this often by worker 0's clock, unless nothing has been answered since the
    /// last, and at the job's end.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let often = geomon::Monitor::builder().snapshot_at_start().snapshot_interval(Duration::from_secs(30));
    /// ```
    pub fn snapshot_interval(mut self, interval: Duration) -> Self {
        self.settings.saving.interval = Some(interval);
        self
    }

    /// Has every worker emit a snapshot before any tick is answered, and at the job's end. For a job that resumes, the
    /// first is in the current version and records any change of rules.
    pub fn snapshot_at_start(mut self) -> Self {
        self.settings.saving.at_start = true;
        self
    }

    /// Also ships every row to worker 0, computes each tick's answer there with differential dataflow, and fails on
    /// any difference. What is shipped for this is not part of the cost. It adds operators to the dataflow, so it must
    /// be set on all workers or on none.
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
        if self.settings.grouped {
            return Err(BuildError::Settings("a sketch can be keyed, but not grouped"));
        }
        Sketch::new(question, self.filter.as_ref(), self.settings)
    }

    /// Compiles the rules.
    pub fn build(self) -> Result<Monitor, BuildError> {
        let Self { rules, filter, settings, verified } = self;
        if rules.is_empty() {
            return Err(BuildError::Settings("a monitor needs a rule"));
        }
        if matches!(settings.window, Window::Rows(0) | Window::Span(0)) {
            return Err(BuildError::Settings("a window cannot be empty"));
        }
        if settings.grouped {
            check_grouped(&rules, settings.strategy)?;
        }
        let sketching = Sketching { accuracy: settings.accuracy, shape: settings.shape, holds_rows: settings.grouped };
        let plan = Plan::new(&rules, filter.as_ref(), &sketching, &settings.typing)?;
        for rule in &plan.rules {
            if rule.reads_overall() && !settings.grouped {
                return Err(BuildError::Settings(NEEDS_GROUPS));
            }
            settings.within(Resource::VectorSize, rule.fixed_size())?;
            Waves::new(rule, &settings).map_err(QueryError::from)?;
        }
        let keying = Keying::new(&settings, filter.as_ref(), &plan.columns)?;
        Ok(Monitor::new(MonitorJob::new(&rules, plan, settings), keying, verified))
    }
}

/// Refuses what a grouped job cannot do.
fn check_grouped(rules: &[Rule], strategy: Strategy) -> Result<(), BuildError> {
    if rules.iter().any(|rule| rule.tolerance.is_some()) {
        return Err(BuildError::Settings(
            "a grouped job has only conditions; a keyed one can track a value for each key",
        ));
    }
    if !matches!(strategy, Strategy::Auto | Strategy::Central) {
        return Err(BuildError::Settings(
            "the paper's strategies know no groups, so a grouped job takes auto or central",
        ));
    }
    Ok(())
}
