//! Cells by name: from declared columns, and from a struct. No edit of a rule can then swap two numbers.

use std::net::{IpAddr, Ipv4Addr};

use geomon::prelude::*;
use geomon::timely::dataflow::operators::{Capture, capture::Extract, vec::Map, vec::ToStream};
use serde::Serialize;

#[derive(Default, Serialize)]
struct Request {
    sent: u64,
    received: u64,
    timing: Timing,
}

#[derive(Default, Serialize)]
struct Timing {
    ms: Option<f32>,
}

const HOST: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1));

/// The states, for synthetic requests that go from sending little to sending much.
fn states<R: geomon::IntoRow<Cells: geomon::Values>>(
    monitor: Monitor,
    row: impl Fn(u64, Request) -> R + Send + Sync + 'static,
) -> Vec<State> {
    let request =
        |tick| Request { sent: if tick < 5 { 10 } else { 900 }, received: 100, timing: Timing { ms: Some(20.0) } };
    let answers = geomon::timely::example(move |scope| {
        (0..10).to_stream(scope).monitor(&monitor, move |tick| row(tick, request(tick))).map(Result::unwrap).capture()
    });
    answers.extract().into_iter().flat_map(|(_, answers)| answers).map(|answer| answer.state).collect()
}

fn main() -> Result<(), geomon::BuildError> {
    let declared = Monitor::builder().columns(["sent", "received", "timing.ms"]);
    let by_position = |tick, r: Request| {
        Row::new(("eu", HOST), [Value::from(r.sent), r.received.into(), r.timing.ms.into()]).at(tick)
    };
    let of_struct = Monitor::builder().columns_of(&Request::default());

    // One alert, with its columns named in two orders.
    for sql in
        ["sum(sent) > sum(received) AND avg(timing.ms) < 50", "avg(timing.ms) < 50 AND sum(received) < sum(sent)"]
    {
        let rule = Rule::parse(sql)?;
        let expected = [State::Ok, State::Firing];
        assert_eq!(states(declared.clone().rule(rule.clone()).build()?, by_position), expected);
        assert_eq!(states(of_struct.clone().rule(rule).build()?, |tick, r| Row::of(HOST, &r).at(tick)), expected);
    }

    let slip = of_struct.rule(Rule::parse("sum(recieved) > 0")?).build().expect_err("there is no such field");
    println!("{slip}");
    assert!(slip.to_string().contains("recieved"));
    Ok(())
}
