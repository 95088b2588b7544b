//! The sketch operator, on real timely workers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use geomon::dataflow::sketch::*;
use geomon::synopses::{Decay, SynopsisError, Window};
use geomon::timely::dataflow::operators::{Input, Inspect, Probe, ToStream};
use geomon::timely::{self, Config};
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

type Answers = Vec<Result<SketchAnswer, SynopsisError>>;

/// Feeds each site's rows to one worker, and advances and waits after every `batch` rows.
fn run(job: SketchJob, rows: &[Row], config: Config, batch: usize) -> Answers {
    let (rows, answers) = (rows.to_vec(), Arc::new(Mutex::new(Vec::new())));
    let sink = Arc::clone(&answers);
    let workers = timely::execute(config, move |worker| {
        let sink = Arc::clone(&sink);
        let (mut input, probe) = worker.dataflow(|scope| {
            let (input, rows) = scope.new_input::<Vec<Row>>();
            let answers = rows.sketch(job, |row| {
                let plain = SketchRow::pair(row.tick, row.site, row.x, row.y);
                if let Some(key) = row.key { plain.keyed(key) } else { plain }
            });
            let keep = move |event: Result<(&timely::progress::Stamp<u64>, &Answers), &[u64]>| {
                let Ok((stamp, answers)) = event else { return };
                assert!(answers.iter().flatten().all(|answer| stamp.iter().eq([&answer.at])));
                sink.lock().unwrap().extend_from_slice(answers);
            };
            (input, answers.unwrap().inspect_core(keep).probe().0)
        });
        for (index, row) in rows.iter().enumerate() {
            if row.site as usize % worker.peers() == worker.index() {
                input.send(*row);
            }
            if (index + 1) % batch == 0 {
                input.advance_to(row.tick);
                input.flush();
                worker.step_or_park_while(None, || probe.less_than(&row.tick));
            }
        }
    });
    workers.unwrap().join().into_iter().for_each(Result::unwrap);
    answers.lock().unwrap().clone()
}

fn run_alone(job: SketchJob, rows: &[Row]) -> Vec<SketchAnswer> {
    run(job, rows, Config::thread(), usize::MAX).into_iter().map(Result::unwrap).collect()
}

/// The answer from every row kept, for the questions that give a number.
fn exact(question: Question, window: Window, decay: Option<Decay>, rows: &[Row], at: u64) -> f64 {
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
    match question {
        Question::Count => ones.map(|(row, _)| weight(row)).sum(),
        Question::Sum => ones.map(|(row, _)| weight(row) * row.x).sum(),
        Question::CountUnion => frequencies(&ones.map(|&(_, position)| position).collect::<Vec<_>>()).len() as f64,
        Question::SelfJoin => dot(&f, &f),
        Question::Join => dot(&f, &g),
        Question::Distance => (dot(&f, &f) - 2.0 * dot(&f, &g) + dot(&g, &g)).sqrt(),
        Question::SumOnce => f.keys().map(|x| (x / 2 + 1) as f64).sum(),
        _ => f.len() as f64,
    }
}

/// Every question, with every window and decay that it serves.
fn jobs() -> Vec<(SketchJob, Question, Window, Option<Decay>)> {
    let decays = [Decay::Exponential { half_life: 80.0 }, Decay::Polynomial { exponent: 1.0, scale: 10.0 }];
    let mut jobs = Vec::new();
    for question in Question::all(4) {
        for window in [Window::All, Window::Rows(120), Window::Span(500)] {
            let job = SketchJob::new(question).accuracy(accuracy(0.2, 3)).window(window).every(333);
            jobs.push((job, question, window, None));
            jobs.extend(decays.map(|decay| (job.decay(decay), question, window, Some(decay))));
        }
    }
    jobs.retain(|(job, ..)| job.check().is_ok());
    assert_eq!(jobs.len(), 7 * 3 + 6 + 2 * 4);
    jobs
}

#[test]
fn every_question_is_answered_on_schedule_and_within_its_bounds() {
    let rows = rows();
    for (job, question, window, decay) in jobs() {
        let answers = run_alone(job, &rows);
        let schedule = (rows[0].tick..=rows[rows.len() - 1].tick).step_by(333);
        assert!(answers.iter().map(|answer| answer.at).eq(schedule), "{job:?}");
        for SketchAnswer { at, value, .. } in &answers[1..] {
            let so_far = || rows.iter().filter(|row| row.tick <= *at);
            match value {
                SketchValue::HotList(top) => {
                    let zeros = so_far().filter(|row| row.x == 0.0).count() as f64;
                    assert!(top.len() == 4 && top[0].text == "0" && top[0].count.contains(zeros), "{top:?}");
                }
                SketchValue::Sample(values) => {
                    assert!(values.len() == 4 && values.iter().all(|value| so_far().any(|row| *value == row.x.into())));
                }
                _ => {
                    let (found, exact) = (value.estimate().unwrap(), exact(question, window, decay, &rows, *at));
                    let holds = found.low - 1e-9 * exact <= exact && exact <= found.high + 1e-9 * exact;
                    assert!(holds, "{job:?} at {at}: {found:?} misses {exact}");
                }
            }
        }
    }
}

