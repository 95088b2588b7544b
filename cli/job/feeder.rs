//! The thread that reads, and deals each batch to the workers.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use geomon::{Batch, Tick};

use super::process::{Process, lock};
use super::source::Source;
use crate::failure::Failure;
use crate::input::Clock;

/// How many batches may wait for a worker. With the workers' own limit, this is what keeps memory flat.
const QUEUE: usize = 2;
/// Finished files are read further ahead, so that reading goes on through a busy spell. A checkpoint would have to hold
/// all those rows, and on live input they would only be delay.
const LONG_QUEUE: usize = 24;

pub(super) enum Parcel {
    /// `rows` counts all workers' rows, and `frontier` is the least tick of any later one.
    Rows {
        batch: Arc<Batch>,
        rows: usize,
        frontier: Tick,
    },
    End,
    /// The input has not ended, but no more is read.
    Halt,
    /// No more can be read. The rows so far are answered before the job fails.
    Failed(Failure),
}

/// `backlog` holds the rows that a checkpoint had read and not answered.
pub(super) fn spawn(process: Arc<Process>, source: Source, backlog: Vec<Batch>) -> Vec<Receiver<Parcel>> {
    let queue = if source.reader.is_live() || process.checkpoints.is_some() { QUEUE } else { LONG_QUEUE };
    let (senders, receivers) = (0..process.seat.workers).map(|_| sync_channel(queue)).unzip();
    let (mut feeder, backlog) =
        (Feeder { process, source, senders }, Vec::from_iter(backlog.into_iter().map(Arc::new)));
    // A peer's halt can ask for a checkpoint before the thread has run, and that must not lose our place.
    feeder.note(&backlog);
    std::thread::spawn(move || {
        if let Err(failure) = feeder.run(backlog) {
            feeder.send(|_| Parcel::Failed(failure.clone()));
        }
    });
    receivers
}

struct Feeder {
    process: Arc<Process>,
    source: Source,
    senders: Vec<SyncSender<Parcel>>,
}

impl Feeder {
    fn run(&mut self, backlog: Vec<Arc<Batch>>) -> Result<(), Failure> {
        for batch in &backlog {
            self.deal(batch, 0);
        }
        self.deal(&Arc::new(Batch::new(Vec::new(), Vec::new(), Vec::new())), self.source.bookmark.frontier);
        while let Some(batch) = self.source.next()?.map(Arc::new) {
            self.note(std::slice::from_ref(&batch));
            self.deal(&batch, self.source.bookmark.frontier);
        }
        self.note(&[]);
        self.send(|_| if self.process.is_halting() { Parcel::Halt } else { Parcel::End });
        Ok(())
    }

    /// Tells the rest of the process what has been read, before any worker can answer it.
    fn note(&self, batches: &[Arc<Batch>]) {
        let (process, source, summary) = (&self.process, &self.source, self.source.reader.summary());
        source.bookmark.clock.inspect(|&clock| _ = process.clock.set(clock));
        process.checkpoints.iter().for_each(|checkpoints| checkpoints.read(batches, &source.bookmark));
        process.progress.get().inspect(|progress| progress.set(summary.rows, source.bytes_read));
        if let Some(metrics) = &process.metrics {
            metrics.set_rows(summary.rows, summary.rejected_rows);
            let seconds = |tick: Tick| (tick as i128 - (1 << 63)) as f64 / 1e9;
            for (name, latest) in source.reader.input_names().iter().zip(&source.latest) {
                latest.inspect(|&tick| {
                    metrics.heard_from(name, (source.bookmark.clock != Some(Clock::Rows)).then(|| seconds(tick)))
                });
            }
        }
        *lock(&process.read) = summary;
    }

    fn deal(&self, batch: &Arc<Batch>, frontier: Tick) {
        let (seat, rows) = (self.process.seat, batch.ticks().len());
        self.send(|worker| {
            let own = || Arc::new(batch.filter(|_, site| seat.worker_of(site) == worker));
            Parcel::Rows { batch: if seat.workers == 1 { batch.clone() } else { own() }, rows, frontier }
        });
    }

    /// A worker that has finished takes nothing more, and has stopped the reader.
    fn send(&self, parcel: impl Fn(usize) -> Parcel) {
        for (worker, sender) in self.senders.iter().enumerate() {
            let _ = sender.send(parcel(worker));
            self.process.wake_workers();
        }
    }
}
