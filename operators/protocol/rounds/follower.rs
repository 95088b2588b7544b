//! One worker's end of the rounds: it starts a host, and has it do as the driver says.

use std::sync::Arc;

use serde_bytes::ByteBuf;

use super::message::{Hello, Mailbox, Notice, Order, Start};
use super::roles::{Host, Protocol};
use crate::job::{Event, MonitorError};
use crate::snapshot::{Part, Past, Resumption, StoredSite, decode, encode};

pub(crate) struct Follower<P: Protocol> {
    job: Arc<P>,
    worker: usize,
    workers: usize,
    stage: Stage<P::Host>,
    /// The sites of earlier runs that are this worker's, whether or not anything is left of them.
    inherited: Vec<u64>,
    /// A task that has yet to have all its parcels, and the parcels so far. Either may come first.
    task: Option<P::Task>,
    parcels: Vec<ByteBuf>,
}

enum Stage<H> {
    /// Until the driver says to start.
    Waiting(Option<Arc<Resumption>>),
    Running(H),
    /// It has failed, or the job has finished.
    Stopped,
}

/// What an order leads to.
pub(crate) enum Response<Reply> {
    Nothing,
    Notice(Notice<Reply>),
    Events(Vec<Event>),
}

impl<P: Protocol> Follower<P> {
    pub(crate) fn new(job: Arc<P>, resumption: Option<Arc<Resumption>>, worker: usize, workers: usize) -> Self {
        Self {
            job,
            worker,
            workers,
            stage: Stage::Waiting(resumption),
            inherited: Vec::new(),
            task: None,
            parcels: Vec::new(),
        }
    }

    /// Whether rows have to be held back for now.
    pub(crate) fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting(_))
    }

    /// Its first notice.
    pub(crate) fn greet(&mut self) -> Notice<P::Reply> {
        self.hello().map_or_else(|error| self.fail(error), Notice::Hello)
    }

    fn hello(&mut self) -> Result<Hello, MonitorError> {
        let mut hello = Hello { fingerprint: self.job.fingerprint(), ..Hello::default() };
        let mut handed_in = Vec::new();
        if let Stage::Waiting(Some(resumption)) = &self.stage {
            self.inherited = resumption.roster_of(self.worker, self.workers)?;
            hello.snapshot = resumption.header().map(|header| header.hash());
            hello.roster.clone_from(&self.inherited);
            hello.lacks_through = resumption.lacks_through;
            if self.job.ships_rows() {
                handed_in = resumption.sites_of(self.worker);
            }
        }
        hello.sites = encode(&handed_in).into();
        Ok(hello)
    }

    /// Lets `enter` give the host some rows, and say whether they ask the job to halt. A stopped follower takes none.
    pub(crate) fn feed(
        &mut self,
        enter: impl FnOnce(&mut P::Host) -> Result<bool, MonitorError>,
    ) -> Option<Notice<P::Reply>> {
        debug_assert!(!self.is_waiting(), "rows would be lost");
        let Stage::Running(host) = &mut self.stage else { return None };
        match enter(host) {
            Ok(halts) => halts.then_some(Notice::Halt),
            Err(error) => Some(self.fail(error)),
        }
    }

    pub(crate) fn obey(&mut self, order: Order<P::Task>, mailbox: &mut Mailbox) -> Response<P::Reply> {
        let outcome = match order {
            Order::Start(start) => self.start(&start).map(|()| Response::Nothing),
            Order::Work(task) => {
                self.task = Some(task);
                self.work()
            }
            Order::Parcel(parcel) => {
                self.parcels.push(parcel);
                self.work()
            }
            Order::Save(header) => self.save(&header, mailbox),
            Order::Emit => Ok(Response::Events(mailbox.events.pop_front().unwrap_or_default())),
            Order::Finish => {
                self.stage = Stage::Stopped;
                Ok(Response::Events(vec![Event::Finished]))
            }
        };
        outcome.unwrap_or_else(|error| Response::Notice(self.fail(error)))
    }

    /// What it has to send to other followers, each with its worker.
    pub(crate) fn take_parcels(&mut self) -> Vec<(usize, Order<P::Task>)> {
        let Stage::Running(host) = &mut self.stage else { return Vec::new() };
        host.take_parcels().into_iter().map(|(worker, parcel)| (worker, Order::Parcel(parcel.into()))).collect()
    }

    /// Stops, and returns the notice that says why.
    pub(crate) fn fail(&mut self, error: MonitorError) -> Notice<P::Reply> {
        self.stage = Stage::Stopped;
        Notice::Failed(error)
    }

    fn start(&mut self, start: &Start) -> Result<(), MonitorError> {
        let Stage::Waiting(resumption) = &self.stage else { return Ok(()) };
        let past: Option<Past> = start.past.as_ref().map(|bytes| decode(bytes)).transpose()?;
        let handed_out: Vec<StoredSite> = decode(&start.sites)?;
        let mut sites: Vec<&StoredSite> = handed_out.iter().collect();
        if let Some(resumption) = resumption.as_ref().filter(|_| !self.job.ships_rows()) {
            sites.extend(resumption.sites_of(self.worker));
        }
        self.stage = Stage::Running(self.job.host(past.as_ref(), &sites)?);
        Ok(())
    }

    fn work(&mut self) -> Result<Response<P::Reply>, MonitorError> {
        let Stage::Running(host) = &mut self.stage else { return Ok(Response::Nothing) };
        let Some(task) = self.task.take_if(|task| P::parcels_for(task) <= self.parcels.len()) else {
            return Ok(Response::Nothing);
        };
        for parcel in self.parcels.drain(..P::parcels_for(&task)) {
            host.receive(&parcel)?;
        }
        let reply = host.work(task)?;
        Ok(Response::Notice(Notice::CheckIn(host.census().take_news(), reply)))
    }

    fn save(&mut self, header: &[u8], mailbox: &mut Mailbox) -> Result<Response<P::Reply>, MonitorError> {
        let Stage::Running(host) = &mut self.stage else { return Ok(Response::Nothing) };
        let mut roster: Vec<u64> = host.census().sites().chain(self.inherited.iter().copied()).collect();
        roster.sort_unstable();
        roster.dedup();
        let hub = if self.worker == 0 { mailbox.hubs.pop_front() } else { None };
        let part = Part {
            header: decode(header)?,
            index: Some(self.worker),
            roster,
            sites: host.save(),
            hub,
            whole_from: None,
        };
        Ok(Response::Events(vec![Event::Snapshot(part.seal())]))
    }
}
