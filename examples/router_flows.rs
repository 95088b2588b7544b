//! Four routers see synthetic flows, and the coordinator learns of an address scan from their synopses alone.

use std::cell::RefCell;
use std::rc::Rc;

use geomon::dataflow::sketch::{Question, SketchStream};
use geomon::timely::dataflow::operators::{Inspect, vec::ToStream};
use geomon::timely::{self, Config};
use geomon::{Event, Monitor, Row, Window};

#[derive(Clone)]
struct Flow {
    second: u64,
    router: u64,
    destination: u32,
}

/// A thousand flows a second to 500 hosts. In the third minute, each goes to a new address instead.
fn flows() -> impl Iterator<Item = Flow> {
    (0..240_000_u32).map(|number| {
        let second = u64::from(number / 1_000);
        let destination = if second / 60 == 2 { number } else { number % 500 };
        Flow { second, router: u64::from(number % 4), destination }
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let question = Question::parse("approx_count_distinct(destination)")?.every(60);
    let sketch = Monitor::builder().window(Window::Span(60)).starting_at(59).build_sketch(&question)?;
    let workers = timely::execute(Config::process(2), move |worker| {
        let (index, peers) = (worker.index() as u64, worker.peers() as u64);
        let events = Rc::new(RefCell::new(Vec::new()));
        let sink = Rc::clone(&events);
        worker.dataflow(|scope| {
            flows()
                .filter(move |flow| flow.router % peers == index)
                .to_stream(scope)
                .sketch_events(&sketch, |flow| Row::new(flow.router, [f64::from(flow.destination)]).at(flow.second))
                .inspect(move |event| sink.borrow_mut().push(event.clone()));
        });
        while worker.step_or_park(None) {}
        events.take()
    })?;

    let (mut exact, mut bytes) = ([500.0, 500.0, 60_000.0, 500.0].into_iter(), 0);
    for event in workers.join().swap_remove(0)? {
        match event {
            Event::Sketch(answer) => {
                let destinations = answer.value.estimate().expect("a count is a number");
                println!("second {}: {} destinations", answer.tick, destinations.value);
                assert!(destinations.contains(exact.next().expect("four answers")));
            }
            Event::Progress { cost, .. } => bytes = cost.payload_bytes,
            Event::Failed(error) => return Err(error.into()),
            _ => {}
        }
    }
    assert_eq!(exact.len(), 0);
    println!("The routers sent {bytes} bytes.");
    Ok(())
}
