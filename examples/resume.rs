//! Stops a job on a stream of records, stores its state in a file, and resumes it with a lower threshold.

use std::error::Error;
use std::ops::{ControlFlow, Range};
use std::sync::mpsc;

use geomon::prelude::*;
use geomon::timely::dataflow::operators::{Inspect, Probe, vec::Input};

#[derive(Clone)]
enum Record {
    Reading { tick: u64, load: f64 },
    Stop,
}

fn monitor(condition: &str) -> Result<Monitor, geomon::BuildError> {
    let rule = Rule::parse(condition)?.named("overload");
    Monitor::builder().columns(["load"]).rule(rule).window(Window::Span(100)).snapshot_every(1_000_000).build()
}

/// Feeds a synthetic load that rises with the tick, and then stops. Gives the changes of state and the snapshot.
fn run(monitor: Monitor, ticks: Range<u64>) -> (Vec<(u64, State)>, Snapshot) {
    let (sender, events) = mpsc::channel();
    geomon::timely::execute_directly(move |worker| {
        let (mut input, probe) = worker.dataflow::<u64, _, _>(|scope| {
            let (input, records) = scope.new_input::<Record>();
            let events = records.monitor_events(&monitor, |record| match record {
                Record::Reading { tick, load } => ControlFlow::Continue(Row::new(tick % 4, [load]).at(tick)),
                Record::Stop => ControlFlow::Break(()),
            });
            (input, events.inspect(move |event| sender.send(event.clone()).expect("it is listened to")).probe().0)
        });
        input.send_batch(&mut ticks.clone().map(|tick| Record::Reading { tick, load: tick as f64 }).collect());
        // The snapshot covers the ticks that the input has passed.
        input.advance_to(ticks.end);
        input.send_batch(&mut vec![Record::Stop]);
        worker.step_while(|| !probe.done());
    });

    let mut changes = Vec::new();
    let mut snapshot = None;
    for event in events.try_iter() {
        match event {
            Event::Answer(answer) => changes.push((answer.tick, answer.state)),
            Event::Snapshot(part) => snapshot = Some(part),
            Event::Failed(error) => panic!("the monitor stopped: {error}"),
            _ => {}
        }
    }
    (changes, snapshot.expect("a job that halts gives its snapshot"))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (changes, snapshot) = run(monitor("avg(load) > 900")?, 0..500);
    assert_eq!(changes, [(0, State::Ok)]);
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, snapshot.to_bytes())?;

    let snapshot = Snapshot::from_bytes(&std::fs::read(&file)?)?;
    let rest = snapshot.tick()..600;
    let lowered = monitor("avg(load) > 480")?.resume_with(Resume::new(vec![snapshot], |_site| 0).allow_changes())?;
    let (changes, _) = run(lowered, rest);
    println!("{changes:?}");
    // The window's mean is its tick less 49.5 only if it still has the rows from before the stop.
    assert_eq!(changes, [(530, State::Firing)]);
    Ok(())
}
