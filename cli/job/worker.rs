//! One worker's loop: it feeds its share of the rows to the dataflow, and handles what comes out.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use geomon::timely::dataflow::channels::pact::Pipeline;
use geomon::timely::dataflow::operators::{Operator, Probe};
use geomon::timely::dataflow::{InputHandleVec, ProbeHandle};
use geomon::timely::scheduling::Activator;
use geomon::timely::worker::Worker;
use geomon::{Batch, Event, Tick};

use super::feeder::Parcel;
use super::notes::{Note, Notes, Totals};
use super::process::{Process, lock};
use super::sink::Sink;
use crate::failure::Failure;
use crate::serve::metrics::Metrics;

/// How many check-ins the input may be ahead of the answers. Timely's own queues have no bound.
const LEAD: usize = 4;
/// Live input is checked in without delay once it has this many rows.
const FULL_BATCH: usize = 16_384;
/// How long a halt or a failure waits for the rows already read to be answered, which a silent peer can prevent.
const HALT_GRACE: Duration = Duration::from_secs(1);

/// Returns the sink on the worker that has one.
pub(super) fn run(process: &Arc<Process>, timely: &mut Worker) -> Result<Option<Sink>, Failure> {
    let (local, mut notes) = (timely.index() % process.seat.workers, Notes::new(timely));
    let started = process.start(agree_on_checkpoint(process, timely, &mut notes, local == 0)?)?;
    let mut sink = (timely.index() == 0).then(|| Sink::open(process.clone(), started.output_length)).transpose()?;

    let (mut input, probe, said) = (InputHandleVec::new(), ProbeHandle::new(), Rc::new(RefCell::new(VecDeque::new())));
    let heard = said.clone();
    let activator = timely.dataflow(|scope| {
        let batches = input.to_stream(scope);
        let activator = scope.activator_for([&scope.addr()[..], &[batches.name().node]].concat().into());
        started.engine.build(batches).probe_with(&probe).sink(Pipeline, "Events", move |(events, _)| {
            events.for_each(|_, events| heard.borrow_mut().extend(events.drain(..)));
        });
        activator
    });
    // Only check-ins that cross a network are worth delaying.
    let delay = if started.is_live && process.seat.processes > 1 { process.job.run.max_delay } else { Duration::ZERO };
    let mut inlet = lock(&started.parcels)[local].take().map(|parcels| Inlet::new(input, activator, parcels, delay));
    let (mut clock_unsaid, mut finished) = (local == 0, false);
    while !finished || timely.has_dataflows() {
        let answered = probe.with_frontier(|frontier| frontier.first().copied()).unwrap_or(Tick::MAX);
        let wait = inlet.as_mut().and_then(|inlet| inlet.feed(answered, process.is_halting()));
        // The first worker is the one that prints, so it knows when that is done.
        let failure = inlet.as_mut().filter(|_| local == 0).and_then(Inlet::due_failure);
        if let Some(&clock) = process.clock.get().filter(|_| clock_unsaid) {
            notes.say(Note::Clock(clock));
            clock_unsaid = false;
        }
        timely.step_or_park(if failure.is_some() { Some(Duration::ZERO) } else { wait });

        for note in notes.take(|_| true) {
            match (note, &process.checkpoints, &mut sink) {
                (Note::Clock(clock), ..) => _ = process.clock.set(clock),
                (Note::Saved { process: peer, sequence }, Some(checkpoints), _) if local == 0 => {
                    checkpoints.confirm(peer, sequence)?
                }
                (Note::Totals(totals), _, Some(sink)) => sink.totals.push(totals),
                _ => {}
            }
        }
        // An answer cannot be printed before some process has said how its tick is spelled.
        let is_ready = |event: &mut Event| process.clock.get().is_some() || !Sink::needs_clock(event);
        while let Some(event) = said.borrow_mut().pop_front_if(is_ready) {
            match (event, &process.checkpoints) {
                (Event::Snapshot(snapshot), Some(checkpoints)) => {
                    let output_length = sink.as_mut().map(Sink::sync).transpose()?;
                    let standing = || process.metrics.as_ref().map(Metrics::standing).unwrap_or_default();
                    let saved = checkpoints.give(local, snapshot, output_length.map(|length| (length, standing())))?;
                    saved.inspect(|&sequence| notes.say(Note::Saved { process: process.seat.process, sequence }));
                }
                (Event::Finished, _) => {
                    process.stop_reading();
                    if local == 0 {
                        let (read, socket_bytes) = (lock(&process.read), process.control.socket_bytes());
                        notes.say(Note::Totals(Totals {
                            rows: read.rows,
                            rejected_rows: read.rejected_rows,
                            socket_bytes,
                            halted: process.is_halting(),
                        }));
                    }
                    notes.close();
                    (inlet, finished) = (None, true);
                }
                (event, _) => sink.iter_mut().try_for_each(|sink| sink.handle(&event))?,
            }
        }
        sink.iter_mut().try_for_each(Sink::flush)?;
        failure.map_or(Ok(()), Err)?;
        if let Some(checkpoints) = process.checkpoints.as_ref().filter(|_| said.borrow().is_empty()) {
            checkpoints.answered(local, answered);
        }
    }
    Ok(sink)
}

