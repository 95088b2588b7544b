//! A stream with a step, a warm-up and reference rows, and what each of its rules should say at every tick.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::time::Duration;

use rand::RngExt;

use super::Rng;
use super::form::Form;
use super::reading::Reading;
use super::stream::Stream;
use crate::{Answer, Expr, MonitorBuilder, Rule, State, Tick, Tolerance, Window};

#[derive(Clone, Debug)]
pub(crate) struct Scenario {
    pub(crate) stream: Stream,
    pub(crate) is_grouped: bool,
    /// With the epoch that it is counted from.
    pub(crate) step: Option<(u64, Tick)>,
    pub(crate) warm_up: Option<u64>,
    pub(crate) reference: Vec<Reading>,
    /// Totals leave out the rows up to this tick.
    pub(crate) skips_through: Option<Tick>,
    /// The sites whose rows do not count.
    pub(crate) absent: BTreeSet<u64>,
}

/// The rows of one key, or of all, in a window at a tick.
#[derive(Clone, Copy)]
pub(crate) struct View {
    pub(crate) key: Option<u64>,
    pub(crate) window: Window,
    pub(crate) tick: Tick,
}

#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub(crate) form: Form,
    pub(crate) window: Option<Window>,
    pub(crate) asks: Asks,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Asks {
    Above(f64),
    Below(f64),
    Within(Tolerance),
}

impl Question {
    pub(crate) fn rule(&self) -> Rule {
        let sql = self.form.sql();
        let rule = match self.asks {
            Asks::Above(level) => Rule::parse(&format!("{sql} > {level:e}")),
            Asks::Below(level) => Rule::parse(&format!("{level:e} > {sql}")),
            Asks::Within(tolerance) => Expr::parse(&sql).map(|value| Rule::track(value, tolerance)),
        };
        self.window.into_iter().fold(rule.unwrap_or_else(|error| panic!("{error}")), Rule::window)
    }
}

impl Scenario {
    pub(crate) fn random(rng: &mut Rng, length: usize, is_grouped: bool) -> Self {
        let mut stream = Stream::random(rng, length);
        let sign = if rng.random_bool(0.3) { -1.0 } else { 1.0 };
        for row in &mut stream.rows {
            row.y *= sign;
            if is_grouped {
                row.key = 6f64.powf(rng.random()) as u64 - 1;
            }
        }
        stream.keyed |= is_grouped;
        let step = rng.random_bool(0.35).then(|| (rng.random_range(1..9), rng.random_range(0..100)));
        if let (Some((step, _)), Window::Rows(size) | Window::Span(size)) = (step, stream.window) {
            stream.window = Window::Span(size.next_multiple_of(step));
        }
        let mut reference: Vec<Reading> = stream.rows.iter().filter(|_| rng.random_bool(0.3)).cloned().collect();
        reference.push(Reading { y: 1.0, ..stream.rows[0].clone() });
        let warm_up = rng.random_bool(0.25).then(|| rng.random_range(1..length as u64 / 3));
        Self { stream, is_grouped, step, warm_up, reference, skips_through: None, absent: BTreeSet::new() }
    }

    pub(crate) fn random_length(&self, rng: &mut Rng) -> u64 {
        let longest = self.stream.rows.len() as u64 / if rng.random() { 4 } else { 25 };
        rng.random_range(1..=longest).next_multiple_of(self.step.map_or(1, |(step, _)| step))
    }

    pub(crate) fn random_window(&self, rng: &mut Rng) -> Window {
        let length = self.random_length(rng);
        if self.step.is_none() && rng.random_bool(0.2) { Window::Rows(length) } else { Window::Span(length) }
    }

    /// Its level lies near a value that the form takes, so that it is crossed.
    pub(crate) fn question(&self, rng: &mut Rng, form: Form) -> Question {
        let window =
            rng.random_bool(0.3).then(|| if rng.random_bool(0.2) { Window::All } else { self.random_window(rng) });
        let tick = self.stream.rows[self.stream.rows.len() * 2 / 3].tick;
        let view = View { key: Some(0), window: window.unwrap_or(self.stream.window), tick };
        let typical = form.value(self, view).filter(|value| !value.is_nan()).unwrap_or(1.0);
        let level = typical * rng.random_range(0.5..1.5) + 0.001;
        let asks = match rng.random_range(0..if self.is_grouped { 3 } else { 5 }) {
            0 | 1 => Asks::Above(level),
            2 => Asks::Below(level),
            3 => Asks::Within(Tolerance::Relative(0.3)),
            _ => Asks::Within(Tolerance::Absolute(0.3 * level.abs())),
        };
        Question { form, window, asks }
    }

    pub(crate) fn random_questions(&self, rng: &mut Rng) -> Vec<Question> {
        let question = |rng: &mut Rng| {
            let form = Form::random(rng, self);
            self.question(rng, form)
        };
        (0..[1, 1, 1, 3][rng.random_range(0..4)]).map(|_| question(rng)).collect()
    }

