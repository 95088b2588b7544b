//! One worker's loop: it feeds its share of the rows to the dataflow, and handles what comes out.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use geomon::timely::dataflow::channels::pact::Pipeline;
use geomon::timely::dataflow::operators::vec::Map;
use geomon::timely::dataflow::operators::{Operator, Probe};
use geomon::timely::dataflow::{InputHandleVec, ProbeHandle, Stream};
use geomon::timely::worker::Worker as Timely;
use geomon::{Cost, Event, MonitorError, MonitorStream, RuleCost, Snapshot, Tick};

use super::inlet::{Fed, Inlet};
use super::notes::{Note, Notes, Totals};
use super::opening::Opening;
use super::portion::Portion;
use super::process::{Process, Started};
use super::resume::{self, Held};
use super::summary::{SINCE_THE_CHECKPOINT, tell_of_changes};
use crate::failure::Failure;
use crate::input::Clock;
use crate::output::text::cell;
use crate::sink::{Courier, Sinks, Stage, Surroundings, Wait};

/// What only worker 0 has.
pub(super) struct Results {
    pub sinks: Sinks,
    pub cost: Cost,
    pub rule_costs: Arc<[RuleCost]>,
    /// One for each process, at the end.
    pub totals: Vec<Totals>,
}

/// Which operator an event is from.
#[derive(Clone, Copy)]
enum Speaker {
    Job,
    /// The monitor that tracks percentiles for the report.
    Tracker,
}

struct Worker<'a> {
    process: &'a Process,
    started: &'a Started,
    /// Its number within the process. The first speaks for the process.
    local: usize,
    notes: Notes,
    /// `None` once the input has ended.
    inlet: Option<Inlet>,
    probe: ProbeHandle<Tick>,
    /// What the operators have said, and this worker has yet to handle.
    events: Rc<RefCell<VecDeque<(Speaker, Event)>>>,
    results: Option<Results>,
    has_told_clock: bool,
    is_finished: bool,
}

pub(super) fn run(
    process: &Process,
    courier: Option<&Courier>,
    timely: &mut Timely,
) -> Result<Option<Results>, Failure> {
    let mut worker = Worker::start(process, courier, timely)?;
    while !worker.is_finished || timely.has_dataflows() {
        worker.step(timely)?;
    }
    Ok(worker.results)
}

impl<'a> Worker<'a> {
    fn start(process: &'a Process, courier: Option<&Courier>, timely: &mut Timely) -> Result<Self, Failure> {
        let local = timely.index() % process.seat().workers;
        let mut notes = Notes::new(timely);
        let held = hear_what_is_held(process, timely, &mut notes, local == 0)?;
        let opening = hear_opening(process, timely, &mut notes, &held)?;
        let started = process.start(&held, &opening)?;
        let results = (timely.index() == 0).then(|| open_results(process, started, courier)).transpose()?;
        if local == 0 {
            tell_of_changes(&process.job, SINCE_THE_CHECKPOINT, &started.changes);
        }
        let mut worker = Self {
            process,
            started,
            local,
            notes,
            inlet: None,
            probe: ProbeHandle::new(),
            events: Rc::default(),
            results,
            has_told_clock: false,
            is_finished: false,
        };
        worker.build_dataflow(timely);
        Ok(worker)
    }

    fn build_dataflow(&mut self, timely: &mut Timely) {
        let mut input = InputHandleVec::new();
        let activator = timely.dataflow(|scope| {
            let batches = input.to_stream(scope);
            let activator = scope.activator_for([&scope.addr()[..], &[batches.name().node]].concat().into());
            if let Some(percentiles) = &self.started.percentiles {
                let tracked = batches.clone().map(Portion::into_tracked);
                self.listen_to(Speaker::Tracker, tracked.monitor_batches(&percentiles.tracker));
            }
            self.listen_to(Speaker::Job, self.started.engine.build(batches));
            activator
        });
        // Only check-ins that cross a network are worth delaying.
        let is_delayed = self.started.is_live && self.process.seat().processes > 1;
        let delay = if is_delayed { self.process.job.max_delay } else { Duration::ZERO };
        let parcels = self.started.take_parcels(self.local);
        self.inlet = parcels.map(|parcels| Inlet::new(input, activator, parcels, delay, self.process.seat()));
    }

