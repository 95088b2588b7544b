//! Between a site's state and its stored form.

use super::reporter::{Reporter, Standing};
use super::state::{RuleState, SiteState, Turn};
use crate::geometry::{Change, Term};
use crate::job::SnapshotError;
use crate::protocol::run::Run;
use crate::query::{Plan, are_small_integers};
use crate::snapshot::{Gap, Holdings, StoredSite, from_cache, to_cache};
use crate::synopses::Window;
use crate::window::{Cursor, Log};

impl SiteState {
    /// Its state after the last epoch, without later rows. `None` if it has only later rows.
    pub(super) fn store(&mut self, run: &Run) -> Option<StoredSite> {
        let last_row = self.rules.first().filter(|_| self.unseen > 0)?.reporter.last_row;
        let gap = |(rule, state): (usize, &RuleState)| {
            Some(Gap { through: run.lacks_through(rule)?, rows: state.reporter.gap? })
        };
        let reporters: Vec<&Reporter> = self.rules.iter().map(|rule| &rule.reporter).collect();
        Some(StoredSite {
            site: (&self.site).into(),
            key: (&self.key).into(),
            rows: self.unseen,
            last_row,
            ticks: (self.first_needed()..self.unseen).map(|row| self.log.tick(row)).collect(),
            gaps: self.rules.iter().enumerate().filter_map(gap).collect(),
            cache: Some(to_cache(&reporters)),
            groups: None,
            contents: self.holdings(run).store(&run.job.plan, run.job.settings.window, &run.catalog),
        })
    }

    fn holdings(&mut self, run: &Run) -> Holdings {
        let plan = &run.job.plan;
        let (_, slots) = plan.widths();
        let mut holdings = Holdings::default();
        for row in self.first_needed()..self.unseen {
            holdings.terms.extend(self.log.terms(row));
            holdings.items.extend(&self.log.items(row)[..slots]);
        }
        for (rule, rule_plan) in plan.rules.iter().enumerate() {
            let waves = &self.rules[rule].waves;
            holdings
                .waves
                .push((0..rule_plan.feeds.len()).filter_map(|feed| Some((feed, waves.encode(feed)?))).collect());
            if run.job.settings.window == Window::All {
                let Turn { reporter, at, .. } = self.turn(run, rule);
                holdings.vectors.push(reporter.peek_change(&at));
            }
        }
        holdings
    }

    /// `blanks` are the rules' states at a site that has had no rows.
    pub(super) fn restore(run: &Run, stored: &StoredSite, mut blanks: Vec<RuleState>) -> Result<Self, SnapshotError> {
        let plan = &run.job.plan;
        let holdings = Holdings::load(plan, &run.catalog, stored.ticks.len(), &stored.contents)?;
        for (state, waves) in blanks.iter_mut().zip(&holdings.waves) {
            for (feed, bytes) in waves {
                state.waves.decode(*feed, bytes).ok_or(SnapshotError::Damaged)?;
            }
        }
        let mut site = Self::new((&stored.site).into(), (&stored.key).into(), refill(plan, stored, &holdings), blanks);
        if run.is_warm {
            let reporters: Vec<Reporter> = from_cache(stored.cache.as_ref())?;
            for (state, reporter) in site.rules.iter_mut().zip(reporters) {
                state.reporter = reporter;
            }
        } else {
            for (rule, unreported) in holdings.vectors.into_iter().enumerate() {
                site.start_cold(run, rule, stored, unreported);
            }
        }
        Ok(site)
    }

    /// Sets a rule's reporter to join afresh: with its whole window, or with no window what it had yet to report.
    fn start_cold(&mut self, run: &Run, rule: usize, stored: &StoredSite, mut extra: Change) {
        self.rules[rule].waves.cells(|cell, count| extra.cells.push((cell, count)));
        let Turn { reporter, at, .. } = self.turn(run, rule);
        let window = at.log.window_at(Cursor::empty_at(at.log.held().start), at.window, run.resumed_at - 1);
        at.log.cells(at.rule, window.departed..window.arrived, 1.0, |cell, step| extra.cells.push((cell, step)));

        let lacks_all = at.lacks_through.is_some_and(|through| stored.last_row <= through);
        let mut standing = Standing { window, extra, last_row: stored.last_row, gap: None, joins: true };
        match at.settings.window {
            Window::All => standing.joins = !lacks_all,
            // An empty window is worth telling of only to get its key a first answer.
            Window::Span(span) => {
                let is_empty = stored.last_row.saturating_add(span) < run.resumed_at;
                standing.joins = !is_empty || run.first_ticks[rule] >= run.resumed_at;
            }
            Window::Rows(_) if lacks_all => standing.gap = Some(stored.rows),
            // A gap that reaches further has at least as many rows, so it is safe to wait for in this one's place.
            Window::Rows(_) => {
                let covering =
                    stored.gaps.iter().filter(|gap| at.lacks_through.is_some_and(|through| gap.through >= through));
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
