//! Checks a grouped job: that there is a line just when a key starts or stops firing.
//!
//! A change in the overall totals can change any key's state, so every key is evaluated again. Most keys are rare and
//! have the same few totals, so those with equal totals form a class, which is evaluated once.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::counter::Counter;
use super::moment::{Latch, Moment, Moments, Now, Subject};
use super::tally::{Reading, Signature, Tally};
use super::windows::Seen;
use crate::Tick;
use crate::geometry::{Anchor, Exact};
use crate::job::{Answer, MonitorError, State};
use crate::protocol::MonitorJob;
use crate::query::{Purpose, RulePlan};

/// What a rule makes of some totals.
#[derive(Clone, Copy, PartialEq)]
struct Outcome {
    /// `None` for NULL.
    is_true: Option<bool>,
    lets_go: bool,
}

/// The keys that have one reading. There is at least one.
struct Class {
    own: Reading,
    outcome: Outcome,
    keys: HashSet<u64>,
}

/// One key, for one rule. It is kept while it has a row in any window.
struct Group {
    tally: Tally,
    /// That of its class, which it has once it has been checked.
    signature: Option<Signature>,
    latch: Latch,
    is_firing: bool,
}

/// Evaluates one rule for any key, against the overall totals as they were last read.
struct Evaluator {
    overall: Reading,
    age: u64,
    /// Room that is used again for each evaluation.
    sums: Vec<Exact>,
    anchor: Anchor,
}

struct RuleGroups {
    overall: Tally,
    /// Whether `evaluator` and the classes' outcomes are behind `overall`.
    is_stale: bool,
    evaluator: Evaluator,
    groups: HashMap<u64, Group>,
    classes: HashMap<Signature, Class>,
}

pub(super) struct Groups {
    rules: Vec<RuleGroups>,
    seen: Rc<Seen>,
}

impl Groups {
    pub(super) fn new(job: &MonitorJob, seen: Rc<Seen>) -> Self {
        Self { rules: job.plan.rules.iter().map(RuleGroups::new).collect(), seen }
    }

    /// Moves on to a tick, and fails unless its answers are just the right ones. What must wait goes into `later`.
    pub(super) fn check(
        &mut self,
        job: &MonitorJob,
        Now { tick, age, is_answered }: Now,
        Moment { changes, answers, mut due, is_milestone }: Moment,
        later: &mut Moments,
    ) -> Result<(), MonitorError> {
        let plans = &job.plan.rules;
        self.apply(plans, changes, &mut due);
        if !is_answered {
            return self.compare(tick, BTreeMap::new(), &answers);
        }
        for (rule, groups) in self.rules.iter_mut().enumerate().filter(|_| is_milestone) {
            groups.evaluator.age = age;
            groups.is_stale = true;
            due.extend(groups.groups.keys().map(|&key| (key, rule)));
        }
        for (rule, groups) in self.rules.iter_mut().enumerate().filter(|(_, groups)| groups.is_stale) {
            groups.catch_up(&plans[rule], |key| _ = due.insert((key, rule)));
        }

        let mut lines = BTreeMap::new();
        for subject @ (key, rule) in due {
            let wake_at = |end| _ = later.entry(end).or_default().due.insert(subject);
            lines.extend(self.rules[rule].advance(&plans[rule], key, tick, wake_at).map(|state| (subject, state)));
        }
        self.compare(tick, lines, &answers)
    }

    fn apply(&mut self, plans: &[RulePlan], changes: Vec<(Counter, i128)>, due: &mut BTreeSet<Subject>) {
        for (Counter { key, rule, quantity }, amount) in changes {
            let plan = &plans[rule];
            let groups = &mut self.rules[rule];
            let tally = if quantity.is_overall(plan) {
                groups.is_stale = true;
                &mut groups.overall
            } else {
                due.insert((key, rule));
                &mut groups.groups.entry(key).or_insert_with(|| Group::new(plan)).tally
            };
            tally.add(&plan.model, quantity, amount);
        }
    }

    /// Fails unless the answers are these lines, each once.
    fn compare(&self, tick: Tick, mut lines: BTreeMap<Subject, State>, answers: &[Answer]) -> Result<(), MonitorError> {
        let names = self.seen.names.borrow();
        for Answer { rule, key, key_id, state: answered, .. } in answers {
            let difference = match lines.remove(&(*key_id, *rule)) {
                None => format!("the monitor gave {answered}, but the key neither starts nor stops firing"),
                Some(state) if state != *answered => format!("the monitor gave {answered}, but the state is {state}"),
                Some(_) if names.get(key_id) != key.as_ref() => "the monitor gave the name of another key".to_owned(),
                Some(_) => continue,
            };
            return Err(MonitorError::Disproved {
                tick,
                rule: *rule,
                key: key.as_deref().map(str::to_owned),
                difference,
            });
        }
        let Some(((key_id, rule), state)) = lines.pop_first() else { return Ok(()) };
        let difference = format!("the monitor gave no answer, but the state has become {state}");
        Err(MonitorError::Disproved { tick, rule, key: names.get(&key_id).map(ToString::to_string), difference })
    }
}

