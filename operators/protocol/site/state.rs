//! All that a host keeps for one site and key: its rows, and its place in each rule's protocol.

use super::context::{Context, Outbox};
use super::reporter::Reporter;
use crate::Tick;
use crate::geometry::Change;
use crate::job::{MonitorError, Name};
use crate::protocol::job::MonitorJob;
use crate::protocol::run::Run;
use crate::protocol::wire::Command;
use crate::synopses::{SynopsisError, Window};
use crate::window::{Log, Waves};

#[derive(Debug)]
pub(crate) struct SiteState {
    pub(crate) site: Name,
    pub(crate) key: Name,
    pub(crate) log: Log,
    /// One for each rule, or none at a host that ships its rows.
    pub(super) rules: Vec<RuleState>,
    /// The first row that is in no epoch yet.
    pub(super) unseen: u64,
    /// It has had rows since the last epoch opened.
    pub(super) is_touched: bool,
}

#[derive(Clone, Debug)]
pub(super) struct RuleState {
    pub(super) reporter: Reporter,
    pub(super) waves: Waves,
    /// The reporter as it was before the scan that may yet be undone.
    before_scan: Option<Reporter>,
}

/// One rule's reporter with all that it reads.
pub(super) struct Turn<'a> {
    pub(super) reporter: &'a mut Reporter,
    before_scan: &'a mut Option<Reporter>,
    pub(super) at: Context<'a>,
}

/// When a site has work next, and from when it can be forgotten if it gets no more rows.
pub(super) struct Outlook {
    pub(super) next_tick: Tick,
    pub(super) forgettable_from: Tick,
}

impl RuleState {
    /// Those of a site that has had no rows.
    pub(super) fn blanks(job: &MonitorJob) -> Result<Vec<Self>, SynopsisError> {
        let blank = |rule| {
            Ok(Self {
                reporter: Reporter::new(rule, job.conduct),
                waves: Waves::new(rule, &job.settings)?,
                before_scan: None,
            })
        };
        job.plan.rules.iter().map(blank).collect()
    }
}

impl SiteState {
    /// All the rows of the log belong to epochs that have ended.
    pub(super) fn new(site: Name, key: Name, log: Log, rules: Vec<RuleState>) -> Self {
        Self { site, key, unseen: log.held().end, log, rules, is_touched: false }
    }

    #[inline]
    pub(super) fn turn<'a>(&'a mut self, run: &'a Run, rule: usize) -> Turn<'a> {
        let RuleState { reporter, waves, before_scan } = &mut self.rules[rule];
        let job = &*run.job;
        let plan = &job.plan.rules[rule];
        let reads_log = plan.model.width() > 0 || plan.feeds.iter().any(|feed| feed.is_linear());
        let at = Context {
            settings: &job.settings,
            conduct: job.conduct,
            rule: plan,
            window: if reads_log { job.settings.window } else { Window::All },
            start: run.start(rule),
            lacks_through: run.lacks_through(rule),
            key: &self.key.text,
            log: &self.log,
            wave_steps: &waves.steps,
        };
        Turn { reporter, before_scan, at }
    }

    /// The tick of its first row that is in no epoch yet, or the last tick of all.
    pub(super) fn next_row(&self) -> Tick {
        self.log.tick(self.unseen)
    }

    /// Takes its rows before `until` into an epoch, and returns their numbers.
    pub(super) fn take_rows(&mut self, until: Tick) -> std::ops::Range<u64> {
        let start = self.unseen;
        self.unseen = self.log.first_from(until, start..self.log.held().end);
        start..self.unseen
    }

