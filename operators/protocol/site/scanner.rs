//! Runs a table's reporters over an epoch, on the guess that no coordinator will speak, and takes them back when one does.

use super::context::Outbox;
use super::state::Outlook;
use super::table::SiteTable;
use crate::Tick;
use crate::job::MonitorError;
use crate::protocol::agenda::Agenda;
use crate::protocol::wire::{Command, Directive, Scan, Topic, decode_share};
use crate::snapshot::StoredSite;

/// A site's first allowance is small, as its first reports are soon answered with a zone.
const FIRST_ALLOWANCE: u32 = 8;

pub(in crate::protocol) struct Scanner {
    /// Each key that is not open, by the next tick at which one of its sites has work.
    agenda: Agenda<u64>,
    /// The keys that take part in the open epoch.
    open: Vec<u64>,
}

impl Scanner {
    /// Any sites that the table starts with are looked at in the first epoch.
    pub(in crate::protocol) fn new(table: &SiteTable) -> Self {
        let mut agenda = Agenda::default();
        for &key in table.groups.keys() {
            agenda.set(key, 0);
        }
        Self { agenda, open: Vec::new() }
    }

    /// Scans a new epoch. All that was scanned before stands.
    pub(in crate::protocol) fn open(&mut self, table: &mut SiteTable, until: Tick) -> Result<Vec<Scan>, MonitorError> {
        self.settle(table);
        let start = std::mem::replace(&mut table.until, until);
        let mut scans = Vec::new();
        while let Some(key) = self.agenda.pop_before(until) {
            let Some(group) = table.groups.get_mut(&key) else { continue };
            group.is_open = true;
            self.open.push(key);
            for bundle in 0..table.run.bundles.len() {
                // Each site takes in its rows just before its first scan, which then finds them in the cache.
                let lead = if bundle == 0 { Lead::Opens } else { Lead::Replies(Vec::new()) };
                scans.extend(scan_first(table, Topic { key, bundle }, start, lead)?);
            }
        }
        // The hub counts the keys, once it hears of them.
        if table.run.timings.iter().all(|timing| until <= timing.start) {
            table.check_keys()?;
        }
        Ok(scans)
    }

    /// Goes back on some topics, and scans on from there.
    pub(in crate::protocol) fn redirect(
        &mut self,
        table: &mut SiteTable,
        directives: &[Directive],
    ) -> Result<Vec<Scan>, MonitorError> {
        let bundles = table.run.bundles.len();
        let mut scans = Vec::new();
        for directive in directives {
            let Topic { key, bundle } = directive.topic;
            let Some(group) = table.groups.get_mut(&key) else { continue };
            group.allowances.resize(bundles, None);
            *group.allowances.get_mut(bundle).ok_or(MonitorError::Damaged)? = Some(directive.allowance);
            // A command can give work to a key that had none in this epoch.
            if !group.is_open {
                group.is_open = true;
                self.open.push(key);
            }
            let replies = go_back(table, directive)?;
            let until = directive.horizon(table.until);
            scans.extend(scan(table, directive.topic, until, Lead::Replies(replies))?);
        }
        Ok(scans)
    }

    /// Ends the open epoch, lets go of the rows and sites that are no longer needed, and schedules the new rows.
    fn settle(&mut self, table: &mut SiteTable) {
        table.sort_touched(|state| self.agenda.bring_forward(state.key.id, state.next_row()));
        let until = table.until;
        for key in self.open.drain(..) {
            let mut wake = Tick::MAX;
            table.retain(key, |run, state| {
                let Outlook { next_tick, forgettable_from } = state.settle(run);
                let is_idle = next_tick == Tick::MAX;
                if is_idle && forgettable_from <= until {
                    return false;
                }
                wake = wake.min(if is_idle { forgettable_from } else { next_tick });
                true
            });
            // Every site of the key has been asked, so this also covers its new rows.
            self.agenda.set(key, wake);
        }
    }

    /// The table's sites as the last epoch left them, which then stands.
    pub(in crate::protocol) fn save(&mut self, table: &mut SiteTable) -> Vec<StoredSite> {
        self.settle(table);
        table.store()
    }
}

