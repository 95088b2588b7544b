//! The thread that reads an agent's rows, in whichever columns the hub's job needs.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread::JoinHandle;

use geomon::{Kind, Tick};

use crate::checkpoint::stored;
use crate::failure::Failure;
use crate::input::{Clock, InputOptions, Labelling, Origins, Reader, SitedRows, Stopper, Summary};
use crate::output::warn;
use crate::run::control::Control;

/// How many batches may wait for the worker. More would only be delay.
const QUEUE: usize = 2;

pub(super) type Columns = Arc<[(String, Kind)]>;

/// How to read for a job.
#[derive(Clone)]
pub(super) struct Order {
    pub options: InputOptions,
    pub columns: Columns,
}

pub(super) struct Delivery {
    pub columns: Columns,
    pub rows: SitedRows,
    /// No later row is before it.
    pub frontier: Tick,
    pub clock: Option<Clock>,
    /// The place after these rows, if the agent saves checkpoints.
    pub position: Option<stored::Reading>,
    pub read: Summary,
    pub origins: Origins,
}

pub(super) enum Parcel {
    Rows(Box<Delivery>),
    End,
    Failed(Failure),
}

pub(super) struct Supply {
    parcels: Receiver<Parcel>,
    orders: Sender<Order>,
    stopper: Stopper,
    thread: JoinHandle<()>,
}

impl Supply {
    /// `reader` has been started for `order`.
    pub(super) fn spawn(
        reader: Reader,
        order: Order,
        labelling: Labelling,
        saves: bool,
        control: Arc<Control>,
    ) -> Self {
        let (sender, parcels) = sync_channel(QUEUE);
        let (orders, inbox) = channel();
        let stopper = reader.stopper();
        control.enlist_reader(stopper.clone());
        let mut supplier = Supplier { reader, order, labelling, saves, orders: inbox, parcels: sender, control };
        let thread = std::thread::spawn(move || {
            match supplier.read_all() {
                // A reader that was stopped has not ended, and the hub must not hear that it has.
                Ok(()) if supplier.control.is_halting() => {}
                Ok(()) => supplier.send(Parcel::End),
                Err(failure) => supplier.send(Parcel::Failed(failure)),
            }
        });
        Self { parcels, orders, stopper, thread }
    }

    pub(super) fn take(&self) -> Option<Parcel> {
        self.parcels.try_recv().ok()
    }

    /// Has the rows after those that are on their way read otherwise.
    pub(super) fn order(&self, order: Order) {
        if self.orders.send(order).is_ok() {
            self.stopper.nudge();
        }
    }

    pub(super) fn stop(self) {
        self.stopper.stop();
        drop(self.parcels);
        self.thread.join().ok();
    }
}

struct Supplier {
    reader: Reader,
    /// What `reader` is reading for.
    order: Order,
    labelling: Labelling,
    saves: bool,
    orders: Receiver<Order>,
    parcels: SyncSender<Parcel>,
    control: Arc<Control>,
}

impl Supplier {
    fn read_all(&mut self) -> Result<(), Failure> {
        // This shows the hub that the agent has the job's columns, even if no row comes.
        self.deliver(self.labelling.no_rows(&self.reader));
        while let Some(rows) = self.labelling.next(&mut self.reader, 0)? {
            self.deliver(rows);
            if let Some(order) = self.orders.try_iter().last() {
                self.obey(order)?;
            }
        }
        // The last lines may all have been rejected.
        self.deliver(self.labelling.no_rows(&self.reader));
        Ok(())
    }

    /// A rule that names a column wrongly must not end every agent of the fleet.
    fn obey(&mut self, order: Order) -> Result<(), Failure> {
        match self.reader.reopen(&order.options, &self.labelling.columns(&order.columns)) {
            Ok(()) => self.order = order,
            Err(failure) => {
                warn(&format!("cannot read for the hub's new job, so this agent cannot count in it: {failure}"));
                self.reader.reopen(&self.order.options, &self.labelling.columns(&self.order.columns))?;
            }
        }
        self.deliver(self.labelling.no_rows(&self.reader));
        Ok(())
    }

    fn deliver(&self, rows: SitedRows) {
        self.send(Parcel::Rows(Box::new(Delivery {
            columns: self.order.columns.clone(),
            rows,
            frontier: self.reader.frontier(),
            clock: self.reader.clock(),
            position: self.saves.then(|| self.reader.position()),
            read: self.reader.summary(),
            origins: self.reader.origins(),
        })));
    }

    /// A worker that takes nothing more has stopped the reader.
    fn send(&self, parcel: Parcel) {
        self.parcels.send(parcel).ok();
        self.control.wake_workers();
    }
}
