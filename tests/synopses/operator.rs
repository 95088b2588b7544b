//! The sketch operator, on real timely workers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use geomon::dataflow::sketch::*;
use geomon::synopses::{Decay, Window};
use geomon::timely::dataflow::operators::{Input, Inspect, Probe, ToStream};
use geomon::timely::{self, Config};
use geomon::{
    Batch, Column, Cost, Event, Expr, Kind, Monitor, MonitorBuilder, MonitorError, Resource, Rule, Snapshot, Texts,
    Tolerance,
};
use rand::RngExt;

use crate::streams::{accuracy, frequencies, rng, zipf};

#[derive(Clone, Copy)]
struct Row {
    tick: u64,
    site: u64,
    key: Option<&'static str>,
    x: f64,
    y: f64,
}

fn row(tick: u64, site: u64, x: f64) -> Row {
    Row { tick, site, key: None, x, y: 1.0 }
}

/// Five sites, of which one stops early and one starts late, with repeated ticks, a long pause and some NULLs.
fn rows() -> Vec<Row> {
    let (mut rng, mut tick) = (rng(4), 100);
    let next = |(index, x): (usize, u64)| {
        tick += if index == 900 { 700 } else { rng.random_range(0..3) };
        let site = rng.random_range(0..4) + u64::from(index > 600);
        Row { y: (x / 2 + 1) as f64, ..row(tick, site, if index % 11 == 0 { f64::NAN } else { x as f64 }) }
    };
    zipf(1_500, 900, 0.8, 5).into_iter().enumerate().map(next).collect()
}

fn batch(columns: &[(String, Kind)], rows: &[Row]) -> Batch {
    let column = |(name, kind): &(String, Kind)| {
        let values = rows.iter().map(|row| if name == "x" { row.x } else { row.y });
        match kind {
            Kind::Text => {
                Column::Text(values.map(|x| if x.is_nan() { String::new() } else { x.to_string() }).collect())
            }
            _ => Column::Number(values.collect()),
        }
    };
    let (ticks, sites): (Vec<_>, Vec<_>) = rows.iter().map(|row| (row.tick, row.site)).unzip();
    let keys: Option<Texts> = rows.iter().map(|row| row.key).collect();
    keys.into_iter().fold(Batch::new(ticks, sites, columns.iter().map(column).collect()), Batch::keyed)
}

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    answers: Vec<SketchAnswer>,
    cost: Cost,
    failure: Option<MonitorError>,
}

/// Feeds each site's rows to one worker. After every `size` rows it advances to the next row, and waits for that.
fn drive(sketch: &Sketch, rows: &[Row], config: Config, size: usize, halts: bool) -> (Outcome, Vec<Snapshot>) {
    let (sketch, rows, events) = (sketch.clone(), rows.to_vec(), Arc::new(Mutex::new(Vec::new())));
    let sink = Arc::clone(&events);
    let workers = timely::execute(config, move |worker| {
        let sink = Arc::clone(&sink);
        let (mut input, probe) = worker.dataflow(|scope| {
            let (input, batches) = scope.new_input::<Vec<Batch>>();
            (
                input,
                batches
                    .sketch_batches(&sketch)
                    .inspect(move |event| sink.lock().unwrap().push(event.clone()))
                    .probe()
                    .0,
            )
        });
        for (index, chunk) in rows.chunks(size).enumerate() {
            input.send(
                batch(sketch.columns(), chunk).filter(|_, site| site as usize % worker.peers() == worker.index()),
            );
            if let Some(next) = rows.get((index + 1) * size) {
                input.advance_to(next.tick);
                worker.step_or_park_while(None, || probe.less_than(&next.tick));
            }
        }
        if halts {
            input.send(Batch::halt());
        }
    });
    workers.unwrap().join().into_iter().for_each(Result::unwrap);
    let (mut outcome, mut snapshots) = (Outcome::default(), Vec::new());
    for event in events.lock().unwrap().drain(..) {
        match event {
            Event::Sketch(answer) => outcome.answers.push(answer),
            Event::Progress { cost, .. } => outcome.cost = cost,
            Event::Failed(error) => outcome.failure = Some(error),
            Event::Snapshot(snapshot) => snapshots.push(snapshot),
            _ => {}
        }
    }
    (outcome, snapshots)
}

