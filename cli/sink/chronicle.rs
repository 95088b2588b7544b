//! Records a run, for `--report` and for a hub's status page.

use std::sync::Arc;

use geomon::{Cost, Event, Monitor, State, Strategy, Tolerance};

use super::news::Revision;
use super::stats::Stats;
use crate::failure::Failure;
use crate::input::Clock;
use crate::job::{Alert, Ask, Job, NOT_SET, PERCENTILE_ERROR, Percentiles, Settings, Tracked};
use crate::output::text::{counted, grouped};
use crate::report::history::{self, Reading};
use crate::report::recorder::{Bill, Guide, Outline, Recorder, Setting, Spent};
use crate::report::status::Status;

/// The settings at the head of the page.
const SHOWN_SETTINGS: [&str; 8] =
    ["--site", "--sites", "--window", "--step", "--warm-up", "--by", "--where", "--strategy"];

pub(super) struct Chronicle {
    title: String,
    settings: Settings,
    rules: Vec<Outline>,
    watches: bool,
    is_keyed: bool,
    is_grouped: bool,
    ships_rows: bool,
    resumes: bool,
    /// The alert of each rule of the monitor that tracks percentiles. It is empty if there is no such monitor.
    tracked_alerts: Arc<[usize]>,
    tracker_cost: Cost,
    /// Why the tracker stopped before the job did, which costs only the plots.
    tracker_failure: Option<Failure>,
    /// Starts once the clock is known.
    recorder: Option<Recorder>,
}

impl Chronicle {
    pub(super) fn new(job: &Job, monitor: &Monitor, percentiles: Option<&Percentiles>, resumes: bool) -> Self {
        let tracked_alerts = percentiles.map(|percentiles| percentiles.alerts.clone()).unwrap_or_default();
        let mut settings = job.settings();
        settings.retain(|(name, value)| SHOWN_SETTINGS.contains(&name.as_str()) && value != NOT_SET);
        settings.retain(|(name, _)| name != "--strategy" || job.hosting.is_none());
        Self {
            title: format!("geomon {}", job.command()),
            settings,
            rules: outlines(job, monitor),
            watches: matches!(job.ask, Ask::Watch(_)),
            is_keyed: job.query.is_keyed(),
            is_grouped: job.query.is_grouped,
            ships_rows: job.strategy == Some(Strategy::Central),
            resumes,
            tracked_alerts,
            tracker_cost: Cost::default(),
            tracker_failure: None,
            recorder: None,
        }
    }

    pub(super) fn take(&mut self, event: &Event, clock: Clock) {
        let watches = self.watches;
        let recorder = self.recorder(clock);
        match event {
            Event::Answer(answer) => {
                let key = answer.key.as_deref();
                let reading = Reading::new(answer.value, answer.range);
                if watches {
                    recorder.change(answer.rule, key, answer.tick, recorded(answer.state), reading);
                } else {
                    // A tracked value's answers are its plot.
                    recorder.estimate(answer.rule, key, answer.tick, reading);
                }
            }
            Event::Estimate { tick, rule, key, value, range, .. } if watches => {
                recorder.estimate(*rule, key.as_deref(), *tick, Reading::new(*value, *range));
            }
            Event::Forgotten { tick, rule, key, .. } => recorder.estimate(*rule, Some(key), *tick, Reading::Unfollowed),
            Event::Message { tick, site, .. } => recorder.messages(*tick, site, 1),
            Event::Progress { until, .. } if *until > 0 => recorder.reach(until - 1),
            _ => {}
        }
    }

    pub(super) fn take_from_tracker(&mut self, event: &Event, clock: Option<Clock>) {
        match (event, clock) {
            // In a grouped job the empty key is NULL, and has no group.
            (Event::Answer(answer), _) if self.is_grouped && answer.key.as_deref() == Some("") => {}
            (Event::Answer(answer), Some(clock)) => {
                let alert = self.tracked_alerts[answer.rule];
                let reading = Reading::new(answer.value, None);
                self.recorder(clock).percentile(alert, answer.key.as_deref(), answer.tick, reading);
            }
            (Event::Progress { cost, .. }, _) => self.tracker_cost = *cost,
            (Event::Failed(error), _) => self.tracker_failure = Some(error.clone().into()),
            _ => {}
        }
    }

