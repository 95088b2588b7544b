//! A monitor's part: the windows, waves and alarms are kept, and the zones and proofs dropped.

use std::collections::HashSet;

use super::layout::{self, read};
use super::part::assemble;
use crate::Tick;
use crate::geometry::{Change, Exact};
use crate::job::{Settings, Snapshot, SnapshotError};
use crate::query::{Plan, RulePlan};
use crate::snapshot::catalog::Catalog;
use crate::snapshot::encoding::require;
use crate::snapshot::holdings::Holdings;
use crate::snapshot::stamp::JobStamp;
use crate::snapshot::stored::{Part, StoredAlarm, StoredHub, StoredKey, StoredName, StoredSite, StoredState};
use crate::synopses::Window;

/// Reads a version 1 snapshot as the work of the job given.
pub(crate) fn read_monitor(
    snapshot: &Snapshot,
    plan: &Plan,
    settings: &Settings,
    job: &JobStamp,
) -> Result<Part, SnapshotError> {
    if let Some(setting) = later_setting(plan, settings) {
        let [setting, saved, now] = [setting, "not set", "set"].map(str::to_owned);
        return Err(SnapshotError::OtherJob { setting, saved, now });
    }
    let reader = Reader { plan, settings, catalog: Catalog::fresh(plan, settings), tick: snapshot.tick };
    let sites = reader.sites(&snapshot.sites)?;
    let hub = snapshot.body.as_deref().map(|bytes| reader.hub(read(bytes)?)).transpose()?;
    assemble(snapshot.tick, job, reader.catalog.series, sites, hub)
}

/// Something of a job that no job of that release had, and under which its terms would mean something else.
fn later_setting(plan: &Plan, settings: &Settings) -> Option<&'static str> {
    let has_other_window = plan.lookbacks.len() > 1;
    let later = [
        (settings.steps.is_some(), "the step"),
        (has_other_window, "a further window"),
        (!plan.counters.is_empty(), "a counter"),
    ];
    later.into_iter().find_map(|(is_set, name)| is_set.then_some(name))
}

struct Reader<'a> {
    plan: &'a Plan,
    settings: &'a Settings,
    catalog: Catalog,
    tick: Tick,
}

