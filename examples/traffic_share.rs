//! Six routers on two workers raise an alert when one host gets over 5% of a minute's bytes, in synthetic flows.

#[allow(dead_code)]
#[path = "../datasets/synthetic_flows.rs"]
mod synthetic;

use std::sync::mpsc;

use geomon::timely::dataflow::operators::{Inspect, vec::ToStream};
use geomon::timely::{self, Config};
use geomon::{Cost, Event, Monitor, MonitorStream, Row, Rule, State, Window};

use self::synthetic::{FLOOD, VICTIM, flows};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rule = Rule::parse("sum(bytes) FILTER (WHERE to_victim) / sum(bytes) > 0.05")?;
    let monitor = Monitor::builder().rule(rule).window(Window::Span(60)).starting_at(60).build()?;
    let order: Vec<_> = monitor.columns().iter().map(|(name, _)| name.as_str()).collect();
    assert_eq!(order, ["bytes", "to_victim"], "a row's cells come in this order");

    let (sender, events) = mpsc::channel();
    timely::execute(Config::process(2), move |worker| {
        let (index, peers, sender) = (worker.index(), worker.peers(), sender.clone());
        worker.dataflow(|scope| {
            flows(0)
                .filter(move |flow| flow.router as usize % peers == index)
                .to_stream(scope)
                .monitor_events(&monitor, |flow| {
                    Row::new(flow.router, [f64::from(flow.bytes), f64::from(flow.host == VICTIM)]).at(flow.time)
                })
                .inspect(move |event| sender.send(event.clone()).expect("the receiver outlives the workers"));
        });
    })?;

    let (mut changes, mut cost) = (Vec::new(), Cost::default());
    for event in events.try_iter() {
        match event {
            Event::Answer(answer) => changes.push((answer.tick, answer.state)),
            Event::Progress { cost: so_far, .. } => cost = so_far,
            Event::Failed(error) => return Err(error.into()),
            _ => {}
        }
    }
    println!("{changes:?}, from {} messages for {} flows", cost.messages, cost.rows);
    let [(60, State::Ok), (fired, State::Firing), (cleared, State::Ok)] = changes[..] else {
        panic!("one flood should be one alert");
    };
    assert!((FLOOD.start..FLOOD.start + 60).contains(&fired) && (FLOOD.end..FLOOD.end + 60).contains(&cleared));
    assert!(cost.messages * 20 < cost.rows);
    Ok(())
}
