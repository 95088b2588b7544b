//! What a tick that has been settled has to show of each rule.

use smallvec::SmallVec;

use super::alarm::Alarm;
use super::movers::Movers;
use crate::geometry::{NodeId, Span};
use crate::job::State;
use crate::protocol::strategy::{Case, Policy};
use crate::query::Purpose;

pub(super) struct Reading {
    /// The rule's place in the job.
    pub(super) rule: usize,
    pub(super) purpose: Purpose,
    /// The estimate of the value that it shows, and the range that this is proved to be in.
    pub(super) estimate: Option<f64>,
    pub(super) range: Option<(f64, f64)>,
    /// If its last answer no longer stands.
    pub(super) news: Option<News>,
}

pub(super) struct News {
    pub(super) state: State,
    pub(super) value: Option<f64>,
    pub(super) sites: Vec<u64>,
}

/// Adds a reading for each question of a part that has a new answer, or for all of them in a job that is traced.
/// Each question has an alarm, and the span of its goal.
#[inline]
pub(super) fn read_part(
    policy: &dyn Policy,
    (case, movers): (&mut Case, &mut Movers),
    part: usize,
    (alarms, spans): (&mut [Alarm], &[Span]),
    is_traced: bool,
    readings: &mut Vec<Reading>,
) {
    let bundle = case.estimates.bundle;
    let first = readings.len();
    let mut subjects: SmallVec<[Option<NodeId>; 4]> = SmallVec::new();
    for place in bundle.parts[part].questions.clone() {
        let question = &bundle.questions[place];
        let alarm = &mut alarms[place];
        let is_stale = alarm.is_stale(question.purpose, spans[place]);
        if alarm.is_dormant || !(is_stale || is_traced) {
            continue;
        }
        let mut estimate = case.estimates.of(part);
        let subject = question.subject(estimate.anchor());
        let value = subject.map(|node| estimate.anchor().values[node]);
        let news = is_stale.then(|| {
            let (state, value) = alarm.show(question.purpose, spans[place], value);
            News { state, value, sites: Vec::new() }
        });
        subjects.push(subject);
        readings.push(Reading { rule: question.rule, purpose: question.purpose, estimate: value, range: None, news });
    }
    if !subjects.is_empty() {
        add_ranges(policy, case, part, &subjects, &mut readings[first..]);
        add_movers(case, movers, part, &subjects, &mut readings[first..]);
    }
}

/// Each reading has the node that it shows, if that is defined.
fn add_ranges(
    policy: &dyn Policy,
    case: &mut Case,
    part: usize,
    subjects: &[Option<NodeId>],
    readings: &mut [Reading],
) {
    let nodes: SmallVec<[NodeId; 4]> = subjects.iter().flatten().copied().collect();
    let Some(spans) = policy.spans_of(case, part, &nodes) else { return };
    for (reading, span) in readings.iter_mut().filter(|reading| reading.estimate.is_some()).zip(spans) {
        reading.range = span.range.filter(|_| !span.may_be_null).map(|range| reading.purpose.true_range(range));
    }
}

fn add_movers(
    case: &mut Case,
    movers: &mut Movers,
    part: usize,
    subjects: &[Option<NodeId>],
    readings: &mut [Reading],
) {
    let answered =
        readings.iter_mut().zip(subjects).filter_map(|(reading, &node)| Some((reading.news.as_mut()?, node)));
    let (answers, subjects): (Vec<&mut News>, Vec<Option<NodeId>>) = answered.unzip();
    if answers.is_empty() {
        return;
    }
    let mut estimate = case.estimates.of(part);
    let function = &estimate.model.function;
    let foremost = movers.take((function, estimate.anchor()), &subjects, case.members, part);
    for (news, sites) in answers.into_iter().zip(foremost) {
        news.sites = sites;
    }
}
