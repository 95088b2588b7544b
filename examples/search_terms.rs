//! Eight mirrors of a search engine learn when two terms correlate over the last 48 hours, in synthetic queries.

#[allow(dead_code)]
#[path = "../datasets/synthetic_searches.rs"]
mod synthetic;

use geomon::timely::dataflow::operators::{Capture, capture::Extract, vec::Map, vec::ToStream};
use geomon::{Monitor, MonitorStream, Row, Rule, State, Value, Window};

use self::synthetic::{DAY, ECLIPSE, searches};

const CONDITION: &str = "corr(has_word(query, 'solar'), has_word(query, 'eclipse')) > 0.3";
const WINDOW: u64 = 2 * DAY;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rule = Rule::parse(CONDITION)?;
    let monitor = Monitor::builder().rule(rule).window(Window::Span(WINDOW)).starting_at(WINDOW).build()?;
    let states = geomon::timely::example(move |scope| {
        searches(0)
            .to_stream(scope)
            .monitor(&monitor, |search| Row::new(search.mirror, [Value::from(search.query)]).at(search.time))
            .map(|answer| answer.expect("the rows fit the monitor").state)
            .capture()
    });

    let changes: Vec<_> = states.extract().into_iter().map(|(time, states)| (time, states[0])).collect();
    changes.iter().for_each(|(time, state)| println!("hour {:.1}: {state}", *time as f64 / 3600.0));
    assert_eq!(changes, centrally());
    assert!(changes.iter().find(|(_, state)| *state == State::Firing).is_some_and(|(time, _)| ECLIPSE.contains(time)));
    Ok(())
}

/// The same changes, from every query in one place.
fn centrally() -> Vec<(u64, State)> {
    let (mut window, mut counts, mut states) = (std::collections::VecDeque::new(), [0.0_f64; 3], Vec::new());
    for search in searches(0) {
        let [solar, eclipse] = ["solar", "eclipse"].map(|term| search.query.contains(term));
        let seen = [solar, eclipse, solar && eclipse].map(f64::from);
        window.push_back((search.time, seen));
        let gone = window.pop_front_if(|(time, _)| *time + WINDOW <= search.time).unwrap_or_default().1;
        counts = std::array::from_fn(|term| counts[term] + seen[term] - gone[term]);
        let [a, b, both] = counts.map(|count| count / window.len() as f64);
        let correlation = (both - a * b) / ((a - a * a) * (b - b * b)).sqrt();
        states.push((search.time, if correlation > 0.3 { State::Firing } else { State::Ok }));
    }
    states.retain(|&(time, _)| time >= WINDOW);
    states.dedup_by_key(|&mut (_, state)| state);
    states
}
