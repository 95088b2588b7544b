//! All that a host keeps for one site and key: its rows, and its place in each rule's protocol.

use serde::{Deserialize, Serialize};

use super::event::MonitorError;
use super::job::Job;
use super::label::Name;
use super::log::Log;
use super::site::{Context, Outbox, Site};
use super::sketcher::Sketcher;
use super::wire::{Command, encode_row};
use crate::Tick;
use crate::synopses::SynopsisError;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Role {
    site: Site,
    sketcher: Sketcher,
    /// The site as it was before the scan that may yet be undone.
    #[serde(skip)]
    saved: Option<Site>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Resident {
    pub(super) site: Name,
    pub(super) key: Name,
    pub(crate) log: Log,
    roles: Vec<Role>,
    /// The first row of no epoch yet, and the first that any rule still needs.
    unseen: u64,
    needed: u64,
    /// It has had rows since the last epoch opened.
    #[serde(skip)]
    pub(super) dirty: bool,
}

impl Resident {
    pub(super) fn new(job: &Job, site: Name, key: Name) -> Result<Self, SynopsisError> {
        let role = |rule| {
            Ok(Role {
                site: Site::new(&job.settings, rule),
                sketcher: Sketcher::new(rule, &job.settings)?,
                saved: None,
            })
        };
        let roles = job.plan.rules.iter().map(role).collect::<Result<_, SynopsisError>>()?;
        Ok(Self { site, key, log: Log::new(&job.plan), roles, unseen: 0, needed: 0, dirty: false })
    }

    pub(super) fn fits(&self, job: &Job) -> bool {
        self.roles.len() == job.plan.rules.len() && self.log.fits(&job.plan)
    }

    pub(super) fn role<'a>(
        &'a mut self,
        job: &'a Job,
        rule: usize,
    ) -> (&'a mut Site, &'a mut Option<Site>, Context<'a>) {
        let Role { site, sketcher, saved } = &mut self.roles[rule];
        let key = &self.key.text;
        (
            site,
            saved,
            Context {
                settings: &job.settings,
                rule: &job.plan.rules[rule],
                key,
                log: &self.log,
                events: &sketcher.events,
            },
        )
    }

    /// Runs the waves over an epoch, and returns how many rows it has.
    pub(super) fn open(&mut self, until: Tick) -> Result<u64, MonitorError> {
        let rows = self.unseen..self.log.row_at(until, self.unseen..self.log.end());
        self.unseen = rows.end;
        for sketcher in self.roles.iter_mut().map(|role| &mut role.sketcher).filter(|sketcher| !sketcher.is_empty()) {
            let fault = |tick, error: SynopsisError| MonitorError::BadRow {
                tick,
                site: self.site.to_string(),
                problem: error.to_string(),
            };
            for row in rows.clone() {
                let tick = self.log.tick(row);
                sketcher.add_row(tick, self.log.items(row)).map_err(|error| fault(tick, error))?;
            }
            sketcher.pass(until).map_err(|error| fault(until, error))?;
        }
        Ok(rows.end - rows.start)
    }

    /// Encodes an epoch's rows and lets go of them. Returns how many there were.
    pub(super) fn ship(&mut self, until: Tick, bytes: &mut Vec<u8>) -> u64 {
        let (rows, mut previous) = (self.unseen..self.log.row_at(until, self.unseen..self.log.end()), 0);
        for row in rows.clone() {
            let gap = self.log.tick(row) - std::mem::replace(&mut previous, self.log.tick(row));
            encode_row(gap, self.log.terms(row), self.log.items(row), bytes);
        }
        (self.unseen, self.needed) = (rows.end, rows.end);
        self.log.release(rows.end);
        rows.end - rows.start
    }

    /// Puts the rows of no epoch yet in order.
    pub(super) fn sort(&mut self) {
        self.log.sort_from(self.unseen);
    }

    /// Among many sites, each one's rows have left the cache before its turn comes.
    pub(super) fn prefetch(&self, rule: usize) {
        self.log.prefetch(self.roles[rule].site.window);
    }

    pub(super) fn next_row(&self) -> Tick {
        self.log.tick(self.unseen)
    }

    /// Undoes what a rule's site did from `commit` on, then has it obey a command at the tick before.
    pub(super) fn rewind(
        &mut self,
        job: &Job,
        rule: usize,
        commit: Tick,
        command: Option<(&Command, f64)>,
        outbox: &mut Outbox,
    ) {
        let (site, saved, at) = self.role(job, rule);
        if let Some(saved) = saved.take().filter(|_| site.frontier > commit) {
            *site = saved;
            site.advance(at, commit, &mut Outbox::default());
        }
        if let Some((command, share)) = command {
            site.handle(at, command, share, commit.saturating_sub(1), outbox);
        }
    }

    /// Runs a rule's site ahead. Returns the first tick that it did not reach, if it stopped short.
    pub(super) fn scan(&mut self, job: &Job, rule: usize, until: Tick, outbox: &mut Outbox) -> Option<Tick> {
        let (site, saved, at) = self.role(job, rule);
        if site.next_tick(at) >= until {
            return None;
        }
        *saved = Some(site.clone());
        site.advance(at, until, outbox)
    }

    /// Ends an epoch. Returns the next tick at which it has work, and the tick from which it can be forgotten.
    pub(super) fn settle(&mut self, job: &Job) -> (Tick, Tick) {
        let (mut next, mut forgettable, mut needed) = (Tick::MAX, 0, self.unseen);
        for rule in 0..self.roles.len() {
            self.roles[rule].sketcher.events.clear();
            let (site, saved, at) = self.role(job, rule);
            *saved = None;
            needed = needed.min(site.settle(at));
            (next, forgettable) = (next.min(site.next_tick(at)), forgettable.max(site.forgettable_from(&job.settings)));
            let sketcher = &self.roles[rule].sketcher;
            (next, forgettable) =
                (next.min(sketcher.next_change()), if sketcher.remembers() { Tick::MAX } else { forgettable });
        }
        self.needed = needed;
        self.log.release(needed);
        (next, forgettable)
    }

    /// Its state after the last epoch, without later rows. `None` if it has only later rows.
    pub(super) fn save(&self) -> Option<Vec<u8>> {
        let (site, key, roles) = (self.site.clone(), self.key.clone(), self.roles.clone());
        let settled = Self { site, key, roles, log: self.log.slice(self.needed..self.unseen), ..*self };
        postcard::to_stdvec(&settled).ok().filter(|_| self.unseen > 0)
    }
}