    /// Opens an epoch by running the waves over it, which is never undone. Returns how many rows it has.
    pub(crate) fn open(&mut self, run: &Run, until: Tick) -> Result<u64, MonitorError> {
        let rows = self.take_rows(until);
        for (rule, RuleState { waves, .. }) in self.rules.iter_mut().enumerate() {
            if waves.is_empty() {
                continue;
            }
            // With no window, a rule that lacks some rows counts from after them.
            let skipped_through = run.lacks_through(rule).filter(|_| run.job.settings.window == Window::All);
            for row in rows.clone() {
                let tick = self.log.tick(row);
                if Some(tick) > skipped_through {
                    waves
                        .add_row(tick, self.log.items(row))
                        .map_err(|error| MonitorError::bad_row(tick, &self.site, error))?;
                }
            }
            waves.pass(until).map_err(|error| MonitorError::bad_row(until, &self.site, error))?;
        }
        Ok(rows.end - rows.start)
    }

    /// Among many sites, each one's rows have left the cache before its turn comes.
    pub(super) fn prefetch(&self, rule: usize) {
        self.log.prefetch(self.rules[rule].reporter.window);
    }

    /// Runs a rule's reporter ahead. Returns the first tick that it did not reach, if it stopped short.
    pub(super) fn scan(&mut self, run: &Run, rule: usize, until: Tick, outbox: &mut Outbox) -> Option<Tick> {
        let Turn { reporter, before_scan, at } = self.turn(run, rule);
        if reporter.next_tick(&at) >= until {
            return None;
        }
        *before_scan = Some(reporter.clone());
        reporter.advance(&at, until, outbox)
    }

    /// Undoes what a rule's reporter did from `commit` on.
    pub(super) fn rewind(&mut self, run: &Run, rule: usize, commit: Tick) {
        let Turn { reporter, before_scan, at } = self.turn(run, rule);
        if let Some(earlier) = before_scan.take().filter(|_| reporter.frontier > commit) {
            *reporter = earlier;
            reporter.advance(&at, commit, &mut Outbox::default());
        }
    }

    /// Has a rule's reporter obey a command at a tick, and returns its encoded reply, if any.
    pub(super) fn obey(&mut self, run: &Run, rule: usize, command: &Command, share: f64, tick: Tick) -> Vec<u8> {
        let Turn { reporter, at, .. } = self.turn(run, rule);
        let mut outbox = Outbox { bytes: Vec::new(), allowance: Some(1) };
        reporter.obey(&at, command, share, tick, &mut outbox);
        outbox.bytes
    }

    /// Ends an epoch, and lets go of the rows that no rule needs.
    pub(super) fn settle(&mut self, run: &Run) -> Outlook {
        let mut outlook = Outlook { next_tick: Tick::MAX, forgettable_from: 0 };
        for rule in 0..self.rules.len() {
            let waves = &mut self.rules[rule].waves;
            waves.steps.clear();
            outlook.next_tick = outlook.next_tick.min(waves.next_change());
            if waves.remembers() {
                outlook.forgettable_from = Tick::MAX;
            }
            let Turn { reporter, before_scan, at } = self.turn(run, rule);
            *before_scan = None;
            reporter.settle(&at);
            outlook.next_tick = outlook.next_tick.min(reporter.next_tick(&at));
            outlook.forgettable_from = outlook.forgettable_from.max(reporter.forgettable_from(&at));
        }
        self.log.release(self.first_needed());
        outlook
    }

    /// The first row that any rule may yet read.
    pub(super) fn first_needed(&self) -> u64 {
        self.rules.iter().map(|rule| rule.reporter.first_needed()).fold(self.unseen, u64::min)
    }
}

/// For a baseline, which follows a site's vector tick by tick with no protocol.
impl SiteState {
    pub(crate) fn next_tick(&mut self, run: &Run, rule: usize) -> Tick {
        let Turn { reporter, at, .. } = self.turn(run, rule);
        reporter.next_tick(&at)
    }

    /// Applies its next tick.
    pub(crate) fn step(&mut self, run: &Run, rule: usize, tick: Tick) {
        let Turn { reporter, at, .. } = self.turn(run, rule);
        reporter.step(&at, tick);
    }

    /// The change of its vector since that was last taken.
    pub(crate) fn take_change(&mut self, run: &Run, rule: usize) -> Change {
        let Turn { reporter, at, .. } = self.turn(run, rule);
        reporter.take_change(&at)
    }
}
