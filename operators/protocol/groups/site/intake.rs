//! From a site's rows, in order of tick, to those of its log: counters' readings become rises, a step's rows become a
//! pane for each key, and only what the layout needs is kept.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::window::KeyedWindow;
use crate::Tick;
use crate::job::{Label, SnapshotError};
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::tally::Row;
use crate::snapshot::{StoredPane, StoredSite, load_readings, store_readings};
use crate::window::{Counters, Pane};

/// In place of the slot of a key that has none.
const NEW: u32 = u32::MAX;

/// A key's id and its text.
pub(super) type Named<'a> = (u64, &'a str);

#[derive(Default)]
pub(super) struct Intake {
    counters: Counters,
    /// The panes of the step that has not ended, which does so at `step`. They are by the id of their key, with its
    /// text, and that of all rows has none.
    panes: BTreeMap<Option<u64>, (String, Pane)>,
    step: Tick,
    /// What shipping the log's new rows would take, for the owner to take.
    pub(super) shipping_bytes: u64,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    values: Vec<f64>,
    items: Vec<u64>,
    slots: Vec<u32>,
}

impl Intake {
    pub(super) fn has_open_panes(&self) -> bool {
        !self.panes.is_empty()
    }

    /// The row has all the terms and items of the plan. In a job with counters it has one key at most.
    #[inline]
    pub(super) fn take(
        &mut self,
        run: &GroupRun,
        window: &mut KeyedWindow,
        row: Row,
        keys: &mut dyn Iterator<Item = Named>,
    ) {
        let counters = &run.plan().counters;
        if counters.is_empty() {
            return self.keep(run, window, row, keys);
        }
        let key = keys.next();
        let mut terms = row.values.to_vec();
        self.counters.replace_readings(counters, key.map_or(0, |(id, _)| id), row.tick, &mut terms);
        self.keep(run, window, Row { values: &terms, ..row }, &mut key.into_iter());
    }

    #[inline]
    fn keep(&mut self, run: &GroupRun, window: &mut KeyedWindow, row: Row, keys: &mut dyn Iterator<Item = Named>) {
        if !run.plan().is_summed {
            return self.append(run, window, row, keys);
        }
        self.close_before(run, window, row.tick);
        self.step = run.settings().tick_from(row.tick);
        let all_rows = (!run.layout.overall.is_unused()).then_some((None, ""));
        for (id, text) in keys.map(|(id, text)| (Some(id), text)).chain(all_rows) {
            let (_, pane) = self.panes.entry(id).or_insert_with(|| (text.to_owned(), run.folding().empty_pane()));
            run.folding().add(pane, row.values, row.items);
        }
    }

    /// Adds the open panes to the log, if their step ends before `until`.
    pub(super) fn close_before(&mut self, run: &GroupRun, window: &mut KeyedWindow, until: Tick) {
        let tick = self.step;
        while tick < until
            && let Some((id, (text, pane))) = self.panes.pop_first()
        {
            run.folding().rows_of(pane, |values, items, weight| {
                let mut key = id.into_iter().map(|id| (id, text.as_str()));
                self.append(run, window, Row { tick, weight, values, items }, &mut key);
            });
        }
    }

    #[inline]
    fn append(&mut self, run: &GroupRun, window: &mut KeyedWindow, row: Row, keys: &mut dyn Iterator<Item = Named>) {
        let layout = &run.layout;
        let Scratch { values, items, slots } = &mut self.scratch;
        values.clear();
        values.extend(layout.values.iter().map(|kept| row.values[kept.place]));
        items.clear();
        items.extend(layout.items.iter().map(|kept| row.items[kept.place]));
        let mut named = SmallVec::<[Named; 128]>::new();
        for key in keys {
            named.push(key);
        }
        // In a loop of their own, the searches wait for memory together.
        slots.clear();
        slots.extend(named.iter().map(|&(id, _)| window.keys.find(id).unwrap_or(NEW)));
        for (slot, &(id, text)) in slots.iter_mut().zip(&named).filter(|(slot, _)| **slot == NEW) {
            *slot = window.keys.slot_of(&layout.own, id, text);
        }
        self.shipping_bytes += window.append(run, Row { values, items, ..row }, slots);
    }

    /// Adds itself to a stored site, whose rows are those before `until`.
    pub(super) fn store(&self, run: &GroupRun, until: Tick, site: StoredSite) -> StoredSite {
        let stored = |(id, (text, pane)): (&Option<u64>, &(String, Pane))| {
            StoredPane::new(run.plan(), self.step, id.map(|_| text.clone()), pane)
        };
        let panes = self.has_open_panes().then(|| self.panes.iter().map(stored).collect());
        StoredSite { panes, readings: store_readings(run.plan(), &self.counters, until), ..site }
    }

    pub(super) fn restore(run: &GroupRun, stored: &StoredSite) -> Result<Self, SnapshotError> {
        let mut intake = Self { counters: load_readings(run.plan(), stored.readings.as_deref())?, ..Self::default() };
        for pane in stored.panes.iter().flatten() {
            let id = pane.key.as_ref().map(|text| text.id());
            intake.step = pane.tick;
            intake.panes.insert(id, (pane.key.clone().unwrap_or_default(), pane.load(run.plan(), run.folding())?));
        }
        Ok(intake)
    }
}
