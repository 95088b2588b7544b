//! Collects the settings of a monitor or a sketch. `build` compiles it.

use std::time::Duration;

use serde::Serialize;

use super::row::Declaration;
use crate::Tick;
use crate::job::{Reference, Resource, Settings, Strategy};
use crate::query::{Expr, Rule};
use crate::synopses::{Accuracy, Window};

/// Collects a [`Monitor`](crate::Monitor)'s rules and settings.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MonitorBuilder {
    pub(crate) rules: Vec<Rule>,
    pub(crate) filter: Option<Expr>,
    pub(crate) settings: Settings,
    pub(crate) verified: bool,
    pub(crate) tick_length: Option<Duration>,
    pub(crate) step: Option<u64>,
    pub(crate) epoch: Tick,
    pub(crate) reference: Option<Reference>,
    pub(crate) declaration: Option<Declaration>,
}

impl MonitorBuilder {
    /// Adds a rule. All rules share the rows.
    pub fn rule(mut self, rule: Rule) -> Self {
        self.rules.push(rule);
        self
    }

    /// Names the cells of each [`Row`](crate::Row), in their order, so that no edit of a rule can change which is which.
    /// There may be more than the rules read. Building fails if they read one that is not here.
    ///
    /// ```
    /// use geomon::{Monitor, Rule};
    ///
    /// let builder = Monitor::builder().columns(["load", "latency", "errors"]);
    /// assert!(builder.clone().rule(Rule::parse("corr(latency, load) < 0.5")?).build().is_ok());
    /// assert!(builder.rule(Rule::parse("avg(latnecy) > 250")?).build().is_err());
    /// # Ok::<(), geomon::QueryError>(())
    /// ```
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.declaration = Some(Declaration::Names(names.into_iter().map(Into::into).collect()));
        self
    }

    /// Says that rows are made by [`Row::of`](crate::Row::of), from structs like this one. Building fails if the rules
    /// read a field that it lacks, or that is of the wrong kind. A field that a later struct leaves out is NULL.
    ///
    /// ```
    /// use geomon::{Monitor, Row, Rule};
    ///
    /// #[derive(Default, serde::Serialize)]
    /// struct Request {
    ///     host: String,
    ///     ms: Option<f32>,
    /// }
    ///
    /// let builder = Monitor::builder().columns_of(&Request::default());
    /// assert!(builder.clone().rule(Rule::parse("avg(ms) > 250")?).build().is_ok());
    /// assert!(builder.rule(Rule::parse("avg(host) > 250")?).build().is_err());
    /// let to_row = |request: Request| Row::of(request.host.clone(), &request);
    /// # Ok::<(), geomon::QueryError>(())
    /// ```
    pub fn columns_of(mut self, example: &impl Serialize) -> Self {
        self.declaration = Some(Declaration::by_example(example));
        self
    }

    /// Which of each site's rows count, for a rule that names no [other](Rule::window).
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

    /// Says that ticks are times, and how long one is, so that SQL can have `last('5m', ...)` and `ago('1d', ...)`.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use geomon::{Monitor, Rule, Window};
    ///
    /// let slump = Rule::parse("count(*) < 0.8 * ago('7d', count(*))")?;
    /// let builder = Monitor::builder().rule(slump).window(Window::Span(3_600));
    /// assert!(builder.clone().build().is_err());
    /// assert!(builder.tick_length(Duration::from_secs(1)).build().is_ok());
    /// # Ok::<(), geomon::QueryError>(())
    /// ```
    pub fn tick_length(mut self, length: Duration) -> Self {
        self.tick_length = Some(length);
        self
    }

    /// Answers only at multiples of so many ticks from the [epoch](Self::epoch). Every window and lag must be a multiple
    /// too, and the first tick, a warm-up and a period to hold for last until the next step.
    ///
    /// A site then keeps one pane of sums for each step in place of its rows, and ships panes in place of rows. So
    /// [`Strategy::Central`] takes one message for each site and step with rows, and `Auto` at most a tenth more.
    ///
    /// ```
    /// use geomon::{Batch, Monitor, Rule, State, Window};
    ///
    /// let monitor = Monitor::builder().rule(Rule::parse("count(*) > 2")?).window(Window::Span(20)).step(10).build()?;
    /// let (answers, _) = monitor.simulate(&[Batch::new(vec![3, 11, 12, 25], vec![0; 4], vec![])], 0)?;
    /// assert_eq!(answers.iter().map(|a| (a.tick, a.state)).collect::<Vec<_>>(), [(10, State::Ok), (20, State::Firing)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn step(mut self, ticks: u64) -> Self {
        self.step = Some(ticks);
        self
    }

    /// The tick that [steps](Self::step) are counted from, in both directions. It is 0 by default.
    ///
    /// ```
    /// let at_half_past = geomon::Monitor::builder().step(60).epoch(30);
    /// ```
    pub fn epoch(mut self, tick: Tick) -> Self {
        self.epoch = tick;
        self
    }

    /// Gives no answer until so many ticks after the job's first row, whether or not that passes the filter. A job that
    /// resumes still counts from that row.
    ///
    /// ```
    /// use geomon::{Batch, Column, Monitor, Rule, State};
    ///
    /// let monitor = Monitor::builder().rule(Rule::parse("avg(x) > 5")?).warm_up(10).build()?;
    /// let rows = Batch::new(vec![1, 2, 20], vec![0; 3], vec![Column::Number(vec![9.0, 0.0, 0.0])]);
    /// let (answers, _) = monitor.simulate(&[rows], 0)?;
    /// assert_eq!(answers.iter().map(|a| (a.tick, a.state)).collect::<Vec<_>>(), [(11, State::Ok)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn warm_up(mut self, ticks: u64) -> Self {
        self.settings.warm_up = Some(ticks).filter(|&ticks| ticks > 0);
        self
    }

    /// Gives `reference(...)` and `ntile_of` what they stand for. [`Reference`] has an example.
    pub fn reference(mut self, reference: Reference) -> Self {
        self.reference = Some(reference);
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
    /// [The columns](crate::Monitor::columns) may then be [`Any`](crate::Kind::Any), [`Exact`](crate::Kind::Exact) and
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

    /// Spreads a [keyed](Self::keyed) job's coordinators, by key, over the first so many workers. The answers, messages
    /// and snapshots are the same for any number, but every worker must be given the same one. It is 1 by default.
    ///
    /// Each round then takes a second exchange, so it pays where there are thousands of keys. A
    /// [grouped](Self::grouped) job, a fleet, and any strategy but `Auto` keep to one coordinator.
    ///
    /// ```
    /// use geomon::{Batch, Monitor, Rule};
    ///
    /// let builder = Monitor::builder().rule(Rule::parse("count(*) > 1")?).keyed();
    /// let rows = [Batch::new(vec![1, 2, 3], vec![0, 1, 2], vec![]).keyed(vec![7, 8, 7])];
    /// assert_eq!(builder.clone().coordinators(4).build()?.simulate(&rows, 3)?, builder.build()?.simulate(&rows, 3)?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn coordinators(mut self, workers: usize) -> Self {
        self.settings.coordinators = workers;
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
}