impl Reader<'_> {
    fn sites(&self, encoded: &[(u64, Vec<u8>)]) -> Result<Vec<StoredSite>, SnapshotError> {
        let mut sites = Vec::new();
        for (id, bytes) in encoded {
            let resident: layout::Resident = read(bytes)?;
            require(resident.site.id == *id && resident.roles.len() == self.plan.rules.len())?;
            // A site that shipped its rows was saved too, though it had never taken one into a window.
            if resident.roles[0].site.window.arrived > 0 {
                sites.push(self.site(resident)?);
            }
        }
        Ok(sites)
    }

    fn site(&self, resident: layout::Resident) -> Result<StoredSite, SnapshotError> {
        let layout::Resident { site, key, log, roles, unseen: rows, .. } = resident;
        let (width, items) = self.plan.widths();
        let held = log.ticks.len();
        require(log.width == width && log.slots == items + usize::from(items > 0))?;
        require(log.terms.len() == held * log.width && log.items.len() == held * log.slots)?;
        require(log.first.checked_add(held as u64) == Some(rows))?;

        let without_weights = log.items.chunks(log.slots.max(1)).flat_map(|row| &row[..items]);
        let mut holdings =
            Holdings { terms: log.terms, items: without_weights.copied().collect(), ..Holdings::default() };
        let last_row = roles[0].site.last_row;
        for (role, rule) in roles.into_iter().zip(&self.plan.rules) {
            require(role.site.window.arrived == rows)?;
            holdings.vectors.push(vector(rule, &role.site.carry, role.site.cells.cells)?);
            holdings.waves.push(waves(rule, role.waves)?);
        }
        let contents = holdings.store(self.plan, &self.catalog);
        Ok(StoredSite {
            site: site.into(),
            key: key.into(),
            rows,
            last_row,
            ticks: log.ticks,
            contents,
            ..Default::default()
        })
    }

    fn hub(&self, hub: layout::Hub) -> Result<StoredHub, SnapshotError> {
        require(hub.now == self.tick)?;
        let held = if hub.replica.is_some() { HashSet::new() } else { self.surely_held(&hub) };
        let by_key = hub.coordinators.chunk_by(|((key, _), _), ((other, _), _)| key == other);
        Ok(StoredHub {
            fleet: None,
            cache: None,
            keys: by_key.map(|coordinators| self.key(coordinators)).collect::<Result<_, _>>()?,
            sites: hub.replica.map_or(Ok(Vec::new()), |replica| self.sites(&replica.sites))?,
            ledger: hub.cost.ledger(hub.names, hub.assumed, |site| held.contains(&site)),
            forgotten: hub.forgotten,
            latched: None,
            extent: None,
        })
    }

    /// The sites that some part must have, which is how a missing part is noticed. Others may have been forgotten.
    fn surely_held(&self, hub: &layout::Hub) -> HashSet<u64> {
        let members = hub.coordinators.iter().flat_map(|(_, coordinator)| &coordinator.members);
        let is_recent = |member: &layout::Member| self.settings.spans_after(member.last_heard, 1) >= self.tick;
        members.filter(|(_, member)| member.share.is_some() || is_recent(member)).map(|&(site, _)| site).collect()
    }

    /// `coordinators` are those of one key, and at least one.
    fn key(&self, coordinators: &[((u64, usize), layout::Coordinator)]) -> Result<StoredKey, SnapshotError> {
        let ((id, _), first) = &coordinators[0];
        let mut key = StoredKey { key: StoredName { id: *id, text: first.key.clone() }, ..StoredKey::default() };
        let mut vectors: Vec<Change> = self.plan.rules.iter().map(|rule| Change::zero(&rule.model)).collect();
        for ((_, rule), layout::Coordinator { totals, alarm, .. }) in coordinators {
            let plan = self.plan.rules.get(*rule).ok_or(SnapshotError::Damaged)?;
            require(totals.lanes.len() == plan.model.lanes.len())?;
            let lanes = totals.lanes.iter().enumerate();
            let cells = lanes.flat_map(|(lane, cells)| cells.iter().map(move |&(name, count)| ((lane, name), count)));
            vectors[*rule] = vector(plan, &totals.sums, cells.collect())?;
            key.alarms.push(stored_alarm(*rule, alarm));
        }
        if self.settings.window == Window::All {
            key.base = Holdings { vectors, ..Holdings::default() }.store(self.plan, &self.catalog);
        }
        Ok(key)
    }
}

fn vector(rule: &RulePlan, sums: &[layout::Exact], mut cells: Vec<layout::Cell>) -> Result<Change, SnapshotError> {
    require(sums.len() == rule.model.width() && sums.iter().flatten().all(|part| part.is_finite()))?;
    let exact = |parts: &layout::Exact| {
        let mut sum = Exact::default();
        for &part in parts {
            sum.add(part);
        }
        sum
    };
    cells.sort_unstable();
    Ok(Change { sums: sums.iter().map(exact).collect(), cells })
}

fn waves(rule: &RulePlan, saved: Vec<layout::Wave>) -> Result<Vec<(usize, Vec<u8>)>, SnapshotError> {
    let feeds: Vec<usize> = (0..rule.feeds.len()).filter(|&feed| !rule.feeds[feed].is_linear()).collect();
    require(feeds.len() == saved.len())?;
    let mut waves = Vec::new();
    for (feed, saved) in feeds.into_iter().zip(saved) {
        let (layout::Wave::Sum { lane, wave, .. } | layout::Wave::Distinct { lane, wave, .. }) = saved;
        require(lane == rule.feeds[feed].lanes().start)?;
        waves.push((feed, wave));
    }
    Ok(waves)
}

fn stored_alarm(rule: usize, alarm: &layout::Alarm) -> StoredAlarm {
    let shown = alarm.shown.map(|state| match state {
        layout::State::Ok => StoredState::Ok,
        layout::State::Firing => StoredState::Firing,
        layout::State::Undefined => StoredState::Undefined,
    });
    StoredAlarm { rule, latched: alarm.latched, since: alarm.since, shown, reading: alarm.reading, cache: None }
}
