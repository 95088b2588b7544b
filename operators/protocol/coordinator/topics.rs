//! Every topic's coordinator, and which topics once had one.

use std::collections::{BTreeMap, BTreeSet};

use super::topic::Coordinator;
use crate::Tick;
use crate::protocol::agenda::Agenda;
use crate::protocol::job::MonitorJob;
use crate::protocol::strategy::Scratch;
use crate::protocol::wire::Topic;

/// At least this many forgotten topics are known to have had their first answer, and at most twice as many.
const REMEMBERED: usize = 100_000;

#[derive(Default)]
pub(super) struct Topics {
    pub(super) coordinators: BTreeMap<Topic, Coordinator>,
    /// Each topic that is not open, by the next tick at which its coordinator acts unasked.
    agenda: Agenda<Topic>,
    /// Topics whose last answer was that of empty windows: the recent ones, and the older.
    pub(super) forgotten: [BTreeSet<Topic>; 2],
}

impl Topics {
    /// A coordinator for a topic that has none.
    pub(super) fn create(&mut self, job: &MonitorJob, topic: Topic, scratch: &mut Scratch) -> Coordinator {
        let rule = &job.plan.rules[topic.rule];
        let were_forgotten = self.forgotten.each_mut().map(|topics| topics.remove(&topic));
        if were_forgotten.contains(&true) {
            Coordinator::returning(&job.settings, rule, scratch)
        } else {
            Coordinator::new(&job.settings, rule)
        }
    }

    /// Has a topic answer a tick whether or not any site reports, unless it has been answered before.
    pub(super) fn begin_at(&mut self, job: &MonitorJob, topic: Topic, tick: Tick) {
        if self.coordinators.contains_key(&topic) || self.forgotten.iter().any(|topics| topics.contains(&topic)) {
            return;
        }
        let mut coordinator = Coordinator::new(&job.settings, &job.plan.rules[topic.rule]);
        coordinator.start_at(tick);
        self.coordinators.insert(topic, coordinator);
        self.schedule(job, topic);
    }

    /// Notes that a topic's coordinator has been dropped.
    pub(super) fn forget(&mut self, topic: Topic) {
        self.forgotten[0].insert(topic);
        if self.forgotten[0].len() >= REMEMBERED {
            self.forgotten[1] = std::mem::take(&mut self.forgotten[0]);
        }
    }

    /// Puts a topic that has nothing more to do in this epoch on the agenda.
    pub(super) fn schedule(&mut self, job: &MonitorJob, topic: Topic) {
        let rule = &job.plan.rules[topic.rule];
        let next_tick = |known: &Coordinator| known.timer(rule).min(known.forgettable_from(&job.settings, rule));
        self.agenda.set(topic, self.coordinators.get(&topic).map_or(Tick::MAX, next_tick));
    }

    /// Takes from the agenda a topic that acts before `until`.
    pub(super) fn pop_due(&mut self, until: Tick) -> Option<Topic> {
        self.agenda.pop_before(until)
    }
}
