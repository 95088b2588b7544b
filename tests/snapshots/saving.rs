//! When snapshots are given.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use geomon::timely::dataflow::InputHandleVec;
use geomon::timely::dataflow::operators::Inspect;
use geomon::{Event, Monitor, MonitorStream, Row, Rule, Snapshot, State};

use crate::harness::{builder, outcome, rows, run, snapshots, worker_of};

#[test]
fn a_snapshot_at_the_start_resumes_to_the_whole_job() {
    let monitor = builder("avg(x) > 60").snapshot_at_start().build().unwrap();
    let mut parts = snapshots(&run(2, monitor.clone(), rows(5..50, 70.0)));
    assert_eq!(parts.iter().map(Snapshot::tick).collect::<Vec<_>>(), [0, 49, 0, 49]);
    parts.retain(|part| part.tick() == 0);
    let events = run(3, monitor.resume(parts, worker_of(3)).unwrap(), rows(5..50, 70.0));
    assert_eq!(outcome(&events), Ok(vec![(5, State::Firing)]));
}

#[test]
fn a_snapshot_comes_by_the_clock_when_anything_has_been_answered() {
    let interval = Duration::from_millis(5);
    let monitor =
        Monitor::builder().rule(Rule::parse("avg(x) > 0").unwrap()).snapshot_interval(interval).build().unwrap();
    geomon::timely::execute_directly(move |worker| {
        let mut input = InputHandleVec::new();
        let ticks = Rc::new(RefCell::new(Vec::new()));
        let inbox = ticks.clone();
        worker.dataflow(|scope| {
            input.to_stream(scope).monitor_events(&monitor, |x: f64| Row::new(0, [x])).inspect(move |event| {
                if let Event::Snapshot(part) = event {
                    inbox.borrow_mut().push(part.tick());
                }
            });
        });
        for tick in 1..=3 {
            input.send(1.0);
            input.advance_to(tick);
            // With no timeout here, only the job's own timer can wake the worker.
            worker.step_or_park_while(None, || ticks.borrow().last() != Some(&tick));
        }
        let saved = ticks.borrow().len();
        let idle_since = Instant::now();
        worker.step_or_park_while(None, || idle_since.elapsed() < 5 * interval);
        assert_eq!(ticks.borrow().len(), saved);
    });
}
