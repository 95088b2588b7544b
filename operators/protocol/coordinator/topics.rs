//! Every topic's coordinator, and which rules once had one for which keys.

use std::collections::{BTreeMap, BTreeSet};

use super::topic::Coordinator;
use crate::Tick;
use crate::protocol::agenda::Agenda;
use crate::protocol::run::{Run, Scope};
use crate::protocol::wire::Topic;
use crate::query::RulePlan;

/// At least this many forgotten keys of a rule are known to have had their first answer, and at most twice as many.
const REMEMBERED: usize = 100_000;

#[derive(Default)]
pub(super) struct Topics {
    pub(super) coordinators: BTreeMap<Topic, Coordinator>,
    /// Each topic that is not open, by the next tick at which its coordinator acts unasked.
    agenda: Agenda<Topic>,
    /// Each key and rule whose last answer was that of empty windows: the recent ones, and the older.
    pub(super) forgotten: [BTreeSet<(u64, usize)>; 2],
    /// The tick of the job's first row, as the agenda has it.
    origin: Option<Tick>,
}

impl Topics {
    pub(super) fn scope<'a>(&self, run: &'a Run, bundle: usize) -> Scope<'a> {
        Scope { run, bundle, origin: self.origin }
    }

    /// Learns of the job's first row, from which milestones are counted. Returns whether that is news.
    pub(super) fn start_from(&mut self, run: &Run, origin: Option<Tick>) -> bool {
        let is_news = std::mem::replace(&mut self.origin, origin) != origin;
        if is_news {
            for topic in self.coordinators.keys().copied().collect::<Vec<_>>() {
                self.schedule(run, topic);
            }
        }
        is_news
    }

    /// A coordinator for a topic that has none.
    pub(super) fn create(&mut self, scope: Scope, key: u64) -> Coordinator {
        let mut coordinator = Coordinator::new(&scope.run.job.settings, scope.bundle());
        for (place, question) in scope.bundle().questions.iter().enumerate() {
            let were_forgotten = self.forgotten.each_mut().map(|known| known.remove(&(key, question.rule)));
            if were_forgotten.contains(&true) {
                coordinator.recall(scope, place);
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
            for (question, asked) in bundle.questions.iter().enumerate() {
                if !is_wanted(&run.job.plan.rules[asked.rule]) {
                    continue;
                }
                let known = self.coordinators.entry(topic);
                let coordinator = known.or_insert_with(|| Coordinator::new(&run.job.settings, bundle));
                if coordinator.alarms[question].is_blank() {
                    coordinator.start_at(question, tick.max(run.timings[place].start));
                }
            }
            self.schedule(run, topic);
        }
    }

    /// Notes that the coordinator of a key and rule has been dropped.
    pub(super) fn forget(&mut self, key: u64, rule: usize) {
        self.forgotten[0].insert((key, rule));
        if self.forgotten[0].len() >= REMEMBERED {
            self.forgotten[1] = std::mem::take(&mut self.forgotten[0]);
        }
    }

    /// Puts a topic that has nothing more to do in this epoch on the agenda.
    pub(super) fn schedule(&mut self, run: &Run, topic: Topic) {
        let scope = self.scope(run, topic.bundle);
        let next_tick =
            |known: &Coordinator| known.timer(scope).min(known.forgettable_from(scope)).min(known.releases_from(scope));
        self.agenda.set(topic, self.coordinators.get(&topic).map_or(Tick::MAX, next_tick));
    }

    /// Takes from the agenda a topic that acts before `until`.
    pub(super) fn pop_due(&mut self, until: Tick) -> Option<Topic> {
        self.agenda.pop_before(until)
    }
}