fn run(sketch: &Sketch, rows: &[Row], config: Config, size: usize) -> Outcome {
    drive(sketch, rows, config, size, false).0
}

fn run_alone(sketch: &Sketch, rows: &[Row]) -> Outcome {
    run(sketch, rows, Config::thread(), usize::MAX)
}

fn sketch(builder: MonitorBuilder, call: &str, step: Option<u64>) -> Sketch {
    builder.build_sketch(&step.into_iter().fold(Question::parse(call).unwrap(), Question::every)).unwrap()
}

/// The answer from every row kept, for the questions that give a number.
fn exact(call: &str, window: Window, decay: Option<Decay>, rows: &[Row], at: u64) -> f64 {
    let (mut kept, mut later_at_site) = (Vec::new(), HashMap::<u64, u64>::new());
    for row in rows.iter().rev().filter(|row| row.tick <= at) {
        let later = *later_at_site.entry(row.site).and_modify(|later| *later += 1).or_default();
        let (inside, position) = match window {
            Window::Rows(length) => {
                (later < length, rows.iter().filter(|r| r.site == row.site && r.tick <= at).count() as u64 - later)
            }
            Window::Span(span) => (at - row.tick < span, row.tick),
            _ => (true, row.tick),
        };
        kept.extend(Some((*row, position)).filter(|_| inside && !row.x.is_nan()));
    }
    let column = |of: fn(&Row) -> f64| frequencies(&kept.iter().map(|(row, _)| of(row) as u64).collect::<Vec<_>>());
    let (f, g) = (column(|row| row.x), column(|row| row.y));
    let dot = |f: &HashMap<u64, f64>, g: &HashMap<u64, f64>| -> f64 {
        f.iter().map(|(value, count)| count * g.get(value).unwrap_or(&0.0)).sum()
    };
    let weight = |row: &Row| decay.map_or(1.0, |decay| decay.weight(at - row.tick));
    let ones = kept.iter().filter(|(row, _)| row.x != 0.0);
    match call {
        "approx_count(x)" => ones.map(|(row, _)| weight(row)).sum(),
        "approx_sum(x)" => ones.map(|(row, _)| weight(row) * row.x).sum(),
        "approx_count_union(x)" => frequencies(&ones.map(|&(_, position)| position).collect::<Vec<_>>()).len() as f64,
        "approx_self_join(x)" => dot(&f, &f),
        "approx_join(x, y)" => dot(&f, &g),
        "approx_l2_distance(x, y)" => (dot(&f, &f) - 2.0 * dot(&f, &g) + dot(&g, &g)).sqrt(),
        "approx_sum_once(x, y)" => f.keys().map(|x| (x / 2 + 1) as f64).sum(),
        _ => f.len() as f64,
    }
}

const CALLS: [&str; 13] = [
    "approx_count(x)",
    "approx_sum(x)",
    "approx_count_distinct(x)",
    "approx_self_join(x)",
    "approx_join(x, y)",
    "approx_count_union(x)",
    "approx_l2_distance(x, y)",
    "approx_count_distinct_fm(x)",
    "approx_count_distinct_ams(x)",
    "approx_count_once(x)",
    "approx_sum_once(x, y)",
    "approx_top_k(x, 4)",
    "sample(x, 4)",
];
const WINDOWS: [Window; 3] = [Window::All, Window::Rows(120), Window::Span(500)];

/// Every function, with every window and decay that it serves.
fn jobs() -> Vec<(Sketch, &'static str, Window, Option<Decay>)> {
    let decays = [Decay::Exponential { half_life: 80.0 }, Decay::Polynomial { exponent: 1.0, scale: 10.0 }];
    let mut jobs = Vec::new();
    for (call, window) in CALLS.into_iter().flat_map(|call| WINDOWS.map(|window| (call, window))) {
        for decay in decays.map(Some).into_iter().chain([None]) {
            let question = decay.into_iter().fold(Question::parse(call).unwrap().every(333), Question::decay);
            let builder = Monitor::builder().accuracy(accuracy(0.2, 3)).window(window).snapshot_every(600);
            jobs.extend(builder.build_sketch(&question).map(|sketch| (sketch, call, window, decay)));
        }
    }
    assert_eq!(jobs.len(), 7 * 3 + 6 + 2 * 4);
    jobs
}