#[test]
fn answers_and_costs_do_not_depend_on_workers_or_batches() {
    let rows = rows();
    for (job, ..) in jobs() {
        let encoding = Config { communication: timely::CommunicationConfig::ProcessBinary(2), ..Config::thread() };
        let alone = run(job, &rows, Config::thread(), 1);
        assert_eq!(alone, run(job, &rows, Config::process(3), usize::MAX), "{job:?}");
        assert_eq!(alone, run(job, &rows, encoding, 170), "{job:?}");
    }
}

fn counts(answers: &[SketchAnswer]) -> Vec<(u64, Option<&str>, f64)> {
    answers.iter().map(|answer| (answer.at, answer.key.as_deref(), answer.value.estimate().unwrap().value)).collect()
}

#[test]
fn the_schedule_runs_from_its_start_to_the_last_row() {
    let (job, rows) = (SketchJob::new(Question::Count), [row(10, 0, 1.0), row(12, 1, 1.0), row(20, 0, 1.0)]);
    assert_eq!(counts(&run_alone(job, &rows)), [(20, None, 3.0)]);
    assert_eq!(run(job, &rows, Config::process(2), 1), run(job, &rows, Config::thread(), 9));
    let early = run_alone(job.starting_at(4).every(8), &rows);
    assert_eq!(counts(&early), [(4, None, 0.0), (12, None, 2.0), (20, None, 3.0)]);
    assert_eq!(early.iter().map(|answer| answer.messages).collect::<Vec<_>>(), [0, 2, 2]);
    assert_eq!(counts(&run_alone(job.every(u64::MAX), &rows)), [(10, None, 1.0)]);
    assert_eq!(run_alone(job.starting_at(21), &rows), []);
    assert_eq!(run_alone(job.every(1), &[]), []);
}

#[test]
fn each_key_has_its_own_windows_from_its_first_row() {
    let keyed = |tick, key| Row { key: Some(key), ..row(tick, 0, 1.0) };
    let job = SketchJob::new(Question::Count).window(Window::Rows(2)).every(2);
    let answers = run_alone(job, &[keyed(1, "b"), keyed(2, "b"), keyed(2, "a"), keyed(3, "b")]);
    assert_eq!(counts(&answers), [(1, Some("b"), 1.0), (3, Some("a"), 1.0), (3, Some("b"), 2.0)]);
}

#[test]
fn the_bytes_sent_follow_the_synopsis_and_not_the_stream() {
    let bytes = |count: u64| {
        let rows: Vec<Row> = (0..count).map(|tick| row(tick, tick % 2, tick as f64)).collect();
        run_alone(SketchJob::new(Question::FlajoletMartin), &rows)[0].payload_bytes
    };
    assert!((1_000..2 * bytes(10_000)).contains(&bytes(200_000)));
}

#[test]
fn a_bad_row_ends_the_answers_with_its_tick_and_site() {
    let job = SketchJob::new(Question::Sum).every(2);
    for (bad, at) in [(row(6, 1, 0.5), 6), (row(6, 1, -1.0), 6), (row(4, 1, 1.0), 4)] {
        let answers = run(job, &[row(3, 0, 1.0), row(5, 1, 1.0), bad, row(9, 0, 1.0)], Config::process(2), 9);
        let (last, earlier) = answers.split_last().unwrap();
        assert!(matches!(last, Err(SynopsisError::AtSite { tick, site: 1, .. }) if *tick == at), "{answers:?}");
        assert!(earlier.iter().map(|answer| answer.as_ref().unwrap().at).eq((3..at).step_by(2)));
    }
}

#[test]
fn a_site_on_two_workers_is_an_error() {
    let (sender, answers) = std::sync::mpsc::channel();
    let workers = timely::execute(Config::process(2), move |worker| {
        let sender = sender.clone();
        worker.dataflow(|scope| {
            let rows = [true].to_stream(scope).container::<Vec<_>>();
            let answers = rows.sketch(SketchJob::new(Question::Count), |&one| SketchRow::new(0, 7, one)).unwrap();
            answers.inspect(move |answer| sender.send(answer.clone()).unwrap());
        });
    });
    drop(workers.unwrap());
    let cause = Box::new(SynopsisError::SplitSite);
    assert_eq!(Vec::from_iter(answers), [Err(SynopsisError::AtSite { tick: 0, site: 7, cause })]);
}

#[test]
fn a_refused_setting_names_what_can_serve_it() {
    let refusal = |job: SketchJob| job.check().unwrap_err().to_string();
    let windowed = refusal(SketchJob::new(Question::FlajoletMartin).window(Window::Rows(9)));
    assert!(windowed.starts_with("approx_count_distinct_fm cannot serve a window") && windowed.contains("distinct,"));
    let decayed = refusal(SketchJob::new(Question::SelfJoin).decay(Decay::Exponential { half_life: 1.0 }));
    assert_eq!(decayed, "approx_self_join cannot serve decay; these can: approx_count, approx_sum");
    assert_eq!(refusal(SketchJob::new(Question::TopK(0))), "k must be at least 1, but is 0");
}
