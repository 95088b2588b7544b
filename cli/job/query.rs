//! Which rows an expression is over.

use std::time::Duration;

use geomon::synopses::Accuracy;
use geomon::{BuildError, Expr, Monitor, MonitorBuilder, QueryError, Reference, Resource, Tick, Window};

use super::settings::Settings;
use super::window::Step;
use crate::failure::Failure;
use crate::input::{EPOCH, Labelling};

#[derive(Clone)]
pub(crate) struct Query {
    pub labelling: Labelling,
    /// What computes each row's key. Empty if there is none, or if `labelling` reads it from a column.
    pub key_parts: Vec<Expr>,
    /// Whether all keys share each site's window. Only a job with keys is grouped.
    pub is_grouped: bool,
    pub window: Window,
    /// Whether ticks are times, as opposed to row numbers.
    pub is_timed: bool,
    /// Only a timed job has one.
    pub step: Option<Step>,
    /// In ticks.
    pub warm_up: Option<u64>,
    /// `None` until the job has read it, been sent it or found it in its checkpoint.
    pub reference: Option<Reference>,
    pub first_tick: Option<Tick>,
    pub filter: Option<Expr>,
    pub accuracy: Accuracy,
    /// An AMS sketch's rows and columns.
    pub sketch_shape: Option<(usize, usize)>,
    pub limits: [(Resource, usize); 3],
    /// How deeply an expression may nest.
    pub max_depth: usize,
    /// False just for a job that goes on from a checkpoint whose windows were filled otherwise.
    pub is_typed_by_cells: bool,
    pub time_zone: Option<String>,
    /// What the answers mean, as it was typed. How a file is spelled may differ between processes, so that is left out.
    pub settings: Settings,
}

/// Reads the value of `flag`.
pub(crate) fn parse_expr(flag: &str, sql: &str, max_depth: usize) -> Result<Expr, Failure> {
    Expr::parse_with_max_depth(sql, max_depth).map_err(|error| Failure::from(error).about(flag))
}

impl Query {
    pub(crate) fn is_keyed(&self) -> bool {
        self.labelling.by.is_some() || !self.key_parts.is_empty()
    }

    /// The flag that gives the conditions of `watch`.
    pub(crate) fn condition_flag(&self) -> &'static str {
        if self.is_grouped { "--having" } else { "--when" }
    }

    pub(crate) fn expr(&self, flag: &str, sql: &str) -> Result<Expr, Failure> {
        parse_expr(flag, sql, self.max_depth)
    }

    /// A monitor with all of these settings, and no rule yet.
    pub(crate) fn builder(&self) -> MonitorBuilder {
        let builder = self.ungrouped_builder();
        if self.is_grouped { builder.grouped() } else { builder }
    }

    /// The same, but that each key has windows of its own.
    pub(super) fn ungrouped_builder(&self) -> MonitorBuilder {
        let mut builder = Monitor::builder().window(self.window).accuracy(self.accuracy);
        for (resource, limit) in self.limits {
            builder = builder.limit(resource, limit);
        }
        if self.is_timed {
            builder = builder.tick_length(Duration::from_nanos(1)).epoch(EPOCH);
        }
        if let Some(step) = &self.step {
            builder = builder.step(step.ticks);
        }
        if let Some(ticks) = self.warm_up {
            builder = builder.warm_up(ticks);
        }
        if let Some(reference) = &self.reference {
            builder = builder.reference(reference.clone());
        }
        if let Some(tick) = self.first_tick {
            builder = builder.starting_at(tick);
        }
        if let Some(condition) = &self.filter {
            builder = builder.filter(condition.clone());
        }
        if let Some((depth, width)) = self.sketch_shape {
            builder = builder.sketch_shape(depth, width);
        }
        if self.is_typed_by_cells {
            builder = builder.typed_by_cells();
        }
        if let Some(zone) = &self.time_zone {
            builder = builder.time_zone(zone);
        }
        if self.is_keyed() {
            builder = builder.keyed_by(self.key_parts.clone());
        }
        builder
    }

    /// Compiles one of its builders. The library knows a step only in ticks, so this adds it to a refusal that cites it.
    pub(crate) fn build(&self, builder: MonitorBuilder) -> Result<Monitor, Failure> {
        builder.build().map_err(|error| match (&error, &self.step) {
            (BuildError::Query(QueryError::Invalid { problem, .. }), Some(step)) if problem.contains("a step") => {
                Failure::Invalid(format!("{error}\nThe job has --step {}.", step.text))
            }
            _ => error.into(),
        })
    }
}
