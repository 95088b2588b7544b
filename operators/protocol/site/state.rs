//! All that a host keeps for one site and key: its rows, and its place in each bundle's protocol.

use smallvec::SmallVec;

use super::context::{Context, EarlierWaves, Outbox};
use super::panes::{Panes, replace_readings};
use super::reporter::Reporter;
use super::tariff::Tariff;
use crate::Tick;
use crate::geometry::Change;
use crate::job::{MonitorError, Name};
use crate::protocol::run::Run;
use crate::protocol::wire::{Command, Sender};
use crate::synopses::SynopsisError;
use crate::window::{Counters, Log, Waves};

#[derive(Debug)]
pub(crate) struct SiteState {
    pub(crate) site: Name,
    pub(crate) key: Name,
    /// How its reports name it.
    pub(super) sender: Sender,
    pub(crate) log: Log,
    /// In a job with a step: what rows go through on their way to the log.
    pub(super) panes: Option<Box<Panes>>,
    pub(super) counters: Counters,
    /// It has passed the rows before `unseen`, except at the hub.
    pub(super) tariff: Tariff,
    /// One for each bundle, or none at a host that ships its rows.
    pub(super) bundles: Vec<BundleState>,
    /// The first row that is in no epoch yet.
    pub(super) unseen: u64,
}

#[derive(Clone, Debug)]
pub(super) struct BundleState {
    pub(super) reporter: Reporter,
    /// Each part's, or none at all if no part has any.
    pub(super) waves: Vec<Waves>,
    /// For a site that may be told to hand its waves over at some tick of the open epoch.
    earlier_waves: Option<EarlierWaves>,
    /// The reporter as it was before the scan that may yet be undone.
    before_scan: Option<Reporter>,
    /// The ticks at which it has reported since.
    reported: Vec<Tick>,
}

/// One bundle's reporter with all that it reads.
pub(super) struct Turn<'a> {
    pub(super) reporter: &'a mut Reporter,
    before_scan: &'a mut Option<Reporter>,
    reported: &'a mut Vec<Tick>,
    pub(super) at: Context<'a>,
}

/// A site's rows in an epoch, and what shipping them would have cost.
pub(crate) struct Intake {
    pub(crate) rows: u64,
    pub(super) shipping_bytes: u64,
}

/// When a site has work next, and from when it can be forgotten if it gets no more rows.
pub(super) struct Outlook {
    pub(super) next_tick: Tick,
    pub(super) forgettable_from: Tick,
}

impl BundleState {
    /// Those of a site that has had no rows.
    pub(super) fn blanks(run: &Run) -> Result<Vec<Self>, SynopsisError> {
        let blank = |bundle: usize| {
            Ok(Self {
                reporter: Reporter::new(&run.bundles[bundle].parts, &run.timings[bundle].windows, run.job.conduct),
                waves: run.blank_waves(bundle)?,
                earlier_waves: None,
                before_scan: None,
                reported: Vec::new(),
            })
        };
        (0..run.bundles.len()).map(blank).collect()
    }
}

impl SiteState {
    /// All the rows of the log belong to epochs that have ended.
    pub(super) fn new(run: &Run, site: Name, key: Name, log: Log, bundles: Vec<BundleState>) -> Self {
        Self {
            sender: Sender::Id(site.id),
            site,
            key,
            unseen: log.held().end,
            log,
            panes: run.job.settings.steps.map(|_| Box::new(Panes::new(&run.job))),
            counters: Counters::default(),
            tariff: Tariff::default(),
            bundles,
        }
    }

    /// The log that rows are fed to, and the first of those that is in no epoch yet.
    #[inline(always)]
    pub(super) fn arrivals(&mut self) -> (&mut Log, u64) {
        match &mut self.panes {
            Some(panes) => (&mut panes.arrivals, panes.unseen),
            None => (&mut self.log, self.unseen),
        }
    }

