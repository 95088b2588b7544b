//! Keeps a synopsis at each site, and combines them at the coordinator. See [`Sketch`].

mod coordinator;
mod job;
mod kept;
mod row;
mod sites;
mod summary;
mod windowed_ams;

use std::cell::RefCell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::{Exchange, Pipeline};
use timely::dataflow::operators::vec::Broadcast;
use timely::dataflow::operators::{Capability, CapabilitySet, Operator};

pub use job::{Question, SketchJob};
pub use row::{Datum, SketchAnswer, SketchRow, SketchValue};

use crate::Tick;
use crate::synopses::SynopsisError;
use coordinator::Coordinator;
use sites::{Extent, Sites};
use summary::Report;

/// Answers on worker 0, in order of tick and key, each with its tick as timestamp. An error is the last record.
pub type SketchAnswers<'scope> = StreamVec<'scope, Tick, Result<SketchAnswer, SynopsisError>>;

/// Answers a question about the rows of many sites from a small synopsis of each.
pub trait Sketch<'scope, D>: Sized {
    /// Keeps a synopsis for each site, on the worker that its rows are fed to, and answers on the job's schedule.
    ///
    /// Each site's rows must come on one worker, in order of tick, at timestamps no later than their ticks. Only
    /// synopses cross between workers, and the answers do not depend on workers or batches.
    ///
    /// Rows are not kept, with one exception: a schedule with no stated start holds them until the input has
    /// advanced to the first row's tick. The schedule ends at the last row, so the output's frontier may wait there
    /// for another: wait on a probe only for a tick up to that of a row already sent.
    ///
    /// Fails as [`SketchJob::check`] does.
    ///
    /// ```
    /// use geomon::dataflow::sketch::{Question, Sketch, SketchJob, SketchRow};
    /// use geomon::timely::dataflow::operators::{Inspect, vec::ToStream};
    ///
    /// geomon::timely::example(|scope| {
    ///     [(1, 0, "ann"), (2, 1, "bob"), (3, 1, "ann")]
    ///         .to_stream(scope)
    ///         .sketch(SketchJob::new(Question::CountDistinct), |&(tick, site, user)| SketchRow::new(tick, site, user))
    ///         .expect("a valid job")
    ///         .inspect(|answer| assert_eq!(answer.as_ref().unwrap().value.estimate().unwrap().value, 2.0));
    /// });
    /// ```
    fn sketch(
        self,
        job: SketchJob,
        mut row: impl FnMut(&D) -> SketchRow<'_> + 'static,
    ) -> Result<SketchAnswers<'scope>, SynopsisError> {
        self.sketch_batches(job, move |record, give| give(row(record)))
    }

    /// As [`Self::sketch`], for records that hold any number of rows: `rows` gives each to its second argument.
    fn sketch_batches(
        self,
        job: SketchJob,
        rows: impl FnMut(&D, &mut dyn FnMut(SketchRow<'_>)) + 'static,
    ) -> Result<SketchAnswers<'scope>, SynopsisError>;
}

impl<'scope, D: 'static> Sketch<'scope, D> for StreamVec<'scope, Tick, D> {
    fn sketch_batches(
        self,
        job: SketchJob,
        rows: impl FnMut(&D, &mut dyn FnMut(SketchRow<'_>)) + 'static,
    ) -> Result<SketchAnswers<'scope>, SynopsisError> {
        Ok(sketch_with_state(self, Rc::new(RefCell::new(SketchState::new(job)?)), rows))
    }
}

/// All that one worker remembers. It is a whole snapshot whenever no message is in flight.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SketchState {
    sites: Sites,
    coordinator: Coordinator,
}

impl SketchState {
    pub(crate) fn new(job: SketchJob) -> Result<Self, SynopsisError> {
        job.check().map(|()| Self { sites: Sites::new(job), coordinator: Coordinator::new(job) })
    }
}

type Shared = Rc<RefCell<SketchState>>;
type Vectors<D> = CapacityContainerBuilder<Vec<D>>;

/// The operator, over a state that the caller can save and restore.
pub(crate) fn sketch_with_state<'scope, D: 'static>(
    records: StreamVec<'scope, Tick, D>,
    state: Shared,
    rows: impl FnMut(&D, &mut dyn FnMut(SketchRow<'_>)) + 'static,
) -> SketchAnswers<'scope> {
    let extents = update(records, Rc::clone(&state), rows).broadcast();
    combine(report(extents, Rc::clone(&state)), state)
}

fn update<'scope, D: 'static>(
    records: StreamVec<'scope, Tick, D>,
    state: Shared,
    mut rows: impl FnMut(&D, &mut dyn FnMut(SketchRow<'_>)) + 'static,
) -> StreamVec<'scope, Tick, Extent> {
    records.unary::<Vectors<Extent>, _, _, _>(Pipeline, "SketchUpdate", |_, _| {
        move |input, output| {
            let sites = &mut state.borrow_mut().sites;
            let mut earliest: Option<Capability<Tick>> = None;
            input.for_each(|capability, records| {
                let Some(capability) = capability.retain_least(output.output_index()) else { return };
                let time = *capability.time();
                records.iter().for_each(|record| rows(record, &mut |row| sites.handle_row(&row, time)));
                earliest = earliest.take().filter(|held| *held.time() <= time).or(Some(capability));
            });
            if let Some((capability, extent)) = earliest.zip(sites.poll_extent()) {
                output.session(&capability).give(extent);
            }
        }
    })
}

/// The frontier of the broadcast extents is that of the rows of all workers.
fn report(extents: StreamVec<'_, Tick, Extent>, state: Shared) -> StreamVec<'_, Tick, Report> {
    let announcer = extents.scope().index() == 0;
    extents.unary_frontier::<Vectors<Report>, _, _, _>(Pipeline, "SketchReport", |capability, _| {
        let mut held = CapabilitySet::from_elem(capability);
        move |(input, frontier), output| {
            let sites = &mut state.borrow_mut().sites;
            input.for_each(|_, extents| extents.drain(..).for_each(|extent| sites.handle_extent(extent)));
            let Some(capability) = held.first() else { return };
            let frontier = frontier.frontier().first().copied();
            output.session(capability).give_iterator(sites.poll_reports(frontier, announcer).into_iter());
            held.downgrade(frontier.map(|frontier| sites.owed().map_or(frontier, |owed| owed.min(frontier))));
        }
    })
}

fn combine(reports: StreamVec<'_, Tick, Report>, state: Shared) -> SketchAnswers<'_> {
    reports.unary_frontier::<Vectors<_>, _, _, _>(Exchange::new(|_| 0), "SketchCombine", |capability, _| {
        let mut held = CapabilitySet::from_elem(capability);
        move |(input, frontier), output| {
            let coordinator = &mut state.borrow_mut().coordinator;
            input.for_each(|_, reports: &mut Vec<Report>| {
                reports.drain(..).for_each(|report| coordinator.handle_report(report))
            });
            let frontier = frontier.frontier().first().copied();
            while let Some((at, answer)) = coordinator.poll_answer(frontier) {
                output.session(&held.delayed(&at)).give(answer);
            }
            held.downgrade(frontier);
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synopses::Window;

    #[test]
    fn a_restored_state_gives_the_same_answers() {
        for question in Question::all(3) {
            let plain = SketchJob::new(question).every(70);
            let job = Some(plain.window(Window::Span(90))).filter(|job| job.check().is_ok()).unwrap_or(plain);
            let answers = |restore_every: u64| {
                let (mut state, mut answers) = (SketchState::new(job).unwrap(), Vec::new());
                for tick in 1..300 {
                    state.sites.handle_row(&SketchRow::pair(tick, tick % 3, tick as u32 % 17, 2), tick);
                    if tick % restore_every == 1 {
                        state = bincode::deserialize(&bincode::serialize(&state).unwrap()).unwrap();
                    }
                    let SketchState { sites, coordinator } = &mut state;
                    sites.poll_extent().into_iter().for_each(|extent| sites.handle_extent(extent));
                    sites
                        .poll_reports(Some(tick), true)
                        .into_iter()
                        .for_each(|report| coordinator.handle_report(report));
                    answers.extend(coordinator.poll_answer(Some(tick)).map(|(_, answer)| answer.unwrap()));
                }
                answers
            };
            let unbroken = answers(1);
            assert_eq!((unbroken.len(), &unbroken), (5, &answers(71)), "{question:?}");
        }
    }
}
