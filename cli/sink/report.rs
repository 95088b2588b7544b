//! `--report`: records the run, and writes its page at the end.

use std::path::PathBuf;

use geomon::{Event, Monitor, State, Tolerance};

use super::news::{News, Sink};
use super::stats::Stats;
use crate::failure::Failure;
use crate::input::Clock;
use crate::job::{Ask, Job, NOT_SET, Settings, Tracked};
use crate::output::text::grouped;
use crate::report::recorder::{self, Guide, Recorder};

/// The settings at the head of the page.
const SHOWN_SETTINGS: [&str; 6] = ["--site", "--sites", "--window", "--by", "--where", "--strategy"];

pub(super) struct ReportSink {
    path: PathBuf,
    title: String,
    settings: Settings,
    /// Each rule's label, and what its plot shows beside its value.
    rules: Vec<(String, Guide)>,
    watches: bool,
    /// Starts once the clock is known.
    recorder: Option<Recorder>,
}

impl ReportSink {
    pub(super) fn new(path: PathBuf, job: &Job, monitor: &Monitor) -> Self {
        let guide = |rule| match job.ask {
            Ask::Track(Tracked { tolerance: Tolerance::Absolute(error), .. }) => Guide::AbsoluteError(error),
            Ask::Track(Tracked { tolerance: Tolerance::Relative(share), .. }) => Guide::RelativeError(share),
            _ => Guide::Thresholds(monitor.thresholds(rule)),
        };
        let mut settings = job.settings();
        settings.retain(|(name, value)| SHOWN_SETTINGS.contains(&name.as_str()) && value != NOT_SET);
        Self {
            path,
            title: format!("geomon {}", job.ask.command()),
            settings,
            rules: job.ask.labels().into_iter().enumerate().map(|(rule, label)| (label, guide(rule))).collect(),
            watches: matches!(job.ask, Ask::Watch(_)),
            recorder: None,
        }
    }

    fn recorder(&mut self, clock: Clock) -> &mut Recorder {
        self.recorder.get_or_insert_with(|| {
            let mut recorder = Recorder::new(clock == Clock::DateTime, move |tick| clock.text(tick));
            for (label, guide) in &self.rules {
                recorder.add_rule(label, guide.clone());
            }
            recorder
        })
    }

    fn facts(&self, stats: &Stats) -> Settings {
        let figures = [
            ("Rows", stats.rows),
            ("Sites", stats.sites),
            ("Messages", stats.messages),
            ("Shipping every row", stats.windowed_rows),
            ("Payload bytes", stats.payload_bytes),
        ];
        let figures = figures.into_iter().map(|(name, figure)| (name.to_owned(), grouped(figure)));
        figures.chain(self.settings.iter().cloned()).collect()
    }
}

impl Sink for ReportSink {
    fn take(&mut self, news: &News) -> Result<(), Failure> {
        let Some(clock) = news.clock else { return Ok(()) };
        let watches = self.watches;
        let recorder = self.recorder(clock);
        match news.event {
            Event::Answer(answer) if watches => {
                recorder.change(answer.rule, answer.key.as_deref(), answer.tick, recorded(answer.state), answer.value);
            }
            // A tracked value's answers are its plot.
            Event::Answer(answer) => recorder.estimate(answer.rule, answer.key.as_deref(), answer.tick, answer.value),
            Event::Estimate { tick, rule, key, value, .. } if watches => {
                recorder.estimate(*rule, key.as_deref(), *tick, *value);
            }
            Event::Message { tick, site, .. } => recorder.messages(*tick, site, 1),
            Event::Progress { until, .. } if *until > 0 => recorder.reach(until - 1),
            _ => {}
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, stats: &Stats) -> Result<(), Failure> {
        let facts = self.facts(stats);
        let title = std::mem::take(&mut self.title);
        let page = self.recorder(Clock::Rows).page(&title, &facts);
        crate::report::save(&self.path, &page)
    }
}

fn recorded(state: State) -> recorder::State {
    match state {
        State::Ok => recorder::State::Ok,
        State::Firing => recorder::State::Firing,
        State::Undefined => recorder::State::Undefined,
    }
}
