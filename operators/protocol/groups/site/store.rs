//! Between a site and its stored form: the rows that have yet to enter or leave a window, and its totals.

use foldhash::HashMap;

use super::reporter::Site;
use super::window::KeyedWindow;
use crate::geometry::Term;
use crate::job::{Label, Name, SnapshotError};
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::layout::{Kept, Scope};
use crate::protocol::groups::tally::{Row, Tally};
use crate::query::{Lookback, NO_ITEM};
use crate::snapshot::{
    Content, LARGEST_CELL, Series, StoredGroups, StoredSite, from_cache, is_possible, load_sum, name_of_rows, require,
    to_cache,
};

impl Site {
    /// Whether any epoch of any run has had a row of it that still matters.
    pub(super) fn has_had_rows(&self) -> bool {
        self.window.log.held().end > 0 || self.window.key_bits > 0 || !self.window.overall.is_zero()
    }

    /// Its state after the last epoch.
    pub(super) fn store(&self, run: &GroupRun, name: &Name) -> StoredSite {
        let window = &self.window;
        let first = if run.horizon().keeps_rows { window.departed.row } else { window.arrived.row };
        let rows: Vec<Row> = (first..window.arrived.row).map(|row| window.log.row(row)).collect();
        let content = |series: &Series| {
            store_column(run, series, &rows)
                .unwrap_or_else(|| store_total(series, &run.layout.overall, &window.overall))
        };
        StoredSite {
            site: name.into(),
            // Totals that were loaded stand for rows that this run has not had.
            rows: window.arrived.row.max(1),
            last_row: window.log.last_tick,
            ticks: rows.iter().map(|row| row.tick).collect(),
            weights: run.plan().is_summed.then(|| rows.iter().map(|row| row.weight).collect()),
            contents: run.series().iter().map(content).collect(),
            groups: Some(store_groups(run, window, first)),
            cache: Some(to_cache(self)),
            ..StoredSite::default()
        }
    }

    pub(super) fn restore(run: &GroupRun, stored: &StoredSite) -> Result<Self, SnapshotError> {
        if run.is_warm {
            return from_cache(stored.cache.as_ref());
        }
        let groups = stored.groups.as_ref().ok_or(SnapshotError::Damaged)?;
        let mut window = KeyedWindow::new(run);
        let slots: Vec<u32> =
            groups.keys.iter().map(|key| window.keys.slot_of(&run.layout.own, key.id(), key)).collect();
        require(window.keys.len() == slots.len())?;
        if run.horizon().has_totals {
            require(groups.tallies.is_empty() || groups.tallies.len() == slots.len())?;
            window.overall = load_totals(run, &run.layout.overall, groups.rows, &stored.contents)?;
            for (&slot, (rows, contents)) in slots.iter().zip(&groups.tallies) {
                window.load(slot, load_totals(run, &run.layout.own, *rows, contents)?);
            }
        }
        if run.horizon().keeps_rows {
            load_rows(run, stored, groups, &slots, &mut window)?;
        }
        let answered = run.resumed_at.saturating_sub(1);
        window.skip_totals_to(run, answered);
        window.slide_to(run, answered);
        window.drain_touched(|_, _| {});
        for slot in slots {
            window.keys.free_if_idle(slot);
        }
        Ok(Self::rejoining(run, window))
    }
}

/// The keys with their totals, and the mentions of the rows from `first` on.
fn store_groups(run: &GroupRun, window: &KeyedWindow, first: u64) -> StoredGroups {
    let has_totals = run.horizon().has_totals;
    let mut slots = if has_totals { window.keys.tallied() } else { Vec::new() };
    let mut places: HashMap<u32, u32> = slots.iter().copied().zip(0..).collect();
    let mut mentions = Vec::new();
    for row in first..window.arrived.row {
        let mut place_of = |slot: u32| {
            *places.entry(slot).or_insert_with(|| {
                slots.push(slot);
                slots.len() as u32 - 1
            })
        };
        mentions.push(window.log.mentions(row).iter().map(|mentioned| place_of(mentioned.slot)).collect());
    }

    let own = &run.layout.own;
    let totals_of = |&slot: &u32| {
        let tally = &window.keys[slot].tally;
        (all_rows(own, tally), run.series().iter().map(|series| store_total(series, own, tally)).collect())
    };
    StoredGroups {
        keys: slots.iter().map(|&slot| window.keys[slot].name.text.to_string()).collect(),
        mentions,
        tallies: slots.iter().filter(|_| has_totals).map(totals_of).collect(),
        rows: all_rows(&run.layout.overall, &window.overall),
    }
}

