//! Six routers on two workers name any host that gets over 2% of a minute's bytes, in synthetic flows.

#[allow(dead_code)]
#[path = "../datasets/synthetic_flows.rs"]
mod synthetic;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc;

use geomon::timely::dataflow::operators::{Inspect, vec::ToStream};
use geomon::timely::{self, Config};
use geomon::{Cost, Event, Monitor, MonitorStream, Row, Rule, State, Window};

use self::synthetic::{FLOOD, Flow, VICTIM, flows};

const SHARE: f64 = 0.02;
const MINUTE: u64 = 60;

/// The second, the host, and whether it starts or stops firing.
type Change = (u64, String, bool);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rule = Rule::parse(&format!("sum(bytes) / overall(sum(bytes)) > {SHARE}"))?;
    let monitor = Monitor::builder().rule(rule).grouped().window(Window::Span(MINUTE)).starting_at(MINUTE).build()?;

    let (sender, events) = mpsc::channel();
    timely::execute(Config::process(2), move |worker| {
        let index = worker.index();
        let peers = worker.peers();
        let sender = sender.clone();
        worker.dataflow(|scope| {
            flows(0)
                .filter(move |flow| flow.router as usize % peers == index)
                .to_stream(scope)
                .monitor_events(&monitor, |flow| {
                    Row::new(flow.router, [f64::from(flow.bytes)]).keyed(flow.host.to_string()).at(flow.time)
                })
                .inspect(move |event| sender.send(event.clone()).expect("the receiver outlives the workers"));
        });
    })?;

    let mut changes: Vec<Change> = Vec::new();
    let mut cost = Cost::default();
    for event in events.try_iter() {
        match event {
            Event::Answer(answer) => {
                let host = answer.key.as_deref().unwrap_or_default();
                println!("second {}: {host} is {}", answer.tick, answer.state);
                changes.push((answer.tick, host.to_owned(), answer.state == State::Firing));
            }
            Event::Progress { cost: so_far, .. } => cost = so_far,
            Event::Failed(error) => return Err(error.into()),
            _ => {}
        }
    }
    println!("{} messages for {} flows", cost.messages, cost.rows);

    changes.sort();
    assert_eq!(changes, centrally());
    assert!(changes.iter().all(|(_, host, _)| *host == VICTIM.to_string()));
    assert!(changes.first().is_some_and(|(fired, ..)| FLOOD.contains(fired)));
    assert!(cost.messages * 20 < cost.rows);
    Ok(())
}

/// The same changes, from every flow in one place.
fn centrally() -> Vec<Change> {
    let flows: Vec<Flow> = flows(0).collect();
    let end_of = |second| flows.partition_point(|flow| flow.time <= second);
    let mut firing = BTreeSet::new();
    let mut changes = Vec::new();
    for second in MINUTE..=flows[flows.len() - 1].time {
        let mut bytes = BTreeMap::new();
        for flow in &flows[end_of(second - MINUTE)..end_of(second)] {
            *bytes.entry(flow.host).or_insert(0.0) += f64::from(flow.bytes);
        }
        let total: f64 = bytes.values().sum();
        let heavy: BTreeSet<_> = bytes.keys().copied().filter(|host| bytes[host] / total > SHARE).collect();
        changes
            .extend(heavy.symmetric_difference(&firing).map(|host| (second, host.to_string(), heavy.contains(host))));
        firing = heavy;
    }
    changes.sort();
    changes
}
