//! The operators on real workers, against the simulator and a slow recomputation.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::input::Input;
use rand::RngExt;
use rand::seq::IndexedRandom;
use timely::dataflow::operators::capture::Extract;
use timely::dataflow::operators::vec::{Filter, Map};
use timely::dataflow::operators::{Capture, Concat, ConnectLoop, Feedback, Inspect, Probe, ToStream};
use timely::dataflow::{InputHandleVec, ProbeHandle};

use super::verify;
use crate::dataflow::Cluster;
use crate::testing::{Condition, Formula, PAPERS, Reading, Rng, Stream as Rows, seeded};
use crate::{
    Answer, Batch, Column, Cost, Event, Expr, Kind, Monitor, MonitorCollection, MonitorError, MonitorStream, Row, Rule,
    State, Strategy, Tick, Tolerance, Value, Values, Window,
};

fn cells(monitor: &Monitor, row: &Reading) -> Vec<Value> {
    let cell = |(name, _): &(String, Kind)| match name.as_str() {
        "x" => row.x.into(),
        "y" => row.y.into(),
        _ => format!("c{}", if name == "p" { row.p } else { row.q }).into(),
    };
    monitor.columns().iter().map(cell).collect()
}

/// Feeds each site's rows to one worker, in timestamps of random lengths that differ from worker to worker.
/// Checks that no answer comes after the output's frontier has passed its tick.
fn on_workers<V: Values + 'static>(
    monitor: &Monitor,
    rows: &Rows,
    rng: &mut Rng,
    cells: fn(&Monitor, &Reading) -> V,
) -> (Vec<Answer>, Cost) {
    let (monitor, rows, seeds) = (monitor.clone(), rows.clone(), seeded(4).nth(rng.random_range(0..4)).unwrap());
    let outputs = Cluster::new(rng.random_range(1..=4)).execute(move |worker| {
        let (index, peers, mut rng) = (worker.index() as u64, worker.peers() as u64, seeds.clone());
        (0..index).for_each(|_| rng.jump());
        let (mut input, probe, events) = (InputHandleVec::new(), ProbeHandle::new(), Rc::new(RefCell::new(Vec::new())));
        worker.dataflow(|scope| {
            let (own, heard, frontier) = (monitor.clone(), events.clone(), probe.clone());
            let plain = move |row: &Reading| Row::new(row.site, cells(&own, row)).at(row.tick);
            let stream = input.to_stream(scope);
            let stream = if rows.keyed {
                stream.monitor_events(&monitor, move |row: Reading| plain(&row).keyed(row.key))
            } else {
                stream.monitor_events(&monitor, move |row: Reading| plain(&row))
            };
            let stream = stream.inspect(move |event| {
                assert!(!matches!(event, Event::Answer(answer) if !frontier.less_equal(&answer.tick)));
                heard.borrow_mut().push(event.clone());
            });
            stream.probe_with(&probe);
        });
        let chance = [0.005, 0.05, 0.5][rng.random_range(0..3)];
        for row in &rows.rows {
            if rng.random_bool(chance) {
                input.advance_to(row.tick);
                worker.step();
            }
            if row.site % peers == index {
                input.send(row.clone());
            }
        }
        drop(input);
        while worker.has_dataflows() {
            worker.step_or_park(None);
        }
        events.take()
    });
    let (mut answers, mut total) = (Vec::new(), Cost::default());
    for event in outputs.unwrap().into_iter().flatten() {
        match event {
            Event::Answer(answer) => answers.push(answer),
            Event::Progress { cost, .. } => total = cost,
            Event::Failed(error) => panic!("{error}"),
            _ => {}
        }
    }
    (answers, total)
}