/// How many rows a tally has ever had, or 0 if it does not count them.
fn all_rows(scope: &Scope, tally: &Tally) -> i64 {
    scope.row_axis(Lookback::TOTAL).map_or(0, |axis| tally.sums[axis].value() as i64)
}

/// `None` unless rows hold the series. They do not hold their number, nor a product, which follows from its factors.
fn store_column(run: &GroupRun, series: &Series, rows: &[Row]) -> Option<Content> {
    let is_it = |kept: &Kept| name_of_rows(&kept.name, run.settings()) == series.name;
    if let Some(value) = run.layout.values.iter().position(is_it) {
        return Some(Content::Terms(rows.iter().map(|row| row.values[value]).collect()));
    }
    let item = run.layout.items.iter().position(is_it)?;
    Some(Content::Items(rows.iter().map(|row| row.items[item]).collect()))
}

/// A series that was not kept is as if its aggregate had skipped every row.
fn load_rows(
    run: &GroupRun,
    stored: &StoredSite,
    groups: &StoredGroups,
    slots: &[u32],
    window: &mut KeyedWindow,
) -> Result<(), SnapshotError> {
    require(groups.mentions.len() == stored.ticks.len() && stored.ticks.is_sorted())?;
    let content = |kept: &Kept| {
        let name = name_of_rows(&kept.name, run.settings());
        Some(stored.contents.get(run.saved_series.iter().position(|series| series.name == name)?))
    };
    let terms = run.plan().row_terms();
    let values: Vec<_> = run.layout.values.iter().map(|kept| (content(kept), terms[kept.place])).collect();
    let items: Vec<_> = run.layout.items.iter().map(content).collect();
    for (row, (&tick, mentions)) in stored.ticks.iter().zip(&groups.mentions).enumerate() {
        let value = |&(content, term): &(Option<Option<&Content>>, Term)| match content {
            None => Some(0.0),
            Some(Some(Content::Terms(terms))) => {
                terms.get(row).copied().filter(|&it| is_possible(run.plan(), term, it))
            }
            Some(_) => None,
        };
        let item = |content: &Option<Option<&Content>>| match content {
            None => Some(NO_ITEM),
            Some(Some(Content::Items(items))) => items.get(row).copied(),
            Some(_) => None,
        };
        let values: Option<Vec<f64>> = values.iter().map(value).collect();
        let items: Option<Vec<u64>> = items.iter().map(item).collect();
        let keys: Option<Vec<u32>> = mentions.iter().map(|&place| slots.get(place as usize).copied()).collect();
        let ((values, items), keys) = values.zip(items).zip(keys).ok_or(SnapshotError::Damaged)?;
        let weight = stored.weights.as_ref().map_or(1, |weights| weights[row]);
        window.append(run, Row { tick, weight, values: &values, items: &items }, &keys);
    }
    Ok(())
}

/// It is empty unless the series is one of the scope's totals.
fn store_total(series: &Series, scope: &Scope, tally: &Tally) -> Content {
    if let Some(axis) = scope.all_sums().position(|sum| sum.lookback.is_total() && sum.series.as_ref() == Some(series))
    {
        Content::Sum(tally.sums[axis].parts().to_vec())
    } else if let Some(bag) = scope.bags.iter().position(|bag| bag.lookback.is_total() && bag.series == *series) {
        Content::Bag(tally.bags[bag].iter().collect())
    } else {
        Content::Sum(Vec::new())
    }
}

fn load_totals(run: &GroupRun, scope: &Scope, rows: i64, contents: &[Content]) -> Result<Tally, SnapshotError> {
    let content = |series: &Series| Some(contents.get(run.saved_series.iter().position(|saved| saved == series)?));
    let mut tally = Tally::zero(scope);
    require(rows.unsigned_abs() < LARGEST_CELL)?;
    if let Some(axis) = scope.row_axis(Lookback::TOTAL) {
        tally.sums[axis].add(rows as f64);
    }
    for (sum, total) in scope.all_sums().zip(&mut tally.sums).filter(|(sum, _)| sum.lookback.is_total()) {
        let Some(content) = sum.series.as_ref().and_then(content) else { continue };
        let Some(Content::Sum(parts)) = content else { return Err(SnapshotError::Damaged) };
        *total = load_sum(parts)?;
    }
    for (bag, counts) in scope.bags.iter().zip(&mut tally.bags).filter(|(bag, _)| bag.lookback.is_total()) {
        let Some(content) = content(&bag.series) else { continue };
        let Some(Content::Bag(pairs)) = content else { return Err(SnapshotError::Damaged) };
        for &(pair, count) in pairs {
            require(count.unsigned_abs() < LARGEST_CELL)?;
            counts.add(pair, count);
        }
    }
    Ok(tally)
}