    pub(crate) fn builder(&self, rules: impl IntoIterator<Item = Rule>) -> MonitorBuilder {
        let mut builder = self.stream.builder().tick_length(Duration::from_secs(1)).warm_up(self.warm_up.unwrap_or(0));
        if let Some((step, epoch)) = self.step {
            builder = builder.step(step).epoch(epoch);
        }
        if self.is_grouped {
            builder = builder.grouped();
        }
        builder = rules.into_iter().fold(builder, MonitorBuilder::rule);
        let table = Stream::table(&builder.reference_columns().unwrap(), &self.reference);
        let reference = builder.summarize_reference(&table).unwrap();
        builder.reference(reference)
    }

    pub(crate) fn origin(&self) -> Tick {
        self.stream.rows[0].tick
    }

    pub(crate) fn is_a_tick(&self, tick: Tick) -> bool {
        self.step.is_none_or(|(step, epoch)| tick % step == epoch % step)
    }

    pub(crate) fn rows_in(&self, View { key, window, tick }: View) -> Vec<&Reading> {
        let has_key = |row: &&Reading| key.is_none_or(|key| row.key == key);
        let mut seen = HashMap::<u64, u64>::new();
        let counts = |row: &&Reading| match window {
            Window::Rows(size) => *seen.entry(row.site).and_modify(|rows| *rows += 1).or_insert(1) <= size,
            Window::Span(span) => row.tick + span > tick,
            Window::All => Some(row.tick) > self.skips_through,
        };
        let so_far = &self.stream.rows[..self.stream.rows.partition_point(|row| row.tick <= tick)];
        let present = so_far.iter().rev().filter(|row| !self.absent.contains(&row.site));
        present.filter(|row| self.is_grouped || has_key(row)).filter(counts).filter(has_key).collect()
    }

    /// Each key, with the first tick at which it may be answered.
    pub(crate) fn first_ticks(&self) -> Vec<(u64, Tick)> {
        let Stream { rows, from, keyed, .. } = &self.stream;
        let first_tick = |key: u64| {
            let first_row = rows.iter().find(|row| row.key == key).filter(|_| *keyed || from.is_none());
            let warm = self.warm_up.map(|length| self.origin() + length);
            let earliest = first_row.map(|row| row.tick).max(*from).max(warm).unwrap_or(0);
            (key, (earliest..).find(|&tick| self.is_a_tick(tick)).unwrap())
        };
        rows.iter().map(|row| row.key).collect::<BTreeSet<_>>().into_iter().map(first_tick).collect()
    }

    /// Checks one rule's answers for a key at every tick from `first` on. Returns how many ticks could be checked.
    pub(crate) fn expect(&self, question: &Question, (key, first): (u64, Tick), answers: &[&Answer]) -> usize {
        let last = self.stream.rows[self.stream.rows.len() - 1].tick;
        assert!(answers.iter().all(|answer| self.is_a_tick(answer.tick) && answer.tick <= last));
        self.expect_over(question, key, first..last + 1, answers)
    }

    /// The same at some ticks.
    pub(crate) fn expect_over(&self, question: &Question, key: u64, ticks: Range<Tick>, answers: &[&Answer]) -> usize {
        let mut checked = 0;
        let window = question.window.unwrap_or(self.stream.window);
        for tick in ticks.filter(|&tick| self.is_a_tick(tick)) {
            let view = View { key: Some(key), window, tick };
            let in_force = answers[..answers.partition_point(|answer| answer.tick <= tick)].last();
            let Some(value) = question.form.value(self, view) else { continue };
            let context = || {
                format!(
                    "{} is {value} at {tick}, key {key}: {:?}, {window:?}, {in_force:?}",
                    question.form.sql(),
                    question.asks
                )
            };
            let rounding = 1e-6 * (1.0 + value.abs());
            let holds = match question.asks {
                Asks::Above(level) | Asks::Below(level) if (value - level).abs() <= rounding => continue,
                Asks::Above(level) => value > level,
                Asks::Below(level) => value < level,
                Asks::Within(tolerance) => {
                    let is_close = |reading: f64| (reading - value).abs() <= tolerance.at(value) + rounding;
                    assert!(in_force.is_some_and(|it| it.value.map_or(value.is_nan(), is_close)), "{}", context());
                    checked += 1;
                    continue;
                }
            };
            let state = in_force.map(|answer| answer.state);
            if self.is_grouped {
                assert_eq!(state == Some(State::Firing), holds && !self.rows_in(view).is_empty(), "{}", context());
            } else {
                let expected = if value.is_nan() {
                    State::Undefined
                } else if holds {
                    State::Firing
                } else {
                    State::Ok
                };
                assert_eq!(state, Some(expected), "{}", context());
            }
            checked += 1;
        }
        checked
    }
}
