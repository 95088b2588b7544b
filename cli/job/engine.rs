//! The library's operator for a job.

use std::borrow::Borrow;
use std::sync::Arc;

use geomon::dataflow::sketch::{Question, Sketch, SketchStream};
use geomon::synopses::Decay;
use geomon::timely::dataflow::Stream;
use geomon::{Batch, Event, Kind, Monitor, MonitorBuilder, MonitorStream, Rule, Tick};

use super::ask::{Alert, Ask, Synopsis};
use super::description::{Job, Pace};
use super::window::parse_window;
use crate::failure::Failure;
use crate::input::{RowCheck, Timing, quoted};

#[derive(Clone)]
pub(crate) enum Engine {
    Monitor(Monitor),
    Sketch(Sketch),
}

impl Engine {
    /// Finds whatever is wrong with the job's expressions.
    pub(crate) fn compile(job: &Job) -> Result<Self, Failure> {
        let builder = Self::builder(job)?;
        match &job.ask {
            Ask::Sketch(synopsis) => Ok(Self::Sketch(builder.build_sketch(&question(synopsis, job)?)?)),
            _ => Ok(Self::Monitor(job.query.build(builder)?)),
        }
    }

    /// With the job's rules, of which a sketch has none.
    pub(crate) fn builder(job: &Job) -> Result<MonitorBuilder, Failure> {
        let mut builder = builder_without_rules(job);
        for alert in job.ask.alerts() {
            builder = builder.rule(rule(alert, job)?);
        }
        if let Ask::Track(tracked) = &job.ask {
            builder = builder.rule(Rule::track(job.query.expr("--value", &tracked.value)?, tracked.tolerance));
        }
        Ok(builder)
    }

    /// The columns that the expressions read.
    pub(crate) fn columns(&self) -> &[(String, Kind)] {
        match self {
            Self::Monitor(monitor) => monitor.columns(),
            Self::Sketch(sketch) => sketch.columns(),
        }
    }

    /// `None` if no row can be at fault.
    pub(crate) fn row_check(&self) -> Option<RowCheck> {
        let check = match self {
            Self::Monitor(monitor) => monitor.row_check()?,
            Self::Sketch(sketch) => sketch.row_check()?,
        };
        Some(Arc::new(move |table| check.bad_rows(table).into_iter().map(|bad| (bad.row, bad.problem)).collect()))
    }

    pub(crate) fn build<'scope, D: Borrow<Batch> + Into<Arc<Batch>> + Clone + 'static>(
        &self,
        batches: Stream<'scope, Tick, Vec<D>>,
    ) -> Stream<'scope, Tick, Vec<Event>> {
        match self {
            Self::Monitor(monitor) => batches.monitor_batches(monitor),
            Self::Sketch(sketch) => batches.sketch_batches(sketch),
        }
    }
}

fn builder_without_rules(job: &Job) -> MonitorBuilder {
    let mut builder = job.query.builder().coordinators(job.placement.coordinators);
    if let Some(strategy) = job.strategy {
        builder = builder.strategy(strategy);
    }
    if job.verify {
        builder = builder.verified();
    }
    if job.destinations.report.is_some() || job.destinations.metrics.is_some() {
        builder = builder.traced();
    }
    match job.saving.as_ref().and_then(|saving| saving.pace) {
        Some(Pace::Rows(rows)) => builder.snapshot_at_start().snapshot_every(rows),
        Some(Pace::Time(time)) => builder.snapshot_at_start().snapshot_interval(time),
        None => builder,
    }
}

fn rule(alert: &Alert, job: &Job) -> Result<Rule, Failure> {
    let mut rule = Rule::new(job.query.expr(job.query.condition_flag(), &alert.when)?);
    if let Some(name) = &alert.name {
        rule = rule.named(name);
    }
    if let Some(period) = &alert.hold {
        rule = rule.hold_for(job.input.timing.span("--for", period)?);
    }
    if let Some(condition) = &alert.clear_when {
        rule = rule.clear_when(job.query.expr("--clear-when", condition)?);
    }
    if let Some(text) = &alert.window {
        // A job file calls it `window`, so the flag's name alone would not tell where to look.
        let flag = format!("the rule {}: --rule-window", quoted(alert.label()));
        let window = parse_window(&flag, text, &job.input.timing)?;
        if let Some(step) = &job.query.step {
            step.check_window(&flag, text, window)?;
        }
        rule = rule.window(window);
    }
    Ok(rule)
}

fn question(synopsis: &Synopsis, job: &Job) -> Result<Question, Failure> {
    let mut question = Question::new(job.query.expr("--value", &synopsis.value)?);
    if let Some(step) = &synopsis.every {
        question = question.every(job.input.timing.span("--every", step)?);
    }
    if let Some(text) = &synopsis.decay {
        question = question.decay(decay(text, &job.input.timing)?);
    }
    if synopsis.separate_streams {
        question = question.separate_streams();
    }
    Ok(question)
}

fn decay(text: &str, timing: &Timing) -> Result<Decay, Failure> {
    let ticks = |length: &str| timing.span("--decay", length).map(|span| span as f64);
    let parts: Vec<_> = text.split(':').map(str::trim).collect();
    match parts[..] {
        ["exp" | "exponential", half_life] => Ok(Decay::Exponential { half_life: ticks(half_life)? }),
        ["poly" | "polynomial", power, ref scale @ ..] if let (Ok(exponent), ..=1) = (power.parse(), scale.len()) => {
            Ok(Decay::Polynomial { exponent, scale: ticks(scale.first().unwrap_or(&"1"))? })
        }
        _ => Err(Failure::Invalid(format!(
            "--decay {text:?} is neither exp:HALF_LIFE, as in exp:12h, nor poly:POWER[:SCALE], as in poly:2:1d"
        ))),
    }
}