    /// Reading keeps pace with the slowest operator that is listened to.
    fn listen_to(&self, speaker: Speaker, events: Stream<'_, Tick, Vec<Event>>) {
        let heard = self.events.clone();
        events.probe_with(&self.probe).sink(Pipeline, "Events", move |(events, _)| {
            events.for_each(|_, events| heard.borrow_mut().extend(events.drain(..).map(|event| (speaker, event))));
        });
    }

    fn step(&mut self, timely: &mut Timely) -> Result<(), Failure> {
        let answered = self.probe.with_frontier(|frontier| frontier.first().copied()).unwrap_or(Tick::MAX);
        let fed = self.feed(answered);
        self.show_wait(answered);
        self.tell_clock();
        timely.step_or_park(if let Fed::Wait(at_most) = fed { at_most } else { Some(Duration::ZERO) });
        self.hear_notes()?;
        self.handle_events()?;
        self.flush()?;
        // The first worker is the one that prints, so it knows when that is done.
        if let (Fed::Failed(failure), 0) = (fed, self.local) {
            return Err(failure);
        }
        if let Some(saver) = &self.started.saver
            && self.events.borrow().is_empty()
        {
            saver.note_answered(self.local, answered);
        }
        Ok(())
    }

    fn feed(&mut self, answered: Tick) -> Fed {
        let Some(inlet) = &mut self.inlet else { return Fed::Wait(None) };
        let fed = inlet.feed(answered, self.process.control.is_halting());
        if matches!(fed, Fed::Ended) {
            self.inlet = None;
        }
        fed
    }

    /// Comes before the step, so that a worker that gets stuck in one is seen to be.
    fn show_wait(&self, answered: Tick) {
        let Some(metrics) = self.process.gauges.metrics.as_ref().filter(|_| self.local == 0) else { return };
        let (usual, cause) = match self.process.seat().processes {
            1 => (Duration::ZERO, "rows have been read and not answered; the output may be blocked"),
            _ => (self.process.job.max_delay, "rows have been read and not answered; another process may be behind"),
        };
        let is_waiting = self.inlet.as_ref().is_some_and(Inlet::awaits_answers);
        metrics.set_wait(Stage::Answering, is_waiting.then(|| Wait { progress: answered, usual, cause: cause.into() }));
    }

    fn clock(&self) -> Option<Clock> {
        self.process.gauges.clock.get().copied()
    }

    fn tell_clock(&mut self) {
        if let Some(clock) = self.clock().filter(|_| self.local == 0 && !self.has_told_clock) {
            self.notes.say(Note::Clock(clock));
            self.has_told_clock = true;
        }
    }

    fn hear_notes(&mut self) -> Result<(), Failure> {
        for note in self.notes.take(|_| true) {
            match note {
                Note::Clock(clock) => _ = self.process.gauges.clock.set(clock),
                Note::Saved { process, sequence } => {
                    if let Some(saver) = self.started.saver.as_ref().filter(|_| self.local == 0) {
                        saver.confirm(process, sequence)?;
                    }
                }
                Note::Totals(totals) => {
                    if let Some(results) = &mut self.results {
                        results.totals.push(totals);
                    }
                }
                Note::Holds(_) | Note::Opening(_) => {}
            }
        }
        Ok(())
    }

    fn handle_events(&mut self) -> Result<(), Failure> {
        while let Some(heard) = self.next_event() {
            match heard {
                (Speaker::Tracker, event) => self.plot(&event),
                (Speaker::Job, Event::Snapshot(snapshot)) => self.save(&snapshot)?,
                (Speaker::Job, Event::Finished) => self.finish(),
                (Speaker::Job, Event::Failed(error)) => {
                    self.flush()?;
                    return Err(explain(error, self.clock().unwrap_or(Clock::Rows)));
                }
                (Speaker::Job, event) => self.publish(&event)?,
            }
        }
        Ok(())
    }

    fn next_event(&self) -> Option<(Speaker, Event)> {
        self.events.borrow_mut().pop_front_if(|(_, event)| self.clock().is_some() || !Sinks::needs_clock(event))
    }

