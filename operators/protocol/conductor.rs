//! Decides when the hub opens an epoch, saves and finishes, from the input's frontier and the hosts' notices.

use std::collections::VecDeque;
use std::sync::Arc;

use super::event::{Event, MonitorError};
use super::hub::Hub;
use super::job::Job;
use super::round::{Directive, Notice, Order};
use crate::Tick;

/// The steps that follow the end of the input.
#[derive(Clone, Copy, PartialEq)]
enum Closing {
    /// An empty round, to learn the last tick.
    Ask,
    /// The last tick is left out of the final snapshot, in case more of its rows come after a restart.
    AllButLast,
    Save,
    Last,
    Finish,
}

pub(crate) struct Conductor {
    hub: Hub,
    hosts: usize,
    snapshot_every: Option<u64>,
    saved_rows: u64,
    /// How many hosts have yet to check in, if a round is under way.
    awaited: Option<usize>,
    closing: Closing,
    halting: bool,
    failure: Option<MonitorError>,
    finished: bool,
    orders: Vec<(usize, Order)>,
}

impl Conductor {
    /// `saved` is given for a job that resumes, with the hub's state if any snapshot held it.
    pub(crate) fn new(job: Arc<Job>, hosts: usize, saved: Option<Option<&[u8]>>) -> Self {
        let (snapshot_every, mut hub) = (job.settings.snapshot_every, Hub::new(job));
        let failure =
            saved.and_then(|bytes| bytes.map_or(Err(MonitorError::Damaged), |bytes| hub.restore(bytes)).err());
        let (saved_rows, closing, orders) = (hub.cost().rows, Closing::Ask, Vec::new());
        Self {
            hub,
            hosts,
            snapshot_every,
            saved_rows,
            awaited: None,
            closing,
            halting: false,
            failure,
            finished: false,
            orders,
        }
    }

    /// The first tick that may yet be answered, until it has finished.
    pub(crate) fn unanswered(&self) -> Option<Tick> {
        (!self.finished).then(|| self.hub.now())
    }

    pub(crate) fn handle(&mut self, host: usize, notice: Notice) {
        match notice {
            _ if self.failure.is_some() => {}
            Notice::CheckIn(check_in) => {
                self.awaited = self.awaited.map(|awaited| awaited.saturating_sub(1));
                self.failure = self.hub.handle(host, check_in).err();
            }
            Notice::Failed(error) => self.failure = Some(error),
            Notice::Halt => self.halting = true,
        }
    }

    /// The orders to send now, each with its host. `said` gets the events for each order to emit some.
    /// `frontier` is the least tick that any host may yet get a row for.
    pub(crate) fn poll(&mut self, frontier: Option<Tick>, said: &mut VecDeque<Vec<Event>>) -> Vec<(usize, Order)> {
        if self.awaited == Some(0) && self.failure.is_none() {
            self.awaited = None;
            match self.hub.conclude() {
                Ok(directives) if directives.is_empty() => self.emit(said),
                Ok(directives) => self.direct(&directives),
                Err(error) => self.failure = Some(error),
            }
        }
        if let Some(error) = self.failure.clone().filter(|_| !self.finished) {
            self.hub.events = vec![Event::Failed(error)];
            self.emit(said);
            self.finish();
        }
        while self.awaited.is_none() && !self.finished {
            let (now, last) = (self.hub.now(), self.hub.latest());
            if self.snapshot_every.is_some_and(|every| self.hub.cost().rows - self.saved_rows >= every.max(1))
                && self.closing == Closing::Ask
            {
                self.save();
            }
            match (frontier, self.closing) {
                (Some(frontier), _) if frontier > now => self.open(frontier),
                // A halt also starts with an empty round, which reports the cost so far.
                (Some(_), Closing::Ask) if !self.halting => break,
                (_, Closing::Ask) => {
                    self.closing = Closing::AllButLast;
                    self.open(now);
                }
                _ if self.halting => {
                    self.save();
                    self.finish();
                }
                (_, Closing::AllButLast) => {
                    self.closing = Closing::Save;
                    last.filter(|&last| last > now && self.snapshot_every.is_some())
                        .into_iter()
                        .for_each(|last| self.open(last));
                }
                (_, Closing::Save) => {
                    self.closing = Closing::Last;
                    self.save();
                }
                (_, Closing::Last) => {
                    self.closing = Closing::Finish;
                    last.filter(|&last| last >= now).into_iter().for_each(|last| self.open(last + 1));
                }
                (_, Closing::Finish) => self.finish(),
            }
        }
        std::mem::take(&mut self.orders)
    }

    fn emit(&mut self, said: &mut VecDeque<Vec<Event>>) {
        said.push_back(std::mem::take(&mut self.hub.events));
        self.orders.push((0, Order::Emit));
    }

    fn open(&mut self, until: Tick) {
        self.hub.open(until);
        self.awaited = Some(self.hosts);
        self.orders.extend((0..self.hosts).map(|host| (host, Order::Open { until })));
    }

    /// Each host hears only of its own sites, and gets no command that is for none of them.
    fn direct(&mut self, directives: &[Directive]) {
        self.awaited = Some(self.hosts);
        for host in 0..self.hosts {
            let mut own = directives.to_vec();
            for directive in &mut own {
                directive
                    .broadcast
                    .iter_mut()
                    .for_each(|broadcast| broadcast.sites.retain(|&(site, _)| self.hub.is_home(site, host)));
                directive.broadcast.take_if(|broadcast| broadcast.sites.is_empty());
            }
            self.orders.push((host, Order::Continue(own)));
        }
    }

    fn save(&mut self) {
        if self.snapshot_every.is_some() {
            let mut state = self.hub.save();
            self.saved_rows = self.hub.cost().rows;
            self.orders.extend((0..self.hosts).map(|host| (host, Order::Save(state.take()))));
        }
    }

    fn finish(&mut self) {
        self.finished = true;
        self.orders.extend((0..self.hosts).map(|host| (host, Order::Finish)));
    }
}