#[test]
fn every_question_is_answered_on_schedule_and_within_its_bounds() {
    let rows = rows();
    for (sketch, call, window, decay) in jobs() {
        let answers = run_alone(&sketch, &rows).answers;
        let schedule = (rows[0].tick..=rows[rows.len() - 1].tick).step_by(333);
        assert!(answers.iter().map(|answer| answer.tick).eq(schedule), "{sketch:?}");
        for SketchAnswer { tick: at, value, .. } in &answers[1..] {
            let so_far = || rows.iter().filter(|row| row.tick <= *at);
            match value {
                SketchValue::HotList(top) => {
                    let zeros = so_far().filter(|row| row.x == 0.0).count() as f64;
                    assert!(top.len() == 4 && top[0].text == "0" && top[0].count.contains(zeros), "{top:?}");
                }
                SketchValue::Sample(values) => {
                    assert!(
                        values.len() == 4
                            && values.iter().all(|value| so_far().any(|row| value.to_string() == row.x.to_string()))
                    );
                }
                _ => {
                    let (found, exact) = (value.estimate().unwrap(), exact(call, window, decay, &rows, *at));
                    let holds = found.low - 1e-9 * exact <= exact && exact <= found.high + 1e-9 * exact;
                    assert!(holds, "{sketch:?} at {at}: {found:?} misses {exact}");
                }
            }
        }
    }
}

#[test]
fn answers_and_costs_do_not_depend_on_workers_or_batches() {
    let rows = rows();
    for (sketch, ..) in jobs() {
        let encoding = Config { communication: timely::CommunicationConfig::ProcessBinary(2), ..Config::thread() };
        let alone = run(&sketch, &rows, Config::thread(), 1);
        assert_eq!((alone.cost.rows, alone.cost.sites, &alone.failure), (1_500, 5, &None));
        assert_eq!(alone, run(&sketch, &rows, Config::process(3), usize::MAX), "{sketch:?}");
        assert_eq!(alone, run(&sketch, &rows, encoding, 170), "{sketch:?}");
    }
}

#[test]
fn a_job_resumed_on_other_workers_goes_on_as_an_unbroken_one() {
    let rows = rows();
    let unscheduled = sketch(Monitor::builder().snapshot_every(600), "sample(x, 4)", None);
    for sketch in jobs().into_iter().map(|job| job.0).chain([unscheduled]) {
        let (unbroken, snapshots) = drive(&sketch, &rows, Config::process(2), 200, false);
        let (_, halted) = drive(&sketch, &rows[..450], Config::process(2), 200, true);
        // One taken on the way, the one at the end, and one after a halt.
        for tick in [snapshots[0].tick(), rows[rows.len() - 1].tick, halted[0].tick()] {
            let mut parts: Vec<_> =
                snapshots.iter().chain(&halted).filter(|part| part.tick() == tick).cloned().collect();
            parts.dedup();
            let resumed = sketch.resume(parts, |site| site as usize % 3).unwrap();
            let rest = run(&resumed, &rows[rows.partition_point(|row| row.tick < tick)..], Config::process(3), 170);
            assert!(unbroken.answers.iter().filter(|answer| answer.tick >= tick).eq(&rest.answers), "{sketch:?}");
            assert_eq!((rest.cost, rest.failure), (unbroken.cost, None), "{sketch:?}");
        }
    }
}

#[test]
fn a_snapshot_of_another_job_is_refused() {
    let [count, sum] = [CALLS[0], CALLS[1]].map(|call| sketch(Monitor::builder().snapshot_every(9), call, None));
    let (_, snapshots) = drive(&count, &[row(1, 0, 1.0), row(2, 0, 1.0)], Config::thread(), 9, false);
    assert_eq!(run_alone(&sum.resume(snapshots, |_| 0).unwrap(), &[]).failure, Some(MonitorError::Damaged));
}