/// Rewinds a topic's sites, and has them obey any broadcast. Returns what each replied, in the order of their group.
fn go_back(table: &mut SiteTable, directive: &Directive) -> Result<Vec<Vec<u8>>, MonitorError> {
    let Directive { topic: Topic { key, bundle }, commit, ref broadcast, .. } = *directive;
    let run = &*table.run;
    let parts = &run.bundles[bundle].parts;
    let command =
        broadcast.as_ref().map(|broadcast| Command::decode(parts, &broadcast.body).ok_or(MonitorError::Damaged));
    let command = command.transpose()?;
    let addressed = broadcast.as_ref().map_or(&[][..], |broadcast| &broadcast.sites);

    let mut replies = Vec::new();
    for &place in table.groups.get(&key).map_or(&[][..], |group| &group.places) {
        let state = &mut table.states[place];
        state.rewind(run, bundle, commit);
        let index = addressed.binary_search_by_key(&state.site.id, |&(site, _)| site);
        replies.push(match (&command, index) {
            (Some(command), Ok(index)) => {
                state.obey(run, bundle, command, decode_share(addressed[index].1), commit.saturating_sub(1))
            }
            _ => Vec::new(),
        });
    }
    Ok(replies)
}

/// What comes before each site's scan.
enum Lead {
    /// It opens the epoch.
    Opens,
    /// What it has said already. The list may be empty.
    Replies(Vec<Vec<u8>>),
}

/// The first scan of an epoch that begins at `start`, which goes only as far as the hub has last advised.
fn scan_first(table: &mut SiteTable, topic: Topic, start: Tick, lead: Lead) -> Result<Option<Scan>, MonitorError> {
    let advised =
        table.groups.get(&topic.key).and_then(|group| group.allowances.get(topic.bundle)?.as_ref()?.first_stride);
    let until = advised.map_or(table.until, |stride| start.saturating_add(stride).min(table.until));
    let scanned = scan(table, topic, until, lead)?;
    if until == table.until {
        return Ok(scanned);
    }
    let scanned = scanned.unwrap_or_else(|| Scan::new(topic));
    Ok(Some(Scan { stopped: scanned.stopped.or(Some(until)), ..scanned }))
}

/// Runs a topic's sites up to `until`. Returns `None` if there is nothing to tell.
fn scan(table: &mut SiteTable, topic: Topic, until: Tick, lead: Lead) -> Result<Option<Scan>, MonitorError> {
    let Some(group) = table.groups.get_mut(&topic.key) else { return Ok(None) };
    let given = group.allowances.get_mut(topic.bundle).and_then(Option::as_mut);
    let allowance = given.as_ref().map_or(FIRST_ALLOWANCE, |given| given.reports.max(1));
    let mut least_left = allowance;
    let mut scan = Scan::new(topic);
    let mut outbox = Outbox::default();
    for (turn, &place) in group.places.iter().enumerate() {
        if let Some(&next) = group.places.get(turn + 1) {
            table.states[next].prefetch(&table.run, topic.bundle);
        }
        let state = &mut table.states[place];
        outbox.bytes.clear();
        match &lead {
            Lead::Opens => {
                let intake = state.open(&table.run, table.until)?;
                table.census.count_rows(intake.rows);
                table.census.count_shipping(intake.shipping_bytes);
            }
            Lead::Replies(replies) => outbox.bytes.extend(replies.get(turn).into_iter().flatten()),
        }
        outbox.allowance = Some(allowance);
        outbox.joins = false;
        // Nothing can stand beyond where one site has stopped, so the others need not go further.
        let limit = scan.stopped.unwrap_or(until);
        if let Some(stop) = state.scan(&table.run, topic.bundle, limit, &mut outbox).filter(|&stop| stop < limit) {
            scan.stopped = Some(stop);
        }
        least_left = least_left.min(outbox.allowance.unwrap_or(0));
        if outbox.joins && table.run.job.settings.keyed {
            scan.key = Some(state.key.text.clone());
        }
        if !outbox.bytes.is_empty() {
            scan.reports.push(state.sender, &outbox.bytes);
        }
    }
    if let Some(given) = given.filter(|given| given.runs_down) {
        given.reports = least_left.max(FIRST_ALLOWANCE);
    }
    Ok((scan.stopped.is_some() || !scan.reports.is_empty()).then_some(scan))
}