    #[inline]
    pub(super) fn turn<'a>(&'a mut self, run: &'a Run, bundle: usize) -> Turn<'a> {
        let BundleState { reporter, waves, earlier_waves, before_scan, reported } = &mut self.bundles[bundle];
        let job = &*run.job;
        let at = Context {
            settings: &job.settings,
            conduct: job.conduct,
            format: &job.format,
            parts: &run.bundles[bundle].parts,
            timing: &run.timings[bundle],
            log: &self.log,
            tariff: &self.tariff,
            waves,
            earlier_waves: earlier_waves.as_ref(),
        };
        Turn { reporter, before_scan, reported, at }
    }

    /// The tick of its first row or pane that is in no epoch yet, or the last tick of all.
    pub(super) fn next_row(&self) -> Tick {
        self.panes.as_ref().map_or_else(|| self.log.tick(self.unseen), |panes| panes.next_tick())
    }

    /// Takes its rows before `until` into an epoch, and returns their numbers.
    pub(super) fn take_rows(&mut self, until: Tick) -> std::ops::Range<u64> {
        let start = self.unseen;
        self.unseen = self.log.first_from(until, start..self.log.held().end);
        start..self.unseen
    }

    /// Opens or extends an epoch by running the panes, the tariff, the counters and the waves over it, which is never undone.
    pub(crate) fn open(&mut self, run: &Run, until: Tick) -> Result<Intake, MonitorError> {
        let job = &*run.job;
        let folded = self.panes.as_mut().map(|panes| panes.fold(job, &mut self.counters, until, &mut self.log));
        let rows = self.take_rows(until);
        // Rows that were shipped have been counted by their host.
        let shipping_bytes =
            if job.conduct.ships_rows { 0 } else { self.tariff.extend(&job.format, &self.log, rows.clone()) };
        if folded.is_none() {
            replace_readings(job, &mut self.counters, &mut self.log, rows.clone());
        }
        for (state, timing) in self.bundles.iter_mut().zip(&run.timings) {
            let may_change = |waves: &Waves| !rows.is_empty() || waves.next_change() < until;
            if job.conduct.falls_back && state.earlier_waves.is_none() && state.waves.iter().any(may_change) {
                state.earlier_waves = Some(EarlierWaves { waves: state.waves.clone(), first_row: rows.start });
            }
            for waves in &mut state.waves {
                waves
                    .run(&self.log, rows.clone(), timing.skips_through, until)
                    .map_err(|(tick, error)| MonitorError::bad_row(tick, &self.site, error))?;
            }
        }
        Ok(Intake { rows: folded.unwrap_or(rows.end - rows.start), shipping_bytes })
    }

    /// Among many sites, each one's rows have left the cache before its turn comes.
    pub(super) fn prefetch(&self, run: &Run, bundle: usize) {
        if let Some((sole, _)) = run.timings[bundle].windows.sole() {
            self.log.prefetch(self.bundles[bundle].reporter.vector.window[sole]);
            self.tariff.prefetch();
        }
    }

    /// Runs a bundle's reporter ahead. Returns the first tick that it did not reach, if it stopped short.
    pub(super) fn scan(&mut self, run: &Run, bundle: usize, until: Tick, outbox: &mut Outbox) -> Option<Tick> {
        let Turn { reporter, before_scan, reported, at } = self.turn(run, bundle);
        if reporter.next_tick(&at) >= until {
            return None;
        }
        if before_scan.is_none() {
            *before_scan = Some(reporter.clone());
            reported.clear();
        }
        let stop = reporter.advance(&at, until, outbox);
        reported.append(&mut outbox.reported);
        stop
    }

    /// Undoes what a bundle's reporter did from `commit` on.
    pub(super) fn rewind(&mut self, run: &Run, bundle: usize, commit: Tick) {
        let Turn { reporter, before_scan, reported, at } = self.turn(run, bundle);
        if reporter.frontier > commit
            && let Some(earlier) = before_scan
        {
            std::mem::swap(reporter, earlier);
            reporter.retrace(&at, commit, reported);
        }
        *before_scan = None;
    }

