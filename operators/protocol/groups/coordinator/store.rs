//! Between the hub and its stored form, of which only the alarms are durable.

use std::collections::BTreeMap;

use super::alarm::Alarm;
use super::followed::Followed;
use super::line::Line;
use super::settle::Coordinator;
use crate::job::{Label, SnapshotError, State};
use crate::protocol::groups::job::GroupRun;
use crate::protocol::rounds::HubPast;
use crate::snapshot::{Match, StoredAlarm, StoredHub, StoredKey, StoredName, from_cache, to_cache};

type Lines = BTreeMap<u64, Line>;

pub(super) fn store(coordinator: &Coordinator, lines: &Lines) -> StoredHub {
    let mut keys = Vec::new();
    for (&id, key) in coordinator.board.keys.iter().filter(|(_, key)| !key.is_idle()) {
        let stored = |(rule, &Alarm { latched, since, is_firing }): (usize, &Alarm)| {
            let shown = is_firing.then(|| State::Firing.into());
            StoredAlarm { rule, latched, since, shown, ..StoredAlarm::default() }
        };
        let alarms = key.alarms.iter().enumerate().map(stored).collect();
        keys.push(StoredKey { key: StoredName { id, text: key.text.to_string() }, alarms, ..StoredKey::default() });
    }
    StoredHub { keys, cache: Some(to_cache(&(coordinator, lines))), ..StoredHub::default() }
}

/// After a cold start the coordinator knows no site, and follows only the keys whose alarms it has taken over.
pub(super) fn restore(run: &GroupRun, past: Option<HubPast>) -> Result<(Coordinator, Lines), SnapshotError> {
    let mut coordinator = Coordinator::new(run);
    let Some(HubPast { stored, matches, .. }) = past else { return Ok((coordinator, Lines::new())) };
    if run.is_warm {
        return from_cache(stored.cache.as_ref());
    }
    for StoredKey { key, alarms, .. } in &stored.keys {
        let mut followed = Followed::new(run, key.text.as_str().into(), 0);
        for (rule, found) in matches.iter().enumerate() {
            let Some(found) = found else { continue };
            if let Some(alarm) = alarms.iter().find(|alarm| alarm.rule == found.saved) {
                followed.alarms[rule] = carry_on(run, rule, *found, alarm);
            }
        }
        coordinator.board.keys.insert(key.text.id(), followed);
    }
    Ok((coordinator, Lines::new()))
}

fn carry_on(run: &GroupRun, rule: usize, found: Match, stored: &StoredAlarm) -> Alarm {
    // A period counts only while the same condition is watched over the same sums, with no pause.
    let is_unbroken =
        run.catalog.rules[rule].were_kept() && run.starts[rule] == run.settings().tick_from(run.resumed_at);
    let since = stored.since.filter(|_| !stored.latched && is_unbroken && found.has_same_expression);
    let is_firing = stored.latched && stored.shown == Some(State::Firing.into());
    Alarm { latched: stored.latched, since, is_firing }
}