    fn publish(&mut self, event: &Event) -> Result<(), Failure> {
        let clock = self.clock();
        let Some(results) = &mut self.results else { return Ok(()) };
        if let Event::Progress { cost, rules, .. } = event {
            results.cost = *cost;
            results.rule_costs = rules.clone();
        }
        results.sinks.take(event, clock)
    }

    fn plot(&mut self, event: &Event) {
        let clock = self.clock();
        if let Some(results) = &mut self.results {
            results.sinks.take_from_tracker(event, clock);
        }
    }

    fn flush(&mut self) -> Result<(), Failure> {
        let Some(Results { sinks, .. }) = &mut self.results else { return Ok(()) };
        if self.process.control.must_reopen() {
            sinks.reopen()?;
        }
        sinks.flush()?;
        if sinks.is_closed() && !self.process.control.is_halting() {
            self.process.control.halt();
        }
        Ok(())
    }

    fn save(&mut self, snapshot: &Snapshot) -> Result<(), Failure> {
        let Some(saver) = &self.started.saver else { return Ok(()) };
        let sinks = self.results.as_mut().map(|results| results.sinks.save()).transpose()?;
        if let Some(sequence) = saver.give(self.local, snapshot, sinks)? {
            self.notes.say(Note::Saved { process: self.process.seat().process, sequence });
        }
        Ok(())
    }

    fn finish(&mut self) {
        let control = &self.process.control;
        control.stop_reading();
        if self.local == 0 {
            let read = self.process.gauges.read();
            self.notes.say(Note::Totals(Totals {
                rows: read.rows,
                rejected_rows: read.rejected_rows,
                socket_bytes: control.socket_bytes(),
                halted: control.is_halting(),
            }));
        }
        self.notes.close();
        self.inlet = None;
        self.is_finished = true;
    }
}

/// Each process's checkpoints, in no particular order of processes.
fn hear_what_is_held(
    process: &Process,
    timely: &mut Timely,
    notes: &mut Notes,
    speaks: bool,
) -> Result<Vec<Vec<Held>>, Failure> {
    let Some(store) = &process.store else { return Ok(Vec::new()) };
    if speaks {
        notes.say(Note::Holds(resume::held(store)?));
    }
    let mut held = Vec::new();
    while held.len() < process.seat().processes {
        timely.step_or_park(None);
        for note in notes.take(|note| matches!(note, Note::Holds(_))) {
            if let Note::Holds(own) = note {
                held.push(own);
            }
        }
    }
    Ok(held)
}

/// Worker 0 says it, and every worker waits for it.
fn hear_opening(
    process: &Process,
    timely: &mut Timely,
    notes: &mut Notes,
    held: &[Vec<Held>],
) -> Result<Opening, Failure> {
    if timely.index() == 0 {
        notes.say(Note::Opening(process.settle(held)?));
    }
    loop {
        if let Some(Note::Opening(opening)) = notes.take(|note| matches!(note, Note::Opening(_))).pop() {
            return Ok(opening);
        }
        timely.step_or_park(None);
    }
}

fn open_results(process: &Process, started: &Started, courier: Option<&Courier>) -> Result<Results, Failure> {
    let gauges = &process.gauges;
    let surroundings = Surroundings {
        saved: &started.sinks,
        former_labels: &started.former_labels,
        resumes: started.resumes,
        percentiles: started.percentiles.as_ref(),
        metrics: gauges.metrics.as_ref(),
        courier,
        bar: gauges.bar.get(),
    };
    let sinks = Sinks::open(&process.job, &started.engine, &surroundings)?;
    Ok(Results { sinks, cost: Cost::default(), rule_costs: Arc::default(), totals: Vec::new() })
}

/// Adds the tick, as the user would write it, to an error that has one.
pub(super) fn explain(error: MonitorError, clock: Clock) -> Failure {
    let (MonitorError::BadRow { tick, .. } | MonitorError::Disproved { tick, .. }) = error else {
        return error.into();
    };
    let at = cell(&clock.show(tick));
    match Failure::from(error) {
        Failure::Mismatch(message) => Failure::Mismatch(format!("at {at}, {message}")),
        other => Failure::Invalid(format!("the row at {at}, {other}")),
    }
}
