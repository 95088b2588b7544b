//! Worker 0's part: it has hosts scan and deputies replay in turn, and puts what they find in order.

use std::sync::Arc;

use super::message::{Briefing, Docket, Heritage, Outcome, Reply, Task, deputy_of};
use crate::Tick;
use crate::job::MonitorError;
use crate::protocol::coordinator::minutes::Minutes;
use crate::protocol::rounds::{Digest, Hub, HubPast, Ledger, Told};
use crate::protocol::run::Run;
use crate::protocol::wire::{self, Directive};
use crate::snapshot::{Retained, Series, StoredHub, decode, encode};

pub(crate) struct Moderator {
    run: Arc<Run>,
    /// One for each deputy. Those are on the first workers.
    seats: Vec<Seat>,
    round: Round,
    /// The end of the open epoch, and what has been found in it.
    until: Tick,
    minutes: Minutes,
    /// From the last replay, for the next scan. With none, that scan opens the epoch.
    directives: Vec<Directive>,
    /// Whether any host had a scan, in the last round of scanning.
    has_scans: bool,
    told: Told,
    /// Every deputy's coordinators, from when they are asked for until the next epoch.
    stored: Option<StoredHub>,
}

#[derive(Clone, Default)]
struct Seat {
    docket: Docket,
    /// How many parcels other workers have sent it since its last replay.
    parcels: usize,
    /// Until its first round has ended.
    heritage: Option<Heritage>,
}

enum Round {
    Scanning,
    Replaying { digest: Digest, is_first: bool },
    Storing(Digest),
}

impl Moderator {
    pub(super) fn new(run: Arc<Run>, deputies: usize, past: Option<HubPast>) -> Self {
        let heritage = |deputy: usize| {
            let HubPast { stored, matches, .. } = past.as_ref()?;
            let own = part_of(stored, |key| deputy_of(key, deputies) == deputy);
            Some(Heritage { stored: encode(&own).into(), matches: matches.to_vec() })
        };
        Self {
            seats: (0..deputies).map(|deputy| Seat { heritage: heritage(deputy), ..Seat::default() }).collect(),
            round: Round::Scanning,
            until: 0,
            minutes: Minutes::new(&run),
            directives: Vec::new(),
            has_scans: false,
            told: Told::default(),
            stored: None,
            run,
        }
    }

    /// Whether the deputies have anything to do after a scan. In silence an epoch then takes one round, as at a hub.
    fn needs_replay(&self, ledger: &Ledger) -> bool {
        let is_any_due = self.seats.iter().any(|seat| seat.docket.next_due < self.until);
        self.has_scans || !self.directives.is_empty() || is_any_due || !ledger.has_told_origin(&self.told)
    }

    fn seat(&mut self, deputy: usize) -> Result<&mut Seat, MonitorError> {
        self.seats.get_mut(deputy).ok_or(MonitorError::Damaged)
    }
}

impl Hub<Task, Reply> for Moderator {
    fn open(&mut self, _ledger: &Ledger, until: Tick) {
        self.round = Round::Scanning;
        self.until = until;
        self.stored = None;
    }

    fn involves(&self, host: usize) -> bool {
        matches!(self.round, Round::Scanning) || host < self.seats.len()
    }

    fn task(&self, ledger: &Ledger, host: usize) -> Task {
        let briefing =
            |digest: &Digest| Briefing { digest: digest.clone(), heritage: self.seats[host].heritage.clone() };
        match &self.round {
            Round::Scanning => {
                let task = wire::Task::for_host(self.until, &self.directives, |site| ledger.may_host(host, site));
                Task::Scan { task, host }
            }
            Round::Replaying { digest, is_first } => Task::Replay {
                briefing: briefing(digest),
                opens_until: is_first.then_some(self.until),
                parcels: self.seats[host].parcels,
            },
            Round::Storing(digest) => Task::Store(briefing(digest)),
        }
    }

    fn hear(&mut self, ledger: &mut Ledger, host: usize, reply: Reply) -> Result<(), MonitorError> {
        match reply {
            Reply::Scanned(addressed) => {
                for deputy in addressed {
                    self.has_scans = true;
                    self.seat(deputy)?.parcels += usize::from(deputy != host);
                }
            }
            Reply::Replayed(outcome) => {
                let Outcome { directives, extract, docket } = *outcome;
                *self.seat(host)? = Seat { docket, ..Seat::default() };
                self.directives.extend(directives);
                self.minutes.add(&self.run, ledger, extract)?;
            }
            Reply::Stored(encoded) => {
                self.seat(host)?.heritage = None;
                add_part(self.stored.as_mut().ok_or(MonitorError::Damaged)?, decode(&encoded)?);
            }
        }
        Ok(())
    }

    fn conclude(&mut self, ledger: &mut Ledger) -> Result<Option<Tick>, MonitorError> {
        match self.round {
            Round::Scanning if self.needs_replay(ledger) => {
                let is_first = std::mem::take(&mut self.directives).is_empty();
                self.has_scans = false;
                self.round = Round::Replaying { digest: ledger.digest(&mut self.told), is_first };
                Ok(None)
            }
            Round::Replaying { .. } if !self.directives.is_empty() => {
                // Deputies reply in any order.
                self.directives.sort_unstable_by_key(|directive| directive.topic);
                self.round = Round::Scanning;
                Ok(None)
            }
            Round::Scanning | Round::Replaying { .. } => {
                let topics = self.seats.iter().map(|seat| seat.docket.topics).sum();
                self.minutes.end_epoch(&self.run, topics, ledger).map(|()| Some(self.until))
            }
            Round::Storing(_) => Ok(Some(ledger.now())),
        }
    }

    fn series(&self) -> &[Series] {
        &self.run.catalog.series
    }

    fn retained(&self) -> Option<Vec<Retained>> {
        Some(self.run.catalog.retained.clone())
    }

    fn gather(&mut self, ledger: &Ledger) -> bool {
        if self.stored.is_some() {
            return false;
        }
        self.stored = Some(StoredHub::default());
        self.round = Round::Storing(ledger.digest(&mut self.told));
        // That digest may have had a new origin, which only a replay acts on.
        for seat in &mut self.seats {
            seat.docket.next_due = 0;
        }
        true
    }

    /// In the order that a hub would have it.
    fn save(&mut self) -> StoredHub {
        let mut stored = self.stored.take().unwrap_or_default();
        stored.keys.sort_unstable_by_key(|key| key.key.id);
        for forgotten in stored.forgotten.iter_mut().chain(&mut stored.latched) {
            forgotten.sort_unstable();
        }
        stored
    }
}

/// What a hub has stored of some keys.
fn part_of(stored: &StoredHub, is_wanted: impl Fn(u64) -> bool) -> StoredHub {
    let wanted = |all: &Vec<(u64, usize)>| all.iter().copied().filter(|&(key, _)| is_wanted(key)).collect();
    StoredHub {
        keys: stored.keys.iter().filter(|key| is_wanted(key.key.id)).cloned().collect(),
        forgotten: stored.forgotten.each_ref().map(wanted),
        latched: stored.latched.as_ref().map(wanted),
        ..StoredHub::default()
    }
}

fn add_part(whole: &mut StoredHub, part: StoredHub) {
    whole.keys.extend(part.keys);
    for (all, own) in whole.forgotten.iter_mut().zip(part.forgotten) {
        all.extend(own);
    }
    if let Some(latched) = part.latched {
        whole.latched.get_or_insert_default().extend(latched);
    }
}
