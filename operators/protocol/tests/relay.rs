//! A job of either kind in the simulator, run in one go or in legs.

use std::sync::Arc;

use rand::RngExt;

use crate::protocol::{Fed, GroupJob, Simulator, SpreadJob};
use crate::snapshot::Part;
use crate::testing::{Reading, Rng, Stream};
use crate::{Answer, Batch, Cost, Monitor, Resume, Snapshot, Tick};

/// One host, and one tick at a time.
pub(in crate::protocol) fn lock_step(monitor: &Monitor, rows: &[Batch]) -> (Vec<Answer>, Cost) {
    match GroupJob::of(&monitor.job) {
        Some(job) => Simulator::new(&job, None, 1).unwrap().run(rows, || 1).unwrap(),
        None => Simulator::new(&monitor.job, None, 1).unwrap().run(rows, || 1).unwrap(),
    }
}

/// A job that is stopped and resumed again and again, each time on another number of workers.
pub(in crate::protocol) struct Relay<'a> {
    stream: &'a Stream,
    pub(in crate::protocol) now: Tick,
    pub(in crate::protocol) parts: Vec<Snapshot>,
    pub(in crate::protocol) answers: Vec<Answer>,
    pub(in crate::protocol) cost: Cost,
}

impl<'a> Relay<'a> {
    pub(in crate::protocol) fn new(stream: &'a Stream) -> Self {
        Self { stream, now: 0, parts: Vec::new(), answers: Vec::new(), cost: Cost::default() }
    }

    pub(in crate::protocol) fn end(&self) -> Tick {
        self.stream.rows[self.stream.rows.len() - 1].tick + 1
    }

    pub(in crate::protocol) fn resume(&self) -> Resume {
        Resume::new(self.parts.iter().map(|part| Snapshot::from_bytes(&part.to_bytes()).unwrap()).collect(), |_| 0)
    }

    /// Runs from the last snapshot, if any, to the next. Later rows are fed too, and must be left out of it.
    pub(in crate::protocol) fn run(
        &mut self,
        monitor: &Monitor,
        resume: Resume,
        rows: &[Reading],
        until: Tick,
        rng: &mut Rng,
    ) {
        let monitor = if self.parts.is_empty() { monitor.clone() } else { monitor.resume_with(resume).unwrap() };
        let rows = self.stream.batch(&monitor, rows).filter(|tick, _| tick >= self.now);
        self.now = until;
        let workers = rng.random_range(1..4);
        match (GroupJob::of(&monitor.job), SpreadJob::of(&monitor.job, workers)) {
            (Some(job), _) => self.simulate(&job, &monitor, &rows, workers),
            (_, Some(job)) => self.simulate(&job, &monitor, &rows, workers),
            (None, None) => self.simulate(&monitor.job, &monitor, &rows, workers),
        }
    }

    /// The same with the stream's own rows, and with any changes allowed.
    pub(in crate::protocol) fn run_on(&mut self, monitor: &Monitor, until: Tick, rng: &mut Rng) {
        self.run(monitor, self.resume().allow_changes(), &self.stream.rows, until, rng);
    }

    /// Runs to the end in random legs, after each of which it may [chill](Self::chill).
    pub(in crate::protocol) fn finish(mut self, monitor: &Monitor, chance_of_cold: f64, rng: &mut Rng) -> Self {
        while self.now < self.end() {
            self.run_on(monitor, self.next_stop(rng), rng);
            if rng.random_bool(chance_of_cold) {
                self.chill();
            }
        }
        self
    }

    fn simulate<P: Fed>(&mut self, job: &Arc<P>, monitor: &Monitor, rows: &Batch, workers: usize) {
        let mut simulator = Simulator::new(job, monitor.resumption.as_deref(), workers).unwrap();
        simulator.feed(rows);
        simulator.advance(self.now).unwrap();
        self.parts = simulator.save().unwrap();
        self.answers.append(&mut simulator.answers);
        self.cost = simulator.cost();
    }

    /// A later tick to stop at, or sometimes the same one again.
    pub(in crate::protocol) fn next_stop(&self, rng: &mut Rng) -> Tick {
        let step = if rng.random_bool(0.15) { 0 } else { rng.random_range(1..self.end() / 3) };
        self.end().min(self.now + step)
    }

    /// Makes the snapshot that of another build.
    pub(in crate::protocol) fn chill(&mut self) {
        for snapshot in &mut self.parts {
            let mut part = Part::unseal(snapshot).unwrap();
            part.header.cache_stamp = Some(0);
            *snapshot = part.seal();
        }
    }
}
