//! A second monitor, which tracks for the report the percentiles that alerts test.
//!
//! An alert on a percentile is proved on two counts, so it never learns the percentile. The tracker shares only the rows
//! with it, and so changes neither its answers nor its cost. It is never saved.

use std::sync::Arc;

use geomon::{Expr, Monitor, MonitorBuilder, Rule, Tolerance, Window};

use super::description::Job;

/// How far a plotted percentile may be from the true one, as a share of that.
pub(crate) const PERCENTILE_ERROR: f64 = 0.05;

pub(crate) struct Percentiles {
    pub tracker: Monitor,
    /// For each of the tracker's rules, the place of its alert among the job's.
    pub alerts: Arc<[usize]>,
    /// For each of the tracker's columns, its place among the job's.
    pub columns: Arc<[usize]>,
}

impl Percentiles {
    /// `None` if no alert tests a percentile that can be tracked. Every process gets the same.
    pub(crate) fn of(job: &Job, monitor: &Monitor) -> Option<Self> {
        let mut builder = job.query.ungrouped_builder();
        let mut alerts = Vec::new();
        for alert in 0..job.ask.alerts().len() {
            let Some((percentile, _)) = monitor.tested_quantile(alert) else { continue };
            // Groups share each site's last rows, whereas the tracker's keys would each have their own.
            if job.query.is_grouped && is_over_rows(&percentile, job.query.ungrouped_builder()) {
                continue;
            }
            builder = builder.rule(tracking(percentile));
            alerts.push(alert);
        }
        let tracker = builder.build().ok()?;
        let place_in_job = |column| monitor.columns().iter().position(|read| read == column);
        let columns = tracker.columns().iter().map(place_in_job).collect::<Option<_>>()?;
        Some(Self { tracker, alerts: alerts.into(), columns })
    }
}

fn tracking(percentile: Expr) -> Rule {
    Rule::track(percentile, Tolerance::Relative(PERCENTILE_ERROR))
}

/// The percentile names its own window. A step of one tick suits every window but one of rows.
fn is_over_rows(percentile: &Expr, builder: MonitorBuilder) -> bool {
    builder.window(Window::All).step(1).rule(tracking(percentile.clone())).build().is_err()
}
