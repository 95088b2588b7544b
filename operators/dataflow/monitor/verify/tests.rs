//! The check of a grouped job, given answers that are written out in place of a protocol's.

use timely::dataflow::operators::capture::Extract;
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Capture, ToStream};

use super::check;
use crate::State::{Firing, Ok, Undefined};
use crate::synopses::Accuracy;
use crate::{
    Answer, Batch, Column, Cost, Event, Expr, Kind, Label, Monitor, MonitorBuilder, MonitorError, Rule, State, Tick,
    Window,
};

/// A tick, a site, a text of keys and a value of x.
type Row = (Tick, u64, &'static str, f64);
type Line = (Tick, &'static str, State);

const NULL: f64 = f64::NAN;

fn builder(rule: Rule, window: Window) -> MonitorBuilder {
    Monitor::builder().rule(rule).window(window).keyed_by([Expr::parse("unnest(words(keys))").unwrap()]).grouped()
}

fn rule(condition: &str) -> Rule {
    Rule::parse(condition).unwrap()
}

fn batch(monitor: &Monitor, rows: &[Row]) -> Batch {
    let column = |(name, kind): &(String, Kind)| match (name.as_str(), kind) {
        ("keys", _) => Column::Text(rows.iter().map(|row| row.2).collect()),
        (_, Kind::Text) => Column::Text(rows.iter().map(|row| row.3.to_string()).collect()),
        _ => Column::Number(rows.iter().map(|row| row.3).collect()),
    };
    let sites: Vec<u64> = rows.iter().map(|row| row.1).collect();
    Batch::new(rows.iter().map(|row| row.0).collect(), sites, monitor.columns().iter().map(column).collect())
}

/// The tick and the key of the first difference that is found.
fn objection(monitor: &Monitor, rows: &[Row], lines: &[Line]) -> Option<(Tick, String)> {
    let answer = |&(tick, key, state): &Line| {
        let key_id = key.id();
        let key = Some(key.into());
        Event::Answer(Answer {
            tick,
            rule: 0,
            key,
            key_id,
            state,
            value: None,
            sites: Vec::new(),
            partial: false,
            range: None,
            missing: Vec::new(),
        })
    };
    let mut events: Vec<Event> = lines.iter().map(answer).collect();
    events.push(Event::Progress { until: rows[rows.len() - 1].0 + 1, cost: Cost::default(), rules: [].into() });
    let batches = [batch(monitor, rows)];
    let monitor = monitor.clone();
    let failures = timely::example(move |scope| {
        let checked = check(events.to_stream(scope), batches.to_stream(scope).container::<Vec<_>>(), &monitor);
        let failure = |event| match event {
            Event::Failed(MonitorError::Disproved { tick, key, .. }) => Some((tick, key.unwrap_or_default())),
            _ => None,
        };
        checked.flat_map(failure).capture()
    });
    failures.extract().into_iter().flat_map(|(_, failures)| failures).next()
}

/// The lines pass, and do not once any one of them is missing, late, repeated, wrong or another key's.
#[track_caller]
fn only_these_pass(builder: MonitorBuilder, rows: &[Row], lines: &[Line]) {
    let monitor = builder.build().unwrap();
    assert_eq!(objection(&monitor, rows, lines), None);
    for (place, &line @ (tick, key, state)) in lines.iter().enumerate() {
        let other_state = if state == Ok { Undefined } else { Ok };
        let faults: [&[Line]; 4] = [&[], &[(tick + 1, key, state)], &[line, line], &[(tick, key, other_state)]];
        for fault in faults {
            let tampered = [&lines[..place], fault, &lines[place + 1..]].concat();
            assert_eq!(objection(&monitor, rows, &tampered), Some((tick, key.to_owned())), "{tampered:?}");
        }
        let with_stranger = [lines, &[(tick, "stranger", state)]].concat();
        assert_eq!(objection(&monitor, rows, &with_stranger), Some((tick, "stranger".to_owned())));
    }
}

#[test]
fn a_key_can_fire_only_because_the_total_falls() {
    let rows = [(1, 0, "", 0.0), (1, 1, "c", 0.0), (5, 0, "a b", 0.0), (12, 1, "b", 0.0), (20, 0, "", 0.0)];
    let lines = [(11, "a", Firing), (11, "b", Firing), (12, "a", Ok), (20, "b", Ok)];
    let share = rule("count(*) / overall(count(*)) > 0.6");
    only_these_pass(builder(share, Window::Span(10)), &rows, &lines);
}

#[test]
fn a_site_has_one_window_of_rows_for_all_its_keys() {
    let rows = [(1, 0, "a", 9.0), (2, 1, "b", 1.0), (3, 0, "", 1.0), (4, 1, "b", 1.0), (5, 0, "b", 30.0)];
    let lines = [(2, "a", Firing), (5, "a", Undefined), (5, "b", Firing)];
    only_these_pass(builder(rule("avg(x) > 5"), Window::Rows(2)).starting_at(2), &rows, &lines);
}

#[test]
fn a_key_with_no_row_does_not_fire_though_the_condition_is_true() {
    let rows = [(1, 0, "a", 0.0), (30, 0, "", 0.0)];
    only_these_pass(builder(rule("count(*) < 5"), Window::Span(10)), &rows, &[(1, "a", Firing), (11, "a", Ok)]);
}

#[test]
fn a_latch_outlasts_a_null_but_not_the_last_row() {
    let latched = rule("avg(x) > 5").hold_for(2).clear_when(Expr::parse("avg(x) < 2").unwrap());
    let rows = [(1, 0, "a", 9.0), (8, 0, "a", NULL), (12, 0, "a", 3.0), (30, 0, "a", 3.0), (31, 0, "b", 9.0)];
    let lines = [(3, "a", Firing), (11, "a", Undefined), (12, "a", Firing), (22, "a", Undefined)];
    only_these_pass(builder(latched, Window::Span(10)), &rows, &lines);
}

#[test]
fn cells_are_kept_apart_for_each_key_and_overall() {
    let rows = [(1, 0, "a", 1.0), (2, 1, "a", 2.0), (3, 0, "a", 1.0), (4, 1, "b", 3.0), (12, 0, "", 1.0)];
    let has_all = rule("approx_count_distinct(x) > 1 AND approx_count_distinct(x) = overall(approx_count_distinct(x))");
    only_these_pass(builder(has_all, Window::Span(10)), &rows, &[(2, "a", Firing), (4, "a", Ok)]);
    let is_duller = rule("entropy(x) < overall(entropy(x)) - 0.5");
    let lines = [(4, "a", Firing), (4, "b", Firing)];
    only_these_pass(builder(is_duller, Window::All), &rows[..4], &lines);
}

#[test]
fn a_distinct_count_beyond_capacity_is_its_sketchs() {
    let accuracy = Accuracy::new(0.5, 0.6).unwrap();
    let mut wave = crate::synopses::RandomizedWave::new(accuracy, Window::All).unwrap();
    let rows: Vec<Row> = (0..2_000).map(|tick| (tick, tick % 3, "a", tick as f64)).collect();
    assert!(wave.capacity() < 1_000);
    let mut lines = Vec::new();
    for &(tick, _, key, x) in &rows {
        wave.update(tick, x.to_string().as_str()).unwrap();
        let state = if wave.estimate().value > 1_000.0 { Firing } else { Ok };
        if state != lines.last().map_or(Ok, |line: &Line| line.2) {
            lines.push((tick, key, state));
        }
    }
    assert!(!lines.is_empty());
    only_these_pass(builder(rule("approx_count_distinct(x) > 1000"), Window::All).accuracy(accuracy), &rows, &lines);
}
