//! Runs a table's reporters ahead of a distant hub, in one epoch whose two ends move on by themselves.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::context::Outbox;
use super::state::Outlook;
use super::table::SiteTable;
use crate::Tick;
use crate::job::{Batch, MonitorError};
use crate::protocol::agenda::Agenda;
use crate::protocol::relay::{Letter, Line, Outpost};
use crate::protocol::rounds::Census;
use crate::protocol::run::Run;
use crate::protocol::wire::{Command, decode_share};
use crate::snapshot::StoredSite;

pub(in crate::protocol) struct Lookout {
    table: SiteTable,
    /// Each key, by the next tick that one of its sites has to be opened for.
    intake: Agenda<u64>,
    /// Each site's place and bundle, by the next tick of that reporter.
    work: Agenda<(usize, usize)>,
    /// Each key, by the tick at which one of its sites can be forgotten.
    lapses: Agenda<u64>,
    /// The keys whose sites may have done anything since the tick that stands.
    moved: BTreeSet<u64>,
}

impl Lookout {
    pub(in crate::protocol) fn new(run: Arc<Run>, sites: &[&StoredSite]) -> Result<Self, MonitorError> {
        let table = SiteTable::new(run, sites)?;
        let mut intake = Agenda::default();
        for &key in table.groups.keys() {
            intake.set(key, 0);
        }
        Ok(Self { table, intake, work: Agenda::default(), lapses: Agenda::default(), moved: BTreeSet::new() })
    }

    fn schedule_new_rows(&mut self) {
        self.table.sort_touched(|state| self.intake.bring_forward(state.key.id, state.next_row()));
    }

    /// Notes that a reporter has moved, or may have new work.
    fn schedule(&mut self, place: usize, bundle: usize) {
        let state = &mut self.table.states[place];
        self.moved.insert(state.key.id);
        let turn = state.turn(&self.table.run, bundle);
        self.work.set((place, bundle), turn.reporter.next_tick(&turn.at));
    }

    fn open(&mut self, key: u64, until: Tick) -> Result<(), MonitorError> {
        let places = self.table.groups.get(&key).map(|group| group.places.clone()).unwrap_or_default();
        for place in places {
            let SiteTable { states, run, census, .. } = &mut self.table;
            let intake = states[place].open(run, until)?;
            census.count_rows(intake.rows);
            census.count_shipping(intake.shipping_bytes);
            self.intake.bring_forward(key, states[place].next_intake());
            for bundle in 0..self.table.run.bundles.len() {
                self.schedule(place, bundle);
            }
        }
        Ok(())
    }

    fn stand_key(&mut self, key: u64, tick: Tick) {
        let mut lapse = Tick::MAX;
        let mut is_ahead = false;
        self.table.retain(key, |run, state| {
            let Outlook { next_tick, forgettable_from } = state.stand(run, tick);
            let own_lapse = if next_tick == Tick::MAX { forgettable_from } else { Tick::MAX };
            if own_lapse > tick {
                lapse = lapse.min(own_lapse);
                is_ahead |= state.is_ahead();
            }
            own_lapse > tick
        });
        self.lapses.set(key, lapse);
        if is_ahead {
            self.moved.insert(key);
        }
    }
}

impl Outpost for Lookout {
    fn census(&mut self) -> &mut Census {
        &mut self.table.census
    }

    fn enter(&mut self, batch: &Batch) -> Result<(), MonitorError> {
        self.table.enter(batch, 0)
    }

    fn admit(&mut self, until: Tick) -> Result<(), MonitorError> {
        self.schedule_new_rows();
        self.table.until = until;
        while let Some(key) = self.intake.pop_before(until) {
            self.open(key, until)?;
        }
        self.table.check_keys()
    }

    fn next_letter(&mut self) -> Option<Letter> {
        let until = self.table.until;
        while let Some((place, bundle)) = self.work.pop_before(until) {
            let mut outbox = Outbox { allowance: Some(1), ..Outbox::default() };
            let stop = self.table.states[place].scan(&self.table.run, bundle, until, &mut outbox);
            self.schedule(place, bundle);
            let Some(stop) = stop else { continue };
            let state = &self.table.states[place];
            let line = Line { key: state.key.id, bundle, site: state.site.id };
            let key_text = (outbox.joins && self.table.run.job.settings.keyed).then(|| state.key.text.clone());
            return Some(Letter { line, tick: stop - 1, key_text, body: outbox.bytes });
        }
        None
    }

    fn scanned(&self) -> Tick {
        self.work.next_tick().min(self.table.until)
    }

    fn obey(&mut self, &Letter { line, tick, ref body, .. }: &Letter) -> Result<Option<Letter>, MonitorError> {
        let run = self.table.run.clone();
        let bundle = run.bundles.get(line.bundle).ok_or(MonitorError::Damaged)?;
        let (&share, body) = body.split_first_chunk().ok_or(MonitorError::Damaged)?;
        let command = Command::decode(&bundle.parts, body).ok_or(MonitorError::Damaged)?;
        let place = self.table.place_of(line.key, line.site).ok_or(MonitorError::Damaged)?;

        let state = &mut self.table.states[place];
        state.rewind(&run, line.bundle, tick + 1);
        let reply = state.obey(&run, line.bundle, &command, decode_share(u16::from_le_bytes(share)), tick);
        self.schedule(place, line.bundle);
        Ok(Letter::new(line, tick, reply))
    }

    fn stand(&mut self, tick: Tick) -> Result<(), MonitorError> {
        self.schedule_new_rows();
        let mut keys = std::mem::take(&mut self.moved);
        keys.extend(std::iter::from_fn(|| self.lapses.pop_before(tick.saturating_add(1))));
        for key in keys {
            self.stand_key(key, tick);
        }
        Ok(())
    }

    fn save(&mut self) -> Vec<StoredSite> {
        self.table.store()
    }
}
