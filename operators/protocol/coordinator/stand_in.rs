//! The windows of the sites that ship their rows, which their coordinator follows in their place.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::inbox::LoneRow;
use crate::Tick;
use crate::job::MonitorError;
use crate::protocol::agenda::Agenda;
use crate::protocol::run::Scope;
use crate::protocol::site_map::SiteMap;
use crate::protocol::wire::{Handover, Section, Sections};
use crate::query::Part;
use crate::synopses::Window;
use crate::window::{Cursors, Log, Waves, prefetch_one};

/// A stand-in is *live* while its site ships: the estimate then has just its vector for that site. Under a zone it
/// keeps the rows that it has, so that none has to be shipped again.
#[derive(Default)]
pub(super) struct StandIns {
    by_site: SiteMap<StandIn>,
    /// Each live one, by the next tick at which its vector changes with no new row.
    agenda: Agenda<u64>,
    live: usize,
}

struct StandIn {
    log: Log,
    window: Cursors,
    /// Each part's, or none at all if no part has any.
    waves: Vec<Waves>,
    is_live: bool,
}

/// A stand-in in a coordinator's cache.
#[derive(Serialize, Deserialize)]
pub(super) struct CachedStandIn {
    site: u64,
    log: Log,
    window: Cursors,
    waves: Vec<Vec<u8>>,
    is_live: bool,
}

impl StandIns {
    pub(super) fn live(&self) -> usize {
        self.live
    }

    /// How many rows they hold.
    pub(super) fn rows(&self) -> usize {
        self.by_site.values().map(|stand_in| stand_in.log.ticks().len()).sum()
    }

    /// Whether they have a wave that could not be started afresh. All have the same kinds.
    pub(super) fn remember(&self) -> bool {
        self.by_site.values().next().is_some_and(StandIn::remembers)
    }

    /// The next tick at which a vector changes with no new row.
    #[inline]
    pub(super) fn next_expiry(&self) -> Tick {
        self.agenda.next_tick()
    }

    /// The place of a site's stand-in, which is made if it has none.
    #[inline]
    fn place_for(&mut self, scope: Scope, site: u64) -> Result<usize, MonitorError> {
        match self.by_site.place(site) {
            Some(place) => Ok(place),
            None => Ok(self.by_site.add(site, StandIn::new(scope)?)),
        }
    }

    /// Fetches the stand-ins at some places, and then the rows at both ends of their windows.
    pub(super) fn prefetch(&self, places: impl Iterator<Item = usize> + Clone) {
        if self.live == 0 {
            return;
        }
        let found = places.filter_map(|place| self.by_site.peek(place));
        found.clone().for_each(prefetch_one);
        for (_, StandIn { log, window, .. }) in found {
            log.prefetch_row(window.first_held());
            log.prefetch_row(log.held().end);
        }
    }

    /// Takes in some rows that a site shipped at a tick, and sets `sections` to how its vector has changed. Returns the
    /// place of its stand-in.
    #[inline]
    pub(super) fn add(
        &mut self,
        scope: Scope,
        site: u64,
        (log, rows): (&Log, Range<u64>),
        tick: Tick,
        sections: &mut Sections,
    ) -> Result<usize, MonitorError> {
        let place = self.place_for(scope, site)?;
        let stand_in = self.by_site.at(place);
        let was_live = std::mem::replace(&mut stand_in.is_live, true);
        if !was_live {
            // A site that starts to ship unasked has nothing in the estimate, nor in any window that it had before.
            stand_in.catch_up(scope, 0..0, log.tick(rows.start).saturating_sub(1))?;
        }
        let fresh = stand_in.append(log, rows);
        stand_in.advance(scope, fresh, tick, sections)?;
        let due = stand_in.next_expiry(scope);
        self.live += usize::from(!was_live);
        self.agenda.set(site, due);
        Ok(place)
    }

    /// The place of a site's stand-in if that is live, and whether its rows are whole. It may still be at `last`.
    #[inline(always)]
    pub(super) fn find_live(&mut self, site: u64, last: usize) -> Option<(usize, bool)> {
        let place = self.by_site.place_near(site, last)?;
        let stand_in = self.by_site.at(place);
        stand_in.is_live.then_some((place, stand_in.log.is_whole))
    }