#[test]
fn the_dataflow_equals_the_simulator_and_a_recomputation_and_passes_verification() {
    let mut checked = 0;
    for (case, mut rng) in seeded(60).enumerate() {
        let strategy = if case % 2 == 0 { Strategy::Auto } else { *Strategy::ALL.choose(&mut rng).unwrap() };
        let rows = Rows::random(&mut rng, if PAPERS.contains(&strategy) { 120 } else { 400 });
        let (condition, formula) =
            (Condition::random(&mut rng, &rows.typical_window(), true), Formula::random(&mut rng, 2, true));
        let (tracks, tolerance) = (case % 5 == 4, Tolerance::Relative(0.2));
        let rule = if tracks {
            Rule::track(Expr::parse(&formula.sql()).unwrap(), tolerance)
        } else {
            Rule::parse(&condition.sql()).unwrap()
        };
        let builder = rows.builder().rule(rule).strategy(strategy);
        let monitor = if case % 3 == 0 { builder.verified() } else { builder }.build().unwrap();
        let (answers, cost) = on_workers(&monitor, &rows, &mut rng, cells);
        let (simulated, simulated_cost) = monitor.simulate(&rows.batches(&monitor), rng.random()).unwrap();
        assert_eq!((&answers, cost.messages), (&simulated, simulated_cost.messages), "{strategy}, case {case}");
        checked += if tracks {
            rows.expect_readings(&formula, tolerance, &answers)
        } else {
            rows.expect_alerts(&condition, &answers)
        };
    }
    assert!(checked > 8_000, "{checked}");
}

#[test]
fn rows_that_go_straight_to_their_sites_give_what_batches_give() {
    for mut rng in seeded(16) {
        let (rows, [x, y]) = (Rows::random(&mut rng, 600), Expr::means(["x", "y"]));
        let rule = Rule::track(x.pow(2.0) - y, Tolerance::Absolute(0.5));
        let monitor = rows.builder().rule(rule).build().unwrap();
        assert!(monitor.job.plan.is_plain);
        let found = on_workers(&monitor, &rows, &mut rng, |_, row| [row.x, row.y]);
        assert_eq!(found, monitor.simulate(&rows.batches(&monitor), 0).unwrap());
    }
}

fn monitor(condition: &str) -> Monitor {
    Monitor::builder().rule(Rule::parse(condition).unwrap()).window(Window::Rows(1)).build().unwrap()
}

#[test]
fn a_probe_passes_a_tick_once_the_input_has_and_it_is_answered() {
    timely::execute_directly(|worker| {
        let (mut input, probe, ticks) = (InputHandleVec::new(), ProbeHandle::new(), Rc::new(RefCell::new(Vec::new())));
        let heard = ticks.clone();
        worker.dataflow(|scope| {
            let answers = input.to_stream(scope).monitor(&monitor("avg(x) > 0"), |x: f64| Row::new(0, [x]));
            answers.inspect(move |answer| heard.borrow_mut().push(answer.as_ref().unwrap().tick)).probe_with(&probe);
        });
        for tick in 0..20 {
            input.send(if tick % 2 == 0 { 1.0 } else { -1.0 });
            input.flush();
            (0..20).for_each(|_| _ = worker.step());
            assert!(probe.less_equal(&tick) && RefCell::borrow(&ticks).len() as u64 == tick);
            input.advance_to(tick + 1);
            worker.step_while(|| probe.less_equal(&tick));
            assert_eq!(RefCell::borrow(&ticks).last(), Some(&tick));
        }
    });
}

#[test]
fn a_trace_keeps_each_keys_events_in_order() {
    let rule = Rule::parse("avg(x) > 0").unwrap();
    let monitor = Monitor::builder().rule(rule).window(Window::Span(1)).keyed().traced().build().unwrap();
    let events = timely::execute_directly(move |worker| {
        let heard = Rc::new(RefCell::new(Vec::new()));
        let inbox = heard.clone();
        worker.dataflow(|scope| {
            let rows = [(1, 1.0), (2, -1.0), (3, -2.0), (50, -3.0)].to_stream(scope).container::<Vec<_>>();
            let events = rows.monitor_events(&monitor, |(tick, x)| Row::new(0, [x]).keyed(0).at(tick));
            events.inspect(move |event| {
                inbox.borrow_mut().extend(match event {
                    Event::Answer(answer) => Some(format!("{} {}", answer.tick, answer.state)),
                    Event::Estimate { tick: tick @ ..=3, .. } => Some(tick.to_string()),
                    Event::Forgotten { .. } => Some("forgotten".to_owned()),
                    _ => None,
                })
            });
        });
        while worker.has_dataflows() {
            worker.step();
        }
        heard.take()
    });
    assert_eq!(events, ["1 firing", "1", "2 ok", "2", "3", "4 undefined", "forgotten", "50 ok"]);
}