impl RuleGroups {
    fn new(plan: &RulePlan) -> Self {
        let overall = Tally::new(&plan.model);
        let evaluator =
            Evaluator { overall: overall.reading(&plan.model), age: 0, sums: Vec::new(), anchor: Anchor::default() };
        Self { overall, is_stale: false, evaluator, groups: HashMap::default(), classes: HashMap::default() }
    }

    /// Evaluates every class against the present overall totals, and visits the keys whose outcome that changes.
    fn catch_up(&mut self, plan: &RulePlan, mut visit: impl FnMut(u64)) {
        self.is_stale = false;
        self.evaluator.overall = self.overall.reading(&plan.model);
        for class in self.classes.values_mut() {
            let outcome = self.evaluator.outcome(plan, &class.own);
            if std::mem::replace(&mut class.outcome, outcome) != outcome {
                for &key in &class.keys {
                    visit(key);
                }
            }
        }
    }

    /// Moves a key on to a tick, and gives its line if it has one. `wake_at` hears of a tick at which it may fire.
    fn advance(&mut self, plan: &RulePlan, key: u64, tick: Tick, wake_at: impl FnOnce(Tick)) -> Option<State> {
        debug_assert!(!self.is_stale);
        let Purpose::Watch { hold, .. } = plan.purpose else { return None };
        let mut group = self.groups.remove(&key)?;
        self.leave_class(key, &mut group);
        let has_row = group.tally.rows > 0;
        let outcome = match has_row {
            true => self.join_class(plan, key, &mut group),
            false => self.evaluator.outcome(plan, &group.tally.reading(&plan.model)),
        };

        group.latch.advance(tick, has_row && outcome.is_true == Some(true), !has_row || outcome.lets_go, hold);
        if let Some(end) = group.latch.end_of_new_period(tick, hold) {
            wake_at(end);
        }
        let state = match outcome.is_true {
            None => State::Undefined,
            Some(_) if group.latch.has_fired => State::Firing,
            Some(_) => State::Ok,
        };
        let was_firing = std::mem::replace(&mut group.is_firing, state == State::Firing);
        if group.tally.held > 0 {
            self.groups.insert(key, group);
        }
        (was_firing != (state == State::Firing)).then_some(state)
    }

    fn leave_class(&mut self, key: u64, group: &mut Group) {
        let Some(signature) = group.signature.take() else { return };
        let Some(class) = self.classes.get_mut(&signature) else { return };
        class.keys.remove(&key);
        if class.keys.is_empty() {
            self.classes.remove(&signature);
        }
    }

    fn join_class(&mut self, plan: &RulePlan, key: u64, group: &mut Group) -> Outcome {
        let signature = group.signature.insert(group.tally.signature(&plan.model));
        let class = self.classes.entry(signature.clone()).or_insert_with(|| {
            let own = group.tally.reading(&plan.model);
            Class { outcome: self.evaluator.outcome(plan, &own), own, keys: HashSet::default() }
        });
        class.keys.insert(key);
        class.outcome
    }
}

impl Group {
    fn new(plan: &RulePlan) -> Self {
        Self { tally: Tally::new(&plan.model), signature: None, latch: Latch::default(), is_firing: false }
    }
}

impl Evaluator {
    fn outcome(&mut self, plan: &RulePlan, own: &Reading) -> Outcome {
        let Purpose::Watch { condition, latched, .. } = plan.purpose else {
            return Outcome { is_true: None, lets_go: false };
        };
        let scope = |is_overall: bool| if is_overall { &self.overall } else { own };
        let sums =
            plan.overall_terms.iter().enumerate().map(|(term, &is_overall)| scope(is_overall).sums[term].clone());
        self.sums.clear();
        self.sums.extend(sums);
        let statistic = |index: usize| scope(plan.is_overall_statistic(index)).statistics[index];
        plan.model.function.evaluate(&self.sums, statistic, self.age, &mut self.anchor);

        let truth = self.anchor.values[condition];
        Outcome { is_true: (!truth.is_nan()).then_some(truth == 1.0), lets_go: self.anchor.values[latched] == 0.0 }
    }
}
