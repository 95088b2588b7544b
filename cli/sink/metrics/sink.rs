//! From a job's events to its readings.

use std::collections::HashMap;
use std::sync::Arc;

use geomon::{Event, Tolerance};

use super::readings::{Answer, Estimate, FIRING, Outline};
use super::server::Metrics;
use crate::checkpoint::stored;
use crate::failure::Failure;
use crate::job::{Ask, Job};
use crate::sink::delivery::Courier;
use crate::sink::news::{News, Revision, Sink};

/// Shows the answers among the metrics.
pub(in crate::sink) struct MetricsSink {
    metrics: Metrics,
    outline: Arc<Outline>,
    is_grouped: bool,
    /// Just for a tracked value.
    tolerance: Option<Tolerance>,
}

impl MetricsSink {
    pub(in crate::sink) fn new(
        metrics: Metrics,
        job: &Job,
        saved: &[stored::Metric],
        courier: Option<&Courier>,
    ) -> Self {
        let outline = outline_of(job);
        metrics.readings().outline = Some(outline.clone());
        metrics.readings().courier = courier.cloned();
        for metric in saved {
            let estimate = Estimate { value: metric.estimate, range: metric.range };
            metrics.set_answer(&metric.rule, metric.key.as_deref(), metric.state.as_deref(), estimate);
        }
        Self { metrics, outline, is_grouped: job.query.is_grouped, tolerance: tolerance_of(job) }
    }

    /// A resumed job may not follow the keys that this one does, and so would never drop a series that it took over.
    fn outlasts_a_restart(&self, answer: &Answer) -> bool {
        match answer.state {
            Some(state) => state == FIRING || !self.is_grouped,
            None => !self.outline.watches,
        }
    }
}

fn outline_of(job: &Job) -> Arc<Outline> {
    Arc::new(Outline {
        labels: job.ask.labels(),
        watches: matches!(job.ask, Ask::Watch(_)),
        is_keyed: job.query.is_keyed(),
        counts_shipping: !matches!(job.ask, Ask::Sketch(_)),
    })
}

fn tolerance_of(job: &Job) -> Option<Tolerance> {
    if let Ask::Track(tracked) = &job.ask { Some(tracked.tolerance) } else { None }
}

/// Where the true value lies for as long as a tracked one stands, which an answer's own range tells only of its tick.
fn range_around(value: f64, tolerance: Tolerance) -> Option<(f64, f64)> {
    match tolerance {
        Tolerance::Absolute(error) => Some((value - error, value + error)),
        Tolerance::Relative(share) => {
            let nearer_zero = value / (1.0 + share);
            let further = value / (1.0 - share);
            Some((nearer_zero.min(further), nearer_zero.max(further)))
        }
        _ => None,
    }
}

impl Sink for MetricsSink {
    fn take(&mut self, news: &News) -> Result<(), Failure> {
        let Outline { labels, watches, .. } = &*self.outline;
        match news.event {
            Event::Answer(answer) => {
                let state = watches.then(|| answer.state.to_string());
                let range = match self.tolerance {
                    Some(tolerance) => answer.value.and_then(|value| range_around(value, tolerance)),
                    None => answer.range,
                };
                let estimate = Estimate { value: answer.value, range };
                self.metrics.set_answer(&labels[answer.rule], answer.key.as_deref(), state.as_deref(), estimate);
            }
            Event::Sketch(answer) => {
                if let Some(estimate) = answer.value.estimate() {
                    let estimate = Estimate { value: Some(estimate.value), range: Some((estimate.low, estimate.high)) };
                    self.metrics.set_answer(&labels[0], answer.key.as_deref(), None, estimate);
                }
            }
            // A tracked value's metric is its last answer.
            Event::Estimate { rule, key, value, range, .. } if *watches => {
                self.metrics.set_estimate(&labels[*rule], key.as_deref(), Estimate { value: *value, range: *range });
            }
            Event::Progress { cost, rules, .. } => self.metrics.set_cost(*cost, rules.clone()),
            Event::Forgotten { rule, key, .. } => self.metrics.forget(&labels[*rule], key),
            _ => {}
        }
        Ok(())
    }

    fn revise(&mut self, Revision { job, predecessors, .. }: &Revision) {
        self.tolerance = tolerance_of(job);
        let before = std::mem::replace(&mut self.outline, outline_of(job));
        let labels = self.outline.labels.iter().zip(*predecessors);
        let successors: HashMap<_, _> = labels.filter_map(|(now, was)| Some((&before.labels[(*was)?], now))).collect();
        let mut readings = self.metrics.readings();
        for ((rule, key), answer) in std::mem::take(&mut readings.answers) {
            if let Some(&successor) = successors.get(&rule) {
                readings.answers.insert((successor.clone(), key), answer);
            }
        }
        let cost_of =
            |was: &Option<usize>| was.and_then(|was| readings.rule_costs.get(was).copied()).unwrap_or_default();
        readings.rule_costs = predecessors.iter().map(cost_of).collect();
        readings.outline = Some(self.outline.clone());
    }

    fn save(&mut self, state: &mut stored::Sinks) -> Result<(), Failure> {
        for ((rule, key), answer) in &self.metrics.readings().answers {
            if !self.outlasts_a_restart(answer) {
                continue;
            }
            state.metrics.push(stored::Metric {
                rule: rule.clone(),
                key: key.clone(),
                state: answer.state.map(str::to_owned),
                estimate: answer.estimate.value,
                range: answer.estimate.range,
            });
        }
        Ok(())
    }
}
