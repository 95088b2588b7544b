//! Every topic's coordinator, and which rules once had one for which keys.

use foldhash::HashMap;

use super::topic::Coordinator;
use crate::Tick;
use crate::protocol::agenda::Agenda;
use crate::protocol::run::{Run, Scope};
use crate::protocol::wire::Topic;
use crate::query::RulePlan;

/// At least this many forgotten keys of a rule are known to have had their first answer, and at most twice as many.
const REMEMBERED: usize = 100_000;
/// Beyond so many coordinators, those that hold little are packed between their epochs. Tests pack them all the time.
const MOST_UNPACKED: usize = if cfg!(test) { 2 } else { 1 << 14 };

/// A topic is in one of the two maps at most, and in neither while it is being replayed.
#[derive(Default)]
pub(super) struct Topics {
    unpacked: HashMap<Topic, Box<Coordinator>>,
    packed: HashMap<Topic, Box<[u8]>>,
    /// Each topic that is not open, by the next tick at which its coordinator acts unasked.
    agenda: Agenda<Topic>,
    /// Each key and rule whose last answer was that of empty windows, with whether its alarm was latched: the recent
    /// ones, and the older.
    pub(super) forgotten: [HashMap<(u64, usize), bool>; 2],
    /// The tick of the job's first row, as the agenda has it.
    origin: Option<Tick>,
}

impl Topics {
    pub(super) fn scope<'a>(&self, run: &'a Run, bundle: usize) -> Scope<'a> {
        Scope { run, bundle, origin: self.origin }
    }

    pub(super) fn len(&self) -> usize {
        self.unpacked.len() + self.packed.len()
    }

    /// In order.
    pub(super) fn all(&self) -> Vec<Topic> {
        let mut all: Vec<Topic> = self.unpacked.keys().chain(self.packed.keys()).copied().collect();
        all.sort_unstable();
        all
    }

    /// Removes a topic's coordinator, which is to be put back or to be forgotten.
    pub(super) fn take(&mut self, run: &Run, topic: Topic) -> Option<Box<Coordinator>> {
        let scope = self.scope(run, topic.bundle);
        self.unpacked.remove(&topic).or_else(|| Some(Coordinator::unpack(scope, &self.packed.remove(&topic)?)))
    }

    /// Puts a coordinator back, for another round or for a moment.
    pub(super) fn put(&mut self, topic: Topic, coordinator: Box<Coordinator>) {
        if self.unpacked.len() >= MOST_UNPACKED && coordinator.is_slight() {
            self.packed.insert(topic, coordinator.pack());
        } else {
            self.unpacked.insert(topic, coordinator);
        }
    }

    /// Puts back, if it still has one, the coordinator of a topic that has nothing more to do in this epoch.
    pub(super) fn rest(&mut self, run: &Run, topic: Topic, coordinator: Option<Box<Coordinator>>) {
        let Some(coordinator) = coordinator else { return self.agenda.set(topic, Tick::MAX) };
        let scope = self.scope(run, topic.bundle);
        let leaves_from = coordinator.forgettable_from(scope).min(coordinator.releases_from(scope));
        self.agenda.set(topic, coordinator.timer(scope).min(leaves_from));
        self.put(topic, coordinator);
    }

    /// Learns of the job's first row, from which milestones are counted. Returns whether that is news.
    pub(super) fn start_from(&mut self, run: &Run, origin: Option<Tick>) -> bool {
        let is_news = std::mem::replace(&mut self.origin, origin) != origin;
        if is_news {
            for topic in self.all() {
                let coordinator = self.take(run, topic);
                self.rest(run, topic, coordinator);
            }
        }
        is_news
    }

    /// A coordinator for a topic that has none.
    pub(super) fn create(&mut self, scope: Scope, key: u64) -> Box<Coordinator> {
        let mut coordinator = Box::new(Coordinator::new(&scope.run.job.settings, scope.bundle()));
        for (place, question) in scope.bundle().questions.iter().enumerate() {
            let [recent, older] = self.forgotten.each_mut().map(|known| known.remove(&(key, question.rule)));
            if let Some(was_latched) = recent.or(older) {
                coordinator.recall(scope, place, was_latched);
            }
        }
        coordinator
    }

    /// In a job with no keys, has some rules answer their first tick from `tick` on whether or not any site reports,
    /// unless they have been answered before.
    pub(super) fn begin_at(&mut self, run: &Run, tick: Tick, is_wanted: impl Fn(&RulePlan) -> bool) {
        debug_assert!(!run.job.settings.keyed);
        for (place, bundle) in run.bundles.iter().enumerate() {
            let topic = Topic { key: 0, bundle: place };
            let mut held = self.take(run, topic);
            for (question, asked) in bundle.questions.iter().enumerate() {
                if !is_wanted(&run.job.plan.rules[asked.rule]) {
                    continue;
                }
                let coordinator = held.get_or_insert_with(|| Box::new(Coordinator::new(&run.job.settings, bundle)));
                if coordinator.alarms[question].is_blank() {
                    coordinator.start_at(question, tick.max(run.timings[place].start));
                }
            }
            self.rest(run, topic, held);
        }
    }

    /// Notes that the coordinator of a key and rule has been dropped.
    pub(super) fn forget(&mut self, key: u64, rule: usize, is_latched: bool) {
        self.forgotten[0].insert((key, rule), is_latched);
        if self.forgotten[0].len() >= REMEMBERED {
            self.forgotten.swap(0, 1);
            self.forgotten[0].clear();
        }
    }

    /// The first tick at which a topic that is not open acts unasked.
    pub(super) fn next_due(&self) -> Tick {
        self.agenda.next_tick()
    }

    /// Takes from the agenda a topic that acts before `until`.
    pub(super) fn pop_due(&mut self, until: Tick) -> Option<Topic> {
        self.agenda.pop_before(until)
    }
}
