//! Four routers see synthetic flows, and the coordinator learns of an address scan from their synopses alone.

use std::cell::RefCell;
use std::rc::Rc;

use geomon::dataflow::sketch::{Question, Sketch, SketchJob, SketchRow};
use geomon::synopses::Window;
use geomon::timely::dataflow::operators::{Inspect, vec::ToStream};
use geomon::timely::{self, Config};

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

fn main() -> Result<(), String> {
    let job = SketchJob::new(Question::CountDistinct).window(Window::Span(60)).starting_at(59).every(60);
    let workers = timely::execute(Config::process(2), move |worker| {
        let (index, peers) = (worker.index() as u64, worker.peers() as u64);
        let answers = Rc::new(RefCell::new(Vec::new()));
        let sink = Rc::clone(&answers);
        worker.dataflow(|scope| {
            flows()
                .filter(move |flow| flow.router % peers == index)
                .to_stream(scope)
                .sketch(job, |flow| SketchRow::new(flow.second, flow.router, flow.destination))
                .expect("randomized waves serve a window")
                .inspect(move |answer| sink.borrow_mut().push(answer.clone().expect("the flows are in order")));
        });
        while worker.step_or_park(None) {}
        answers.take()
    })?;

    let answers = workers.join().swap_remove(0)?;
    assert_eq!(answers.len(), 4);
    for (answer, exact) in answers.iter().zip([500.0, 500.0, 60_000.0, 500.0]) {
        let destinations = answer.value.estimate().expect("a count is a number");
        println!("second {}: {} destinations, from {} bytes", answer.at, destinations.value, answer.payload_bytes);
        assert!(destinations.contains(exact));
    }
    Ok(())
}
