//! Moves a worker's parcels into the dataflow, no faster than it answers them.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use geomon::Tick;
use geomon::timely::dataflow::InputHandleVec;
use geomon::timely::scheduling::Activator;

use super::feeder::Parcel;
use super::portion::Portion;
use crate::failure::Failure;
use crate::job::Seat;

/// How many check-ins the input may be ahead of the answers, as timely's own queues have no bound. A longer lead covers a
/// network's delay, but its rows have left the cache when their turn comes.
const LEAD_IN_A_CLUSTER: usize = 4;
const LEAD_ALONE: usize = 2;
/// Live input is checked in without delay once it has this many rows.
const FULL_BATCH: usize = 16_384;
/// How long a halt or a failure waits for the rows already read to be answered, which a silent peer can prevent.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Inlet {
    input: InputHandleVec<Tick, Portion>,
    /// Has the input count a batch as sent in the step that consumes it. The two counts then cancel, where otherwise
    /// each batch between check-ins would cost a progress message to every peer.
    activator: Activator,
    parcels: Receiver<Parcel>,
    /// The least time between two check-ins.
    delay: Duration,
    /// Whether this process has the sinks, and so knows when they have had the answers.
    has_sinks: bool,
    lead: usize,
    /// How far the input could advance. It is never behind the input's time.
    frontier: Tick,
    /// How many rows that would check in.
    gathered: usize,
    /// When the last check-in was, if there is a delay.
    checked_in: Option<Instant>,
    /// The ticks that the input has advanced to, and the answers have not.
    unanswered: VecDeque<Tick>,
    stop: Option<Stop>,
}

/// Reading has stopped before the end.
struct Stop {
    /// When to give up on the rows that are not answered.
    deadline: Instant,
    /// `None` for a halt.
    failure: Option<Failure>,
}

/// What the worker should do after feeding.
pub(super) enum Fed {
    /// Call again within this time, or when woken.
    Wait(Option<Duration>),
    /// Drop the inlet, which closes the input.
    Ended,
    /// Reading failed, and the rows before that are answered.
    Failed(Failure),
}

const AT_ONCE: Fed = Fed::Wait(Some(Duration::ZERO));

impl Inlet {
    pub(super) fn new(
        input: InputHandleVec<Tick, Portion>,
        activator: Activator,
        parcels: Receiver<Parcel>,
        delay: Duration,
        seat: Seat,
    ) -> Self {
        let unanswered = VecDeque::new();
        Self {
            input,
            activator,
            parcels,
            delay,
            has_sinks: seat.process == 0,
            lead: if seat.processes > 1 { LEAD_IN_A_CLUSTER } else { LEAD_ALONE },
            frontier: 0,
            gathered: 0,
            checked_in: None,
            unanswered,
            stop: None,
        }
    }

    /// Takes one parcel at most. Every tick before `answered` is.
    pub(super) fn feed(&mut self, answered: Tick, is_halting: bool) -> Fed {
        while self.unanswered.pop_front_if(|&mut tick| tick <= answered).is_some() {}
        let has_room = self.unanswered.len() < self.lead || is_halting;
        let parcel = if has_room { self.parcels.try_recv().ok() } else { None };
        let has_rows = matches!(parcel, Some(Parcel::Rows { .. }));
        let stop = |failure| Some(Stop { deadline: Instant::now() + GRACE, failure });
        match parcel {
            Some(Parcel::Rows { portion, rows, frontier }) => self.gather(portion, rows, frontier),
            Some(Parcel::End) => return Fed::Ended,
            Some(Parcel::Halt) => self.stop = stop(None),
            Some(Parcel::Failed(failure)) => self.stop = stop(Some(failure)),
            None => {}
        }
        let until_check_in = self.check_in(is_halting || self.stop.is_some());
        match self.stop.take() {
            Some(stop) => self.wind_down(stop),
            None if has_rows => AT_ONCE,
            None => Fed::Wait(until_check_in),
        }
    }

    /// Whether the input has advanced to ticks that the answers have not.
    pub(super) fn awaits_answers(&self) -> bool {
        !self.unanswered.is_empty()
    }

    fn gather(&mut self, portion: Portion, rows: usize, frontier: Tick) {
        self.input.send_batch(&mut vec![portion]);
        self.activator.activate();
        self.frontier = self.frontier.max(frontier);
        self.gathered += rows;
    }

    /// Advances the input if it can, or says how long that has to wait.
    fn check_in(&mut self, is_urgent: bool) -> Option<Duration> {
        debug_assert!(self.frontier >= *self.input.time());
        if self.frontier == *self.input.time() {
            return None;
        }
        let rest_of_delay = self.checked_in.and_then(|at| self.delay.checked_sub(at.elapsed()));
        if rest_of_delay.is_some() && self.gathered < FULL_BATCH && !is_urgent {
            return rest_of_delay;
        }
        self.input.advance_to(self.frontier);
        self.unanswered.push_back(self.frontier);
        self.gathered = 0;
        self.checked_in = (!self.delay.is_zero()).then(Instant::now);
        None
    }

    /// Halts or fails, once the rows so far are answered or the grace is over.
    fn wind_down(&mut self, stop: Stop) -> Fed {
        let rest_of_grace = stop.deadline.checked_duration_since(Instant::now());
        // A failure ends every process at once, and the one with the sinks may not have passed the answers on yet.
        let spares_sinks = stop.failure.is_some() && !self.has_sinks;
        if rest_of_grace.is_some() && (!self.unanswered.is_empty() || spares_sinks) {
            self.stop = Some(stop);
            return Fed::Wait(rest_of_grace);
        }
        match stop.failure {
            Some(failure) => Fed::Failed(failure),
            None => {
                self.input.send_batch(&mut vec![Portion::halt()]);
                AT_ONCE
            }
        }
    }
}
