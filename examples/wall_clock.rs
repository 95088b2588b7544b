//! A dataflow whose timestamp is a `Duration`: answers as a collection, and a collection's alerts with their cost.

use std::time::Duration;

use geomon::differential_dataflow::{AsCollection, input::Input as _};
use geomon::prelude::*;
use geomon::timely::dataflow::operators::{Capture, capture::Extract, vec::Input, vec::Map};

const fn at(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn main() -> Result<(), geomon::BuildError> {
    // The ticks of a `Duration` are nanoseconds.
    let in_nanos = Monitor::builder().tick_length(Duration::from_nanos(1));
    let bursts =
        in_nanos.columns(["bytes"]).rule(Rule::parse("coalesce(last('10s', sum(bytes)), 0) > 100")?).build()?;
    let crowding = Monitor::builder().rule(Rule::parse("count(*) > 2")?).build()?;

    let (answers, alerts, costs) = geomon::timely::execute_directly(move |worker| {
        let (mut packets, mut visitors, captured) = worker.dataflow::<Duration, _, _>(|scope| {
            let (packet_input, packets) = scope.new_input::<(&str, f64)>();
            let answers = packets.monitor(&bursts, |(router, bytes)| Row::new(router, [bytes])).map(Result::unwrap);
            let answers =
                answers.map(|answer| (answer.clone(), Duration::from_tick(answer.tick), 1i64)).as_collection();

            let (visitor_input, visitors) = scope.new_collection::<&str, i64>();
            let (alerts, events) = visitors.firing_events(&crowding, |room| Row::new(room, [0.0; 0]));
            let costs =
                events.flat_map(|event| if let Event::Progress { cost, .. } = event { Some(cost) } else { None });
            (
                packet_input,
                visitor_input,
                (answers.consolidate().inner.capture(), alerts.inner.capture(), costs.capture()),
            )
        });
        for (seconds, router, bytes) in [(1, "east", 60.0), (4, "west", 60.0), (30, "east", 1.0)] {
            packets.advance_to(at(seconds));
            packets.send((router, bytes));
        }
        visitors.update_at("hall", at(2), 4);
        visitors.update_at("hall", at(5), -2);
        captured
    });

    let answers = answers.extract().into_iter().flat_map(|(_, updates)| updates);
    let states: Vec<_> = answers.map(|(answer, time, _)| (time, answer.state)).collect();
    println!("{states:?}");
    assert_eq!(states, [(at(1), State::Ok), (at(4), State::Firing), (at(11), State::Ok)]);

    let alerts = alerts.extract().into_iter().flat_map(|(_, updates)| updates);
    assert_eq!(alerts.map(|(_, time, diff)| (time, diff)).collect::<Vec<_>>(), [(at(2), 1), (at(5), -1)]);
    let cost = costs.extract().into_iter().flat_map(|(_, costs)| costs).max();
    assert_eq!(cost.map(|cost| cost.rows), Some(2));
    Ok(())
}
