//! Holds a monitor's events back until the central totals have confirmed them.

use std::borrow::{Borrow, Cow};
use std::collections::VecDeque;
use std::rc::Rc;

use differential_dataflow::operators::CountTotal;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::{Exchange, Pipeline};
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Capability, Operator};

use super::judge::Judge;
use super::windows::{self, Seen};
use crate::dataflow::monitor::config::Monitor;
use crate::dataflow::time::Ticked;
use crate::job::{Batch, Event};

/// Passes the events on once they are confirmed, and fails at the first that is not.
pub(in crate::dataflow) fn check<'scope, T: Ticked, D: Borrow<Batch> + 'static>(
    events: Stream<'scope, T, Vec<Event>>,
    batches: Stream<'scope, T, Vec<D>>,
    monitor: &Monitor,
) -> Stream<'scope, T, Vec<Event>> {
    let job = &monitor.job;
    let keying = monitor.keying.clone();
    // A row that the monitor refuses stops it, so no error needs a second report here.
    let keyed = batches.flat_map(move |batch| keying.apply(batch.borrow()).ok().map(Cow::into_owned));
    let seen = Rc::new(Seen::default());
    let totals = windows::updates(keyed, job.clone(), seen.clone()).count_total().inner;
    let mut judge = Judge::new(job.clone(), seen);
    let mut has_failed = false;
    let mut waiting: VecDeque<(Capability<T>, Vec<Event>)> = VecDeque::new();
    events.binary_frontier(totals, Pipeline, Exchange::new(|_| 0), "Verify", move |_, _| {
        move |(events, _), (totals, frontier), output| {
            totals.for_each(|_, changes| judge.learn(changes.drain(..).map(|(total, time, diff)| (total, time.to_tick(), diff))));
            events.for_each(|capability, events| {
                waiting.extend(capability.retain_least(0).map(|held| (held, std::mem::take(events))))
            });
            let is_known = |event: &Event| !matches!(event, Event::Progress { until, .. } if frontier.less_than(&T::from_tick(*until)));
            while let Some((capability, events)) = waiting.pop_front_if(|(_, events)| events.iter().all(is_known)) {
                let mut session = output.session(&capability);
                match judge.examine(&events) {
                    _ if has_failed => {
                        session.give_iterator(events.into_iter().filter(|event| *event == Event::Finished))
                    }
                    Ok(()) => session.give_iterator(events.into_iter()),
                    Err(error) => {
                        has_failed = true;
                        session.give(Event::Failed(error));
                    }
                }
            }
        }
    })
}
