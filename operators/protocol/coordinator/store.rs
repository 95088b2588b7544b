//! Between the coordinators and their stored form.

use foldhash::{HashMap, HashSet};

use super::alarm::Alarm;
use super::topic::Coordinator;
use super::topics::Topics;
use crate::geometry::{Change, Totals};
use crate::job::SnapshotError;
use crate::protocol::run::{Run, Scope};
use crate::protocol::wire::Topic;
use crate::query::Purpose;
use crate::snapshot::{Holdings, Match, StoredAlarm, StoredHub, StoredKey, StoredName};

/// What a snapshot has for one key.
struct Saved<'a> {
    key: &'a StoredKey,
    /// For each rule, the saved one that it carries on.
    matches: &'a [Option<Match>],
    /// For a cold start of a job with totals: each rule's share of those that belongs to no site. Otherwise empty, and
    /// so it is in a fleet, whose sites keep the whole of theirs.
    bases: Vec<Change>,
}

impl Saved<'_> {
    fn alarm(&self, rule: usize) -> Option<&StoredAlarm> {
        let found = self.matches[rule]?;
        self.key.alarms.iter().find(|alarm| alarm.rule == found.saved)
    }
}

impl Topics {
    /// The topics of a run that starts from `stored`, or from nothing. `matches` has the saved rule behind each rule.
    pub(super) fn start(run: &Run, stored: Option<(&StoredHub, &[Option<Match>])>) -> Result<Self, SnapshotError> {
        let settings = &run.job.settings;
        let mut topics = Self::default();
        if let Some((stored, matches)) = stored {
            let latched: HashSet<_> = carry_over(stored.latched.as_deref().unwrap_or_default(), matches).collect();
            let with_latch = |forgotten| (forgotten, latched.contains(&forgotten));
            topics.forgotten =
                stored.forgotten.each_ref().map(|saved| carry_over(saved, matches).map(with_latch).collect());
            for key in &stored.keys {
                topics.restore_key(run, key, matches)?;
            }
        }
        // With no keys, a first tick that was asked for is answered whether or not it has rows.
        if !settings.keyed && settings.from.is_some() {
            topics.begin_at(run, 0, |_| true);
        }
        Ok(topics)
    }

    fn restore_key(&mut self, run: &Run, key: &StoredKey, matches: &[Option<Match>]) -> Result<(), SnapshotError> {
        let job = &*run.job;
        let has_base = !key.base.is_empty() && job.settings.horizon.has_totals && !run.is_warm;
        let bases = if has_base { Holdings::load_totals(&job.plan, &run.catalog, &key.base)? } else { Vec::new() };
        let saved = Saved { key, matches, bases };
        for bundle in 0..run.bundles.len() {
            let scope = self.scope(run, bundle);
            let coordinator = if run.is_warm { warm(scope, &saved)? } else { self.cold(scope, &saved) };
            if let Some(mut coordinator) = coordinator {
                coordinator.key = key.key.text.as_str().into();
                self.rest(run, Topic { key: key.key.id, bundle }, Some(coordinator));
            }
        }
        Ok(())
    }

    /// A coordinator that knows no site, with the alarms of the rules that it carries on, and the bases of its totals.
    /// `None` if it has nothing to keep or to answer until a site joins.
    fn cold(&mut self, scope: Scope, saved: &Saved) -> Option<Box<Coordinator>> {
        let bundle = scope.bundle();
        let is_needed = |rule: usize| saved.alarm(rule).is_some() || starts_unasked(scope, saved, rule, false);
        if !bundle.questions.iter().any(|question| is_needed(question.rule)) {
            return None;
        }
        let mut coordinator = self.create(scope, saved.key.key.id);
        for part in 0..bundle.parts.len() {
            if let Some(base) = saved.bases.get(bundle.first_rule(part)) {
                coordinator.add_base(bundle, part, base);
            }
        }
        for (place, question) in bundle.questions.iter().enumerate() {
            if let Some(stored) = saved.alarm(question.rule) {
                coordinator.alarms[place] = carried_on(scope, question.rule, saved, stored);
            }
            if starts_unasked(scope, saved, question.rule, coordinator.alarms[place].since.is_some()) {
                coordinator.start_at(place, scope.timing().start);
            }
        }
        Some(coordinator)
    }

    /// The hub's state between two epochs, less its ledger and any sites.
    pub(super) fn store(&mut self, run: &Run) -> StoredHub {
        let mut keys = Vec::new();
        for own in self.all().chunk_by(|a, b| a.key == b.key) {
            let taken: Vec<_> = own.iter().filter_map(|&topic| Some((topic, self.take(run, topic)?))).collect();
            keys.push(store_key(run, &taken));
            for (topic, coordinator) in taken {
                self.put(topic, coordinator);
            }
        }
        let forgotten = self.forgotten.each_ref().map(|known| in_order(known, |_| true));
        let latched: Vec<_> =
            self.forgotten.iter().flat_map(|known| in_order(known, |is_latched| is_latched)).collect();
        StoredHub { keys, forgotten, latched: (!latched.is_empty()).then_some(latched), ..StoredHub::default() }
    }
}

