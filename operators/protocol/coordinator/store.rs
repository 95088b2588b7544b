//! Between the coordinators and their stored form.

use super::alarm::Alarm;
use super::topic::Coordinator;
use super::topics::Topics;
use crate::geometry::{Change, Totals};
use crate::job::SnapshotError;
use crate::protocol::run::Run;
use crate::protocol::wire::Topic;
use crate::query::Purpose;
use crate::snapshot::{Holdings, Match, StoredAlarm, StoredHub, StoredKey, StoredName};
use crate::synopses::Window;

impl Topics {
    /// The topics of a run that starts from `stored`, or from nothing. `matches` has the saved rule behind each rule.
    pub(super) fn start(run: &Run, stored: Option<(&StoredHub, &[Option<Match>])>) -> Result<Self, SnapshotError> {
        let job = &*run.job;
        let mut topics = Self::default();
        if let Some((stored, matches)) = stored {
            for key in &stored.keys {
                topics.restore_key(run, key, matches)?;
            }
            topics.forgotten = stored.forgotten.each_ref().map(|saved| carry_over(saved, matches).collect());
        }
        // With no keys, a first tick that was asked for is answered whether or not it has rows.
        if !job.settings.keyed && job.settings.from.is_some() {
            for (rule, plan) in job.plan.rules.iter().enumerate() {
                topics.coordinators.entry(Topic { key: 0, rule }).or_insert_with(|| {
                    let mut coordinator = Coordinator::new(&job.settings, plan);
                    coordinator.start_at(run.start(rule));
                    coordinator
                });
            }
        }
        for topic in topics.coordinators.keys().copied().collect::<Vec<_>>() {
            topics.schedule(job, topic);
        }
        Ok(topics)
    }

    fn restore_key(&mut self, run: &Run, stored: &StoredKey, matches: &[Option<Match>]) -> Result<(), SnapshotError> {
        let job = &*run.job;
        let has_base = job.settings.window == Window::All && !run.is_warm;
        let bases =
            if has_base { Holdings::load(&job.plan, &run.catalog, 0, &stored.base)?.vectors } else { Vec::new() };
        for (rule, &found) in matches.iter().enumerate() {
            let alarm = stored.alarms.iter().find(|alarm| found.is_some_and(|found| found.saved == alarm.rule));
            let coordinator = match alarm {
                Some(alarm) if run.is_warm => Some(warm(run, rule, alarm)?),
                None if run.is_warm => None,
                _ => cold(run, rule, found, alarm, bases.get(rule)),
            };
            if let Some(mut coordinator) = coordinator {
                coordinator.key = stored.key.text.as_str().into();
                self.coordinators.insert(Topic { key: stored.key.id, rule }, coordinator);
            }
        }
        Ok(())
    }

    /// The hub's state between two epochs, less its ledger and any sites.
    pub(super) fn store(&self, run: &Run) -> StoredHub {
        let all: Vec<(&Topic, &Coordinator)> = self.coordinators.iter().collect();
        let keys = all.chunk_by(|(a, _), (b, _)| a.key == b.key).map(|own| store_key(run, own)).collect();
        let forgotten =
            self.forgotten.each_ref().map(|topics| topics.iter().map(|topic| (topic.key, topic.rule)).collect());
        StoredHub { keys, forgotten, ..StoredHub::default() }
    }
}

/// The forgotten topics of the rules that are unchanged. Another rule's last answer may not be that of empty windows.
fn carry_over(saved: &[(u64, usize)], matches: &[Option<Match>]) -> impl Iterator<Item = Topic> {
    saved.iter().filter_map(|&(key, saved)| {
        let carries_on = |found: &Option<Match>| found.is_some_and(|found| found.saved == saved && found.is_unchanged);
        Some(Topic { key, rule: matches.iter().position(carries_on)? })
    })
}

fn restore_alarm(stored: &StoredAlarm) -> Alarm {
    let StoredAlarm { latched, since, shown, reading, .. } = *stored;
    Alarm { latched, since: since.filter(|_| !latched), shown: shown.map(Into::into), reading }
}

/// A coordinator that goes on just where the saved one was.
fn warm(run: &Run, rule: usize, stored: &StoredAlarm) -> Result<Coordinator, SnapshotError> {
    let mut coordinator = Coordinator::new(&run.job.settings, &run.job.plan.rules[rule]);
    coordinator.alarm = restore_alarm(stored);
    coordinator.restore(stored.cache.as_ref())?;
    Ok(coordinator)
}

/// A coordinator that knows no site, with the alarm of the rule that it carries on, and with no window its base.
/// `None` if it has nothing to keep or to answer until a site joins.
fn cold(
    run: &Run,
    rule: usize,
    found: Option<Match>,
    stored: Option<&StoredAlarm>,
    base: Option<&Change>,
) -> Option<Coordinator> {
    let plan = &run.job.plan.rules[rule];
    let mut coordinator = Coordinator::new(&run.job.settings, plan);
    if let Some(stored) = stored {
        let alarm = &mut coordinator.alarm;
        *alarm = restore_alarm(stored);
        alarm.latched &= matches!(plan.purpose, Purpose::Watch { .. });
        // A period counts only while the same condition is watched over the same sums, with no pause.
        let is_unbroken = run.catalog.rules[rule].were_kept() && run.start(rule) == run.resumed_at;
        alarm.since = alarm.since.filter(|_| is_unbroken && found.is_some_and(|found| found.has_same_expression));
    }
    let has_base = base.is_some_and(|base| !base.is_zero());
    if let Some(base) = base {
        coordinator.add_base(plan, base);
    }

    // A rule that counts from a later tick than the key's rows is first answered at a row of its own, as in a new job.
    let has_no_rows =
        base.is_some() && run.lacks_through(rule).is_some() && !has_base && coordinator.alarm.since.is_none();
    let was_forgotten = stored.is_none() && found.is_some_and(|found| found.is_unchanged) && !has_base;
    if has_no_rows || was_forgotten {
        return stored.map(|_| coordinator);
    }
    coordinator.start_at(run.start(rule));
    Some(coordinator)
}

/// `coordinators` are those of one key, and at least one.
fn store_key(run: &Run, coordinators: &[(&Topic, &Coordinator)]) -> StoredKey {
    let job = &*run.job;
    let (topic, first) = coordinators[0];
    let mut stored =
        StoredKey { key: StoredName { id: topic.key, text: first.key.to_string() }, ..StoredKey::default() };
    for (topic, coordinator) in coordinators {
        let Alarm { latched, since, shown, reading } = coordinator.alarm;
        let cache = Some(coordinator.to_cache());
        stored.alarms.push(StoredAlarm {
            rule: topic.rule,
            latched,
            since,
            shown: shown.map(Into::into),
            reading,
            cache,
        });
    }
    if job.settings.window == Window::All {
        let mut vectors: Vec<Change> = job.plan.rules.iter().map(|rule| Change::zero(&rule.model)).collect();
        for (topic, coordinator) in coordinators {
            vectors[topic.rule] = as_change(coordinator.totals());
        }
        stored.base = Holdings { vectors, ..Holdings::default() }.store(&job.plan, Window::All, &run.catalog);
    }
    stored
}

fn as_change(totals: &Totals) -> Change {
    let mut change = Change { sums: totals.sums.iter().cloned().collect(), cells: Vec::new() };
    for (lane, cells) in totals.lanes.iter().enumerate() {
        change.cells.extend(cells.iter().map(|(&name, &count)| ((lane, name), count)));
    }
    change
}
