//! Runs a monitor's rounds in memory, with no timely and no threads.

use std::sync::Arc;

use super::rounds::{Driver, Follower, Mailbox, Order, Protocol, Response};
use crate::Tick;
use crate::job::{Answer, Batch, Cost, Event, MonitorError, Saving, Snapshot};
use crate::snapshot::Resumption;

/// A monitor of either kind, whose hosts take their rows in batches.
pub(crate) trait Fed: Protocol {
    /// Takes the rows that pass the job's filter. None may lie before `timestamp`, or in an epoch that has been opened.
    fn enter(host: &mut Self::Host, batch: &Batch, timestamp: Tick) -> Result<(), MonitorError>;
}

/// Its workers take the sites in turn.
pub(crate) struct Simulator<P: Fed> {
    driver: Driver<P>,
    followers: Vec<Follower<P>>,
    mailbox: Mailbox,
    /// What the job has given so far, for the owner to take.
    pub(crate) answers: Vec<Answer>,
    pub(crate) snapshots: Vec<Snapshot>,
}

impl<P: Fed> Simulator<P> {
    pub(crate) fn new(job: &Arc<P>, resumption: Option<&Resumption>, workers: usize) -> Result<Self, MonitorError> {
        let resumption = resumption.map(|given| {
            let Resumption { parts, matches, lacks_through, .. } = given;
            let worker_of = Box::new(move |site| (site % workers as u64) as usize);
            Arc::new(Resumption {
                parts: parts.clone(),
                matches: matches.clone(),
                lacks_through: *lacks_through,
                worker_of,
            })
        });
        let mut driver = Driver::new(job.clone(), resumption.clone(), workers, Saving::default());
        let mut followers = Vec::new();
        for worker in 0..workers {
            let follower = followers.push_mut(Follower::new(job.clone(), resumption.clone(), worker, workers));
            driver.hear(worker, follower.greet());
        }
        let mut simulator =
            Self { driver, followers, mailbox: Mailbox::default(), answers: Vec::new(), snapshots: Vec::new() };
        simulator.advance(0)?;
        Ok(simulator)
    }

    pub(crate) fn cost(&self) -> Cost {
        self.driver.ledger().cost()
    }

    /// An error shows at the next advance.
    pub(crate) fn feed(&mut self, batch: &Batch) {
        let workers = self.followers.len() as u64;
        for (worker, follower) in self.followers.iter_mut().enumerate() {
            let own = (workers > 1).then(|| batch.filter(|_, site| site % workers == worker as u64));
            if let Some(notice) = follower.feed(|host| P::enter(host, own.as_ref().unwrap_or(batch), 0).map(|()| false))
            {
                self.driver.hear(worker, notice);
            }
        }
    }

    /// Answers the ticks before `until`, as one epoch.
    pub(crate) fn advance(&mut self, until: Tick) -> Result<(), MonitorError> {
        let mut parcels = Vec::new();
        loop {
            let orders = self.driver.poll(Some(until), &mut self.mailbox);
            if orders.is_empty() {
                return Ok(());
            }
            // As on a network, some parcels overtake the tasks that they are for, and some do not.
            let late = parcels.split_off(parcels.len() / 2);
            for (worker, order) in std::mem::take(&mut parcels).into_iter().chain(orders).chain(late) {
                self.deliver(worker, order)?;
                parcels.extend(self.followers[worker].take_parcels());
            }
        }
    }

    fn deliver(&mut self, worker: usize, order: Order<P::Task>) -> Result<(), MonitorError> {
        match self.followers[worker].obey(order, &mut self.mailbox) {
            Response::Nothing => {}
            Response::Notice(notice) => self.driver.hear(worker, notice),
            Response::Events(events) => self.keep(events)?,
        }
        Ok(())
    }

    fn keep(&mut self, events: Vec<Event>) -> Result<(), MonitorError> {
        for event in events {
            match event {
                Event::Answer(answer) => self.answers.push(answer),
                Event::Snapshot(snapshot) => self.snapshots.push(snapshot),
                Event::Failed(error) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Every worker's part of a snapshot of the job as it stands.
    #[cfg(test)]
    pub(crate) fn save(&mut self) -> Result<Vec<Snapshot>, MonitorError> {
        self.driver.request_save();
        self.advance(0)?;
        Ok(std::mem::take(&mut self.snapshots))
    }

    /// Runs a whole job, in epochs that each hold `epoch_rows()` rows and the rest of the last one's tick.
    pub(crate) fn run(
        mut self,
        batches: &[Batch],
        mut epoch_rows: impl FnMut() -> usize,
    ) -> Result<(Vec<Answer>, Cost), MonitorError> {
        let mut ticks: Vec<Tick> = batches.iter().flat_map(Batch::ticks).copied().collect();
        ticks.sort_unstable();
        let mut waiting = in_order_due(batches).into_iter().peekable();
        let mut answered = 0;
        while answered < ticks.len() {
            let end = ticks.len().min(answered + epoch_rows().max(1));
            let until = ticks[end - 1].saturating_add(1);
            while let Some((_, batch)) = waiting.next_if(|&(due, _)| due <= until) {
                self.feed(batch);
            }
            self.advance(until)?;
            answered = ticks.partition_point(|&tick| tick < until).max(end);
        }
        let cost = self.cost();
        Ok((self.answers, cost))
    }
}

/// Each batch with the tick by which it must be fed. That is as soon as any after it, since their order settles ties.
fn in_order_due(batches: &[Batch]) -> Vec<(Tick, &Batch)> {
    let mut due = Tick::MAX;
    let mut waiting = Vec::new();
    for batch in batches.iter().rev() {
        let assumed_from = batch.assumed.map(|(from, _)| from);
        let Some(first) = batch.ticks().iter().copied().chain(assumed_from).min() else { continue };
        due = due.min(first);
        waiting.push((due, batch));
    }
    waiting.reverse();
    waiting
}