fn in_order(forgotten: &HashMap<(u64, usize), bool>, is_wanted: impl Fn(bool) -> bool) -> Vec<(u64, usize)> {
    let mut wanted: Vec<_> =
        forgotten.iter().filter(|(_, is_latched)| is_wanted(**is_latched)).map(|(&it, _)| it).collect();
    wanted.sort_unstable();
    wanted
}

/// The forgotten keys of the rules that are unchanged. Another rule's last answer may not be that of empty windows.
fn carry_over(saved: &[(u64, usize)], matches: &[Option<Match>]) -> impl Iterator<Item = (u64, usize)> {
    saved.iter().filter_map(|&(key, saved)| {
        let carries_on = |found: &Option<Match>| found.is_some_and(|found| found.saved == saved && found.is_unchanged);
        Some((key, matches.iter().position(carries_on)?))
    })
}

/// It is dormant.
fn restore_alarm(stored: &StoredAlarm) -> Alarm {
    let StoredAlarm { latched, since, shown, reading, .. } = *stored;
    Alarm {
        latched,
        since: since.filter(|_| !latched),
        shown: shown.map(Into::into),
        reading,
        is_dormant: true,
        is_released: false,
    }
}

/// A coordinator that goes on just where the saved one was, if there was one.
fn warm(scope: Scope, saved: &Saved) -> Result<Option<Box<Coordinator>>, SnapshotError> {
    let stored: Vec<_> = scope.bundle().questions.iter().map(|question| saved.alarm(question.rule)).collect();
    let Some(first) = stored.iter().flatten().next() else { return Ok(None) };
    let mut coordinator = Coordinator::new(&scope.run.job.settings, scope.bundle());
    for (alarm, stored) in coordinator.alarms.iter_mut().zip(&stored) {
        if let Some(stored) = stored {
            *alarm = restore_alarm(stored);
        }
    }
    coordinator.restore(scope, first.cache.as_ref())?;
    Ok(Some(Box::new(coordinator)))
}

/// The alarm of a rule that starts cold, from that of the rule that it carries on.
fn carried_on(scope: Scope, rule: usize, saved: &Saved, stored: &StoredAlarm) -> Alarm {
    let run = scope.run;
    let mut alarm = restore_alarm(stored);
    alarm.latched &= matches!(run.job.plan.rules[rule].purpose, Purpose::Watch { .. });
    // A period counts only while the same condition is watched over the same sums, with no pause.
    let is_unbroken =
        run.catalog.rules[rule].were_kept() && scope.timing().start == run.job.settings.tick_from(run.resumed_at);
    let is_same = saved.matches[rule].is_some_and(|found| found.has_same_expression);
    alarm.since = alarm.since.filter(|_| is_unbroken && is_same);
    alarm
}

/// Whether a rule that starts cold answers its first tick even if no site joins then.
fn starts_unasked(scope: Scope, saved: &Saved, rule: usize, is_in_a_period: bool) -> bool {
    let base = saved.bases.get(rule);
    let has_base = base.is_some_and(|base| !base.is_zero());
    // A rule that counts from a later tick than the key's rows is first answered at a row of its own, as in a new job.
    let counts_afresh = scope.timing().skips_through.is_some() && !scope.run.job.settings.horizon.keeps_rows;
    // With no base to go by, the rows behind its last answer may have left with their sites.
    let may_be_stale = base.is_none() && saved.alarm(rule).is_some();
    let has_no_rows = counts_afresh && !has_base && !is_in_a_period && !may_be_stale;
    let is_unchanged = saved.matches[rule].is_some_and(|found| found.is_unchanged);
    let was_forgotten = saved.alarm(rule).is_none() && is_unchanged && !has_base;
    !has_no_rows && !was_forgotten
}

/// `coordinators` are those of one key, and at least one.
fn store_key(run: &Run, coordinators: &[(Topic, Box<Coordinator>)]) -> StoredKey {
    let job = &*run.job;
    let (topic, first) = &coordinators[0];
    let mut stored =
        StoredKey { key: StoredName { id: topic.key, text: first.key.to_string() }, ..StoredKey::default() };
    let mut holdings = Holdings::zero(&job.plan);
    for (topic, coordinator) in coordinators {
        let bundle = &run.bundles[topic.bundle];
        // The cache goes with the first alarm. A coordinator with none to store has heard no site, and needs no cache.
        let mut cache = Some(coordinator.to_cache());
        for (alarm, question) in coordinator.alarms.iter().zip(&bundle.questions).filter(|(alarm, _)| !alarm.is_blank())
        {
            let Alarm { latched, since, shown, reading, .. } = *alarm;
            let shown = shown.map(Into::into);
            stored.alarms.push(StoredAlarm {
                rule: question.rule,
                latched,
                since,
                shown,
                reading,
                cache: cache.take(),
            });
        }
        if job.settings.horizon.has_totals {
            for (part, totals) in coordinator.totals().iter().enumerate() {
                holdings.vectors[bundle.first_rule(part)] = as_change(totals);
            }
        }
    }
    if job.settings.horizon.has_totals {
        stored.base = holdings.store(&job.plan, &run.catalog);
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
