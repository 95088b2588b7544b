//! A compiled monitor, and ways to run it without a dataflow.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::Tick;
use crate::baselines;
use crate::dataflow::builder::MonitorBuilder;
use crate::dataflow::error::BuildError;
use crate::dataflow::keying::Keying;
use crate::dataflow::resume::Resume;
use crate::dataflow::row::Arrangement;
use crate::job::{Amendment, Answer, Batch, Cost, MonitorError, Snapshot, SnapshotError};
use crate::protocol::{GroupJob, MonitorJob, Simulator, SpreadJob};
use crate::query::{Column, Expr, Kind, Table};
use crate::snapshot::{Catalog, Header, Match, Part, Past, Resumption, amendments, v1};
use crate::synopses::Random;

/// A simulation has up to so many workers, and epochs of up to 2 to this power of rows.
const MOST_SIMULATED_WORKERS: u64 = 4;
const MOST_EPOCH_BITS: u64 = 14;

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
    pub(crate) job: Arc<MonitorJob>,
    pub(crate) keying: Keying,
    pub(in crate::dataflow) arrangement: Arc<Arrangement>,
    /// What it was built from, which a hub sends to its agents.
    pub(crate) builder: Arc<MonitorBuilder>,
    pub(super) verified: bool,
    pub(crate) resumption: Option<Arc<Resumption>>,
    amendments: Arc<[Amendment]>,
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

    pub(in crate::dataflow) fn new(
        builder: MonitorBuilder,
        job: MonitorJob,
        keying: Keying,
    ) -> Result<Self, BuildError> {
        let verified = builder.verified;
        let arrangement = Arrangement::new(keying.columns(&job.plan.columns), builder.declaration.as_ref())?;
        Ok(Self {
            arrangement: Arc::new(arrangement),
            job: Arc::new(job),
            keying,
            builder: Arc::new(builder),
            verified,
            resumption: None,
            amendments: Arc::default(),
        })
    }

    /// The columns that it reads, in an order that is the same in every release. A [`Batch`] has just these, and so
    /// does a [`Row`](crate::Row) unless its columns are [declared](MonitorBuilder::columns). One that is read in two
    /// ways comes twice.
    ///
    /// The rules' come before the filter's, and mostly as they are first named. But a `CASE` gives the columns of its
    /// results before those of its condition, `coalesce` gives its last argument's first, and `list_contains` gives the
    /// item's before the list's. So look each one up by its name. Those that only
    /// [key expressions](crate::MonitorBuilder::keyed_by) read come last.
    pub fn columns(&self) -> &[(String, Kind)] {
        self.keying.columns(&self.job.plan.columns)
    }

    /// The table for a [`Batch`], out of columns that have names, in any order. Those that it does not read are left out.
    ///
    /// ```
    /// use geomon::{Column, Monitor, Rule};
    ///
    /// let monitor = Monitor::builder().rule(Rule::parse("avg(y) > avg(x)")?).build()?;
    /// let [x, y] = [1.0, 2.0].map(|cell| Column::Number(vec![cell]));
    /// assert_eq!(monitor.table([("x", x.clone()), ("y", y.clone())])?, [y, x]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn table(&self, named: impl IntoIterator<Item = (impl Into<String>, Column)>) -> Result<Table, MonitorError> {
        let named = named.into_iter().map(|(name, column)| (name.into(), column)).collect();
        self.arrangement.pick(named).map_err(MonitorError::mismatch)
    }

    /// The same rows, with the keys that [its expressions](crate::MonitorBuilder::keyed_by) give them. The operators do
    /// this themselves, so it only lets another thread do the work. Give the result to this monitor and no other.
    ///
    /// A batch whose keys cannot be computed is returned as it is, for the operator to refuse.
    ///
    /// ```
    /// use geomon::{Batch, Column, Expr, Monitor, Rule};
    ///
    /// let builder = Monitor::builder().rule(Rule::parse("count(*) >= 2")?);
    /// let monitor = builder.keyed_by(Expr::parse_list("unnest(words(title))")?).build()?;
    /// let rows = Batch::new(vec![1, 2], vec![0, 1], vec![Column::Text(["Oil and gas", "Oil"].into_iter().collect())]);
    /// assert_eq!(monitor.simulate(&[monitor.with_keys(rows.clone())], 0)?, monitor.simulate(&[rows], 0)?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn with_keys(&self, batch: Batch) -> Batch {
        match self.keying.apply(&batch) {
            Ok(Cow::Owned(keyed)) => keyed,
            Ok(Cow::Borrowed(_)) | Err(_) => batch,
        }
    }

    /// The constants that a rule compares the value in its answers with.
    pub fn thresholds(&self, rule: usize) -> Vec<f64> {
        let subjects = self.job.plan.rules.get(rule).map_or(&[][..], |rule| &rule.subjects);
        subjects.iter().filter(|subject| subject.0 == subjects[0].0).filter_map(|&(_, threshold)| threshold).collect()
    }

    /// For an alert that compares a quantile with a constant, whose answers show the share of the rows beyond that: the
    /// quantile over the rule's own window, to be [tracked](crate::Rule::track), and the constant.
    ///
    /// ```
    /// use geomon::{Monitor, Rule, Tolerance};
    ///
    /// let slow = Monitor::builder().rule(Rule::parse("quantile_disc(ms, 0.99) > 250")?).build()?;
    /// let (percentile, level) = slow.tested_quantile(0).expect("the rule tests one");
    /// let tracker = Monitor::builder().rule(Rule::track(percentile, Tolerance::Relative(0.05))).build()?;
    /// assert_eq!((level, tracker.columns()), (250.0, slow.columns()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn tested_quantile(&self, rule: usize) -> Option<(Expr, f64)> {
        self.job.plan.rules.get(rule)?.tested_quantile.clone()
    }

    /// Runs the same protocol as the dataflow does, in memory, and gives the same answers and cost.
    ///
    /// The seed picks how sites are spread over workers and how ticks are batched, neither of which changes anything.
    /// A resumed monitor goes on from its snapshot, and must have been given all the parts.
    pub fn simulate(&self, rows: &[Batch], seed: u64) -> Result<(Vec<Answer>, Cost), MonitorError> {
        let mut random = Random::new(seed);
        let workers = 1 + (seed % MOST_SIMULATED_WORKERS) as usize;
        let epoch_rows = || 1 << (random.bits() % (MOST_EPOCH_BITS + 1));
        let resumption = self.resumption.as_deref();
        let rows = self.keying.apply_to_all(rows)?;
        match (GroupJob::of(&self.job), SpreadJob::of(&self.job, workers)) {
            (Some(job), _) => Simulator::new(&job, resumption, workers)?.run(&rows, epoch_rows),
            (_, Some(job)) => Simulator::new(&job, resumption, workers)?.run(&rows, epoch_rows),
            (None, None) => Simulator::new(&self.job, resumption, workers)?.run(&rows, epoch_rows),
        }
    }

    /// What the paper's theoretic optimum would cost, for a monitor of one condition on sums: a synchronization of
    /// all sites just when the convex hull of their drift vectors has two colours. No real protocol can know when.
    pub fn hull_optimum(&self, rows: &[Batch]) -> Result<Cost, MonitorError> {
        baselines::hull(self.baseline_job()?, &self.keying.apply_to_all(rows)?)
    }

    /// For a monitor of one condition: the cost of sites reporting in turn, `messages` times in all, and the number
    /// of ticks at which their reports give the wrong state.
    pub fn periodic_reporting(&self, rows: &[Batch], messages: u64) -> Result<(Cost, u64), MonitorError> {
        baselines::periodic(self.baseline_job()?, &self.keying.apply_to_all(rows)?, messages)
    }

    /// For a monitor of one condition with a [step](crate::MonitorBuilder::step): the cost of each site sending its
    /// sums at every step from its first on, as a scraped metric is sent.
    ///
    /// ```
    /// use geomon::{Batch, Monitor, Rule};
    ///
    /// let monitor = Monitor::builder().rule(Rule::parse("count(*) > 5")?).step(10).build()?;
    /// let rows = Batch::new(vec![10, 30, 50], vec![0, 1, 0], vec![]);
    /// assert_eq!(monitor.stepwise_reporting(&[rows])?.messages, 5 + 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn stepwise_reporting(&self, rows: &[Batch]) -> Result<Cost, MonitorError> {
        baselines::stepwise(self.baseline_job()?, &self.keying.apply_to_all(rows)?)
    }

    fn baseline_job(&self) -> Result<&Arc<MonitorJob>, MonitorError> {
        if self.job.settings.grouped {
            return Err(MonitorError::mismatch("a baseline knows no groups"));
        }
        match self.resumption {
            Some(_) => Err(MonitorError::mismatch("a baseline needs every row, so it cannot resume from a snapshot")),
            None => Ok(&self.job),
        }
    }

    /// The same job, carrying on from the parts of one snapshot. Feed it the rows from that snapshot's tick on.
    ///
    /// This is [`Self::resume_with`] with no changes allowed. [`Resume`] says what the arguments are.
    pub fn resume(
        &self,
        snapshots: Vec<Snapshot>,
        worker_of: impl Fn(u64) -> usize + Send + Sync + 'static,
    ) -> Result<Self, BuildError> {
        self.resume_with(Resume::new(snapshots, worker_of))
    }

    /// This job, carrying on from a snapshot. Feed it the rows from that snapshot's tick on.
    ///
    /// It gives the right answers or an error: here if the parts are damaged or of another job, and as the job starts
    /// if one is missing or a site is put on no worker. [`Resume`] has an example.
    pub fn resume_with(&self, resume: Resume) -> Result<Self, BuildError> {
        if self.verified {
            return Err(BuildError::Settings("a resumed job cannot be verified, as its earlier rows are gone"));
        }
        let resumption = resume.open(&self.job.stamp, |snapshot| self.read_version_1(snapshot))?;
        let mut changes = Vec::new();
        if let Some(header) = resumption.header() {
            changes = self.amendments_to(header, &resumption.matches, resumption.lacks_through)?;
        }
        Ok(Self { amendments: changes.into(), resumption: Some(Arc::new(resumption)), ..self.clone() })
    }

    /// How it differs from the job whose snapshot it resumed. Nothing, unless [changes](Resume::allow_changes) were
    /// allowed.
    pub fn amendments(&self) -> &[Amendment] {
        &self.amendments
    }

    /// A part of this monitor's snapshot in the current version, which it may be in already.
    ///
    /// A snapshot of release 0.1.0 does not say which job saved it, so it is taken to be that of whichever monitor
    /// reads it. To [change](Resume::allow_changes) such a job, upgrade its parts with the monitor that saved them.
    ///
    /// ```
    /// use geomon::{BuildError, Monitor, Resume, Snapshot};
    ///
    /// fn change(old: &Monitor, new: &Monitor, parts: Vec<Snapshot>) -> Result<Monitor, BuildError> {
    ///     let parts = parts.into_iter().map(|part| old.upgrade(part)).collect::<Result<_, _>>()?;
    ///     new.resume_with(Resume::new(parts, |_| 0).allow_changes())
    /// }
    /// ```
    pub fn upgrade(&self, snapshot: Snapshot) -> Result<Snapshot, BuildError> {
        snapshot.check_version()?;
        if snapshot.version == Snapshot::VERSION { Ok(snapshot) } else { Ok(self.read_version_1(&snapshot)?.seal()) }
    }

    /// How it differs from a saved job, whose rules its own have been matched with.
    pub(crate) fn amendments_to(
        &self,
        header: &Header,
        matches: &[Option<Match>],
        lacks_through: Option<Tick>,
    ) -> Result<Vec<Amendment>, BuildError> {
        let MonitorJob { plan, settings, .. } = &*self.job;
        let catalog = Catalog::new(plan, settings, Some(&Past::new(header, settings, lacks_through)));
        if catalog.rules.iter().any(|rule| rule.is_never_whole) {
            return Err(BuildError::Settings(
                "a resumed job cannot add an increase over a window of rows, as the readings before it are gone",
            ));
        }
        Ok(amendments(header, settings, matches, &catalog))
    }

    fn read_version_1(&self, snapshot: &Snapshot) -> Result<Part, SnapshotError> {
        v1::read_monitor(snapshot, &self.job.plan, &self.job.settings, &self.job.stamp)
    }
}
