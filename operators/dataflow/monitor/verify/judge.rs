//! Evaluates the central totals at every tick, and compares the result with the monitor's answers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::windows::{Counter, Part};
use crate::Tick;
use crate::geometry::{Anchor, Totals};
use crate::protocol::event::{Answer, Event, MonitorError, State};
use crate::protocol::job::Job;
use crate::query::{Purpose, RulePlan};

/// One rule and key.
struct Case {
    totals: Totals,
    answer: Option<Answer>,
    true_since: Option<Tick>,
    fired: bool,
}

#[derive(Default)]
struct Moment {
    changes: Vec<(Counter, i128)>,
    answers: Vec<Answer>,
    due: BTreeSet<(u64, usize)>,
}

pub(super) struct Judge {
    job: Arc<Job>,
    moments: BTreeMap<Tick, Moment>,
    cases: HashMap<(u64, usize), Case>,
    anchor: Anchor,
}

impl Judge {
    pub(super) fn new(job: Arc<Job>) -> Self {
        let mut moments = BTreeMap::<Tick, Moment>::new();
        if let Some(from) = job.settings.from.filter(|_| !job.settings.keyed) {
            moments.entry(from).or_default().due.extend((0..job.plan.rules.len()).map(|rule| (0, rule)));
        }
        Self { job, moments, cases: HashMap::new(), anchor: Anchor::default() }
    }

    /// Takes in the totals that appear, and those that they replace.
    pub(super) fn learn(&mut self, totals: impl Iterator<Item = ((Counter, i128), Tick, isize)>) {
        totals.for_each(|((counter, total), tick, diff)| {
            self.moments.entry(tick).or_default().changes.push((counter, total * diff as i128))
        });
    }

    /// Checks every tick that the events answer. The totals for those ticks must be complete.
    pub(super) fn examine(&mut self, events: &[Event]) -> Result<(), MonitorError> {
        for event in events {
            match event {
                Event::Answer(answer) => self.moments.entry(answer.tick).or_default().answers.push(answer.clone()),
                Event::Progress { until, .. } => {
                    while let Some((tick, moment)) =
                        self.moments.first_entry().filter(|next| next.key() < until).map(|next| next.remove_entry())
                    {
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
        let new = |rule: usize| Case {
            totals: Totals::new(&rules[rule].model),
            answer: None,
            true_since: None,
            fired: false,
        };
        for ((key, rule, part), amount) in changes {
            let rule = rule as usize;
            let totals = &mut self.cases.entry((key, rule)).or_insert_with(|| new(rule)).totals;
            match part {
                Part::Rows => {}
                Part::Cell(cell) => totals.add_to_cell(&rules[rule].model, cell, amount as i64),
                Part::Digit { coordinate, power } => (0..4).for_each(|place| {
                    let digit = (amount.unsigned_abs() >> (32 * place)) as u32;
                    totals.sums[coordinate as usize]
                        .add(amount.signum() as f64 * libm::scalbn(digit.into(), 32 * (power + place)));
                }),
            }
            due.insert((key, rule));
        }
        for answer in answers {
            let (key, rule) = (answer.key_id, answer.rule);
            self.cases.entry((key, rule)).or_insert_with(|| new(rule)).answer = Some(answer);
            due.insert((key, rule));
        }
        if let Some(from) = self.job.settings.from.filter(|&from| tick < from) {
            self.moments.entry(from).or_default().due.extend(due);
            return Ok(());
        }
        for (key, rule) in due {
            let case = self.cases.entry((key, rule)).or_insert_with(|| new(rule));
            case.totals.evaluate(&rules[rule].model, &mut self.anchor);
            case.judge(&rules[rule], &self.anchor, tick).map_err(|difference| {
                let key = case.answer.as_ref().and_then(|answer| answer.key.as_deref()).map(str::to_owned);
                MonitorError::Disproved { tick, rule, key, difference }
            })?;
            if let (Purpose::Watch { hold: hold @ 1.., .. }, true) =
                (rules[rule].question, case.true_since == Some(tick))
            {
                self.moments.entry(tick.saturating_add(hold)).or_default().due.insert((key, rule));
            }
        }
        Ok(())
    }
}

impl Case {
    fn judge(&mut self, rule: &RulePlan, anchor: &Anchor, tick: Tick) -> Result<(), String> {
        let answer = self.answer.as_ref().ok_or("the monitor gave no answer")?;
        match rule.question {
            Purpose::Track { value, tolerance } => match (answer.value, anchor.values[value]) {
                (None, truth) if truth.is_nan() => Ok(()),
                (Some(reading), truth)
                    if (reading - truth).abs() <= tolerance.at(truth) * (1.0 + 1e-9) + 1e-15 * truth.abs() =>
                {
                    Ok(())
                }
                (reading, truth) => Err(format!("the monitor gave {reading:?}, but the value is {truth}")),
            },
            Purpose::Watch { condition, latched, hold } => {
                let (now, goes_on) = (anchor.values[condition], anchor.values[latched]);
                self.true_since = if now == 1.0 { self.true_since.or(Some(tick)) } else { None };
                self.fired =
                    (self.fired && goes_on != 0.0) || self.true_since.is_some_and(|since| tick - since >= hold);
                let state = if now.is_nan() {
                    State::Undefined
                } else if self.fired {
                    State::Firing
                } else {
                    State::Ok
                };
                if answer.state == state {
                    Ok(())
                } else {
                    Err(format!("the monitor gave {}, but the state is {state}", answer.state))
                }
            }
        }
    }
}
