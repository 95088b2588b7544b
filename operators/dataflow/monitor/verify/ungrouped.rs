//! Checks a job in which each key has windows of its own, and every state of every rule is answered.

use std::collections::HashMap;

use super::counter::{Counter, Quantity, add_digits};
use super::moment::{Latch, Moment, Moments, Now, Subject};
use crate::Tick;
use crate::geometry::{Anchor, Tolerance, Totals};
use crate::job::{Answer, MonitorError, State};
use crate::protocol::MonitorJob;
use crate::query::{Purpose, RulePlan};

/// What a tracked value may be off by for rounding alone: this share of its tolerance, and this of itself.
const TOLERANCE_ROUNDING: f64 = 1e-9;
const VALUE_ROUNDING: f64 = 1e-15;

/// What is true of one rule and key, and what the monitor last said of it.
struct Record {
    totals: Totals,
    answer: Option<Answer>,
    latch: Latch,
}

#[derive(Default)]
pub(super) struct Records {
    records: HashMap<Subject, Record>,
    anchor: Anchor,
}

impl Records {
    /// Moves on to a tick, and fails if an answer in force is wrong there. What must wait goes into `later`.
    pub(super) fn check(
        &mut self,
        job: &MonitorJob,
        Now { tick, age, is_answered }: Now,
        Moment { changes, answers, mut due, is_milestone }: Moment,
        later: &mut Moments,
    ) -> Result<(), MonitorError> {
        let rules = &job.plan.rules;
        for (Counter { key, rule, quantity }, amount) in changes {
            record(&mut self.records, rules, (key, rule)).add(&rules[rule], quantity, amount);
            due.insert((key, rule));
        }
        if let Some(Answer { rule, key, .. }) = answers.first().filter(|_| !is_answered) {
            let difference = "the monitor gave an answer before its first tick".to_owned();
            return Err(MonitorError::Disproved {
                tick,
                rule: *rule,
                key: key.as_deref().map(str::to_owned),
                difference,
            });
        }
        for answer in answers {
            let subject = (answer.key_id, answer.rule);
            record(&mut self.records, rules, subject).answer = Some(answer);
            due.insert(subject);
        }
        if is_milestone {
            due.extend(self.records.keys());
        }
        for (key, rule) in due {
            let record = record(&mut self.records, rules, (key, rule));
            if !is_answered {
                continue;
            }
            record.totals.age = age;
            record.totals.evaluate(&rules[rule].model, &mut self.anchor);
            if let Err(difference) = record.judge(&rules[rule], &self.anchor, tick) {
                let key = record.answer.as_ref().and_then(|answer| answer.key.as_deref()).map(str::to_owned);
                return Err(MonitorError::Disproved { tick, rule, key, difference });
            }
            if let Purpose::Watch { hold, .. } = rules[rule].purpose
                && let Some(end) = record.latch.end_of_new_period(tick, hold)
            {
                later.entry(end).or_default().due.insert((key, rule));
            }
        }
        Ok(())
    }
}

fn record<'a>(records: &'a mut HashMap<Subject, Record>, rules: &[RulePlan], (key, rule): Subject) -> &'a mut Record {
    let new = || Record { totals: Totals::new(&rules[rule].model), answer: None, latch: Latch::default() };
    records.entry((key, rule)).or_insert_with(new)
}

impl Record {
    fn add(&mut self, rule: &RulePlan, quantity: Quantity, amount: i128) {
        match quantity {
            Quantity::Rows | Quantity::Held => {}
            Quantity::Cell(cell) => self.totals.add_to_cell(&rule.model, cell, amount as i64),
            Quantity::Digit { coordinate, power } => add_digits(&mut self.totals.sums[coordinate], power, amount),
        }
    }

    /// Moves on to a tick. Fails with what differs, if the answer in force is wrong there.
    fn judge(&mut self, rule: &RulePlan, anchor: &Anchor, tick: Tick) -> Result<(), String> {
        let &Answer { state: answered, value: reading, .. } =
            self.answer.as_ref().ok_or("the monitor gave no answer")?;
        match rule.purpose {
            Purpose::Track { value, tolerance, .. } => judge_reading(reading, anchor.values[value], tolerance),
            Purpose::Watch { condition, latched, hold } => {
                let truth = anchor.values[condition];
                self.latch.advance(tick, truth == 1.0, anchor.values[latched] == 0.0, hold);
                let state = match (truth.is_nan(), self.latch.has_fired) {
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