#[test]
fn a_tracked_synopsis_stands_for_the_sketched_value() {
    let rows = &rows()[..400];
    let calls = CALLS[..5].iter().chain(&["approx_self_join(x + 1) FILTER (WHERE y <> 2)"]);
    for (call, window) in calls.flat_map(|call| [Window::Rows(40), Window::Span(90)].map(|window| (call, window))) {
        let builder = Monitor::builder().accuracy(accuracy(0.4, 3)).window(window).starting_at(150);
        let builder = builder.filter(Expr::parse("y <> 3").unwrap());
        let rule = Rule::track(Expr::parse(call).unwrap(), Tolerance::Absolute(0.0));
        let monitor = builder.clone().rule(rule).build().unwrap();
        let (tracked, _) = monitor.simulate(&[batch(monitor.columns(), rows)], 0).unwrap();
        let sketched = run_alone(&sketch(builder, call, Some(7)), rows);
        assert!(sketched.answers.len() > 40);
        for (tick, _, value) in counts(&sketched) {
            let reading = tracked.iter().rfind(|reading| reading.tick <= tick).unwrap().value.unwrap();
            assert!((reading - value).abs() <= 1e-9 * value.abs(), "{call}, {window:?}, at {tick}: {reading}, {value}");
        }
    }
}

fn counts(outcome: &Outcome) -> Vec<(u64, Option<&str>, f64)> {
    let answers = outcome.answers.iter();
    answers.map(|answer| (answer.tick, answer.key.as_deref(), answer.value.estimate().unwrap().value)).collect()
}

#[test]
fn the_schedule_runs_from_its_start_to_the_last_row() {
    let rows = [row(10, 0, 1.0), row(12, 1, 1.0), row(20, 0, 2.0)];
    let count = |builder, step| run(&sketch(builder, CALLS[0], step), &rows, Config::process(2), 1);
    let from = |tick| Monitor::builder().starting_at(tick);
    assert_eq!(counts(&count(Monitor::builder(), None)), [(20, None, 3.0)]);
    let early = count(from(4), Some(8));
    assert_eq!((counts(&early), early.cost.messages), (vec![(4, None, 0.0), (12, None, 2.0), (20, None, 3.0)], 4));
    assert_eq!(counts(&count(Monitor::builder(), Some(u64::MAX))), [(10, None, 1.0)]);
    assert_eq!(counts(&count(from(21), None)), []);
    assert_eq!(counts(&count(Monitor::builder().filter(Expr::parse("x < 2").unwrap()), None)), [(20, None, 2.0)]);
    assert_eq!(run_alone(&sketch(from(0), CALLS[0], Some(1)), &[]), Outcome::default());
}

#[test]
fn a_halt_answers_for_the_complete_ticks() {
    let rows = [row(10, 0, 1.0), row(12, 1, 1.0), row(20, 0, 1.0)];
    let (halted, _) = drive(&sketch(Monitor::builder(), CALLS[0], None), &rows, Config::process(2), 1, true);
    assert_eq!(counts(&halted), [(12, None, 2.0)]);
}

#[test]
fn rows_of_one_timestamp_may_come_in_any_order() {
    let (sketch, mut rows) = (sketch(Monitor::builder().window(Window::Span(50)), CALLS[3], Some(99)), rows());
    let in_order = run_alone(&sketch, &rows);
    rows.reverse();
    assert_eq!(run_alone(&sketch, &rows), in_order);
}

fn keyed(tick: u64, key: &'static str) -> Row {
    Row { key: Some(key), ..row(tick, 0, 1.0) }
}

#[test]
fn each_key_has_its_own_windows_from_its_first_row() {
    let sketch = sketch(Monitor::builder().keyed().window(Window::Rows(2)), CALLS[0], Some(2));
    let outcome = run_alone(&sketch, &[keyed(1, "b"), keyed(2, "b"), keyed(2, "a"), keyed(3, "b")]);
    assert_eq!(counts(&outcome), [(1, Some("b"), 1.0), (3, Some("a"), 1.0), (3, Some("b"), 2.0)]);
}