#[test]
fn answers_can_feed_the_monitor_in_a_loop() {
    // A thermostat: each answer brings about the next tick's reading, which undoes it.
    let states = timely::execute_directly(|worker| {
        let (probe, dataflow) = (ProbeHandle::new(), worker.next_dataflow_index());
        let states = worker.dataflow(|scope| {
            let (handle, readings) = scope.feedback(1);
            let readings = [25.0].to_stream(scope).container::<Vec<_>>().concat(readings);
            let answers = readings.monitor(&monitor("avg(x) > 20"), |x: f64| Row::new(0, [x])).map(Result::unwrap);
            let running = answers.clone().filter(|answer| answer.tick < 3);
            running.map(|answer| if answer.state == State::Firing { 15.0 } else { 25.0 }).connect_loop(handle);
            answers.map(|answer| answer.state).probe_with(&probe).capture()
        });
        worker.step_while(|| probe.less_than(&10));
        worker.drop_dataflow(dataflow);
        states
    });
    let expected = [State::Firing, State::Ok, State::Firing, State::Ok].map(|state| vec![state]);
    assert_eq!(states.extract(), (0..).zip(expected).collect::<Vec<_>>());
}

#[test]
fn a_collections_alerts_follow_its_retractions_and_can_be_joined() {
    let mut changes = 0;
    for mut rng in seeded(12) {
        // A row is a key, a site and a value. Each is there, in some copies, from one time to another.
        let life = |_| {
            let (start, copies) = (rng.random_range(0..60u64), isize::from(rng.random_range(1..6u8)));
            let row = (rng.random_range(0..2u32), rng.random_range(0..3u32), rng.random_range(0..20i32));
            (row, start..start + rng.random_range(1..25), copies)
        };
        let lives = Arc::new((0..80).map(life).collect::<Vec<_>>());
        let monitor = Monitor::builder().rule(Rule::parse("var_pop(x) > 30.0001").unwrap()).keyed().build().unwrap();
        let fed = lives.clone();
        let found = Cluster::new(rng.random_range(1..=3)).execute(move |worker| {
            let (updates, index, peers) = (Rc::new(RefCell::new(Vec::new())), worker.index(), worker.peers());
            let heard = updates.clone();
            let mut input = worker.dataflow(|scope| {
                let (input, rows) = scope.new_collection();
                let (_, owners) =
                    scope.new_collection_from((0..2u32).map(|key| (key.to_string(), key)).filter(move |_| index == 0));
                let (firing, errors) =
                    rows.firing(&monitor, |(key, site, x): (u32, u32, i32)| Row::new(site, [f64::from(x)]).keyed(key));
                errors.inspect(|error| panic!("{error}"));
                let owners = owners.semijoin(firing.map(|alert| alert.key.unwrap().to_string()));
                owners.inspect(move |&((_, key), time, change)| heard.borrow_mut().push((key, time, change)));
                input
            });
            // A row may be retracted on another worker than the one that added it.
            for (turn, (row, times, copies)) in fed.iter().enumerate() {
                for (worker, time, copies) in [(turn, times.start, *copies), (turn / 2, times.end, -copies)] {
                    if worker % peers == index {
                        input.update_at(*row, time, copies);
                    }
                }
            }
            drop(input);
            while worker.has_dataflows() {
                worker.step_or_park(None);
            }
            updates.take()
        });
        let found: Vec<(u32, Tick, isize)> = found.unwrap().concat();
        changes += found.len();
        for (key, time) in (0..2).flat_map(|key| (0..90).map(move |time| (key, time))) {
            let present = lives.iter().filter(|(row, times, _)| row.0 == key && times.contains(&time));
            let sum = |power| {
                present.clone().map(|(row, _, copies)| f64::from(row.2).powi(power) * *copies as f64).sum::<f64>()
            };
            let fires = sum(2) / sum(0) - (sum(1) / sum(0)).powi(2) > 30.0001;
            let count: isize =
                found.iter().filter(|update| update.0 == key && update.1 <= time).map(|update| update.2).sum();
            assert_eq!(count, isize::from(fires), "key {key} at {time}");
        }
    }
    assert!(changes > 100, "{changes}");
}