    /// The fast path of [`Self::add`], for the live stand-in at a place, which has no waves and only this window. No row
    /// may expire by the tick. Returns the terms of the row, and of any that it pushes out.
    #[inline(always)]
    pub(super) fn add_row(&mut self, place: usize, window: Window, row: LoneRow) -> (&[f64], Option<&[f64]>) {
        let StandIn { log, window: cursors, .. } = self.by_site.at(place);
        let cursor = &mut cursors[0];
        let before = *cursor;
        log.release(before.departed);
        log.push_from(row.log, row.row, row.tick);
        cursor.arrived += 1;
        let mut pushed_out = None;
        match window {
            Window::Rows(size) if cursor.arrived - cursor.departed > size => {
                pushed_out = Some(log.terms(before.departed));
                cursor.departed += 1;
            }
            Window::Span(span) if before.departed == before.arrived => {
                self.agenda.set(row.site, row.tick.saturating_add(span));
            }
            Window::All => cursor.departed = cursor.arrived,
            Window::Rows(_) | Window::Span(_) => {}
        }
        (log.terms(before.arrived), pushed_out)
    }

    /// Takes over the window of a site whose whole vector is in the estimate.
    pub(super) fn take_over(
        &mut self,
        scope: Scope,
        site: u64,
        from: &Handover,
        tick: Tick,
    ) -> Result<(), MonitorError> {
        let place = self.place_for(scope, site)?;
        let stand_in = self.by_site.at(place);
        let was_live = std::mem::replace(&mut stand_in.is_live, true);
        let mut fresh = stand_in.append(&from.rows, from.rows.held());
        if !from.waves.is_empty() {
            stand_in.decode_waves(&from.waves).ok_or(MonitorError::Damaged)?;
            fresh = 0..0;
        }
        stand_in.catch_up(scope, fresh, tick)?;
        let due = stand_in.next_expiry(scope);
        self.live += usize::from(!was_live);
        self.agenda.set(site, due);
        Ok(())
    }

    /// Moves on a site whose vector changes by this tick with no new row, if there is one, and sets `sections` to how it has.
    #[inline]
    pub(super) fn expire(
        &mut self,
        scope: Scope,
        tick: Tick,
        sections: &mut Sections,
    ) -> Result<Option<u64>, MonitorError> {
        let Some(site) = self.agenda.pop_before(tick + 1) else { return Ok(None) };
        let place = self.place_for(scope, site)?;
        let stand_in = self.by_site.at(place);
        stand_in.advance(scope, 0..0, tick, sections)?;
        let due = stand_in.next_expiry(scope);
        self.agenda.set(site, due);
        Ok(Some(site))
    }

    /// Notes that all sites answer for their own windows again.
    pub(super) fn stand_down(&mut self) {
        for stand_in in self.by_site.values_mut() {
            stand_in.is_live = false;
        }
        self.agenda = Agenda::default();
        self.live = 0;
    }

    /// Notes that a site is no longer a member, and that its window is empty.
    pub(super) fn dismiss(&mut self, site: u64) {
        let Some(stand_in) = self.by_site.get_mut(site) else { return };
        self.live -= usize::from(std::mem::take(&mut stand_in.is_live));
        self.agenda.set(site, Tick::MAX);
        if !stand_in.remembers() {
            self.by_site.remove(site);
        }
    }

    pub(super) fn to_cache(&self) -> Vec<CachedStandIn> {
        let cached = |(site, stand_in): (u64, &StandIn)| CachedStandIn {
            site,
            log: stand_in.log.clone(),
            window: stand_in.window.clone(),
            waves: stand_in.waves.iter().flat_map(Waves::encode_all).collect(),
            is_live: stand_in.is_live,
        };
        self.by_site.iter().map(cached).collect()
    }

