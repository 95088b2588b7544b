//! Every timestamp gives the answers that `u64` gives.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use geomon::dataflow::Cluster;
use geomon::differential_dataflow::lattice::Lattice;
use geomon::prelude::*;
use geomon::timely::dataflow::operators::{Inspect, Probe, vec::Input};
use geomon::timely::order::{PartialOrder, TotalOrder};
use geomon::timely::progress::timestamp::{PathSummary, Refines, Timestamp};
use serde::{Deserialize, Serialize};

/// A timestamp that is finer than its ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Tenths(u64);

impl PartialOrder for Tenths {
    fn less_equal(&self, other: &Self) -> bool {
        self <= other
    }
}

impl TotalOrder for Tenths {}

impl Timestamp for Tenths {
    type Summary = ();

    fn minimum() -> Self {
        Self(0)
    }
}

impl PathSummary<Tenths> for () {
    fn results_in(&self, time: &Tenths) -> Option<Tenths> {
        Some(*time)
    }

    fn followed_by(&self, (): &()) -> Option<()> {
        Some(())
    }
}

impl Refines<()> for Tenths {
    fn to_inner((): ()) -> Self {
        Self(0)
    }

    fn to_outer(self) {}

    fn summarize((): ()) {}
}

impl Lattice for Tenths {
    fn join(&self, other: &Self) -> Self {
        *self.max(other)
    }

    fn meet(&self, other: &Self) -> Self {
        *self.min(other)
    }
}

impl Ticked for Tenths {
    fn to_tick(&self) -> u64 {
        self.0 / 10
    }

    fn from_tick(tick: u64) -> Self {
        Self(tick.saturating_mul(10))
    }
}

/// Two workers feed a synthetic load that is high for 50 ticks in each 100, at the timestamp of each row's tick.
fn changes<T: Ticked + Refines<()>>(timestamp: fn(u64) -> T) -> Vec<(u64, State)> {
    let rule = Rule::parse("avg(load) > 5").unwrap();
    let monitor = Monitor::builder().columns(["load"]).rule(rule).window(Window::Span(20)).verified().build().unwrap();
    let by_worker = Cluster::new(2).execute(move |worker| {
        let changes = Rc::new(RefCell::new(Vec::new()));
        let heard = changes.clone();
        let site = ("rack", worker.index());
        let (mut input, probe) = worker.dataflow::<T, _, _>(|scope| {
            let (input, loads) = scope.new_input::<f64>();
            let answers = loads.monitor(&monitor, move |load| Row::new(site, [load])).inspect_core(move |seen| {
                let Ok((stamp, answers)) = seen else { return };
                for answer in answers.iter().map(|answer| answer.as_ref().unwrap()) {
                    assert_eq!(stamp.least(), Some(&T::from_tick(answer.tick)));
                    heard.borrow_mut().push((answer.tick, answer.state));
                }
            });
            (input, answers.probe().0)
        });
        for tick in (0..300).filter(|tick| tick % 2 == worker.index() as u64) {
            input.advance_to(timestamp(tick));
            input.send(if tick % 100 < 50 { 0.0 } else { 9.0 });
        }
        drop(input);
        worker.step_while(|| !probe.done());
        changes.take()
    });
    by_worker.unwrap().concat()
}

#[test]
fn any_timestamp_gives_the_same_answers_at_their_own_times() {
    let expected = changes(|tick| tick);
    assert_eq!(expected[..3], [(0, State::Ok), (61, State::Firing), (108, State::Ok)]);
    assert_eq!(changes(|tick| tick as u32), expected);
    assert_eq!(changes(Duration::from_nanos), expected);
    assert_eq!(changes(|tick| Tenths(10 * tick + tick % 7)), expected);
}