#[test]
fn verification_notices_a_missing_a_late_and_a_wrong_answer() {
    let failures = |tamper: fn(Answer) -> Option<Answer>| {
        let monitor = monitor("avg(x) > 0");
        let rows = Batch::new(vec![1, 2, 3, 4], vec![0; 4], vec![Column::Number(vec![-1.0, 1.0, 1.0, -1.0])]);
        let failures = timely::example(move |scope| {
            let batches = [rows].to_stream(scope).container::<Vec<_>>();
            let events = batches.clone().monitor_batches(&monitor).flat_map(move |event| match event {
                Event::Answer(answer) if answer.tick == 2 => tamper(answer).map(Event::Answer),
                other => Some(other),
            });
            let tick =
                |event| if let Event::Failed(MonitorError::Disproved { tick, .. }) = event { Some(tick) } else { None };
            verify::check(events, batches, &monitor).flat_map(tick).capture()
        });
        failures.extract().into_iter().flat_map(|(_, ticks)| ticks).next()
    };
    assert_eq!(failures(Some), None);
    assert_eq!(failures(|_| None), Some(2));
    assert_eq!(failures(|answer| Some(Answer { tick: 3, ..answer })), Some(2));
    assert_eq!(failures(|answer| Some(Answer { state: State::Undefined, ..answer })), Some(2));
}

#[test]
fn bad_rows_end_the_stream_with_an_error_on_any_path() {
    type Bad = fn() -> Row<u32, Vec<f64>>;
    type Check = fn(&MonitorError) -> bool;
    let cases: [(Bad, Check); 5] = [
        (|| Row::new(7, vec![1.0]), |error| matches!(error, MonitorError::SplitSite { .. })),
        (|| Row::new(1, vec![1.0, 2.0]), |error| matches!(error, MonitorError::Mismatch { .. })),
        (|| Row::new(1, vec![1.0]).keyed(3), |error| matches!(error, MonitorError::Mismatch { .. })),
        (|| Row::new(1, vec![1e200]), |error| matches!(error, MonitorError::BadRow { .. })),
        (|| Row::new(1, vec![1.0]).at(Tick::MAX), |error| matches!(error, MonitorError::BadTick { .. })),
    ];
    for (condition, (bad, is_expected)) in
        ["avg(x) > 0", "var_pop(x) > 0"].into_iter().flat_map(|sql| cases.map(|case| (sql, case)))
    {
        let outputs = Cluster::new(2).execute(move |worker| {
            let is_bad = worker.index() == 1;
            let row =
                move |second| if is_bad && second { bad() } else { Row::new(7 - 6 * u32::from(is_bad), vec![0.0]) };
            worker.dataflow(|scope| {
                [false, true].to_stream(scope).container::<Vec<_>>().monitor(&monitor(condition), row).capture()
            })
        });
        let events = outputs.unwrap().remove(0).into_iter();
        let answers = events.flat_map(|event| {
            if let timely::dataflow::operators::capture::Event::Messages(_, data) = event { data } else { Vec::new() }
        });
        let last = answers.last();
        assert!(matches!(&last, Some(Err(error)) if is_expected(error)), "{condition}: {last:?}");
    }
}
