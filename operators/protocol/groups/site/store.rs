//! Between a site and its stored form: with a window its rows, and with none its tallies.

use foldhash::HashMap;

use super::reporter::Site;
use super::window::KeyedWindow;
use crate::geometry::Exact;
use crate::job::{Label, Name, SnapshotError};
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::tally::{Row, Tally};
use crate::query::{LARGEST, NO_ITEM};
use crate::snapshot::{Content, Series, StoredGroups, StoredSite, from_cache, require, to_cache};
use crate::synopses::Window;

/// No real total comes near these, and what stays below them cannot overflow as more is added.
const LARGEST_SUM: f64 = 1e300;
const LARGEST_COUNT: u64 = 1 << 52;

impl Site {
    /// Its state after the last epoch. `None` if no epoch has had a row of it.
    pub(super) fn store(&self, run: &GroupRun, name: &Name) -> Option<StoredSite> {
        let window = &self.window;
        if window.log.held().end == 0 && window.key_bits == 0 && window.overall.is_zero() {
            return None;
        }
        let stored = if run.window() == Window::All { store_tallies(run, window) } else { store_rows(run, window) };
        Some(StoredSite {
            site: name.into(),
            // With no window, tallies that were loaded stand for rows that this run has not had.
            rows: window.arrived.row.max(1),
            last_row: window.log.last_tick,
            cache: Some(to_cache(self)),
            ..stored
        })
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
        if run.window() == Window::All {
            require(groups.tallies.len() == slots.len())?;
            window.overall = load_tally(run, &run.layout.overall, groups.rows, &stored.contents)?;
            for (&slot, (rows, contents)) in slots.iter().zip(&groups.tallies) {
                window.load(slot, load_tally(run, &run.layout.own, *rows, contents)?);
            }
        } else {
            load_rows(run, stored, groups, &slots, &mut window)?;
        }
        window.slide_to(run, run.resumed_at.saturating_sub(1));
        window.drain_touched(|_, _| {});
        Ok(Self::rejoining(run, window))
    }
}

fn store_rows(run: &GroupRun, window: &KeyedWindow) -> StoredSite {
    let rows = window.departed.row..window.arrived.row;
    let mut groups = StoredGroups::default();
    let mut places = HashMap::default();
    for row in rows.clone() {
        let mut place_of = |slot: u32| {
            *places.entry(slot).or_insert_with(|| {
                groups.keys.push(window.keys[slot].name.text.to_string());
                groups.keys.len() as u32 - 1
            })
        };
        let mentions = window.log.mentions(row).iter().map(|mentioned| place_of(mentioned.slot)).collect();
        groups.mentions.push(mentions);
    }

    let layout = &run.layout;
    let all_rows = || rows.clone().map(|row| window.log.row(row));
    let content = |series: &Series| {
        if let Some(value) = layout.values.iter().position(|kept| kept.name == series.name) {
            Content::Terms(all_rows().map(|row| row.values[value]).collect())
        } else if let Some(item) = layout.items.iter().position(|kept| kept.name == series.name) {
            Content::Items(all_rows().map(|row| row.items[item]).collect())
        } else {
            // The number of rows, or a product, which follows from what is stored.
            Content::Terms(Vec::new())
        }
    };
    StoredSite {
        ticks: all_rows().map(|row| row.tick).collect(),
        contents: run.series().iter().map(content).collect(),
        groups: Some(groups),
        ..StoredSite::default()
    }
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
    let content = |name: &str| {
        let place = run.saved_series.iter().position(|series| series.name == name)?;
        Some(stored.contents.get(place))
    };
    let values: Vec<_> = run.layout.values.iter().map(|kept| (content(&kept.name), kept.is_count)).collect();
    let items: Vec<_> = run.layout.items.iter().map(|kept| content(&kept.name)).collect();
    for (row, (&tick, mentions)) in stored.ticks.iter().zip(&groups.mentions).enumerate() {
        let value = |&(content, is_count): &(Option<Option<&Content>>, bool)| match content {
            None => Some(0.0),
            Some(Some(Content::Terms(terms))) => terms.get(row).copied().filter(|&term| is_possible(term, is_count)),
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
        window.append(run, Row { tick, weight: 1, values: &values, items: &items }, &keys);
    }
    Ok(())
}

fn is_possible(value: f64, is_count: bool) -> bool {
    if is_count { value == 0.0 || value == 1.0 } else { value.abs() <= LARGEST }
}

fn store_tallies(run: &GroupRun, window: &KeyedWindow) -> StoredSite {
    let mut groups = StoredGroups { rows: window.overall.rows() as i64, ..StoredGroups::default() };
    for slot in window.keys.tallied() {
        let key = &window.keys[slot];
        groups.keys.push(key.name.text.to_string());
        groups.tallies.push((key.tally.rows() as i64, store_tally(run, &run.layout.own, &key.tally)));
    }
    let contents = store_tally(run, &run.layout.overall, &window.overall);
    StoredSite { contents, groups: Some(groups), ..StoredSite::default() }
}

/// One content for each of the job's series, which is empty unless the scope has it.
fn store_tally(run: &GroupRun, scope: &Scope, tally: &Tally) -> Vec<Content> {
    let content = |series: &Series| {
        if let Some(sum) = scope.sums.iter().position(|sum| sum.series == *series) {
            Content::Sum(tally.sums[1 + sum].parts().to_vec())
        } else if let Some(bag) = scope.bags.iter().position(|bag| bag.series == *series) {
            Content::Bag(tally.bags[bag].iter().collect())
        } else {
            Content::Sum(Vec::new())
        }
    };
    run.series().iter().map(content).collect()
}

fn load_tally(run: &GroupRun, scope: &Scope, rows: i64, contents: &[Content]) -> Result<Tally, SnapshotError> {
    let content = |series: &Series| Some(contents.get(run.saved_series.iter().position(|saved| saved == series)?));
    let mut tally = Tally::zero(scope);
    require(rows.unsigned_abs() < LARGEST_COUNT)?;
    if let Some(first) = tally.sums.first_mut() {
        first.add(rows as f64);
    }
    for (sum, total) in scope.sums.iter().zip(tally.sums.iter_mut().skip(1)) {
        let Some(content) = content(&sum.series) else { continue };
        let Some(Content::Sum(parts)) = content else { return Err(SnapshotError::Damaged) };
        require(parts.len() <= Exact::MAX_PARTS && parts.iter().all(|part| part.abs() < LARGEST_SUM))?;
        for &part in parts {
            total.add(part);
        }
    }
    for (bag, counts) in scope.bags.iter().zip(&mut tally.bags) {
        let Some(content) = content(&bag.series) else { continue };
        let Some(Content::Bag(pairs)) = content else { return Err(SnapshotError::Damaged) };
        for &(pair, count) in pairs {
            require(count.unsigned_abs() < LARGEST_COUNT)?;
            counts.add(pair, count);
        }
    }
    Ok(tally)
}