    pub(super) fn from_cache(scope: Scope, cached: Vec<CachedStandIn>) -> Option<Self> {
        let mut all = Self::default();
        for CachedStandIn { site, log, window, waves, is_live } in cached {
            let mut stand_in = StandIn { log, window, is_live, ..StandIn::new(scope).ok()? };
            stand_in.decode_waves(&waves)?;
            if is_live {
                all.live += 1;
                all.agenda.set(site, stand_in.next_expiry(scope));
            }
            all.by_site.add(site, stand_in);
        }
        Some(all)
    }
}

impl StandIn {
    fn new(scope: Scope) -> Result<Self, MonitorError> {
        let waves = scope.run.blank_waves(scope.bundle).map_err(|_| MonitorError::Damaged)?;
        Ok(Self {
            log: scope.run.job.format.empty_log(),
            window: scope.timing().windows.empty_at(0),
            waves,
            is_live: false,
        })
    }

    fn remembers(&self) -> bool {
        self.waves.iter().any(Waves::remembers)
    }

    fn decode_waves(&mut self, encoded: &[Vec<u8>]) -> Option<()> {
        let mut encoded = encoded.iter();
        self.waves.iter_mut().try_for_each(|waves| waves.decode_all(&mut encoded))
    }

    /// Returns the rows' numbers in its own log. Rows that the site never shipped had left the window, so the numbers
    /// need not be the site's.
    #[inline(always)]
    fn append(&mut self, log: &Log, rows: Range<u64>) -> Range<u64> {
        let start = self.log.held().end;
        for row in rows {
            self.log.push_from(log, row, log.tick(row));
        }
        start..self.log.held().end
    }

    #[inline(always)]
    fn next_expiry(&self, scope: Scope) -> Tick {
        self.waves
            .iter()
            .map(Waves::next_change)
            .fold(scope.timing().windows.next_move(&self.log, &self.window), Tick::min)
    }

    /// Applies the ticks up to and including this one, of which its waves have yet to have the `fresh` rows.
    #[inline(always)]
    fn step(&mut self, scope: Scope, fresh: Range<u64>, tick: Tick) -> Result<(), MonitorError> {
        let timing = scope.timing();
        timing.windows.advance(&self.log, &mut self.window, tick);
        for waves in &mut self.waves {
            // The site's own waves have taken these rows.
            waves.run(&self.log, fresh.clone(), timing.skips_through, tick + 1).map_err(|_| MonitorError::Damaged)?;
        }
        Ok(())
    }

    /// Lets go of what only told how the vector came to be as it is.
    #[inline(always)]
    fn release(&mut self, scope: Scope) {
        scope.timing().windows.let_go_of_totals(&mut self.window);
        self.log.release(self.window.first_held());
        for waves in &mut self.waves {
            waves.clear_steps();
        }
    }

    /// Steps on, where the estimate already has the change.
    fn catch_up(&mut self, scope: Scope, fresh: Range<u64>, tick: Tick) -> Result<(), MonitorError> {
        self.step(scope, fresh, tick)?;
        self.release(scope);
        Ok(())
    }

    /// Steps on, and sets `sections` to the change of every part.
    #[inline]
    fn advance(
        &mut self,
        scope: Scope,
        fresh: Range<u64>,
        tick: Tick,
        sections: &mut Sections,
    ) -> Result<(), MonitorError> {
        let parts = &scope.bundle().parts;
        let before = self.window.clone();
        self.step(scope, fresh, tick)?;
        if sections.len() != parts.len() {
            *sections = (0..parts.len()).map(|part| Section { part, ..Section::default() }).collect();
        }
        for (Section { part, change, .. }, Part { plan, .. }) in sections.iter_mut().zip(parts) {
            change.clear(&plan.model);
            before.add_change(&self.window, &self.log, plan, &mut change.sums);
            if plan.feeds.is_empty() {
                continue;
            }
            before.cell_steps(&self.window, &self.log, plan, |cell, step| change.cells.push((cell, step)));
            if let Some(waves) = self.waves.get(*part) {
                change.cells.extend(waves.steps.iter().map(|step| (step.cell, step.step)));
            }
            change.tidy();
        }
        self.release(scope);
        Ok(())
    }
}
