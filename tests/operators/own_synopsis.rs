//! A synopsis of the caller's own, on several workers and across a halt.

use std::cell::RefCell;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use geomon::dataflow::Cluster;
use geomon::dataflow::sketch::OwnSketch;
use geomon::prelude::*;
use geomon::synopses::{Merge, SynopsisError};
use geomon::timely::dataflow::operators::{Inspect, vec::Input};
use geomon::{MonitorBuilder, MonitorError};
use serde::{Deserialize, Serialize};

/// The readings in the order that they were taken in, which shows any change in that order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Trail(Vec<u64>);

impl Merge for Trail {
    fn merge(&mut self, other: &Self) -> Result<(), SynopsisError> {
        self.0.extend(&other.0);
        Ok(())
    }
}

const BAD_READING: u64 = 100;

fn sketch(builder: MonitorBuilder, name: &str) -> OwnSketch<Trail, u64> {
    let update = |trail: &mut Trail, &reading: &u64| match reading {
        BAD_READING => Err(SynopsisError::Overflow),
        _ => trail.merge(&Trail(vec![reading])),
    };
    builder
        .keyed()
        .snapshot_every(1_000)
        .build_own_sketch(OwnSynopsis::merging(name, Trail::default(), update).every(10))
        .unwrap()
}

type Answers = Vec<Result<(u64, String, Vec<u64>), MonitorError>>;

/// Each tick has one reading, at one of three sites and under one of two keys. They are fed backwards.
/// A single worker then halts, and several close their inputs.
fn run(sketch: OwnSketch<Trail, u64>, workers: u64, ticks: Range<u64>) -> (Answers, Vec<Snapshot>) {
    let by_worker = Cluster::new(workers as usize).execute(move |worker| {
        let said: Rc<RefCell<(Answers, Vec<Snapshot>)>> = Rc::default();
        let [answers, parts] = [said.clone(), said.clone()];
        let mut input = worker.dataflow::<u64, _, _>(|scope| {
            let (input, ticks) = scope.new_input::<Option<u64>>();
            let (merged, events) = ticks.sketch_own_events(&sketch, |tick| match tick {
                Some(tick) => ControlFlow::Continue(Row::reading(tick % 3, tick).keyed(tick % 2).at(tick)),
                None => ControlFlow::Break(()),
            });
            merged.inspect(move |merged| {
                let answer = merged.clone().map(|it| (it.tick, it.key.unwrap().to_string(), it.synopsis.0));
                answers.borrow_mut().0.push(answer);
            });
            events.inspect(move |event| {
                if let Event::Snapshot(part) = event {
                    parts.borrow_mut().1.push(part.clone());
                }
            });
            input
        });
        for tick in ticks.clone().rev().filter(|tick| tick % 3 % workers == worker.index() as u64) {
            input.send(Some(tick));
        }
        input.advance_to(ticks.end);
        if workers == 1 {
            input.send(None);
            input.flush();
            while said.borrow().1.is_empty() && said.borrow().0.iter().all(Result::is_ok) {
                worker.step();
            }
        }
        drop(input);
        while worker.step_or_park(None) {}
        said.take()
    });
    let (answers, parts): (Vec<_>, Vec<_>) = by_worker.unwrap().into_iter().unzip();
    (answers.concat(), parts.concat())
}

#[test]
fn the_merged_synopses_depend_on_neither_the_workers_nor_a_halt() {
    let trails = sketch(Monitor::builder(), "trail");
    let (whole, _) = run(trails.clone(), 3, 0..31);
    assert_eq!(whole[1], Ok((10, "0".into(), vec![0, 6, 4, 10, 2, 8])));
    assert_eq!(whole.len(), 7);

    let (before, parts) = run(trails.clone(), 1, 0..15);
    assert_eq!(parts[0].tick(), 15);
    let (after, _) = run(trails.resume(parts.clone(), |site| site as usize % 2).unwrap(), 2, 15..31);
    assert_eq!([before, after].concat(), whole);

    let other = sketch(Monitor::builder(), "another trail").resume(parts, |_| 0).unwrap();
    assert_eq!(run(other, 1, 15..31).0, [Err(MonitorError::Damaged)]);
}

#[test]
fn a_reading_that_is_refused_ends_the_job_after_the_answers_before_it() {
    let (answers, _) = run(sketch(Monitor::builder(), "trail"), 2, 85..120);
    assert!(
        matches!(answers[..], [Ok(_), Ok(_), Ok(_), Err(MonitorError::BadRow { tick: BAD_READING, .. })]),
        "{answers:?}"
    );
    let windowed = Monitor::builder().window(Window::Rows(5));
    assert!(windowed.build_own_sketch(OwnSynopsis::merging("trail", Trail::default(), |_, ()| Ok(()))).is_err());
}
