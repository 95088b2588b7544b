//! Runs monitors on real workers, over synthetic rows.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use geomon::dataflow::Cluster;
use geomon::timely::dataflow::InputHandleVec;
use geomon::timely::dataflow::operators::Inspect;
use geomon::{
    Answer, Batch, Column, Event, Monitor, MonitorBuilder, MonitorError, MonitorStream, Rule, Snapshot, State, Tick,
    Window,
};

pub const SITES: u64 = 4;

pub fn builder(condition: &str) -> MonitorBuilder {
    Monitor::builder().rule(Rule::parse(condition).unwrap()).window(Window::Span(20)).snapshot_every(1_000_000)
}

/// One row at each tick, dealt to the sites in turn, with this value.
pub fn rows(ticks: Range<Tick>, x: f64) -> Batch {
    let sites: Vec<u64> = ticks.clone().map(|tick| tick % SITES).collect();
    let column = Column::Number(vec![x; sites.len()]);
    Batch::new(ticks.collect(), sites, vec![column])
}

pub fn worker_of(workers: usize) -> impl Fn(u64) -> usize + Send + Sync + 'static {
    move |site| (site % workers as u64) as usize
}

/// Gives each worker its own monitor and its own sites' rows, and returns the events of all, worker by worker.
pub fn run_each(workers: usize, monitor: impl Fn(usize) -> Monitor + Send + Sync + 'static, rows: Batch) -> Vec<Event> {
    let events = Cluster::new(workers).execute(move |worker| {
        let index = worker.index();
        let mut input = InputHandleVec::new();
        let events = Rc::new(RefCell::new(Vec::new()));
        let inbox = events.clone();
        worker.dataflow(|scope| {
            let said = input.to_stream(scope).monitor_batches(&monitor(index));
            said.inspect(move |event| inbox.borrow_mut().push(event.clone()));
        });
        input.send(rows.filter(|_, site| worker_of(workers)(site) == index));
        drop(input);
        while worker.has_dataflows() {
            worker.step_or_park(None);
        }
        events.take()
    });
    events.unwrap().concat()
}

pub fn run(workers: usize, monitor: Monitor, rows: Batch) -> Vec<Event> {
    run_each(workers, move |_| monitor.clone(), rows)
}

pub fn snapshots(events: &[Event]) -> Vec<Snapshot> {
    events
        .iter()
        .filter_map(|event| if let Event::Snapshot(part) = event { Some(part.clone()) } else { None })
        .collect()
}

pub fn states(answers: &[Answer]) -> Vec<(Tick, State)> {
    answers.iter().map(|answer| (answer.tick, answer.state)).collect()
}

/// Each answer's tick and state, or the error that ended the job.
pub fn outcome(events: &[Event]) -> Result<Vec<(Tick, State)>, MonitorError> {
    let mut states = Vec::new();
    for event in events {
        match event {
            Event::Answer(answer) => states.push((answer.tick, answer.state)),
            Event::Failed(error) => return Err(error.clone()),
            _ => {}
        }
    }
    Ok(states)
}
