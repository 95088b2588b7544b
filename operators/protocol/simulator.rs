//! Runs the protocol in memory, with no timely and no threads.

use std::sync::Arc;

use super::batch::Batch;
use super::event::{Answer, Cost, Event, MonitorError};
use super::host::Host;
use super::hub::Hub;
use super::job::Job;
use crate::Tick;

pub(crate) struct Simulator {
    job: Arc<Job>,
    pub(crate) hosts: Vec<Host>,
    pub(crate) hub: Hub,
}

impl Simulator {
    pub(crate) fn new(job: Arc<Job>, hosts: usize) -> Self {
        Self { hosts: (0..hosts).map(|_| Host::new(job.clone())).collect(), hub: Hub::new(job.clone()), job }
    }

    /// Hosts take the sites in turn.
    pub(crate) fn feed(&mut self, batch: &Batch) -> Result<(), MonitorError> {
        if let [only] = &mut self.hosts[..] {
            return batch.enter(&self.job, only, 0);
        }
        let count = self.hosts.len() as u64;
        (0..)
            .zip(&mut self.hosts)
            .try_for_each(|(index, host)| batch.filter(|_, site| site % count == index).enter(&self.job, host, 0))
    }

    /// Answers the ticks before `until`, as one epoch.
    pub(crate) fn advance(&mut self, until: Tick) -> Result<Vec<Answer>, MonitorError> {
        self.hub.open(until);
        let mut directives = Vec::new();
        loop {
            for (index, host) in self.hosts.iter_mut().enumerate() {
                self.hub
                    .handle(index, if directives.is_empty() { host.open(until)? } else { host.resume(&directives)? })?;
            }
            directives = self.hub.conclude()?;
            if directives.is_empty() {
                let answer = |event| if let Event::Answer(answer) = event { Some(answer) } else { None };
                return Ok(self.hub.events.drain(..).filter_map(answer).collect());
            }
        }
    }

    /// Runs a whole job, in epochs that each hold `epoch_rows()` rows and the rest of the last one's tick.
    pub(crate) fn run(
        mut self,
        batches: &[Batch],
        mut epoch_rows: impl FnMut() -> usize,
    ) -> Result<(Vec<Answer>, Cost), MonitorError> {
        let mut ticks: Vec<Tick> = batches.iter().flat_map(Batch::ticks).copied().collect();
        ticks.sort_unstable();
        let mut waiting: Vec<(Tick, &Batch)> =
            batches.iter().filter_map(|batch| Some((*batch.ticks().iter().min()?, batch))).collect();
        // A batch is due as soon as any after it is, since the order of batches settles ties.
        (1..waiting.len()).rev().for_each(|index| waiting[index - 1].0 = waiting[index - 1].0.min(waiting[index].0));
        let (mut answers, mut waiting, mut next) = (Vec::new(), waiting.into_iter().peekable(), 0);
        while next < ticks.len() {
            let until = ticks[(next + epoch_rows().max(1)).min(ticks.len()) - 1].saturating_add(1);
            while let Some((_, batch)) = waiting.next_if(|&(first, _)| first <= until) {
                self.feed(batch)?;
            }
            answers.extend(self.advance(until)?);
            next = ticks.partition_point(|&tick| tick < until).max(next + 1);
        }
        Ok((answers, self.hub.cost()))
    }
}
