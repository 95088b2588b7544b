//! Pipes: a thread for each does the blocking, so that the reader can wait on all at once and be stopped.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::origin::Stream;
use crate::input::stopper::Stopper;
use crate::sync::lock;

const BLOCK_BYTES: usize = 64 << 10;
const QUEUED_BLOCKS: usize = 4;

pub(super) enum Arrival {
    Bytes(Vec<u8>),
    End,
    Failed(io::Error),
}

pub(in crate::input) struct Feed {
    arrivals: Receiver<Arrival>,
    silent_since: Arc<Mutex<Option<Instant>>>,
}

impl Feed {
    /// Reads what `open` gives.
    pub(in crate::input) fn start(
        stopper: &Stopper,
        open: impl FnOnce() -> io::Result<Stream> + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, arrivals) = sync_channel(QUEUED_BLOCKS);
        let silent_since = Arc::new(Mutex::new(Some(Instant::now())));
        let pump = Pump { sender, silent_since: silent_since.clone(), stopper: stopper.clone() };
        std::thread::Builder::new().name("input".into()).spawn(move || {
            let drained = open().and_then(|stream| pump.drain(stream));
            if !pump.stopper.is_stopped() {
                pump.send(drained.map_or_else(Arrival::Failed, |()| Arrival::End));
            }
        })?;
        Ok(Self { arrivals, silent_since })
    }

    /// A thread that was stopped sends no end, so that a half-written line cannot pass for the last one.
    pub(super) fn receive(&self, patience: Duration) -> Option<Arrival> {
        self.arrivals.recv_timeout(patience).ok()
    }

    /// Since when the thread has been waiting for its input. Waiting for room in the queue is not silence.
    pub(super) fn silent_since(&self) -> Option<Instant> {
        *lock(&self.silent_since)
    }
}

struct Pump {
    sender: SyncSender<Arrival>,
    silent_since: Arc<Mutex<Option<Instant>>>,
    stopper: Stopper,
}

impl Pump {
    fn send(&self, arrival: Arrival) -> bool {
        *lock(&self.silent_since) = None;
        let sent = self.sender.send(arrival).is_ok();
        *lock(&self.silent_since) = Some(Instant::now());
        self.stopper.bell.ring();
        sent
    }

    fn drain(&self, mut stream: Stream) -> io::Result<()> {
        let mut block = vec![0; BLOCK_BYTES];
        loop {
            match stream.read(&mut block) {
                Ok(count) if count > 0 && self.send(Arrival::Bytes(block[..count].to_vec())) => {}
                Ok(_) => return Ok(()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
}