    pub(super) fn revise(&mut self, Revision { job, monitor, predecessors, .. }: &Revision) {
        self.rules = outlines(job, monitor);
        if let Some(recorder) = &mut self.recorder {
            recorder.revise(self.rules.clone(), predecessors);
        }
    }

    /// The page of a job that is running.
    pub(super) fn status_page(&self, status: &Status) -> String {
        status.page(&self.settings, &self.rules, self.recorder.as_ref())
    }

    /// The page of a job that has ended.
    pub(super) fn report(mut self, stats: &Stats) -> String {
        let facts = self.facts(stats);
        let bill = self.bill(stats);
        let title = std::mem::take(&mut self.title);
        if self.tracker_failure.is_some() {
            self.recorder(Clock::Rows).drop_percentiles();
        }
        self.recorder(Clock::Rows).page(&title, &facts, &bill)
    }

    fn recorder(&mut self, clock: Clock) -> &mut Recorder {
        self.recorder.get_or_insert_with(|| {
            let is_date_time = clock == Clock::DateTime;
            let setting = Setting { is_date_time, is_keyed: self.is_keyed, resumes: self.resumes };
            let mut recorder = Recorder::new(setting, move |tick| clock.text(tick));
            for outline in &self.rules {
                recorder.add_rule(outline.clone());
            }
            for &alert in self.tracked_alerts.iter() {
                recorder.expect_percentile(alert, PERCENTILE_ERROR);
            }
            recorder
        })
    }

    fn facts(&self, stats: &Stats) -> Settings {
        let figures = [
            ("Rows", stats.rows),
            ("Sites", stats.sites),
            ("Messages", stats.messages),
            ("Bytes", stats.payload_bytes),
        ];
        let figures = figures.into_iter().map(|(name, figure)| (name.to_owned(), grouped(figure)));
        figures.chain(self.settings.iter().cloned()).collect()
    }

    fn bill(&self, stats: &Stats) -> Bill {
        let rules = stats.rules.iter().map(|rule| Spent { messages: rule.messages, bytes: rule.payload_bytes });
        let (messages, bytes) = stats.unattributed();
        let mut verdict = stats.verdict(self.ships_rows);
        verdict.extend(self.about_tracker());
        Bill { verdict, rules: rules.collect(), shared: Spent { messages, bytes } }
    }

    fn about_tracker(&self) -> Option<String> {
        if let Some(failure) = &self.tracker_failure {
            return Some(format!("The percentiles could not be tracked for this page: {failure}."));
        }
        let messages = counted(self.tracker_cost.messages, "message");
        let bytes = counted(self.tracker_cost.payload_bytes, "byte");
        (!self.tracked_alerts.is_empty()).then(|| {
            format!("Tracking percentiles for this page took {messages} and {bytes}, which no other figure includes.")
        })
    }
}

fn outlines(job: &Job, monitor: &Monitor) -> Vec<Outline> {
    let guide = |rule| match job.ask {
        Ask::Track(Tracked { tolerance: Tolerance::Absolute(error), .. }) => Guide::AbsoluteError(error),
        Ask::Track(Tracked { tolerance: Tolerance::Relative(share), .. }) => Guide::RelativeError(share),
        _ => Guide::Thresholds(monitor.thresholds(rule)),
    };
    let outline = |(rule, label)| {
        let clauses = job.ask.alerts().get(rule).map(clauses).unwrap_or_default();
        let tested_level = monitor.tested_quantile(rule).map(|(_, level)| level);
        Outline { label, clauses, guide: guide(rule), tested_level }
    };
    job.ask.labels().into_iter().enumerate().map(outline).collect()
}

/// All of an alert that its label does not say.
fn clauses(alert: &Alert) -> Settings {
    let clauses = [
        ("Fires when", Some(&alert.when).filter(|&when| when != alert.label())),
        ("Over a window of", alert.window.as_ref()),
        ("Has to hold for", alert.hold.as_ref()),
        ("Clears when", alert.clear_when.as_ref()),
    ];
    clauses.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?.clone()))).collect()
}

fn recorded(state: State) -> history::State {
    match state {
        State::Ok => history::State::Ok,
        State::Firing => history::State::Firing,
        State::Undefined => history::State::Undefined,
    }
}