#[test]
fn a_key_is_forgotten_four_windows_after_its_last_row() {
    let one_key = Monitor::builder().keyed().window(Window::Span(2)).limit(Resource::Keys, 1);
    let sketch = sketch(one_key, CALLS[2], Some(4));
    let outcome = run_alone(&sketch, &[keyed(0, "a"), keyed(8, "b")]);
    assert_eq!(counts(&outcome), [(0, Some("a"), 1.0), (4, Some("a"), 0.0), (8, Some("b"), 1.0)]);
    let crowded = run_alone(&sketch, &[keyed(0, "a"), keyed(7, "b")]);
    assert_eq!(crowded.failure, Some(MonitorError::Limit { resource: Resource::Keys, limit: 1 }));
}

#[test]
fn separate_streams_join_rows_that_have_one_side_each() {
    let rows = [Row { y: f64::NAN, ..row(1, 0, 1.0) }, row(2, 1, f64::NAN), row(3, 1, f64::NAN)];
    let join = |question| run_alone(&Monitor::builder().build_sketch(&question).unwrap(), &rows);
    let question = Question::parse(CALLS[4]).unwrap();
    assert_eq!(counts(&join(question.clone())), [(3, None, 0.0)]);
    assert_eq!(counts(&join(question.separate_streams())), [(3, None, 2.0)]);
}

#[test]
fn the_bytes_sent_follow_the_synopsis_and_not_the_stream() {
    let bytes = |count: u64| {
        let rows: Vec<Row> = (0..count).map(|tick| row(tick, tick % 2, tick as f64)).collect();
        run_alone(&sketch(Monitor::builder(), CALLS[7], None), &rows).cost.payload_bytes
    };
    assert!((1_000..2 * bytes(10_000)).contains(&bytes(200_000)));
}

#[test]
fn a_bad_row_ends_the_answers_with_its_tick_and_site() {
    let sketch = sketch(Monitor::builder(), CALLS[1], Some(2));
    for bad in [0.5, -1.0] {
        let rows = [row(3, 0, 1.0), row(5, 1, 1.0), row(7, 1, bad), row(9, 0, 1.0)];
        let outcome = run(&sketch, &rows, Config::process(2), 9);
        assert!(matches!(&outcome.failure, Some(MonitorError::BadRow { tick: 7, site, .. }) if site == "1"));
        assert_eq!(counts(&outcome), [(3, None, 1.0), (5, None, 2.0)]);
    }
}

#[test]
fn a_site_on_two_workers_is_an_error() {
    let (sketch, (sender, answers)) = (sketch(Monitor::builder(), CALLS[0], None), std::sync::mpsc::channel());
    let workers = timely::execute(Config::process(2), move |worker| {
        let sender = sender.clone();
        worker.dataflow(|scope| {
            let rows = [1.0].to_stream(scope).container::<Vec<f64>>();
            let answers = rows.sketch(&sketch, |one| geomon::Row::new("east", [one]));
            answers.inspect(move |answer| sender.send(answer.clone()).unwrap());
        });
    });
    drop(workers.unwrap());
    assert_eq!(Vec::from_iter(answers), [Err(MonitorError::SplitSite { site: "east".into() })]);
}

#[test]
fn a_refused_setting_names_what_can_serve_it() {
    let ask = |call| Question::new(Expr::parse(call).unwrap());
    let refusal = |builder: MonitorBuilder, question| builder.build_sketch(&question).unwrap_err().to_string();
    let windowed = refusal(Monitor::builder().window(Window::Rows(9)), ask(CALLS[7]));
    assert!(windowed.starts_with("approx_count_distinct_fm cannot serve a window") && windowed.contains("distinct,"));
    let decayed = refusal(Monitor::builder(), ask(CALLS[3]).decay(Decay::Exponential { half_life: 1.0 }));
    assert_eq!(decayed, "approx_self_join cannot serve decay; these can: approx_count, approx_sum");
    assert!(refusal(Monitor::builder(), ask("sample(x, 0)")).contains("a whole number from 1"));
    assert!(refusal(Monitor::builder(), ask("2 * approx_sum(x)")).contains("just one call of a synopsis"));
    let small = Monitor::builder().limit(Resource::VectorSize, 99).sketch_shape(5, 10);
    assert!(refusal(small, ask(CALLS[4])).contains("limit of 99"));
}
