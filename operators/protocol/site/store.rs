//! Between a site's state and its stored form.

use super::reporter::{Reporter, Standing};
use super::state::{BundleState, SiteState, Turn};
use super::tariff::Tariff;
use crate::Tick;
use crate::geometry::{Change, Term};
use crate::job::SnapshotError;
use crate::protocol::run::{Run, Timing};
use crate::query::{Plan, are_small_integers};
use crate::snapshot::{Gap, Holdings, StoredPane, StoredSite, from_cache, load_readings, store_readings, to_cache};
use crate::window::Log;

impl SiteState {
    /// Its state after the last epoch, without later rows. `None` if it has only later rows.
    pub(super) fn store(&mut self, run: &Run) -> Option<StoredSite> {
        let plan = &run.job.plan;
        let open = self.panes.as_ref().and_then(|panes| panes.open.as_ref());
        let panes = open.map(|(tick, pane)| vec![StoredPane::new(plan, *tick, None, pane)]);
        let last_row = self.bundles.first().filter(|_| self.unseen > 0 || panes.is_some())?.reporter.last_row;
        let rows = self.first_needed()..self.unseen;
        let weight_of = |row| self.log.items(row).last().map_or(1, |&weight| weight as i64);
        let gap = |(state, timing): (&BundleState, &Timing)| {
            Some(Gap { through: timing.gap_through?, rows: state.reporter.gap? })
        };
        let reporters: Vec<&Reporter> = self.bundles.iter().map(|state| &state.reporter).collect();
        Some(StoredSite {
            site: (&self.site).into(),
            key: (&self.key).into(),
            rows: self.unseen,
            last_row,
            ticks: rows.clone().map(|row| self.log.tick(row)).collect(),
            gaps: self.bundles.iter().zip(&run.timings).filter_map(gap).collect(),
            cache: Some(to_cache(&(reporters, &self.tariff, self.rows_beyond_series(run)))),
            groups: None,
            weights: plan.is_summed.then(|| rows.map(weight_of).collect()),
            panes,
            readings: store_readings(plan, &self.counters, last_row),
            contents: self.holdings(run).store(plan, &run.catalog),
        })
    }

    /// Rows that fed waves or totals may yet be shipped, and no series has all that they hold.
    fn rows_beyond_series(&self, run: &Run) -> Option<Log> {
        if !run.job.settings.horizon.has_totals && self.bundles.iter().all(|state| state.waves.is_empty()) {
            return None;
        }
        let mut log = Log::new(&run.job.plan, self.first_needed());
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
                if run.job.settings.horizon.has_totals {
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
        let log = refill(plan, stored, &holdings);
        let mut site = Self::new(run, (&stored.site).into(), (&stored.key).into(), log, blanks);
        site.counters = load_readings(plan, stored.readings.as_deref())?;
        if let (Some(panes), Some([open])) = (&mut site.panes, stored.panes.as_deref()) {
            panes.open = Some((open.tick, open.load(plan, &run.job.folding)?));
        }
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

    /// Sets a bundle's reporter to join afresh: with its whole windows, and with what it had yet to report of its totals.
    fn start_cold(&mut self, run: &Run, bundle: usize, stored: &StoredSite, holdings: &Holdings) {
        let Turn { reporter, at, .. } = self.turn(run, bundle);
        let Timing { gap_through, skips_through, first_tick, ref windows, .. } = *at.timing;
        let window = windows.at(at.log, run.resumed_at - 1);
        let extra = |part: usize| {
            let mut extra: Change = holdings.vectors[run.bundles[bundle].first_rule(part)].clone();
            let mut add = |cell, step| extra.cells.push((cell, step));
            if let Some(waves) = at.waves.get(part) {
                waves.cells(&mut add);
            }
            window.emptied().cell_steps(&window, at.log, &at.parts[part].plan, add);
            extra
        };
        let extras = (0..at.parts.len()).map(extra).collect();

        let lacks_all = |through: Option<Tick>| Some(stored.last_row) <= through;
        let joins = match at.settings.span() {
            _ if stored.rows == 0 => false,
            // An empty window is worth telling of only to get its key a first answer.
            Some(span) => stored.last_row.saturating_add(span) >= run.resumed_at || first_tick >= run.resumed_at,
            None => at.settings.horizon.keeps_rows || !lacks_all(skips_through),
        };
        // A gap that reaches further has at least as many rows, so it is safe to wait for in this one's place.
        let covering = stored.gaps.iter().filter(|gap| gap_through.is_some_and(|through| gap.through >= through));
        let gap = if lacks_all(gap_through) {
            Some(stored.rows)
        } else {
            covering.map(|gap| gap.rows.min(stored.rows)).min()
        };
        let standing = Standing { window, extras, last_row: stored.last_row, gap, joins };
        *reporter = Reporter::rejoining(&at, standing, run.resumed_at);
    }
}

/// A log of the stored rows.
fn refill(plan: &Plan, stored: &StoredSite, holdings: &Holdings) -> Log {
    let (width, slots) = plan.widths();
    let mut log = Log::new(plan, stored.rows - stored.ticks.len() as u64);
    for (place, &tick) in stored.ticks.iter().enumerate() {
        let terms = &holdings.terms[place * width..][..width];
        let weight = stored.weights.as_ref().map_or(1, |weights| weights[place]);
        log.push(tick, terms, &holdings.items[place * slots..][..slots], weight);
        log.is_whole = log.is_whole && has_small_values(plan, terms);
    }
    log
}

fn has_small_values(plan: &Plan, row: &[f64]) -> bool {
    let mut terms = plan.rules.iter().flat_map(|rule| rule.model.terms.iter().zip(&row[rule.terms()]));
    terms.all(|(&term, &value)| term != Term::Value || are_small_integers(&[value]))
}
