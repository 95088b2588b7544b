//! The thread that reads, and deals each batch to the workers.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use geomon::{Monitor, Tick};

use super::control::Control;
use super::gauges::Gauges;
use super::portion::Portion;
use super::saver::Saver;
use super::stride::{Stride, Windows};
use crate::failure::Failure;
use crate::input::{Labelling, Reader, SitedRows};
use crate::job::Seat;

/// How many batches may wait for a worker. With the workers' own limit, this is what keeps memory flat.
const QUEUE: usize = 2;
/// Finished files are read further ahead, so that reading goes on through a busy spell. A checkpoint would have to hold
/// all those rows, and on live input they would only be delay.
const LONG_QUEUE: usize = 24;

pub(super) enum Parcel {
    /// `rows` counts all workers' rows, and no later one is before `frontier`.
    Rows {
        portion: Portion,
        rows: usize,
        frontier: Tick,
    },
    End,
    /// The input has not ended, but no more is read.
    Halt,
    /// No more can be read. The rows so far are answered before the job fails.
    Failed(Failure),
}

pub(super) struct Feeder {
    pub reader: Reader,
    pub labelling: Labelling,
    /// The places of the columns from which percentiles are tracked, if any are.
    pub tracked_columns: Option<Arc<[usize]>>,
    /// The monitor whose keys are computed here, to spare a lone worker.
    pub keyer: Option<Monitor>,
    pub seat: Seat,
    /// A job with a step is to need little memory, so it does not read far ahead.
    pub has_step: bool,
    pub windows: Windows,
    pub control: Arc<Control>,
    pub gauges: Arc<Gauges>,
    pub saver: Option<Arc<Saver>>,
}

/// One for each worker.
type Senders = [SyncSender<Parcel>];

impl Feeder {
    /// Gives each worker's parcels. `backlog` holds the rows that a checkpoint had read and not answered.
    pub(super) fn spawn(mut self, backlog: Vec<SitedRows>) -> Vec<Receiver<Parcel>> {
        // A grouped job's rows are read much faster than they are answered, so a long queue would only be full.
        let queue = if self.reads_ahead() && self.windows != Windows::Grouped { LONG_QUEUE } else { QUEUE };
        let (senders, receivers): (Vec<_>, _) = (0..self.seat.workers).map(|_| sync_channel(queue)).unzip();
        self.gauges.update(&self.reader);
        std::thread::spawn(move || match self.feed(backlog, &senders) {
            Ok(()) if self.control.is_halting() => self.send(&senders, |_| Parcel::Halt),
            Ok(()) => self.send(&senders, |_| Parcel::End),
            Err(failure) => self.send(&senders, |_| Parcel::Failed(failure.clone())),
        });
        receivers
    }

    fn reads_ahead(&self) -> bool {
        !self.reader.is_live() && self.saver.is_none() && !self.has_step
    }

    fn feed(&mut self, backlog: Vec<SitedRows>, senders: &Senders) -> Result<(), Failure> {
        for rows in backlog {
            self.deal(self.portion(rows), 0, senders);
        }
        let mut reached = self.reader.frontier();
        self.deal(Portion::no_rows(), reached, senders);
        let outcome = self.read_all(&mut reached, senders);
        // However reading has ended, the rows so far are to be answered.
        self.deal(Portion::no_rows(), reached, senders);
        outcome
    }

    /// `reached` follows the frontier of the rows that have been dealt, which the workers may not have been told.
    fn read_all(&mut self, reached: &mut Tick, senders: &Senders) -> Result<(), Failure> {
        let known_sites = self.labelling.known_sites(&self.reader);
        let mut stride = self.reads_ahead().then(|| Stride::new(known_sites, self.windows));
        let mut told = *reached;
        let mut rows_since_told = 0;
        while let Some(rows) = self.labelling.next(&mut self.reader, self.seat.process)? {
            // The rest of the process must know of rows before any worker can answer them.
            self.gauges.update(&self.reader);
            if let Some(saver) = &self.saver {
                saver.note_read(rows.clone(), self.reader.position());
            }
            let rows_to_wait_for = stride.as_mut().map_or(0, |stride| stride.after(&rows));
            let portion = self.portion(rows);
            *reached = self.reader.frontier();
            rows_since_told += portion.rows();
            if rows_since_told >= rows_to_wait_for {
                told = *reached;
                rows_since_told = 0;
            }
            self.deal(portion, told, senders);
        }
        self.gauges.update(&self.reader);
        Ok(())
    }

    fn portion(&self, rows: SitedRows) -> Portion {
        Portion::new(rows, self.tracked_columns.as_deref(), self.keyer.as_ref())
    }

    fn deal(&self, whole: Portion, frontier: Tick, senders: &Senders) {
        let rows = whole.rows();
        self.send(senders, |worker| {
            let portion = match self.seat.workers {
                1 => whole.clone(),
                _ => whole.of_sites(|site| self.seat.worker_of(site) == worker),
            };
            Parcel::Rows { portion, rows, frontier }
        });
    }

    /// A worker that has finished takes nothing more, and has stopped the reader.
    fn send(&self, senders: &Senders, parcel: impl Fn(usize) -> Parcel) {
        for (worker, sender) in senders.iter().enumerate() {
            let _ = sender.send(parcel(worker));
            self.control.wake_workers();
        }
    }
}
