//! A traced range holds until the key's next, and tracing changes nothing else.

use std::collections::BTreeMap;

use rand::RngExt;
use timely::dataflow::operators::{Capture, capture, vec::ToStream};

use super::oracle::{many_keys, window_at};
use crate::protocol::tests::relay::lock_step;
use crate::testing::{Stream, seeded};
use crate::{Event, Monitor, MonitorStream, Row, Rule, Tick};

/// A tick, a key, and its range from then on.
type Trace = (Tick, u64, Option<(f64, f64)>);

fn traces(stream: &Stream, monitor: Monitor) -> Vec<Trace> {
    let rows: Vec<_> = stream.rows.iter().map(|row| (row.tick, row.site, row.key)).collect();
    let events = timely::example(move |scope| {
        let row = |(tick, site, key)| Row::new(site, [0.0; 0]).keyed(key).at(tick);
        rows.to_stream(scope).monitor_events(&monitor, row).capture()
    });
    let messages = events.into_iter().filter_map(|event| match event {
        capture::Event::Messages(_, events) => Some(events),
        capture::Event::Progress(_) => None,
    });
    let trace = |event| match event {
        Event::Estimate { tick, key, range, .. } => Some((tick, key?.parse().unwrap(), range)),
        Event::Forgotten { tick, key, .. } => Some((tick, key.parse().unwrap(), None)),
        _ => None,
    };
    messages.flatten().filter_map(trace).collect()
}

#[test]
fn a_traced_range_holds_the_true_value_until_the_next() {
    let mut checked = 0;
    for mut rng in seeded(10) {
        let stream = many_keys(&mut rng, 600);
        let builder = stream.builder().grouped().rule(Rule::parse("count(*) / overall(count(*)) > 0.31").unwrap());
        let [plain, traced] = [builder.clone(), builder.traced()].map(|builder| builder.build().unwrap());
        let batches = stream.batches(&plain);
        assert_eq!(lock_step(&plain, &batches), lock_step(&traced, &batches));

        let mut waiting = traces(&stream, traced).into_iter().peekable();
        let mut ranges = BTreeMap::new();
        for tick in stream.rows.iter().map(|row| row.tick) {
            while let Some((_, key, range)) = waiting.next_if(|&(at, ..)| at <= tick) {
                ranges.insert(key, range);
            }
            let all = window_at(&stream, tick);
            for (&key, range) in &ranges {
                let Some((low, high)) = *range else { continue };
                let share = all.iter().filter(|row| row.key == key).count() as f64 / all.len() as f64;
                assert!((low..=high).contains(&share), "key {key} has {share} at {tick}, not {low} to {high}");
                checked += 1;
            }
        }
    }
    assert!(checked > 1_000, "only {checked} ranges were in force");
}

/// Only a job that is not traced runs up tabs, which take a few counts and nothing else.
#[test]
fn running_up_tabs_changes_no_answer_or_message() {
    const HIGH: &str = "count(*) FILTER (WHERE x > 2)";
    let conditions = [
        "count(*) > 25".to_owned(),
        format!("{HIGH} / count(*) > 0.6 AND count(*) > 8"),
        format!("{HIGH} - count(y) / 2 > 4"),
        format!("{HIGH} * overall(count(*)) > 1.5 * count(*) * overall({HIGH}) + 200"),
    ];
    for (mut rng, condition) in seeded(16).zip(conditions.iter().cycle()) {
        let stream = many_keys(&mut rng, 1_500);
        let builder = stream.builder().grouped().rule(Rule::parse(condition).unwrap());
        let [quick, plain] = [builder.clone(), builder.traced()].map(|builder| builder.build().unwrap());
        let batches = stream.batches(&quick);
        assert_eq!(quick.simulate(&batches, rng.random()).unwrap(), lock_step(&plain, &batches), "{condition}");
    }
}
