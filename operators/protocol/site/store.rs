//! Between a site's state and its stored form.

use super::reporter::{Reporter, Standing};
use super::state::{BundleState, SiteState, Turn};
use super::tariff::Tariff;
use crate::geometry::{Change, Term};
use crate::job::SnapshotError;
use crate::protocol::run::{Run, Timing};
use crate::query::{Plan, are_small_integers};
use crate::snapshot::{Gap, Holdings, StoredSite, from_cache, to_cache};
use crate::synopses::Window;
use crate::window::{Cursor, Log};

impl SiteState {
    /// Its state after the last epoch, without later rows. `None` if it has only later rows.
    pub(super) fn store(&mut self, run: &Run) -> Option<StoredSite> {
        let last_row = self.bundles.first().filter(|_| self.unseen > 0)?.reporter.last_row;
        let gap = |(state, timing): (&BundleState, &Timing)| {
            Some(Gap { through: timing.lacks_through?, rows: state.reporter.gap? })
        };
        let reporters: Vec<&Reporter> = self.bundles.iter().map(|state| &state.reporter).collect();
        Some(StoredSite {
            site: (&self.site).into(),
            key: (&self.key).into(),
            rows: self.unseen,
            last_row,
            ticks: (self.first_needed()..self.unseen).map(|row| self.log.tick(row)).collect(),
            gaps: self.bundles.iter().zip(&run.timings).filter_map(gap).collect(),
            cache: Some(to_cache(&(reporters, &self.tariff, self.rows_behind_waves(&run.job.plan)))),
            groups: None,
            contents: self.holdings(run).store(&run.job.plan, run.job.settings.window, &run.catalog),
        })
    }

    /// Rows that fed waves may yet be shipped, and no series has all that they hold.
    fn rows_behind_waves(&self, plan: &Plan) -> Option<Log> {
        if self.bundles.iter().all(|state| state.waves.is_empty()) {
            return None;
        }
        let mut log = Log::new(plan, self.first_needed());
        for row in self.first_needed()..self.unseen {
            log.push_from(&self.log, row, self.log.tick(row));
        }
        Some(log)
    }

    fn holdings(&mut self, run: &Run) -> Holdings {
        let plan = &run.job.plan;
        let (_, slots) = plan.widths();
        let mut holdings = Holdings::zero(plan);
        for row in self.first_needed()..self.unseen {
            holdings.terms.extend(self.log.terms(row));
            holdings.items.extend(&self.log.items(row)[..slots]);
        }
        // A series is saved from the first rule that needs it, which is the first of its part.
        for (place, bundle) in run.bundles.iter().enumerate() {
            let Turn { reporter, at, .. } = self.turn(run, place);
            for part in 0..bundle.parts.len() {
                let rule = bundle.first_rule(part);
                if let Some(waves) = at.waves.get(part) {
                    let feeds = 0..plan.rules[rule].feeds.len();
                    holdings.waves[rule] = feeds.filter_map(|feed| Some((feed, waves.encode(feed)?))).collect();
                }
                if run.job.settings.window == Window::All {
                    holdings.vectors[rule] = reporter.vector.peek(&at, part);
                }
            }
        }
        holdings
    }

    /// `blanks` are the bundles' states at a site that has had no rows.
    pub(super) fn restore(run: &Run, stored: &StoredSite, mut blanks: Vec<BundleState>) -> Result<Self, SnapshotError> {
        let plan = &run.job.plan;
        let holdings = Holdings::load(plan, &run.catalog, stored.ticks.len(), &stored.contents)?;
        for (state, bundle) in blanks.iter_mut().zip(&run.bundles) {
            for (part, waves) in state.waves.iter_mut().enumerate() {
                for (feed, bytes) in &holdings.waves[bundle.first_rule(part)] {
                    waves.decode(*feed, bytes).ok_or(SnapshotError::Damaged)?;
                }
            }
        }
        let mut site = Self::new((&stored.site).into(), (&stored.key).into(), refill(plan, stored, &holdings), blanks);
        if run.is_warm {
            let (reporters, tariff, log): (Vec<Reporter>, Tariff, Option<Log>) = from_cache(stored.cache.as_ref())?;
            if let Some(log) = log {
                site.log = log;
            }
            site.tariff = tariff;
            for (state, reporter) in site.bundles.iter_mut().zip(reporters) {
                state.reporter = reporter;
            }
        } else {
            site.tariff.extend(&run.job.format, &site.log, site.log.held());
            for bundle in 0..run.bundles.len() {
                site.start_cold(run, bundle, stored, &holdings);
            }
        }
        Ok(site)
    }

    /// Sets a bundle's reporter to join afresh: with its whole window, or with no window what it had yet to report.
    fn start_cold(&mut self, run: &Run, bundle: usize, stored: &StoredSite, holdings: &Holdings) {
        let Turn { reporter, at, .. } = self.turn(run, bundle);
        let Timing { lacks_through, first_tick, .. } = at.timing;
        let window = at.log.window_at(Cursor::empty_at(at.log.held().start), at.timing.window, run.resumed_at - 1);
        let extra = |part: usize| {
            let mut extra: Change = holdings.vectors[run.bundles[bundle].first_rule(part)].clone();
            let mut add = |cell, step| extra.cells.push((cell, step));
            if let Some(waves) = at.waves.get(part) {
                waves.cells(&mut add);
            }
            at.log.cells(&at.parts[part].plan, window.departed..window.arrived, 1.0, add);
            extra
        };
        let extras = (0..at.parts.len()).map(extra).collect();

        let lacks_all = lacks_through.is_some_and(|through| stored.last_row <= through);
        let mut standing = Standing { window, extras, last_row: stored.last_row, gap: None, joins: true };
        match at.settings.window {
            Window::All => standing.joins = !lacks_all,
            // An empty window is worth telling of only to get its key a first answer.
            Window::Span(span) => {
                let is_empty = stored.last_row.saturating_add(span) < run.resumed_at;
                standing.joins = !is_empty || first_tick >= run.resumed_at;
            }
            Window::Rows(_) if lacks_all => standing.gap = Some(stored.rows),
            // A gap that reaches further has at least as many rows, so it is safe to wait for in this one's place.
            Window::Rows(_) => {
                let covering =
                    stored.gaps.iter().filter(|gap| lacks_through.is_some_and(|through| gap.through >= through));
                standing.gap = covering.map(|gap| gap.rows.min(stored.rows)).min();
            }
        }
        *reporter = Reporter::rejoining(&at, standing, run.resumed_at);
    }
}

/// A log of the stored rows.
fn refill(plan: &Plan, stored: &StoredSite, holdings: &Holdings) -> Log {
    let (width, slots) = plan.widths();
    let mut log = Log::new(plan, stored.rows - stored.ticks.len() as u64);
    for (place, &tick) in stored.ticks.iter().enumerate() {
        let terms = &holdings.terms[place * width..][..width];
        log.push(tick, terms, &holdings.items[place * slots..][..slots], 1);
        log.is_whole = log.is_whole && has_small_values(plan, terms);
    }
    log
}

fn has_small_values(plan: &Plan, row: &[f64]) -> bool {
    let mut terms = plan.rules.iter().flat_map(|rule| rule.model.terms.iter().zip(&row[rule.terms()]));
    terms.all(|(&term, &value)| term != Term::Value || are_small_integers(&[value]))
}
