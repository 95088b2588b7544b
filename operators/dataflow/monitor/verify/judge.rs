//! Evaluates the central totals at every tick, and compares the result with the monitor's answers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::windows::{Counter, DIGIT_BITS, Quantity};
use crate::Tick;
use crate::geometry::{Anchor, Tolerance, Totals};
use crate::job::{Answer, Event, MonitorError, State};
use crate::protocol::MonitorJob;
use crate::query::{Purpose, RulePlan};

/// What a tracked value may be off by for rounding alone: this share of its tolerance, and this of itself.
const TOLERANCE_ROUNDING: f64 = 1e-9;
const VALUE_ROUNDING: f64 = 1e-15;

/// A key's id and a rule's place.
type Subject = (u64, usize);

/// What is true of one rule and key, and what the monitor last said of it.
struct Record {
    totals: Totals,
    answer: Option<Answer>,
    true_since: Option<Tick>,
    has_fired: bool,
}

/// All that happens at one tick.
#[derive(Default)]
struct Moment {
    changes: Vec<(Counter, i128)>,
    answers: Vec<Answer>,
    /// To be checked even if neither of those touches them.
    due: BTreeSet<Subject>,
}

pub(super) struct Judge {
    job: Arc<MonitorJob>,
    moments: BTreeMap<Tick, Moment>,
    records: HashMap<Subject, Record>,
    anchor: Anchor,
}

impl Judge {
    pub(super) fn new(job: Arc<MonitorJob>) -> Self {
        let mut moments = BTreeMap::<Tick, Moment>::new();
        if let Some(from) = job.settings.from.filter(|_| !job.settings.keyed) {
            moments.entry(from).or_default().due.extend((0..job.plan.rules.len()).map(|rule| (0, rule)));
        }
        Self { job, moments, records: HashMap::new(), anchor: Anchor::default() }
    }

    /// Takes in the totals that appear, and those that they replace.
    pub(super) fn learn(&mut self, totals: impl Iterator<Item = ((Counter, i128), Tick, isize)>) {
        for ((counter, total), tick, diff) in totals {
            self.moments.entry(tick).or_default().changes.push((counter, total * diff as i128));
        }
    }

    /// Checks every tick that the events answer. The totals for those ticks must be complete.
    pub(super) fn examine(&mut self, events: &[Event]) -> Result<(), MonitorError> {
        for event in events {
            match event {
                Event::Answer(answer) => self.moments.entry(answer.tick).or_default().answers.push(answer.clone()),
                Event::Progress { until, .. } => {
                    while let Some(next) = self.moments.first_entry().filter(|next| next.key() < until) {
                        let (tick, moment) = next.remove_entry();
                        self.try_tick(tick, moment)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn try_tick(&mut self, tick: Tick, Moment { changes, answers, mut due }: Moment) -> Result<(), MonitorError> {
        let rules = &self.job.plan.rules;
        for (Counter { key, rule, quantity }, amount) in changes {
            record(&mut self.records, rules, (key, rule)).add(&rules[rule], quantity, amount);
            due.insert((key, rule));
        }
        for answer in answers {
            let subject = (answer.key_id, answer.rule);
            record(&mut self.records, rules, subject).answer = Some(answer);
            due.insert(subject);
        }
        if let Some(from) = self.job.settings.from.filter(|&from| tick < from) {
            self.moments.entry(from).or_default().due.extend(due);
            return Ok(());
        }
        for (key, rule) in due {
            let record = record(&mut self.records, rules, (key, rule));
            record.totals.evaluate(&rules[rule].model, &mut self.anchor);
            if let Err(difference) = record.judge(&rules[rule], &self.anchor, tick) {
                let key = record.answer.as_ref().and_then(|answer| answer.key.as_deref()).map(str::to_owned);
                return Err(MonitorError::Disproved { tick, rule, key, difference });
            }
            // The end of a period is a tick too.
            if let Purpose::Watch { hold: hold @ 1.., .. } = rules[rule].purpose
                && record.true_since == Some(tick)
            {
                self.moments.entry(tick.saturating_add(hold)).or_default().due.insert((key, rule));
            }
        }
        Ok(())
    }
}

fn record<'a>(records: &'a mut HashMap<Subject, Record>, rules: &[RulePlan], (key, rule): Subject) -> &'a mut Record {
    let new = || Record { totals: Totals::new(&rules[rule].model), answer: None, true_since: None, has_fired: false };
    records.entry((key, rule)).or_insert_with(new)
}

impl Record {
    fn add(&mut self, rule: &RulePlan, quantity: Quantity, amount: i128) {
        match quantity {
            Quantity::Rows => {}
            Quantity::Cell(cell) => self.totals.add_to_cell(&rule.model, cell, amount as i64),
            // The total of many digits has several itself, and a double holds each of those exactly.
            Quantity::Digit { coordinate, power } => {
                for place in 0..i128::BITS as i32 / DIGIT_BITS {
                    let digit = (amount.unsigned_abs() >> (DIGIT_BITS * place)) as u32;
                    let size = libm::scalbn(digit.into(), DIGIT_BITS * (power + place));
                    self.totals.sums[coordinate].add(amount.signum() as f64 * size);
                }
            }
        }
    }

    /// Moves on to a tick. Fails with what differs, if the answer in force is wrong there.
    fn judge(&mut self, rule: &RulePlan, anchor: &Anchor, tick: Tick) -> Result<(), String> {
        let &Answer { state: answered, value: reading, .. } =
            self.answer.as_ref().ok_or("the monitor gave no answer")?;
        match rule.purpose {
            Purpose::Track { value, tolerance } => judge_reading(reading, anchor.values[value], tolerance),
            Purpose::Watch { condition, latched, hold } => {
                let truth = anchor.values[condition];
                self.true_since = if truth == 1.0 { self.true_since.or(Some(tick)) } else { None };
                let goes_on = self.has_fired && anchor.values[latched] != 0.0;
                self.has_fired = goes_on || self.true_since.is_some_and(|since| tick - since >= hold);
                let state = match (truth.is_nan(), self.has_fired) {
                    (true, _) => State::Undefined,
                    (false, true) => State::Firing,
                    (false, false) => State::Ok,
                };
                if answered == state {
                    Ok(())
                } else {
                    Err(format!("the monitor gave {answered}, but the state is {state}"))
                }
            }
        }
    }
}

fn judge_reading(reading: Option<f64>, truth: f64, tolerance: Tolerance) -> Result<(), String> {
    let allowed = tolerance.at(truth) * (1.0 + TOLERANCE_ROUNDING) + VALUE_ROUNDING * truth.abs();
    let is_right = reading.map_or(truth.is_nan(), |reading| (reading - truth).abs() <= allowed);
    if is_right { Ok(()) } else { Err(format!("the monitor gave {reading:?}, but the value is {truth}")) }
}