    /// Has a bundle's reporter obey a command at a tick, and returns its encoded reply, if any.
    pub(super) fn obey(&mut self, run: &Run, bundle: usize, command: &Command, share: f64, tick: Tick) -> Vec<u8> {
        let Turn { reporter, at, .. } = self.turn(run, bundle);
        let mut outbox = Outbox { allowance: Some(1), ..Outbox::default() };
        reporter.obey(&at, command, share, tick, &mut outbox);
        outbox.bytes
    }

    /// Lets the ticks before `tick` stand, while its reporters stay as far ahead as they are.
    pub(super) fn stand(&mut self, run: &Run, tick: Tick) -> Outlook {
        let reached: SmallVec<[Tick; 1]> = self.bundles.iter().map(|state| state.reporter.frontier).collect();
        for (bundle, timing) in run.timings.iter().enumerate() {
            self.rewind(run, bundle, tick);
            if let Some(earlier) = &mut self.bundles[bundle].earlier_waves {
                earlier.run_to(&self.log, self.unseen, timing.skips_through, tick);
            }
        }
        let outlook = self.let_go_before(run, tick);
        for (bundle, until) in reached.into_iter().enumerate() {
            self.scan(run, bundle, until, &mut Outbox::default());
        }
        outlook
    }

    /// Whether it keeps anything to go back to.
    pub(super) fn is_ahead(&self) -> bool {
        self.bundles.iter().any(|state| state.before_scan.is_some())
    }

    /// The next tick that it has to be opened for, as far as its rows so far go.
    pub(super) fn next_intake(&self) -> Tick {
        self.bundles.iter().flat_map(|state| &state.waves).map(Waves::next_change).fold(self.next_row(), Tick::min)
    }

    /// Ends an epoch.
    pub(super) fn settle(&mut self, run: &Run) -> Outlook {
        for state in &mut self.bundles {
            state.earlier_waves = None;
        }
        self.let_go_before(run, Tick::MAX)
    }

    /// Lets go of the rows that no bundle needs. Its reporters have applied all that is before `tick`, and no more.
    fn let_go_before(&mut self, run: &Run, tick: Tick) -> Outlook {
        let mut outlook = Outlook { next_tick: self.next_row(), forgettable_from: 0 };
        for bundle in 0..self.bundles.len() {
            for waves in &mut self.bundles[bundle].waves {
                waves.forget_before(tick);
                outlook.next_tick = outlook.next_tick.min(waves.next_change());
                if waves.remembers() {
                    outlook.forgettable_from = Tick::MAX;
                }
            }
            let Turn { reporter, before_scan, at, .. } = self.turn(run, bundle);
            *before_scan = None;
            reporter.settle(&at);
            outlook.next_tick = outlook.next_tick.min(reporter.next_tick(&at));
            outlook.forgettable_from = outlook.forgettable_from.max(reporter.forgettable_from(&at));
        }
        let first_needed = self.first_needed();
        self.log.release(first_needed);
        self.tariff.release(first_needed);
        outlook
    }

    /// The first row that any bundle may yet read.
    pub(super) fn first_needed(&self) -> u64 {
        let needed = |state: &BundleState| state.reporter.first_needed(!state.waves.is_empty());
        self.bundles.iter().map(needed).fold(self.unseen, u64::min)
    }
}

/// For a baseline, which follows the vector of a job's one rule tick by tick with no protocol.
impl SiteState {
    pub(crate) fn next_tick(&mut self, run: &Run) -> Tick {
        let Turn { reporter, at, .. } = self.turn(run, 0);
        reporter.next_tick(&at)
    }

    /// Applies its next tick.
    pub(crate) fn step(&mut self, run: &Run, tick: Tick) {
        let Turn { reporter, at, .. } = self.turn(run, 0);
        reporter.step(&at, tick);
    }

    /// The change of its vector since that was last taken.
    pub(crate) fn take_change(&mut self, run: &Run) -> Change {
        let Turn { reporter, at, .. } = self.turn(run, 0);
        reporter.vector.take_all(&at, None).swap_remove(0).change
    }
}