/// The latest checkpoint that every process has.
fn agree_on_checkpoint(
    process: &Process,
    timely: &mut Worker,
    notes: &mut Notes,
    speaks: bool,
) -> Result<Option<u64>, Failure> {
    let Some(checkpoints) = &process.checkpoints else { return Ok(None) };
    if speaks {
        notes.say(Note::Holds(checkpoints.sequences()?));
    }
    let mut held = Vec::new();
    while held.len() < process.seat.processes {
        timely.step_or_park(None);
        let lists = notes.take(|note| matches!(note, Note::Holds(_))).into_iter();
        held.extend(lists.filter_map(|note| if let Note::Holds(sequences) = note { Some(sequences) } else { None }));
    }
    checkpoints.latest_common(&held)
}

/// Moves parcels into the dataflow, no faster than it answers them.
struct Inlet {
    /// `None` once the input has ended.
    input: Option<InputHandleVec<Tick, Arc<Batch>>>,
    /// Has the input count a batch as sent in the step that consumes it. The two counts then cancel, where otherwise
    /// each batch between check-ins would cost a progress message to every peer.
    activator: Activator,
    parcels: Receiver<Parcel>,
    delay: Duration,
    /// How far the input could advance, how many rows that would check in, and when it last did.
    frontier: Tick,
    gathered: usize,
    checked_in: Option<Instant>,
    unanswered: VecDeque<Tick>,
    halt_by: Option<Instant>,
    failure: Option<Failure>,
}

impl Inlet {
    fn new(
        input: InputHandleVec<Tick, Arc<Batch>>,
        activator: Activator,
        parcels: Receiver<Parcel>,
        delay: Duration,
    ) -> Self {
        Self {
            input: Some(input),
            activator,
            parcels,
            delay,
            frontier: 0,
            gathered: 0,
            checked_in: None,
            unanswered: VecDeque::new(),
            halt_by: None,
            failure: None,
        }
    }

    fn due_failure(&mut self) -> Option<Failure> {
        self.failure.take_if(|_| self.halt_by.is_none())
    }

    /// Returns how long it can wait before it is called again, if not for ever.
    fn feed(&mut self, answered: Tick, halting: bool) -> Option<Duration> {
        let input = self.input.as_mut()?;
        while self.unanswered.pop_front_if(|&mut tick| tick <= answered).is_some() {}
        let mut busy = false;
        match (self.unanswered.len() < LEAD || halting).then(|| self.parcels.try_recv().ok()).flatten() {
            Some(Parcel::Rows { batch, rows, frontier }) => {
                input.send_batch(&mut vec![batch]);
                self.activator.activate();
                (self.frontier, self.gathered, busy) = (self.frontier.max(frontier), self.gathered + rows, true);
            }
            Some(Parcel::End) => {
                self.input = None;
                return Some(Duration::ZERO);
            }
            Some(Parcel::Halt) => self.halt_by = Some(Instant::now() + HALT_GRACE),
            Some(Parcel::Failed(failure)) => {
                (self.halt_by, self.failure) = (Some(Instant::now() + HALT_GRACE), Some(failure))
            }
            None => {}
        }
        let mut wait = None;
        if self.frontier > *input.time() {
            wait = self
                .checked_in
                .and_then(|at| self.delay.checked_sub(at.elapsed()))
                .filter(|_| self.gathered < FULL_BATCH && !halting && self.failure.is_none());
            if wait.is_none() {
                input.advance_to(self.frontier);
                self.unanswered.push_back(self.frontier);
                (self.gathered, self.checked_in) = (0, Some(Instant::now()).filter(|_| !self.delay.is_zero()));
            }
        }
        if let Some(deadline) = self.halt_by {
            wait = deadline.checked_duration_since(Instant::now()).filter(|_| !self.unanswered.is_empty());
            if wait.is_none() {
                if self.failure.is_none() {
                    input.send_batch(&mut vec![Arc::new(Batch::halt())]);
                }
                (self.halt_by, busy) = (None, true);
            }
        }
        if busy { Some(Duration::ZERO) } else { wait }
    }
}
